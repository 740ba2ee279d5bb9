"""Training samples, from generated scenes and from labelled images."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import imageio.v3 as iio
import numpy as np
from numpy.random import Generator
from scipy import ndimage as ndi
from skimage import measure

from topotrace.evidence.generalist.inputs import input_planes
from topotrace.imaging.channel_statistics import SPREAD_PERCENTILES, ChannelStatistics, percentiles
from training import acquisition, scene_kinds
from training.fields import distance_to_zero, log_uniform, sometimes
from training.targets import WEIGHT, inner_distances, make_targets, object_radii

SIDE = 128
_HINTED_SHARE = 0.25

# Each set's folder under the data's root, and its share of the real samples.
SETS = {
    "free/dsb": 14, "free/tnbc": 16, "free/cellbindb": 3, "free/cells": 17, "free/twochannel": 13,
    "free/myelin": 10, "free/worms": 9, "free/powder": 4, "free/myelin_tem": 2.5, "free/cho": 1.5,
    "free/ultrasound": 2.5, "free/pebbles": 2, "free/epithelium": 2, "free/yeast": 1,
    "free/yeast_colour": 1, "free/chambers": 2, "free/breast": 1, "lesions/train": 2.5,
}  # fmt: skip
_PARTLY_LABELLED = ("myelin_tem", "pebbles")  # their background holds objects too


@dataclass(frozen=True)
class Sample:
    planes: np.ndarray
    targets: np.ndarray
    radius: float  # that the network is told to look for, or 0
    invertible: bool  # whether its negative is as likely an image


@dataclass(frozen=True)
class Scene:
    """An image with its filled objects, and the mask of what is not hole in them."""

    image: np.ndarray
    labels: np.ndarray
    inside: np.ndarray
    parts: np.ndarray | None = None


def standardise(image: np.ndarray, colour: bool) -> np.ndarray:
    """Centre each channel on its median and divide it by its spread, as the package does."""
    low, median, high = percentiles(image, SPREAD_PERCENTILES)
    spread = high - low if (high > low).any() else np.ptp(image, axis=(0, 1))
    statistics = ChannelStatistics(median, spread, np.ones(len(median), bool))
    return ((image - median) / statistics.divisors(colour)).astype(np.float32)


def draw_radius(rng: Generator) -> float:
    """Draw a radius that is mostly in the network's range, and sometimes far outside it."""
    ranges = [(1, 2.5), (2.5, 4), (4, 13), (13, 24), (24, 70)]
    return log_uniform(rng, *ranges[rng.choice(len(ranges), p=[0.05, 0.11, 0.62, 0.15, 0.07])])


def generate_scene(rng: Generator, side: int, radius: float) -> Scene:
    layout, painting = scene_kinds.draw_and_paint(rng, side, radius)
    image = acquisition.add_clutter(rng, painting.image, radius)
    visible = np.ones((side, side), bool)
    if rng.random() < (0.25 if radius < 4 else 0.1) and (layout.labels == 0).mean() > 0.3:
        visible = acquisition.vessel(rng, side, radius)
        ground = np.median(image[layout.labels == 0], axis=0)
        image = acquisition.put_in_vessel(rng, image, visible, ground)
    image = acquisition.add_shading(rng, image)
    if rng.random() < 0.04:
        image, hidden = acquisition.add_caption(rng, image)
        visible &= ~hidden | (layout.labels > 0)
    inside = layout.filled if painting.inside is None else painting.inside
    parts = None if painting.parts is None else painting.parts * visible
    return Scene(
        acquisition.record(rng, image, radius), layout.labels * visible, inside * visible, parts
    )


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    method = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_LINEAR
    resized = cv2.resize(image.astype(np.float32), size, interpolation=method)
    return resized.reshape(*size[::-1], *image.shape[2:])


