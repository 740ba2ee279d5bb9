"""TopoTrace: outline objects in images, with the right number of pieces and holes."""

# Names load on first use, so that napari and the command start without compiling anything.
import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
