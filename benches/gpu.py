"""Times the GPU engine beside JAX, PyTorch and the CPU backend. docs/gpu.md has the method."""

import argparse
import array
import math
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from job import learning_rates
from layers import DIGITS
from measure import Timing, gradrace, peer, print_table, spawn

RULES = ["sgd", "adagrad", "rmsprop", "adadelta", "adam", "adamw", "schedulefree", "muon"]
T = TypeVar("T")
CPU = ["--backend", "cpu"]
# Our headings, and the compiler's own.
STATISTICS = {
    "registers": "VGPRs",
    "spills": "Spilled VGPRs",
    "workgroup bytes": "LDS size",
    "waves a SIMD": "Subgroups per SIMD",
}


@dataclass(frozen=True)
class Case:
    hidden: str
    seeds: int
    rates: int
    epochs: int

    @property
    def runs(self) -> int:
        return self.seeds * self.rates

    def __str__(self) -> str:
        return f"{self.hidden.replace(',', '-')}, {self.runs:,} run{'s' * (self.runs > 1)}"

    def words(self, epochs: int) -> list[str]:
        """For gradrace."""
        shared = ["--hidden", self.hidden, "--epochs", str(epochs)]
        if self.runs == 1:
            return ["train", *shared]
        specs = [f"--optim=adadelta:lr={lr}" for lr in learning_rates(self.rates)]
        return ["compare", *shared, "--seeds", str(self.seeds), *specs]

    def flags(self) -> list[str]:
        """For a peer."""
        return [f"--{name}={value}" for name, value in vars(self).items()]


CASES = [
    Case("50", 1, 1, 60),
    Case("50", 5, 3, 30),
    Case("50", 5, 24, 10),
    Case("50", 5, 204, 3),
    Case("500,300", 1, 1, 20),
    Case("1000,1000", 1, 1, 10),
]


