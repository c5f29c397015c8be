"""Hashes of a function's code, and of the user's code and values that it reads."""

import hashlib
import io
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ._inputs import as_array


def fingerprint(function: object) -> dict[str, str]:
    """A hash for each name. One that differs does not prove that the results will."""
    hashes: dict[str, str] = {}
    waiting, seen = [("function", function)], set()
    while waiting:
        name, value = waiting.pop()
        file = io.BytesIO()
        pickler = _Pickler(file)
        # What comes before an open file or a lock still counts.
        with suppress(Exception):
            pickler.dump(value)
        known = hashes.get(name, "").encode()
        hashes[name] = hashlib.sha256(known + file.getvalue()).hexdigest()[:32]
        for own in pickler.found:
            if id(own) not in seen:
                seen.add(id(own))
                waiting.extend(_contents(own))
    return hashes


class _Pickler(pickle._Pickler):
    """Writes functions, classes and modules as names, and lists those that are the user's."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=3)
        self.found: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return tuple, ((value.co_code, value.co_consts, value.co_names),)
        if isinstance(value, FunctionType | type | ModuleType):
            module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
            if getattr(module, "__name__", "") == "builtins":
                return NotImplemented
            self.found += [value] * _is_users(module)
            return str, (f"{value.__name__} {getattr(module, '__version__', '')}",)
        # PyTorch's own form has the tensor's address in it.
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            return tuple, ((as_array(value),),)
        return NotImplemented


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None) or sysconfig.get_path("stdlib")
    is_installed = "site-packages" in file or "dist-packages" in file
    return not (is_installed or file.startswith(sysconfig.get_path("stdlib")))


def _contents(value: Any) -> Iterator[tuple[str, object]]:
    if not isinstance(value, FunctionType):
        for name, own in list(vars(value).items()):
            own = getattr(own, "__func__", getattr(own, "fget", own))
            if not name.startswith("__") or isinstance(own, FunctionType):
                yield f"{value.__name__}.{name}", own
        return
    code = value.__code__
    yield value.__name__, (code, value.__defaults__, value.__kwdefaults__)
    for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
        with suppress(ValueError):
            yield name, cell.cell_contents
    for name in sorted(_names(code) & value.__globals__.keys()):
        yield name, value.__globals__[name]


def _names(code: CodeType) -> set[str]:
    inner = (_names(own) for own in code.co_consts if isinstance(own, CodeType))
    return set(code.co_names).union(*inner)
