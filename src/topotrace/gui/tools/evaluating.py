"""Compare the accepted regions with a layer of true outlines."""

from collections.abc import Callable

import numpy as np
from napari.layers import Image, Layer
from psygnal import Signal

from topotrace.curves.raster import to_labels
from topotrace.errors import TopoTraceError
from topotrace.gui.canvas.coordinates import plane_in_view
from topotrace.gui.canvas.layer_source import read_layer
from topotrace.gui.session.session import Session
from topotrace.gui.tools.targets import layer_targets
from topotrace.metrics.evaluation import evaluate


class EvaluateTool:
    evaluated = Signal(dict)

    def __init__(self, session: Session) -> None:
        self.session = session
        self._runner = session.runners.add()

    def require_truth(self, layer: Layer | None) -> Callable[[], np.ndarray]:
        """Return a function that reads the layer's labels on the plane in view, in a worker."""
        view, plane = self.session.require_plane()
        if layer is None:
            raise TopoTraceError("Open the true outlines as a layer.")
        if isinstance(layer, Image):
            own_plane = plane_in_view(self.session.viewer, layer)
            return lambda: np.atleast_3d(read_layer(layer, own_plane))[..., 0]
        load = layer_targets(self.session, layer).load
        return lambda: to_labels(load(), plane.shape_in(view.source.shape))

    def evaluate(self, layer: Layer | None) -> None:
        read_truth = self.require_truth(layer)
        view, plane = self.session.require_plane()
        found = view.document.work.accepted_in(view.document.group, plane)
        shape = plane.shape_in(view.source.shape)
        self._runner.start(
            lambda: evaluate(to_labels(found, shape), read_truth()), self.evaluated.emit, image=view
        )
