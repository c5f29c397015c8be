"""The job in PyTorch, with resident tensors and batched evaluation."""

import time
from collections.abc import Callable
from typing import Any

import torch
from job import Job, report
from prodigyopt import Prodigy
from torch import Tensor
from torch.nn import functional
from torch_matrices import Shampoo, adafactor, normuon, soap
from torch_muon import Muon

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": torch.tanh,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
}
OPTIMIZERS: dict[str, tuple[Any, dict[str, float]]] = {
    "sgd": (torch.optim.SGD, {"lr": 0.1}),
    "adagrad": (torch.optim.Adagrad, {}),
    "adadelta": (torch.optim.Adadelta, {}),
    "adam": (torch.optim.Adam, {}),
    "muon": (Muon, {}),
    "normuon": (normuon, {}),
    "adafactor": (adafactor, {}),
    "shampoo": (Shampoo, {}),
    "soap": (soap, {}),
    "prodigy": (lambda parameters, **_: Prodigy(parameters), {}),
}
TRIAL_SECONDS = 0.5


class Trainer:
    """`variant` is how the optimizer runs: loop, foreach or fused. `compiled` is for the model."""

    def __init__(self, job: Job, data: list[list[Tensor]], variant: str, compiled: bool) -> None:
        def parameter(array: Any) -> Tensor:
            own = torch.tensor(array, device=job.device)
            if own.ndim == 4:
                own = own.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
            return own.requires_grad_()

        self.job, self.kinds, (self.train, *self.held_out) = job, job.layers, data
        self.layers = [[parameter(array) for array in layer] for layer in job.initial_layers(0)]
        self.run = torch.compile(self.forward, dynamic=False) if compiled else self.forward
        kind, settings = OPTIMIZERS[job.optim]
        flags = {"foreach": False} if variant == "loop" else {variant: True}
        self.parameters = [p for layer in self.layers for p in layer]
        self.optimizer = kind(self.parameters, **settings, **flags)
        self.loss_sum = torch.zeros((), device=job.device)

    def forward(self, x: Tensor) -> Tensor:
        """For speed, images keep their channels last, and the activation comes after pooling."""
        layers, is_linear, learns = iter(self.layers), False, torch.is_grad_enabled()
        if self.kinds[0][0] != "dense":
            x = x.view(-1, 28, 28, 1).permute(0, 3, 1, 2)
        for kind, number, kernel in self.kinds:
            if kind == "pool":
                x = functional.max_pool2d(x, int(number))
                continue
            if is_linear:
                x = ACTIVATIONS[self.job.activation](x)
                x = functional.dropout(x, self.job.dropout) if self.job.dropout and learns else x
            is_linear = kind != "drop"
            if not is_linear:
                x = functional.dropout(x, number, learns)
                continue
            weight, bias = next(layers)
            if kernel:
                x = functional.conv2d(x, weight, bias, padding=kernel // 2 * (kind == "same"))
            else:
                x = torch.addmm(bias, x.permute(0, 2, 3, 1).flatten(1) if x.ndim > 2 else x, weight)
        return x

    def loss(self, logits: Tensor, images: Tensor, labels: Tensor) -> Tensor:
        if self.job.task == "classify":
            return functional.cross_entropy(logits, labels)
        mean, std = self.job.scale
        return 784 * functional.binary_cross_entropy_with_logits(logits, images * std + mean)

    def step(self, rows: Tensor) -> None:
        images, labels = (tensor.index_select(0, rows) for tensor in self.train)
        self.optimizer.zero_grad()
        loss = self.loss(self.run(images), images, labels)
        torch.autograd.backward(loss)
        if self.job.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.job.clip_norm, foreach=True)
        self.optimizer.step()
        self.loss_sum.add_(loss.detach(), alpha=len(rows))

    def batches(self) -> list[Tensor]:
        order = torch.randperm(len(self.train[1]), device=self.job.device)
        return list(torch.split(order, self.job.batch_size))

    def score(self) -> float:
        with torch.inference_mode():
            scores = [self.loss_sum]
            for images, labels in self.held_out:
                parts = [self.run(part) for part in torch.split(images, self.job.scored_at_once)]
                logits = torch.cat(parts) if len(parts) > 1 else parts[0]
                scores += [self.loss(logits, images, labels)]
                scores += [(logits.argmax(1) == labels).float().mean()]
            return float(torch.stack(scores).tolist()[-1])

    def epoch(self) -> float:
        self.loss_sum.zero_()
        for rows in self.batches() if self.job.epochs else []:
            self.step(rows)
        return self.score()

    def seconds_per_step(self) -> float:
        rows = self.batches()[0]
        step = (lambda: self.step(rows)) if self.job.epochs else self.score
        step()
        started, steps = time.perf_counter(), 0
        while time.perf_counter() - started < TRIAL_SECONDS:
            step()
            steps += 1
        self.loss_sum.item()
        return (time.perf_counter() - started) / steps


def main() -> None:
    job = Job.from_arguments()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    data = [[torch.from_numpy(array).to(job.device) for array in part] for part in job.load()]

    def trainer(variant: str, threads: int, compiled: bool) -> Trainer:
        torch.set_num_threads(threads)
        return Trainer(job, data, variant, compiled)

    def fastest(choices: list[tuple[str, int, bool]]) -> tuple[str, int, bool]:
        return min(choices, key=lambda choice: trainer(*choice).seconds_per_step())

    variants = ["loop", "foreach"] + (["fused"] if job.optim != "adadelta" else [])
    has_convolution, cores = "conv" in job.model, torch.get_num_threads()
    threads = {cores} if has_convolution else {1, cores}
    choices = [(own, n, False) for own in variants[: 3 if job.epochs else 1] for n in threads]
    best = fastest(choices)
    if job.variant == "try compiled":
        best = fastest([best, (*best[:2], True)])
    if best[2] or job.share < 1 or job.device != "cpu":
        trainer(*best).epoch()
    own, started = trainer(*best), time.perf_counter()
    accuracies = [own.epoch() for _ in range(job.epochs or 1)]
    seconds = (time.perf_counter() - started) / job.share
    detail = f"{best[0]}, {best[1]} threads{', compiled' * best[2]}"
    report(f"PyTorch {torch.__version__.split('+')[0]}", detail, seconds, accuracies[-1])


if __name__ == "__main__":
    main()
