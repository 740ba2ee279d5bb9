import imageio.v3 as iio
import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy import ndimage as ndi

from topotrace import FileError, TopoTraceError
from topotrace.io.pairs import paired, read_examples


def scene(seed):
    """Return a noisy image of scattered discs, and their mask."""
    rng = np.random.default_rng(seed)
    rows, columns = np.ogrid[:160, :160]
    centres = rng.uniform(12, 148, (9, 2))
    mask = np.any([np.hypot(rows - r, columns - c) < rng.uniform(6, 12) for r, c in centres], 0)
    return rng.normal(60 + 90 * mask, 9).astype(np.uint8), 255 * mask.astype(np.uint8)


def write(folder, images, masks):
    for names, pixels in zip((images, masks), scene(0), strict=True):
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            iio.imwrite(folder / name, pixels)


@pytest.mark.parametrize("numbers", [(1,), (1, 2, 10, 11)])
@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("well{}_image.tif", "well{}_mask.tif"),
        ("well{}.tif", "Mask of well{}.png"),
        ("well{}.ome.tif", "well{}.labels.tif"),
        ("well{}.tif", "well{}_cp_masks.png"),
        ("well{}.tif", "well{}.tif_mask.png"),
        ("well{}.jpg", "well{}.png"),
        ("well{}_dapi.tif", "well{}_drawn.png"),
        ("img{}.png", "gt{:03}.png"),
        ("孔{}.png", "孔{}_掩膜.png"),
        ("well{}.tif", "masks/well{}.png"),
        ("images/well{}.tif", "images/well{}_mask.png"),
        ("Raw/t{:03}.tif", "Ground truth/man_seg{:03}.tif"),
        ("scans/{}_training.tif", "drawn/{}_manual.png"),
    ],
)
def test_pairs_are_found_by_what_their_names_share(tmp_path, image, mask, numbers):
    images, masks = ([pattern.format(n) for n in numbers] for pattern in (image, mask))
    write(tmp_path, images, masks)
    expected = {tmp_path / a: tmp_path / b for a, b in zip(images, masks, strict=True)}
    assert dict(paired(tmp_path)) == expected


@pytest.mark.parametrize(
    ("images", "masks", "message"),
    [
        (["well1.tif"], ["well10_mask.tif"], "No mask.*well1.tif"),
        (["cat.tif", "dog.tif"], ["cat_mask.tif", "eel_mask.tif"], "No mask.*dog.tif"),
        (["p1_a.tif", "p1_b.tif"], ["p2_a_mask.tif", "p2_b_mask.tif"], "No mask"),
        (["ctrl_1.tif"], ["drug_1_mask.tif", "drug_2_mask.tif"], "No mask"),
        (["a.tif"], ["a_mask.tif", "a_labels.tif"], "a.tif could go with"),
        (["a_red.tif", "a_blue.tif"], ["a_mask.tif"], "a_mask.tif could go with"),
        (["a.tif", "b.tif"], [], "No masks could be told"),
        (["images/a.tif"], ["gt_1/a.tif", "gt_2/a.tif"], "unclear which"),
    ],
)
def test_doubt_gets_a_message(tmp_path, images, masks, message):
    write(tmp_path, images, masks)
    with pytest.raises(FileError, match=message):
        paired(tmp_path)


def test_results_pair_with_the_truths_of_their_groups(tmp_path):
    found = ["a.labels.tif", "a.nuclei.labels.tif", "b.labels.tif", "b.nuclei.labels.tif"]
    truths = ["truth/a.png", "truth/a_nuclei.png", "truth/b_gt.png"]
    write(tmp_path, ["a.overlay.png"], found + truths)
    expected = [(tmp_path / a, tmp_path / b) for a, b in zip(found[:3], truths, strict=True)]
    assert paired(tmp_path, tmp_path / "truth") == expected


def examples_with(folder, change):
    for seed in (0, 1):
        iio.imwrite(folder / f"{seed}.png", scene(seed)[0])
        iio.imwrite(folder / f"{seed}_mask.png", change(scene(seed)[1], seed))
    return read_examples(paired(folder))


MISSES = {
    "size of its image": lambda mask, seed: mask[::2, ::2],
    "-9 pixels in x and 6 in y": lambda mask, seed: ndi.shift(mask, (-6, 9), order=0),
    "top to bottom": lambda mask, seed: mask[::-1],
    "left to right": lambda mask, seed: mask[:, ::-1],
    "turned right": lambda mask, seed: np.rot90(mask),
    "diagonal": lambda mask, seed: mask.T,
    "on 1.png": lambda mask, seed: scene(1 - seed)[1],
    "all white": lambda mask, seed: mask | 255,
}


@pytest.mark.parametrize("message", MISSES)
def test_a_mask_that_misses_its_image_is_refused(tmp_path, message):
    with pytest.raises(TopoTraceError, match=message):
        examples_with(tmp_path, MISSES[message])


@pytest.mark.parametrize(("tag", "quarter_turns"), [(3, 2), (6, -1)])
def test_a_mask_of_a_turned_photo_names_the_orientation(tmp_path, tag, quarter_turns):
    image, mask = (pixels[:130] for pixels in scene(0))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = tag
    Image.fromarray(image).save(tmp_path / "a.jpg", exif=exif)
    iio.imwrite(tmp_path / "a_mask.png", np.rot90(mask, quarter_turns))
    with pytest.raises(FileError, match="orientation"):
        read_examples(paired(tmp_path))


HONEST = {
    "a little off": lambda mask, seed: ndi.shift(mask, (1, 2), order=0),
    "loose": lambda mask, seed: ndi.grey_dilation(mask, 9),
    "tight": lambda mask, seed: ndi.grey_erosion(mask, 7),
    "unfinished": lambda mask, seed: mask * (np.arange(160) < 70),
    "one is empty": lambda mask, seed: mask * seed,
}


@pytest.mark.parametrize("kind", HONEST)
def test_an_imperfect_mask_is_taken(tmp_path, kind):
    examples = examples_with(tmp_path, HONEST[kind])
    assert np.array_equal(examples[1].labels, HONEST[kind](scene(1)[1], 1))
