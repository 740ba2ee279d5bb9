"""The GEFF export is read back by the format's own library."""

from zipfile import ZipFile

import numpy as np
import pytest

import topotrace as tt
from topotrace.imaging.arrays import stack_of
from topotrace.io.exports import export
from topotrace.parameters import Recipe

geff = pytest.importorskip("geff")


def exported(tmp_path, regions, source):
    recipe = Recipe.model_validate({"export": {"geff": True, "measurements": False}})
    export(tmp_path / "a", source, regions, [], recipe)
    with ZipFile(tmp_path / "a.geff.zip") as archive:
        archive.extractall(tmp_path / "a.geff")
    return geff.read(tmp_path / "a.geff")


@pytest.mark.parametrize("axis", ["T", "TZ"])
def test_steps_gaps_and_divisions_are_edges(tmp_path, axis):
    film = np.zeros((5, 20, 30), int)
    film[[0, 2], 4:9, 10:15] = 1
    film[3:, 4:9, 4:9], film[3:, 4:9, 16:21] = 2, 3
    film = film if axis == "T" else np.stack([0 * film, film, film], axis=1)
    regions = [r.with_attributes(mother=1 if r.label > 1 else None) for r in tt.from_labels(film)]
    spacing = (2, 0.5, 0.5)[-1 - len(axis) :]
    source = stack_of(film, axis, spacing, unit="micrometer", interval=500, time_unit="millisecond")
    graph, metadata = exported(tmp_path, regions, source)
    names = {node: (own["label"], own["t"]) for node, own in graph.nodes.items()}
    steps = {((1, 0), (1, 2)), ((2, 3), (2, 4)), ((3, 3), (3, 4))}
    division = {((1, 2), (2, 3)), ((1, 2), (3, 3))}
    assert {(names[a], names[b]) for a, b in graph.edges} == steps | division
    centre = [graph.nodes[0].get(name, 1.5) for name in "zyx"]
    assert centre == pytest.approx([1.5, 6, 12])
    scales = {each.name: (each.scale, each.scaled_unit) for each in metadata.axes}
    assert scales["t"] == (0.5, "second") and scales["x"] == (0.5, "micrometer")


def test_a_film_without_objects_gives_an_empty_graph(tmp_path):
    graph, _ = exported(tmp_path, [], stack_of(np.zeros((3, 8, 8)), "T"))
    assert len(graph) == 0
