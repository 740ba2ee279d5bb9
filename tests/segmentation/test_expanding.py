import numpy as np
import pytest
import shapely
from cell_scenes import KINDS, stained_cells
from scipy import ndimage as ndi

from topotrace import Region, TopoTraceError, expand, from_labels, to_labels, train
from topotrace.curves.overlap import disjoint
from topotrace.generators import run_to_end
from topotrace.segmentation.expansion.cells import iter_expand

BLANK = np.zeros((96, 96))


def disc(row, column, radius, **fields):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    return Region(np.c_[row + radius * np.sin(angles), column + radius * np.cos(angles)], **fields)


def checked_labels(cells, nuclei, shape, obstacles=()):
    """Check what every result promises, and return its label image."""
    labels, seeds = to_labels(cells, shape), to_labels(nuclei, shape)
    assert sorted(cell.label for cell in cells) == np.unique(seeds[seeds > 0]).tolist()
    assert (labels == seeds)[seeds > 0].all()
    assert all(ndi.label(labels == cell.label)[1] == 1 for cell in cells)
    assert disjoint(cells, obstacles) == [[cell] for cell in cells]
    return labels


def overlaps(labels, truth):
    ids = np.unique(labels[labels > 0])
    return [
        ((labels == i) & (truth == i)).sum() / ((labels == i) | (truth == i)).sum() for i in ids
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_cells_follow_the_stain(kind):
    image, seeds, truth = stained_cells(kind, seed=2)
    nuclei = from_labels(seeds)
    cells = expand(image, nuclei)
    scores = overlaps(checked_labels(cells, nuclei, truth.shape), truth)
    assert np.mean(scores) > 0.88
    assert min(scores) > 0.7
    assert not any(cell.holes for cell in cells)


@pytest.mark.parametrize("kind", ["plain", "dim beside bright", "membranes", "sheet of membranes"])
def test_a_cell_with_no_nucleus_is_left_out(kind):
    image, seeds, truth = stained_cells(kind)
    cells = expand(image, from_labels(seeds * (seeds % 4 > 0)))
    assert min(overlaps(to_labels(cells, truth.shape), truth)) > 0.8


@pytest.mark.parametrize("kind", ["blank", "noise", "grain", "photons", "ramp", "nuclei"])
def test_no_stain_gives_cells_barely_larger_than_their_nuclei(kind):
    _, seeds, _ = stained_cells("plain")
    rng = np.random.default_rng(0)
    noise = rng.normal(size=seeds.shape)
    image = {
        "blank": 0 * noise,
        "noise": noise,
        "grain": ndi.gaussian_filter(noise, 1.5),
        "photons": rng.poisson(0.05, seeds.shape),
        "ramp": noise + np.arange(len(seeds)),
        "nuclei": noise + 50 * (seeds > 0),
    }[kind]
    nuclei = from_labels(seeds)
    for cell, nucleus in zip(expand(image, nuclei), nuclei, strict=True):
        assert nucleus.area < cell.area < 1.5 * nucleus.area


@pytest.mark.parametrize("kind", ["plain", "membranes"])
def test_an_unstained_cell_among_stained_ones_stays_small(kind):
    image, seeds, _ = stained_cells(kind)
    image = np.hstack([image, np.random.default_rng(0).normal(20, 2, (len(image), 64))])
    lone = disc(96, 224, 6, label=99)
    assert expand(image, [*from_labels(seeds), lone])[-1].area < 1.5 * lone.area


def test_the_network_finds_cells_that_show_only_as_a_relief():
    image, seeds, truth = stained_cells("plain", seed=2)
    relief = ndi.gaussian_filter(100.0 * (truth > 0), 2, order=(0, 1))
    relief += np.random.default_rng(0).normal(0, 0.3, image.shape)
    cells = expand(relief, from_labels(seeds))
    assert np.median(overlaps(to_labels(cells, truth.shape), truth)) > 0.7


def test_a_model_decides_how_far_a_cell_goes():
    radius = np.hypot(*np.ogrid[-48:48, -48:48])
    image = 100.0 * (radius < 20) + 100 * (radius < 36)
    image += np.random.default_rng(0).normal(0, 3, image.shape)
    model = train([image], [radius < 20], learner="densities")
    (plain,), (taught,) = (expand(image, [disc(48, 48, 8)], model=m) for m in (None, model))
    assert (plain.area, taught.area) == pytest.approx(np.pi * np.array([36, 20]) ** 2, rel=0.1)


def test_a_square_on_black_is_found_exactly():
    square = np.pad(np.ones((40, 40), np.uint8), 28)
    cells = expand(200 * square, [disc(48, 48, 8)])
    assert overlaps(to_labels(cells, square.shape), square)[0] > 0.99


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 0.2), (0.3, 0.9)])
def test_distance_is_in_physical_units(spacing):
    nucleus = disc(47.3, 48.6, 2).mapped(lambda ring: (ring - 48) / spacing + 48)
    (cell,) = expand(BLANK, [nucleus], distance=6, spacing=spacing)
    assert cell.area * np.prod(spacing) == pytest.approx(np.pi * 8**2, rel=0.025)
    points = (np.moveaxis(np.indices(BLANK.shape), 0, -1) - 48) * spacing
    radii = np.linalg.norm(points - (-0.7, 0.6), axis=2)
    assert ((to_labels([cell], BLANK.shape) > 0) == (radii < 8))[abs(radii - 8) > 0.01].all()


