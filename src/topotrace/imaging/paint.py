"""Labels from a mask that was painted: in colours, on black, white or nothing, with soft edges.

Pixels are (planes…, H, W, channels). A paint is a colour that fills an area, and the fringe is
made of the other colours, which a soft brush leaves between two paints.
"""

from itertools import product

import numpy as np
from scipy import ndimage as ndi
from skimage import measure

from topotrace.errors import TopoTraceError

_WHITES = (255, 65535)
_MIN_SOFT_CONTRAST = 64  # grey levels; smaller numbers are ids
_MIN_FRINGE_COLOURS = 3
_MIN_SLOPING_SHARE = 0.5  # of the fringe, which lies between a stronger and a weaker pixel
_MAX_FRINGE_PIECE = 2  # pixels of one colour, in the median
_SAME_PAINT = 0.03  # of the contrast; a wide brush leaves flat bands this close to a paint
_MIN_FLAT_SHARE = 0.5  # of a mask's pixels; a photograph has next to none
_MIN_PAPER_BORDER = 0.75  # the share of the border that white paper takes
_MIN_PAPER_PIECE = 0.9  # the share of all white that is in its largest piece
_MIN_PHOTO_STEPS = 500  # places where one value meets another; fewer tell nothing
_NOISY_STEP_SHARE = 0.6  # of neighbouring pixels; objects that fill the image would be 2 px wide
_SMOOTH_STEP_SHARE = 0.1
_MIN_PHOTO_LEVELS = 16  # fewer may be classes, which do come in many pieces
_MIN_PIECES_PER_LEVEL = 10
_MID_GREYS = (0.2, 0.8)  # as shares of white; a lossy format leaves ripples outside these
_MIN_GRAINS = 50


def labels_of_grey(grey: np.ndarray) -> np.ndarray:
    """Return whole numbers as they are, unless they have soft edges or lie on white paper."""
    top = int(grey.max(initial=0))
    if grey.dtype != bool and top not in _WHITES and not _could_be_soft(grey, top):
        return grey
    on_paper = (grey.dtype == bool or top in _WHITES) and _is_paper(grey == top, grey > top / 2)
    colours, codes = _coded(grey[..., None])
    background = len(colours) - 1 if on_paper else 0
    if (hardened := _hardened(colours, codes, background)) is not None:
        return _numbered(hardened, background)
    return _numbered(codes, background) if on_paper else grey


def labels_of_picture(pixels: np.ndarray) -> np.ndarray:
    """Number the paints of grey or RGB pixels, which may have an opacity as their last channel."""
    has_alpha = pixels.shape[-1] in (2, 4)
    colour = pixels[..., :-1] if has_alpha else pixels
    is_grey = (colour == colour[..., :1]).all()
    if has_alpha and not pixels[..., -1].any() and (colour == colour.flat[0]).all():
        return np.zeros(pixels.shape[:-1], np.uint8)
    is_clear = has_alpha and pixels[..., -1].min() < pixels[..., -1].max() / 2
    if is_clear:
        alpha = pixels[..., -1]
        is_hard = ((alpha == 0) | (alpha == alpha.max())).all()
        if is_grey and is_hard and colour[alpha > 0].all():
            return np.where(alpha > 0, colour[..., 0], 0)
        colour = pixels.copy()
        colour[..., :-1] = np.rint(colour[..., :-1] * (alpha / alpha.max())[..., None])
    elif is_grey:
        return labels_of_grey(colour[..., 0])
    colours, codes = _coded(colour)
    background = 0 if is_clear else _background(colours, codes)
    hardened = _hardened(colours, codes, background)
    if len(colours) > _WHITES[0] and not is_flat(codes):
        raise TopoTraceError("it looks like a photograph, not like a mask of plain colours")
    return _numbered(codes if hardened is None else hardened, background)


