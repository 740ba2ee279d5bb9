"""Remake the manual's screenshots from the plugin's own samples. Needs a screen of 1366 x 768."""

import os
import sys
import tempfile
from pathlib import Path

import napari
import numpy as np
from PIL import Image
from scipy import ndimage as ndi

from topotrace import samples
from topotrace.gui.widgets.controls import Fold
from topotrace.gui.widgets.window import TITLE, add_docks, fill_screen

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from driver import Driver  # noqa: E402


def shoot(app: Driver, name: str) -> None:
    app.wait()
    pixels = app.viewer.window.screenshot(flash=False)[..., :3]
    Image.fromarray(pixels).save(ROOT / f"docs/images/{name}.png", optimize=True)


def show_sample(app: Driver, key: str) -> None:
    app.viewer.layers.clear()
    app.viewer.open_sample("topotrace", key)
    app.wait()
    app.viewer.reset_view()


def unfold(app: Driver, title: str) -> None:
    next(fold for fold in app.dock.findChildren(Fold) if title in fold.text()).expand(False)


def shoot_coins(app: Driver) -> None:
    show_sample(app, "coins")
    app.press("Propose")
    shoot(app, "propose")
    for region in app.document.candidates:
        if region.outline[:, 0].mean() < 160:
            app.click(region.outline.mean(axis=0))
    app.key("Escape")
    app.press("Refine")
    shoot(app, "refine")
    app.press("Next doubtful")
    shoot(app, "doubt")
    app.key("Escape")
    app.viewer.reset_view()
    app.open("Train")
    app.press("Train")
    unfold(app, "What it has learnt")
    shoot(app, "train")
    app.press("Forget")


def shoot_ring(app: Driver) -> None:
    show_sample(app, "speckled_donut")
    app.open("TopoCut")
    app.dock.preset.setCurrentText("Ring")
    app.press("Object")
    app.drag(*((192 + 125 * np.sin(a), 256 + 92 * np.cos(a)) for a in np.linspace(2, 4, 6)))
    app.press("Hole")
    app.drag((180, 256), (205, 256))
    app.press("Cut")
    shoot(app, "ring")


def shoot_tracks(app: Driver) -> None:
    nuclei = samples.two_channel_cells().image[..., 0]
    film = [ndi.rotate(nuclei, 2 * frame, reshape=False, mode="nearest") for frame in range(6)]
    app.viewer.layers.clear()
    app.viewer.add_image(np.stack(film), name="film")
    app.open("Trace")
    app.wait()
    app.dock.stack.tool.name_axes("T")
    app.press("Whole stack")
    app.viewer.dims.set_point(0, len(film) - 1)
    shoot(app, "tracks")


def shoot_cells(app: Driver) -> None:
    show_sample(app, "two_channels")
    app.open("Trace")
    app.tick(app.dock.channels.menu(), "DAPI")
    for button in ("Propose", "Accept all", "Refine"):
        app.press(button)
    app.open("Measure")
    app.press("Expand")
    app.pick(app.dock.classes.column, "cytoplasm_mean_marker")
    shoot(app, "measure")


def main() -> None:
    viewer = napari.Viewer(title=TITLE, show=False)
    fill_screen(viewer, add_docks(viewer))
    app = Driver(viewer)
    for scene in (shoot_coins, shoot_ring, shoot_tracks, shoot_cells):
        scene(app)
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["TOPOTRACE_AUTOSAVE"]:
        main()
