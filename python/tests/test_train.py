import inspect
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy
import pandas
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch.utils.data import DataLoader, SubsetRandomSampler, TensorDataset

import gradrace

Job = dict[str, Any]
Arrays = tuple[Any, ...]


def weights(run: gradrace.Run) -> list[Any]:
    return [tensor.tolist() for tensor in run.torch().parameters()]


@pytest.mark.filterwarnings("ignore:.*chance")
def test_keywords_give_the_run_that_flags_give(small: Job, arrays: Arrays) -> None:
    numpy.savez("set.npz", x_train=arrays[0], y_train=arrays[1], x_test=arrays[2], y_test=arrays[3])
    line = (
        "train --data set.npz --epochs 3 --batch-size 20 --backend cpu --out typed "
        "--optim adam --hidden 7,5 --lr 0.01 --mean -0.5 --no-shuffle"
    )
    subprocess.run([sys.executable, "-m", "gradrace", *line.split()], check=True)
    run = gradrace.train(
        **small,
        out=Path("-odd name"),
        optim="adam",
        hidden=numpy.array([7, 5]),
        lr=numpy.float64(0.01),
        mean=-0.5,
        shuffle=False,
        trace=False,
        init=None,
    )
    assert run.folder == Path("-odd name").absolute()
    assert weights(run) == weights(gradrace.Run("typed"))
    assert [epoch["epoch"] for epoch in run.metrics] == [1, 2, 3]
    assert run.frame()["test_accuracy"].dtype == float


def test_every_form_of_the_same_pixels_gives_the_same_run(small: Job, arrays: Arrays) -> None:
    x, y, x_test, y_test = arrays
    dataset = TensorDataset(torch.tensor((x[:, None] - 40.0) / 70), torch.tensor(y))
    forms = [
        (x, y),
        ((x, y), (x_test, y_test)),
        {"images": x, "labels": y},
        (x.tolist(), y.tolist()),
        (numpy.asfortranarray(x / 255), y.astype(str)),
        (torch.tensor(x[:, None] / 255, requires_grad=True), torch.tensor(y)),
        (pandas.DataFrame(x.reshape(-1, 64), dtype="Int64"), pandas.Series(y, dtype="category")),
        (x, x_test, y, y_test),
        pandas.DataFrame(x.reshape(-1, 64)).assign(label=y),
        pandas.DataFrame(x.reshape(-1, 64)).add_prefix("p").assign(kind=[f"c{own}" for own in y]),
        dataset,
        DataLoader(dataset, batch_size=7, shuffle=True, drop_last=True),
        DataLoader(dataset + dataset, sampler=SubsetRandomSampler(range(len(y)))),
        (dataset, TensorDataset(torch.tensor(x_test), torch.tensor(y_test))),
    ]
    expected = gradrace.train(**small)
    for data in forms:
        assert weights(gradrace.train(**Job(small, data=data))) == weights(expected)
    apart = gradrace.train(**Job(small, data=(x, y)), test_data=(x_test, y_test))
    assert apart.metrics[-1]["test_loss"] == expected.metrics[-1]["test_loss"]


def test_arrays_are_kept_once_and_a_run_resumes_from_another_folder(
    small: Job, monkeypatch: pytest.MonkeyPatch
) -> None:
    whole = gradrace.train(**Job(small, epochs=5), out="runs/whole")
    begun = gradrace.train(**small, out="runs/begun")
    assert len(list(Path("runs/.gradrace-inputs").iterdir())) == 1
    monkeypatch.chdir(whole.folder)
    resumed = gradrace.train(resume=begun, epochs=5)
    assert len(resumed.metrics) == 5
    assert weights(resumed) == weights(whole)


@pytest.mark.filterwarnings("ignore:.*no effect")
def test_a_rule_as_text_trains_as_the_built_in_one(small: Job) -> None:
    expected = weights(gradrace.train(**small, optim="sgd:lr=0.125"))
    for rule in [
        "settings lr = 0.125\nw = w - lr*g",
        "w -= 0.125*g",
        gradrace.Rule("w -= lr*g", name="plain", lr=0.125),
    ]:
        assert weights(gradrace.train(**small, optim=rule)) == expected


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"epochs": "many"}, "invalid value 'many' for '--epochs"),
        ({"optim": "adamm"}, "adamm"),
        ({"optim": []}, "--optim"),
        ({"optim": "state m\nw -= beta3*g"}, "line 2: `beta3`"),
        ({"data": "absent.npz"}, "absent.npz"),
        ({"data": numpy.zeros((4, 8, 8))}, "no labels"),
        ({"data": (numpy.zeros((2, 8, 8)), ["cat", "dog"])}, "arrays of numbers"),
        ({"data": (numpy.zeros((0, 8, 8)), [])}, "no images"),
    ],
)
def test_mistakes_raise_the_commands_message(keywords: Job, message: str) -> None:
    with pytest.raises(gradrace.Error, match=message):
        gradrace.train(**keywords)


