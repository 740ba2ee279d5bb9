"""The errors that a user can act on."""


class TopoTraceError(ValueError):
    """Input that cannot be used. The message names the cause and, where there is one, a remedy."""


class FileError(TopoTraceError):
    """A file that cannot be read or written. The message names it."""
