"""The errors that a user can act on."""


class TopoTraceError(ValueError):
    """Input that cannot be used. The message names the cause and, where there is one, a remedy."""


class FileError(TopoTraceError):
    """A file that cannot be read or written. The message names it."""


class ImpossibleTopology(TopoTraceError):
    """No mask can meet the request, for the reason given."""


class TopologyNotFound(TopoTraceError):
    """No mask was found that meets the request, although one may exist."""
