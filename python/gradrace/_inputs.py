"""Arrays and rules, as the files that the command reads."""

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._errors import Error

if TYPE_CHECKING:
    from numpy.typing import NDArray

AnyPath = str | os.PathLike[str]
# A path, arrays, a frame, or a dataset or loader. Most of these have no type in common.
Data = AnyPath | object

# Hidden, so that `gradrace report runs/*` passes it over.
FOLDER = ".gradrace-inputs"
_PARTS = ["x_train", "y_train", "x_test", "y_test"]
# No spec has a line break, or starts with an assignment.
_RULE_TEXT = re.compile(r"\s*\w+\s*([-+*/]?=|←)|\s*\S.*\n")


class Rule:
    """A rule file's text, with a name for tables and plots, and values for its settings.

    Text that needs neither can be given to `optim` as it is.
    """

    def __init__(self, text: str, /, name: str | None = None, **settings: float | bool) -> None:
        self.text = text
        self.name = name
        self.settings = settings

    def __repr__(self) -> str:
        keys = {"name": self.name, **self.settings}
        return f"Rule({self.text!r}, {', '.join(f'{key}={own!r}' for key, own in keys.items())})"


def spec(optim: object, folder: Path) -> str:
    """What follows `--optim`. A rule's text is kept in `folder`."""
    if isinstance(optim, str) and _RULE_TEXT.match(optim):
        optim = Rule(optim)
    if not isinstance(optim, Rule):
        return os.fspath(optim) if isinstance(optim, os.PathLike) else str(optim)
    text = optim.text.encode()
    digest = hashlib.sha256(text).hexdigest()
    name = optim.name or f"rule-{digest[:4]}"
    # Messages and the results' folders go by the file's name.
    stem = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:40]
    path = _keep(folder / digest[:16] / f"{stem}.rule", lambda path: path.write_bytes(text))
    keys = {**optim.settings, "name": name}
    return f"{path}:" + ",".join(f"{key}={value}" for key, value in keys.items())


def is_pil(value: object) -> bool:
    return hasattr(value, "getbands")


def is_frame(value: object) -> bool:
    return hasattr(value, "to_csv") and hasattr(value, "columns")


def is_dataset(value: object) -> bool:
    """Whether it is PyTorch's `Dataset` or `DataLoader`."""
    module = sys.modules.get("torch.utils.data")
    return module is not None and isinstance(value, module.Dataset | module.DataLoader)


def data_path(data: Any, folder: Path) -> str:
    """What follows `--data`. Arrays are kept in `folder`, under a hash of their contents."""
    if isinstance(data, str | os.PathLike):
        return str(os.fspath(data))
    if is_frame(data):
        # The command then finds the label's column, as in any table.
        text = data.to_csv(index=False).encode()
        path = folder / f"frame-{hashlib.sha256(text).hexdigest()[:16]}.csv"
        return str(_keep(path, lambda path: path.write_bytes(text)))
    import numpy

    arrays: dict[str, Any] = {name: as_array(part) for name, part in _named(data).items()}
    digest = hashlib.sha256()
    for name, array in arrays.items():
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).view("u1").data)
    path = folder / f"arrays-{digest.hexdigest()[:16]}.npz"
    return str(_keep(path, lambda path: numpy.savez(path, **arrays)))


def _named(data: Any) -> Mapping[str, object]:
    if isinstance(data, list | tuple) and len(data) == 2 and all(map(is_dataset, data)):
        data = [_images_and_labels(part) for part in data]
    match _images_and_labels(data) if is_dataset(data) else data:
        # scikit-learn's sets have descriptions and names beside their arrays.
        case {"DESCR": _, "data": x, "target": y}:
            return {"x": data.get("images", x), "y": y}
        case Mapping():
            return dict(data)
        # The order of `train_test_split`, whose second array has images too.
        case [x, x_test, y, y_test] if as_array(x).shape[1:] == as_array(x_test).shape[1:]:
            return dict(zip(_PARTS, [x, y, x_test, y_test], strict=True))
        case [tuple([x, y]), tuple([x_test, y_test])] | [x, y, x_test, y_test]:
            return dict(zip(_PARTS, [x, y, x_test, y_test], strict=True))
        case [x, y]:
            return {"x": x, "y": y}
    raise Error(
        f"data of type {type(data).__name__} has no labels beside it; give a path, (x, y), "
        "(x, y, x_test, y_test), a dict of named arrays, a frame, a dataset or a DataLoader"
    )


def _images_and_labels(data: Any) -> tuple[list[Any], list[Any]]:
    """Of a dataset, or of the part of one that a loader draws from, in the dataset's order."""
    dataset = data.dataset if hasattr(data, "batch_sampler") else data
    if isinstance(dataset, sys.modules["torch.utils.data"].IterableDataset):
        items = iter(dataset)
    else:
        # A loader's shuffling would give other arrays each time.
        rows = sorted(set(data.sampler)) if dataset is not data else range(len(dataset))
        items = (dataset[row] for row in rows)
    images, labels = [], []
    for item in items:
        if not isinstance(item, list | tuple) or len(item) != 2:
            raise Error("each item of a dataset must be an image and its label")
        images.append(as_array(item[0].convert("L") if is_pil(item[0]) else item[0]))
        labels.append(as_array(item[1]))
    if len({image.shape for image in images}) > 1:
        raise Error("the dataset's images differ in size; resize them, or give their folder's path")
    return images, labels


def as_array(value: Any) -> "NDArray[Any]":
    import numpy

    # NumPy takes no tensor that is on a GPU, has a gradient or is in bfloat16.
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    try:
        array = numpy.asarray(value, order="C")
        # pandas's nullable and categorical columns come as objects, and OpenML's labels as text.
        return array if array.dtype.kind in "biufc" else array.astype("f4")
    except (TypeError, ValueError) as cause:
        raise Error(f"images and labels must be arrays of numbers: {cause}") from None


def _keep(path: Path, write: Callable[[Path], object]) -> Path:
    """Writes `path` whole or not at all, unless it is there."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            partial = Path(scratch, path.name)
            write(partial)
            # A crash must not leave half a file under a name that is trusted from then on.
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
            partial.replace(path)
    return path
