"""The command's notes, and one line of progress that is redrawn in place."""

import shutil
import sys
import warnings
from typing import Any

from ._errors import Row


class Progress:
    """Warnings become Python's, even when all else is quiet."""

    def __init__(self, quiet: bool, epochs: object = None) -> None:
        self._quiet = quiet
        self._total = f"/{epochs}" if epochs else ""
        self._line = ""
        self._warnings: list[str] = []
        ipython = sys.modules.get("IPython")
        self._in_notebook = hasattr(ipython and ipython.get_ipython(), "kernel")
        self._display: Any = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._draw("")
        for message in self._warnings:
            # The caller of the public function, which called `run`.
            warnings.warn(message, stacklevel=4)

    def result(self, printed: Row) -> None:
        if "epoch" in printed:
            line = f"epoch {printed['epoch']}{self._total}  train loss {printed['train_loss']:.4f}"
            accuracy = printed["val_accuracy"]
            self._draw(line if accuracy is None else f"{line}  val {accuracy:.2%}")

    def note(self, kind: str, line: str) -> None:
        if kind == "warning":
            self._warnings.append(line)
        elif kind == "progress":
            self._draw(line)
        # Advice is in the command's terms, and an exception gives it in Python's.
        elif kind == "note" and not self._quiet:
            if not self._in_notebook:
                self._draw("")
            # A notebook shows standard error in red.
            print(line, file=sys.stdout if self._in_notebook else sys.stderr, flush=True)

    def _draw(self, line: str) -> None:
        if self._quiet or line == self._line:
            return
        if self._in_notebook:
            shown = {"text/plain": line}
            if self._display:
                self._display.update(shown, raw=True)
            else:
                display = sys.modules["IPython.display"].display
                self._display = display(shown, raw=True, display_id=True)
        elif sys.stderr.isatty():
            room = shutil.get_terminal_size().columns - 1
            padded = line.ljust(len(self._line))[:room]
            print(f"\r{padded}\r", end="", file=sys.stderr, flush=True)
        elif line:
            print(line, file=sys.stderr, flush=True)
        self._line = line
