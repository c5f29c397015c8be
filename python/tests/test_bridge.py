"""Exported optimizers against gradrace's own steps, and `check` against PyTorch's classes."""

import ast
import copy
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import gradrace
from gradrace._bridge import optimizer_class

EXAMPLES = sorted(map(str, (Path(__file__).parents[2] / "examples/rules").glob("*.rule")))
HELP = subprocess.check_output([sys.executable, "-m", "gradrace", "export", "--help"], text=True)
BUILT_IN = re.findall(r"^  (\w+) +lr=", HELP, re.M)
CHANGED = [
    "adam:amsgrad=true,weight_decay=0.1,decoupled_weight_decay=true",
    "lion:weight_decay=0.01,decoupled_weight_decay=true",
    "muon:adjust_lr_fn=match_rms_adamw,ns_steps=3",
    "prodigy:growth_rate=1.1,beta3=0.9,d0=0.001",
    "soap:max_precondition_dim=5,precondition_frequency=3",
    "shampoo:max_precondition_dim=5",
]


def assert_exports(spec, **settings):
    kind = optimizer_class(gradrace.export(spec))
    result = gradrace.check(spec, lambda params: kind(params, **settings))
    assert result, f"{result}\n{gradrace.export(spec)}"


@pytest.mark.parametrize("spec", BUILT_IN + EXAMPLES + CHANGED)
def test_an_export_makes_our_own_steps(spec):
    assert len(BUILT_IN) == 18
    assert_exports(spec)
    nodes = ast.walk(ast.parse(gradrace.export(spec)))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert [ast.unparse(node) for node in imports] == ["import torch"]


def expression(draw, depth):
    leaves = [
        "g",
        "w",
        "m",
        "n",
        "t",
        "lr",
        "b",
        "2",
        "0.5",
        "rows",
        "matrix",
        "hidden_matrix",
        "steps",
        "schedule",
    ]
    forms = """(_ + _); (_ - _); _ * _; _ / (2 + abs(_)); -tanh(_)^2; mean(_); sin(norm(_))
        sum(tanh(_)); max(_, _); min(_, _); where(t > 3, _, _); where(g > 0.1, _, _)
        clamp(_, -1, _); relu(_); row_mean(_); column_mean(_); tensor_max(_); (t % 3 == 0)
        (g < 0 and t > 2); (not matrix); tanh((g + _) @ transpose(w) @ w)
        orthogonal(g + tanh(_) / 9); exp(-abs(_)); sqrt(1 + (_)^2)"""
    if depth == 0:
        return draw.choice(leaves)
    form = draw.choice(re.split(r"[;\n] *", forms))
    return re.sub(r"\b_\b", lambda _: expression(draw, draw.randrange(depth)), form)


@pytest.mark.parametrize("seed", range(30))
def test_a_random_rule_exports(seed):
    draw = random.Random(seed)
    a, b, c, d, e = (expression(draw, 3) for _ in range(5))
    condition = draw.choice(["t % 2", "matrix", "b > 1 or rows > 4", "not hidden_matrix"])
    rule = f"""settings b = 1
        state m, n
        if {condition}
          u = {a}
          n = tanh({b}) / 9
        else
          u = {c}
        end
        m = tanh({d}) / 9
        w -= lr / 9 * tanh(u + model_sum(tanh({e})) / 200)"""
    assert_exports(rule, **({"steps": 200} if "steps" in rule else {}))


def test_names_and_comments_stay_names_and_text(tmp_path):
    path = tmp_path / 'import os"""\\ $(x).rule'
    text = """# \"\"\"; raise SystemExit \\
        settings lambda = 0.5, β₁ = 0.9, p = 2, warmup = 0
        state step, m̂, old
        m̂ = β₁*m̂ + g  # \x0c raise SystemExit
        step = step + lambda * (w - old)
        old = w
        torch = lr * min(1, t / warmup)
        w -= torch * (m̂ + p * step / 99)"""
    path.write_text(text)
    assert_exports(path)
    assert "m_hat = β1 * m_hat + g" in gradrace.export(path)


@pytest.mark.parametrize("spec", ["soap", "normuon", "prodigy", "schedulefree"])
def test_groups_schedulers_and_state_dicts_work_on_a_convolutional_model(spec):
    def train(model, state=None):
        layers = [model[0].parameters(), model[2].parameters()]
        optimizer = gradrace.torch_optimizer(spec, [{"params": own} for own in layers])
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.95)
        if state:
            optimizer.load_state_dict(state)
        for _ in range(12):
            optimizer.zero_grad()
            loss = model(x).square().mean()
            loss.backward()
            optimizer.step()
            scheduler.step()
        return optimizer, loss.item()

    torch.manual_seed(0)
    x, nn = torch.randn(16, 2, 4, 4), torch.nn
    model = nn.Sequential(nn.Conv2d(2, 3, 3), nn.Flatten(), nn.Linear(12, 2))
    before = model(x).square().mean().item()
    first, loss = train(model)
    assert loss < before
    twin, saved = copy.deepcopy(model), copy.deepcopy(first.state_dict())
    train(twin, saved)
    for _ in range(12):
        first.zero_grad()
        model(x).square().mean().backward()
        first.step()
        for group in first.param_groups:
            group["lr"] *= 0.95
    assert all(map(torch.equal, model.parameters(), twin.parameters()))


def test_every_tensor_stays_on_its_parameters_device():
    for spec in ["adam", "normuon", "adafactor", "nadam", "prodigy"]:
        parameters = [nn_meta(3, 2), nn_meta(3), nn_meta(2, 3)]
        optimizer = gradrace.torch_optimizer(spec, parameters)
        optimizer.step()
        states = [own for state in optimizer.state.values() for own in state.values()]
        assert {own.device.type for own in states if torch.is_tensor(own)} == {"meta"}


def nn_meta(*shape):
    parameter = torch.nn.Parameter(torch.empty(shape, device="meta"))
    parameter.grad = torch.empty_like(parameter)
    return parameter


def test_check_tells_pytorchs_classes_apart():
    assert gradrace.check("adadelta", torch.optim.Adadelta)
    assert gradrace.check("nadam", torch.optim.NAdam)
    assert gradrace.check("adafactor", lambda p: torch.optim.Adafactor(p, eps=(1.1920929e-7, 1e-3)))
    wrong = gradrace.check("adam", lambda params: torch.optim.Adam(params, eps=1e-7))
    assert not wrong and wrong.difference["step"] == 1
    assert gradrace.check("adam", EXAMPLES[1]) and not gradrace.check("adam", "adamw")
    with pytest.raises(gradrace.Error, match="line 1"):
        gradrace.check("adam", "w -= q")


def test_a_comparisons_winner_comes_with_its_tuned_settings(small):
    rule = gradrace.Rule("settings lr = 1e-9\nw -= lr*g", name="plain")
    comparison = gradrace.compare(**small, optim=[rule, "sgd:lr=1e-9"], tune="lr", seeds=2)
    best = comparison.summary["tuning"][[0, 1][comparison.table()[0]["name"] != "plain"]]
    for source in comparison, comparison.winner:
        lr = gradrace.torch_optimizer(source, [torch.zeros(1)]).defaults["lr"]
        assert lr > 1e-4 and f"lr={lr:g}" in best["winner"]
