"""How objects look under each kind of microscope or camera.

Each function paints a `Layout` as a (side, side, channels) image whose contrast is about 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage as ndi

from training import fields, layouts
from training.fields import blur, distance_to_zero, log_uniform, sometimes
from training.targets import inner_distances, object_radii


class Layout:
    """A label image, the maps that follow from it, and random fields of its size."""

    def __init__(self, rng: Generator, labels: np.ndarray, radius: float) -> None:
        self.rng, self.labels, self.radius, self.side = rng, labels, radius, len(labels)
        self.filled = (labels > 0).astype(np.float32)
        self.distance = inner_distances(labels)
        self.radii = np.maximum(object_radii(labels, self.distance), 0.5)[labels]
        self.depth = self.distance / self.radii
        self.dome = np.sqrt(1 - (1 - self.depth) ** 2)
        self.outside = distance_to_zero(labels == 0)

    def per_object(self, spread: float) -> np.ndarray:
        """Return a log-normal factor that is constant within each object."""
        factors = np.exp(self.rng.normal(0, spread, self.labels.max() + 1))
        return factors.astype(np.float32)[self.labels]

    def some_objects(self, share: float) -> np.ndarray:
        return (self.rng.random(self.labels.max() + 1) < share)[self.labels] * self.filled

    def noise(self, radii: float) -> np.ndarray:
        return fields.smooth_noise(self.rng, self.side, max(radii * self.radius, 1))

    def texture(self, radii: float = 0.8) -> np.ndarray:
        return fields.texture(self.rng, self.side, radii * self.radius).clip(-3, 3)

    def spots(self, per_object: float, radii: float) -> np.ndarray:
        density = min(per_object / (3 * self.radius**2), 0.1)
        return fields.spots(self.rng, self.side, density, max(radii * self.radius, 0.5))

    def rim(self, width: float) -> np.ndarray:
        to_edge = np.where(self.labels > 0, self.distance, self.outside - 0.5)
        return np.exp(-((to_edge / width) ** 2))

    def nuclei(self) -> np.ndarray:
        """Return labels of one rounded body, off centre, in each object."""
        shift = self.rng.normal(0, 0.12 * self.radius, 2).round().astype(int)
        depth = blur(np.roll(self.depth, shift, (0, 1)), 0.2 * self.radius) + 0.03 * self.noise(1)
        peaks = np.maximum(object_radii(self.labels, depth), 0.1)[self.labels]
        level = self.rng.uniform(0.45, 0.75) * self.per_object(0.1)
        return self.labels * (depth > level * peaks) * (self.distance > 1.5)


@dataclass(frozen=True)
class Painting:
    image: np.ndarray
    inside: np.ndarray | None = None  # the objects less their holes, if they have any
    parts: np.ndarray | None = None  # labels of smaller objects within them, such as nuclei


def _optics(layout: Layout, plane: np.ndarray) -> np.ndarray:
    """Leave a plane as it is, or show it as a contrast method would."""
    rng, method = layout.rng, layout.rng.random()
    if method < 0.14:  # phase contrast, with its halo and shade-off
        return plane - rng.uniform(0.7, 1.1) * blur(
            plane, rng.uniform(0.15, 0.7) * layout.radius + 0.5
        )
    if method < 0.25:  # differential interference contrast
        down, across = np.gradient(blur(plane, rng.uniform(0.5, 1.5)))
        angle = rng.uniform(0, 7)
        relief = 3 * (np.cos(angle) * down + np.sin(angle) * across)
        return relief + sometimes(rng, 0.5, -0.4, 0.4) * plane
    if method < 0.34:  # bright field, out of focus
        width = log_uniform(rng, 0.6, 0.2 * layout.radius)
        fringes = 3 * (blur(plane, width) - blur(plane, 1.8 * width))
        return fringes + sometimes(rng, 0.5, -0.3, 0.3) * plane
    if method < 0.52:  # haze from other planes
        return plane + rng.uniform(0, 1) * blur(plane, min(layout.radius, 12))
    return plane


def _body(layout: Layout) -> np.ndarray:
    rng, depth = layout.rng, layout.depth
    profiles = [
        layout.filled,
        layout.dome,
        depth ** rng.uniform(0.3, 1),
        layout.filled * (1 - rng.uniform(0.3, 0.8) * depth),
        1 - np.exp(-layout.distance / rng.uniform(0.5, 2)),
    ]
    level = layout.per_object(log_uniform(rng, 0.05, 0.7))
    grain = np.exp(log_uniform(rng, 0.02, 0.45) * layout.texture())
    return profiles[rng.integers(len(profiles))] * level * grain


def random_materials(layout: Layout) -> Painting:
    """Mix bodies, rims, nuclei and a background in any proportion and colour."""
    rng, crowded = layout.rng, layout.filled.mean() > 0.6
    body, nuclei = _body(layout), layout.nuclei()
    core = (nuclei > 0) * layout.per_object(0.25)
    rim = layout.rim(log_uniform(rng, 0.6, 0.22 * layout.radius))
    rim *= np.exp(rng.uniform(0, 0.6) * layout.noise(1))
    ground = (
        1 + log_uniform(rng, 0.05, 0.9) * layout.texture() + rng.uniform(0, 0.5) * layout.noise(3)
    )
    ground *= 1 - layout.filled
    core_level = sometimes(rng, 0.3, -0.8, 1.2)

    def channel() -> np.ndarray:
        if rng.random() < (0.7 if crowded else 0.2):
            plane = rim + sometimes(rng, 0.6, -0.5, 0.5) * body
        else:
            plane = body + sometimes(rng, 1 if crowded else 0.45, -0.7, 0.7) * rim
        return _optics(layout, plane + core_level * core + sometimes(rng, 0.5, -0.3, 0.4) * ground)

    image = channel()[..., None]
    if rng.random() < 0.3:
        stains = np.dstack(
            [image, rng.uniform(0, 0.5) * ground, sometimes(rng, 0.5, 0, 0.6) * channel()]
        )
        image = stains @ rng.uniform(0.05, 1, (3, 3))
    return Painting(image * rng.choice([-1, 1]), parts=nuclei if abs(core_level) > 0.4 else None)


def fluorescent_nuclei(layout: Layout) -> Painting:
    """Paint bright bodies with nucleoli or foci, sometimes in a faint cytoplasm."""
    rng = layout.rng
    body = _body(layout) * (1 - sometimes(rng, 0.4, 0.2, 0.8) * layout.spots(2, 0.14).clip(0, 1))
    body *= 1 - sometimes(rng, 0.5, 0, 0.5) * layout.rim(rng.uniform(0.7, 2))
    body *= 1 + sometimes(rng, 0.15, 1, 8) * layout.some_objects(0.15)
    parts = None
    if layout.radius > 7 and rng.random() < 0.4:
        foci = layout.spots(log_uniform(rng, 0.3, 6), rng.uniform(0.06, 0.12)) * (
            layout.distance > 2
        )
        level = log_uniform(rng, 0.5, 10)
        body = (body + level * foci) / np.sqrt(1 + level)
        parts = ndi.label(foci > 0.3)[0]
    haze = blur(body, min(layout.radius, 12)) * np.exp(0.3 * layout.noise(1))
    return Painting((body + sometimes(rng, 0.5, 0, 0.7) * haze)[..., None], parts=parts)


def fluorescent_cells(layout: Layout) -> Painting:
    """Paint whole cells in channels of nuclei, cytoplasm, membranes and other markers."""
    rng, nuclei = layout.rng, layout.nuclei()
    core = blur(nuclei > 0, 0.6)
    stained = core * layout.per_object(0.3) * np.exp(0.15 * layout.texture(0.3))

    def marker() -> np.ndarray:
        membrane = layout.rim(log_uniform(rng, 0.6, 0.15 * layout.radius))
        if rng.random() < (0.6 if layout.filled.mean() > 0.6 else 0.15):
            membrane *= np.exp(rng.uniform(0.1, 0.6) * layout.noise(1))
            return membrane + sometimes(rng, 0.6, 0, 0.4) * _body(layout) * (1 - core)
        cytoplasm = _body(layout) * (1 + rng.uniform(-0.9, 0.8) * core)
        return cytoplasm * (1 + rng.uniform(-0.6, 0.4) * membrane)

    channels = [stained, marker()]
    for _ in range(rng.choice([0, 0, 0, 1, 1, 3])):
        positive = layout.some_objects(rng.uniform(0.1, 1))
        channels.append(positive * [marker(), stained, layout.spots(4, 0.08)][rng.integers(3)])
    return Painting(np.dstack(channels), parts=nuclei)


def _transmitted(rng: Generator, stains: list[tuple[np.ndarray, tuple[float, ...]]]) -> np.ndarray:
    """Return the light that passes stains, each given by its amount and its densities in RGB."""
    density = sum(
        np.maximum(amount, 0)[..., None] * (np.array(hue) * np.exp(rng.normal(0, 0.18, 3)))
        for amount, hue in stains
    )
    light = 1.7 * np.exp(-log_uniform(rng, 0.6, 1.6) * density)
    return light.mean(2, keepdims=True) if rng.random() < 0.1 else light


HAEMATOXYLIN, EOSIN, DAB = (0.7, 0.85, 0.35), (0.15, 1.0, 0.35), (0.35, 0.65, 0.95)


def stained_tissue(layout: Layout) -> Painting:
    """Paint dense and vesicular nuclei among cytoplasm, fibres, vacuoles and red cells."""
    rng, filled = layout.rng, layout.filled
    vesicular = layout.some_objects(rng.choice([0, 0.4, 0.7, 0.95]))
    membrane = filled * layout.rim(rng.uniform(0.1, 0.25) * layout.radius + 0.5)
    chromatin = np.exp(rng.uniform(0.08, 0.45) * (layout.noise(0.2) + 0.5 * layout.noise(0.5)))
    pale = rng.uniform(0.15, 0.65) + rng.uniform(0.1, 0.5) * membrane * np.exp(
        0.4 * layout.noise(0.7)
    )
    pale += rng.uniform(0, 1) * layout.spots(1.5, 0.13)
    nuclei = (
        filled
        * np.where(vesicular, pale, rng.uniform(0.7, 1.3))
        * chromatin
        * layout.per_object(0.25)
    )
    nuclei *= (layout.radius / layout.radii.clip(0.5 * layout.radius)) ** rng.uniform(0, 0.6)

    fibres = fields.smooth_noise(rng, layout.side, 0.25 * layout.radius + 0.8, rng.uniform(1, 8))
    fibres = fields.warp(rng, fibres, 0.6 * layout.radius, 4 * layout.radius)
    tissue = np.exp(
        rng.uniform(0.1, 0.4) * fibres + 0.2 * layout.noise(3) + 0.15 * layout.texture()
    )
    for scale in (rng.uniform(0.4, 1.5), rng.uniform(2, 7)):
        gaps = layout.noise(scale) + 0.3 * fibres - rng.uniform(0.3, 2.5)
        tissue *= 1 - rng.uniform(0.6, 1) * np.clip(rng.uniform(1, 5) * gaps, 0, 1)
    if rng.random() < 0.25:  # clear cells and fat, with thin walls between them
        cells = layouts.mosaic(
            rng, layout.side, rng.uniform(1.2, 3) * layout.radius, irregular=False
        )
        walls = np.exp(-((inner_distances(cells) / rng.uniform(0.8, 3)) ** 2))
        tissue *= np.where(layout.noise(6) > rng.uniform(-1, 0.5), 0.1 + 1.2 * walls, 1)
    cytoplasm = np.exp(-((layout.outside / (rng.uniform(0.4, 1.5) * layout.radius)) ** 2))
    tissue *= 1 + rng.uniform(-0.8, 0.6) * cytoplasm
    counterstain = tissue * (
        log_uniform(rng, 0.08, 0.75) + sometimes(rng, 0.5, 0, 0.25) * cytoplasm
    )
    counterstain += sometimes(rng, 0.4, 0, 0.5) * blur(np.maximum(layout.noise(1.2) - 1.4, 0), 1)
    counterstain *= 1 - rng.uniform(0.3, 0.8) * filled
    if rng.random() < 0.22:
        brown = layout.some_objects(rng.uniform(0, 0.7))
        around = sometimes(rng, 0.5, 0, 0.8) * tissue * (1 - filled) * (layout.noise(5) > 0)
        stains = [(0.7 * nuclei * (1 - 0.7 * brown) + 0.6 * counterstain, HAEMATOXYLIN)]
        return Painting(_transmitted(rng, [*stains, (1.3 * nuclei * brown + around, DAB)]))
    red_cells = 1.5 * (layout.noise(1.2) + layout.noise(5) > rng.uniform(2, 4.5)) * (1 - filled)
    eosin = rng.uniform(0.1, 1.1) * tissue * (1 - rng.uniform(0.2, 0.8) * filled) + red_cells
    return Painting(_transmitted(rng, [(nuclei + counterstain, HAEMATOXYLIN), (eosin, EOSIN)]))


def stained_sheet(layout: Layout) -> Painting:
    """Paint fat cells, muscle fibres or plant cells in section, with tiny nuclei by them."""
    rng = layout.rng
    walls = np.maximum(
        layout.rim(log_uniform(rng, 0.6, 0.1 * layout.radius + 0.5)), 1 - layout.filled
    )
    walls *= np.exp(0.3 * layout.noise(0.5))
    cells = (1 - walls.clip(0, 1)) * layout.per_object(0.15) * np.exp(0.1 * layout.texture(0.4))
    stain = walls + 0.08 * cells if rng.random() < 0.5 else cells + 0.2 * walls
    nuclei = layout.spots(rng.uniform(0, 5), 0.06) * (layout.distance < 0.2 * layout.radius)
    hue = EOSIN if rng.random() < 0.6 else tuple(rng.uniform(0.1, 1, 3))
    return Painting(_transmitted(rng, [(0.7 * stain, hue), (nuclei, HAEMATOXYLIN)]))


def foci(layout: Layout) -> Painting:
    """Paint spots at the limit of resolution, on an uneven glow."""
    rng = layout.rng
    spots = blur(layout.dome * layout.per_object(rng.uniform(0.1, 0.5)), 0.35 * layout.radius)
    glow = blur(layout.noise(rng.uniform(8, 20)) > rng.uniform(-0.5, 1), rng.uniform(1, 6))
    return Painting(
        (1.5 * spots + sometimes(rng, 0.7, 0, 0.4) * glow)[..., None] * rng.choice([1, 1, -1])
    )


def smear(layout: Layout) -> Painting:
    """Paint stained cells on glass, with pale middles or nuclei, among platelets."""
    rng = layout.rng
    pallor = np.clip((layout.depth - rng.uniform(0.2, 0.6)) * rng.uniform(1.5, 4), 0, 1)
    pallor = blur(pallor, 0.08 * layout.radius) * sometimes(rng, 0.75, 0.2, 0.95)
    cells = (
        layout.filled * layout.per_object(0.15) * (1 - (pallor * layout.per_object(0.3)).clip(0, 1))
    )
    cells *= (1 + rng.uniform(-0.5, 0.4) * layout.rim(1.5)) * np.exp(0.05 * layout.texture())
    dark = (layout.nuclei() > 0) * layout.some_objects(rng.choice([0, 0.05, 0.1, 1]))
    dark = dark * np.exp(0.2 * layout.noise(0.2)) + layout.spots(rng.uniform(0, 0.3), 0.1)
    hue = tuple(rng.uniform(0.15, 1, 3))
    return Painting(_transmitted(rng, [(cells, hue), (dark, HAEMATOXYLIN)]))


def electron_section(layout: Layout) -> Painting:
    """Paint granular cells with dark membranes, vesicles and mitochondria."""
    rng, radius = layout.rng, layout.radius
    width = log_uniform(rng, 0.7, 0.16 * radius + 0.5)
    walls = np.maximum(layout.rim(width), rng.uniform(0.5, 1) * (1 - layout.filled))
    walls *= np.exp(rng.uniform(0.1, 0.35) * layout.noise(1)).clip(0, 1.4)
    smudged = np.clip(layout.noise(2) - rng.uniform(0.3, 2), 0, 1)
    walls = walls * (1 - smudged) + smudged * blur(walls, 0.2 * radius + 0.5)
    vesicles = layout.spots(log_uniform(rng, 2, 25), rng.uniform(0.05, 0.11)).clip(0, 1)
    if rng.random() < 0.6:
        vesicles = 4 * vesicles * (1 - vesicles)
    vesicles *= layout.some_objects(rng.uniform(0.1, 0.7)) * (layout.noise(2) > -0.5)
    organelles = (layout.noise(rng.uniform(0.7, 1.5)) > rng.uniform(0.9, 2)) * (
        layout.distance > 2.5
    )
    organelles = blur(organelles, 0.7) * (1 + 0.25 * layout.noise(0.15))
    density = walls + rng.uniform(0.2, 0.6) * vesicles + rng.uniform(0.3, 1) * organelles
    density += 0.3 * layout.per_object(rng.uniform(0.1, 0.5)) + rng.uniform(
        0.03, 0.15
    ) * layout.texture(0.4)
    density += rng.uniform(0.04, 0.18) * layout.noise(0.13)
    return Painting(-density[..., None] * rng.choice([1, -1], p=[0.85, 0.15]))


def particles(layout: Layout) -> Painting:
    """Paint solid particles: absorbing on a film, or lit, with bright edges and shadows."""
    rng = layout.rng
    facet = np.minimum(layout.depth / rng.uniform(0.1, 0.5), 1)
    height = layout.dome if rng.random() < 0.6 else facet
    surface = np.exp(log_uniform(rng, 0.02, 0.2) * layout.texture(0.5))
    level = layout.per_object(rng.uniform(0.05, 0.3)) * surface
    support = log_uniform(rng, 0.02, 0.15) * layout.texture()
    if rng.random() < 0.4:
        absorbed = level * (rng.uniform(0, 0.6) * layout.filled + height)
        absorbed *= 1 - sometimes(rng, 0.2, -0.8, 0.6) * blur(
            layout.depth > rng.uniform(0.2, 0.5), 0.7
        )
        fringe = sometimes(rng, 0.4, 0, 0.25) * layout.rim(1.5) * (1 - layout.filled)
        return Painting((np.exp(-rng.uniform(0.4, 2) * absorbed) + fringe + support)[..., None])
    down, across = np.gradient(blur(height * layout.radii, 0.7))
    angle = rng.uniform(0, 7)
    slope = np.tanh(np.cos(angle) * down + np.sin(angle) * across)
    lit = level * (1 + rng.uniform(0, 0.5) * slope + rng.uniform(-0.5, 0.8) * (1 - height))
    lit *= 1 - rng.uniform(0, 0.6) * layout.rim(rng.uniform(0.6, 1.5))
    shift = np.round(0.3 * layout.radius * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    shadow = blur(np.roll(layout.filled, -shift, (0, 1)), 0.2 * layout.radius)
    ground = (rng.uniform(0.05, 0.9) + support) * (1 - rng.uniform(0, 0.8) * shadow)
    image = np.where(layout.labels > 0, lit, ground)[..., None]
    if rng.random() < 0.2:  # seeds and grains in a photograph
        image = image * np.dstack([layout.per_object(0.12) * rng.uniform(0.5, 1) for _ in range(3)])
    return Painting(image)


def phase_contrast(layout: Layout) -> Painting:
    """Paint small dark cells, such as bacteria, with a halo that fills the gaps between them."""
    rng = layout.rng
    thickness = layout.dome ** log_uniform(rng, 0.2, 2.2) * layout.per_object(
        rng.uniform(0.02, 0.15)
    )
    thickness *= np.exp(rng.uniform(0, 0.12) * layout.noise(rng.uniform(0.5, 1.5)))
    thickness = blur(thickness, rng.uniform(0.05, 0.25) * layout.radius)
    halo = blur(thickness, min(rng.uniform(0.6, 3) * layout.radius, 14))
    image = rng.uniform(0.3, 1.6) * halo - thickness
    image += sometimes(rng, 0.5, 0, 0.8) * np.maximum(image, 0)  # gaps shine
    return Painting(1.4 * image[..., None] * rng.choice([1, -1], p=[0.75, 0.25]))


def rings(layout: Layout) -> Painting:
    """Paint sheaths, whose holes look more like the background than like the wall."""
    rng = layout.rng
    wall = (
        rng.uniform(0.22, 0.6)
        * layout.radii
        * layout.per_object(0.15)
        * (1 + 0.12 * layout.noise(1))
    )
    inside = layout.filled * (layout.distance < np.maximum(wall, 1.8))
    sheath = inside * layout.per_object(0.12) * (1 + rng.uniform(0, 0.15) * layout.texture())
    sheath *= 1 - rng.uniform(0, 0.6) * layout.rim(rng.uniform(0.7, 1.5))
    lumen = (layout.filled - inside) * rng.uniform(-0.2, 0.25) * layout.per_object(0.4)
    ground = (1 - inside) * log_uniform(rng, 0.02, 0.2) * layout.texture()
    return Painting((sheath + lumen + ground)[..., None] * rng.choice([1, -1]), inside)


def lesion(layout: Layout) -> Painting:
    """Paint a mottled patch of pigment with a soft edge, on skin or on any other surface."""
    rng = layout.rng
    patch = blur(layout.filled, log_uniform(rng, 0.02, 0.12) * layout.radius)
    middle = blur(
        layout.depth + 0.25 * layout.noise(0.7) > rng.uniform(0.3, 0.8), 0.08 * layout.radius
    )
    pigment = patch * (log_uniform(rng, 0.25, 1) + rng.uniform(-0.15, 1) * middle)
    pigment *= np.exp(
        rng.uniform(0.05, 0.3) * layout.texture(0.3) + rng.uniform(0, 0.25) * layout.noise(0.5)
    )
    pigment += 0.03 * layout.texture(0.3) + sometimes(rng, 0.4, 0, 0.4) * layout.spots(1, 0.04)
    redness = rng.uniform(0, 0.12) * (1 + layout.noise(1.5))
    hue = DAB if rng.random() < 0.75 else tuple(rng.uniform(0.1, 1, 3))
    return Painting(_transmitted(rng, [(pigment, hue), (redness, EOSIN)]))


def silhouettes(layout: Layout) -> Painting:
    """Paint flat shapes, as in a drawing or a mask, some with holes."""
    rng, inside = layout.rng, layout.filled
    if layout.radius > 6 and rng.random() < 0.3:
        depth = layout.depth + sometimes(rng, 0.6, 0, 0.3) * layout.noise(0.7)
        inside = inside * ((depth < rng.uniform(0.3, 0.75)) | (layout.distance < 2.5))
    image = inside * layout.per_object(sometimes(rng, 0.4, 0, 0.4))
    return Painting(image[..., None] * rng.choice([1, 1, -1]), inside)


def drawing(layout: Layout) -> Painting:
    """Paint a figure in flat shades, often as a ring, and sharp, much blurred or speckled."""
    rng, inside = layout.rng, layout.filled
    is_oval = (layout.labels == 1).sum() < 6 * layout.radii.max() ** 2
    interior = (layout.distance > 2.5) & (layout.labels == 1)
    if is_oval and rng.random() < 0.55:
        depth = blur(layout.depth, 0.1 * layout.radius)
        depth += sometimes(rng, 0.4, 0, 0.1) * layout.noise(0.5)
        inside = inside * ~(interior & (depth > rng.uniform(0.15, 0.7)))
    elif is_oval and rng.random() < 0.75:  # a plate with several holes
        size = rng.uniform(0.12, 0.4) * layout.radius
        holes = layouts.scattered(rng, layout.side, size, "blob", rng.uniform(0.1, 0.4))
        inside = inside * ((holes == 0) | np.isin(holes, holes[~interior]))
    image = inside * layout.per_object(sometimes(rng, 0.5, 0, 0.5))
    if is_oval and (inside < layout.filled).any() and rng.random() < 0.25:  # a broken wall
        image = image * (np.abs(layout.noise(4)) > rng.uniform(0.05, 0.2))
    image = blur(image, sometimes(rng, 0.35, 0.03, 0.2) * layout.radius)
    image += sometimes(rng, 0.2, 0, 0.25) * rng.standard_normal(image.shape)
    return Painting(image[..., None] * rng.choice([1, 1, -1]), inside)