def labels_of_palette(indices: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Return a palette's indices, unless a paint program chose them and only the colours count."""
    colours, codes = _coded(pixels)
    commonest = np.bincount(_border(codes)).argmax()
    is_plain = (colours[commonest, :3] == 0).all() or colours[commonest, :3].min() in _WHITES
    is_clear = pixels.shape[-1] == 4 and colours[commonest, -1] == 0
    is_binary = np.isin(indices, (0, 255)).all()  # as ImageJ saves a mask, under either table
    is_reordered = (is_plain or is_clear) and indices[codes == commonest].all() and not is_binary
    if is_reordered or _hardened(colours, codes, int(commonest)) is not None:
        return labels_of_picture(pixels)
    return indices


def is_flat(values: np.ndarray) -> bool:
    """Tell whether most of the (…, H, W) values equal all their neighbours, as a mask's do."""
    return bool(_flat(values).mean() >= _MIN_FLAT_SHARE)


def is_photograph(values: np.ndarray) -> bool:
    """Tell whether (…, H, W) whole numbers are intensities, and not the labels of objects.

    Either most neighbouring pixels differ, or many do and each value is scattered in many pieces.
    Zeros do not count, so spots of one pixel on a background are labels.
    """
    pairs = steps = 0
    for view in (values, values.swapaxes(-1, -2)):
        touch = (view[..., 1:] > 0) & (view[..., :-1] > 0)
        pairs += int(np.count_nonzero(touch))
        steps += int(np.count_nonzero(touch & (view[..., 1:] != view[..., :-1])))
    if steps < max(_MIN_PHOTO_STEPS, _SMOOTH_STEP_SHARE * pairs):
        return False
    if steps > _NOISY_STEP_SHARE * pairs:
        return True
    plane = max((values[at] for at in np.ndindex(values.shape[:-2])), key=np.count_nonzero)
    levels, pieces = len(np.unique(plane)), measure.label(plane, connectivity=1).max()
    return bool(levels >= _MIN_PHOTO_LEVELS and pieces > _MIN_PIECES_PER_LEVEL * levels)


def has_grain(grey: np.ndarray) -> bool:
    """Tell whether middle greys have many peaks and pits, which no soft edge of a mask has."""
    ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]]).reshape((1,) * (grey.ndim - 2) + (3, 3))
    low, high = np.multiply(_MID_GREYS, grey.max(initial=0))
    is_middle = (low < grey) & (grey < high)
    peaks = is_middle & (grey > ndi.maximum_filter(grey, footprint=ring))
    pits = is_middle & (grey < ndi.minimum_filter(grey, footprint=ring))
    return bool(min(peaks.sum(), pits.sum()) >= _MIN_GRAINS)


def _could_be_soft(grey: np.ndarray, top: int) -> bool:
    return grey.dtype == np.uint8 and top >= _MIN_SOFT_CONTRAST


