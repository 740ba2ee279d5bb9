"""Everything that is written for one image."""

from collections.abc import Sequence
from pathlib import Path

import tifffile

from topotrace.curves.raster import to_labels
from topotrace.curves.region import Region
from topotrace.io.files import replacing
from topotrace.io.regions import write_regions
from topotrace.io.tables import write_table
from topotrace.metrics.measurements import Row


def export(
    stem: Path, regions: Sequence[Region], shape: Sequence[int], rows: Sequence[Row]
) -> list[Path]:
    """Write the outlines, the label image and the measurements beside each other."""
    outlines, labels, table = (
        stem.with_name(stem.name + end) for end in (".geojson", ".labels.tif", ".measurements.csv")
    )
    write_regions(outlines, regions)
    with replacing(labels) as partial:
        tifffile.imwrite(
            partial, to_labels(regions, shape), photometric="minisblack", compression="zlib"
        )
    with replacing(table) as partial:
        write_table(partial, list(rows[0]) if rows else ["id"], rows)
    return [outlines, labels, table]
