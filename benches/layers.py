"""Convolutions, the suite's dense problems and scoring, against PyTorch and JAX."""

import argparse
import tempfile
from pathlib import Path

from measure import gradrace, peer, print_table, spawn

RELU = "--activation relu"
DIGITS = f"--model conv24x5-pool2-conv32x3-pool2-256 --optim adam --batch-size 128 {RELU}"
EXAMPLE = (
    f"--model conv32x3-conv64x3-pool2-drop0.25-128-drop0.5 --batch-size 64 --val-size 0 {RELU}"
)
ADAM = f"--optim adam --batch-size 128 {RELU} --model"
# A name, the epochs, the flags, and the share of the images that the peers are timed on.
# gradrace gets a problem by its name, and the peers its flags.
PROBLEMS = [
    ("pytorch-example", 2, EXAMPLE, 0.032),
    ("digits", 3, DIGITS, 0.128),
    ("deep", 2, f"--optim adam --model {'-'.join(['32'] * 8)}", 1),
    ("autoencoder", 2, f"--optim adam --task autoencoder --model 64-16-64 {RELU}", 1),
    ("large-batch", 5, f"--optim adam --batch-size 5000 --model 64-64 {RELU}", 1),
]
SHAPES = [
    ("LeNet", 3, f"{ADAM} conv6x5same-pool2-conv16x5-pool2-120-84", 0.128),
    ("2c2d, Fashion", 1, f"{ADAM} conv32x5same-pool2-conv64x5same-pool2-1024", 0.0256),
    ("12-20-40, Fashion", 1, f"{ADAM} conv12x3same-conv20x3same-pool2-conv40x3-pool3-70", 0.064),
    ("7×7, tanh", 2, f"{ADAM.replace('relu', 'tanh')} conv16x7-pool3-conv48x2-100", 0.128),
]


def row(name: str, ours: float, flags: list[str], times: int, compiled: bool) -> list[str]:
    """The peers' loop is `times` what they take for `flags`."""
    torch = peer("torch", [*flags, *["--variant", "try compiled"] * compiled])
    loops = [times * own.loop for own in (torch, peer("jax", flags))]
    best = f"{loops[0]:.2f}{' (compiled)' * ('compiled' in torch.name)}"
    return [name, f"{ours:.2f}", best, f"{loops[1]:.2f}", f"{min(loops) / ours:.1f}×"]


def one_round(options: argparse.Namespace) -> list[list[str]]:
    rows, binary, compiled = [], options.binary, not options.no_compile
    with tempfile.TemporaryDirectory() as folder:
        for case in PROBLEMS + SHAPES:
            name, epochs, text, share = case
            flags = text.split() + ["--data", str(options.fashion)] * ("Fashion" in name)
            own = ["--problem", name] + ["--optim", "adam", "--epoch-size", "50000"] * (share == 1)
            words = ["train", "--backend", "cpu", "--epochs", str(epochs)]
            words += own if case in PROBLEMS else flags
            ours = gradrace(binary, words, out=Path(folder, name)).process
            once = [*flags, "--share", str(share), "--epochs", "1" if share < 1 else str(epochs)]
            label = f"{name}, {epochs} epoch{'s' * (epochs > 1)}"
            rows.append(row(label, ours, once, epochs if share < 1 else 1, compiled))
        spawn([binary, "mnist", f"{folder}/mnist"])
        images = [f"{folder}/mnist/t10k-images-idx3-ubyte"]
        for name, _, text, _ in PROBLEMS[:2]:
            commands = [["eval", f"{folder}/{name}"], ["predict", f"{folder}/{name}", *images]]
            ours, other = (spawn([binary, *words, "--json"])[0] for words in commands)
            rows.append(row(f"`eval`, {name}", ours, [*text.split(), "--epochs", "0"], 1, compiled))
            best = min(float(cell.split()[0]) for cell in rows[-1][2:4])
            rows.append([f"`predict`, {name}", f"{other:.2f}", "", "", f"{best / other:.1f}×"])
    return rows


def layers(options: argparse.Namespace) -> None:
    """Our whole process against the loop alone of each peer, in the round with the median ratio."""
    rows = []
    for rounds in zip(*(one_round(options) for _ in range(options.rounds)), strict=True):
        ranked = sorted(rounds, key=lambda own: float(own[-1].removesuffix("×")))
        rows.append([*ranked[(len(ranked) - 1) // 2], f"{ranked[0][-1]} to {ranked[-1][-1]}"])
    header = ["", "gradrace, s", "PyTorch", "JAX", "the faster ÷ gradrace", "all rounds"]
    print_table(header, rows)
