"""The forces of BAC, and the steps that they drive.

A step descends F = λ₁·E_image + λ₂·E_smooth + λ₃·E_prior (Luo and Strait, equation 1), along the
gradients of their section 2.1.2.
"""

from typing import NamedTuple

import numpy as np

from topotrace.compiled import inlined, kernel
from topotrace.evidence.densities import look_up
from topotrace.imaging.grid import sample_shrunk
from topotrace.methods.active_contour.mesh import (
    FREE_COUNT,
    HEAD,
    NEXT,
    PREVIOUS,
    REGION,
    SIZE,
    Mesh,
    outward_normal,
    reroute,
    ring_vertices,
)

# These lengths are in units of a region's point spacing.
SPLIT_ABOVE = 1.4  # a longer side gets a vertex in its middle
_MERGE_BELOW = 0.55  # a shorter side loses a vertex
_SAMPLE_ACROSS = 0.15  # the image is sampled this far either side of a vertex
_SAMPLE_ALONG = 0.25  # and this far along the ring, which averages out noise
_MAX_MOVE = 0.45
_MIN_MOVE = 0.002
_PRIOR_SATURATES_AT = 1.5  # so that a clear edge outweighs the prior at the default weights

_MIN_DAMPING = 0.7
_MAX_DAMPING = 60
_DAMPING_DECAY = 0.6  # in each step that does not turn back
_SOLVER_SWEEPS = 8
_MOVE_ATTEMPTS = 2
_RETRY_DIVISOR = 3  # a refused move is tried again, this many times shorter
_MIN_VERTICES = 8
_COLLAPSED_AREA = 3.0  # pixels
_RINGS_AT_ONCE = 200  # few enough for the processor's cache


class Appearance(NamedTuple):
    """The image, and the tables that turn its values into log(p_inside / p_outside)."""

    values: np.ndarray  # (H, W, channels)
    step: float  # the side of a cell of `values`, in pixels
    axes: np.ndarray  # a row for each pair of densities, as `fit_densities` gives it
    tables: np.ndarray  # a row for each pair, as `log_ratio_table` gives it
    pair_of_ring: np.ndarray  # the row that each ring uses


class Forces(NamedTuple):
    """The weights and lengths that govern the forces. Each array has an entry for each region."""

    spacing: np.ndarray  # between vertices, in pixels
    inner_band: np.ndarray  # how far inside the outline the densities are sampled
    outer_band: np.ndarray
    bending: np.ndarray  # the length that λ₂ is measured against, so that size does not matter
    reach: np.ndarray  # how far a vertex may move from where it began
    lambda_image: np.ndarray
    lambda_smooth: np.ndarray
    lambda_prior: np.ndarray
    moving: np.ndarray


class VertexMemory(NamedTuple):
    """What is kept from step to step. Each array has an entry for each vertex of the mesh."""

    force: np.ndarray  # in the last step, along the normal
    damping: np.ndarray
    target: np.ndarray  # the point that the shape prior draws it to
    pull: np.ndarray  # how strongly it is drawn there
    origin: np.ndarray  # the point where it began


class StepTotals(NamedTuple):
    """Totals over some steps. Each array has an entry for each region."""

    squared_moves: np.ndarray  # their sum, in point spacings
    vertex_steps: np.ndarray  # the number of terms in that sum
    collapsed: np.ndarray  # whether one of its rings has shrunk to nearly nothing


@kernel
def log_ratio_at(
    values: np.ndarray, step: float, axis: np.ndarray, table: np.ndarray, row: float, column: float
) -> float:
    """Return log(p_inside / p_outside) at a point of the full-size image."""
    position = axis[-1]
    for channel in range(values.shape[2]):
        position += axis[channel] * sample_shrunk(values, step, row, column, channel)
    return look_up(table, position)


@kernel
def log_ratios(appearance: Appearance, ring: int, points: np.ndarray) -> np.ndarray:
    """Return the log ratio of one ring's densities at (N, 2) points."""
    pair = appearance.pair_of_ring[ring]
    axis, table = appearance.axes[pair], appearance.tables[pair]
    values, step = appearance.values, appearance.step
    ratios = np.empty(len(points))
    for i in range(len(points)):
        ratios[i] = log_ratio_at(values, step, axis, table, points[i, 0], points[i, 1])
    return ratios


