"""A function for each command. Each keyword is the flag of its name, and `None` leaves it out."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import _function, _inputs
from ._command import run
from ._errors import Row
from ._flags import flags
from ._function import Problem
from ._inputs import AnyPath, Data, Rule
from ._model_file import read_header
from ._progress import Progress
from ._results import Comparison, Landscape, Predictions, Run

if TYPE_CHECKING:
    from numpy.typing import NDArray

Activation = Literal["tanh", "relu", "sigmoid"]
Metric = Literal["accuracy", "loss", "train-loss"]
Optim = str | os.PathLike[str] | Rule
Orientation = Literal["upright", "sideways"]
Widths = int | Iterable[int]


def train(
    *,
    optim: Optim | None = None,
    lr: float | None = None,
    problem: str | None = None,
    epochs: int | None = None,
    epoch_size: int | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    model: str | None = None,
    hidden: Widths | None = None,
    activation: Activation | None = None,
    task: Literal["classify", "autoencoder"] | None = None,
    schedule: str | None = None,
    warmup: int | str | None = None,
    clip_norm: float | None = None,
    dropout: float | None = None,
    augment: bool | None = None,
    shuffle: bool | None = None,
    trace: bool | None = None,
    init: AnyPath | None = None,
    data: Data | None = None,
    test_data: Data | None = None,
    label_column: str | int | None = None,
    val_size: int | None = None,
    mean: float | None = None,
    std: float | None = None,
    layers: Sequence[str] | None = None,
    orientation: Orientation | None = None,
    backend: str | None = None,
    device: int | None = None,
    reference: bool | None = None,
    threads: int | None = None,
    out: AnyPath | None = None,
    resume: AnyPath | None = None,
    ensure: bool | None = None,
    quiet: bool = False,
) -> Run:
    """Trains one model. `gradrace train --help` explains the keywords.

    >>> run = train(optim="adam:lr=0.003", hidden=[500, 300], epochs=5, data=(x, y))
    >>> train(resume=run, epochs=10)

    Raises `Error` with the command's message, or `Interrupted` once the run is saved.
    """
    words = flags(_keywords(locals()), _beside(out or resume))
    return Run(run("train", words, Progress(quiet, epochs))[-1]["folder"])


def compare(
    *,
    optim: Optim | Iterable[Optim] | None = None,
    suite: bool | None = None,
    seeds: int | None = None,
    tune: bool | Literal["lr"] | None = None,
    trials: int | None = None,
    range: Mapping[str, tuple[float, float]] | Iterable[str] | None = None,
    vary: Mapping[str, Iterable[Any]] | Iterable[str] | None = None,
    baseline: str | None = None,
    metric: Metric | None = None,
    target: float | None = None,
    out: AnyPath | None = None,
    lr: float | None = None,
    problem: str | Problem | None = None,
    epochs: int | None = None,
    epoch_size: int | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    model: str | None = None,
    hidden: Widths | None = None,
    activation: Activation | None = None,
    task: Literal["classify", "autoencoder"] | None = None,
    schedule: str | None = None,
    warmup: int | str | None = None,
    clip_norm: float | None = None,
    dropout: float | None = None,
    augment: bool | None = None,
    shuffle: bool | None = None,
    trace: bool | None = None,
    init: AnyPath | None = None,
    data: Data | None = None,
    test_data: Data | None = None,
    label_column: str | int | None = None,
    val_size: int | None = None,
    mean: float | None = None,
    std: float | None = None,
    layers: Sequence[str] | None = None,
    orientation: Orientation | None = None,
    backend: str | None = None,
    device: int | None = None,
    reference: bool | None = None,
    threads: int | None = None,
    quiet: bool = False,
) -> Comparison:
    """Trains optimizers on the same seeds. `gradrace compare --help` explains the keywords.

    >>> compare(optim=["adam", "lion"], tune=True)
    >>> compare(optim="adadelta", vary={"rho": [0.9, 0.99], "hidden": [[50], [500, 300]]})

    `problem` can be a function that trains your own PyTorch model. It gets `optimizer`, which makes
    an optimizer from parameters, and a seed. After each epoch it yields a dict with `train_loss`,
    `val_loss` and `test_loss`. docs/python.md has an example.

    Raises `Error` with the command's message, or `Interrupted` once the work is saved.
    """
    keywords = _keywords(locals())
    if callable(problem):
        words = flags({**keywords, "problem": None}, _beside(out))
        summary = _function.compare(problem, words, out, quiet)
    else:
        [summary] = run("compare", flags(keywords, _beside(out)), Progress(quiet))
    return Comparison(summary.pop("folder"), summary)


def report(
    *folders: AnyPath,
    baseline: str | None = None,
    metric: Metric | None = None,
    target: float | None = None,
    out: AnyPath | None = None,
    quiet: bool = False,
) -> Comparison:
    """Compares saved runs and comparisons, without training."""
    words = [*flags(_keywords(locals(), "folders"), _beside(out)), *_positional(*folders)]
    [summary] = run("report", words, Progress(quiet))
    return Comparison(summary.pop("folder"), summary)


def landscape(
    preset: str | None = None,
    *,
    function: str | None = None,
    start: float | Iterable[float] | None = None,
    optim: Optim | Iterable[Optim] | None = None,
    steps: int | None = None,
    lr: float | None = None,
    vary: Mapping[str, Iterable[Any]] | Iterable[str] | None = None,
    range: Iterable[float] | None = None,
    batch_size: int | None = None,
    seed: int | None = None,
    out: AnyPath | None = None,
    quiet: bool = False,
) -> Landscape:
    """Races optimizers over a test function. `gradrace landscape --help` explains the keywords.

    >>> landscape("beale")
    >>> landscape(function="(1-x)^2 + 100*(y-x^2)^2", start=(-1.5, 2), optim="adam:lr=0.05")
    """
    words = flags(_keywords(locals(), "preset"), _beside(out))
    [race] = run("landscape", [*words, *_positional(preset)] if preset else words, Progress(quiet))
    return Landscape(race["folder"], race["title"], race["endings"])


def evaluate(
    model: AnyPath,
    *,
    data: Data | None = None,
    test_data: Data | None = None,
    out: AnyPath | None = None,
    as_is: bool | None = None,
    label_column: str | int | None = None,
    trained_on: Data | None = None,
    model_layers: str | None = None,
    activation: Activation | None = None,
    mean: float | None = None,
    std: float | None = None,
    first_label: int | None = None,
    layers: Sequence[str] | None = None,
    orientation: Orientation | None = None,
    quiet: bool = False,
) -> Row:
    """Scores a run or a model file. `gradrace eval --help` explains the keywords."""
    keywords = _keywords(locals(), "model")
    with tempfile.TemporaryDirectory() as scratch:
        words = [*flags(keywords, Path(scratch)), *_positional(model)]
        return run("eval", words, Progress(quiet))[0]


def predict(
    model: AnyPath,
    images: Any,
    *,
    preview: AnyPath | None = None,
    as_is: bool | None = None,
    label_column: str | int | None = None,
    trained_on: Data | None = None,
    model_layers: str | None = None,
    activation: Activation | None = None,
    mean: float | None = None,
    std: float | None = None,
    first_label: int | None = None,
    layers: Sequence[str] | None = None,
    orientation: Orientation | None = None,
    quiet: bool = False,
) -> Predictions:
    """Labels `images` with a run or a model file. `gradrace predict --help` explains the keywords.

    They may be an array, a frame, a dataset, or one or more files or PIL images. If any gets no
    answer this raises `Error`, whose `printed` has the answers for the rest.
    """
    keywords = _keywords(locals(), "model", "images")
    given = [images] if _is_path(images) or _inputs.is_pil(images) else images
    # A generator, such as `Path.glob` gives, can be read only once.
    given = list(given) if hasattr(given, "__next__") else given
    are_pictures = isinstance(given, list | tuple) and all(
        _is_path(item) or _inputs.is_pil(item) for item in given
    )
    with tempfile.TemporaryDirectory() as scratch:
        if are_pictures:
            files = [_as_file(item, Path(scratch, f"{n}.png")) for n, item in enumerate(given, 1)]
        else:
            files = [_save_images(given, Path(model), Path(scratch))]
        words = [*flags(keywords, Path(scratch)), *_positional(model, *files)]
        answers = Predictions(run("predict", words, Progress(quiet)))
    for answer in answers:
        if Path(answer["file"]).parent == Path(scratch):
            del answer["file"]
    return answers


def mnist() -> tuple["NDArray[Any]", "NDArray[Any]", "NDArray[Any]", "NDArray[Any]"]:
    """The built-in MNIST as `x, y, x_test, y_test`, in bytes. The images are [count, 28, 28]."""
    import numpy

    with tempfile.TemporaryDirectory() as scratch:
        run("mnist", _positional(scratch), Progress(quiet=True), has_result=False)
        x, y, x_test, y_test = (
            numpy.fromfile(Path(scratch, f"{part}-{name}-ubyte"), "u1", offset=header)
            for part in ("train", "t10k")
            for name, header in (("images-idx3", 16), ("labels-idx1", 8))
        )
    return x.reshape(-1, 28, 28), y, x_test.reshape(-1, 28, 28), y_test


def _keywords(arguments: dict[str, Any], *positional: str) -> dict[str, Any]:
    return {key: own for key, own in arguments.items() if key not in ("quiet", *positional)}


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _as_file(picture: Any, spare: Path) -> AnyPath:
    if _is_path(picture):
        return str(os.fspath(picture))
    from PIL import ImageOps

    # As the command would read the file that it came from.
    upright = ImageOps.exif_transpose(picture)
    upright.convert(upright.mode if upright.mode in ("L", "I;16") else "RGBA").save(spare)
    return spare


def _save_images(images: object, model: Path, folder: Path) -> AnyPath:
    import numpy

    if _inputs.is_frame(images) or _inputs.is_dataset(images):
        return _inputs.data_path(images, folder)

    array = _inputs.as_array(images)
    size = None
    # The command has the message for a model that cannot be read.
    with suppress(OSError, ValueError, KeyError):
        header, _ = read_header(model / "model.safetensors" if model.is_dir() else model)
        size = tuple(int(header["__metadata__"][side]) for side in ("height", "width"))
    path = folder / "images.npy"
    numpy.save(path, array[None] if array.ndim == 1 or array.shape == size else array)
    return path


def _positional(*names: AnyPath) -> list[str]:
    return ["--", *(os.fspath(name) for name in names)]


def _beside(results: AnyPath | None) -> Path:
    """Where inputs are kept, so that they last as long as the results do."""
    return (
        Path(os.path.abspath(results)).parent / _inputs.FOLDER if results else Path(_inputs.FOLDER)
    )
