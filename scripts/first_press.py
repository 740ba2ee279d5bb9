"""Draw the README's picture: what `segment` finds in six samples, with no setting touched."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage import data

import topotrace as tt
from topotrace import samples
from topotrace.words import counted

OUTLINE_COLOUR = "#ffd21f"


def pictures() -> dict[str, np.ndarray]:
    """Return the samples by their captions. All come with scikit-image or TopoTrace."""
    return {
        "Coins": data.coins(),
        "Glands": data.immunohistochemistry(),
        "Cell": data.cell(),
        "Cells (generated)": samples.two_channel_cells().image,
        "Ring (generated)": samples.speckled_donut(),
        "Lesion (generated)": samples.two_part_lesion(),
    }


def displayed(image: np.ndarray) -> np.ndarray:
    """Show two channels in blue and green, and any other image as it is."""
    if image.shape[2:] != (2,):
        return image
    first, second = np.moveaxis(image / np.percentile(image, 99.9, axis=(0, 1)), -1, 0)
    return np.dstack([0.2 * first, second, first]).clip(0, 1)


def main() -> None:
    images = pictures()
    widths = [image.shape[1] / image.shape[0] for image in images.values()]
    figure = Figure(figsize=(11, 1.95), layout="constrained")
    axes = figure.subplots(1, len(images), width_ratios=widths)
    for axis, (title, image) in zip(axes, images.items(), strict=True):
        regions = tt.segment(image)
        axis.imshow(displayed(image), cmap="gray")
        axis.set_autoscale_on(False)
        for region in regions:
            for ring in (region.outline, *region.holes):
                axis.fill(*ring.T[::-1], fill=False, color=OUTLINE_COLOUR, linewidth=0.9)
        count = len({region.label for region in regions})
        axis.set_title(f"{title}\n{counted(count, 'object')}", fontsize=10)
        axis.set_axis_off()
    path = Path(__file__).parents[1] / "docs/images/first_press.png"
    figure.savefig(path, dpi=130, bbox_inches="tight")


if __name__ == "__main__":
    main()
