"""Only this module touches PyMaxflow. Run as a script, it serves cuts over its pipes.

It imports nothing else of ours, so that the child process starts quickly. PyMaxflow implements
the algorithm of [1]_.

References
----------
.. [1] Y. Boykov and V. Kolmogorov, "An experimental comparison of min-cut/max-flow algorithms for
       energy minimization in vision", TPAMI 26(9), 2004.
"""

import sys
from typing import IO, Protocol

import numpy as np

_ARRAYS_TO_SOLVE = 4  # a request with fewer is an update


class Flow(Protocol):
    """A flow solves minimum cuts. Both calls mark the nodes that belong to the object."""

    def solve(
        self, unary: np.ndarray, tails: np.ndarray, heads: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Cut a new graph, whose edge i joins the nodes `tails[i]` and `heads[i]`."""
        ...

    def update(self, nodes: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Add to some unaries, and solve again from the flow so far."""
        ...


class LocalFlow:
    """This flow cuts in the calling process, and holds the GIL while it does."""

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
    """Write one line with the types and lengths of some 1D arrays, and then their bytes."""
    pipe.write(" ".join(f"{array.dtype.str}:{len(array)}" for array in arrays).encode() + b"\n")
    for array in arrays:
        pipe.write(np.ascontiguousarray(array).data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> list[np.ndarray]:
    """Read the arrays of one `send`, or raise EOFError if the other side has gone."""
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
    """Answer requests from the standard input until it closes."""
    flow = LocalFlow()
    try:
        while request := receive(sys.stdin.buffer):
            answer = (
                flow.solve(*request) if len(request) == _ARRAYS_TO_SOLVE else flow.update(*request)
            )
            send(sys.stdout.buffer, answer)
    except (EOFError, BrokenPipeError, KeyboardInterrupt):
        return


if __name__ == "__main__":
    serve()
