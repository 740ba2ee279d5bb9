"""A model follows the pixel size, wherever it is used."""

import functools
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scenes import disc_labels, discs
from scipy import ndimage as ndi

import topotrace as tt
from topotrace.evidence.value_densities import ValueDensities
from topotrace.generators import run_to_end
from topotrace.imaging.normalised import NormalisedImage
from topotrace.io.images import open_image
from topotrace.io.pairs import read_examples
from topotrace.jobs.driver import find_groups
from topotrace.learning.training import iter_train
from topotrace.parameters import ImageSettings, TrainSettings

LABELS = np.tile(disc_labels() > 0, (2, 2))
IMAGE = np.tile(discs(), (2, 2))


@functools.cache
def model():
    return tt.train([IMAGE], [LABELS], pixel_size=800, pixel_unit="nanometer", learner="densities")


def calibrated(pixels, size):
    return NormalisedImage(pixels, settings=ImageSettings(pixel_size=size))


def write(path, pixels, size, axes="YX"):
    about = {"axes": axes, "PhysicalSizeX": size, "PhysicalSizeY": size}
    tifffile.imwrite(path, pixels.astype(np.float32), ome=True, metadata=about)
    return path


@pytest.fixture
def zooms(monkeypatch):
    """List the zooms with which the evidence is worked out."""
    found, evidence = [], ValueDensities.evidence
    model()

    def noted(self, image, prior):
        found.append(prior.zoom)
        return evidence(self, image, prior)

    monkeypatch.setattr(ValueDensities, "evidence", noted)
    return found


def test_the_expected_sizes_follow_the_pixel_size(tmp_path):
    tt.save_model(tmp_path / "m", model())
    opened = tt.load_model(tmp_path / "m")
    own, twice = (opened.prior_in(calibrated(IMAGE, size)) for size in (0.8, 0.4))
    assert (own.zoom, twice.zoom) == pytest.approx((1, 2))
    assert (twice.thickness, twice.area) == pytest.approx((2 * own.thickness, 4 * own.area))
    in_pieces = replace(opened, topology=replace(opened.topology, pieces=2, gap=5))
    assert in_pieces.topology_in(calibrated(IMAGE, 0.4)).gap == pytest.approx(10)


@pytest.mark.parametrize("size", [None, 350.0])
def test_a_missing_or_absurd_pixel_size_is_not_followed(size):
    assert model().prior_in(calibrated(IMAGE, size)).thickness == model().thickness


@pytest.mark.parametrize(("sizes", "kept"), [((0.5, 0.5), 0.5), ((0.5, 1.0), None)])
def test_the_pixel_size_of_files_is_kept_if_they_agree(sizes, kept, tmp_path):
    tifffile.imwrite(mask := tmp_path / "mask.tif", disc_labels().astype(np.uint8))
    pairs = [(write(tmp_path / f"{at}.tif", discs(), x), mask) for at, x in enumerate(sizes)]
    steps = iter_train(read_examples(pairs), TrainSettings(learner="densities"))
    assert run_to_end(steps).pixel_size == kept


@pytest.mark.filterwarnings("ignore::topotrace.models.familiarity.UnfamiliarImageWarning")
@pytest.mark.parametrize(
    "call",
    [tt.segment, tt.propose, lambda x, **options: tt.segment_stack([x, x], axis="T", **options)],
)
def test_a_script_gives_the_pixel_size(call, zooms):
    assert len(call(discs(), model=model(), pixel_size=0.4))
    assert zooms and zooms == pytest.approx([2] * len(zooms))


@pytest.mark.parametrize(("axes", "side"), [("YX", 2048), ("YX", 128), ("TYX", 2048)])
def test_planes_tiles_and_films_take_their_files_pixel_size(axes, side, zooms, tmp_path):
    path = write(tmp_path / "a.tif", IMAGE if axes == "YX" else np.stack([IMAGE] * 2), 0.4, axes)
    assert find_groups(lambda: open_image(path), {None: tt.Group(model=model())}, side)
    assert zooms and zooms == pytest.approx([2] * len(zooms))


def test_a_size_that_is_followed_is_not_unfamiliar():
    reduced = ndi.zoom(ndi.gaussian_filter(IMAGE, 2), 1 / 4, order=1)
    assert replace(model(), pixel_size=None).unfamiliar(reduced)
    assert model().unfamiliar(calibrated(reduced, 3.2)) is None
    assert model().unfamiliar(calibrated(-reduced, 3.2))
