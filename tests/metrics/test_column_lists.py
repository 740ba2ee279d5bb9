import numpy as np
from scenes import circle

import topotrace as tt
from topotrace.metrics.column_lists import ColumnLists, by_section
from topotrace.metrics.columns import headings

IMAGE = np.random.default_rng(0).random((60, 120, 2))


def rows_of(group, **radii):
    regions = [
        tt.Region(circle((30, across), radius), group=None if name == "objects" else name)
        for name, radius in radii.items()
        for across in ((30,) if name == "foci" else (30, 90))
    ]
    rows = tt.measure(regions, IMAGE, channels=["DAPI", "GFP"])
    return [row | {"ratio": 1.0} for row in rows if row["group"] == group]


def test_a_nucleus_with_foci_shows_their_count_first_and_has_no_cytoplasm():
    for others in ({}, {"cells": 25}):
        rows = rows_of("nuclei", nuclei=12, foci=2, **others)
        assert ColumnLists(rows).in_table == [
            "id",
            "ratio",
            "count_foci",
            "area",
            "mean_DAPI",
            "mean_GFP",
        ]
        assert not [name for name in ColumnLists(rows).listed if name.startswith(("cyto", "box"))]


def test_a_cells_list_is_short_and_grouped_and_does_not_count_its_one_nucleus():
    rows = rows_of("cells", objects=12, cells=25)
    assert by_section(ColumnLists(rows).usual) == {
        "Formulas": ["ratio"],
        "Brightness": ["mean_DAPI", "mean_GFP"],
        "Cytoplasm": ["cytoplasm_mean_DAPI", "cytoplasm_mean_GFP"],
        "Nucleus": ["nucleus_mean_DAPI", "nucleus_mean_GFP"],
        "Size and shape": ["area", "perimeter", "circularity"],
    }


def test_what_a_region_holds_has_headings_in_words():
    columns = ["count_objects", "share_nuclei_positive", "density_nuclei_per_mm2"]
    titles = ["objects count", "nuclei positive share", "nuclei per mm²"]
    assert list(headings(columns, []).values()) == titles


def test_a_colour_pictures_stains_come_before_its_colours():
    rows = tt.measure(
        [tt.Region(circle((30, 30), 9))], np.full((60, 60, 3), 90, np.uint8), rgb=True
    )
    assert ColumnLists(rows).in_table[:4] == ["id", "area", "mean_haematoxylin", "mean_DAB"]