def test_the_nearest_nucleus_wins():
    nuclei, spacing = [disc(30, 30, 12), disc(50, 60, 4), disc(70, 30, 7)], np.array([2, 1])
    cells = expand(BLANK, nuclei, distance=1e9, spacing=spacing)
    labels = checked_labels(cells, nuclei, BLANK.shape)
    seeds = to_labels(nuclei, BLANK.shape)
    gaps = np.array([ndi.distance_transform_edt(seeds != i, spacing) for i in (1, 2, 3)])
    assert np.allclose(np.take_along_axis(gaps, labels[None] - 1, 0), gaps.min(0))


@pytest.mark.parametrize("distance", [None, 0, 3, 20])
@pytest.mark.parametrize("seed", range(3))
def test_promises_hold_for_ragged_nuclei_on_any_texture(seed, distance):
    rng = np.random.default_rng(seed)
    image, blobs = ndi.gaussian_filter(rng.normal(size=(2, 96, 96)), (0, 2, 2))
    nuclei = from_labels(ndi.label(blobs > blobs.std())[0])
    cells = expand(image, nuclei, distance=distance)
    labels = checked_labels(cells, nuclei, image.shape)
    for cell in cells:
        for hole in cell.holes:
            assert labels[to_labels([Region(hole)], image.shape) > 0].any()


def test_a_nucleus_in_pieces_is_joined_round_another():
    nuclei = [disc(48, 20, 5, label=70000), disc(48, 76, 5, label=70000), disc(48, 48, 9, label=2)]
    assert len(np.unique(checked_labels(expand(BLANK, nuclei, distance=2), nuclei, (96, 96)))) == 3


def test_cells_keep_only_the_label_and_plane():
    nucleus = disc(48, 48, 5, plane=(3,), name="a", category="b", group="c", parent=9)
    (cell,) = expand(BLANK, [nucleus, disc(500, 500, 5, plane=(3,))], distance=2)
    assert (cell.label, cell.plane) == (1, (3,))
    assert cell.name is cell.category is cell.group is cell.parent is None
    assert expand(BLANK, []) == []


@pytest.mark.parametrize("distance", [None, 30])
def test_obstacles_are_kept_clear(distance):
    image = np.hypot(*np.ogrid[-48:48, -48:48]) < 36
    nuclei, obstacles = [disc(48, 48, 6)], [disc(48, 66, 4.3), disc(20, 30, 12.2)]
    (cell,) = run_to_end(iter_expand(image, nuclei, distance=distance, obstacles=obstacles))
    checked_labels([cell], nuclei, image.shape, obstacles)
    assert len(cell.holes) == 1
    assert not shapely.intersects(cell.polygon, [each.polygon for each in obstacles]).any()


def test_frames_grow_into_the_result():
    image, seeds, _ = stained_cells("plain")
    nuclei = from_labels(3 * seeds)
    frames = list(iter_expand(image, nuclei))
    assert (np.diff([np.count_nonzero(frame) for frame in frames]) > 0).all()
    assert np.array_equal(frames[-1], to_labels(expand(image, nuclei), seeds.shape))


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (12, 12)])
def test_a_tiny_image_is_filled_by_its_nucleus(shape):
    image = np.random.default_rng(0).random(shape)
    assert to_labels(expand(image, [disc(0, 0, 20)]), shape).all()


@pytest.mark.parametrize(
    "options", [{"distance": -1}, {"distance": np.nan}, {"spacing": (1, 0)}, {"spacing": (1,)}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(TopoTraceError, match=next(iter(options))):
        expand(BLANK, [disc(48, 48, 5)], **options)


@pytest.mark.parametrize(
    ("kind", "polarity", "place"),
    [
        ("plain", "lighter", "throughout"),
        ("dark on light", "darker", "throughout"),
        ("dark membranes", "lighter", "membranes"),
    ],
)
def test_what_was_decided_about_the_stain_is_logged(kind, polarity, place, caplog):
    image, seeds, _ = stained_cells(kind, seed=2)
    with caplog.at_level("INFO", "topotrace.segmentation.expansion"):
        expand(image, from_labels(seeds))
    assert any(polarity in message and place in message for message in caplog.messages)
