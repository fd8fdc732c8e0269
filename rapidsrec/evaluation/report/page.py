"""A report as data, and its rendering by the template `page.html`, which escapes all text."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from rapidsrec.evaluation.report.svg import bars
from rapidsrec.io.course import TRAIN
from rapidsrec.ops.memory import GIB
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.versions import installed_versions

# Every report that rapidsrec has written holds both of these.
_MARKS = (b"default-src 'none'; style-src 'unsafe-inline'", b"<h2>To repeat this</h2>")


class Table(NamedTuple):
    heads: Sequence[str]
    rows: Sequence[Sequence[object]]


class Section(NamedTuple):
    title: str
    blocks: Sequence[Table | Markup]  # tables and charts, side by side
    note: str = ""
    table: Table | None = None  # a wide one, above them


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


@cache
def _template() -> jinja2.Template:
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters["cell"] = cell
    return pages.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))


def _stages_section(stages: list[dict[str, Any]]) -> Section:
    seconds = {stage["name"]: stage["seconds"] for stage in stages[:-1]}
    rows = [
        [
            stage["name"],
            f"{stage['seconds']:.2f}",
            *(f"{stage[f'peak_{place}_bytes'] / GIB:.2f}" for place in ("host", "gpu")),
            stage["engine"],
        ]
        for stage in stages
    ]
    table = Table(["Stage", "Seconds", "Host GiB", "GPU GiB", "Engine"], rows)
    return Section("Time and memory", [bars("Seconds by stage", seconds, ".2f"), table])


@dataclass(frozen=True)
class Report:
    subject: str
    recipe: Recipe
    source: Path | str  # of the interactions
    inputs: Mapping[Path, str]  # the hash of each input file
    headline: Mapping[str, object]
    sections: Sequence[Section]

    def _title(self) -> str:
        if not isinstance(self.source, Path):
            return self.subject.capitalize()
        is_course = self.source.name.lower().startswith(TRAIN)
        named = self.source.absolute().parent.resolve() if is_course else self.source
        return f"{named.name}: {self.subject}"

    def as_html(self, context: Context) -> str:
        """With the stages that `context` has timed so far."""
        stages, device = context.progress.summary(), context.backend.name
        versions = {"device": device, "Python": platform.python_version()} | installed_versions()
        files = [(path.name, digest) for path, digest in self.inputs.items()]
        repeat = Section(
            "To repeat this",
            [
                Table(["File", "XXH3-128"], files),
                Table(["Part", "Version"], list(versions.items())),
            ],
            "Save the recipe below as a .toml file, and pass it as --recipe. It holds the seed.",
        )
        return _template().render(
            title=self._title(),
            headline={**self.headline, "seconds": f"{stages[-1]['seconds']:.1f}"},
            sections=[*self.sections, _stages_section(stages), repeat],
            recipe=self.recipe.as_toml(),
        )


def report_path(folder: Path) -> Path:
    """`report.html`, unless something else has written a file of that name."""
    path = folder / "report.html"
    if path.exists() and not (path.is_file() and all(m in path.read_bytes() for m in _MARKS)):
        return folder / "rapidsrec-report.html"
    return path
