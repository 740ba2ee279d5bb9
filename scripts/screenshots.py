"""Remake the manual's screenshots from the plugin's own samples. Needs a screen or Xvfb."""

import sys
from pathlib import Path

import napari

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from driver import Driver  # noqa: E402


def main() -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1300, 730)
    app = Driver(viewer)
    viewer.open_sample("topotrace", "coins")
    app.wait()
    viewer.reset_view()
    app.press("Propose")
    for region in app.document.candidates:
        if region.outline[:, 0].mean() < 160:
            app.click(region.outline.mean(axis=0))
    app.press("Refine")
    viewer.window.screenshot(str(ROOT / "docs/images/trace.png"), flash=False)
    viewer.close()


if __name__ == "__main__":
    main()
