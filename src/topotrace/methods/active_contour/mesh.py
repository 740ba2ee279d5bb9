"""All rings of a refinement, and the one operation that changes them.

`reroute` refuses any change that would make two sides cross, swallow a vertex, take another
region's pixel, or flip a pixel that is not simple. Every guarantee of BAC follows by induction:
whatever the forces, the regions stay valid and disjoint and keep their pieces and holes, as
polygons and as pixels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from topotrace.compiled import inlined, kernel
from topotrace.curves.raster import first_column_past
from topotrace.topology.simple_points import AROUND_COLUMNS, AROUND_ROWS, SIMPLE

_CLEARANCE = 0.05  # pixels kept between sides, so that rounding in a file cannot cross them
LONGEST_SIDE = 2.0  # in units of a region's point spacing

# Columns of `Mesh.links`. A free vertex has ring -1 and is chained through NEXT.
NEXT, PREVIOUS, RING, NEXT_IN_CELL = range(4)
# Columns of `Mesh.rings`.
HEAD, SIZE, REGION = range(3)
# Entries of `Mesh.free`.
FIRST_FREE, FREE_COUNT = range(2)

_MIN_FREE_SHARE = 0.25  # a mesh with fewer free vertices is doubled


class Mesh(NamedTuple):
    """A mesh holds rings as linked lists of vertices, and the pixels that they enclose."""

    points: np.ndarray  # (capacity, 2)
    links: np.ndarray  # (capacity, 4)
    rings: np.ndarray  # (rings, 3)
    free: np.ndarray  # the first free vertex, and how many are free
    cells: np.ndarray  # a grid of lists of vertices, to find the sides near a point
    cell_size: float  # also the longest that any side may be
    owner: np.ndarray  # with a margin: for each pixel, 1 + the index of its region, or 0
    group: np.ndarray  # by owner; pieces of one object share a group and must not fuse
    flips: np.ndarray  # scratch space for the pixels that a change sweeps


class Sides(NamedTuple):
    """The sides of some rings."""

    starts: np.ndarray  # (N, 2)
    ends: np.ndarray
    rings: np.ndarray  # the ring that each belongs to


class Contours(NamedTuple):
    """Contours are a copy of a mesh's rings, which later changes leave alone."""

    points: np.ndarray
    links: np.ndarray
    rings: np.ndarray

    @classmethod
    def of(cls, mesh: Mesh) -> "Contours":
        """Copy the rings of a mesh."""
        return cls(mesh.points.copy(), mesh.links.copy(), mesh.rings.copy())

    @classmethod
    def empty(cls) -> "Contours":
        """Return contours without any ring."""
        return cls(np.empty((0, 2)), np.empty((0, 4), int), np.empty((0, 3), int))

    @classmethod
    def linking(cls, rings: Sequence[np.ndarray], regions: Sequence[int]) -> "Contours":
        """Link the points of some rings, each of which belongs to one of the `regions`."""
        sizes = np.array([len(ring) for ring in rings])
        heads = np.cumsum(sizes) - sizes
        tails = heads + sizes - 1
        total = int(sizes.sum())
        links = np.full((total, 4), -1)
        links[:, NEXT] = np.arange(total) + 1
        links[:, PREVIOUS] = np.arange(total) - 1
        links[tails, NEXT] = heads
        links[heads, PREVIOUS] = tails
        links[:, RING] = np.repeat(np.arange(len(rings)), sizes)
        return cls(np.concatenate(rings), links, np.column_stack([heads, sizes, regions]))

    def ring(self, ring: int) -> np.ndarray:
        """Return the (N, 2) points of one ring, in order."""
        head, size, _ = self.rings[ring]
        return self.points[ring_vertices(self.links, head, size)]

    def sides(self, ring_count: int) -> Sides:
        """Return the sides of the first so many rings, in no particular order."""
        rings = self.links[:, RING]
        starts = np.flatnonzero((rings >= 0) & (rings < ring_count))
        return Sides(self.points[starts], self.points[self.links[starts, NEXT]], rings[starts])


