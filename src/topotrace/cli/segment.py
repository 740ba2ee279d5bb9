"""`topotrace segment`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from topotrace.cli.options import command
from topotrace.errors import TopoTraceError
from topotrace.parameters import ChoiceSettings, ProposeSettings, RefineSettings


@command(ProposeSettings, ChoiceSettings, RefineSettings)
def segment(
    images: Annotated[list[Path], typer.Argument(help="Image files.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    model: Annotated[Path | None, typer.Option(help="A model from `topotrace train`.")] = None,
    **options: Any,
) -> None:
    """Outline the objects of images with no clicks."""
    import topotrace
    from topotrace.io.exports import export
    from topotrace.io.images import read_image

    if len({path.stem.lower() for path in images}) < len(images):
        raise TopoTraceError("Two images have the same stem, so their results would collide.")
    for path in images:
        image = read_image(path)
        regions = topotrace.segment(
            image, model=topotrace.load_model(model) if model else None, **options
        )
        export(out / path.stem, regions, image.shape[:2], topotrace.measure(regions, image))
        typer.echo(f"{path}: {len(regions)} objects")
