"""Label images of objects: scattered, packed, in a mosaic, or alone."""

import cv2
import numba
import numpy as np
from numpy.random import Generator
from scipy import ndimage as ndi

from training.fields import blur, distance_to_zero, log_uniform, smooth_noise, sometimes, warp
from training.targets import inner_distances

SHAPES = {"blob": 0.54, "rod": 0.1, "worm": 0.06, "spindle": 0.1, "star": 0.11, "polygon": 0.09}
_SUBPIXEL_BITS = 4


def _fixed_point(points: np.ndarray) -> np.ndarray:
    return np.round(np.stack([points.real, points.imag], -1) * 2**_SUBPIXEL_BITS).astype(np.int32)


def _outline(rng: Generator, shape: str, elongation: float, roughness: float) -> np.ndarray:
    """Return the outline of an object of unit radius, as complex numbers."""
    if shape in ("rod", "worm", "spindle", "bone"):
        along = np.linspace(-1, 1, 33)
        bend = (0.6 if shape == "worm" else 2.5 * roughness) * rng.standard_normal(3)
        heading = bend[0] * along + bend[1] * along**2 + bend[2] * np.sin(4 * along + bend[0])
        path = np.cumsum(np.exp(1j * heading)) * elongation / 16
        width = np.sqrt(1 - np.clip(elongation * (np.abs(along) - 1) + 1, 0, 1) ** 2)
        if shape == "spindle":
            width *= np.maximum(np.exp(-3 * (along - rng.uniform(-0.4, 0.4)) ** 2), 0.2)
        elif shape == "worm":
            width *= 1 - 0.7 * np.abs(along) ** 3
        elif shape == "bone":
            width *= 0.5 + rng.uniform(0.4, 0.9) * np.exp(-30 * (np.abs(along) - 0.8) ** 2)
        normal = 1j * np.exp(1j * heading) * width
        return np.concatenate([path + normal, (path - normal)[::-1]]) - path[16]
    if shape == "polygon":
        corners = rng.choice([3, 4, 4, 5, 6, 6, 8])
        angles = (
            2 * np.pi * (np.arange(corners) + 0.5 + rng.normal(0, roughness, corners)) / corners
        )
        return (elongation * np.cos(angles) + 1j * np.sin(angles)) / np.cos(np.pi / corners)
    angles, orders = np.linspace(0, 2 * np.pi, 48, endpoint=False), np.arange(2, 9)[:, None]
    waves = np.cos(orders * angles + rng.uniform(0, 7, orders.shape))
    reach = 1 + (rng.normal(0, roughness / orders**0.9) * waves).sum(0)
    for _ in range(rng.integers(2, 6) if shape == "star" else 0):
        peak = np.exp((np.cos(angles - rng.uniform(0, 7)) - 1) * rng.uniform(8, 60))
        reach += rng.uniform(0.3, 1.6) * peak
    return np.maximum(reach, 0.3) * (elongation * np.cos(angles) + 1j * np.sin(angles))