def build_mesh(
    rings: Sequence[np.ndarray],
    regions: Sequence[int],
    owner: np.ndarray,
    group: np.ndarray,
    cell_size: float,
) -> Mesh:
    """Link rings into a mesh. None of their sides may be longer than `cell_size`."""
    mesh = Mesh(
        *Contours.linking(rings, regions),
        free=np.array([-1, 0]),
        cells=np.full([int(size / cell_size) + 1 for size in owner.shape], -1, np.int32),
        cell_size=float(cell_size),
        owner=owner,
        group=group,
        flips=np.empty((2 * int(2 * cell_size + 3) ** 2, 2), np.int64),
    )
    _fill_cells(mesh)
    return with_room(mesh)


def with_room(mesh: Mesh) -> Mesh:
    """Return the mesh, enlarged if few vertices are free."""
    capacity = len(mesh.points)
    if mesh.free[FREE_COUNT] > _MIN_FREE_SHARE * capacity:
        return mesh
    spare = np.full((capacity, 4), -1)
    spare[:, NEXT] = np.append(np.arange(capacity + 1, 2 * capacity), mesh.free[FIRST_FREE])
    return mesh._replace(
        points=np.concatenate([mesh.points, np.zeros_like(mesh.points)]),
        links=np.concatenate([mesh.links, spare]),
        free=np.array([capacity, mesh.free[FREE_COUNT] + capacity]),
    )


@kernel
def ring_vertices(links: np.ndarray, head: int, size: int) -> np.ndarray:
    """Return the indices of a ring's vertices, in order."""
    vertices = np.empty(size, np.int64)
    vertex = head
    for i in range(size):
        vertices[i] = vertex
        vertex = links[vertex, NEXT]
    return vertices


@inlined
def outward_normal(points: np.ndarray, links: np.ndarray, vertex: int) -> tuple[float, float]:
    """Return the unit normal at a vertex, which points out of its region."""
    before, after = links[vertex, PREVIOUS], links[vertex, NEXT]
    down = points[after, 0] - points[before, 0]
    across = points[after, 1] - points[before, 1]
    length = np.sqrt(down * down + across * across) + 1e-12
    return across / length, -down / length


@inlined
def _enter_cell(
    points: np.ndarray, links: np.ndarray, cells: np.ndarray, size: float, v: int
) -> None:
    y, x = int((points[v, 0] + 1) / size), int((points[v, 1] + 1) / size)
    links[v, NEXT_IN_CELL] = cells[y, x]
    cells[y, x] = v


@inlined
def _leave_cell(
    points: np.ndarray, links: np.ndarray, cells: np.ndarray, size: float, v: int
) -> None:
    y, x = int((points[v, 0] + 1) / size), int((points[v, 1] + 1) / size)
    before = np.int64(cells[y, x])
    if before == v:
        cells[y, x] = links[v, NEXT_IN_CELL]
    else:
        while links[before, NEXT_IN_CELL] != v:
            before = links[before, NEXT_IN_CELL]
        links[before, NEXT_IN_CELL] = links[v, NEXT_IN_CELL]


@kernel
def _fill_cells(mesh: Mesh) -> None:
    for vertex in range(len(mesh.points)):
        _enter_cell(mesh.points, mesh.links, mesh.cells, mesh.cell_size, vertex)


