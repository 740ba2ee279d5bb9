"""`topotrace train` and `topotrace evaluate`."""

import csv
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from topotrace.cli.options import Channels, command, listed
from topotrace.errors import FileError
from topotrace.parameters import TrainSettings


@command(TrainSettings)
def train(
    images: Annotated[Path, typer.Argument(help="A folder of images, or of images/ and masks/.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    masks: Annotated[
        Path | None, typer.Argument(help="A folder of masks, named after the images.")
    ] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Only some objects of each image are outlined.")
    ] = False,
    channels: Channels = None,
    model: Annotated[
        Path | None, typer.Option(help="A model whose network is to be trained further.")
    ] = None,
    longer: Annotated[bool, typer.Option("--longer", help="Train four times as long.")] = False,
    **options: Any,
) -> None:
    """Learn appearance and shape from images with masks."""
    from topotrace.generators import run_to_end
    from topotrace.io.models import load_model, save_model
    from topotrace.io.pairs import paired, read_examples
    from topotrace.learning.training import iter_train, require_continuable
    from topotrace.segmentation.options import check_train_options

    settings = TrainSettings.of(**options)
    check_train_options(options | {"model": model, "longer": longer})
    previous = load_model(model) if model else None
    if out.exists():  # naming a model asks to train it anew; naming any other file is a slip
        try:
            load_model(out)
        except FileError:
            raise FileError(
                f"Kept {out}, which is not a model that this version reads. To go on, move it "
                "away or give another --out."
            ) from None
    pairs = paired(images, masks)
    for image, mask in pairs:
        typer.echo(f"{image} with {mask}")
    examples = read_examples(pairs, partial, listed(channels))
    require_continuable(previous, examples)
    trained = run_to_end(iter_train(examples, settings, previous, longer=longer, may_download=True))
    save_model(out, trained)
    typer.echo(f"{out}: a model of {trained}")
    typer.echo(trained.report)


@command()
def evaluate(
    found: Annotated[Path, typer.Argument(help="A label image, or a folder of them.")],
    truth: Annotated[Path, typer.Argument(help="The true one, or a folder of them, named alike.")],
) -> None:
    """Compare label images with the truth, and print a CSV table."""
    from topotrace.io.masks import read_labels
    from topotrace.io.pairs import paired
    from topotrace.io.tables import as_text
    from topotrace.metrics import evaluation

    pairs = paired(found, truth)
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["image", *evaluation.MEANINGS])
    for ours, true in pairs:
        scores = evaluation.evaluate(read_labels(ours), read_labels(true))
        table.writerow([as_text(ours.name), *(f"{score:.5g}" for score in scores.values())])
