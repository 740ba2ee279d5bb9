"""The working state of BAC: the mesh, the forces on it, and when they are renewed."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import shapely

from topotrace.curves.overlap import frame_of, polygons_in, valid_area
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.curves.rings import oriented
from topotrace.evidence.densities import BINS
from topotrace.evidence.evidence import TRUSTED_QUALITY, Evidence
from topotrace.imaging.evenness import Shades
from topotrace.imaging.filters import blur
from topotrace.imaging.grid import Grid
from topotrace.imaging.normalised import NormalisedImage
from topotrace.methods.active_contour import mesh as meshes
from topotrace.methods.active_contour.densities import (
    AUTOMATIC_BANDWIDTH,
    edge_clarity,
    fit_to_bands,
    fit_to_contours,
)
from topotrace.methods.active_contour.energy import ContourEnergy
from topotrace.methods.active_contour.forces import (
    SPLIT_ABOVE,
    Appearance,
    Forces,
    VertexMemory,
    advance,
    log_ratios,
)
from topotrace.methods.active_contour.occluders import Occluder, find_occluders
from topotrace.methods.active_contour.prior import RingPrior
from topotrace.methods.active_contour.trained import rests_on_edge, trained_appearance
from topotrace.models.shapes import ElasticShapes
from topotrace.parameters import RefineSettings
from topotrace.shape.statistics import ShapePrior

STEPS_PER_FIT = 4  # the densities are fitted again after so many steps
_STEPS_PER_PULL = 3 * STEPS_PER_FIT  # and the prior's targets after so many

# Lengths follow a region's thickness, 2·area / perimeter, so that large objects cost no more.
_SPACINGS_PER_THICKNESS = 30
_BAND_PER_THICKNESS = 0.7
_BENDING_PER_THICKNESS = 0.25
_MAX_BENDING = 4  # point spacings
_REACH_PER_BAND = 0.5  # on a weak edge
_PROBE_PER_BAND = 0.25  # where the prior looks for the edge
_MIN_RESTING_REACH = 1 / 3  # point spacings; a traced outline is that far from the true edge
# These are in pixels.
_MIN_SPACING = 1.5
_MIN_INNER_BAND = 3.0
_MIN_OUTER_BAND = 10.0
_MIN_REACH = 1.5
_GUIDED_REACH = 0.8
_MIN_PROBE = 2
_FRAME_MARGIN = 0.25  # an outline that comes nearer to the frame is cut by it

_EVEN_INSIDE, _EVEN_OUTSIDE = 0.08, 0.001  # shares of the contrast

_FEW_REGIONS = 8  # more are a crowd

_PIXELS_PER_SPACING = 2  # the image is shrunk no further than this
_BLUR_PER_SPACING = 0.3
_TOLERATED_NOISE = 4.0  # percent of the image's range

# These are thresholds on an `EdgeClarity`.
_ON_EDGE_COVERAGE = 0.35
_FULL_COVERAGE = 0.98
_CLEAR_STRENGTH = 2.0
_VERY_CLEAR_STRENGTH = 2.4


class Descent:
    """Gradient descent on many regions at once (Luo and Strait, section 2.1.2).

    The regions must come from `starting_regions`. Call `steer` before `advance`.
    """

    def __init__(
        self,
        image: NormalisedImage,
        regions: Sequence[Region],
        obstacles: Sequence[Region] = (),
        evidence: Evidence | None = None,
        shapes: ElasticShapes | None = None,
        reaches: np.ndarray | None = None,
        *,
        is_guide: bool = False,
    ) -> None:
        self._regions = regions
        self._shape = image.shape
        self._reaches = reaches
        self._trained = evidence is not None and not is_guide
        self._first_ring = np.cumsum([0] + [len(region.rings) for region in regions])
        self.rings = [range(first, last) for first, last in pairwise(self._first_ring)]
        self.forces = _initial_forces(regions)
        self.mesh = _initial_mesh(regions, obstacles, self.forces.spacing, image.shape)
        self._region_of_ring = self.mesh.rings[: self._first_ring[-1], meshes.REGION].copy()
        if evidence is None or is_guide:
            self._appearance = _blank_appearance(image, self.forces.spacing, self._region_of_ring)
        else:
            self._appearance = trained_appearance(evidence, regions)
        self.step = 0
        self._steered_at = 0
        self.collapsed = np.zeros(len(regions), bool)
        self._start = meshes.Contours.of(self.mesh)
        capacity = len(self.mesh.points)
        self._memory = VertexMemory(
            force=np.zeros(capacity),
            damping=np.zeros(capacity),
            target=np.zeros((capacity, 2)),
            pull=np.zeros(capacity),
            origin=self.mesh.points.copy(),
        )
        self._priors: dict[int, RingPrior] = {}  # by ring
        # Trusted evidence runs on into an object's neighbours, and has their shapes in it. So
        # an outline that rests on its edge is only polished, and in a crowd it needs no prior.
        self._resting = np.zeros(len(regions), bool)
        if evidence:
            sides = self._start.sides(len(self._region_of_ring))
            # A guide holds only its own outlines, which lie within a cell of its edges.
            probes = np.full(len(regions), evidence.grid.spacing) if is_guide else self._probes()
            min_quality = 0 if is_guide else TRUSTED_QUALITY
            self._resting = rests_on_edge(
                evidence, sides, self._region_of_ring, probes, min_quality
            )
        # Where either side is of one even shade, the image places the edge better than a guide.
        if evidence and is_guide:
            values = self._appearance.values
            grid = Grid.of(values, self._appearance.step)
            for index in np.flatnonzero(self._resting).tolist():
                if shades := Shades.of(regions[index], grid, values):
                    self._resting[index] = (
                        shades.inside_deviation > _EVEN_INSIDE
                        and shades.outside_deviation > _EVEN_OUTSIDE
                    )
        self._automatic_lambda_prior = np.zeros(len(regions))
        self.is_occluded = np.zeros(len(regions), bool)
        if shapes:
            is_crowd = len(regions) > _FEW_REGIONS
            self._attach_priors(shapes.outline, shapes.hole)
            if evidence and self._trained and shapes.outline.agreement:
                for index, occluder in find_occluders(image, evidence, regions, obstacles):
                    self._give_way_to_prior(index, occluder, thorough=not is_crowd)
            self._resting &= ~self.is_occluded
            self._automatic_lambda_prior[~(self._resting & is_crowd)] = shapes.outline.agreement

    def steer(self, settings: RefineSettings, weights: Mapping[str, np.ndarray]) -> None:
        """Take up new settings, which sets every outline moving again.

        `weights` gives any of the three λ by region, in place of the settings'.
        """
        self._steered_at = self.step
        self.forces.moving[:] = True
        self.forces.reach[:] = np.inf
        for name in ("lambda_image", "lambda_smooth", "lambda_prior"):
            weight = weights.get(name, getattr(settings, name))
            if weight is None:
                weight = self._automatic_lambda_prior
            getattr(self.forces, name)[:] = weight
        self._hold_resting_outlines()
        if self._trained:
            return
        if settings.per_contour:
            self._appearance.pair_of_ring[:] = np.arange(len(self._region_of_ring))
            bandwidth = settings.bandwidth or AUTOMATIC_BANDWIDTH
            fit_to_contours(
                self._appearance, self._regions, self._shape, bandwidth, settings.pooled
            )
        else:
            self._appearance.pair_of_ring[:] = self._region_of_ring

    def advance(self, settings: RefineSettings, steps: int) -> None:
        """Renew the forces, take up to `STEPS_PER_FIT` steps, and stop what has settled."""
        forces = self.forces
        self._make_room()
        if not (self._trained or settings.per_contour):
            self._fit_to_bands(settings.bandwidth or AUTOMATIC_BANDWIDTH, settings.pooled)
            self._update_reach()
        if self.step == 0 and self._reaches is not None and not self._trained:
            forces.reach[:] = self._reaches
        if settings.reach is not None:
            forces.reach[:] = settings.reach

        # Under a prior, only steps towards fresh targets can show that an outline has settled.
        targets_are_due = (self.step - self._steered_at) % _STEPS_PER_PULL == 0
        awaits_targets = np.zeros(len(self.rings), bool)
        for ring in self._priors:
            region = self._region_of_ring[ring]
            if forces.moving[region] and forces.lambda_prior[region] > 0:
                if targets_are_due:
                    self._update_targets(ring)
                else:
                    awaits_targets[region] = True

        totals = advance(self.mesh, self._appearance, forces, self._memory, steps)
        self.collapsed = np.where(forces.moving, totals.collapsed, self.collapsed)
        unsettled = totals.squared_moves >= totals.vertex_steps * settings.tolerance**2
        forces.moving[:] &= unsettled | awaits_targets
        self.step += steps

    def energy(self) -> ContourEnergy:
        """Return the energy's terms as they stand. Later steps do not change them."""
        appearance = self._appearance._replace(
            axes=self._appearance.axes.copy(),
            tables=self._appearance.tables.copy(),
            pair_of_ring=self._appearance.pair_of_ring.copy(),
        )
        forces = Forces(*(array.copy() for array in self.forces))
        priors = {ring: (prior, prior.alignment) for ring, prior in self._priors.items()}
        return ContourEnergy(self._start, appearance, forces, priors)

    def log_ratios(self, region: int, points: np.ndarray) -> np.ndarray:
        """Return the log ratio that drives a region's outline, at (N, 2) points."""
        return log_ratios(self._appearance, self.rings[region][0], points)

    def on_clear_edges(self) -> np.ndarray:
        """Return whether each region's outline lies on a clear edge all round."""
        self._fit_to_bands(AUTOMATIC_BANDWIDTH, pooled=False)
        edge = edge_clarity(self.mesh, self._appearance, self.forces)
        return (edge.coverage > _FULL_COVERAGE) & (edge.strength > _CLEAR_STRENGTH)

    def _make_room(self) -> None:
        self.mesh = meshes.with_room(self.mesh)
        if added := len(self.mesh.points) - len(self._memory.force):
            self._memory = VertexMemory._make(
                np.concatenate([old, np.zeros((added, *old.shape[1:]))]) for old in self._memory
            )

    def _fit_to_bands(self, bandwidth: float, pooled: bool) -> None:
        fit_to_bands(self.mesh, self._appearance, self.forces, self._first_ring, bandwidth, pooled)

    def _update_reach(self) -> None:
        """Hold back the outlines that begin on a weak edge, until they find a very clear one.

        Such an outline would leak through the first gap in its edge.
        """
        forces = self.forces
        if self.step > 0 and np.isinf(forces.reach[forces.moving]).all():
            return
        edge = edge_clarity(self.mesh, self._appearance, forces)
        forces.reach[edge.strength > _VERY_CLEAR_STRENGTH] = np.inf
        if self.step == 0:
            weak = (edge.coverage > _ON_EDGE_COVERAGE) & (edge.strength < _CLEAR_STRENGTH)
            weak &= (forces.lambda_image > 0) & ~self._resting
            forces.reach[weak] = np.maximum(_REACH_PER_BAND * forces.inner_band[weak], _MIN_REACH)
            forces.reach[:] = np.maximum(forces.reach, self._resting * _GUIDED_REACH)

    def _hold_resting_outlines(self) -> None:
        """Let them move only so far as the smoothness and the prior outweigh the image."""
        forces = self.forces
        held = self._resting & (forces.lambda_image > 0)
        shaping = (forces.lambda_smooth + forces.lambda_prior)[held] / forces.lambda_image[held]
        forces.reach[held] = forces.spacing[held] * np.maximum(shaping, _MIN_RESTING_REACH)

    def _probes(self) -> np.ndarray:
        """Return how far either side of each region's outline its edge is looked for."""
        return np.maximum(_PROBE_PER_BAND * self.forces.inner_band, _MIN_PROBE)

    def _attach_priors(self, outline_prior: ShapePrior, hole_prior: ShapePrior | None) -> None:
        """Give the rings their priors. An outline that the frame cuts is no whole shape."""
        interior = frame_of(self._shape).buffer(-_FRAME_MARGIN)
        for index, ((outline, *holes), probe) in enumerate(
            zip(self.rings, self._probes(), strict=True)
        ):
            if interior.covers(self._regions[index].polygon):
                start = self._start.ring(outline)
                self._priors[outline] = RingPrior(outline_prior, start, hole=False, probe=probe)
            if hole_prior:
                for ring in holes:
                    start = self._start.ring(ring)
                    self._priors[ring] = RingPrior(hole_prior, start, hole=True, probe=probe)

    def _give_way_to_prior(self, region: int, occluder: Occluder, *, thorough: bool) -> None:
        """Where an occluder hides a part of a region, put the shades in place of the evidence."""
        for ring in self.rings[region]:
            prior = self._priors.get(ring)
            if prior and prior.complete_under(occluder, thorough=thorough):
                values = self._appearance.values[occluder.window]
                values[occluder.disturbed] = occluder.log_odds[occluder.disturbed, None]
                self.is_occluded[region] = True

    def _update_targets(self, ring: int) -> None:
        head, size, _ = self.mesh.rings[ring]
        vertices = meshes.ring_vertices(self.mesh.links, head, size)
        log_ratio = partial(log_ratios, self._appearance, ring)
        targets, strengths = self._priors[ring].pull(self.mesh.points[vertices], log_ratio)
        self._memory.target[vertices] = targets
        self._memory.pull[vertices] = strengths


