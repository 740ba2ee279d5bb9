"""Generated films of cells that drift, crawl, divide and die, with their true tracks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage as ndi

LOOKS = ("fluorescence", "phase", "dic")
_ROUNDING_FRAMES = 3  # a cell rounds up for so long before it divides or dies, and spreads after
_LOBES = np.arange(3, 6)
_TEXTURE_SIDE = 64


class GeneratedFilm(NamedTuple):
    movie: np.ndarray  # (T, H, W)
    labels: np.ndarray  # (T, H, W), with one label for each track
    mothers: dict[int, int]  # by daughter


@dataclass
class _Cell:
    label: int
    centre: np.ndarray
    velocity: np.ndarray
    radius: float
    elongation: float
    angle: float
    lobes: np.ndarray  # complex amplitudes of the outline's waves
    brightness: float
    texture: np.ndarray
    end: int  # the frame in which it has divided or died
    dies: bool
    birth: int = -_ROUNDING_FRAMES

    def rounding(self, frame: int) -> float:
        """Return how far the cell has rounded up, from 0 to 1."""
        nearest = min(self.end - 1 - frame, frame - self.birth)
        return max(1 - nearest / _ROUNDING_FRAMES, 0)


def generated_film(seed: int, look: str, frames: int = 10, side: int = 176) -> GeneratedFilm:
    """Return a film in one of the `LOOKS`. The seed sets the cells' size, crowding and speed."""
    rng = np.random.default_rng(seed)
    is_stained = look == "fluorescence"
    radius = rng.uniform(6, 11) if is_stained else rng.uniform(9, 14)
    speed = radius * np.exp(rng.uniform(np.log(0.05), np.log(0.7)))
    waviness = rng.uniform(0, 0.03) if is_stained else rng.uniform(0.02, 0.08)
    shrinkage, glow = rng.uniform(0, 0.3), rng.uniform(0, 1.2)  # of a cell that has rounded up
    daughter_share = rng.choice([0.5, 0.5, 0.7, 1.0])  # of the mother's area
    drift, bleaching = rng.normal(0, 0.1 * radius, 2), rng.uniform(0.96, 1)
    noise, shear = rng.uniform(0.02, 0.08), rng.uniform(0, 2 * np.pi)

    def waves() -> np.ndarray:
        return rng.normal(0, waviness, (len(_LOBES), 2)) @ [1, 1j]

    cells = [
        _Cell(
            label,
            centre=rng.uniform(0, side, 2),
            velocity=rng.normal(0, speed, 2),
            radius=radius * rng.lognormal(0, 0.15),
            elongation=rng.uniform(1, 1.6 if is_stained else 2.8),
            angle=rng.uniform(0, np.pi),
            lobes=waves(),
            brightness=rng.lognormal(0, 0.4 if is_stained else 0.2),
            texture=5 * ndi.gaussian_filter(rng.normal(size=(_TEXTURE_SIDE,) * 2), 1.5),
            end=int(rng.integers(2, 5 * frames)),
            dies=rng.random() < 0.15,
        )
        for label in range(1, int(rng.uniform(0.12, 0.45) * side**2 / (np.pi * radius**2)) + 2)
    ]
    mothers: dict[int, int] = {}
    count, movie, truth = len(cells), [], []
    for frame in range(frames):
        for mother in [each for each in cells if each.end == frame and not each.dies]:
            for daughter in _daughters(rng, mother, daughter_share, count + len(mothers) + 1):
                mothers[daughter.label] = mother.label
                cells.append(replace(daughter, birth=frame, end=frame + 5 * frames))
        cells = [each for each in cells if each.end > frame]
        for cell in cells:
            cell.velocity = 0.6 * cell.velocity + rng.normal(0, 0.8 * speed, 2)
            cell.centre = cell.centre + drift + cell.velocity * (1 - 0.7 * cell.rounding(frame))
            cell.angle += rng.normal(0, 0.05 + 0.4 * speed / radius)
            cell.lobes = 0.9 * cell.lobes + 0.44 * waves()
            cell.radius *= rng.lognormal(0.005, 0.02)
        _push_apart(cells, frame, shrinkage)
        labels, density, rounded = _draw(cells, frame, side, shrinkage)
        picture = _photograph(look, density, glow * rounded, radius, shear) * bleaching**frame
        movie.append(rng.normal(picture, noise))
        truth.append(labels)
    seen = set(np.unique(truth).tolist())
    mothers = {
        daughter: mother for daughter, mother in mothers.items() if {daughter, mother} <= seen
    }
    return GeneratedFilm(np.array(movie, np.float32), np.array(truth), mothers)


