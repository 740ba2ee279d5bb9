"""Two things that hold whatever the scores are: what must be an object, and what only holds one."""

import numpy as np

from topotrace.candidates.properties import RegionProperties
from topotrace.candidates.table import CandidateTable

_CRISP_EVENNESS = 0.9
_CRISP_EDGE = 0.12  # of its contrast, in one working pixel
_CRISP_OVER_TEXTURE, _CRISP_CONTRAST = 12, 1  # its contrast is so many textures, and percent more
_CRISP_WIDTH = 10  # working pixels; what is only so wide needs twice that contrast

# These are a candidate's height above the background, as a share of its contrast.
_AT_BACKGROUND, _OFF_BACKGROUND = 0.3, 0.7
_BACKDROP_SHARE, _SUBJECT_SHARE = 0.1, 0.02  # the least shares of the image that they cover
_SUBJECT_EVENNESS = 0.8
_BEYOND_ON_FRAME = 0.35  # the share of a dark corner's outline that is the frame
_MIN_COMPACTNESS = 0.3  # a blotch of texture is more ragged


def is_crisp(found: RegionProperties, texture: float) -> np.ndarray:
    """Mark the even, sharp outlines far above the texture, however faint beside the others."""
    smallness = 1 + _CRISP_WIDTH / np.sqrt(found.pixels)
    return (
        (found.evenness > _CRISP_EVENNESS)
        & (found.edge_strength > _CRISP_EDGE * found.contrast)
        & (found.height > _OFF_BACKGROUND * found.contrast)
        & (found.compactness > _MIN_COMPACTNESS)
        & (found.on_frame == 0)
        & (found.contrast > (_CRISP_OVER_TEXTURE * texture + _CRISP_CONTRAST) * smallness)
    )


def is_backdrop(table: CandidateTable, eligible: np.ndarray, crisp: np.ndarray) -> np.ndarray:
    """Mark the wide, bright areas at the background's own level, if there is an object to be seen.

    Such an area is then a lit dish, well or field of view, and the dark corners beyond it are
    marked too. If not, it is itself the object.
    """
    found = table.properties
    share = found.area / np.prod(table.grid.shape)
    is_lit = (found.slope[:, 0] > 0) & (found.height < _AT_BACKGROUND * found.contrast)
    is_subject = (
        (share > _SUBJECT_SHARE)
        & (found.evenness > _SUBJECT_EVENNESS)
        & (found.compactness > _MIN_COMPACTNESS)
        & (found.height > _OFF_BACKGROUND * found.contrast)
        & (found.on_frame == 0)
    )
    is_lit &= share > _BACKDROP_SHARE
    is_beyond = (
        (found.slope[:, 0] < 0)
        & (found.on_frame > _BEYOND_ON_FRAME * found.perimeter)
        & (found.compactness < _MIN_COMPACTNESS)
    )
    is_setting = is_lit.any() and (eligible & (crisp | is_subject)).any()
    return (is_lit | is_beyond) & is_setting
