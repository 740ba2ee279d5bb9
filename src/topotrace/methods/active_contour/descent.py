"""The working state of BAC: the mesh, the forces on it, and a round of steps."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import shapely

from topotrace.appearance.densities import BINS, MAX_LOG_RATIO
from topotrace.appearance.evidence import Evidence
from topotrace.curves.overlap import frame_of, polygons_in, valid_area
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.curves.rings import oriented
from topotrace.imaging.filters import blur
from topotrace.imaging.normalised import NormalisedImage
from topotrace.learning.model import Model
from topotrace.methods.active_contour import mesh as meshes
from topotrace.methods.active_contour.forces import (
    MEMORY,
    ORIGIN,
    PULL,
    TARGET,
    Forces,
    advance,
    clarity,
    estimate_densities,
    log_ratios,
)
from topotrace.methods.active_contour.prior import RingPrior
from topotrace.parameters import RefineSettings
from topotrace.shape.statistics import ShapePrior

_PRIOR_EVERY = 3  # rounds
_CLEAR, _VERY_CLEAR = 2.0, 2.4  # the mean log ratio beside an outline


class Descent:
    def __init__(
        self,
        picture: NormalisedImage,
        regions: Sequence[Region],
        obstacles: Sequence[Region],
        model: Model | None,
        evidence: Evidence | None,
        tethers: np.ndarray | None = None,
    ) -> None:
        self._tethers = tethers
        self.forces, self._trained = _forces(picture, regions, evidence), evidence is not None
        self.mesh = _mesh(regions, obstacles, self.forces.spacing, picture.shape)
        self._first_ring = np.cumsum([0] + [len(region.rings) for region in regions])
        self.rings = list(map(range, self._first_ring[:-1], self._first_ring[1:]))
        self.step, self.energy, self._rounds = 0, 0.0, 0
        self.collapsed = np.zeros(len(regions), bool)
        self._memory = np.zeros((len(self.mesh.points), MEMORY))
        self._memory[:, ORIGIN:] = self.mesh.points
        self._priors: dict[int, RingPrior] = {}  # by ring
        self._agreement = 0.0
        if model and model.outline_prior:
            self._agreement = model.outline_prior.agreement
            self._attach(model.outline_prior, model.hole_prior, regions, picture.shape)

    def steer(self, settings: RefineSettings, weights: dict[str, np.ndarray]) -> None:
        """New weights wake every outline."""
        self.forces.moving[:], self.forces.leash[:], self._rounds = True, np.inf, 0
        for name in ("lambda_image", "lambda_smooth", "lambda_prior"):
            weight = weights.get(name, getattr(settings, name))
            getattr(self.forces, name)[:] = self._agreement if weight is None else weight

    def advance(self, settings: RefineSettings, steps: int) -> None:
        self.mesh, forces = meshes.with_room(self.mesh), self.forces
        if spare := len(self.mesh.points) - len(self._memory):
            self._memory = np.pad(self._memory, ((0, spare), (0, 0)))
        if not self._trained:
            bandwidth = settings.bandwidth or 0.0
            estimate_densities(self.mesh, forces, self._first_ring, bandwidth, settings.pooled)
            if self.step == 0 or np.isfinite(forces.leash[forces.moving]).any():
                self._tether()
        if settings.reach is not None:
            forces.leash[:] = settings.reach
        held = np.zeros(len(self.rings), bool)
        for ring, prior in self._priors.items():
            region = self.mesh.rings[ring, meshes.REGION]
            held[region] = forces.moving[region] and forces.lambda_prior[region] > 0
            if held[region] and self._rounds % _PRIOR_EVERY == 0:
                self._pull(ring, region, prior)
        moves, count, change, shrunk = advance(self.mesh, forces, self._memory, steps).T
        self.collapsed = np.where(forces.moving, shrunk > 0, self.collapsed)
        # Under a prior, only a round with fresh targets can show that an outline has settled.
        waiting = held & (self._rounds % _PRIOR_EVERY > 0)
        forces.moving[:] &= waiting | (moves >= count * settings.tolerance**2)
        self.step, self.energy = self.step + steps, self.energy + float(change.sum())
        self._rounds += 1

    def _tether(self) -> None:
        """An outline that begins on a weak edge would pour through the first gap in it."""
        on_edge, strength = clarity(self.mesh, self.forces).T
        doubtful = (
            (on_edge > 0.35)
            & (strength < _CLEAR)
            & (self.step == 0)
            & (self.forces.lambda_image > 0)
        )
        self.forces.leash[strength > _VERY_CLEAR] = np.inf
        self.forces.leash[doubtful] = np.maximum(self.forces.band[doubtful, 0] / 2, 1.5)
        if self._tethers is not None and self.step == 0:
            self.forces.leash[:] = self._tethers

    def on_clear_edges(self) -> np.ndarray:
        """By region, whether its outline lies on a clear edge all round."""
        estimate_densities(self.mesh, self.forces, self._first_ring, 0.0, False)
        on_edge, strength = clarity(self.mesh, self.forces).T
        return (on_edge > 0.98) & (strength > _CLEAR)

    def _attach(
        self,
        outline: ShapePrior,
        hole: ShapePrior | None,
        regions: Sequence[Region],
        shape: tuple[int, int],
    ) -> None:
        """An outline that the frame cuts is no whole shape, so it gets no prior."""
        inner = frame_of(shape).buffer(-0.25)
        for region, rings, band in zip(regions, self.rings, self.forces.band, strict=True):
            probe = max(band[0] / 4, 2)
            if inner.covers(region.polygon):
                self._priors[rings[0]] = RingPrior(outline, False, probe)
            if hole:
                self._priors |= {ring: RingPrior(hole, True, probe) for ring in rings[1:]}

    def _pull(self, ring: int, region: int, prior: RingPrior) -> None:
        mesh, before = self.mesh, prior.energy
        vertices = meshes.ring_vertices(mesh.links, *mesh.rings[ring, :2])
        targets, strengths = prior.pull(
            mesh.points[vertices], partial(log_ratios, self.forces, region)
        )
        self._memory[vertices, TARGET : TARGET + 2], self._memory[vertices, PULL] = (
            targets,
            strengths,
        )
        if before:
            self.energy += self.forces.lambda_prior[region] * (prior.energy - before)


def _forces(
    picture: NormalisedImage, regions: Sequence[Region], evidence: Evidence | None
) -> Forces:
    """Spacing and bands follow each region's thickness, so large objects cost no more."""
    thickness = np.array([2 * region.area / region.perimeter for region in regions])
    spacing = np.maximum(thickness / 30, 1.5)
    count = len(regions)
    if evidence:  # the values are log ratios already, so each table only bounds them
        values, factor = evidence.values, evidence.factor
        ratios = np.linspace(-2 * MAX_LOG_RATIO, 2 * MAX_LOG_RATIO, BINS)
        axis = np.array([1 / (ratios[1] - ratios[0]), (BINS - 1) / 2])
        table = np.clip(ratios, -MAX_LOG_RATIO, MAX_LOG_RATIO)
    else:
        factor = max(int(spacing.min() / 2), 1)
        smoothing = max(picture.denoising_blur(factor, 4.0), 0.3 * spacing.min() / factor)
        values = blur(picture.values(factor), smoothing)
        axis, table = np.zeros(picture.channels + 1), np.zeros(BINS)
    return Forces(
        values=values,
        factor=factor,
        axes=np.tile(axis, (count, 1)),
        tables=np.tile(table, (count, 1)),
        spacing=spacing,
        band=np.maximum(0.7 * thickness[:, None], [3.0, 10.0]),
        bending=np.minimum(4 * spacing, thickness * 0.25),
        leash=np.full(count, np.inf),
        lambda_image=np.zeros(count),
        lambda_smooth=np.zeros(count),
        lambda_prior=np.zeros(count),
        moving=np.ones(count, bool),
    )


def _mesh(
    regions: Sequence[Region],
    obstacles: Sequence[Region],
    spacing: np.ndarray,
    shape: tuple[int, int],
) -> meshes.Mesh:
    frame, longest = frame_of(shape), meshes.LONGEST_SIDE * spacing.max()
    fixed = [
        obstacle.shaped(part)
        for obstacle in obstacles
        for part in polygons_in(valid_area(obstacle).intersection(frame))
    ]
    owner = np.zeros((shape[0] + 2, shape[1] + 2), np.int32)
    rings, owners, group, labels = [], [], [0], dict[int, int]()
    for index, region in enumerate((*regions, *fixed)):
        window, mask = rasterise(region, shape)
        owner[1:-1, 1:-1][window][mask] = index + 1
        group.append(labels.setdefault(region.label, index + 1) if region.label else index + 1)
        for number, ring in enumerate(region.rings):
            side = 1.4 * spacing[index] if index < len(regions) else 0.99 * longest
            line = shapely.segmentize(shapely.linearrings(oriented(ring, hole=number > 0)), side)
            rings.append(shapely.get_coordinates(line)[:-1])
            owners.append(index)
    return meshes.build_mesh(rings, owners, owner, np.array(group), longest)
