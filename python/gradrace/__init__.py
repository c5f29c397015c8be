"""Train small networks, and find out which optimizer is really better.

Each function runs the `gradrace` command of its name, and takes that command's flags as keywords:
`train(optim="adam", batch_size=32)` is `gradrace train --optim adam --batch-size 32`.
"""

from ._api import compare, evaluate, landscape, mnist, predict, report, train
from ._bridge import Check, check, export, torch_optimizer
from ._errors import Error, Interrupted
from ._inputs import Rule
from ._results import Comparison, Landscape, Picture, Predictions, Run

__all__ = [
    "Check",
    "Comparison",
    "Error",
    "Interrupted",
    "Landscape",
    "Picture",
    "Predictions",
    "Rule",
    "Run",
    "check",
    "compare",
    "evaluate",
    "export",
    "landscape",
    "mnist",
    "predict",
    "report",
    "torch_optimizer",
    "train",
]
