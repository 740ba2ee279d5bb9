"""Leica's LIF files, whose library only reads, so they are written here."""

import struct

import numpy as np
import pytest

from topotrace.errors import FileError
from topotrace.io.images import open_image, open_images

pytest.importorskip("liffile")

DIMENSIONS = {"X": 1, "Y": 2, "T": 4, "M": 10}
SIDE = 11  # pixels of 1 µm


def element(name, more="", channels=("",), **sizes):
    """Return an image's XML and its size in bytes. Its channels are the outermost axis."""
    stride, dimensions = 1, ""
    for axis, size in ({"X": SIDE, "Y": SIDE} | sizes).items():
        length, unit = (size - 1, "s") if axis == "T" else ((size - 1) * 1e-6, "m")
        dimensions += (
            f'<DimensionDescription DimID="{DIMENSIONS[axis]}" NumberOfElements="{size}" Origin="0"'
            f' Length="{length}" Unit="{unit}" BitInc="0" BytesInc="{stride}"/>'
        )
        stride *= size
    described = "".join(
        '<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" NameOfMeasuredQuantity=""'
        f' Min="0" Max="255" Unit="" LUTName="Gray" IsLUTInverted="0" BytesInc="{number * stride}"'
        f' BitInc="0">{inner}</ChannelDescription>'
        for number, inner in enumerate(channels)
    )
    size = stride * len(channels)
    xml = (
        f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{described}</Channels>'
        f"<Dimensions>{dimensions}</Dimensions></ImageDescription>{more}</Image></Data>"
        f'<Memory Size="{size}" MemoryBlockID="{name}"/></Element>'
    )
    return name, xml, size


def save(path, *elements):
    def text(words):
        return struct.pack("<BI", 0x2A, len(words)) + words.encode("utf-16-le")

    def block(head):
        return struct.pack("<II", 0x70, len(head)) + head

    children = "".join(xml for _, xml, _ in elements)
    content = block(
        text(
            '<LMSDataContainerHeader Version="2"><Element Name="project">'
            f"<Children>{children}</Children></Element></LMSDataContainerHeader>"
        )
    )
    for name, _, size in elements:
        content += block(struct.pack("<BQ", 0x2A, size) + text(name)) + bytes(size)
    path.write_bytes(content)
    return path


def tiles(micrometres_apart):
    places = "".join(f'<Tile PosX="{n * micrometres_apart}e-6" PosY="0"/>' for n in range(2))
    return f'<Attachment Name="TileScanInfo">{places}</Attachment>'


def test_each_position_has_its_own_times(tmp_path):
    seconds = np.array([0, 2, 10, 12, 70, 75])
    stamps = " ".join(f"{132 * 10**15 + 10**7 * int(each):x}" for each in seconds)
    more = f"{tiles(500)}<TimeStampList>{stamps}</TimeStampList>"
    first, second = open_images(save(tmp_path / "a.lif", element("film", more, M=2, T=3)))
    assert (first.frame_times, second.frame_times) == ((0, 10, 70), (0, 10, 73))


@pytest.mark.parametrize("more", [tiles(9), tiles(SIDE), ""], ids=["overlap", "touch", "unknown"])
def test_a_tile_scan_is_refused_unless_its_merged_picture_is_there(tmp_path, more):
    scan = element("Region", more, M=2)
    with pytest.raises(FileError, match="tile scan Region"):
        open_images(save(tmp_path / "a.lif", scan))
    merged = open_image(save(tmp_path / "b.lif", scan, element("Region_Merged", X=20)))
    assert merged.shape == (SIDE, 20)


def test_channels_have_the_names_of_their_own_dyes(tmp_path):
    dye = "<ChannelProperty><Key>DyeName</Key><Value>Leica/DAPI</Value></ChannelProperty>"
    image = open_image(save(tmp_path / "a.lif", element("cells", channels=("", dye))))
    assert image.channels == ("channel 1", "DAPI")


@pytest.mark.parametrize(
    ("sequence", "names"), [((), ("DAPI", "Cy5")), (("3", "2"), ("Cy5", "FITC"))]
)
def test_channels_have_the_dyes_of_the_detectors_that_were_on(tmp_path, sequence, names):
    def setting(active):
        dyes = {"1": "DAPI", "2": "FITC", "3": "Cy5"}
        bands = "".join(f'<MultiBand Channel="{n}" DyeName="Leica/{dyes[n]}"/>' for n in dyes)
        states = "".join(f'<Detector Channel="{n}" IsActive="{n in active:d}"/>' for n in dyes)
        return (
            f"<ATLConfocalSettingDefinition><Spectro>{bands}</Spectro>"
            f"<DetectorList>{states}</DetectorList></ATLConfocalSettingDefinition>"
        )

    more = (
        f'<Attachment Name="HardwareSetting">{setting("13")}<LDM_Block_Sequential>'
        f"<LDM_Block_Sequential_List>{''.join(map(setting, sequence))}</LDM_Block_Sequential_List>"
        "</LDM_Block_Sequential></Attachment>"
    )
    assert open_image(save(tmp_path / "a.lif", element("cells", more, ("", "")))).channels == names
