"""Keywords as flags. The command judges their values."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from . import _inputs

_DATA = {"data", "test-data", "trained-on"}


def flags(keywords: Mapping[str, Any], inputs: Path) -> list[str]:
    """The words for `keywords`. Arrays and rules among them are written to `inputs`."""
    words = []
    for keyword, given in keywords.items():
        # Where `model` is the file, the flag of that name needs another keyword.
        name = keyword.removesuffix("_layers").replace("_", "-")
        value = given if name in _DATA else _plain(given)
        if isinstance(value, bool) and name == "shuffle":
            words += [] if value else ["--no-shuffle"]
        elif isinstance(value, bool):
            words += [f"--{name}"] if value else []
        elif value is not None:
            # With `=`, a value that starts with `-` is no flag.
            words += [f"--{name}={text}" for text in _values(name, value, inputs)]
    return words


def _values(name: str, value: Any, inputs: Path) -> list[str]:
    """One for each time that the flag is given."""
    if name in _DATA:
        return [_inputs.data_path(value, inputs)]
    if name == "optim":
        return [_inputs.spec(optim, inputs) for optim in _items(value) or [""]]
    if name == "vary" and isinstance(value, Mapping):
        return [f"{key}={_axis(key, values, inputs)}" for key, values in value.items()]
    if name == "range" and isinstance(value, Mapping):
        return [f"{key}={_joined(ends, '..')}" for key, ends in value.items()]
    if name in {"vary", "range"} and all("=" in str(item) for item in _items(value)):
        return _items(value)
    return [_joined(value, ",")]


def _axis(key: str, values: Any, inputs: Path) -> str:
    if key == "data":
        return ",".join(_inputs.data_path(data, inputs) for data in _items(values))
    return ",".join(_joined(value, "x") for value in _items(values))


def _joined(value: Any, separator: str) -> str:
    def text(item: object) -> str:
        if isinstance(item, os.PathLike):
            return str(os.fspath(item))
        return str(item).lower() if item is None or isinstance(item, bool) else str(item)

    items = _items(value)
    return separator.join(map(text, items)) if items else "none"


def _items(value: Any) -> list[Any]:
    value = _plain(value)
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _plain(value: Any) -> Any:
    """NumPy's and PyTorch's numbers and arrays as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value
