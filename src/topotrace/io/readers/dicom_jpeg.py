"""A decoding plugin for pydicom, for the kinds of JPEG that imagecodecs reads and Pillow cannot."""

from typing import Any

import imagecodecs
from pydicom import pixels, uid

_SYNTAXES = (
    uid.JPEGExtended12Bit,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    *uid.JPEGLSTransferSyntaxes,
)


def register() -> None:
    """Make the plugin known to pydicom."""
    for syntax in _SYNTAXES:
        decoder = pixels.get_decoder(syntax)
        if __name__ not in decoder.available_plugins:
            decoder.add_plugin(__name__, (__name__, "decode_frame"))


def plugin_for(syntax: str) -> str:
    """Name the plugin that decodes a transfer syntax. With an empty name pydicom chooses."""
    return __name__ if syntax in _SYNTAXES else ""


def is_available(syntax: str) -> bool:
    """Answer pydicom, which asks this of each plugin."""
    return syntax in _SYNTAXES


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    """Return a frame's samples in the colour space in which they are stored."""
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(encoded)
    elif runner.samples_per_pixel == 1:
        values = imagecodecs.jpeg8_decode(encoded)
    else:  # with the same space on both sides nothing is converted; pydicom does that
        values = imagecodecs.jpeg8_decode(encoded, colorspace="RGB", outcolorspace="RGB")
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", 0)
    return bytes(values.astype(f"<u{runner.pixel_dtype.itemsize}").tobytes())
