"""Times gradrace side by side with PyTorch and JAX. docs/performance.md has the method."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from layers import layers
from measure import (
    gradrace,
    hold_to_avx2,
    median,
    peer,
    print_beside_pytorch,
    print_race,
    print_table,
    spawn,
)
from play import play
from rules import matrix_rules, rules

FASHION = Path("/usr/share/datasets/fashion-mnist")
CPU = ["--backend", "cpu"]


def main_job(options: argparse.Namespace) -> None:
    """60 epochs of Adadelta. The contenders take turns, and each one's median round counts."""
    job = ["--epochs", str(options.epochs)]
    # Where `auto` takes the CPU anyway, its search for a GPU is timed too.
    _, _, adapters = spawn([options.binary, "devices", "--json"])
    backend = CPU if any(adapter["auto"] for adapter in adapters) else []
    rounds = [
        (
            gradrace(options.binary, ["train", *job, *backend]),
            peer("jax", job),
            peer("torch", job),
        )
        for _ in range(options.rounds)
    ]
    ours, *peers = (list(timings) for timings in zip(*rounds, strict=True))
    plain = gradrace(options.binary, ["train", *job, *CPU, "--reference"], "gradrace --reference")
    print_race(median(ours, "process"), [*(median(timings, "loop") for timings in peers), plain])
    ratios = (f"{jax.loop / own.process:.1f}×" for own, jax, _ in rounds)
    print("Against JAX, round by round:", ", ".join(ratios))


def comparison(options: argparse.Namespace) -> None:
    """The 15 runs of `gradrace compare`."""
    job = ["--epochs", str(options.epochs), "--seeds", "5"]
    ours = gradrace(options.binary, ["compare", *job, *CPU], "gradrace compare")
    print_race(ours, [peer("jax", [*job, "--optim", "adagrad,adadelta,adam"])])


def shapes(options: argparse.Namespace) -> None:
    """Other models, batch sizes and data, against PyTorch."""
    cases = [
        (10, "--hidden none"),
        (10, "--hidden 7 --optim sgd"),
        (5, "--hidden 500,300 --activation relu --optim adam"),
        (2, "--hidden 2000 --activation sigmoid"),
        (2, "--hidden 64,1024,1024 --activation relu --optim sgd"),
        (1, "--batch-size 1 --optim sgd"),
        (1, "--batch-size 8 --hidden 500,300 --optim sgd"),
        (3, "--batch-size 32 --optim adagrad"),
        (20, "--batch-size 50000"),
        (3, "--batch-size 50000 --hidden 500,300"),
    ]
    if options.fashion.is_dir():
        cases += [(10, f"--data {options.fashion}")]
        cases += [(3, f"--data {options.fashion} --hidden 1000 --optim sgd --batch-size 4096")]
    else:
        print(f"Fashion-MNIST is left out: there is no {options.fashion}\n")
    jobs = {
        flags.replace(str(options.fashion), "fashion-mnist"): f"--epochs {epochs} {flags}".split()
        for epochs, flags in cases
    }
    print_beside_pytorch(options.binary, jobs, options.rounds)


def next_epochs(binary: str, run: Path, done: int) -> float:
    """The median seconds of 10 more epochs, on a copy of a run."""
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(run, copy, dirs_exist_ok=True)
        words = ["train", "--resume", copy, "--epochs", str(done + 10), "--json"]
        _, _, lines = spawn([binary, *words])
    return statistics.median(float(line["seconds"]) for line in lines[:-1])


def long_runs(options: argparse.Namespace) -> None:
    """Whether 600 epochs slow down or grow. Early and late ones take turns, as machines drift."""
    binary, rows = options.binary, []
    for flags in ["--optim adadelta", "--optim adam --activation relu"]:
        with tempfile.TemporaryDirectory() as folder:
            runs = {epochs: Path(folder, str(epochs)) for epochs in (1, 60, 600)}
            words = ["train", *flags.split(), *CPU, "--epochs"]
            peaks = [gradrace(binary, [*words, str(n)], out=runs[n]).peak_mb for n in runs]
            slowdown = statistics.median(
                next_epochs(binary, runs[600], 600) / next_epochs(binary, runs[1], 1)
                for _ in range(15)
            )
        rows.append([f"`{flags}`", f"{slowdown:.2f}", *(f"{peak:.0f}" for peak in peaks[1:])])
    print_table(["", "epochs 601–610 ÷ epochs 2–11", "peak MB, 60 epochs", "600 epochs"], rows)


def main() -> None:
    modes = {
        "main": main_job,
        "compare": comparison,
        "shapes": shapes,
        "layers": layers,
        "rules": rules,
        "matrices": matrix_rules,
        "play": play,
        "long": long_runs,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=modes, nargs="?", default="main")
    parser.add_argument("--binary", default="gradrace")
    parser.add_argument("--epochs", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--fashion", type=Path, default=FASHION, help="Fashion-MNIST's folder")
    parser.add_argument("--avx2", action="store_true", help="hide AVX-512 from all contenders")
    parser.add_argument("--no-compile", action="store_true", help="try no torch.compile")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.avx2:
            hold_to_avx2(Path(folder))
        modes[options.mode](options)


if __name__ == "__main__":
    main()