def test_a_diverged_run_raises_and_names_its_folder(small: Job) -> None:
    with pytest.raises(gradrace.Error, match="stopped being finite") as caught:
        gradrace.train(**small, optim="sgd:lr=1e30", activation="relu")
    assert caught.value.status == 1
    record = Path(caught.value.printed[-1]["folder"], "run.json")
    assert json.loads(record.read_text())["status"] == "diverged"


def test_quiet_keeps_only_the_warnings(
    small: Job, arrays: Arrays, capfd: pytest.CaptureFixture[str]
) -> None:
    with pytest.warns(UserWarning, match="have no training image") as caught:
        gradrace.train(**Job(small, data=(arrays[0], arrays[1] * 2)), quiet=True)
    assert caught[0].filename == __file__
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "function",
    [
        gradrace.train,
        gradrace.compare,
        gradrace.report,
        gradrace.landscape,
        gradrace.evaluate,
        gradrace.predict,
    ],
)
def test_each_flag_is_a_keyword(function: Any) -> None:
    command = [sys.executable, "-m", "gradrace", function.__name__.replace("uate", ""), "--help"]
    flags = re.findall(r"^ +--(?:no-)?([\w-]+)", subprocess.check_output(command, text=True), re.M)
    wanted = {flag.replace("-", "_") for flag in flags} - {"json", "csv", "plan", "lines"}
    assert wanted <= set(inspect.signature(function).parameters)


def test_scikit_learns_digits_train_whole_and_split() -> None:
    digits = load_digits()
    split = train_test_split(digits.data, digits.target, random_state=0)
    for data, score in [(digits, "val_accuracy"), (split, "test_accuracy")]:
        assert gradrace.train(data=data, epochs=20, batch_size=32).metrics[-1][score] > 0.9


def test_the_built_in_arrays_and_their_pictures_get_the_same_answers() -> None:
    from PIL import Image

    x, y, x_test, y_test = gradrace.mnist()
    assert (x.shape, list(y[:3]), list(y_test[:3])) == ((60000, 28, 28), [5, 0, 4], [7, 2, 1])
    pictures = [Image.fromarray(image) for image in x[:300]]

    class Pictures(torch.utils.data.Dataset[Any]):
        """As torchvision's sets are with no transform."""

        def __len__(self) -> int:
            return 300

        def __getitem__(self, row: int) -> tuple[Any, int]:
            return pictures[row], int(y[row])

    run = gradrace.train(data=Pictures(), epochs=3, batch_size=20)
    assert weights(run) == weights(gradrace.train(data=(x[:300], y[:300]), epochs=3, batch_size=20))
    labels = gradrace.predict(run, x[:300]).labels
    assert gradrace.predict(run, Pictures()).labels == labels
    assert gradrace.predict(run, pictures[:9]).labels == labels[:9]
    assert gradrace.predict(run, pictures[0].convert("RGB")).labels == labels[:1]


@pytest.mark.filterwarnings("ignore:.*chance")
@pytest.mark.parametrize("task", ["classify", "autoencoder"])
def test_a_convolution_in_pytorch_has_the_logged_loss(
    small: Job, arrays: Arrays, task: Any
) -> None:
    run = gradrace.train(**small, model="conv3x3-pool2-drop0.1-6", task=task)
    x, y = torch.tensor(arrays[2]), torch.tensor(arrays[3]).long()
    logits, losses = run.torch()(x), torch.nn.functional
    if task == "classify":
        loss = losses.cross_entropy(logits, y)
    else:
        loss = 64 * losses.binary_cross_entropy_with_logits(logits.flatten(1), x.flatten(1) / 255)
    assert loss.item() == pytest.approx(run.metrics[-1]["test_loss"], rel=1e-4)