def _coded(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the colours in rising order, and for each pixel its place among them."""
    codes = np.zeros(pixels.shape[:-1], np.int32)
    for channel in np.moveaxis(pixels, -1, 0):
        joint = codes.astype(np.int64) * (int(channel.max()) + 1) + channel.astype(np.int64)
        codes = np.searchsorted(np.unique(joint), joint).astype(np.int32)
    colours = np.empty((codes.max() + 1, pixels.shape[-1]), pixels.dtype)
    colours[codes] = pixels
    return colours.astype(np.float32), codes


def _numbered(codes: np.ndarray, background: int) -> np.ndarray:
    is_object = np.bincount(codes.ravel(), minlength=background + 1) > 0
    is_object[background] = False
    numbers = np.cumsum(is_object) * is_object
    return numbers.astype(np.min_scalar_type(numbers.max()))[codes]


def _border(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[..., [0, -1], :].ravel(), values[..., [0, -1]].ravel()])


def _extremes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the greatest value round each pixel, within its plane."""
    size = (1,) * (values.ndim - 2) + (3, 3)
    return ndi.minimum_filter(values, size), ndi.maximum_filter(values, size)


def _flat(values: np.ndarray) -> np.ndarray:
    return np.equal(*_extremes(values))


def _is_paper(white: np.ndarray, light: np.ndarray) -> bool:
    """Tell whether white is one sheet that surrounds the rest, and not the objects' colour."""
    if white.mean() <= 0.5 or _border(white).mean() < _MIN_PAPER_BORDER or white.all():
        return False
    dark = measure.label(~light if not light.all() else ~white)
    at_border = np.isin(dark[dark > 0], _border(dark))
    sheet = np.bincount(measure.label(light, connectivity=1)[light]).max()
    enclosed = ndi.binary_fill_holes(dark > 0) & light  # the holes of rings
    return bool(at_border.mean() < 0.5 and sheet >= _MIN_PAPER_PIECE * (light & ~enclosed).sum())


def _background(colours: np.ndarray, codes: np.ndarray) -> int:
    """Choose black or white, whichever has more of the border, or else the border's colour."""
    on_border = np.bincount(_border(codes), minlength=len(colours))
    has_black = not colours[0].any()
    white = len(colours) - 1
    if colours[white].min() in _WHITES and on_border[white] > has_black * on_border[0]:
        return white
    return 0 if has_black else int(on_border.argmax())


def _hardened(colours: np.ndarray, codes: np.ndarray, background: int) -> np.ndarray | None:
    """Give each pixel of a soft edge to a paint beside it. Return None if the edges are hard."""
    if len(colours) < _MIN_FRINGE_COLOURS + 2:
        return None
    strengths = np.linalg.norm(colours - colours[background], axis=1)
    areas = np.bincount(codes[_flat(codes)], minlength=len(colours))
    is_paint = areas > 0
    if not is_paint[background]:
        return None
    if is_paint.sum() == 1:  # strokes too thin to be flat anywhere
        is_paint[strengths.argmax()] = True
    if not _is_fringe(~is_paint, codes, strengths):
        return None
    areas[background] = codes.size
    for paint in sorted(np.flatnonzero(is_paint), key=lambda paint: -areas[paint]):
        if is_paint[paint]:
            distances = np.linalg.norm(colours[is_paint] - colours[paint], axis=1)
            is_paint[is_paint] = (distances == 0) | (distances > _SAME_PAINT * strengths.max())
    hardened = codes.copy()
    for plane in np.ndindex(codes.shape[:-2]):
        _fill_fringe(hardened[plane], colours, is_paint, background)
    return hardened


def _is_fringe(is_thin: np.ndarray, codes: np.ndarray, strengths: np.ndarray) -> bool:
    """Tell whether the colours that fill no area are blends, and not small objects."""
    if is_thin.sum() < max(_MIN_FRINGE_COLOURS, (~is_thin).sum() - 1):
        return False
    thin, strength = is_thin[codes], strengths[codes]
    weakest, strongest = _extremes(strength)
    sloping = ((weakest < strength) & (strength < strongest))[thin]
    pieces = np.concatenate(
        [
            np.bincount(measure.label((codes[plane] + 1) * thin[plane]).ravel())[1:]
            for plane in np.ndindex(codes.shape[:-2])
        ]
    )
    is_scattered = len(pieces) > is_thin.sum() and np.median(pieces) <= _MAX_FRINGE_PIECE
    return bool(is_scattered and sloping.mean() >= _MIN_SLOPING_SHARE)


def _fill_fringe(
    codes: np.ndarray, colours: np.ndarray, is_paint: np.ndarray, background: int
) -> None:
    """Replace each blend in a plane by the background or a nearby paint, whichever is closer."""
    rows, columns = np.nonzero(~is_paint[codes])
    blends = colours[codes[rows, columns]]
    unpainted = ~is_paint[codes] | (codes == background)
    places = ndi.distance_transform_edt(unpainted, return_distances=False, return_indices=True)
    # A plane with no full paint of its own is measured against the stack's last one.
    nearest = np.where(unpainted.all(), np.flatnonzero(is_paint)[-1], codes[tuple(places)])
    nearest = np.pad(nearest, 1, mode="edge")
    best = np.full(len(rows), background)
    least = np.linalg.norm(blends - colours[background], axis=1)
    for down, right in product(range(3), repeat=2):
        paints = nearest[rows + down, columns + right]
        distances = np.linalg.norm(blends - colours[paints], axis=1)
        best, least = np.where(distances < least, paints, best), np.minimum(distances, least)
    codes[rows, columns] = best
