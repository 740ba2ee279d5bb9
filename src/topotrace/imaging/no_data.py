"""Finding the parts of an array that hold no picture: bars, corners, masks and missing values.

Being constant does not tell them from a flat background. A background has objects on it, whose
outlines are short or ragged, or fade into it. Padding meets a whole picture, with values of its
own, along a cut that is abrupt and that a ruler or a large mask has drawn. A field that is
surrounded on all sides is an object, unless it has a background and objects of its own.
"""

import logging

import numpy as np
import shapely
from scipy import ndimage as ndi
from skimage import measure, morphology

from topotrace.errors import TopoTraceError
from topotrace.imaging.colour import over_black
from topotrace.parameters import Padding

logger = logging.getLogger(__name__)

Box = tuple[slice, slice]

_MIN_SIDE = 24  # pixels; in a smaller image nothing can be told
_COARSE_SIDE = 256  # shapes are judged on about so many samples along a side
_FILL_VALUES_TRIED = 3
_MIN_FILL = 0.002  # the share of the image that padding covers
_MIN_PICTURE = 0.04  # the share that it leaves
_MIN_PIECE = 0.02  # the share that one piece of the picture covers
_MIN_MISSING_TILE = 0.01  # the share that a black rectangle away from the frame covers
_MIN_GAP = 7  # pixels across; a narrower patch of missing values is bridged

_NEAR_FILL = 0.3  # of the step up to the picture; compression leaves ripples below this
_RIPPLE_REACH = 16  # pixels, which is a JPEG's largest block
_WIDEST_FRINGE = 3  # pixels that interpolation mixes with the padding
_FRINGE_CHANGE = 0.03  # of the step
_INTERIOR = 8  # pixels from the cut
_ABRUPT = 0.8  # the share of the step that is made within the fringe

_RULER_TOLERANCE = 1.5  # samples
_STRAIGHT_SIDE, _CURVED_SIDE = 0.18, 0.04  # least lengths, as shares of the image's shorter side
_MOSTLY = 0.75
_MIN_FIELD = 0.25  # the share of the image that a curved mask leaves
_MIN_PLAIN = 0.6  # the share from which a rectangle is a picture even with no objects on it
_SPANS_FRAME = 0.9
_OBJECT_DEVIATIONS = 8  # median deviations from the field's own background
_MIN_LEVELS = 8  # a drawing has fewer values,
_MIN_GRAIN = 0.1  # and a smaller share of its pixels differ from their neighbours
_MIN_SMOOTH_GRAIN = 0.02  # soft edges give a drawing many values, but on few of its pixels


def box_round(mask: np.ndarray) -> Box:
    """Return the smallest window that holds all of a mask, which must not be empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def fill_no_data(
    planes: np.ndarray, rgb: bool, padding: Padding
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """Fill the missing values and any padding of (H, W, channels) pixels, and drop their alpha.

    What is valid follows, or None if all is, and then whether there was padding.
    """
    planes, valid = _fill_missing(planes)
    if rgb and planes.shape[2] == 4:
        planes = over_black(planes)
    if valid is not None:
        planes = _fill_by_mirroring(planes, valid)
    box = np.s_[:, :] if valid is None else box_round(valid)
    found = None if padding == "none" else _find_padding(planes[box], padding == "present")
    if found is None:
        return planes, valid, False
    picture = np.ones(planes.shape[:2], bool) if valid is None else valid.copy()
    picture[box] &= ~found
    if not picture.any():
        return planes, valid, False
    logger.info("Padding covers %.1f %% of the image, and is left out.", 100 * found.mean())
    return _fill_by_mirroring(planes, picture), picture, True


def _fill_missing(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Fill missing values from the nearest whole pixel. Wide patches of them are not valid."""
    if planes.dtype.kind != "f" or np.isfinite(planes).all():
        return planes, None
    missing = ~np.isfinite(planes).all(axis=2)
    if missing.all():
        raise TopoTraceError("The image holds no finite values.")
    nearest = ndi.distance_transform_edt(missing, return_distances=False, return_indices=True)
    cores = ndi.minimum_filter(missing, _MIN_GAP, mode="constant", cval=True)
    gaps = missing & ndi.maximum_filter(cores, 2 * _MIN_GAP + 1)
    return planes[tuple(nearest)], ~gaps if gaps.any() else None


