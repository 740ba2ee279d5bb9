import json
from pathlib import Path

import pytest

import topotrace as tt
from topotrace.io.archive import read_archive, write_archive
from topotrace.workspace.project_file import load_project

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize(
    ("given", "evidence"),
    [
        ({}, "network"),
        ({"diameter": 30}, "network"),
        ({"sigma_value": 5}, "image"),
        ({"sigma_space": 4}, "image"),
        ({"threshold": 0}, "image"),
        ({"smoothing": 0}, "image"),
        ({"flat": True}, "image"),
    ],
)
def test_an_earlier_recipe_that_tunes_top_stays_on_the_pixels(tmp_path, number, given, evidence):
    content = json.loads((FIXTURES / f"format-{number}.recipe.json").read_bytes())
    content["recipe"]["propose"] |= given
    (path := tmp_path / "a.recipe.json").write_text(json.dumps(content))
    settings = tt.load_recipe(path).propose
    assert settings.model_dump().items() >= (given | {"evidence": evidence}).items()


def test_each_group_of_an_earlier_job_migrates_on_its_own(tmp_path):
    further = [{"group": "spots", "recipe": {"propose": {"sigma_space": 2}}}]
    content = {"kind": "recipe", "format": 2, "recipe": {}, "further_groups": further}
    (path := tmp_path / "a.recipe.json").write_text(json.dumps(content))
    evidence = [group.recipe.propose.evidence for group in tt.load_job(path).values()]
    assert evidence == ["network", "image"]


def test_an_earlier_project_that_tunes_top_stays_on_the_pixels(tmp_path):
    wrapped, arrays = read_archive(FIXTURES / "format-2.topotrace")
    tuned = wrapped["project"]["groups"][-1]
    tuned["recipe"]["recipe"]["propose"]["threshold"] = 0.5
    write_archive(path := tmp_path / "a.topotrace", wrapped, arrays)
    assert load_project(path).groups[tuned["name"]].recipe.propose.evidence == "image"


def test_a_recipe_of_today_that_tunes_top_keeps_the_network(tmp_path):
    tt.save_recipe(path := tmp_path / "a.recipe.json", tt.Recipe().with_options(sigma_value=5))
    assert tt.load_recipe(path).propose.evidence == "network"
