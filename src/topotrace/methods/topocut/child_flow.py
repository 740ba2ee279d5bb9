"""This module cuts in a child process.

PyMaxflow holds the GIL, so in a thread it would freeze the window.
"""

import atexit
import inspect
import subprocess
import sys
from contextlib import suppress

import numpy as np

from topotrace.errors import TopoTraceError
from topotrace.methods.topocut.flow import receive, send


class ChildFlow:
    """This flow keeps one child process, and starts it again if it has ended.

    The child also ends when our pipe closes.
    """

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._waiting = False
        self._dismissed = False

    def start(self) -> None:
        """Start the child, unless it is running."""
        self._dismissed = False
        if self.process is None or self.process.poll() is not None:
            self.close()
            self.process = subprocess.Popen(
                [sys.executable, "-P", inspect.getfile(send)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            atexit.register(self.close)

    def solve(
        self, unary: np.ndarray, tails: np.ndarray, heads: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        if not self._dismissed:
            self.start()
        return self._ask(unary, tails, heads, weights)

    def update(self, nodes: np.ndarray, changes: np.ndarray) -> np.ndarray:
        return self._ask(nodes, changes)

    def interrupt(self) -> None:
        """End the cut that another thread is waiting for, if there is one."""
        process = self.process
        if process and self._waiting:
            process.kill()

    def dismiss(self) -> None:
        """Close, and let no cut that is still on its way start another child."""
        self._dismissed = True
        self.close()

    def close(self) -> None:
        """End the child. The next cut starts another."""
        process = self.process
        self.process = None
        atexit.unregister(self.close)
        if process:
            process.kill()
            with suppress(OSError), process:  # closes the pipes and waits
                pass

    def _ask(self, *arrays: np.ndarray) -> np.ndarray:
        process = self.process
        self._waiting = True
        try:
            if not (process and process.stdin and process.stdout):
                raise EOFError
            send(process.stdin, *arrays)
            return receive(process.stdout)[0]
        except (EOFError, OSError, ValueError):
            self.close()
            raise TopoTraceError(
                "The cutting process ended, perhaps for lack of memory. Nothing was lost: "
                "press Cut again, or box a smaller area."
            ) from None
        finally:
            self._waiting = False
