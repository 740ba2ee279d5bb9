"""Which layouts are painted in which ways, and how often each pair is drawn."""

import numpy as np
from numpy.random import Generator

from training import layouts
from training.appearances import (
    Layout,
    Painting,
    drawing,
    electron_section,
    fluorescent_cells,
    fluorescent_nuclei,
    foci,
    lesion,
    particles,
    phase_contrast,
    random_materials,
    rings,
    silhouettes,
    smear,
    stained_sheet,
    stained_tissue,
)
from training.fields import log_uniform


def draw_and_paint(rng: Generator, side: int, radius: float) -> tuple[Layout, Painting]:
    """Draw a layout, and paint it in one of the ways that suit it."""

    def scattered(shape: str | None = None, cover: float | None = None) -> np.ndarray:
        return layouts.scattered(rng, side, radius, shape, cover)

    def discs() -> np.ndarray:
        return layouts.packed(rng, side, radius, rods=False)

    def rods() -> np.ndarray:
        if radius > 3 and rng.random() < 0.5:
            return layouts.lanes(rng, side, radius)
        return layouts.packed(rng, side, radius, rods=True)

    def sheet() -> np.ndarray:
        return layouts.mosaic(rng, side, radius, irregular=rng.random() < 0.25)

    def heap() -> np.ndarray:
        shape = str(rng.choice(["blob", "polygon", "rod"], p=[0.55, 0.35, 0.1]))
        return layouts.scattered(rng, side, radius, shape, log_uniform(rng, 0.1, 2), on_top=True)

    def nuclei() -> np.ndarray:
        labels = layouts.scattered(rng, side, radius, "blob", log_uniform(rng, 0.08, 0.7), False)
        if rng.random() < 0.4:  # those of fibroblasts
            thin = layouts.scattered(
                rng, side, max(0.5 * radius, 1.5), "rod", rng.uniform(0.01, 0.08)
            )
            labels = np.where((labels > 0) | (thin == 0), labels, thin + labels.max())
        return labels

    def alone() -> np.ndarray:
        return layouts.single(
            rng, side, radius, str(rng.choice(["blob", "star", "polygon", "bone"]))
        )

    kinds = [
        (17, scattered, random_materials),
        (5, sheet, random_materials),
        (4, discs, random_materials),
        (3, rods, random_materials),
        (6, lambda: scattered("blob"), fluorescent_nuclei),
        (2, discs, fluorescent_nuclei),
        (1, rods, fluorescent_nuclei),
        (3, scattered, fluorescent_cells),
        (3, sheet, fluorescent_cells),
        (15, nuclei, stained_tissue),
        (2, lambda: scattered("blob"), smear),
        (2, discs, smear),
        (2, sheet, stained_sheet),
        (9, lambda: layouts.mosaic(rng, side, radius, irregular=True), electron_section),
        (7, heap, particles),
        (3, discs, particles),
        (6, rods, phase_contrast),
        (2, scattered, phase_contrast),
        (4, scattered, silhouettes),
    ]
    if radius < 5:
        kinds += [(10, lambda: scattered("blob", log_uniform(rng, 0.004, 0.1)), foci)]
    if radius > 5:
        kinds += [(2, discs, rings), (1, lambda: scattered("blob"), rings)]
    if radius > 6:
        share = 9 if radius < 12 else 24
        kinds += [(share, lambda: layouts.figure(rng, side, radius), drawing)]
    if radius > 9:
        kinds += [
            (6, lambda: layouts.single(rng, side, radius, "blob"), lesion),
            (2, alone, silhouettes),
            (3, alone, random_materials),
        ]
    shares = np.array([share for share, _, _ in kinds])
    _, draw, paint = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
    layout = Layout(rng, draw(), radius)
    return layout, paint(layout)