@kernel
def reroute(mesh: Mesh, a: int, b: int, row: float, column: float, through: np.bool_) -> bool:
    """Lead a ring from vertex `a` to `b` through a point, or straight, if that is safe.

    At most one vertex lies between them, so this moves, inserts or removes one. (A plain True or
    False for `through` would make numba compile all this once for each.)
    """
    points, links, size = mesh.points, mesh.links, mesh.cell_size
    old = links[a, NEXT]
    start, end = (points[a, 0], points[a, 1]), (points[b, 0], points[b, 1])
    was = (points[old, 0], points[old, 1])
    new = (row, column) if through else end
    if max(_squared_distance(start, new), _squared_distance(new, end)) > size * size:
        return False
    if not _is_clear(points, links, mesh.cells, size, a, b, was, new, through):
        return False
    ring = links[a, RING]
    owner_id = mesh.rings[ring, REGION] + 1
    if not _flip_swept_pixels(mesh.owner, mesh.group, mesh.flips, owner_id, start, was, end, new):
        return False
    if old != b:
        _leave_cell(points, links, mesh.cells, size, old)
        links[old, RING] = -1
        links[old, NEXT] = mesh.free[FIRST_FREE]
        mesh.free[FIRST_FREE] = old
        links[a, NEXT], links[b, PREVIOUS] = b, a
        mesh.rings[ring, SIZE] -= 1
        mesh.free[FREE_COUNT] += 1
        if not through:
            mesh.rings[ring, HEAD] = a
    if through:  # a moved vertex takes back the slot that it has just given up
        vertex = mesh.free[FIRST_FREE]
        mesh.free[FIRST_FREE] = links[vertex, NEXT]
        points[vertex, 0], points[vertex, 1] = row, column
        links[vertex, PREVIOUS], links[vertex, NEXT] = a, b
        links[vertex, RING] = ring
        links[a, NEXT] = links[b, PREVIOUS] = vertex
        _enter_cell(points, links, mesh.cells, size, vertex)
        mesh.rings[ring, SIZE] += 1
        mesh.free[FREE_COUNT] -= 1
    return True


Point = tuple[float, float]


@kernel
def _squared_distance(p: Point, q: Point) -> float:
    return (p[0] - q[0]) ** 2 + (p[1] - q[1]) ** 2


@kernel
def _turn(p: Point, q: Point, r: Point) -> float:
    """Return twice the signed area of the triangle pqr."""
    return (q[0] - p[0]) * (r[1] - p[1]) - (q[1] - p[1]) * (r[0] - p[0])


@kernel
def _cross(p: Point, q: Point, r: Point, s: Point) -> bool:
    """Return whether the sides pq and rs cross."""
    return _turn(p, q, r) * _turn(p, q, s) < -1e-18 and _turn(r, s, p) * _turn(r, s, q) < -1e-18


@kernel
def _squared_to_side(point: Point, p: Point, q: Point) -> float:
    along = (point[0] - p[0]) * (q[0] - p[0]) + (point[1] - p[1]) * (q[1] - p[1])
    t = min(max(along / (_squared_distance(p, q) + 1e-30), 0.0), 1.0)
    return _squared_distance(point, (p[0] + t * (q[0] - p[0]), p[1] + t * (q[1] - p[1])))


@kernel
def _passes_left(point: Point, p: Point, q: Point) -> bool:
    """Return whether the side pq crosses the point's row on its left, for the even-odd rule."""
    return (p[0] <= point[0]) != (q[0] <= point[0]) and (_turn(p, q, point) > 0) == (q[0] > p[0])


