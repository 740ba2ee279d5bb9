"""`topotrace cut`."""

import hashlib
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from topotrace.cli.options import (
    Axes,
    Channels,
    ModelFile,
    RecipeFile,
    command,
    listed,
    load_settings,
)
from topotrace.errors import TopoTraceError
from topotrace.parameters import CutSettings, TopologySettings


@command(TopologySettings, CutSettings)
def cut(
    image: Annotated[Path, typer.Argument(help="An image, or another tool's output to repair.")],
    out: Annotated[Path, typer.Option(help="The folder for the results.")],
    seeds: Annotated[
        Path | None, typer.Option(help="An image: 0 unmarked, 1 background, 2 and above objects.")
    ] = None,
    box: Annotated[
        tuple[int, int, int, int] | None,
        typer.Option(help="Top, left, bottom and right pixel of a box round the object."),
    ] = None,
    probability: Annotated[
        bool, typer.Option("--probability", help="Repair a probability map.")
    ] = False,
    labels: Annotated[bool, typer.Option("--labels", help="Repair a mask or label image.")] = False,
    any_pieces: Annotated[
        bool, typer.Option("--any-pieces", help="Do not bound the pieces.")
    ] = False,
    channels: Channels = None,
    axes: Axes = None,
    spacing: Annotated[
        tuple[float, float, float] | None,
        typer.Option(help="A voxel's size along Z, Y and X, if not the file's."),
    ] = None,
    recipe: RecipeFile = None,
    model: ModelFile = None,
    **options: Any,
) -> None:
    """Cut an object out, or repair a prediction, with a guaranteed topology."""
    import numpy as np

    import topotrace
    from topotrace.batch.ownership import Ledger, drafting, locked
    from topotrace.batch.records import reference
    from topotrace.curves.plane import Plane
    from topotrace.curves.trace import as_labels
    from topotrace.generators import run_to_end
    from topotrace.imaging.channels import channel_numbers, named_channels, pick_channels
    from topotrace.imaging.normalised import NormalisedImage
    from topotrace.imaging.preprocessing import calibrated_recipe
    from topotrace.interactive.cutting import iter_cut
    from topotrace.interactive.repairing import as_probability, iter_repair
    from topotrace.interactive.volumes import iter_cut_volume
    from topotrace.io.exports import export, export_paths
    from topotrace.io.images import open_array, open_image
    from topotrace.io.masks import read_labels, read_seeds
    from topotrace.io.models import digest
    from topotrace.io.orientation import fit_to_photo
    from topotrace.jobs.groups import channel_names_of
    from topotrace.methods.topocut.solver import BACKGROUND, checked_seeds
    from topotrace.metrics.measurements import measure_source
    from topotrace.pretrained.sam import embed
    from topotrace.segmentation.options import CutSource, check_cut_options

    if not (seeds or box or probability or labels) or (probability and labels):
        raise TopoTraceError("Give --seeds or --box, or one of --probability and --labels.")
    if any_pieces and "components" in options:
        raise TopoTraceError("Give --any-pieces or --components, not both.")
    if (axes or channels) and (probability or labels):
        option = "--axes" if axes else "--channels"
        raise TopoTraceError(
            f"{option} has no effect on a repair, which takes the array as stored."
        )
    changes = options | ({"components": None} if any_pieces else {})
    changes |= {"channels": listed(channels)} if channels else {}
    groups = load_settings(recipe, model, changes, "choose", not (probability or labels))
    first = next(iter(groups.values()))
    settings, trained = first.recipe, first.model
    # The owner is the image's path, so that another image of the same stem replaces nothing.
    ledger = Ledger(out, f"cut/{hashlib.sha256(os.fsencode(reference(image, out))).hexdigest()}")
    ledger.require_own(path.name for path in export_paths(out / image.stem, settings))
    if probability or labels:
        opened = whole = open_array(image, read_labels) if labels else open_array(image)
        pixels = opened.data[..., 0]
        source: CutSource = "probabilities" if probability else "labels"
    else:
        whole = open_image(image, axes)
        opened = whole.squeezed()
        pixels = opened.read(Plane()) if len(opened.shape) == 2 else opened.read_all()
        names = named_channels(opened.channels, channel_names_of(groups))
        numbers = channel_numbers(settings.image.channels, names, first.learnt_channels)
        pixels, rgb = pick_channels(pixels, numbers, opened.rgb)
        source = "seeds"
    shape = opened.shape
    given = options | {"model": trained, "spacing": spacing}
    check_cut_options(given, settings.topology, source, len(shape))
    if source != "labels":
        spacing = spacing or opened.voxel_size()
    painted = fit_to_photo(read_seeds(seeds), seeds, image) if seeds else None
    if painted is not None and painted.squeeze().shape == shape:
        painted = painted.squeeze()
    marks = checked_seeds(painted, shape)
    if box:
        outside = np.ones(shape, bool)
        top, left, bottom, right = box
        outside[..., max(top, 0) : bottom + 1, max(left, 0) : right + 1] = False
        marks = np.where(outside & (marks == 0), BACKGROUND, marks)
    if probability or labels:
        prediction = as_probability(pixels) if probability else as_labels(pixels)
        result = run_to_end(iter_repair(prediction, settings, marks, spacing=spacing))
    elif len(shape) == 3:
        result = run_to_end(iter_cut_volume(pixels, settings, marks, spacing, rgb=rgb))
    else:
        normalised = NormalisedImage(pixels, rgb, calibrated_recipe(settings, opened).image)
        embedding = None
        if settings.cut.pretrained:  # a recipe alone does not ask for a download
            embedding = embed(normalised, may_download="pretrained" in options)
        steps = iter_cut(normalised, settings, marks, model=trained, embedding=embedding)
        result = run_to_end(steps)
    if len(whole.shape) == 2:
        regions = result.regions()
    else:
        regions = topotrace.from_labels(result.labels.reshape(whole.shape), smooth=True)
    rows = measure_source(regions, whole, intensities=False)
    with drafting(out) as drafts:
        export(
            drafts / image.stem, whole, regions, rows, settings, model=trained and digest(trained)
        )
        with locked(out):
            ledger.move_in(export_paths(drafts / image.stem, settings, (), whole, regions))
    typer.echo(f"{image}: {result}")
