"""Runs one contender in a process of its own, and prints tables of the results."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# These pin an old, slow BLAS kernel on some machines, which would hold a peer back.
ENVIRONMENT = {name: value for name, value in os.environ.items() if "OPENBLAS" not in name}


@dataclass
class Timing:
    name: str
    process: float
    loop: float
    peak_mb: float
    accuracy: float
    lines: list[Any]


def hold_to_avx2(folder: Path) -> None:
    """Hides AVX-512 from every later contender. `folder` gets the library that does so."""
    source, library = Path(__file__).with_name("avx2_only.c"), folder / "avx2_only.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
    ENVIRONMENT["LD_PRELOAD"] = str(library)
    # For torch.compile. The compiler cannot run under that library.
    compiler = folder / "g++"
    compiler.write_text('#!/bin/sh\nexec env -u LD_PRELOAD g++ "$@" -mno-avx512f\n')
    compiler.chmod(0o755)
    ENVIRONMENT["CXX"] = str(compiler)


def spawn(command: list[str], until: float | None = None) -> tuple[float, float, list[Any]]:
    """The seconds from start to exit, the peak resident MB, and the JSON lines printed.

    `until` is when to give up, by `time.monotonic`.
    """
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=ENVIRONMENT)
        patience = threading.Timer(until - time.monotonic() if until else 1e6, process.kill)
        patience.daemon = True
        patience.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        patience.cancel()
        if until and time.monotonic() > until:
            sys.exit(f"it was stopped after {seconds:.0f} s")
        output.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return seconds, peak_bytes / 1e6, [json.loads(line) for line in output]


def gradrace(
    binary: str,
    words: list[str],
    name: str = "gradrace",
    out: Path | None = None,
    until: float | None = None,
) -> Timing:
    with tempfile.TemporaryDirectory() as scratch:
        seconds, peak, lines = spawn(
            [binary, *words, "--json", "--out", str(out or scratch)], until
        )
    if words[0] == "compare":
        accuracy = lines[0]["optimizers"][-1]["accuracy"]["mean"]
        return Timing(name, seconds, seconds, peak, accuracy, lines)
    loop = sum(line["seconds"] for line in lines[:-1])
    return Timing(name, seconds, loop, peak, lines[-1]["test_accuracy"], lines)


def peer(library: str, words: list[str], until: float | None = None) -> Timing:
    script = Path(__file__).with_name(f"{library}_peer.py")
    seconds, peak, (line,) = spawn([sys.executable, str(script), *words], until)
    return Timing(line["name"], seconds, line["loop"], peak, line["accuracy"], [line])


def median(timings: list[Timing], by: str) -> Timing:
    return sorted(timings, key=lambda timing: getattr(timing, by))[len(timings) // 2]


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def print_race(ours: Timing, others: list[Timing]) -> None:
    """The ratio sets our whole process against each other's loop alone."""
    header = ["", "loop, s", "loop ÷ gradrace's whole process", "peak MB", "test accuracy"]
    rows = [
        [
            t.name,
            f"{t.loop:.2f}",
            f"{t.loop / ours.process:.1f}×",
            f"{t.peak_mb:.0f}",
            f"{t.accuracy:.2%}",
        ]
        for t in [ours, *others]
    ]
    rows[0][1:3] = [f"{ours.loop:.2f} (whole process {ours.process:.2f})", ""]
    print_table(header, rows)


def print_beside_pytorch(binary: str, jobs: dict[str, list[str]], rounds: int) -> None:
    """Loops alone. The two take turns on each job, and each one's median round counts."""
    rows = []
    for label, job in jobs.items():
        own = ["train", "--backend", "cpu", *job]
        turns = [(gradrace(binary, own), peer("torch", job)) for _ in range(rounds)]
        ours, theirs = (median(list(side), "loop").loop for side in zip(*turns, strict=True))
        epochs = int(job[job.index("--epochs") + 1])
        times = [f"{1000 * loop / epochs:.0f}" for loop in (ours, theirs)]
        rows.append([f"`{label}`", *times, f"{theirs / ours:.1f}×"])
    print_table(["", "gradrace, ms an epoch", "PyTorch", "ratio"], rows)
