"""This module prompts SAM 2 [1]_ with points, a box or a mask.

References
----------
.. [1] N. Ravi and others, "SAM 2: segment anything in images and videos", arXiv:2408.00714, 2024.
"""

import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage as ndi

from topotrace.curves.raster import Window
from topotrace.errors import TopoTraceError
from topotrace.imaging.grid import Grid, interpolate_rows_and_columns
from topotrace.imaging.normalised import NormalisedImage
from topotrace.pretrained.encoders import SAM, load

_INPUT_SIDE, _MASK_SIDE = 1024, 256  # pixels of the squares that SAM takes and gives
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of what it was trained on
_WHITE_PERCENTILE = 99.9
_WHITE_SAMPLES = 512  # along the longer side
_MIN_OBJECT_PIXELS = 32  # of SAM's input across an object; a smaller one is taken from a tile
_OBJECTS_PER_TILE = 8  # along its side, at least
_MIN_TILE = 512  # pixels
_CACHED_TILES = 16  # each takes 17 MB
_MAX_LOGIT = 10.0  # of a certain pixel
_STABILITY_OFFSET = 1.0  # a mask is stable if it is the same at this logit and at its negative

Point = tuple[int, int, bool]  # a row, a column, and whether that pixel is inside the object
_Bounds = tuple[int, int, int, int]  # the start and stop of a tile's rows, and then of its columns


class Mask:
    """One of SAM's predictions: logits that cover a tile, and the IoU that SAM expects of them."""

    def __init__(self, logits: np.ndarray, tile: Window, quality: float) -> None:
        self.logits, self.tile, self.quality = logits, tile, quality
        self._grid = Grid.over(tile, logits.shape)

    @cached_property
    def stability(self) -> float:
        """The share of the mask that does not depend on the threshold."""
        return float(
            (self.logits > _STABILITY_OFFSET).sum()
            / max((self.logits > -_STABILITY_OFFSET).sum(), 1)
        )

    @cached_property
    def window(self) -> Window:
        """The part of the image that holds the mask."""
        found = ndi.find_objects((self.logits > 0).astype(np.uint8))
        spans = []
        for held, span in zip(found[0] if found else self.tile, self.tile, strict=True):
            step = (span.stop - span.start) / _MASK_SIDE
            start, stop = (span.start + int(step * end) for end in (held.start - 1, held.stop + 1))
            spans.append(slice(max(start, span.start), min(stop + 1, span.stop)) if found else span)
        return spans[0], spans[1]

    def at(self, points: np.ndarray) -> np.ndarray:
        """Return the logits at (..., 2) points of the image. Beyond the tile is background."""
        return self._grid.sample(self.logits, points, fill=-_MAX_LOGIT)

    def over(self, window: Window) -> np.ndarray:
        """Return the logit of each pixel of a window."""
        return self._grid.resample(self.logits, Grid.over(window), fill=-_MAX_LOGIT)


class Outline(NamedTuple):
    """An object as it stands, which SAM is to correct: its mask in a window."""

    mask: np.ndarray
    window: Window


