"""The only code that touches PyMaxflow. Run as a script, it serves cuts over its pipes.

It imports nothing else of ours, so that the child process starts quickly.
"""

import sys
from typing import IO, Protocol

import numpy as np


class Flow(Protocol):
    """Both calls give the nodes that a least-energy labelling puts in the object."""

    def solve(
        self, unary: np.ndarray, tails: np.ndarray, heads: np.ndarray, weights: np.ndarray
    ) -> np.ndarray: ...

    def update(self, nodes: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Add to some unaries, and solve again from the flow so far."""
        ...


class LocalFlow:
    def solve(
        self, unary: np.ndarray, tails: np.ndarray, heads: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        import maxflow

        self._graph = maxflow.Graph[float](len(unary), len(weights))
        self._nodes = self._graph.add_grid_nodes(unary.shape)
        if len(weights):
            self._graph.add_edges(tails, heads, weights, weights)
        # The object is the sink's side, so that a pixel with no preference stays background.
        self._graph.add_grid_tedges(self._nodes, np.maximum(unary, 0), np.maximum(-unary, 0))
        self._graph.maxflow()
        return self._graph.get_grid_segments(self._nodes)

    def update(self, nodes: np.ndarray, changes: np.ndarray) -> np.ndarray:
        if len(nodes):
            self._graph.add_grid_tedges(nodes, np.maximum(changes, 0), np.maximum(-changes, 0))
            self._graph.mark_grid_nodes(nodes)
            self._graph.maxflow(reuse_trees=True)
        return self._graph.get_grid_segments(self._nodes)


def send(pipe: IO[bytes], *arrays: np.ndarray) -> None:
    pipe.write(" ".join(f"{array.dtype.str}:{len(array)}" for array in arrays).encode() + b"\n")
    for array in arrays:
        pipe.write(np.ascontiguousarray(array).data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> list[np.ndarray]:
    """Raises EOFError if the other side has gone."""
    arrays = []
    for entry in pipe.readline().decode().split():
        dtype, _, length = entry.partition(":")
        arrays.append(np.empty(int(length), dtype))
        if pipe.readinto(arrays[-1].data) != arrays[-1].nbytes:  # type: ignore[attr-defined]
            raise EOFError
    if not arrays:
        raise EOFError
    return arrays


def serve() -> None:
    flow = LocalFlow()
    try:
        while request := receive(sys.stdin.buffer):
            answer = flow.solve(*request) if len(request) == 4 else flow.update(*request)
            send(sys.stdout.buffer, answer)
    except (EOFError, BrokenPipeError, KeyboardInterrupt):
        return


if __name__ == "__main__":
    serve()
