"""Write the manual's reference pages from the code. A test checks that they are current."""

import inspect
from pathlib import Path
from typing import Any, get_type_hints

import topotrace
from topotrace.cli import app
from topotrace.parameters import Recipe

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Written by scripts/reference.py. -->\n\n"
STEPS = {name: field.annotation for name, field in Recipe.model_fields.items()}
METHODS = {"Picker": "outline, preview, correct"}  # the classes whose methods are shown too
RETURNED = ("Candidates", "Evolution")  # the classes that only the package makes

API = """# API reference

All of these are attributes of `topotrace`, which loads neither Qt nor napari. Coordinates are
(row, column), with integers at pixel centres. An image is `(H, W)` or `(H, W, channels)` of any
real type. Only 8-bit or 0-to-1 triples are taken for RGB, unless `rgb` says otherwise.
`**options` are the [settings](settings.md).
[Scripting](scripting.md) has examples. The built manual shows each name's docstring here;
in Python, `help(topotrace.segment)` does.
"""
COMMAND = """# Command reference

A command exits with 1 if anything failed. Options override those of `--recipe`. Each
[setting](settings.md) is an option with dashes, such as `--sigma-space 6` or `--no-rois`.
"""
SETTINGS = """# Settings

A setting has one name as a keyword, in a recipe and, with dashes, as an option of the command.
"""


def api() -> str:
    page = API
    for name in sorted(topotrace.__all__, key=str.lower):
        thing = getattr(topotrace, name)
        page += f"\n## {name}\n"
        if signature := _signature(thing):
            page += f"\n```text\n{name}{signature}\n```\n"
        page += f"\n::: topotrace.{name}\n"
        if name in METHODS:
            page += f"    options:\n      members: [{METHODS[name]}]\n"
    return page


def _signature(thing: Any) -> str:
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    if is_error or thing is Recipe or thing.__name__ in RETURNED:
        return ""
    parameters = inspect.signature(thing).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def command() -> str:
    page, described = COMMAND, set()
    for each in app.registered_commands:
        function = inspect.unwrap(each.callback)
        page += f"\n## topotrace {function.__name__}\n\n{inspect.getdoc(function)}\n\n"
        page += "| Argument | Meaning |\n|---|---|\n"
        repeated = []
        for name, hint in get_type_hints(function, include_extras=True).items():
            for info in getattr(hint, "__metadata__", ()):
                is_option = "Option" in type(info).__name__
                shown = f"--{name.replace('_', '-')}" if is_option else name.upper()
                if (shown, info.help) in described:
                    repeated.append(f"`{shown}`")
                else:
                    described.add((shown, info.help))
                    page += f"| `{shown}` | {info.help} |\n"
        if repeated:
            page += f"| {', '.join(repeated)} | As above. |\n"
        added = set(inspect.signature(each.callback).parameters)
        added -= set(inspect.signature(function).parameters)
        if steps := [step for step, kind in STEPS.items() if added & set(kind.model_fields)]:
            steps = [step for step in steps if _mostly_in(STEPS[step], added)]
            page += f"\nSettings: {', '.join(f'[{s}](settings.md#{s})' for s in steps)}.\n"
    return page


def _mostly_in(kind: Any, names: set[str]) -> bool:
    return 2 * len(names & set(kind.model_fields)) > len(kind.model_fields)


def settings() -> str:
    page = SETTINGS
    for step, kind in STEPS.items():
        page += f"\n## {step}\n\n| Name | In the dock | Default | Meaning |\n|---|---|---|---|\n"
        for name, field in kind.model_fields.items():
            default = field.json_schema_extra["unset"] if field.default is None else field.default
            meaning = field.description.replace("<", "&lt;")
            page += f"| `{name}` | {field.title} | {default} | {meaning} |\n"
    return page


def pages() -> dict[Path, str]:
    return {DOCS / f"{write.__name__}.md": NOTICE + write() for write in (api, command, settings)}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
