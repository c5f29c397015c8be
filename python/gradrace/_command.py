"""Finding the command, running it, and stopping it."""

import json
import os
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from ._errors import Error, Interrupted, Row
from ._progress import Progress

# The commands that can be stopped with their work saved, and the keyword that goes on with it.
_GOES_ON_WITH = {"train": "resume", "compare": "out"}
_INTERRUPTED = 130


def binary() -> str:
    return os.environ.get("GRADRACE_BINARY") or _installed_binary()


@cache
def _installed_binary() -> str:
    """The one that came with this package, since PATH may have none, or another version."""
    from importlib.metadata import distributions

    name = "gradrace.exe" if sys.platform == "win32" else "gradrace"
    site = Path(__file__).parent.parent
    recorded = (
        Path(str(file.locate()))
        for wheel in distributions(name="gradrace", path=[str(site), *sys.path])
        for file in wheel.files or ()
        if file.name == name
    )
    # `pip install --target` moves the command to bin/ after recording it elsewhere.
    for path in (site / "bin" / name, *recorded):
        if path.is_file():
            return os.path.abspath(path)
    raise Error(
        "the gradrace command is not installed with this package; "
        "install the wheel again, or set GRADRACE_BINARY to the command's path"
    )


def run(command: str, words: list[str], progress: Progress, has_result: bool = True) -> list[Row]:
    """The objects that `gradrace COMMAND --json WORDS` prints."""
    with progress:
        child = _Child([binary(), command, *["--json"] * has_result, *words], progress)
        interrupt = None
        try:
            child.follow()
        except KeyboardInterrupt as caught:
            if command not in _GOES_ON_WITH:
                raise
            interrupt = caught
            child.ask_to_stop()
            child.follow()
        finally:
            # Also for a second interrupt. The stored files survive it.
            child.process.kill()
            status = child.process.wait()
            child.ask_to_stop()

    if interrupt or status == _INTERRUPTED:
        if not (child.printed and "folder" in child.printed[-1]):
            raise interrupt or KeyboardInterrupt
        folder = child.printed[-1]["folder"]
        call = f"gradrace.{command}({_GOES_ON_WITH[command]}={folder!r})"
        message = f"Interrupted. The work so far is saved. To go on: {call}"
        raise Interrupted(message, Path(folder).absolute()) from None
    if status != 0 or (has_result and not child.printed):
        message = "\n".join(child.errors) or f"{command} gave no result (status {status})"
        raise Error(message, status, child.printed)
    return child.printed


class _Child:
    """A running command, and what it has printed."""

    def __init__(self, words: list[str], progress: Progress) -> None:
        self.printed: list[Row] = []
        self.errors: list[str] = []
        self._progress = progress
        self._notes: queue.SimpleQueue[Row] = queue.SimpleQueue()
        # In a group of its own, so that Ctrl-C reaches it once, and through us.
        flags = 0
        if sys.platform == "win32":
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        self.process = subprocess.Popen(
            words,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "GRADRACE_STOP_ON_INPUT": "1", "GRADRACE_JSON_MESSAGES": "1"},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
            creationflags=flags,
        )
        # An interrupt never lands in this thread, so it loses no line.
        self._ended = threading.Event()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        try:
            with self.process.stdout as lines:
                # A graphics driver may print there too.
                for row in (json.loads(line) for line in lines if line.startswith("{")):
                    (self._notes.put if "message" in row else self.printed.append)(row)
        finally:
            self._ended.set()

    def follow(self) -> None:
        """Shows the progress until the command has ended."""
        has_ended = False
        while not has_ended:
            # In short waits, since Windows cannot interrupt one.
            has_ended = self._ended.wait(0.1)
            while not self._notes.empty():
                note = self._notes.get()
                if note["kind"] == "error":
                    self.errors.append(note["message"])
                else:
                    self._progress.note(note["kind"], note["message"])
            if self.printed and not has_ended:
                self._progress.result(self.printed[-1])
        self.process.wait()

    def ask_to_stop(self) -> None:
        # Closing alone is not enough where a forked process holds the pipe too.
        assert self.process.stdin
        with suppress(OSError, ValueError), self.process.stdin as stdin:
            stdin.write("\n")
