"""The scatter, saved plots, the overlay as on screen, and a mask opened over its image."""

import numpy as np
import pytest
import tifffile
from driver import LEFT, PLAIN
from PIL import Image
from qtpy.QtCore import QPoint
from qtpy.QtTest import QTest
from scenes import CENTRES, RADII, circle, discs

import topotrace as tt
from topotrace.parameters.figure import FigureSettings

REGIONS = [tt.Region(circle(*pair)) for pair in zip(CENTRES, RADII, strict=True)]


def test_the_scatter_follows_and_sets_the_selection_and_is_saved(start, choose_file, tmp_path):
    app = start(discs(), "Measure")
    app.accept(*REGIONS)
    plot = app.dock.plot
    app.press("Plot")
    app.pick(plot.up, "perimeter")
    plot.canvas.draw()
    areas = [region.area for region in REGIONS]
    assert plot.scatter.points[:, 0] == pytest.approx(areas)
    shown = plot.scatter.axes.transData.transform(plot.scatter.points)

    def on_canvas(x, y):
        ratio = plot.canvas.device_pixel_ratio
        return QPoint(round(x / ratio), round(plot.canvas.height() - y / ratio))

    QTest.mouseClick(plot.canvas, LEFT, PLAIN, on_canvas(*shown[1]))
    app.wait()
    assert app.document.selection == app.dock.table.selected() == [app.accepted[1]]

    box = plot.scatter.axes.bbox.padded(-2)
    middle = np.sort(shown[:, 0])[1:3].mean()
    loop = [(middle, box.y0), (box.x0, box.y0), (box.x0, box.y1), (middle, box.y1)]
    QTest.mousePress(plot.canvas, LEFT, PLAIN, on_canvas(*loop[0]))
    for corner in loop[1:]:
        QTest.mouseMove(plot.canvas, on_canvas(*corner))
    QTest.mouseRelease(plot.canvas, LEFT, PLAIN, on_canvas(*loop[-1]))
    app.wait()
    assert sorted(x.area for x in app.document.selection) == pytest.approx(sorted(areas)[:2])

    app.document.select([app.accepted[3]])
    app.wait()
    assert plot.scatter.selected.get_xdata() == pytest.approx([areas[3]])
    app.pick(plot.up, "Histogram")
    choose_file(tmp_path / "sizes.png")
    plot.save.click()
    assert ">area px²<" in (tmp_path / "sizes.svg").read_text("utf-8")
    with Image.open(tmp_path / "sizes.png") as picture:
        assert picture.size == (1350, 1050)


def test_an_export_and_a_batch_are_drawn_as_on_screen(start_model, choose_file, tmp_path):
    app = start_model(np.full(discs().shape, 100, np.uint16), "Measure")
    app.accept(*REGIONS)
    colours, layer = app.dock.colours._tool, app.session.view.image
    assert colours.batch_figure(FigureSettings()) == FigureSettings()
    layer.colormap, layer.contrast_limits = "green", (0, 500)
    assert colours.batch_figure(FigureSettings()).display[0].limits == (0, 500)
    app.pick(app.dock.colours.mode, "area")
    choose_file(tmp_path / "a")
    app.press("Export")
    with Image.open(tmp_path / "a.overlay.png") as picture:
        assert picture.getpixel((0, 0)) == (0, 51, 0)
        used = {colour for _, colour in picture.crop((0, 0, 9999, 600)).getcolors(10**6)}
    assert (0xFF, 0x3B, 0x1F) in used  # the largest object's


@pytest.mark.parametrize("dtype", [np.uint16, np.int32])
def test_a_mask_opened_over_its_image_offers_to_be_imported(start_model, tmp_path, dtype):
    labels = 7 * tt.to_labels(REGIONS, discs().shape)
    tifffile.imwrite(tmp_path / "a.tif", discs())
    tifffile.imwrite(tmp_path / "b.tif", discs(1))
    tifffile.imwrite(tmp_path / "a_cp_masks.tif", labels.astype(dtype))
    app = start_model()
    for name in ("a", "b", "a_cp_masks"):
        assert app.dock.mask_question.text() == ""
        app.viewer.open(tmp_path / f"{name}.tif")
        app.wait()
    assert app.dock.mask_question.text() == "a_cp_masks.tif looks like a mask of a."
    app.press("Import mask")
    assert app.session.view.source.name == "a" and app.dock.mask_question.text() == ""
    assert np.array_equal(tt.to_labels(app.accepted, labels.shape), labels)
    assert len(app.session.images.views) == 2


def test_the_batch_dock_measures_a_folder_of_masks(start_model, choose_file, tmp_path):
    labels = 7 * tt.to_labels(REGIONS, discs().shape).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", discs())
    tifffile.imwrite(tmp_path / "a_cp_masks.tif", labels)
    app = start_model(dock="Batch")
    choose_file(tmp_path)
    for button in ("Images…", "Masks…", "Run", "▶"):
        app.press(button)
    assert app.dock.results.count() == 1 and "from label images" in app.dock.job.text()
    assert np.array_equal(tt.to_labels(app.accepted, labels.shape), labels)
