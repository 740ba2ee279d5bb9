import doctest
import inspect
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scenes import disc_labels, discs

import topotrace

ROOT = Path(__file__).parents[1]


def examples(language):
    """Return the code of today's page and, where that differs, of the pages that were released."""
    pages = (ROOT / "docs/scripting.md", *sorted(ROOT.glob("tests/fixtures/scripting-*.md")))
    texts = {page.name: page.read_text("utf-8") for page in pages}
    pattern = re.compile(f"```{language}\n(.*?)```", re.DOTALL)
    by_code = {"".join(pattern.findall(text)): page for page, text in texts.items()}
    return [pytest.param(code, id=page) for code, page in by_code.items()]


@pytest.mark.parametrize("code", examples("python"))
def test_the_python_examples_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(code, names := {})
    assert len(names["slices"]) == 4


@pytest.mark.parametrize("name", topotrace.__all__)
def test_each_public_name_has_an_example_that_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(topotrace, name)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(public), {}, name, "", 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    is_error = inspect.isclass(public) and issubclass(public, Exception)
    assert not failed and (attempted or is_error)


@pytest.mark.parametrize("code", examples("sh"))
def test_the_shell_examples_run(code, tmp_path):
    files = {
        "examples/images/a.tif": discs(),
        "examples/masks/a.tif": disc_labels(),
        "images/b.tif": discs()[::-1],
        "truth/b.tif": disc_labels()[::-1],
        "map.tif": np.clip(discs(), 0, 1),
    }
    for name, pixels in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(tmp_path / name, pixels)
    for line in code.splitlines():
        subprocess.run([sys.executable, "-m", *line.split()], cwd=tmp_path, check=True)
    assert tifffile.imread(tmp_path / "repaired/map.labels.tif").max() == 1


def test_the_reference_pages_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/reference.py")["pages"]().items():
        assert path.read_text("utf-8") == text, "run scripts/reference.py"


def test_the_manual_names_only_controls_that_exist():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src/topotrace").rglob("*.py"))
    source += (ROOT / "napari.yaml").read_text("utf-8")
    for page in ("README.md", *(f"docs/{name}.md" for name in ("jobs", "tutorial", "channels"))):
        text = " ".join((ROOT / page).read_text("utf-8").split())
        named = re.findall(r"(?:[Pp]ress|[Uu]nfold|[Uu]nder|[Tt]ick|[Ss]et) \*\*([^*>]+)\*\*", text)
        assert named and [name for name in named if f'"{name}"' not in source] == [], page


def test_the_citation_and_the_changelog_have_the_package_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    releases = re.findall(r"^## (\d.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)
    assert releases[0] == version