def _daughters(rng: Generator, mother: _Cell, share: float, first_label: int) -> list[_Cell]:
    """Return two cells either side of the mother's place, which may be unequal and may touch."""
    inequality = np.clip(rng.normal(0, 0.2), -0.5, 0.5)
    away = rng.uniform(0.6, 1.2) * np.array([np.cos(mother.angle), np.sin(mother.angle)])
    return [
        replace(
            mother,
            label=first_label + index,
            centre=mother.centre + sign * away * mother.radius * np.sqrt(share),
            velocity=sign * away * np.linalg.norm(mother.velocity),
            radius=mother.radius * np.sqrt(share * (1 + sign * inequality)),
            angle=mother.angle + np.pi / 2,
            brightness=mother.brightness * rng.lognormal(0, 0.1),
        )
        for index, sign in enumerate((-1, 1))
    ]


def _push_apart(cells: list[_Cell], frame: int, shrinkage: float) -> None:
    centres = np.array([cell.centre for cell in cells])
    radii = np.array([cell.radius * (1 - shrinkage * cell.rounding(frame)) for cell in cells])
    for _ in range(10):
        offsets = centres[:, None] - centres
        distances = np.linalg.norm(offsets, axis=2) + 1e-9
        overlaps = np.maximum(0.95 * (radii[:, None] + radii) - distances, 0)
        centres = centres + (offsets * (overlaps / distances / 2)[..., None]).sum(axis=1)
    for cell, centre in zip(cells, centres, strict=True):
        cell.centre = centre


def _draw(cells: list[_Cell], frame: int, side: int, shrinkage: float) -> tuple[np.ndarray, ...]:
    """Return the labels, the density of matter, and how far each pixel's cell has rounded up."""
    labels, nearest = np.zeros((side, side), int), np.ones((side, side))
    density, rounded = np.zeros((2, side, side))
    rows, columns = np.indices(labels.shape)
    for cell in cells:
        rounding = cell.rounding(frame)
        stretch = cell.elongation ** (0.5 - 0.4 * rounding)
        own = (rows - cell.centre[0] + 1j * (columns - cell.centre[1])) * np.exp(-1j * cell.angle)
        near = abs(own) < 2 * stretch * cell.radius
        own = own[near].real / stretch + 1j * own[near].imag * stretch
        waves = (np.exp(1j * np.angle(own)[:, None] * _LOBES) @ cell.lobes).real
        edge = cell.radius * (1 - shrinkage * rounding) * (1 + (1 - rounding) * waves)
        distance = abs(own) / edge
        is_inside = distance < nearest[near]
        near[near] = is_inside
        own, distance = own[is_inside], distance[is_inside]
        grain = ndi.map_coordinates(cell.texture, [own.real, own.imag], order=1, mode="grid-wrap")
        labels[near], nearest[near], rounded[near] = cell.label, distance, rounding
        density[near] = cell.brightness * (1 - distance**2) ** 0.3 * np.exp(0.15 * grain)
    return labels, density, rounded


def _photograph(
    look: str, density: np.ndarray, glow: np.ndarray, radius: float, shear: float
) -> np.ndarray:
    thickness = ndi.gaussian_filter(density * (1 + glow), 0.8)
    if look == "fluorescence":
        return thickness
    if look == "phase":
        halo = ndi.gaussian_filter(thickness, 0.35 * radius)
        return 0.8 * halo - thickness + 2 * ndi.gaussian_filter(glow * density, 1.5)
    down, across = np.gradient(thickness)
    return 3 * (np.cos(shear) * down + np.sin(shear) * across)
