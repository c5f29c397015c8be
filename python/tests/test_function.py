import runpy
from pathlib import Path

import pytest
import torch

import gradrace

SMALL = {"optim": ["adam", "sgd"], "seeds": 3, "quiet": True}


def line(slope, calls, raises_at=None):
    def fit(optimizer, seed):
        calls.append(seed)
        if len(calls) == raises_at:
            raise ZeroDivisionError("mine")
        weight = torch.nn.Parameter(torch.randn(3))
        rule = optimizer([weight])
        for _ in range(4):
            rule.zero_grad()
            ((weight - slope) ** 2).sum().backward()
            rule.step()
            loss = ((weight - slope) ** 2).sum()
            yield {"train_loss": loss, "val_loss": loss, "test_loss": 2 * loss}

    return fit


def test_a_function_is_tuned_and_compared_on_paired_seeds():
    calls = []
    found = gradrace.compare(problem=line(5, calls), tune="lr", **SMALL)
    best = found.table()[0]
    assert best["name"] == "sgd" and best["score"] < 0.1 and found.summary["metric"] == "loss"
    assert {seed for seed in calls if seed < 1000} == {0, 1, 2}
    assert "your function fit, for 4 epochs" in (found.folder / "report.html").read_text()
    assert gradrace.report(found, quiet=True).summary["verdict"] == found.summary["verdict"]
    weight = torch.nn.Parameter(torch.zeros(1))
    assert 0.3 < gradrace.torch_optimizer(found.winner, [weight]).defaults["lr"] < 0.7


def test_an_exception_loses_no_run_and_a_changed_function_is_never_mixed_in():
    calls = []
    function = line(5, calls, raises_at=4)
    with pytest.raises(ZeroDivisionError, match="mine"):
        gradrace.compare(problem=function, out="c", **SMALL)
    gradrace.compare(problem=function, out="c", quiet=True)
    assert len(calls) == 7
    with pytest.raises(gradrace.Error, match="has changed.*slope"):
        gradrace.compare(problem=line(6, []), out="c", seeds=4, quiet=True)
    with pytest.warns(UserWarning, match="repeats a stored run"):
        grown = gradrace.compare(problem=line(5, []), out="c", seeds=4, quiet=True)
    assert grown.table()[0]["seeds"] == 4
    with pytest.raises(gradrace.Error, match="Python function"):
        gradrace.compare(out="c", quiet=True)


def test_a_loss_that_is_not_finite_is_a_failed_run_and_ranks_last():
    found = gradrace.compare(problem=line(5, []), optim=["sgd:lr=1e30", "sgd"], seeds=3, quiet=True)
    sound, failed = found.table()
    assert (failed["optim"], failed["failed"]) == ("sgd:lr=1e30", 3)
    assert sound["score"] < failed["score"] < 1000


@pytest.mark.parametrize(
    ("epochs", "keywords", "message"),
    [
        ([], {}, "no epoch"),
        ({"train_loss": 1}, {}, "must yield"),
        ([{"train_loss": 1}], {}, "val_loss"),
        ([{"train_loss": 1, "val_loss": -1}], {}, "below 0"),
        ([{"train_loss": 1, "val_accuracy": 97}], {"metric": "accuracy"}, "fractions"),
        ([], {"batch_size": 8}, "inside your function"),
    ],
)
def test_mistakes_name_their_cause(epochs, keywords, message):
    with pytest.raises(gradrace.Error, match=message):
        gradrace.compare(problem=lambda optimizer, seed: epochs, **SMALL, **keywords)


def test_the_example_transformer_learns():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/transformer.py"))
    optim = ["adamw", "muon"]
    found = gradrace.compare(problem=example["transformer"], optim=optim, seeds=2, epochs=2)
    assert all(row["score"] < 3.5 for row in found.table())
