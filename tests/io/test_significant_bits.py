"""White is what a file's significant bits say, though its picture is too dark to show that."""

import numpy as np
import pytest
import tifffile

from topotrace.imaging.white import white_of
from topotrace.io.images import open_image

BIT_COUNT = "<ComponentBitCount>12</ComponentBitCount>"


def picture(value):
    return np.full((16, 16, 3), value, np.uint16)


@pytest.mark.parametrize(
    ("bits", "value", "white"),
    [(12, 700, 4095), (16, 40_000, 65535), (16, 3000, 3000), (12, 64_000, 65535)],
    ids=["dark", "full", "stated for want of better", "shifted to the top"],
)
def test_white_of_an_ome_tiff(tmp_path, bits, value, white):
    path, about = tmp_path / "a.ome.tif", {"SignificantBits": bits}
    tifffile.imwrite(path, picture(value), photometric="rgb", metadata=about)
    assert white_of(open_image(path)) == white


def test_white_of_a_czi(tmp_path, monkeypatch):
    czi = pytest.importorskip("pylibCZIrw.czi")
    path = tmp_path / "a.czi"
    with czi.create_czi(str(path)) as file:
        file.write(picture(700))
    with czi.open_czi(str(path)) as file:
        about = file.raw_metadata.replace("<Image>", "<Image>" + BIT_COUNT, 1)
    monkeypatch.setattr(czi.CziReader, "raw_metadata", about)  # the library cannot write the count
    assert white_of(open_image(path)) == 4095
