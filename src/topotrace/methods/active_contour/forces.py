"""One step of descent on λ₁·E_image + λ₂·E_smooth + λ₃·E_prior, for every ring that still moves."""

from typing import NamedTuple

import numpy as np

from topotrace.appearance.densities import fit_densities, log_ratio_table, look_up
from topotrace.compiled import inlined, kernel
from topotrace.imaging.filters import sample
from topotrace.methods.active_contour.mesh import (
    HEAD,
    NEXT,
    PREVIOUS,
    REGION,
    RING,
    SIZE,
    Mesh,
    reroute,
    ring_vertices,
)

_DEPTHS = 6  # samples on each side of the outline, along each normal
_NORMALS = 160  # roughly the most normals that a region's densities are sampled along
_DISTINCT = 0.3  # the total variation between the densities at which an edge is in sight
_FEWEST_POINTS = 8
_AT_ONCE = 200  # rings that take their steps together, few enough for the processor's cache
COLLAPSED_AREA = 3.0
# Columns of the memory that each vertex has: its last force, its damping, the point that the shape
# prior draws it to, the strength of that pull, and where it began.
_FORCE, _DAMPING, TARGET, PULL, ORIGIN, MEMORY = 0, 1, 2, 4, 5, 7


class Forces(NamedTuple):
    """The image, and one row for each region."""

    values: np.ndarray
    factor: int  # how much `values` is shrunk
    axes: np.ndarray  # the densities, as `fit_densities` and `log_ratio_table` give them
    tables: np.ndarray
    spacing: np.ndarray  # between points, in pixels
    band: np.ndarray  # how far inside and outside the outline the densities are sampled
    bending: np.ndarray  # the length that λ₂ is measured against, so that size does not matter
    leash: np.ndarray  # how far a point may stray from where it began
    lambda_image: np.ndarray
    lambda_smooth: np.ndarray
    lambda_prior: np.ndarray
    moving: np.ndarray


@inlined
def _normal(points: np.ndarray, links: np.ndarray, v: int) -> tuple[float, float]:
    dr = points[links[v, NEXT], 0] - points[links[v, PREVIOUS], 0]
    dc = points[links[v, NEXT], 1] - points[links[v, PREVIOUS], 1]
    length = np.sqrt(dr * dr + dc * dc) + 1e-12
    return dc / length, -dr / length


