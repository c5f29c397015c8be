"""The job that every peer runs, and how a peer reports on it."""

import argparse
import gzip
import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MNIST = Path(__file__).parent.parent / "data"

Part = tuple[NDArray[np.float32], NDArray[np.int64]]
Layer = tuple[NDArray[np.float32], NDArray[np.float32]]


@dataclass
class Job:
    """Takes the flags of `gradrace train` that the benchmarks vary."""

    optim: str
    epochs: int
    batch_size: int
    model: str
    task: str
    val_size: int
    share: float
    activation: str
    dropout: float
    clip_norm: float | None
    data: Path
    device: str
    seeds: int
    rates: int
    variant: str | None
    scale: tuple[float, float] = (0, 1)

    @staticmethod
    def from_arguments() -> "Job":
        parser = argparse.ArgumentParser()
        parser.add_argument("--optim", default="adadelta")
        parser.add_argument("--epochs", type=int, default=60, help="with 0, it only scores")
        parser.add_argument("--batch-size", type=int, default=256)
        parser.add_argument("--model", "--hidden", default="50")
        parser.add_argument("--task", default="classify")
        parser.add_argument("--val-size", type=int, default=10_000)
        parser.add_argument("--share", type=float, default=1, help="of the images, to time on")
        parser.add_argument("--activation", default="tanh")
        parser.add_argument("--dropout", type=float, default=0, help="for PyTorch only")
        parser.add_argument("--clip-norm", type=float, help="for PyTorch only")
        parser.add_argument("--data", type=Path, default=MNIST)
        parser.add_argument("--device", default="cpu")
        parser.add_argument("--seeds", type=int, default=1)
        parser.add_argument("--rates", type=int, default=1, help="runs for each seed, on a GPU")
        parser.add_argument("--variant", help="default: the fastest in a short trial")
        return Job(**vars(parser.parse_args()))

    def load(self) -> list[Part]:
        """Standardised training, validation and test sets, but for any that is not used."""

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
        self.scale = (mean, std)
        order = np.random.default_rng(0).permutation(len(labels))
        validation, train = np.split(order, [self.val_size])
        parts = [(images[train], labels[train]), (images[validation], labels[validation]), test]
        if self.epochs == 0:
            return [parts[0], test]
        counts = [round(self.share * len(y)) for _, y in parts]
        return [(x[:n], y[:n]) for (x, y), n in zip(parts, counts, strict=True) if n]

    @property
    def layers(self) -> list[tuple[str, float, int]]:
        """Each one's kind (conv, same, pool, drop or dense), its number, and any kernel's side."""
        layers = []
        for word in re.split("[-,]", self.model) if self.model != "none" else []:
            [(kind, number, side, same)] = re.findall(r"^([a-z]*)([\d.]+)x?(\d*)(same)?$", word)
            layers.append((same or kind or "dense", float(number), int(side or 0)))
        return [*layers, ("dense", 784 if self.task == "autoencoder" else 10, 0)]

    def initial_layers(self, seed: int) -> list[Layer]:
        """Each layer's weight and bias, drawn as gradrace draws them.

        A dense weight is [inputs, outputs], and a convolution's [side, side, inputs, outputs].
        """
        random, layers, channels, side = np.random.default_rng(seed), list[Layer](), 1, 28
        for kind, number, kernel in self.layers:
            if kind in ("pool", "drop"):
                side //= int(number) if kind == "pool" else 1
                continue
            shape = (kernel, kernel, channels) if kernel else (channels * side * side,)
            inputs, channels = int(np.prod(shape)), int(number)
            side = {"dense": 1, "same": side, "conv": side + 1 - kernel}[kind]
            default = inputs**-0.5
            bound = default if layers or kernel else (6 / (inputs + channels)) ** 0.5
            weight = random.uniform(-bound, bound, (*shape, channels))
            bias = random.uniform(-default, default, channels)
            layers.append((weight.astype(np.float32), bias.astype(np.float32)))
        return layers

    @property
    def scored_at_once(self) -> int:
        """Convolutions are fastest on as many images as stay in the cache."""
        return 100 if "conv" in self.model else 10_000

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
