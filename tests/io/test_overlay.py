import base64
from io import BytesIO

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageColor

from topotrace import Region
from topotrace.io.drawings import read_thumbnail, write_overlay
from topotrace.io.images import open_image
from topotrace.io.legend import bar_length
from topotrace.io.objects import Contents, OverlayStyle
from topotrace.parameters.colours import GROUP_COLOURS
from topotrace.parameters.figure import ChannelDisplay, FigureSettings


def square(corner, side, **attributes):
    return Region(np.array([(0, 0), (0, 1), (1, 1), (1, 0)]) * side + corner, **attributes)


def overlay(tmp_path, pixels, regions=(), axes="YX", **more):
    photometric = "rgb" if axes == "YXS" else "minisblack"
    tifffile.imwrite(tmp_path / "a.tif", pixels, metadata={"axes": axes}, photometric=photometric)
    source = open_image(tmp_path / "a.tif")
    contents = Contents(regions, {}, "a", source.shape, source=source, **more)
    write_overlay(tmp_path / "a.png", contents)
    with Image.open(tmp_path / "a.png") as picture:
        return np.array(picture)


def test_an_outline_has_its_class_colour_or_else_that_of_its_group(tmp_path):
    regions = [
        square(100, 100, label=1, category="on"),
        square(300, 100, label=2, group="cells"),
        square(500, 100, label=3, group="cells", category="on"),
    ]
    colours = {("cells", "on"): "#ff0000"}
    picture = overlay(tmp_path, np.zeros((800, 800), np.uint8), regions, class_colours=colours)
    for corner, colour in zip((100, 300, 500), (*GROUP_COLOURS[:2], "red"), strict=True):
        assert tuple(picture[corner, corner + 50]) == ImageColor.getrgb(colour)
    with Image.open(BytesIO(base64.b64decode(read_thumbnail(tmp_path / "a.png")))) as small:
        assert small.size == (240, 240)
        assert np.array(small)[148:152, 165, 0].max() > 120


def test_an_id_is_written_only_where_it_fits_and_covers_no_other(tmp_path):
    regions = [square(100, 90, label=2, group="cells"), square(130, 30, label=1)]
    regions.append(square(400, 8, label=3))
    picture = overlay(tmp_path, np.zeros((800, 800), np.uint8), regions)
    assert not (picture[:800].min(axis=2) > 160).any()
    style = OverlayStyle(FigureSettings(show_ids=True))
    picture = overlay(tmp_path, np.zeros((800, 800), np.uint8), regions, style=style)
    is_white = picture[:800].min(axis=2) > 160
    in_nucleus, above_it = is_white[130:160, 130:160].sum(), is_white[100:130, 100:190].sum()
    assert in_nucleus and above_it and is_white.sum() == in_nucleus + above_it


@pytest.mark.parametrize(("side", "shown", "length"), [(200, 800, 20), (4000, 2000, 200)])
def test_the_scale_bar_has_its_true_length_however_the_picture_is_resized(
    tmp_path, side, shown, length
):
    pixels, notes = np.zeros((side, side), np.uint8), {"unit": "um"}
    step = 0.5 if side == 200 else 0.4
    tifffile.imwrite(
        tmp_path / "a.tif", pixels, imagej=True, resolution=(1 / step,) * 2, metadata=notes
    )
    source = open_image(tmp_path / "a.tif")
    write_overlay(tmp_path / "a.png", Contents([], {}, "a", source.shape, source=source))
    with Image.open(tmp_path / "a.png") as picture:
        middle = np.array(picture)[(shown + picture.height) // 2].min(axis=1) == 255
    runs = np.diff(np.flatnonzero(np.diff(middle)))
    assert runs[-1] == length / step * shown / side
    assert [bar_length(x) for x in (0.3, 1, 99, 1000)] == pytest.approx([0.2, 1, 50, 1000])


def test_the_legend_shows_the_colours_in_use_and_the_display_is_obeyed(tmp_path):
    display = [
        ChannelDisplay(visible=False),
        ChannelDisplay(colours=("#000000", "#ff00ff"), limits=(0, 400), gamma=0.5),
    ]
    style = OverlayStyle(FigureSettings(display=display))
    regions = [square(10, 50, label=1, category="on")]
    more = {"style": style, "class_colours": {(None, "on"): "#123456", (None, "off"): "#654321"}}
    picture = overlay(tmp_path, np.full((2, 800, 800), 100, np.uint16), regions, "CYX", **more)
    assert tuple(picture[400, 400]) == (128, 0, 128)
    in_strip = set(map(tuple, picture[800:].reshape(-1, 3).tolist()))
    assert {(0x12, 0x34, 0x56), (255, 0, 255)} <= in_strip and (0x65, 0x43, 0x21) not in in_strip


@pytest.mark.parametrize(("axes", "shown"), [("CYX", np.eye(3)[::-1]), ("YXS", np.eye(3))])
def test_channels_have_the_docks_colours_and_a_colour_picture_its_own(tmp_path, axes, shown):
    pixels = np.zeros((3, 800, 800), np.uint8)
    for number, level in enumerate((200, 20, 2) if axes == "CYX" else (200, 200, 200)):
        pixels[number, 100 * number : 100 * number + 100] = level
    picture = overlay(tmp_path, pixels if axes == "CYX" else np.dstack(list(pixels)), axes=axes)
    assert (picture[[50, 150, 250], 0] == 255 * shown).all()
