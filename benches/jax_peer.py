"""The job in JAX: one compiled function an epoch, which scans the batches and then evaluates."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from job import Job, report

Tree = Any
TRIAL_EPOCHS = 3


def optimizer_named(name: str) -> Any:
    return {
        "adadelta": optax.adadelta(1.0),
        "adagrad": optax.adagrad(0.01, initial_accumulator_value=0.0, eps=1e-20),
        "adam": optax.adam(0.001),
    }[name]


def forward(job: Job, layers: Tree, x: Array, key: Array | None) -> Array:
    """As in torch_peer.py, the activation waits for pooling."""
    parameters, is_linear = iter(layers), False
    x = x if job.layers[0][0] == "dense" else x.reshape(-1, 28, 28, 1)
    for index, (kind, number, kernel) in enumerate(job.layers):
        if kind == "pool":
            n, side = int(number), x.shape[1] // int(number)
            x = x[:, : n * side, : n * side].reshape(len(x), side, n, side, n, -1).max((2, 4))
            continue
        x, is_linear = getattr(jax.nn, job.activation)(x) if is_linear else x, kind != "drop"
        if is_linear:
            weight, bias = next(parameters)
            how, order = "SAME" if kind == "same" else "VALID", ("NHWC", "HWIO", "NHWC")
            if kernel:
                x = jax.lax.conv_general_dilated(x, weight, (1, 1), how, None, None, order) + bias
            else:
                x = x.reshape(len(x), -1) @ weight + bias
        elif key is not None:
            kept = jax.random.bernoulli(jax.random.fold_in(key, index), 1 - number, x.shape)
            x = jnp.where(kept, x / (1 - number), 0)
    return x


def epoch_function(job: Job, optimizer: Any, variant: str) -> Callable[..., Tree]:
    def scores(layers: Tree, images: Array, labels: Array, key: Array | None = None) -> Tree:
        x, (mean, std) = forward(job, layers, images, key), job.scale
        if job.task == "classify":
            loss = -(jax.nn.log_softmax(x) * jax.nn.one_hot(labels, 10)).sum(1).mean()
        else:
            loss = optax.sigmoid_binary_cross_entropy(x, images * std + mean).sum(1).mean()
        return loss, (x.argmax(1) == labels).mean()

    def step(carry: Tree, rows: Array, train: Tree) -> Tree:
        layers, state = carry
        batch = (array.at[rows].get(mode="promise_in_bounds") for array in train)
        key = jax.random.key(rows[0], impl="rbg")
        (loss, _), grads = jax.value_and_grad(scores, has_aux=True)(layers, *batch, key)
        updates, state = optimizer.update(grads, state, layers)
        return (jax.tree.map(jnp.add, layers, updates), state), loss * len(rows)

    def epoch(carry: Tree, order: Array, data: Tree) -> Tree:
        train, *held_out = data
        whole, unroll = len(order) // job.batch_size * job.batch_size, variant == "scan unrolled"
        batches, own = order[:whole].reshape(-1, job.batch_size), partial(step, train=train)
        carry, losses = jax.lax.scan(own, carry, batches, unroll=4 if unroll else 1)
        carry, last = own(carry, order[whole:]) if whole < len(order) else (carry, 0)
        return carry, (losses.sum() + last, [scores(carry[0], *part) for part in held_out])

    one_step, one_score = jax.jit(step, donate_argnums=0), jax.jit(scores)

    def step_by_step(carry: Tree, order: Array, data: Tree) -> Tree:
        (train, *held_out), size, totals = data, job.scored_at_once, []
        for start in range(0, len(order) if job.epochs else 0, job.batch_size):
            carry, _ = one_step(carry, order[start : start + job.batch_size], train)
        for x, y in ([np.asarray(array) for array in part] for part in held_out):
            starts = range(0, len(y), size)
            parts = [one_score(carry[0], x[at : at + size], y[at : at + size]) for at in starts]
            totals.append(np.mean(parts, 0))
        return carry, (0, totals)

    if variant == "a call a step":
        return step_by_step
    together = variant == "vmap over seeds"
    return jax.jit(jax.vmap(epoch, (0, 0, None)) if together else epoch, donate_argnums=0)


def runner(job: Job, name: str, data: Tree, variant: str) -> Callable[[int], tuple[float, float]]:
    """Compiles, and gives a function from a number of epochs to seconds and test accuracy."""
    optimizer, together = optimizer_named(name), variant == "vmap over seeds"
    compiled = epoch_function(job, optimizer, variant)
    random, count = np.random.default_rng(0), len(data[0][1])

    def run(epochs: int) -> tuple[float, float]:
        layers = [jax.tree.map(jnp.array, job.initial_layers(seed)) for seed in range(job.seeds)]
        carries = [(own, optimizer.init(own)) for own in layers]
        if together:
            carries = [jax.tree.map(lambda *arrays: jnp.stack(arrays), *carries)]
        started = time.perf_counter()
        for carry in carries:
            for _ in range(epochs):
                orders = [random.permutation(count) for _ in range(job.seeds if together else 1)]
                order = np.array(orders if together else orders[0], np.int32)
                carry, scores = compiled(carry, order, data)
        accuracy = float(jax.block_until_ready(scores)[1][-1][1].mean())
        return (time.perf_counter() - started) / job.share, accuracy

    run(1)
    return run


def main() -> None:
    job = Job.from_arguments()
    jax.config.update("jax_default_device", jax.devices("cpu")[0])
    # Not TF32: every peer computes in f32.
    jax.config.update("jax_default_matmul_precision", "highest")
    data = jax.device_put(job.load())
    variants = ["scan", "scan unrolled"] + (["vmap over seeds"] if job.seeds > 1 else [])
    # XLA's convolutions are many times slower inside a scan.
    if "conv" in job.model or job.epochs == 0:
        variants = ["a call a step"]
    seconds, accuracy, chosen = 0.0, 0.0, set()
    for name in job.optim.split(","):
        runs = {variant: runner(job, name, data, variant) for variant in variants}
        variant = variants[0]
        if len(runs) > 1:
            variant = min((run(TRIAL_EPOCHS), v) for v, run in runs.items())[1]
        more, accuracy = runs[variant](job.epochs or 1)
        seconds += more
        chosen.add(variant)
    report(f"JAX {jax.__version__}", ", ".join(sorted(chosen)), seconds, accuracy)


if __name__ == "__main__":
    main()
