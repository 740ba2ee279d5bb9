"""napari's own tools for vertices, on a concave outline with a hole."""

import pytest
from scenes import discs, square

from topotrace import Region

# The unseen way from the first point to the hole crosses the bay.
HORSESHOE = Region(
    [(10, 10), (10, 30), (60, 30), (60, 60), (10, 60), (10, 85), (80, 85), (80, 10)],
    [square(20, 68, 10)],
)


def test_a_vertex_is_dragged_and_removed_and_the_bay_stays_empty(start):
    app = start(discs())
    document = app.session.view.document
    document.commit(document.work.accept([HORSESHOE]))
    app.wait()
    layer = app.viewer.layers["cells objects"]
    app.viewer.layers.selection.active = layer

    def use(mode, *points):
        layer.mode = mode
        layer.selected_data = {0}
        app.drag(*points)
        (region,) = app.accepted
        assert len(region.holes) == 1
        return region

    dragged = use("direct", (80, 85), (82, 85), (84, 85))
    assert dragged.area == pytest.approx(HORSESHOE.area + 4 * 75 / 2, abs=40)
    corner = min(dragged.holes[0].tolist(), key=lambda point: layer.data[0].tolist().index(point))
    assert use("vertex_remove", corner).area == pytest.approx(dragged.area + 50)