def scattered(
    rng: Generator,
    side: int,
    radius: float,
    shape: str | None = None,
    cover: float | None = None,
    on_top: bool | None = None,
) -> np.ndarray:
    """Place objects of one shape at random. Those that meet are squeezed, or lie `on_top`."""
    shape = shape or str(rng.choice(list(SHAPES), p=list(SHAPES.values())))
    ranges = {"rod": (1.6, 7), "spindle": (2, 7), "worm": (6, 16), "bone": (3, 6)}
    elongation = log_uniform(rng, *ranges.get(shape, (1.02, 2)))
    roughness, spread = log_uniform(rng, 0.01, 0.22), log_uniform(rng, 0.06, 0.6)
    spread *= 0.4 if shape in ("rod", "worm") else 1
    overlap = rng.choice([0.0, 0.05, 0.15, 0.3])
    on_top = rng.random() < 0.25 if on_top is None else on_top
    area = 3.1 * radius**2 * elongation
    wanted = max(round((cover or log_uniform(rng, 0.03, 1.1)) * side**2 / area), 1)
    crowding = rng.uniform(0, 3) * smooth_noise(rng, side, 6 * radius).ravel().astype(float)
    chances = np.exp(crowding - crowding.max())
    direction, disorder = rng.uniform(0, 7), rng.choice([0.3, 9, 9])
    labels, deepest, count = np.zeros((side, side), np.int32), np.zeros((side, side), np.float32), 0
    for place in rng.choice(side**2, min(4 * wanted, 450), p=chances / chances.sum()):
        row, column = divmod(place, side)
        if labels[row, column]:
            continue
        points = _outline(rng, shape, 1 + (elongation - 1) * rng.uniform(0.3, 1.4), roughness)
        points = (
            points * radius * np.exp(rng.normal(0, spread) + 1j * rng.normal(direction, disorder))
        )
        half = min(int(np.abs(points).max()) + 2, side)
        mask = np.zeros((2 * half + 1,) * 2, np.uint8)
        cv2.fillPoly(mask, [_fixed_point(points + half * (1 + 1j))], 1, shift=_SUBPIXEL_BITS)
        box = np.s_[max(row - half, 0) : row + half + 1, max(column - half, 0) : column + half + 1]
        height, width = labels[box].shape
        depth = distance_to_zero(mask)[max(half - row, 0) :, max(half - column, 0) :]
        depth = depth[:height, :width]
        covered = labels[box][depth > 0]
        if not len(covered) or np.count_nonzero(covered) > overlap * len(covered):
            continue
        count += 1
        wins = depth > (0 if on_top else deepest[box])
        labels[box][wins], deepest[box][wins] = count, depth[wins]
        if count >= wanted:
            break
    if shape in ("blob", "star", "spindle") and not on_top and rng.random() < 0.2:
        labels = grow(labels, rng.uniform(0.1, 0.5) * radius)
    return warp(rng, labels, sometimes(rng, 0.6, 0, 0.2) * radius, 3 * radius)


def grow(labels: np.ndarray, distance: float | np.ndarray) -> np.ndarray:
    """Let objects spread by a distance, or until they meet."""
    gap, nearest = ndi.distance_transform_edt(labels == 0, return_indices=True)
    return labels[tuple(nearest)] * (gap <= distance)


def packed(rng: Generator, side: int, radius: float, rods: bool) -> np.ndarray:
    """Pack discs or rods by letting them push each other apart, in a sheet or in colonies."""
    length = log_uniform(rng, 1, 5) if rods else sometimes(rng, 0.5, 0, 0.5)
    spread = rng.uniform(0.02, 0.1) if rods else log_uniform(rng, 0.05, 0.55)
    allowed = smooth_noise(rng, side, rng.uniform(0.25, 0.7) * side)
    places = np.argwhere(allowed >= np.quantile(allowed[::4, ::4], sometimes(rng, 0.7, 0.1, 0.9)))
    area = radius**2 * (3.14 + 4 * length) * np.exp(2 * spread**2)
    count = int(np.clip(rng.uniform(0.6, 1) * len(places) / area, 2, 350))
    rows, columns = places[rng.integers(len(places), size=count)].T
    radii = radius * np.exp(rng.normal(0, spread, count))
    lengths = radii * length * rng.uniform(0.5, 1.4, count)
    angles = smooth_noise(rng, side, 12 * radius)[rows, columns] + rng.normal(0, 0.25, count)
    centres = rows + rng.random(count) + 1j * (columns + rng.random(count))
    directions = np.exp(1j * (angles + rng.uniform(0, 7)))
    _relax(centres, directions, lengths, radii * rng.uniform(0.9, 1.12))
    labels = _draw_capsules(side, centres, directions, lengths, radii)
    return warp(rng, labels, rng.uniform(0, 0.3) * radius, rng.uniform(2.5, 5) * radius)


@numba.njit(cache=True)
def _relax(
    centres: np.ndarray, directions: np.ndarray, lengths: np.ndarray, radii: np.ndarray
) -> None:
    """Move and turn overlapping capsules apart. `lengths` are half those of their axes."""
    for _ in range(30):
        for i in range(len(centres)):
            for j in range(i):
                offset, contact = centres[i] - centres[j], radii[i] + radii[j]
                if offset.real**2 + offset.imag**2 > (lengths[i] + lengths[j] + contact) ** 2:
                    continue
                s = t = 0.0
                for _ in range(4):
                    s = ((t * directions[j] - offset) * directions[i].conjugate()).real
                    s = min(max(s, -lengths[i]), lengths[i])
                    t = ((s * directions[i] + offset) * directions[j].conjugate()).real
                    t = min(max(t, -lengths[j]), lengths[j])
                gap = offset + s * directions[i] - t * directions[j] + 1e-6
                if abs(gap) < contact:
                    push = 0.4 * gap * (contact / abs(gap) - 1)
                    for k, arm, force in ((i, s, push), (j, t, -push)):
                        centres[k] += force
                        torque = arm * (force * directions[k].conjugate()).imag
                        directions[k] *= np.exp(2j * torque / (lengths[k] + radii[k]) ** 2)


