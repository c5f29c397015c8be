"""A comparison on the user's own function. The command says which runs to make, and judges them."""

import hashlib
import json
import math
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from ._bridge import Factory, optimizer_class
from ._command import run
from ._errors import Error, Interrupted, Row
from ._fingerprint import fingerprint
from ._inputs import AnyPath
from ._progress import Progress

Problem = Callable[[Factory, int], Iterable[Mapping[str, Any]]]

_LOSSES = ["train_loss", "val_loss", "test_loss"]
_METRICS = [*_LOSSES, "val_accuracy", "test_accuracy"]
# Has the function's hashes, and its best run, which a changed function must be able to repeat.
_FILE = "function.json"
# A seed that no final run has.
_SPARE_SEED = 1_000_001


def compare(function: Problem, words: list[str], out: AnyPath | None, quiet: bool) -> Row:
    """Gives the summary."""
    hashes, progress = fingerprint(function), Progress(quiet)
    digest = hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:32]
    known: Row = {"hash": digest, "best": None, "changing": []}
    if out and Path(out, _FILE).exists():
        known = json.loads(Path(out, _FILE).read_bytes())
        _require_same(function, hashes, known, Path(out))
    known["hashes"] = hashes
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    flag = f"--function={name}:{known['hash']}"
    [phase] = run("compare", [flag, *words], progress)
    folder = Path(phase["folder"]).absolute()
    call = f"gradrace.compare(problem={name}, out={phase['folder']!r})"
    go_on = f"The finished runs are saved. To go on: {call}"
    try:
        _save(folder, known)
        while "runs" in phase:
            for done, job in enumerate(phase["runs"]):
                left = len(phase["runs"]) - done + phase["later"]
                own = job["job"]["experiment"]
                progress.note("progress", f"about {left} runs left; now {own['optim']}")
                _make(function, job, known, folder)
            [phase] = run("compare", [flag, f"--out={folder}"], progress)
    except KeyboardInterrupt:
        raise Interrupted(f"Interrupted. {go_on}", folder) from None
    except Exception as error:
        getattr(error, "add_note", print)(go_on)
        raise
    finally:
        # What the runs themselves change, such as a log, is no part of the problem.
        known["changing"] = sorted({*known["changing"], *_differing(hashes, fingerprint(function))})
        _save(folder, known)
    return phase


def _make(function: Problem, job: Row, known: Row, folder: Path) -> None:
    experiment = job["job"]["experiment"]
    call = {"code": job["code"], "seed": experiment["seed"], "epochs": experiment["epochs"]}
    job["history"], job["failed"] = _epochs(function, _factory(job["code"]), call)
    if job["failed"]:
        import torch

        untrained, _ = _epochs(
            function,
            lambda params, **_: torch.optim.SGD(params, lr=0),
            {"seed": _SPARE_SEED, "epochs": 1},
        )
        key = "train_loss" if job["metric"] == "train-loss" else "val_loss"
        job["untrained_loss"] = untrained[0].get(key) if untrained else None
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "run").write_text(json.dumps(job))
        run("record", [str(Path(scratch, "run"))], Progress(quiet=True), has_result=False)
    if not known["best"] or _merit(job["history"]) > _merit(known["best"]["history"]):
        known["best"] = {**call, "history": job["history"]}
        _save(folder, known)


def _merit(history: list[Row]) -> tuple[int, float]:
    """A long run that learned much shows any change in the function best."""
    return len(history), -history[-1]["train_loss"] if history else 0


def _factory(code: str) -> Factory:
    kind = optimizer_class(code)
    return lambda params, **settings: kind(params, **settings)


def _epochs(function: Problem, factory: Factory, call: Row) -> tuple[list[Row], bool]:
    """The finite epochs of one run, and whether a loss then stopped being finite."""
    import torch

    torch.manual_seed(call["seed"])
    history: list[Row] = []
    started = time.perf_counter()
    epochs = function(factory, call["seed"])
    if isinstance(epochs, Mapping) or not isinstance(epochs, Iterable):
        raise Error("the function must yield a dict of metrics after each epoch, and not return")
    for metrics in islice(epochs, call["epochs"]):
        if not isinstance(metrics, Mapping) or metrics.get("train_loss") is None:
            raise Error(f"the function must yield dicts that have train_loss, but gave {metrics!r}")
        given = {key: metrics[key] for key in _METRICS if metrics.get(key) is not None}
        row = {
            key: float(own.item() if hasattr(own, "item") else own) for key, own in given.items()
        }
        if not all(map(math.isfinite, row.values())):
            return history, True
        now = time.perf_counter()
        history.append({**row, "epoch": len(history) + 1, "seconds": now - started})
        started = now
    return history, False


def _differing(old: Mapping[str, str], new: Mapping[str, str]) -> set[str]:
    return {name for name in {*old, *new} if old.get(name) != new.get(name)}


def _require_same(function: Problem, hashes: dict[str, str], known: Row, folder: Path) -> None:
    changed = sorted(_differing(known["hashes"], hashes) - set(known["changing"]))
    if not changed or not known["best"]:
        return
    stored, what = known["best"]["history"], ", ".join(changed[:5])
    again, _ = _epochs(function, _factory(known["best"]["code"]), known["best"])
    if len(again) != len(stored) or not all(
        math.isclose(old.get(key, -1), new.get(key, -1), rel_tol=1e-4)
        for old, new in zip(stored, again, strict=True)
        for key in _METRICS
    ):
        raise Error(
            f"the function has changed since {folder} began (see {what}), and gives other results; "
            "undo the change, or start again with another `out`",
            1,
        )
    progress = Progress(quiet=True)
    with progress:
        message = "but it repeats a stored run exactly, so the stored runs are kept"
        progress.note("warning", f"the function has changed (see {what}), {message}")


def _save(folder: Path, known: Row) -> None:
    partial = folder / f"{_FILE}.partial"
    partial.write_text(json.dumps(known))
    partial.replace(folder / _FILE)
