from pathlib import Path
from typing import Any

import numpy
import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Each test works in an empty folder, with no command on PATH."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")


@pytest.fixture(scope="session")
def arrays() -> tuple[Any, ...]:
    """Training and test images of three classes, each a noisy bar, with their labels."""
    random = numpy.random.default_rng(0)
    y = random.integers(3, size=800)
    x = random.integers(200, size=(800, 8, 8))
    x[numpy.arange(800), 2 * y + 1] += 56
    x = x.astype("u1")
    return x[:600], y[:600], x[600:], y[600:]


@pytest.fixture
def small(arrays: tuple[Any, ...]) -> dict[str, Any]:
    """The keywords of a job that takes no time."""
    return {"data": arrays, "epochs": 3, "batch_size": 20, "threads": 1, "backend": "cpu"}