@numba.njit(cache=True)
def _draw_capsules(
    side: int, centres: np.ndarray, directions: np.ndarray, lengths: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    labels, deepest = np.zeros((side, side), np.int32), np.zeros((side, side))
    for k in range(len(centres)):
        reach, centre = lengths[k] + radii[k] + 1, centres[k]
        for row in range(max(int(centre.real - reach), 0), min(int(centre.real + reach), side)):
            for col in range(max(int(centre.imag - reach), 0), min(int(centre.imag + reach), side)):
                local = (row + 1j * col - centre) * directions[k].conjugate()
                depth = radii[k] - np.hypot(max(abs(local.real) - lengths[k], 0.0), local.imag)
                if depth > deepest[row, col]:
                    labels[row, col], deepest[row, col] = k + 1, depth
    return labels


def lanes(rng: Generator, side: int, radius: float) -> np.ndarray:
    """Lay rods side by side and end to end, in a few domains, as in a dense colony."""
    length, seeds = (
        log_uniform(rng, 1.2, 6),
        rng.random((rng.integers(1, 6), 2)) @ [side, side * 1j],
    )
    count = min(int(0.8 * side / radius), 40) // 2 + 1
    lane, _ = np.meshgrid(np.arange(-count, count + 1), np.arange(count + 1))
    parts = []
    for index, seed in enumerate(seeds):
        halves = radius * length * rng.uniform(0.55, 1.3, lane.shape)
        ends = np.cumsum(2 * (halves + 0.95 * radius), axis=0)
        along = ends - halves - ends[-1] / 2 + radius * length * rng.uniform(-1, 1, lane.shape[1])
        direction = np.exp(1j * rng.uniform(0, 7))
        centres = (seed + direction * (along + 1j * lane * radius * rng.uniform(1.8, 2.1))).ravel()
        offsets = centres - side / 2 * (1 + 1j)
        kept = np.abs(centres[:, None] - seeds).argmin(1) == index
        kept &= np.maximum(np.abs(offsets.real), np.abs(offsets.imag)) < side / 2 + radius * length
        parts.append((centres[kept], np.full(kept.sum(), direction), halves.ravel()[kept]))
    centres, directions, lengths = (np.concatenate(each) for each in zip(*parts, strict=True))
    if rng.random() < 0.5:  # the colony ends
        edge = ((centres - side / 2 * (1 + 1j)) * np.exp(1j * rng.uniform(0, 7))).real
        kept = edge < rng.uniform(0, 0.4) * side
        centres, directions, lengths = centres[kept], directions[kept], lengths[kept]
    radii = radius * np.exp(rng.normal(0, 0.05, len(centres)))
    directions *= np.exp(1j * rng.normal(0, 0.05, len(centres)))
    _relax(centres, directions, lengths, 0.93 * radii)
    labels = _draw_capsules(side, centres, directions, lengths, radii * rng.uniform(1, 1.15))
    return warp(rng, labels, rng.uniform(0.1, 0.8) * radius, rng.uniform(6, 12) * radius)


def mosaic(rng: Generator, side: int, radius: float, irregular: bool) -> np.ndarray:
    """Tile the plane with cells. Irregular ones differ widely in size and shape."""
    if irregular:
        seeds = scattered(
            rng, side, 0.75 * radius, str(rng.choice(["blob", "spindle"])), 0.3, False
        )
        large = scattered(rng, side, rng.uniform(1.2, 3) * radius, "blob", rng.uniform(0.1, 0.5))
        small = scattered(rng, side, 0.35 * radius + 0.5, "blob", rng.uniform(0.01, 0.1))
        seeds = np.where(
            large > 0, large + 1000, np.where(seeds > 0, seeds, (small > 0) * (small + 500))
        )
        labels = grow(seeds, np.inf)
    else:
        step, elongation = 2.3 * radius, log_uniform(rng, 1, 2.5)
        grid = np.stack(
            np.meshgrid(np.arange(0, side, step), np.arange(0, side, step * elongation))
        )
        points = (grid + rng.normal(0, rng.uniform(0.15, 0.6) * step, grid.shape)) % side
        seeds = np.zeros((side, side), np.int32)
        seeds[tuple(points.reshape(2, -1).astype(int) % side)] = np.arange(grid[0].size) + 1
        _, nearest = ndi.distance_transform_edt(
            seeds == 0, (1, 1 / elongation), return_indices=True
        )
        labels = seeds[tuple(nearest)]
    labels = warp(rng, labels, rng.uniform(0, 0.3) * radius, rng.uniform(1.5, 4) * radius)
    if not irregular and rng.random() < 0.35:  # a sheet that ends
        keep = np.zeros(labels.max() + 1, bool)
        keep[labels] = smooth_noise(rng, side, 6 * radius) > rng.uniform(-1, 0.3)
        labels = labels * keep[labels]
    if rng.random() < (0.8 if irregular else 0.3):  # gaps, which are widest at the corners
        inner = inner_distances(labels) > rng.uniform(0.6, 0.6 + 0.12 * radius)
        labels = labels * inner * (blur(inner, rng.uniform(0.03, 0.18) * radius) > 0.55)
    return labels


def single(rng: Generator, side: int, radius: float, shape: str) -> np.ndarray:
    """Draw one object near the middle, perhaps with a ragged edge."""
    elongation = log_uniform(rng, 3, 6) if shape == "bone" else log_uniform(rng, 1, 1.7)
    points = _outline(rng, shape, elongation, log_uniform(rng, 0.02, 0.2))
    points = points * radius * np.exp(1j * rng.uniform(0, 7)) + rng.normal(0.5, 0.07, 2) @ [
        side,
        side * 1j,
    ]
    labels = np.zeros((side, side), np.int32)
    cv2.fillPoly(labels, [_fixed_point(points)], 1, shift=_SUBPIXEL_BITS)
    return warp(
        rng, labels, sometimes(rng, 0.6, 0, 0.07) * radius, rng.uniform(0.15, 0.6) * radius + 1
    )


def figure(rng: Generator, side: int, radius: float) -> np.ndarray:
    """Draw one object of limbs and knobs, or a large oval, perhaps ragged and among small discs."""
    labels = np.zeros((side, side), np.int32)
    middle = rng.normal(0.5, 0.06, 2) @ [side, side * 1j]

    def stamp(points: np.ndarray, label: int = 1) -> None:
        cv2.fillPoly(labels, [_fixed_point(points)], label, shift=_SUBPIXEL_BITS)

    if rng.random() < 0.5:
        oval = _outline(rng, "blob", log_uniform(rng, 1, 1.6), log_uniform(rng, 0.005, 0.1))
        stamp(middle + rng.uniform(1, 1.8) * radius * oval * np.exp(1j * rng.uniform(0, 7)))
    else:
        joints, width = [middle], radius * rng.uniform(0.25, 0.6)
        for limb in range(rng.choice([1, 1, 1, 2, 3])):
            length, turn = rng.uniform(3, 8) / (1 + 0.3 * limb), np.exp(1j * rng.uniform(0, 7))
            reach = width * (length - 1) * turn
            centre = joints[rng.integers(len(joints))] + reach * bool(limb)
            stamp(centre + width * turn * _outline(rng, "rod", length, 0.02))
            joints += [centre + reach, centre - reach]
        for joint in joints[1:] * 2:
            if rng.random() < 0.6:
                knob = _outline(rng, str(rng.choice(["blob", "polygon"])), 1, 0.05)
                shift = 0.8 * width * np.exp(1j * rng.uniform(0, 7))
                stamp(joint + shift + knob * width * rng.uniform(0.9, 1.6))
    room = distance_to_zero(labels == 0)
    for label in range(2, 2 + int(sometimes(rng, 0.4, 1, 10))):
        size, (row, column) = (
            max(radius * log_uniform(rng, 0.1, 0.5), 1.5),
            rng.integers(side, size=2),
        )
        if room[row, column] > 1.5 * size + 1:
            stamp(column + 1j * row + size * _outline(rng, "blob", 1, 0.02), label)
    return warp(
        rng, labels, sometimes(rng, 0.35, 0.02, 0.1) * radius, rng.uniform(0.1, 0.5) * radius + 1
    )