def resize_labels(labels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(labels.astype(np.int32), size, interpolation=cv2.INTER_NEAREST_EXACT)


def typical_radius(labels: np.ndarray) -> float:
    """Return the median radius of the objects, weighted by their radii, or 0 if there are none."""
    radii = object_radii(labels, inner_distances(labels))
    if not radii.any():
        return 0.0
    return float(np.quantile(radii, 0.5, weights=radii, method="inverted_cdf"))


def _sample(
    rng: Generator, values: np.ndarray, targets: np.ndarray, radius: float, invertible: bool
) -> Sample:
    # The range of a whole image may be far from that of a crop.
    gain = np.exp(rng.normal(0, 0.35) + sometimes(rng, 0.15, -1.2, 1.5))
    offset = rng.normal(0, 0.08, values.shape[2]) + sometimes(rng, 0.2, -0.5, 0.5)
    planes = input_planes((gain * values + offset).astype(np.float32))
    hint = radius * np.exp(rng.normal(0, 0.2))
    return Sample(planes.astype(np.float16), targets.astype(np.float16), hint, invertible)


def generated_sample(rng: Generator) -> Sample:
    radius, hinted = draw_radius(rng), rng.random() < _HINTED_SHARE
    nothing = np.zeros((SIDE, SIDE), np.int32)
    if rng.random() < 0.08:
        field = acquisition.empty_field(rng, SIDE * int(rng.choice([1, 1, 1, 2, 2, 4])))
        values = resize(standardise(field, colour=True), (SIDE, SIDE))
        hint = hinted * log_uniform(rng, 2, 16)
        return _sample(rng, values, make_targets(nothing, nothing), hint, True)
    # Small objects are drawn at twice their size, so that their edges are not jagged.
    zoom = 2 if radius < 2.5 else 1
    scene = generate_scene(rng, zoom * SIDE, zoom * radius)
    colour = scene.image.shape[2] == 3 and rng.random() < 0.7
    values = resize(standardise(scene.image, colour), (SIDE, SIDE))
    labels, inside, hint = scene.labels, scene.inside, 0.0
    if scene.parts is not None and zoom == 1 and scene.parts.any() and rng.random() < 0.35:
        labels, inside = scene.parts, scene.parts > 0
        hint = max(typical_radius(labels), 1.5)
    elif hinted and radius > 13 and scene.parts is None and rng.random() < 0.35:
        labels, inside, hint = nothing, nothing, log_uniform(rng, 1.5, radius / 5)
    elif hinted and 2 < radius < 24:
        hint = typical_radius(labels)
    radii = None
    if zoom > 1:
        radii = object_radii(labels, inner_distances(labels)) / zoom
        labels = resize_labels(labels, (SIDE, SIDE))
        radii = radii[labels]
    targets = make_targets(labels, resize(inside, (SIDE, SIDE)), radii)
    return _sample(rng, values, targets, hint, False)


class LabelledImage:
    """A real image and its objects, from which crops are taken at any scale and angle."""

    def __init__(self, path: Path) -> None:
        image = np.atleast_3d(iio.imread(path))[..., :3]
        truth = iio.imread(next((path.parents[1] / "truth").glob(f"{path.stem}.*")))
        if not np.ptp(image, axis=2).any():
            image = image[..., :1]
        self.values = standardise(image, colour=image.shape[2] == 3)
        self.inside = truth > 0
        self.labels = truth.astype(np.int32)
        for label, box in enumerate(ndi.find_objects(self.labels), 1):
            if box:
                holes = ndi.binary_fill_holes(truth[box] == label) & (truth[box] == 0)
                self.labels[box][holes] = label
        self.radii = object_radii(self.labels, inner_distances(self.labels))
        self.radius = typical_radius(self.labels)
        self.partly_labelled = path.parents[1].name in _PARTLY_LABELLED

    def sample(self, rng: Generator) -> Sample:
        wanted = draw_radius(rng)
        if len(self.radii[self.radii > 0]) == 1:  # a lone object is seen whole, and so larger
            wanted *= 1.7
        elif wanted < 2.5:  # far out, where a dish or a colony might be taken for the object
            wanted = log_uniform(rng, 0.4, 2.5)
        zoom = max(wanted / self.radius, 28 / min(self.labels.shape))
        zoom = zoom if zoom < 2.5 else rng.uniform(1, 2.5)
        height, width = self.labels.shape
        centre = rng.random(2) * (height, width)
        if rng.random() < 0.6:
            on_objects = np.argwhere(self.inside[::4, ::4])
            centre = 4 * on_objects[rng.integers(len(on_objects))] + rng.normal(0, 20 / zoom, 2)
        margin = np.minimum(0.35 * SIDE / zoom, np.array([height, width]) / 2)
        centre = np.clip(centre, margin, (height, width) - margin)

        start = np.maximum(centre - SIDE / zoom, 0).astype(int)
        box = tuple(slice(a, int(b) + 1) for a, b in zip(start, centre + SIDE / zoom, strict=True))
        rows, columns = self.labels[box].shape
        size = max(round(columns * zoom), 4), max(round(rows * zoom), 4)
        angle = rng.uniform(0, 360) if rng.random() < 0.7 else 0.0
        matrix = cv2.getRotationMatrix2D((0, 0), angle, 1)
        matrix[:, :2] *= np.exp(rng.normal(0, 0.1) * np.array([1, -1]))
        matrix[:, 2] = SIDE / 2 - matrix[:, :2] @ ((centre - start) * zoom)[::-1]

        def turn(image: np.ndarray, method: int) -> np.ndarray:
            return cv2.warpAffine(
                image.astype(np.float32),
                matrix,
                (SIDE, SIDE),
                flags=method,
                borderMode=cv2.BORDER_REFLECT,
            )

        values = np.atleast_3d(turn(resize(self.values[box], size), cv2.INTER_CUBIC))
        inside = turn(resize(self.inside[box], size), cv2.INTER_LINEAR)
        labels = turn(resize_labels(self.labels[box], size), cv2.INTER_NEAREST).astype(int)
        # Mirrored copies of an object become objects of their own.
        targets = make_targets(measure.label(labels), inside, zoom * self.radii[labels])
        if self.partly_labelled:
            targets[distance_to_zero(labels == 0) > 3, WEIGHT] = 0.05
        radius = zoom * self.radius
        hint = radius if 2 < radius < 24 and rng.random() < _HINTED_SHARE else 0.0
        return _sample(rng, _vary(rng, values, radius), targets, hint, rng.random() < 0.25)


def _vary(rng: Generator, values: np.ndarray, radius: float) -> np.ndarray:
    """Change a real crop's colours, light, sharpness and noise."""
    channels = values.shape[2]
    if channels > 1:
        mixing = np.eye(channels) * np.exp(rng.normal(0, 0.2, channels))
        values = values @ (mixing + (rng.random() < 0.4) * rng.normal(0, 0.12, mixing.shape))
        if channels == 3 and rng.random() < 0.4:  # a counterstain whose hue is nearer the stain's
            values = values + rng.uniform(0, 0.7) * (values[..., 1:2] - values)
        if rng.random() < 0.12:
            values = values[..., 1:2] if channels == 2 else values.mean(2, keepdims=True)
    elif rng.random() < 0.1:
        values = values * rng.uniform(0.2, 1, 3)
    values = values + rng.normal(0, 0.2) * np.abs(values)
    if rng.random() < 0.3:
        values = 0.5 * acquisition.add_shading(
            rng, acquisition.add_clutter(rng, 2 * values, radius)
        )
    if rng.random() < 0.4:
        recorded = acquisition.record(rng, values, radius, strength=0.5)
        values = (recorded - recorded.mean((0, 1))) * values.std() / (
            recorded.std() + 1e-6
        ) + values.mean((0, 1))
    return values


class RealSamples:
    """The labelled sets that may be pre-trained on."""

    def __init__(self, root: Path) -> None:
        loaded = [map(LabelledImage, sorted((root / name / "images").iterdir())) for name in SETS]
        self.sets = [[each for each in images if each.inside[::4, ::4].any()] for images in loaded]
        self._shares = np.array(list(SETS.values())) / sum(SETS.values())

    def __call__(self, rng: Generator) -> Sample:
        return self.choose(rng).sample(rng)

    def choose(self, rng: Generator) -> LabelledImage:
        images = self.sets[rng.choice(len(self.sets), p=self._shares)]
        return images[rng.integers(len(images))]
