"""Telling a candidate's true holes from its texture."""

import numpy as np

from topotrace.compiled import kernel

# A gap's depth is 0 at the candidate's own value and 1 at that of its surroundings.
_MIN_DEEPEST = 0.9
_MIN_MEAN_DEPTH = 0.5
# A ring's hole is wide. A narrower gap must be deep all over, as a dark spot is not.
_RING_SHARE = 0.12  # of the area within the outline
_MIN_NARROW_MEAN_DEPTH = 0.85
_EXPECTED_DEPTHS = 0.6  # the share of the first two depths that is enough where holes are expected


def fill_false_holes(
    piece: np.ndarray,
    corner: np.ndarray,
    values: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    min_hole: float,
    area: float,
    expected: bool,
) -> None:
    """Fill the gaps that are small, or through which the surroundings do not show.

    `piece` holds ones within a margin of zeros, and its box begins at `corner` in `values`. `area`
    is that within its outline.
    """
    ease = _EXPECTED_DEPTHS if expected else 1.0
    min_wide = 0.0 if expected else _RING_SHARE * area
    seen, queue = piece.astype(bool).ravel(), np.empty(piece.size, np.int64)
    _fill_gaps(piece, corner, values, inside, outside, min_hole, min_wide, ease, seen, queue)


@kernel
def _fill_gaps(
    piece: np.ndarray,
    corner: np.ndarray,
    values: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    min_hole: float,
    min_wide: float,
    ease: float,
    seen: np.ndarray,
    queue: np.ndarray,
) -> None:
    height, width = piece.shape
    squared_contrast = 1e-12
    for k in range(len(inside)):
        squared_contrast += (outside[k] - inside[k]) * (outside[k] - inside[k])
    for start in range(len(seen)):
        if seen[start]:
            continue
        seen[start] = True
        is_hole = start > 0  # the first gap is the margin
        queue[0] = start
        done, size = 0, 1
        deepest = total_depth = 0.0
        while done < size:
            r, c = divmod(queue[done], width)
            done += 1
            if is_hole:
                depth = 0.0
                for k in range(len(inside)):
                    value = values[corner[0] + r - 1, corner[1] + c - 1, k]
                    depth += (value - inside[k]) * (outside[k] - inside[k]) / squared_contrast
                deepest = max(deepest, depth)
                total_depth += depth
            for v in range(max(r - 1, 0), min(r + 2, height)):
                for index in range(v * width + max(c - 1, 0), v * width + min(c + 2, width)):
                    if not seen[index]:
                        seen[index] = True
                        queue[size] = index
                        size += 1
        least_mean = ease * _MIN_MEAN_DEPTH if size >= min_wide else _MIN_NARROW_MEAN_DEPTH
        shallow = (deepest < ease * _MIN_DEEPEST) | (total_depth < least_mean * size)
        if is_hole & ((size < min_hole) | shallow):
            for i in range(size):
                piece[divmod(queue[i], width)] = 1
