"""Where an object has gone in the next slice: the shift and size that match its looks best."""

import numpy as np
import shapely

from topotrace.compiled import kernel
from topotrace.curves.raster import rasterise
from topotrace.curves.region import Region
from topotrace.imaging.filters import sample

_SAMPLES = 500
_SIZES = 1.06 ** np.arange(-6, 7)


def followed(region: Region, before: np.ndarray, after: np.ndarray) -> tuple[Region, float]:
    """The region moved from one image to the next, and the correlation of the two there."""
    size = np.sqrt(region.polygon.convex_hull.area / np.pi)
    around = region.shaped(region.polygon.convex_hull.buffer(max(0.15 * size, 3), quad_segs=2))
    (rows, columns), mask = rasterise(around, before.shape[:2])
    pixels = np.argwhere(mask) + np.array([rows.start, columns.start])
    if len(pixels) < 4:
        return region, 0.0
    pixels = pixels[np.random.default_rng(0).permutation(len(pixels))[:_SAMPLES]]
    centre, template = pixels.mean(axis=0), before[tuple(pixels.T)].astype(float)
    template -= template.mean(axis=0)
    template /= np.linalg.norm(template) + 1e-9
    pose, step, reach = np.array([0.0, 0.0, 1.0]), max(size / 6, 1.5), 6
    for sizes in (_SIZES[::3], _SIZES[3:10], _SIZES[4:9] ** 0.5):
        shifts = step * np.arange(-reach, reach + 1)
        poses = np.stack(
            np.meshgrid(pose[0] + shifts, pose[1] + shifts, pose[2] * sizes), -1
        ).reshape(-1, 3)
        matches = _correlations(after, template, pixels - centre, centre, poses)
        # Among look-alikes, the nearest is the likeliest.
        doubt = 0.3 * ((poses[:, :2] ** 2).sum(axis=1) / (size + 5) ** 2 + np.log(poses[:, 2]) ** 2)
        best = np.argmax(matches - doubt)
        pose, step, reach = poses[best], step / 2.5, 2
    return region.mapped(lambda ring: (ring - centre) * pose[2] + centre + pose[:2]), matches[best]


@kernel
def _correlations(
    image: np.ndarray,
    template: np.ndarray,
    offsets: np.ndarray,
    centre: np.ndarray,
    poses: np.ndarray,
) -> np.ndarray:
    matches = np.empty(len(poses))
    for n in range(len(poses)):
        product, power = 0.0, 1e-9
        for k in range(image.shape[2]):
            total = 0.0
            for i in range(len(offsets)):
                row = centre[0] + poses[n, 0] + poses[n, 2] * offsets[i, 0]
                value = sample(image, row, centre[1] + poses[n, 1] + poses[n, 2] * offsets[i, 1], k)
                product, total, power = (
                    product + value * template[i, k],
                    total + value,
                    power + value**2,
                )
            power -= total**2 / len(offsets)
        matches[n] = product / np.sqrt(max(power, 1e-9))
    return matches


def laid_over(region: Region, target: Region) -> Region:
    """The region shifted and scaled as its rings, on average, differ from the target's."""
    pairs = [
        tuple(map(shapely.Polygon, rings)) for rings in zip(region.rings, target.rings, strict=True)
    ]
    here, there = (np.mean([pair[k].centroid.coords[0] for pair in pairs], axis=0) for k in (0, 1))
    before, after = (sum(np.sqrt(pair[k].area) for pair in pairs) for k in (0, 1))
    return region.mapped(lambda ring: (ring - here) * (after / before) + there)