def advance(
    mesh: Mesh, appearance: Appearance, forces: Forces, memory: VertexMemory, steps: int
) -> StepTotals:
    """Take some steps with the rings of every region that still moves."""
    count = len(forces.moving)
    totals = StepTotals(np.zeros(count), np.zeros(count), np.zeros(count, bool))
    region_of_ring = mesh.rings[: len(appearance.pair_of_ring), REGION]
    moving = np.flatnonzero(forces.moving[region_of_ring])
    for first in range(0, len(moving), _RINGS_AT_ONCE):
        rings = moving[first : first + _RINGS_AT_ONCE]
        _step_rings(mesh, appearance, forces, memory, rings, steps, totals)
    return totals


@kernel
def _step_rings(
    mesh: Mesh,
    appearance: Appearance,
    forces: Forces,
    memory: VertexMemory,
    rings: np.ndarray,
    steps: int,
    totals: StepTotals,
) -> None:
    for _ in range(steps):
        for ring in rings:
            region = mesh.rings[ring, REGION]
            _respace(mesh, ring, forces.spacing[region], memory)
            vertices = ring_vertices(mesh.links, mesh.rings[ring, HEAD], mesh.rings[ring, SIZE])
            normals, shifts = _plan_step(mesh, appearance, forces, memory, ring, vertices)
            totals.squared_moves[region] += _move_vertices(
                mesh,
                vertices,
                normals,
                shifts,
                memory.origin,
                forces.spacing[region],
                forces.reach[region],
            )
            totals.vertex_steps[region] += len(vertices)
            if _ring_area(mesh.points, mesh.links, vertices) < _COLLAPSED_AREA:
                totals.collapsed[region] = True


@kernel
def _respace(mesh: Mesh, ring: int, spacing: float, memory: VertexMemory) -> None:
    """Split a ring's long sides and merge its short ones, where that is safe."""
    points, links = mesh.points, mesh.links
    a = mesh.rings[ring, HEAD]
    for _ in range(mesh.rings[ring, SIZE]):
        b = links[a, NEXT]
        length = np.hypot(points[a, 0] - points[b, 0], points[a, 1] - points[b, 1])
        if length > SPLIT_ABOVE * spacing and mesh.free[FREE_COUNT] > 0:
            row, column = (points[a, 0] + points[b, 0]) / 2, (points[a, 1] + points[b, 1]) / 2
            if reroute(mesh, a, b, row, column, np.bool_(True)):
                _interpolate_memory(memory, a, b, links[a, NEXT])
        elif length < _MERGE_BELOW * spacing and mesh.rings[ring, SIZE] > _MIN_VERTICES:
            beyond = links[b, NEXT]
            if reroute(mesh, a, beyond, 0.0, 0.0, np.bool_(False)):
                b = beyond
        a = b


@kernel
def _interpolate_memory(memory: VertexMemory, a: int, b: int, middle: int) -> None:
    for numbers in (memory.force, memory.damping, memory.pull):
        numbers[middle] = (numbers[a] + numbers[b]) / 2
    for points in (memory.target, memory.origin):
        for axis in range(2):
            points[middle, axis] = (points[a, axis] + points[b, axis]) / 2