@kernel
def _sample_bands(
    mesh: Mesh,
    forces: Forces,
    first: int,
    last: int,
    widening: float,
    samples: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the values on both sides of one region's rings. Other regions count as neither."""
    points, links, owner, values = mesh.points, mesh.links, mesh.owner, forces.values
    region = mesh.rings[first, REGION]
    band = widening * forces.band[region]
    stride = mesh.rings[first:last, SIZE].sum() // _NORMALS + 1
    for ring in range(first, last):
        for v in ring_vertices(links, mesh.rings[ring, HEAD], mesh.rings[ring, SIZE])[::stride]:
            out_r, out_c = _normal(points, links, v)
            for side in range(2):
                for depth in range(_DEPTHS):
                    offset = (2 * side - 1) * (depth + 0.5) / _DEPTHS * band[side]
                    row, column = points[v, 0] + offset * out_r, points[v, 1] + offset * out_c
                    r, c = int(row + 1.5), int(column + 1.5)
                    if not (0 < r < owner.shape[0] - 1 and 0 < c < owner.shape[1] - 1):
                        break
                    if owner[r, c] != (0 if side else region + 1) and depth:
                        break
                    if counts[side] < samples.shape[1]:
                        y, x = (row + 0.5) / forces.factor, (column + 0.5) / forces.factor
                        for k in range(values.shape[2]):
                            samples[side, counts[side], k] = sample(values, y - 0.5, x - 0.5, k)
                        counts[side] += 1


@kernel
def estimate_densities(
    mesh: Mesh, forces: Forces, first_ring: np.ndarray, bandwidth: float, pooled: bool
) -> None:
    """Fit the densities to bands along the outlines. A region's holes count as its outside."""
    regions = len(first_ring) - 1
    room = _DEPTHS * (len(mesh.points) if pooled else 4 * _NORMALS)
    samples, counts = np.empty((2, room, forces.values.shape[2])), np.zeros(2, np.int64)
    for first in range(1 if pooled else regions):
        last = regions if pooled else first + 1
        # An outline far from any edge sees no difference nearby, so it looks further.
        widening, best = 1.0, -1.0
        while forces.moving[first:last].any() and best < _DISTINCT and widening <= 16:
            counts[:] = 0
            for region in range(first, last):
                rings = first_ring[region], first_ring[region + 1]
                _sample_bands(mesh, forces, rings[0], rings[1], widening, samples, counts)
            axis, found = fit_densities(samples[0, : counts[0]], samples[1, : counts[1]], bandwidth)
            distinct = np.abs(found[0] - found[1]).sum() / 2
            if distinct > max(1.5 * best, 0.2) or widening == 1:
                best, table = distinct, log_ratio_table(found)
                for region in range(first, last):
                    for k in range(len(axis)):
                        forces.axes[region, k] = axis[k]
                    for k in range(len(table)):
                        forces.tables[region, k] = table[k]
            widening *= 2


@kernel
def _log_ratio(
    values: np.ndarray, factor: int, axis: np.ndarray, table: np.ndarray, row: float, column: float
) -> float:
    row, column = (row + 0.5) / factor - 0.5, (column + 0.5) / factor - 0.5
    position = axis[-1]
    for k in range(values.shape[2]):
        position += axis[k] * sample(values, row, column, k)
    return look_up(table, position)


@kernel
def log_ratios(forces: Forces, region: int, points: np.ndarray) -> np.ndarray:
    ratios, axis, table = np.empty(len(points)), forces.axes[region], forces.tables[region]
    for i in range(len(points)):
        ratios[i] = _log_ratio(
            forces.values, forces.factor, axis, table, points[i, 0], points[i, 1]
        )
    return ratios


@kernel
def clarity(mesh: Mesh, forces: Forces) -> np.ndarray:
    """By moving region: the share of its outline on an edge, and the log ratio beside it."""
    points, links, totals = mesh.points, mesh.links, np.zeros((len(forces.moving), 3))
    for v in range(len(points)):
        region = mesh.rings[links[v, RING], REGION]
        if links[v, RING] >= 0 and region < len(totals) and forces.moving[region]:
            axis, table, probe = (
                forces.axes[region],
                forces.tables[region],
                max(forces.band[region, 0] / 3, 2),
            )
            out_r, out_c = _normal(points, links, v)
            r, c = probe * out_r, probe * out_c
            inner = _log_ratio(
                forces.values, forces.factor, axis, table, points[v, 0] - r, points[v, 1] - c
            )
            outer = _log_ratio(
                forces.values, forces.factor, axis, table, points[v, 0] + r, points[v, 1] + c
            )
            totals[region, 0] += inner > 0 > outer
            totals[region, 1] += (inner - outer) / 2
            totals[region, 2] += 1
    for region in range(len(totals)):
        for k in range(2):
            totals[region, k] /= max(totals[region, 2], 1)
    return totals[:, :2]


@kernel
def _respace(mesh: Mesh, ring: int, spacing: float, memory: np.ndarray) -> None:
    points, links = mesh.points, mesh.links
    a = mesh.rings[ring, HEAD]
    for _ in range(mesh.rings[ring, SIZE]):
        b = links[a, NEXT]
        length = np.hypot(points[a, 0] - points[b, 0], points[a, 1] - points[b, 1])
        few = mesh.rings[ring, SIZE] <= _FEWEST_POINTS
        if length > 1.4 * spacing and mesh.free[1]:
            row, column = (points[a, 0] + points[b, 0]) / 2, (points[a, 1] + points[b, 1]) / 2
            if reroute(mesh, a, b, row, column, np.bool_(True)):
                for k in range(MEMORY):
                    memory[links[a, NEXT], k] = (memory[a, k] + memory[b, k]) / 2
        elif length < 0.55 * spacing and not few:
            beyond = links[b, NEXT]
            if reroute(mesh, a, beyond, 0.0, 0.0, np.bool_(False)):
                b = beyond
        a = b


@kernel
def _move_ring(
    mesh: Mesh, forces: Forces, ring: int, memory: np.ndarray, progress: np.ndarray
) -> None:
    """A damped Newton step along the normals, with curvature taken implicitly."""
    points, links, region = mesh.points, mesh.links, mesh.rings[ring, REGION]
    values, factor = forces.values, forces.factor
    axis, table, spacing = forces.axes[region], forces.tables[region], forces.spacing[region]
    pull, bend = forces.lambda_image[region], forces.lambda_smooth[region]
    total = pull + bend + 1e-12  # only their ratio decides where the outline settles
    bend *= forces.bending[region]
    vertices = ring_vertices(links, mesh.rings[ring, HEAD], mesh.rings[ring, SIZE])
    count = len(vertices)
    normals, image, force = np.empty((count, 2)), np.empty(count), np.empty(count)
    stiffness, coupling, shift = np.empty(count), np.empty(count), np.zeros(count)
    widths, length = np.empty(count), 0.0
    for i, v in enumerate(vertices):
        out_r, out_c = _normal(points, links, v)
        row, column, p, n = points[v, 0], points[v, 1], links[v, PREVIOUS], links[v, NEXT]
        back = np.hypot(points[p, 0] - row, points[p, 1] - column) + 1e-9
        ahead = np.hypot(points[n, 0] - row, points[n, 1] - column) + 1e-9
        turn = ((points[p, 0] - row) * out_r + (points[p, 1] - column) * out_c) / back
        turn += ((points[n, 0] - row) * out_r + (points[n, 1] - column) * out_c) / ahead
        # Two samples, each a little along the outline and a little across it.
        r, c = spacing * (0.15 * out_r - 0.25 * out_c), spacing * (0.15 * out_c + 0.25 * out_r)
        outer = _log_ratio(values, factor, axis, table, row + r, column + c)
        inner = _log_ratio(values, factor, axis, table, row - r, column - c)
        normals[i, 0], normals[i, 1], widths[i] = out_r, out_c, (back + ahead) / 2
        image[i] = pull * (outer + inner) / 2
        held = forces.lambda_prior[region] * memory[v, PULL]
        off = (memory[v, TARGET] - row) * out_r + (memory[v, TARGET + 1] - column) * out_c
        # Bounded, so that a clear edge always outweighs the prior at the default weights.
        force[i] = image[i] + bend * turn / widths[i] + held * min(max(off / spacing, -1.5), 1.5)
        # A vertex that turns back has overshot, and goes more carefully until it stops doing so.
        memory[v, _DAMPING] = (
            min(2 * memory[v, _DAMPING] + 1, 60)
            if force[i] * memory[v, _FORCE] < 0
            else (0.6 * memory[v, _DAMPING])
        )
        slope = pull * max(inner - outer, 0.0) / (0.3 * spacing)
        stiffness[i] = slope + (held + total * (0.7 + memory[v, _DAMPING])) / spacing
        coupling[i] = bend / widths[i] ** 2
        length += ahead
    for sweep in range(8):  # Gauss-Seidel, there and back
        for j in range(count):
            i = count - 1 - j if sweep % 2 else j
            beside = shift[i - 1] + shift[i + 1 if i + 1 < count else 0]
            shift[i] = (force[i] + coupling[i] * beside) / (stiffness[i] + 2 * coupling[i])
    bottom, right = mesh.owner.shape[0] - 2.5, mesh.owner.shape[1] - 2.5
    for i, v in enumerate(vertices):
        step = min(max(shift[i], -0.45 * spacing), 0.45 * spacing)
        memory[v, _FORCE] = force[i]
        for _ in range(2):
            if abs(step) < 0.002 * spacing:
                break
            row = min(max(points[v, 0] + step * normals[i, 0], -0.5), bottom)
            column = min(max(points[v, 1] + step * normals[i, 1], -0.5), right)
            made = (row - points[v, 0]) * normals[i, 0] + (column - points[v, 1]) * normals[i, 1]
            strayed = (row - memory[v, ORIGIN]) ** 2 + (column - memory[v, ORIGIN + 1]) ** 2
            away = (row - memory[v, ORIGIN]) * normals[i, 0] + (
                column - memory[v, ORIGIN + 1]
            ) * normals[i, 1]
            if strayed > forces.leash[region] ** 2 and away * step > 0:
                break
            if reroute(mesh, links[v, PREVIOUS], links[v, NEXT], row, column, np.bool_(True)):
                progress[region, 0] += (made / spacing) ** 2
                progress[region, 2] -= image[i] * made * widths[i]
                break
            step /= 3
    progress[region, 1] += count
    area = 0.0
    for v in vertices:
        n = links[v, NEXT]
        length -= np.hypot(points[n, 0] - points[v, 0], points[n, 1] - points[v, 1])
        area += (points[v, 0] * points[n, 1] - points[n, 0] * points[v, 1]) / 2
    progress[region, 2] -= bend * length
    if abs(area) < COLLAPSED_AREA:
        progress[region, 3] = 1


@kernel
def advance(mesh: Mesh, forces: Forces, memory: np.ndarray, steps: int) -> np.ndarray:
    """Move the rings. For each region, returns the sum of its squared moves in spacings, their
    number, its change in energy, and whether a ring of it has collapsed."""
    progress = np.zeros((len(forces.moving), 4))
    moving = [
        ring
        for ring, region in enumerate(mesh.rings[:, REGION])
        if region < len(forces.moving) and forces.moving[region]
    ]
    for first in range(0, len(moving), _AT_ONCE):
        for _ in range(steps):
            for ring in moving[first : first + _AT_ONCE]:
                _respace(mesh, ring, forces.spacing[mesh.rings[ring, REGION]], memory)
                _move_ring(mesh, forces, ring, memory, progress)
    return progress