def kernel_row(kernel: Any, chip: str) -> list[str]:
    """Its name, its first tile, its workgroup's size, and what AMD's compiler says of it."""
    wgsl = kernel["wgsl"]
    [name] = re.findall(r"if enter\(.*\s+(\w+)\(", wgsl)
    name = "score" if name == "head" and "f32(launch.batch)" not in wgsl else name
    role = {"head": "forward"}.get(name, name)
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(array.array("I", kernel["spirv"]).tobytes())
        words = [sys.executable, str(Path(__file__).with_name("occupancy.py")), file.name, chip]
        said = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    figures = dict(re.findall(r"^(.+): (\d+)$", said, re.MULTILINE))
    [size] = re.findall(r"@workgroup_size\((\d+)", wgsl)
    tile = kernel["tiles"].get(role, [""])[0]
    return [name, tile, size, *(figures[own] for own in STATISTICS.values())]


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.deadline = options, time.monotonic() + 60 * options.minutes
        self.device: list[str] = [options.device] if options.device else []
        self.wgpu = ["--backend", "wgpu", *(f"--device={index}" for index in self.device)]

    def within(self, share: float, what: str, measure: Callable[[float], T]) -> T | None:
        """Gives `measure` that share of the time left. A failure costs only its own figure."""
        try:
            return measure((1 - share) * time.monotonic() + share * self.deadline)
        except SystemExit as failure:
            print(f"{what} is left out: {str(failure)[-600:]}\n", file=sys.stderr)
            return None

    def loops(self, mode: str, case: Case, until: float) -> list[Any]:
        words = ["benchmark", "--json", mode, "--case", ":".join(map(str, vars(case).values()))]
        return spawn([self.options.binary, *words, *self.wgpu[2:]], until)[2]

    def weights_after(self, words: list[str], until: float) -> "array.array[float]":
        with tempfile.TemporaryDirectory() as folder:
            words = ["train", "--epochs", "1", *words]
            gradrace(self.options.binary, words, out=Path(folder), until=until)
            contents = Path(folder, "model.safetensors").read_bytes()
        return array.array("f", contents[8 + int.from_bytes(contents[:8], "little") :])

    def error_of(self, rule: str, until: float) -> float:
        start, on_cpu, on_gpu = (
            self.weights_after(words, until)
            for words in ([*CPU, "--lr=0"], [*CPU, "--optim", rule], [*self.wgpu, "--optim", rule])
        )
        return math.dist(on_cpu, on_gpu) / math.dist(on_cpu, start)

    def check(self) -> None:
        errors = [self.within(0.1, rule, partial(self.error_of, rule)) for rule in RULES]
        print("## One epoch's distance from the CPU's, over the distance moved\n")
        print_table(RULES, [["" if error is None else f"{error:.1e}" for error in errors]])
        if any(error is None or error > 1e-4 for error in errors):
            sys.exit("The GPU has not been shown to equal the CPU to 1e-4, so nothing is timed.")

    def host(self) -> None:
        rows = []
        for case in (Case("50", 1, 1, 60), Case("50", 5, 24, 10), Case("50", 120, 1, 10)):
            lines = self.within(0.1, f"the host for {case}", partial(self.loops, "host", case))
            for timing in (line["timing"] for line in lines or []):
                counts = [f"{timing[name]:.0f}" for name in ("launches", "submissions")]
                times = [f"{timing['host_ms']:.2f}", f"{timing['host_ms'] / case.runs:.3f}"]
                rows.append([str(case.runs), str(case.seeds), *counts, *times])
        print("## The host's cost, with launches that start no workgroups\n")
        header = ["runs", "seeds", "launches", "submissions", "ms an epoch", "ms a run-epoch"]
        print_table(header, rows)

    def compile(self) -> None:
        rows = []
        for seeds, rates in ((1, 1), (10, 3), (10, 14), (5, 204)):
            case = Case("50", seeds, rates, 1)
            lines = self.within(0.2, f"kernels for {case}", partial(self.loops, "kernels", case))
            for line in lines or []:
                if line["chosen"] or (self.options.every_tile and case.runs == 1):
                    rows.append([f"{case.runs:,}", *kernel_row(line, self.options.chip)])
        print(f"## The main job's kernels, by AMD's compiler for {self.options.chip}\n")
        print_table(["runs", "kernel", "tile", "invocations", *STATISTICS], rows)

    def tiles(self) -> None:
        print("## Each tile in all of a role's products: ms an epoch\n")
        for done, case in enumerate(self.options.cases):
            brief = Case(case.hidden, case.seeds, case.rates, 1 + case.epochs // 10)
            share = 1 / (2 * len(self.options.cases) - done)
            lines = self.within(share, f"tiles for {case}", partial(self.loops, "tiles", brief))
            rows = []
            for role in dict.fromkeys(line["role"] for line in lines or []):
                own = [line for line in lines or [] if line["role"] == role]
                own.sort(key=lambda line: line["timing"]["ms"])
                times = (f"`{line['tile']}` {line['timing']['ms']:.2f}" for line in own)
                rows.append([role, " and ".join(own[0]["chosen"]), ", ".join(times)])
            print_table([str(case), "the rule's choice", "fastest first"], rows)

    def ours(self, case: Case, where: list[str], until: float) -> Timing:
        """The loop is the engine's own on a GPU. On the CPU it is what more epochs add."""
        run = partial(gradrace, self.options.binary, name=f"gradrace {where[1]}", until=until)
        timing = run([*case.words(case.epochs), *where])
        if where != CPU:
            (line,) = self.loops("loop", case, until)
            timing.name += f" ({line['device']})"
            timing.loop = line["timing"]["ms"] * case.epochs / 1e3
        elif case.runs > 1:
            added = timing.process - run([*case.words(1), *where]).process
            timing.loop = added * case.epochs / (case.epochs - 1)
        return timing

    def contenders(self, case: Case) -> dict[str, Callable[[float], Timing]]:
        def of_peer(library: str, variant: str) -> Callable[[float], Timing]:
            flags = [*case.flags(), "--device", self.options.peers_on, "--variant", variant]
            return lambda until: peer(f"gpu_{library}", flags, until)

        precision = "high" if self.options.tf32 else "highest"
        unrolls = (1, 15) if case.runs < 100 and case.hidden == "50" else (3,)
        return {
            "gradrace": partial(self.ours, case, self.wgpu),
            **{f"JAX, unroll {n}": of_peer("jax", f"{precision},{n}") for n in unrolls},
            "PyTorch": of_peer("torch", precision),
            "the CPU": partial(self.ours, case, CPU),
        }

    def convolution(self) -> None:
        """The first epoch compiles, so each side's loop is of the later ones."""

        def ours(where: list[str], until: float) -> Timing:
            words = ["train", *DIGITS.split(), "--epochs", "3", *where]
            timing = gradrace(self.options.binary, words, f"gradrace {where[1]}", until=until)
            timing.loop = sum(line["seconds"] for line in timing.lines[1:-1])
            return timing

        flags = [*DIGITS.split(), "--epochs", "2", "--device", self.options.peers_on]
        contenders = {
            "gradrace": partial(ours, self.wgpu),
            "PyTorch": partial(peer, "torch", [*flags, "--variant", "try compiled"]),
            "the CPU": partial(ours, CPU),
        }
        timings = [self.within(0.15, name, measure) for name, measure in contenders.items()]
        print("## A convolutional network, on burn's kernels\n")
        rows = [[t.name, f"{t.loop / 2:.2f}", f"{t.accuracy:.2%}"] for t in timings if t]
        print_table(["", "s an epoch", "accuracy"], rows)

    def race(self) -> None:
        for done, case in enumerate(self.options.cases):
            share = min(0.6, 1.5 / (len(self.options.cases) - done))
            timings = [
                self.within(share, f"{name} for {case}", measure)
                for name, measure in self.contenders(case).items()
            ]
            rows = [
                [
                    t.name,
                    f"{1e3 * t.loop / case.epochs:.2f}",
                    f"{1e3 * t.loop / case.epochs / case.runs:.3f}",
                    f"{t.loop / timings[0].loop:.2f}" if timings[0] else "",
                    f"{t.process:.2f}",
                    f"{t.accuracy:.2%}",
                ]
                for t in timings
                if t
            ]
            print(f"## {case}, {case.epochs} epochs\n")
            header = ["ms an epoch", "a run-epoch", "÷ gradrace's", "whole process, s", "accuracy"]
            print_table(["", *header], rows)


def main() -> None:
    parts = ["check", "host", "tiles", "convolution", "race", "compile"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {' '.join(parts)}; default: all but the last")
    parser.add_argument("--binary", default="gradrace")
    parser.add_argument("--device", help="the wgpu adapter")
    parser.add_argument("--peers-on", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--tf32", action="store_true", help="let the peers round products' inputs")
    parser.add_argument("--minutes", type=float, default=9.5, help="the most for all parts")
    parser.add_argument("--case", action="append", help="HIDDEN:SEEDS:RATES:EPOCHS, for the usual")
    parser.add_argument("--chip", default="navi21", help="what `compile` compiles for")
    parser.add_argument("--every-tile", action="store_true", help="compile the unchosen tiles too")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    fields = [text.split(":") for text in options.case or []]
    options.cases = [Case(hidden, *map(int, rest)) for hidden, *rest in fields] or CASES
    bench = Bench(options)
    for part in options.parts or parts[:-1]:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