class Embedding:
    """SAM's features of one image, and of the tiles that small objects have needed.

    Threads may share it.
    """

    def __init__(self, image: NormalisedImage, network: Any) -> None:
        self.shape = image.shape
        self.whole: Window = slice(0, self.shape[0]), slice(0, self.shape[1])
        self.has_tiles = max(self.shape) > _INPUT_SIDE
        self._image, self._network = image, network
        self._of_whole = _encode(network, _picture(image, self.whole))
        self._of_tile = lru_cache(_CACHED_TILES)(self._encode_tile)
        self._encoding = threading.Lock()

    def require_shape(self, shape: tuple[int, int]) -> None:
        """Raise an error unless the image had this shape."""
        if shape != self.shape:
            raise TopoTraceError(f"SAM has read an image of shape {self.shape}, not {shape}.")

    def tile_for(self, window: Window) -> Window:
        """Return the tile in which SAM sees an object best: the whole, unless it is too small.

        Tiles overlap by half, and their sides double, so that neighbouring objects share one.
        """
        corner, sides = _corner_and_sides(window)
        if not self.has_tiles or sides.max() * _INPUT_SIDE >= _MIN_OBJECT_PIXELS * max(self.shape):
            return self.whole
        side = _MIN_TILE
        while side < _OBJECTS_PER_TILE * sides.max():
            side *= 2
        stride = side // 2
        starts = (np.rint((corner + sides / 2) / stride).astype(int) - 1) * stride
        top, left = np.clip(starts, 0, np.maximum(np.subtract(self.shape, side), 0)).tolist()
        height, width = self.shape
        return slice(top, min(top + side, height)), slice(left, min(left + side, width))

    def ask(
        self,
        tile: Window,
        points: Sequence[Point] = (),
        box: Window | None = None,
        last: Outline | None = None,
    ) -> list[Mask]:
        """Return three masks for a lone point, which may mean a part or a whole, or else one.

        The first prompt in a tile other than the whole takes as long as `embed`.
        """
        import torch

        def tensor(values: Any, dtype: Any = torch.float32) -> Any:
            return torch.tensor(np.array(values), dtype=dtype, device=self._network.device)[None]

        corner, sides = _corner_and_sides(tile)

        def on_input(places: np.ndarray) -> np.ndarray:
            return Grid.over(tile, (_INPUT_SIDE, _INPUT_SIDE)).from_image(places)[:, ::-1]

        table = np.array(points, int).reshape(-1, 3)
        table = table[((table[:, :2] >= corner) & (table[:, :2] < corner + sides)).all(axis=1)]
        prompt = {}
        if len(table):
            prompt["input_points"] = tensor([on_input(table[:, :2])])
            prompt["input_labels"] = tensor([table[:, 2]], torch.long)
        if box:
            start, extent = _corner_and_sides(box)
            prompt["input_boxes"] = tensor(
                [on_input(np.array([start, start + extent]) - 0.5).ravel()]
            )
        if last:
            prompt["input_masks"] = tensor([_as_logits(last, tile)])
        with torch.inference_mode():
            output = self._network(
                image_embeddings=self._features(tile),
                multimask_output=len(table) == 1 and not (box or last),
                **prompt,
            )
        masks, qualities = output.pred_masks[0, 0].cpu().numpy(), output.iou_scores[0, 0].tolist()
        return [Mask(mask, tile, quality) for mask, quality in zip(masks, qualities, strict=True)]

    def _features(self, tile: Window) -> Any:
        if tile == self.whole:
            return self._of_whole
        rows, columns = tile
        with self._encoding:
            return self._of_tile((rows.start, rows.stop, columns.start, columns.stop))

    def _encode_tile(self, bounds: _Bounds) -> Any:
        tile = slice(*bounds[:2]), slice(*bounds[2:])
        return _encode(self._network, _picture(self._image, tile))


def embed(image: NormalisedImage, *, may_download: bool = False) -> Embedding:
    """Encode an image for SAM, which takes some seconds without a GPU."""
    return Embedding(image, load(SAM, may_download=may_download))


def _corner_and_sides(window: Window) -> tuple[np.ndarray, np.ndarray]:
    starts, stops = np.transpose([(span.start, span.stop) for span in window])
    return starts, stops - starts


def _picture(image: NormalisedImage, tile: Window) -> np.ndarray:
    """Return a tile as red, green and blue from 0 to 1."""
    if image.rgb and image.channels == 3:
        white = 255.0
        if image.raw.dtype != np.uint8:
            stride = max(image.shape) // _WHITE_SAMPLES + 1
            sample = np.nan_to_num(image.raw[::stride, ::stride, :3].astype(float), posinf=0)
            white = float(np.percentile(sample, _WHITE_PERCENTILE)) or float(sample.max()) or 1.0
        return np.nan_to_num(image.raw[tile][..., :3] / np.float32(white)).clip(0, 1)
    values = (image.values()[tile] / 100).clip(0, 1)
    if image.channels < 3:  # two channels are shown as magenta and green
        return values[..., np.arange(3) % image.channels]
    return np.dstack([values[..., first::3].max(axis=2) for first in range(3)])


def _encode(network: Any, picture: np.ndarray) -> Any:
    import torch

    pixels = torch.from_numpy(np.ascontiguousarray(picture, np.float32)).permute(2, 0, 1)[None]
    with torch.inference_mode():
        pixels = torch.nn.functional.interpolate(
            pixels, _INPUT_SIDE, mode="bilinear", antialias=True
        )
        mean, deviation = (torch.tensor(each)[:, None, None] for each in (_MEAN, _DEVIATION))
        return network.get_image_embeddings(((pixels - mean) / deviation).to(network.device))


def _as_logits(outline: Outline, tile: Window) -> np.ndarray:
    """Draw an outline as SAM draws its own masks, with a soft edge."""
    padded = np.pad(outline.mask, 1)
    rows, columns = outline.window
    grid = Grid.of(padded, origin=(rows.start - 1, columns.start - 1))
    centres = Grid.over(tile, (_MASK_SIDE, _MASK_SIDE)).centres(on=grid)
    inside = interpolate_rows_and_columns(padded, *centres)
    return _MAX_LOGIT * (2 * ndi.gaussian_filter(inside, 1) - 1)
