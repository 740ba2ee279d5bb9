"""A job says which group is the nuclei, and an older one is given that where it is certain."""

import json

import pytest
from scenes import square

import topotrace as tt
from topotrace.io.images import ImageFile
from topotrace.jobs.analysis import analyse
from topotrace.jobs.checks import check_job

RULE = {"column": "cytoplasm_max", "value": 50}
REGIONS = [
    tt.Region(square(2, 2, 40), label=1, group="bodies"),
    tt.Region(square(5, 5, 6), label=2),
    tt.Region(square(15, 15, 20), label=3, group="vacuoles"),
]
IMAGE = ImageFile.of_array("a", 5 + 100.0 * (tt.to_labels(REGIONS[1:2], (50, 50)) > 0))


def job_with(nuclei):
    bodies = tt.Group(tt.Recipe(classes={"rule": RULE, "nuclei": nuclei}))
    return {"bodies": bodies, None: tt.Group(), "vacuoles": tt.Group()}


@pytest.mark.parametrize(("nuclei", "brightest"), [("objects", 5), ("vacuoles", 105)])
def test_the_setting_says_what_the_cytoplasm_leaves_out(nuclei, brightest):
    check_job(IMAGE, job_with(nuclei))
    rows = analyse(REGIONS, IMAGE, job_with(nuclei)).rows
    assert rows[0]["cytoplasm_max"] == brightest


@pytest.mark.parametrize("nuclei", [None, "bodies", "misspelt"])
def test_a_refusal_names_the_setting_and_the_groups(nuclei):
    with pytest.raises(tt.TopoTraceError, match=r"classes\.nuclei.*objects, vacuoles"):
        check_job(IMAGE, job_with(nuclei))


@pytest.mark.parametrize(
    ("third", "nuclei"),
    [
        ({"expand": {"enabled": True, "around": "bodies"}}, "DAPI"),
        ({"choose": {"min_area": 9000}}, "DAPI"),
        ({}, None),
    ],
)
def test_format_2_gets_the_only_group_that_can_lie_in_the_cells(tmp_path, third, nuclei):
    bodies = {"classes": {"rule": RULE}, "choose": {"max_area": 5000}}
    further = [{"group": "DAPI", "recipe": {}}, {"group": "third", "recipe": third}]
    old = {"kind": "recipe", "format": 2, "group": "bodies", "recipe": bodies}
    path = tmp_path / "old.recipe.json"
    path.write_text(json.dumps(old | {"further_groups": further}))
    assert tt.load_job(path)["bodies"].recipe.classes.nuclei == nuclei
