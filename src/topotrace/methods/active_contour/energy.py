"""Evaluating BAC's energy on the contours (Luo and Strait, equation 1 and section 2.1.1)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from topotrace.compiled import kernel
from topotrace.methods.active_contour.forces import Appearance, Forces, log_ratio_at
from topotrace.methods.active_contour.mesh import REGION, Contours, Sides
from topotrace.methods.active_contour.prior import Alignment, RingPrior

_SAMPLES_PER_SPACING = 2  # each way, in the integral of the log ratio


class AreaSamples(NamedTuple):
    """Points that stand for the area which rings have swept."""

    points: np.ndarray
    rings: np.ndarray
    areas: np.ndarray  # negative where the ring's region has lost it


@dataclass(frozen=True)
class ContourEnergy:
    """The terms of F = λ₁·E_image + λ₂·E_smooth + λ₃·E_prior, as they stand at one moment."""

    start: Contours
    appearance: Appearance
    forces: Forces
    priors: Mapping[int, tuple[RingPrior, Alignment | None]]  # by ring

    def of(self, contours: Contours) -> float:
        """Return F of the contours, less F of the start under the same densities and weights."""
        forces = self.forces
        ring_count = len(self.appearance.pair_of_ring)
        region = contours.rings[:ring_count, REGION]  # by ring
        before, after = self.start.sides(ring_count), contours.sides(ring_count)

        # Up to a constant, E_image is minus the integral of the log ratio over the region.
        gained = _sample_swept_area(before, after, forces.spacing[region] / _SAMPLES_PER_SPACING)
        total = -forces.lambda_image[region] @ _integrate_log_ratio(self.appearance, gained)

        tension = (forces.lambda_smooth * forces.bending)[region]
        total += tension @ (_ring_lengths(after) - _ring_lengths(before))

        for ring, (prior, alignment) in self.priors.items():
            if weight := forces.lambda_prior[region[ring]]:
                energy = prior.energy(contours.ring(ring), alignment)
                total += weight * (energy - prior.starting_energy)
        return float(total)


def _ring_lengths(sides: Sides) -> np.ndarray:
    return np.bincount(sides.rings, np.hypot(*(sides.ends - sides.starts).T))


@kernel
def _integrate_log_ratio(appearance: Appearance, samples: AreaSamples) -> np.ndarray:
    """Return the integral of each ring's log ratio over its samples."""
    values, step, axes, tables, pair_of_ring = appearance
    points, rings, areas = samples
    integrals = np.zeros(len(pair_of_ring))
    for i, ring in enumerate(rings):
        pair = pair_of_ring[ring]
        ratio = log_ratio_at(values, step, axes[pair], tables[pair], points[i, 0], points[i, 1])
        integrals[ring] += ratio * areas[i]
    return integrals


def _sample_swept_area(before: Sides, after: Sides, intervals: np.ndarray) -> AreaSamples:
    """Sample the area between two positions of the rings, on scan lines.

    Each ring has its own interval between samples. The work follows the area that was swept,
    however large the rings are.
    """
    # The earlier rings are walked backwards, which subtracts their insides.
    starts = np.concatenate([after.starts, before.ends])
    ends = np.concatenate([after.ends, before.starts])
    rings = np.concatenate([after.rings, before.rings])

    # Find where the sides cross the scan lines.
    first_line = np.ceil(starts[:, 0] / intervals[rings]).astype(int)
    last_line = np.ceil(ends[:, 0] / intervals[rings]).astype(int)
    side, number = _enumerate_parts(abs(last_line - first_line))
    rings = rings[side]
    rows = (np.minimum(first_line, last_line)[side] + number) * intervals[rings]
    down, across = (ends - starts)[side].T
    columns = starts[side, 1] + (rows - starts[side, 0]) * across / down
    order = np.lexsort([columns, rows, rings])
    rings, rows, columns = rings[order], rows[order], columns[order]

    # Divide the spans between crossings. The winding number is back at zero after each line.
    winding = np.cumsum(np.sign(down[order]))[:-1]
    widths = np.diff(columns) * (winding != 0)
    counts = np.ceil(widths / intervals[rings[:-1]]).astype(int)
    span, number = _enumerate_parts(counts)
    width = widths[span] / counts[span]
    points = np.column_stack([rows[span], columns[span] + (number + 0.5) * width])
    return AreaSamples(points, rings[span], winding[span] * width * intervals[rings[span]])


def _enumerate_parts(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Given how many parts each item has, return each part's item and its number within it."""
    item = np.repeat(np.arange(len(counts)), counts)
    return item, np.arange(len(item)) - (np.cumsum(counts) - counts)[item]
