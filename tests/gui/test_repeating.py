"""The job that the docks record gives what the docks showed."""

from pathlib import Path

import numpy as np
import pytest
from cell_scenes import sheet_of_cells
from scenes import disc_labels, discs
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.gui.tools.expanding import ExpandTool
from topotrace.gui.tools.grouping import GroupTool
from topotrace.gui.tools.training import TrainTool
from topotrace.gui.tools.undoing import UndoTool

IMAGE = ndi.gaussian_filter(discs(), 1.5)


def areas(regions):
    return sorted(region.area for region in regions)


def assert_job_repeats(driver, image):
    regions, _ = tt.run_job(image, driver.session.tool(GroupTool).job())
    assert areas(regions) == pytest.approx(areas(driver.document.work.accepted), rel=1e-3)


def with_channels(driver, image, names):
    layers = driver.viewer.add_image(image, channel_axis=2, name=names)
    driver.wait()
    assert driver.session.view.source.layers == layers


def test_the_job_refines_only_if_the_dock_did(start_model):
    driver = start_model(IMAGE)
    for button, skips in [("Propose", False), ("Accept all", True), ("Refine", False)]:
        driver.press(button)
        assert driver.recipe.refine.skip_refine == skips
        if driver.accepted:
            assert_job_repeats(driver, IMAGE)
    driver.session.tool(UndoTool).undo()
    assert driver.recipe.refine.skip_refine
    assert_job_repeats(driver, IMAGE)
    driver.document.select(driver.accepted[:1])
    driver.press("Refine")
    assert driver.recipe.refine.skip_refine


def test_refine_rejects_a_candidate_that_it_takes_beyond_a_limit(start_model):
    proposed, refined = areas(tt.segment(IMAGE, skip_refine=True)), areas(tt.segment(IMAGE))
    grows = refined[-1] > proposed[-1]
    at, name = (-1, "max_area") if grows else (0, "min_area")
    driver = start_model(IMAGE)
    driver.set("choose", **{name: refined[at] + (-0.1 if grows else 0.1)})
    for button in ("Propose", "Accept all", "Refine"):
        driver.press(button)
    assert "beyond your limits" in driver.status
    assert_job_repeats(driver, IMAGE)


def test_expand_leaves_room_for_the_nuclei_dropped_at_the_frame(start_model):
    driver = start_model(IMAGE)
    with_channels(driver, sheet_of_cells(), ["DAPI", "actin"])
    driver.set("image", channels=["DAPI"])
    driver.set("choose", drop_on_frame=True)
    for button in ("Propose", "Accept all", "Refine"):
        driver.press(button)
    driver.session.tool(ExpandTool).expand("actin", None)
    driver.wait()
    assert areas(driver.document.work.accepted_in("cells")) == pytest.approx([44**2] * 4, rel=0.15)
    assert_job_repeats(driver, sheet_of_cells())


def test_the_dock_gives_a_model_its_channels_by_name_and_trains_with_their_names(start_model):
    driver = start_model(IMAGE)
    with_channels(driver, np.dstack([discs()[::-1, ::-1], discs()]), ["actin", "DAPI"])
    model = tt.load_model(Path(__file__).parents[1] / "fixtures" / "format-3.topomodel")
    driver.session.workspace.set_model(model, None)
    driver.press("Propose")
    driver.press("Accept all")
    found = tt.to_labels(driver.accepted, IMAGE.shape) > 0
    assert (found != (disc_labels() > 0)).mean() < 0.01
    trainer = driver.session.tool(TrainTool)
    trainer.add_accepted()
    (example,) = (load() for load in trainer.loaders())
    assert example.channel_names == ("DAPI", "actin")
    assert np.array_equal(example.image.raw[..., 0], discs())