@kernel
def _is_clear(
    points: np.ndarray,
    links: np.ndarray,
    cells: np.ndarray,
    size: float,
    a: int,
    b: int,
    was: Point,
    new: Point,
    through: np.bool_,
) -> bool:
    """Return whether the route through `new` crosses no side and sweeps over no vertex."""
    start, end = (points[a, 0], points[a, 1]), (points[b, 0], points[b, 1])
    old = links[a, NEXT]
    near = _CLEARANCE**2
    top = min(start[0], end[0], was[0], new[0]) - _CLEARANCE
    bottom = max(start[0], end[0], was[0], new[0]) + _CLEARANCE
    left = min(start[1], end[1], was[1], new[1]) - _CLEARANCE
    right = max(start[1], end[1], was[1], new[1]) + _CLEARANCE
    if through and min(_squared_to_side(start, new, end), _squared_to_side(end, start, new)) < near:
        return False
    # Any side that enters the box has an end within half a side of it; look at both its sides.
    margin = size / 2
    for y in range(max(int((top + 1 - margin) / size), 0), int((bottom + 1 + margin) / size) + 1):
        for x in range(
            max(int((left + 1 - margin) / size), 0), int((right + 1 + margin) / size) + 1
        ):
            following = np.int64(cells[y, x]) if y < cells.shape[0] and x < cells.shape[1] else -1
            while following >= 0:
                v = following
                following = links[v, NEXT_IN_CELL]
                if v == old and old != b:
                    continue
                p = (points[v, 0], points[v, 1])
                if v != a and v != b and top <= p[0] <= bottom and left <= p[1] <= right:
                    gap = min(_squared_to_side(p, start, new), _squared_to_side(p, new, end))
                    before = min(_squared_to_side(p, start, was), _squared_to_side(p, was, end))
                    swept = _passes_left(p, start, was) ^ _passes_left(p, was, end)
                    swept ^= _passes_left(p, end, new) ^ _passes_left(p, new, start)
                    if swept or gap < min(near, before):
                        return False
                for way in (NEXT, PREVIOUS):
                    if v == (a if way == NEXT else b):
                        continue
                    q = (points[links[v, way], 0], points[links[v, way], 1])
                    if max(p[0], q[0]) < top or min(p[0], q[0]) > bottom:
                        continue
                    if max(p[1], q[1]) < left or min(p[1], q[1]) > right:
                        continue
                    if _cross(p, q, start, new) or _cross(p, q, new, end):
                        return False
                    if through:
                        gap = _squared_to_side(new, p, q)
                        if gap < near and gap <= max(_squared_to_side(was, p, q), 1e-12):
                            return False
    return True


@kernel
def _side_column(row: int, p: Point, q: Point, otherwise: int) -> int:
    """Return the first column past the side pq in a row, or `otherwise` if it misses the row."""
    if (p[0] <= row) == (q[0] <= row):
        return otherwise
    return first_column_past(row, p[0], p[1], q[0], q[1])


@kernel
def _flip_swept_pixels(
    owner: np.ndarray,
    group: np.ndarray,
    flips: np.ndarray,
    owner_id: int,
    start: Point,
    was: Point,
    end: Point,
    new: Point,
) -> bool:
    """Flip every pixel between the old route and the new, or none."""
    count = 0
    never = owner.shape[1]  # a column beyond the image
    top, bottom = min(start[0], was[0], end[0], new[0]), max(start[0], was[0], end[0], new[0])
    for row in range(int(np.ceil(top)), int(np.ceil(bottom))):
        w, x = _side_column(row, start, was, never), _side_column(row, was, end, never)
        y, z = _side_column(row, end, new, never), _side_column(row, new, start, never)
        last = 0
        for crossing in (w, x, y, z):
            if crossing < never:
                last = max(last, crossing)
        for column in range(min(w, x, y, z), last):
            if (w <= column) ^ (x <= column) ^ (y <= column) ^ (z <= column):
                flips[count, 0], flips[count, 1] = row + 1, column + 1
                count += 1
    done = 0
    stuck = False
    while done < count and not stuck:  # a pixel may become simple once its neighbour has flipped
        stuck = True
        for i in range(done, count):
            r, c = flips[i, 0], flips[i, 1]
            code = 0  # a bit for each neighbour that the region owns
            fuses = False  # whether it shares a side with another piece of the same object
            for k in range(8):
                other = owner[r + AROUND_ROWS[k], c + AROUND_COLUMNS[k]]
                code |= (other == owner_id) << k
                fuses |= k % 2 == 0 and other != owner_id and group[other] == group[owner_id]
            if SIMPLE[code] and (owner[r, c] == owner_id or (owner[r, c] == 0 and not fuses)):
                owner[r, c] = owner_id - owner[r, c]
                flips[i, 0], flips[i, 1] = flips[done, 0], flips[done, 1]
                flips[done, 0], flips[done, 1] = r, c
                done += 1
                stuck = False
    if done < count:
        for i in range(done):
            owner[flips[i, 0], flips[i, 1]] = owner_id - owner[flips[i, 0], flips[i, 1]]
    return done == count