@kernel
def _plan_step(
    mesh: Mesh,
    appearance: Appearance,
    forces: Forces,
    memory: VertexMemory,
    ring: int,
    vertices: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a ring's normals, and the damped Newton step along them.

    The force on a vertex is λ₁·log(p_inside / p_outside) − λ₂·κ, plus the prior's pull.
    """
    points, links = mesh.points, mesh.links
    values, step = appearance.values, appearance.step
    pair = appearance.pair_of_ring[ring]
    axis, table = appearance.axes[pair], appearance.tables[pair]
    last_force, damping, target, pull = memory.force, memory.damping, memory.target, memory.pull
    region = mesh.rings[ring, REGION]
    spacing = forces.spacing[region]
    lambda_image = forces.lambda_image[region]
    lambda_prior = forces.lambda_prior[region]
    tension = forces.lambda_smooth[region] * forces.bending[region]
    # Damping grows with the weights, so that only their ratio decides how the outline moves.
    total_weight = lambda_image + forces.lambda_smooth[region] + 1e-12

    normals = np.empty((len(vertices), 2))
    force = np.empty(len(vertices))
    stiffness = np.empty(len(vertices))
    coupling = np.empty(len(vertices))
    for i, vertex in enumerate(vertices):
        row, column = points[vertex, 0], points[vertex, 1]
        out_r, out_c = outward_normal(points, links, vertex)
        normals[i, 0], normals[i, 1] = out_r, out_c

        turn = 0.0
        width = 0.0  # the vertex's share of the ring's length
        for neighbour in (links[vertex, PREVIOUS], links[vertex, NEXT]):
            side_r, side_c = points[neighbour, 0] - row, points[neighbour, 1] - column
            length = np.hypot(side_r, side_c) + 1e-9
            turn += (side_r * out_r + side_c * out_c) / length
            width += length / 2

        offset_r = spacing * (_SAMPLE_ACROSS * out_r - _SAMPLE_ALONG * out_c)
        offset_c = spacing * (_SAMPLE_ACROSS * out_c + _SAMPLE_ALONG * out_r)
        outer = log_ratio_at(values, step, axis, table, row + offset_r, column + offset_c)
        inner = log_ratio_at(values, step, axis, table, row - offset_r, column - offset_c)

        prior_weight = lambda_prior * pull[vertex]
        to_target = (target[vertex, 0] - row) * out_r + (target[vertex, 1] - column) * out_c
        force[i] = (
            lambda_image * (outer + inner) / 2
            + tension * turn / width
            + prior_weight * _bounded(to_target / spacing, _PRIOR_SATURATES_AT)
        )

        # A vertex that turns back has overshot, and goes more carefully until it stops doing so.
        if force[i] * last_force[vertex] < 0:
            damping[vertex] = min(2 * damping[vertex] + 1, _MAX_DAMPING)
        else:
            damping[vertex] *= _DAMPING_DECAY
        last_force[vertex] = force[i]
        edge_gradient = lambda_image * max(inner - outer, 0.0) / (2 * _SAMPLE_ACROSS * spacing)
        drag = total_weight * (_MIN_DAMPING + damping[vertex])
        stiffness[i] = edge_gradient + (prior_weight + drag) / spacing
        coupling[i] = tension / width**2
    return normals, _solve_shifts(force, stiffness, coupling)


@inlined
def _bounded(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@kernel
def _solve_shifts(force: np.ndarray, stiffness: np.ndarray, coupling: np.ndarray) -> np.ndarray:
    """Solve the cyclic system that makes curvature implicit, by Gauss-Seidel there and back."""
    count = len(force)
    shifts = np.zeros(count)
    for sweep in range(_SOLVER_SWEEPS):
        for j in range(count):
            i = count - 1 - j if sweep % 2 else j
            beside = shifts[i - 1] + shifts[i + 1 if i + 1 < count else 0]
            shifts[i] = (force[i] + coupling[i] * beside) / (stiffness[i] + 2 * coupling[i])
    return shifts


@kernel
def _move_vertices(
    mesh: Mesh,
    vertices: np.ndarray,
    normals: np.ndarray,
    shifts: np.ndarray,
    origin: np.ndarray,
    spacing: float,
    reach: float,
) -> float:
    """Make the moves that are safe and within reach, and return the sum of their squares."""
    points, links = mesh.points, mesh.links
    # The owner image has a margin of one pixel, and the frame lies half a pixel off the centres.
    bottom, right = mesh.owner.shape[0] - 2.5, mesh.owner.shape[1] - 2.5
    squared_moves = 0.0
    for i, vertex in enumerate(vertices):
        out_r, out_c = normals[i, 0], normals[i, 1]
        shift = _bounded(shifts[i], _MAX_MOVE * spacing)
        for _ in range(_MOVE_ATTEMPTS):
            if abs(shift) < _MIN_MOVE * spacing:
                break
            row = min(max(points[vertex, 0] + shift * out_r, -0.5), bottom)
            column = min(max(points[vertex, 1] + shift * out_c, -0.5), right)
            away_r, away_c = row - origin[vertex, 0], column - origin[vertex, 1]
            leaving = (away_r * out_r + away_c * out_c) * shift > 0
            if leaving and away_r**2 + away_c**2 > reach**2:
                break
            move = (row - points[vertex, 0]) * out_r + (column - points[vertex, 1]) * out_c
            before, after = links[vertex, PREVIOUS], links[vertex, NEXT]
            if reroute(mesh, before, after, row, column, np.bool_(True)):
                squared_moves += (move / spacing) ** 2
                break
            shift /= _RETRY_DIVISOR
    return squared_moves


@kernel
def _ring_area(points: np.ndarray, links: np.ndarray, vertices: np.ndarray) -> float:
    area = 0.0
    for a in vertices:
        b = links[a, NEXT]
        area += (points[a, 0] * points[b, 1] - points[b, 0] * points[a, 1]) / 2
    return abs(area)
