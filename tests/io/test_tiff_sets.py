"""TIFF images in several files, and what instruments' TIFFs say beside their pixels."""

import json
import struct

import batches
import numpy as np
import pytest
import tifffile
from PIL import Image

from topotrace.batch.inputs import Input
from topotrace.batch.run import find_inputs, passed_over
from topotrace.errors import FileError
from topotrace.io.images import image_files, open_image, open_images, series_names

OME = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{}">{}</OME>'


def plane(value):
    return np.full((16, 16), value, np.uint16)


def write_set(folder, images, axis="C", companion=False, planned=None):
    """Write a file for each name. A plane's value is its place in the metadata, from 1."""
    body = ""
    for number, names in enumerate(images):
        sizes = " ".join(f'Size{a}="{(planned or len(names)) if a == axis else 1}"' for a in "ZCT")
        body += (
            f'<Image ID="Image:{number}"><Pixels DimensionOrder="XYZCT" Type="uint16" '
            f'SizeX="16" SizeY="16" PhysicalSizeX="{number + 1}" {sizes}>'
        )
        for index, name in enumerate(names):
            body += f'<TiffData First{axis}="{index}" IFD="0" PlaneCount="1">'
            body += f'<UUID FileName="{name}.ome.tif">urn:uuid:{name}</UUID></TiffData>'
        body += "</Pixels></Image>"
    if companion:
        (folder / "set.companion.ome").write_text(OME.format("set", body))
        body = '<BinaryOnly MetadataFile="set.companion.ome" UUID="urn:uuid:set"/>'
    for value, name in enumerate("".join(images), 1):
        xml = OME.format(name, body)
        tifffile.imwrite(folder / f"{name}.ome.tif", plane(value), description=xml, metadata=None)


@pytest.mark.parametrize("companion", [False, True])
def test_a_set_is_found_once_in_the_order_of_its_metadata(tmp_path, companion):
    write_set(tmp_path, ["cab"], companion=companion)
    (source,) = find_inputs([tmp_path, tmp_path / "b.ome.tif"])
    assert image_files(tmp_path) == [source]
    assert passed_over([tmp_path]) == []
    assert open_image(source).data[0, 0].tolist() == [1, 2, 3]


def test_a_set_is_known_by_all_its_files(tmp_path):
    write_set(tmp_path, ["ab"])
    known = Input(tmp_path / "a.ome.tif").identity
    assert Input(tmp_path / "b.ome.tif").identity == known
    alone = Input(tmp_path / "a.ome.tif", is_alone=True).identity
    assert alone != known and Input(tmp_path / "a.ome.tif").matches_own_file(alone)
    xml = tifffile.tiffcomment(tmp_path / "b.ome.tif")
    tifffile.imwrite(tmp_path / "b.ome.tif", plane(9), description=xml, metadata=None)
    assert not Input(tmp_path / "a.ome.tif").matches(known)


def test_a_lone_file_is_known_through_a_link_and_under_a_new_name(tmp_path, symlinks):
    write_set(tmp_path, ["a"])
    known = Input(tmp_path / "a.ome.tif").identity
    renamed = (tmp_path / "a.ome.tif").rename(tmp_path / "z.ome.tif")
    (tmp_path / "link.ome.tif").symlink_to(renamed)
    assert Input(tmp_path / "link.ome.tif").identity == known
    assert open_image(renamed).shape == (16, 16)


@pytest.mark.parametrize("name", ["b.ome.tif", "set.companion.ome"])
def test_a_missing_file_is_refused_by_name(tmp_path, name):
    write_set(tmp_path, ["abc"], "T", companion=name.endswith(".ome"))
    (tmp_path / name).unlink()
    with pytest.raises(FileError, match=f"lacks {name}"):
        open_image(tmp_path / "a.ome.tif")


def test_whole_images_of_a_set_open_without_the_others(tmp_path):
    write_set(tmp_path, ["a", "b"])
    (tmp_path / "a.ome.tif").unlink()
    path = tmp_path / "b.ome.tif"
    with pytest.warns(UserWarning, match=r"lacks a\.ome\.tif"):
        (image,) = open_images(path)
    assert (image.data.max(), image.scale) == (2, (2, 2))
    with pytest.raises(FileError, match=r"lacks a\.ome\.tif"):
        open_image(path, series=series_names(path)[-1])


def test_planes_that_were_never_taken_are_not_zeros(tmp_path):
    write_set(tmp_path, ["ab"], "T", planned=5)
    with pytest.warns(UserWarning, match="only 2 of its 5 frames"):
        assert open_image(tmp_path / "a.ome.tif").data[:, 0, 0, 0].tolist() == [1, 2]
    write_set(tmp_path, ["ab"], "C", planned=3)
    with pytest.raises(FileError, match="lacks 1 of its 3 planes"):
        open_image(tmp_path / "a.ome.tif")


def test_what_a_folder_holds_beside_images_is_named(tmp_path):
    for name in ("day2", "masks", "out"):
        (tmp_path / name).mkdir()
    (tmp_path / "scan.vsi").touch()
    folders, files = passed_over([tmp_path], tmp_path / "out")
    assert folders.endswith(": masks.") and files.endswith(": scan.vsi.")


