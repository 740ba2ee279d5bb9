"""Chen, Freedman and Lampert's denoising study: a noisy cross that must be one solid piece."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage as ndi

from topotrace import topocut
from topotrace.topology.betti import betti, largest_piece

RUNS = 30
ROWS, COLUMNS = np.indices((32, 32))
CROSS = (abs(ROWS - COLUMNS) <= 2) | (abs(ROWS + COLUMNS - 31) <= 2)
CROSS &= (np.minimum(ROWS, COLUMNS) >= 3) & (np.maximum(ROWS, COLUMNS) <= 28)
METHODS = {
    "plain cut": lambda unary, k: topocut(unary, k),
    "keep largest": lambda unary, k: ndi.binary_fill_holes(
        largest_piece(topocut(unary, k)), np.ones((3, 3))
    ),
    "by robustness": lambda unary, k: topocut(
        unary, k, components=1, holes=0, strategy="robustness"
    ),
    "by energy": lambda unary, k: topocut(unary, k, components=1, holes=0),
}
SETTINGS = [(0, 1.0, 0.25), (0, 1.0, 0.5), (1, 0.6, 0.25), (1, 1.0, 0.5), (2, 0.6, 0.5)]


def noisy(run, correlation, strength):
    noise = np.random.default_rng(run).standard_normal(CROSS.shape)
    noise = ndi.gaussian_filter(noise, correlation, mode="wrap")
    return 1 - 2.0 * CROSS + strength * noise / noise.std()


def energy(mask, unary, k):
    return unary[mask].sum() + k * sum(np.diff(mask, axis=axis).sum() for axis in (0, 1))


def main():
    print("| τ, σ, η | " + " | ".join(METHODS) + " |\n" + "|---" * (len(METHODS) + 1) + "|")
    figure = Figure(figsize=(7.5, 3.3), layout="constrained")
    axes = figure.subplots(2, len(METHODS) + 1)
    for correlation, strength, k in SETTINGS:
        fields, cells = [noisy(run, correlation, strength) for run in range(RUNS)], []
        floor = np.mean([energy(topocut(unary, k), unary, k) for unary in fields])
        for method in METHODS.values():
            masks = [method(unary, k) for unary in fields]
            error = np.mean([(mask != CROSS).sum() for mask in masks])
            excess = np.mean(list(map(energy, masks, fields, [k] * RUNS))) - floor
            valid = sum(betti(mask) == (1, 0) for mask in masks)
            cells.append(f"{error:.0f} / {excess:.1f} / {valid}")
        print(f"| {correlation}, {strength}, {k} | " + " | ".join(cells) + " |")
    for row, (correlation, strength, k) in zip(axes, (SETTINGS[1], SETTINGS[3]), strict=True):
        unary = noisy(0, correlation, strength)
        panels = {f"τ = {correlation}": -unary} | {n: cut(unary, k) for n, cut in METHODS.items()}
        for axis, (title, panel) in zip(row, panels.items(), strict=True):
            axis.imshow(panel, cmap="gray")
            axis.set_title(title, fontsize=10)
            axis.axis("off")
    figure.savefig(Path(__file__).parents[1] / "docs/images/denoising.png", dpi=90)


if __name__ == "__main__":
    main()