def _find_padding(planes: np.ndarray, is_expected: bool) -> np.ndarray | None:
    """Return the constant areas of finite (H, W, channels) values that are no part of the picture.

    The result includes their fringes. It is None if there are none.
    """
    if min(planes.shape[:2]) < _MIN_SIDE:
        return None
    stride = -(-int(np.sqrt(planes.shape[0] * planes.shape[1])) // _COARSE_SIDE)
    coarse = planes[::stride, ::stride]
    areas = [(value, _constant_area(coarse, value)) for value in _fill_values(coarse)]
    # Beside a bar, a flat background has a straight side too, but it also has objects on it.
    areas.sort(key=lambda pair: ndi.label(~pair[1])[1])
    for value, area in areas:
        if not _MIN_FILL < area.mean() < 1 - _MIN_PICTURE:
            continue
        distance = _distance_from(coarse, value)
        ripple = _NEAR_FILL * float(np.median(distance[~area]))
        area = _with_ripples(area, distance < ripple, -(-_RIPPLE_REACH // stride))
        if not _is_cut_out(area, distance, is_expected):
            continue
        padding = _trace_padding(planes, value, ripple)
        if padding is not None:
            box = box_round(~padding)
            inner = None if padding[box].any() else _find_padding(planes[box], is_expected=False)
            if inner is not None:
                padding[box] = inner
            return padding
    return None


def _fill_by_mirroring(planes: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Replace what is not valid by the picture's mirror image, as filters do beyond the frame.

    So the cut shows no edge, and the whole has the range, noise and scale of the picture.
    """
    box = box_round(valid)
    picture, known = planes[box], valid[box]
    if not known.all():
        nearest = ndi.distance_transform_edt(~known, return_distances=False, return_indices=True)
        holes = np.nonzero(~known)
        mirrored = tuple(
            np.clip(2 * nearest[axis][holes] - holes[axis], 0, known.shape[axis] - 1)
            for axis in range(2)
        )
        picture = picture.copy()
        picture[holes] = picture[nearest[0][mirrored], nearest[1][mirrored]]
    margins = [(span.start, size - span.stop) for span, size in zip(box, valid.shape, strict=True)]
    return np.pad(picture, [*margins, (0, 0)], mode="symmetric")


def _fill_values(coarse: np.ndarray) -> list[np.ndarray]:
    """Return the values that run longest along the frame, and black if there is much of it."""
    frame = np.concatenate([coarse[0], coarse[:, -1], coarse[-1, ::-1], coarse[::-1, 0]])
    repeats = (frame[1:] == frame[:-1]).all(axis=1)
    starts = np.flatnonzero(np.append(True, ~repeats))
    lengths = np.diff(starts, append=len(frame))
    long = np.flatnonzero(lengths >= _STRAIGHT_SIDE * min(coarse.shape[:2]))
    values = [tuple(frame[starts[run]]) for run in long[np.argsort(-lengths[long])]]
    if coarse.size - np.count_nonzero(coarse) > _MIN_MISSING_TILE * coarse.size:
        values.append((0,) * coarse.shape[2])
    distinct = list(dict.fromkeys(values))[:_FILL_VALUES_TRIED]
    return [np.array(value, coarse.dtype) for value in distinct]


def _distance_from(planes: np.ndarray, value: np.ndarray) -> np.ndarray:
    distance = np.zeros(planes.shape[:2], np.float32)
    for k, level in enumerate(value):
        np.maximum(distance, np.abs(planes[..., k] - float(level)), out=distance)
    return distance


def _constant_area(planes: np.ndarray, value: np.ndarray) -> np.ndarray:
    """Return the patches of a value that run along the frame, or are a mosaic's missing tiles."""
    equal = np.logical_and.reduce([planes[..., k] == level for k, level in enumerate(value)])
    patches, count = ndi.label(equal)
    frame = np.concatenate([patches[0], patches[-1], patches[:, 0], patches[:, -1]])
    kept = np.bincount(frame, minlength=count + 1) >= _CURVED_SIDE * min(equal.shape)
    if not value.any():
        sizes = np.bincount(patches.ravel())
        for patch in np.flatnonzero(~kept & (sizes > _MIN_MISSING_TILE * equal.size)):
            mask = patches == patch
            kept[patch] = mask[box_round(mask)].all()
    kept[0] = False
    return kept[patches]


def _with_ripples(area: np.ndarray, near_fill: np.ndarray, reach: int) -> np.ndarray:
    """Add the nearly constant band that compression leaves, but no dark object at the cut."""
    band = near_fill & ~area & ndi.maximum_filter(area, 2 * reach + 1)
    rim = ndi.maximum_filter(area, 3) & ~area
    if not rim.any() or band[rim].mean() < 1 - _MOSTLY:
        return area
    return ndi.binary_propagation(area, mask=area | band)


def _large_pieces(mask: np.ndarray) -> np.ndarray:
    pieces, _ = ndi.label(mask)
    return mask & (np.bincount(pieces.ravel()) > _MIN_PIECE * mask.size)[pieces]


def _is_cut_out(area: np.ndarray, distance: np.ndarray, is_expected: bool) -> bool:
    """Tell whether an area leaves a picture with straight sides, or a large field in a mask."""
    if area.mean() > 1 - _MIN_PICTURE:
        return False
    picture = _large_pieces(~area)
    if picture.sum() < _MOSTLY * (~area).sum():
        return False
    # scikit-image's own simplification takes a second to import, for it brings in scipy.signal.
    lines = [shapely.LineString(line) for line in measure.find_contours(picture)]
    simple = shapely.simplify(lines, _RULER_TOLERANCE, preserve_topology=False)
    corners = map(shapely.get_coordinates, simple)
    sides = np.concatenate([[], *(np.hypot(*np.diff(line, axis=0).T) for line in corners)])
    sides /= min(area.shape)
    span = max(picture.any(axis=0).mean(), picture.any(axis=1).mean())
    is_expected = is_expected or span > _SPANS_FRAME
    if sides[sides > _STRAIGHT_SIDE].sum() > _MOSTLY * sides.sum():
        return is_expected or picture.mean() > _MIN_PLAIN or _holds_objects(picture, distance, 0)
    is_smooth = sides[sides > _CURVED_SIDE].sum() > _MOSTLY * sides.sum()
    if not is_smooth or picture.mean() < _MIN_FIELD or ndi.label(picture)[1] > 1:
        return False
    if morphology.convex_hull_image(picture)[area].mean() > 1 - _MOSTLY:
        return False  # the area bites into the picture, as a saturated object at the frame does
    # A cell with spots is round too, but it stands out more than they do.
    return is_expected or _holds_objects(picture, distance, np.median(distance[picture]))


def _holds_objects(field: np.ndarray, values: np.ndarray, min_contrast: float) -> bool:
    """Tell whether a field has a background with objects on it, unlike one textured object."""
    inner = values[ndi.minimum_filter(field, 2 * _WIDEST_FRINGE + 1)]
    if not inner.size:
        return False
    typical, largest = np.percentile(np.abs(inner - np.median(inner)), (50, 98))
    return bool(largest > max(_OBJECT_DEVIATIONS * typical, min_contrast))


def _trace_padding(planes: np.ndarray, value: np.ndarray, ripple: float) -> np.ndarray | None:
    """Return the padding at full size, or None unless it meets a picture abruptly."""
    distance = _distance_from(planes, value)
    constant = _constant_area(planes, value)
    padding = _with_ripples(constant, distance < ripple, _RIPPLE_REACH)
    has_ripples = padding is not constant
    padding = ~_large_pieces(~padding)  # lettering and scale bars lie on the padding
    depth = ndi.distance_transform_cdt(~padding)
    if not padding.any() or not _is_picture(distance, depth > _INTERIOR):
        return None
    near = depth <= _INTERIOR
    depths, distances = depth[near], distance[near]
    step = np.bincount(depths, distances) / np.bincount(depths)  # by depth
    if step[_WIDEST_FRINGE] < _ABRUPT * step[_INTERIOR]:
        return None
    if has_ripples:
        return depth <= _WIDEST_FRINGE
    beyond = step[_WIDEST_FRINGE + 1]
    is_mixed = abs(step[1] - beyond) > _FRINGE_CHANGE * beyond
    is_mixed &= abs(step[1] - step[2]) > 2 * abs(step[_WIDEST_FRINGE] - beyond)  # not just a slope
    return depth <= _WIDEST_FRINGE if is_mixed else padding


def _is_picture(values: np.ndarray, where: np.ndarray) -> bool:
    """Tell whether the values have grain or many levels, unlike those of a drawn shape."""
    if not where.any():
        return False
    grain = (values[:, 1:] != values[:, :-1])[where[:, 1:]].mean()
    has_levels = len(np.unique(values[where])) >= _MIN_LEVELS
    return bool(grain > (_MIN_SMOOTH_GRAIN if has_levels else _MIN_GRAIN))