def write_micro_manager(folder, position):
    """Write one of three positions. The header and the index of planes precede the first page."""
    counts = {"Frames": 1, "Slices": 1, "Channels": 1, "Positions": 3}
    summary = json.dumps({"MicroManagerVersion": "2.0.0", "ChNames": ["GFP"], **counts}).encode()
    about, start = b'{"PixelSizeUm": 0.25}\0', 512
    tags = [(256, 4, 1, 16), (257, 4, 1, 16), (258, 3, 1, 16), (262, 3, 1, 1), (273, 4, 1, 674)]
    tags += [(278, 4, 1, 16), (279, 4, 1, 512), (51123, 2, len(about), 674 + 512)]
    head = struct.pack("<2sH7I", b"II", 42, start, 54773648, 400, 483765892, 0, 99384722, 0)
    head += struct.pack("<II", 2355492, len(summary)) + summary
    head = head.ljust(400, b"\0") + struct.pack("<7I", 3453623, 1, 0, 0, 0, position, start)
    page = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
    data = head.ljust(start, b"\0") + page.ljust(162, b"\0") + plane(position + 1).tobytes()
    (folder / f"a_MMStack_Pos{position}.ome.tif").write_bytes(data + about)


def test_micro_manager_positions(tmp_path):
    for position in range(3):
        write_micro_manager(tmp_path, position)
    (source,) = find_inputs([tmp_path])
    found = [(image.data.max(), image.scale, image.channels) for image in open_images(source)]
    assert found == [(value, (0.25, 0.25), ("GFP",)) for value in (1, 2, 3)]
    (tmp_path / "a_MMStack_Pos1.ome.tif").unlink()
    with pytest.warns(UserWarning, match="lacks the file of position2"):
        assert [image.series for image in open_images(source)] == ["position1", "position3"]


def test_dots_per_centimetre_beside_imagej_micrometres(tmp_path):
    size = {"resolution": (40_000, 40_000), "resolutionunit": "CENTIMETER"}
    text = "ImageJ=1.53c\nunit=um\n"
    tifffile.imwrite(tmp_path / "a.tif", plane(1), description=text, metadata=None, **size)
    assert open_image(tmp_path / "a.tif").scale == pytest.approx((0.25, 0.25))


@pytest.mark.parametrize(("state", "scale"), [("on", (0.3, 0.2)), ("off", (1, 1))])
def test_metamorph_size_and_name(tmp_path, state, scale):
    facts = [
        ("state", "bool", state),
        ("x", "float", 0.2),
        ("y", "float", 0.3),
        ("units", "", "um"),
    ]
    props = "".join(
        f'<prop id="spatial-calibration-{a}" type="{b}" value="{c}"/>' for a, b, c in facts
    )
    props += '<custom-prop id="_IllumSetting_" type="string" value="Cy5"/>'
    xml = f"<MetaData><PlaneInfo>{props}</PlaneInfo></MetaData>"
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, plane(1), description=xml, software="MetaSeries", metadata=None)
    assert (open_image(path).scale, open_image(path).channels) == (scale, ("Cy5",))


def test_qptiff_channel_names(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as file:
        for name in ("DAPI", "Opal 690"):
            xml = f"<Description><Name>{name}</Name></Description>"
            file.write(plane(1), description=xml, software="PerkinElmer-QPI", metadata=None)
    assert open_image(tmp_path / "a.qptiff").channels == ("DAPI", "Opal 690")


def test_ycbcr_is_read_as_rgb_or_refused(tmp_path):
    pixels = np.full((16, 16, 3), (200, 90, 30), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, compression="jpeg")
    assert open_image(tmp_path / "a.tif").data[8, 8] == pytest.approx([200, 90, 30], abs=3)
    Image.fromarray(pixels).convert("YCbCr").save(tmp_path / "b.tif")
    with pytest.raises(FileError, match="YCbCr"):
        open_image(tmp_path / "b.tif")


def write_scn(path, views):
    height, width = plane(0).shape
    extent = f'sizeX="{width}" sizeY="{height}"'
    images = "".join(
        f'<image name="{ifd}"><pixels><dimension {extent} r="0" ifd="{ifd}"/></pixels>'
        f'<view sizeX="{size}" sizeY="{size}"/></image>'
        for ifd, size in enumerate(views)
    )
    xml = f'<scn xmlns="urn:scn"><collection sizeX="900" sizeY="900">{images}</collection></scn>'
    with tifffile.TiffWriter(path) as file:
        for size in views:
            file.write(plane(size), description=xml, metadata=None)
    return path


def test_labels_and_overviews_are_left_out_even_if_they_come_first(tmp_path):
    assert open_image(write_scn(tmp_path / "a.scn", [900, 40])).data.max() == 40
    with pytest.raises(FileError, match="only a slide's label or overview"):
        open_image(write_scn(tmp_path / "b.scn", [900]))
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for value, name in enumerate(["label", "overview", "20x", "macro image"]):
            file.write(plane(value), metadata={"Name": name})
    assert open_image(tmp_path / "a.ome.tif").data.max() == 2


def test_a_batch_does_the_positions_that_are_there_and_fails_for_the_rest(tmp_path):
    write_set(tmp_path, ["a", "b", "c"])
    (tmp_path / "b.ome.tif").unlink()
    for _ in range(2):  # the second run resumes
        reports = batches.run(tmp_path, tmp_path / "out")
        (failure,) = (report for report in reports if report.failed)
        assert len(reports) == 3 and "lacks b.ome.tif" in failure.words
