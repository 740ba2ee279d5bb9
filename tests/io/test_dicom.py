"""DICOM files and folders, written by pydicom, and the NIfTI labels of scans."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from batches import counts, run
from PIL import Image
from scenes import discs

from topotrace.batch.inputs import Input
from topotrace.batch.run import find_inputs, passed_over
from topotrace.curves.trace import from_labels
from topotrace.errors import FileError
from topotrace.io.exports import export
from topotrace.io.images import open_image, open_images
from topotrace.parameters import Recipe

pydicom = pytest.importorskip("pydicom")
nibabel = pytest.importorskip("nibabel")
uid = pydicom.uid

VOLUME = np.arange(6 * 20 * 30, dtype=np.uint16).reshape(6, 20, 30)
AXIAL = [1, 0, 0, 0, 1, 0]


def item(**facts):
    dataset = pydicom.Dataset()
    dataset.update(facts)
    return dataset


def save(path, values, syntax=None, encoded=None, bits=16, **facts):
    scan = item(SOPClassUID=uid.SecondaryCaptureImageStorage)
    scan.set_pixel_data(values, facts.get("PhotometricInterpretation", "MONOCHROME2"), bits)
    scan.update(facts)
    if syntax:
        scan.file_meta.TransferSyntaxUID = syntax
    if encoded:
        scan.PixelData = pydicom.encaps.encapsulate([bytes(encoded)])
        scan["PixelData"].VR = "OB"
    path.parent.mkdir(exist_ok=True)
    scan.save_as(path, enforce_file_format=True)
    return path


def save_slices(folder, volume=VOLUME, series=1, name="IM{}", **facts):
    """Save coronal slices 2 mm apart, under names that are not in their order."""
    names = np.random.default_rng(0).permutation(len(volume))
    facts |= {"SeriesInstanceUID": f"1.2.{series}", "SeriesNumber": series, "SliceThickness": 5}
    facts |= {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1], "PixelSpacing": [0.5, 0.25]}
    return [
        save(
            folder / name.format(names[z]),
            plane,
            ImagePositionPatient=[10, 20 - 2 * z, 30],
            InstanceNumber=z + 1,
            **facts,
        )
        for z, plane in enumerate(volume)
    ]


def save_enhanced(path, frames, depths, times=None):
    own = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])]) for z in depths]
    for groups, time in zip(own, times or (), strict=False):
        groups.FrameContentSequence = [item(FrameAcquisitionDateTime=f"202001011200{time:02}")]
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[1, 1], SliceThickness=2)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=AXIAL)],
    )
    return save(
        path, frames, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=own
    )


def values(image):
    return image.read_all()[..., 0]


@pytest.mark.parametrize("name", ["IM{}", "{}.dcm", "1.2.840.{}"])
def test_a_folder_of_slices_is_one_volume_in_order_of_position(tmp_path, name):
    files = save_slices(tmp_path, name=name)
    assert find_inputs([tmp_path]) == find_inputs(files) == [tmp_path]
    assert passed_over([tmp_path]) == []
    image = open_image(tmp_path)
    assert np.array_equal(values(image), VOLUME)
    assert (image.axes, image.scale) == ("ZYX", (2, 0.5, 0.25))
    assert np.array_equal(values(open_image(files[3])), VOLUME[3])


def test_series_and_other_images_of_one_folder_stay_apart(tmp_path):
    save_slices(tmp_path)
    save_slices(tmp_path, VOLUME[:3] + 1, series=7, name="B{}")
    radiograph = save(tmp_path / "XRAY", VOLUME[0])
    tifffile.imwrite(tmp_path / "a.tif", VOLUME[0])
    (tmp_path / "README").write_text("Some notes")
    assert set(find_inputs([tmp_path])) == {tmp_path, radiograph, tmp_path / "a.tif"}
    assert {x.series: x.shape[0] for x in open_images(tmp_path)} == {"series1": 6, "series7": 3}
    assert "README" in passed_over([tmp_path])[0]


def test_a_missing_slice_is_refused_by_its_neighbours_names(tmp_path):
    files = save_slices(tmp_path)
    files[2].unlink()
    with pytest.raises(FileError, match=f"missing.*{files[1].name} and {files[3].name} are 4 mm"):
        open_image(tmp_path)


def test_a_folder_is_known_by_all_its_slices_and_nothing_else(tmp_path):
    save_slices(tmp_path)
    known = Input(tmp_path).identity
    (tmp_path / "notes.txt").write_text("Some notes")
    assert Input(tmp_path).identity == known
    save_slices(tmp_path, np.concatenate([VOLUME[:5], VOLUME[:1]]))
    assert not Input(tmp_path).matches(known)


def test_a_batch_counts_a_folder_once_and_its_labels_lie_on_the_scan(tmp_path):
    save_slices(tmp_path / "scan", np.stack([(500 * discs() + 500).astype(np.uint16)] * 3))
    run(tmp_path / "scan", tmp_path / "out")
    assert counts(tmp_path / "out") == {"scan": 3 * 4}  # a row for each slice of each solid
    labels = nibabel.load(tmp_path / "out" / "scan.labels.nii.gz")
    assert labels.get_fdata().max() == 4
    assert np.array_equal(labels.get_fdata().T, tifffile.imread(tmp_path / "out/scan.labels.tif"))
    # Column 4, row 6 of slice 2 is at (11, 16, 27) on DICOM's axes, whose first two NIfTI reverses.
    assert labels.affine @ [4, 6, 2, 1] == pytest.approx([-11, -16, 27, 1])


@pytest.mark.parametrize("shape", [(6, 20, 30), (2, 3, 20, 30)])
def test_nifti_labels_have_both_affines_of_their_source(tmp_path, shape):
    ids = np.zeros(shape, np.uint8)
    ids[..., 1, 4:9, 10:20] = 3
    scan = nibabel.Nifti1Image(ids.T, None)
    scan.set_qform(nibabel.affines.from_matvec(np.diag([-0.8, 0.7, 3]), [90, -120, 40]), 1)
    scan.set_sform(nibabel.affines.from_matvec(np.diag([-0.8, 0.7, 3]), [1, 2, 3]), 4)
    scan.header.set_xyzt_units("micron")
    scan.to_filename(tmp_path / "a.nii")
    export(tmp_path / "a", open_image(tmp_path / "a.nii"), from_labels(ids), [], Recipe())
    labels = nibabel.load(tmp_path / "a.labels.nii.gz")
    assert np.array_equal(labels.get_fdata().T, ids)
    assert np.allclose(labels.get_qform(), scan.get_qform())
    assert np.allclose(labels.get_sform(), scan.get_sform())
    assert (labels.header["sform_code"], labels.header.get_xyzt_units()[0]) == (4, "micron")


@pytest.mark.parametrize("sign", [1, -1])
def test_interleaved_frames_are_ordered_and_spaced_by_position(tmp_path, sign):
    order = [0, 2, 4, 1, 3, 5]
    image = open_image(save_enhanced(tmp_path / "a.dcm", VOLUME[order], [sign * z for z in order]))
    assert np.array_equal(values(image), VOLUME)
    assert image.scale == (1, 1, 1)


def test_frames_at_one_position_are_times_or_are_refused(tmp_path):
    frames, depths = VOLUME[[3, 0, 4, 1, 5, 2]], [0, 0, 1, 1, 2, 2]
    image = open_image(save_enhanced(tmp_path / "a.dcm", frames, depths, [9, 5] * 3))
    assert np.array_equal(values(image), VOLUME.reshape(2, 3, 20, 30))
    assert (image.axes, image.scale[0], image.units[0]) == ("TZYX", 4000, "millisecond")
    with pytest.raises(FileError, match="frame 1 and frame 2 are of the same slice"):
        open_image(save_enhanced(tmp_path / "b.dcm", frames, depths))


@pytest.mark.parametrize(
    ("frames", "kind", "words"), [(VOLUME, "VOLUME", "tiled"), (VOLUME[0], "LABEL", "label")]
)
def test_a_slides_tiles_and_label_are_refused(tmp_path, frames, kind, words):
    slide = {"SOPClassUID": uid.VLWholeSlideMicroscopyImageStorage}
    path = save(tmp_path / "a.dcm", frames, ImageType=["ORIGINAL", "PRIMARY", kind], **slide)
    with pytest.raises(FileError, match=f"it is a.* {words}"):
        open_image(path)


@pytest.mark.parametrize(
    ("facts", "size"),
    [({}, 0.05), ({"PixelSpacing": [0.09, 0.09]}, 0.05), ({"PixelSpacing": [0.06, 0.06]}, 0.06)],
)
def test_a_radiograph_is_measured_in_the_patient(tmp_path, facts, size):
    stated = {"ImagerPixelSpacing": [0.09, 0.09], "EstimatedRadiographicMagnificationFactor": 1.8}
    image = open_image(save(tmp_path / "a.dcm", VOLUME[0], **stated, **facts))
    assert image.scale == pytest.approx((size, size))


@pytest.mark.parametrize(("second", "scale"), [(0.02, (0.3, 0.2)), (0.01, (1, 1))])
def test_ultrasound_has_a_pixel_size_if_its_pictures_agree(tmp_path, second, scale):
    units = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3, "PhysicalDeltaY": 0.03}
    regions = [item(RegionSpatialFormat=1, PhysicalDeltaX=x, **units) for x in (0.02, second)]
    path = save(tmp_path / "a.dcm", VOLUME[0], SequenceOfUltrasoundRegions=regions)
    assert open_image(path).scale == pytest.approx(scale)


def test_a_dose_map_is_in_grays_with_its_own_step(tmp_path):
    place = {"ImagePositionPatient": [0, 0, 7], "ImageOrientationPatient": AXIAL}
    grid = {"GridFrameOffsetVector": [0, 5, 10], "DoseGridScaling": 0.001, "PixelSpacing": [2, 2]}
    image = open_image(save(tmp_path / "a.dcm", VOLUME[:3], **place, **grid))
    assert np.allclose(values(image), VOLUME[:3] / 1000)
    assert image.scale == (5, 2, 2)


def test_monochrome1_keeps_its_values_and_is_drawn_with_the_least_white(tmp_path):
    image = open_image(save(tmp_path / "a.dcm", VOLUME[0], PhotometricInterpretation="MONOCHROME1"))
    assert np.array_equal(values(image), VOLUME[0])
    export(tmp_path / "a", image, [], [], Recipe())
    with Image.open(tmp_path / "a.overlay.png") as overlay:
        drawn = np.asarray(overlay.convert("L"))
    assert drawn[0, 0] > 250 and drawn[-1, -1] < 5


def test_a_deflated_file_is_read(tmp_path):
    path = save(tmp_path / "a.dcm", VOLUME, uid.DeflatedExplicitVRLittleEndian)
    assert np.array_equal(values(open_image(path)), VOLUME)


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless])
@pytest.mark.parametrize("signed", [False, True])
def test_lossless_jpeg_gives_the_stored_values(tmp_path, syntax, signed):
    plane = VOLUME[1].astype(np.int16) - 900 if signed else VOLUME[1]
    if syntax == uid.JPEGLSLossless:
        encoded = imagecodecs.jpegls_encode(plane.view(np.uint16))
    else:
        twelve_bits = plane.view(np.uint16) & 0xFFF
        encoded = imagecodecs.jpeg8_encode(twelve_bits, lossless=True, bitspersample=12)
    bits = 16 if syntax == uid.JPEGLSLossless else 12
    path = save(tmp_path / "a.dcm", plane, syntax, encoded, bits)
    assert np.array_equal(values(open_image(path)), plane)


def test_12_bit_jpeg_is_read(tmp_path):
    encoded = imagecodecs.jpeg8_encode(VOLUME[5], level=100, bitspersample=12)
    path = save(tmp_path / "a.dcm", VOLUME[5], uid.JPEGExtended12Bit, encoded, 12)
    assert np.allclose(values(open_image(path)), VOLUME[5], atol=3)


def test_an_undecodable_frame_is_refused_with_the_decoders_reason(tmp_path):
    path = save(tmp_path / "a.dcm", VOLUME[0], uid.JPEGLosslessSV1, b"not a JPEG")
    with pytest.raises(FileError, match=r"a\.dcm.*Not a JPEG"):
        open_image(path)
