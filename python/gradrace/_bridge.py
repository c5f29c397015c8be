"""Rules as PyTorch optimizers, and PyTorch optimizers checked against rules."""

import array
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _inputs
from ._command import run
from ._errors import Error, Row
from ._inputs import Rule
from ._progress import Progress

if TYPE_CHECKING:
    from torch.optim import Optimizer

# A name, a rule's file or text, or a run or a comparison.
Source = str | os.PathLike[str] | Rule
Factory = Callable[[Any], "Optimizer"]


def export(spec: Source) -> str:
    """The code of a `torch.optim.Optimizer` for `spec`. For a comparison that is its winner."""
    with tempfile.TemporaryDirectory() as scratch:
        words = ["--", _inputs.spec(spec, Path(scratch))]
        return str(run("export", words, Progress(quiet=True))[0]["code"])


def optimizer_class(code: str) -> Any:
    module: dict[str, Any] = {"__name__": "gradrace.exported"}
    exec(compile(code, "<gradrace export>", "exec"), module)
    [found] = (own for own in module.values() if isinstance(own, type))
    return found


def torch_optimizer(spec: Source, params: Any, **settings: Any) -> "Optimizer":
    """`spec` as a PyTorch optimizer for `params`, which may be groups. `settings` override its own.

    >>> torch_optimizer("soap:lr=0.003", model.parameters())
    >>> torch_optimizer(compare(optim=["adamw", rule], tune=True).winner, model.parameters())
    """
    optimizer: Optimizer = optimizer_class(export(spec))(params, **settings)
    return optimizer


@dataclass(frozen=True)
class Check:
    """It is true if the two are the same. `difference` has the step and the place if not."""

    same: bool
    verdict: str
    difference: Row | None

    def __bool__(self) -> bool:
        return self.same

    def __repr__(self) -> str:
        return self.verdict


def check(spec: Source, other: Source | Factory) -> Check:
    """Whether `other` makes the same steps as `spec`, in f64 and on the same gradients.

    `other` is a second rule, or a function from a list of parameters to a PyTorch optimizer.

    >>> check(rule, lambda params: MyOptimizer(params, lr=1e-3))
    """
    with tempfile.TemporaryDirectory() as scratch:
        specs = ["--", _inputs.spec(spec, Path(scratch))]
        if callable(other):
            [inputs] = run("check", ["--inputs", *specs], Progress(quiet=True))
            outputs = Path(scratch, "outputs")
            outputs.write_bytes(_steps_of(other, inputs).tobytes())
            words = [f"--outputs={outputs}", *specs]
        else:
            words = [*specs, _inputs.spec(other, Path(scratch))]
        try:
            [row] = run("check", words, Progress(quiet=True))
        except Error as error:
            if not error.printed:
                raise
            [row] = error.printed
            if error.status != 1:
                raise Error(row["verdict"], error.status) from None
    return Check(row["same"], row["verdict"], row["difference"])


def _steps_of(factory: Factory, inputs: Row) -> "array.array[float]":
    import torch

    def tensors(model: list[list[float]]) -> list[torch.Tensor]:
        shapes = inputs["shapes"]
        return [torch.tensor(own).view(shape) for own, shape in zip(model, shapes, strict=True)]

    # Some optimizers keep state in the default type.
    usual, weights = torch.get_default_dtype(), array.array("d")
    torch.set_default_dtype(torch.float64)
    try:
        parameters = [torch.nn.Parameter(own) for own in tensors(inputs["start"])]
        optimizer = factory(parameters)
        # The schedule-free optimizers step only in this mode.
        getattr(optimizer, "train", lambda: None)()
        rates = [group["lr"] for group in optimizer.param_groups]
        for gradients, factor in zip(inputs["gradients"], inputs["factors"], strict=True):
            for parameter, gradient in zip(parameters, tensors(gradients), strict=True):
                parameter.grad = gradient
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * factor
            optimizer.step()
            for parameter in parameters:
                weights.extend(parameter.detach().flatten().tolist())
    finally:
        torch.set_default_dtype(usual)
    return weights