def _initial_forces(regions: Sequence[Region]) -> Forces:
    thickness = np.array([2 * region.area / region.perimeter for region in regions])
    spacing = np.maximum(thickness / _SPACINGS_PER_THICKNESS, _MIN_SPACING)
    count = len(regions)
    return Forces(
        spacing=spacing,
        inner_band=np.maximum(_BAND_PER_THICKNESS * thickness, _MIN_INNER_BAND),
        outer_band=np.maximum(_BAND_PER_THICKNESS * thickness, _MIN_OUTER_BAND),
        bending=np.minimum(_MAX_BENDING * spacing, _BENDING_PER_THICKNESS * thickness),
        reach=np.full(count, np.inf),
        lambda_image=np.zeros(count),
        lambda_smooth=np.zeros(count),
        lambda_prior=np.zeros(count),
        moving=np.ones(count, bool),
    )


def _blank_appearance(
    image: NormalisedImage, spacing: np.ndarray, region_of_ring: np.ndarray
) -> Appearance:
    """Return the image at its working size, with room for a pair of densities for each ring."""
    factor = max(int(spacing.min() / _PIXELS_PER_SPACING), 1)
    smoothing = max(
        image.denoising_blur(factor, _TOLERATED_NOISE), _BLUR_PER_SPACING * spacing.min() / factor
    )
    values = blur(image.values(factor), smoothing)
    return Appearance(
        values=values,
        step=float(factor),
        axes=np.zeros((len(region_of_ring), values.shape[2] + 1)),
        tables=np.zeros((len(region_of_ring), BINS)),
        pair_of_ring=region_of_ring.copy(),
    )


