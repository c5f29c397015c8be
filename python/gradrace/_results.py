"""What the commands leave, and how a notebook shows it."""

import base64
import csv
import html
import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._errors import Error, Row
from ._inputs import Rule

if TYPE_CHECKING:
    import pandas

    from ._torch import Network

# Columns that stay text even where they look like numbers.
_TEXT = {"optim", "name", "parameter", "problem", "hidden", "model", "data"}


def _cell(text: str) -> object:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    return text or None


def _frame(rows: list[Row]) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(rows)


class Picture:
    """An SVG or GIF that a notebook shows as an image, which keeps its styles to itself."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __repr__(self) -> str:
        return f"<Picture {self.path}>"

    def _repr_html_(self) -> str:
        # A GIF has more pixels than it is meant to cover.
        kind, width = ("gif", "720px") if self.path.suffix == ".gif" else ("svg+xml", "100%")
        source = f"data:image/{kind};base64,{base64.b64encode(self.path.read_bytes()).decode()}"
        style = f"max-width:min(100%,{width})"
        return f'<img alt="{html.escape(self.path.stem)}" style="{style}" src="{source}">'


class _Folder:
    """Results in `folder`. One can be given wherever a path is taken."""

    _main_table: str

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()

    def __fspath__(self) -> str:
        return str(self.folder)

    def _file(self, name: str, *endings: str) -> Path:
        files = sorted(path for path in self.folder.iterdir() if path.suffix in endings)
        for path in files:
            if name in (path.stem, path.name):
                return path
        others = ", ".join(path.stem for path in files) or "none"
        raise Error(f"{self.folder} has no {name}{endings[0]}; of that kind it has {others}")

    def table(self, name: str | None = None) -> list[Row]:
        """The rows of the main table, or of a CSV in the folder, such as "steps" or "trials"."""
        with self._file(name or self._main_table, ".csv").open(
            encoding="utf-8", newline=""
        ) as file:
            return [
                {key: text if key in _TEXT else _cell(text) for key, text in row.items()}
                for row in csv.DictReader(file)
            ]

    def frame(self, name: str | None = None) -> "pandas.DataFrame":
        """`table` as a pandas frame."""
        return _frame(self.table(name))

    def picture(self, name: str) -> Picture:
        """A picture in the folder, such as "steps", "trace" or "paths"."""
        return Picture(self._file(name, ".svg", ".gif"))


class Run(_Folder):
    """A run's folder. `metrics` has a dict for each epoch, those before a resume included."""

    _main_table = "metrics"

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        super().__init__(folder)
        self.metrics = self.table()

    def torch(self, best: bool = False) -> "Network":
        """The last epoch's model, or the best on validation, with the input scaling inside."""
        from ._torch import Network

        return Network(self._file("best" if best else "model", ".safetensors")).eval()

    def __repr__(self) -> str:
        last = self.metrics[-1] if self.metrics else {}
        scores = [
            f", {word} accuracy {last[key]:.2%}"
            for word, key in [("validation", "val_accuracy"), ("test", "test_accuracy")]
            if last.get(key) is not None
        ] or [f", {key} {last[key]:.4g}" for key in ("val_loss", "test_loss") if last.get(key)]
        return f"<Run {self.folder.name}: epoch {len(self.metrics)}{''.join(scores)}>"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{self.picture('curves')._repr_html_()}"


class Comparison(_Folder):
    """A comparison's folder. `summary` is its summary.json, and its main table is the ranking."""

    def __init__(self, folder: str | os.PathLike[str], summary: Row | None = None) -> None:
        super().__init__(folder)
        self.summary: Row = summary or json.loads(self._file("summary", ".json").read_bytes())

    @property
    def winner(self) -> str | Rule:
        """The best optimizer as it was tuned, for `optim` or `torch_optimizer`. It may be a tie."""
        stored = self.summary.get("winner")
        if not stored:
            raise Error(
                f"{self.folder} has no winner; `report` it again, or see if every run failed"
            )
        if "rule" not in stored:
            return str(stored["optim"])
        name = re.sub(r"(?is)\.rule(:.*)?$", "", stored["optim"])
        return Rule(stored["rule"], Path(name).name, **stored["optimizer"])

    def table(self, name: str | None = None) -> list[Row]:
        name = name or "ranking"
        return list(self.summary[name]) if name in ("ranking", "overall") else super().table(name)

    def __repr__(self) -> str:
        return f"<Comparison {self.folder.name}: {self.summary['verdict']}>"

    def _repr_html_(self) -> str:
        # The sandbox keeps the page's styles and scripts away from the notebook's.
        page = html.escape(self._file("report", ".html").read_text(encoding="utf-8"))
        return (
            '<div style="height:900px;resize:vertical;overflow:hidden;border:1px solid #ccc">'
            '<iframe title="Optimizers compared" sandbox="allow-scripts" '
            f'style="width:100%;height:100%;border:0" srcdoc="{page}"></iframe></div>'
        )


class Landscape(_Folder):
    """A race's folder. `endings` has a dict for each optimizer, and its main table is the paths."""

    _main_table = "paths"

    def __init__(self, folder: str | os.PathLike[str], title: str, endings: list[Row]) -> None:
        super().__init__(folder)
        self.title = title
        self.endings = endings

    def __repr__(self) -> str:
        losses = ", ".join(f"{ending['optim']} at {ending['loss']:.3g}" for ending in self.endings)
        return f"<Landscape {self.title}: {losses}>"

    def _repr_html_(self) -> str:
        return self.picture("race")._repr_html_()


class Predictions(list[Row]):
    """A dict for each image, with `label` and `probability`."""

    @property
    def labels(self) -> list[int]:
        return [row["label"] for row in self]

    def frame(self) -> "pandas.DataFrame":
        return _frame(self)

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Any) -> str:
            return (
                "<tr>" + "".join(f"<{tag}>{html.escape(str(c))}</{tag}>" for c in cells) + "</tr>"
            )

        shown = self[:10]
        keys = dict.fromkeys(key for row in shown for key in row)
        rows = "".join(line("td", (row.get(key, "") for key in keys)) for row in shown)
        return f"<table>{line('th', keys)}{rows}</table><p>{len(shown)} of {len(self)} answers</p>"
