"""What each optimizer costs on the CPU, beside gradrace's Adam and beside PyTorch."""

import argparse
import statistics
from pathlib import Path

from measure import gradrace, peer, print_beside_pytorch, print_table

FILES = Path(__file__).parent.parent / "examples" / "rules"
ELEMENTWISE = "sgd adagrad rmsprop adadelta adamw nadam radam adamax lion ademamix schedulefree"
BESIDE_ADAM = [
    *(f"--optim {name}" for name in ELEMENTWISE.split()),
    "--optim adam:amsgrad=true",
    "--optim rmsprop:momentum=0.9,centered=true",
    *(f"--optim {name}.rule" for name in ["adam", "lion", "adabelief", "lamb", "cautious_adam"]),
    "--optim prodigy",
    "--optim muon",
    "--optim adam --dropout 0.2",
    "--optim adam --clip-norm 0.1",
]
WIDE = "--hidden 1000,1000 --activation relu --batch-size 128"
BESIDE_PYTORCH = [
    (5, "--optim adam"),
    (5, "--optim muon"),
    (5, "--optim prodigy"),
    (5, "--optim adam --dropout 0.2"),
    (5, "--optim adam --clip-norm 0.1"),
    (1, f"--optim adam {WIDE}"),
    (1, f"--optim adam {WIDE} --dropout 0.5 --clip-norm 0.1"),
]


def words(flags: str, epochs: int) -> list[str]:
    own = (str(FILES / word) if word.endswith(".rule") else word for word in flags.split())
    return [*own, "--epochs", str(epochs)]


def beside_adam(options: argparse.Namespace) -> None:
    """Whole processes. Each takes turns with Adam, and the median round's ratio counts."""

    def seconds(flags: str) -> float:
        job = ["train", "--backend", "cpu", *words(flags, options.epochs)]
        return gradrace(options.binary, job).process

    def ratio(flags: str) -> float:
        rounds = range(options.rounds)
        return statistics.median(seconds(flags) / seconds("--optim adam") for _ in rounds)

    rows = [[f"`{flags}`", f"{ratio(flags):.2f}×"] for flags in BESIDE_ADAM]
    print_table(["", "whole run ÷ Adam's"], rows)


def rules(options: argparse.Namespace) -> None:
    beside_adam(options)
    jobs = {flags: words(flags, epochs) for epochs, flags in BESIDE_PYTORCH}
    print_beside_pytorch(options.binary, jobs, options.rounds)


def matrix_rules(options: argparse.Namespace) -> None:
    """Our whole process against PyTorch's loop alone, and Muon's rule file against its Rust."""

    def ours(name: str, epochs: int) -> float:
        job = ["train", "--backend", "cpu", *words(f"--optim {name}", epochs)]
        return gradrace(options.binary, job).process

    rows, rounds = [], range(options.rounds)
    for name, epochs in [("normuon", 10), ("adafactor", 10), ("shampoo", 2), ("soap", 2)]:
        job = words(f"--optim {name}", epochs)
        turns = [(ours(name, epochs), peer("torch", job).loop) for _ in rounds]
        own, theirs = map(statistics.median, zip(*turns, strict=True))
        rows.append(
            [f"`{name}`, {epochs} epochs", f"{own:.2f}", f"{theirs:.2f}", f"{theirs / own:.1f}×"]
        )
    print_table(["", "gradrace, s", "PyTorch", "ratio"], rows)
    ratio = statistics.median(ours("muon.rule", 20) / ours("muon", 20) for _ in rounds)
    print(f"muon.rule takes {ratio:.2f}× the time of the built-in muon.")