def _initial_mesh(
    regions: Sequence[Region],
    obstacles: Sequence[Region],
    spacing: np.ndarray,
    shape: tuple[int, int],
) -> meshes.Mesh:
    """Return a mesh of the regions' rings, followed by the obstacles'."""
    frame = frame_of(shape)
    cell_size = meshes.LONGEST_SIDE * spacing.max()
    fixed = [
        obstacle.shaped(part)
        for obstacle in obstacles
        for part in polygons_in(valid_area(obstacle).intersection(frame))
    ]
    obstacle_side = 0.99 * cell_size  # rounding must not make a side longer than a cell
    owner = np.zeros((shape[0] + 2, shape[1] + 2), np.int32)
    rings = []
    region_of_ring = []
    groups = [0]  # the background's
    group_of_label: dict[int, int] = {}
    for index, region in enumerate((*regions, *fixed)):
        window, mask = rasterise(region, shape)
        owner[1:-1, 1:-1][window][mask] = index + 1
        if region.label:
            groups.append(group_of_label.setdefault(region.label, index + 1))
        else:
            groups.append(index + 1)
        side = SPLIT_ABOVE * spacing[index] if index < len(regions) else obstacle_side
        for number, ring in enumerate(region.rings):
            line = shapely.segmentize(shapely.linearrings(oriented(ring, hole=number > 0)), side)
            rings.append(shapely.get_coordinates(line)[:-1])
            region_of_ring.append(index)
    return meshes.build_mesh(rings, region_of_ring, owner, np.array(groups), cell_size)
