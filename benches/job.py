"""The job that every peer runs, and how a peer reports on it."""

import argparse
import gzip
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MNIST = Path(__file__).parent.parent / "data"
VAL_SIZE = 10_000

Part = tuple[NDArray[np.float32], NDArray[np.int64]]
Layer = tuple[NDArray[np.float32], NDArray[np.float32]]


@dataclass
class Job:
    """Takes the flags of `gradrace train` that the benchmarks vary."""

    optim: str
    epochs: int
    batch_size: int
    hidden: str
    activation: str
    dropout: float
    clip_norm: float | None
    data: Path
    device: str
    seeds: int
    rates: int
    variant: str | None

    @staticmethod
    def from_arguments() -> "Job":
        parser = argparse.ArgumentParser()
        parser.add_argument("--optim", default="adadelta")
        parser.add_argument("--epochs", type=int, default=60)
        parser.add_argument("--batch-size", type=int, default=256)
        parser.add_argument("--hidden", default="50")
        parser.add_argument("--activation", default="tanh")
        parser.add_argument("--dropout", type=float, default=0, help="for PyTorch only")
        parser.add_argument("--clip-norm", type=float, help="for PyTorch only")
        parser.add_argument("--data", type=Path, default=MNIST)
        parser.add_argument("--device", default="cpu")
        parser.add_argument("--seeds", type=int, default=1)
        parser.add_argument("--rates", type=int, default=1, help="runs for each seed, on a GPU")
        parser.add_argument("--variant", help="default: the fastest in a short trial")
        return Job(**vars(parser.parse_args()))

    def load(self) -> tuple[Part, Part, Part]:
        """Standardised training, validation and test sets."""

        def read(name: str, header: int) -> NDArray[np.uint8]:
            return np.frombuffer(gzip.decompress((self.data / name).read_bytes()), np.uint8)[
                header:
            ]

        def part(prefix: str) -> Part:
            pixels = read(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 784)
            labels = read(f"{prefix}-labels-idx1-ubyte.gz", 8)
            return pixels.astype(np.float32) / np.float32(255), labels.astype(np.int64)

        (images, labels), test = part("train"), part("t10k")
        mean, std = round(float(images.mean()), 4), round(float(images.std()), 4)
        for pixels in images, test[0]:
            pixels -= mean
            pixels /= std
        validation, train = np.split(np.random.default_rng(0).permutation(len(labels)), [VAL_SIZE])
        return (images[train], labels[train]), (images[validation], labels[validation]), test

    def initial_layers(self, seed: int) -> list[Layer]:
        """Each layer's weight [inputs, outputs] and bias, drawn as gradrace draws them."""
        hidden = [] if self.hidden == "none" else [int(width) for width in self.hidden.split(",")]
        widths, random, layers = [784, *hidden, 10], np.random.default_rng(seed), []
        for index, (inputs, outputs) in enumerate(zip(widths, widths[1:], strict=False)):
            default = inputs**-0.5
            bound = (6 / (inputs + outputs)) ** 0.5 if index == 0 else default
            weight = random.uniform(-bound, bound, (inputs, outputs))
            bias = random.uniform(-default, default, outputs)
            layers.append((weight.astype(np.float32), bias.astype(np.float32)))
        return layers

    def stacked_layers(self) -> list[Layer]:
        """The same for all runs, with [seeds, rates] in front."""

        def stacked(of_seeds: list[NDArray[np.float32]]) -> NDArray[np.float32]:
            return np.stack(of_seeds)[:, None].repeat(self.rates, 1)

        by_layer = zip(*map(self.initial_layers, range(self.seeds)), strict=True)
        return [(stacked([w for w, _ in own]), stacked([b for _, b in own])) for own in by_layer]


def learning_rates(count: int) -> list[float]:
    """For Adadelta, as `gradrace benchmark` has them."""
    return [1 - 0.5 * index / count for index in range(count)]


def report(name: str, variant: str, seconds: float, accuracy: float) -> None:
    """`seconds` is the training loop alone: no imports, loading or compiling."""
    print(json.dumps({"name": f"{name} ({variant})", "loop": seconds, "accuracy": accuracy}))
