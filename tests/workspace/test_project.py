import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scenes import discs, plate

import topotrace as tt
from topotrace.metrics.relations import related
from topotrace.workspace import recovery
from topotrace.workspace.project import ImageRecord, LayerRecord, Origin, Project
from topotrace.workspace.project_file import load_project, save_project
from topotrace.workspace.work import Work

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_files_of_format_1_still_open():
    project = load_project(FIXTURES / "format-1.topotrace")
    (image,), group = project.images, project.groups[None]
    assert [(r.label, r.area, len(r.holes), r.name) for r in image.work.accepted] == [
        (7, 1400, 2, "plate")
    ]
    assert (len(image.work.rejected), image.work.marks.strokes.tolist()) == (1, [[3, 4, 2]])
    assert image.work.next_id == 8
    assert group.recipe == tt.load_recipe(FIXTURES / "format-1.recipe.json")
    assert group.recipe.refine.lambda_smooth == 0.7
    for model in (group.model, tt.load_model(FIXTURES / "format-1.topomodel")):
        assert model.classifier and len(tt.segment(discs(), model=model)) == 4


def test_files_of_format_2_still_open():
    project = load_project(FIXTURES / "format-2.topotrace")
    (image,) = project.images
    objects = [(each.label, each.group, each.parent) for each in related(image.work.accepted)]
    assert not any(each.mother for each in image.work.accepted)
    assert objects == [(7, None, None), (8, "nuclei", 7)] and image.axes.scale == (0.5, 0.5)
    assert project.groups["nuclei"].recipe == tt.load_recipe(FIXTURES / "format-2.recipe.json")
    assert project.groups["nuclei"].recipe.propose.look == "darker"


def test_a_parent_of_format_2_is_a_mother_only_within_one_group_of_a_stack(tmp_path):
    project = load_project(FIXTURES / "format-2-division.topotrace")
    save_project(tmp_path / "again.topotrace", project)
    for each in (project, load_project(tmp_path / "again.topotrace")):
        found = {r.label: (r.parent, r.mother) for r in related(each.images[0].work.accepted)}
        assert found == {1: (None, None), 2: (3, 1), 3: (None, None), 4: (3, None)}


def test_the_image_is_found_after_the_folder_moves(tmp_path):
    (image := tmp_path / "old/images/a.png").parent.mkdir(parents=True)
    image.touch()
    record = ImageRecord((9, 9), (LayerRecord("a", Origin((image,))),), Work())
    save_project(tmp_path / "old/p.topotrace", Project((record,)))
    shutil.move(tmp_path / "old", tmp_path / "new")
    (layer,) = load_project(tmp_path / "new/p.topotrace").images[0].layers
    assert layer.origin.files == (tmp_path / "new/images/a.png",)


def test_damaged_and_newer_files_are_refused_by_name_and_left_alone(tmp_path):
    (cut := tmp_path / "cut.topotrace").write_bytes(
        (FIXTURES / "format-1.topotrace").read_bytes()[:900]
    )
    with zipfile.ZipFile(newer := tmp_path / "newer.topotrace", "w") as archive:
        archive.writestr("header.json", json.dumps({"kind": "project", "format": 99}))
    for path, words in [(cut, r"cut\.topotrace"), (newer, r"newer\.topotrace.*Upgrade")]:
        before = path.read_bytes()
        with pytest.raises(tt.FileError, match=words):
            load_project(path)
        assert path.read_bytes() == before


def test_a_process_killed_mid_save_leaves_its_last_save_to_be_offered():
    code = """
import os, sys, numpy as np
from pathlib import Path
from topotrace.workspace import project_file as project, recovery
work, path = project.load_project(Path(sys.argv[1])), recovery.new_autosave()
project.save_project(path, work)
np.save = lambda member, *_, **__: (member.write(b"half"), os._exit(9))
project.save_project(path, work)
"""
    own = recovery.new_autosave()
    own.touch()
    assert (
        subprocess.run([sys.executable, "-c", code, FIXTURES / "format-1.topotrace"]).returncode
        == 9
    )
    (offered,) = recovery.abandoned()
    assert offered != own != recovery.new_autosave()
    assert np.array_equal(load_project(offered).images[0].work.accepted[0].outline, plate().outline)
