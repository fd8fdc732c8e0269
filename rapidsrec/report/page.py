"""The frame of a report, and the sections that every report has. Helpers take text, give HTML."""

import platform
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from rapidsrec.data.course import Course
from rapidsrec.memory import GIB
from rapidsrec.recipes import Recipe
from rapidsrec.report.svg import bars
from rapidsrec.versions import installed_versions

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 1040px; margin: 0 auto;
  padding: 16px 24px; }
h1 { margin-bottom: 4px; overflow-wrap: anywhere; }
h2 { margin-top: 32px; border-bottom: 1px solid #ddd; }
p { color: #555; max-width: 75ch; }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr));
  gap: 20px; align-items: start; }
.figures { display: flex; flex-wrap: wrap; gap: 12px; }
.figures div { background: #f2f6fa; border-radius: 8px; padding: 10px 16px; }
.figures b { display: block; font-size: 22px; }
.scroll, pre { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 8px 0; }
th, td { padding: 2px 8px; font-size: 13px; white-space: nowrap;
  text-align: right; border-bottom: 1px solid #eee; }
th:first-child, td:first-child { text-align: left; }
pre { background: #f6f6f6; padding: 12px; font-size: 13px; }
"""


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else f"{value:,}" if type(value) is int else str(value)


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    top = "".join(f"<th>{escape(head)}</th>" for head in heads)
    body = "".join(
        f"<tr>{''.join(f'<td>{escape(cell(v))}</td>' for v in row)}</tr>" for row in rows
    )
    return f'<div class="scroll"><table><tr>{top}</tr>{body}</table></div>'


def note(words: str) -> str:
    return f"<p>{escape(words)}</p>"


def grid(*parts: str) -> str:
    return f'<div class="grid">{"".join(parts)}</div>'


def figures(values: Mapping[str, object]) -> str:
    boxes = (f"<div><b>{escape(cell(v))}</b>{escape(name)}</div>" for name, v in values.items())
    return f'<div class="figures">{"".join(boxes)}</div>'


def section(title: str, *parts: str) -> str:
    return f"<section><h2>{escape(title)}</h2>{''.join(parts)}</section>"


def stages_section(stages: list[dict[str, Any]]) -> str:
    seconds = {stage["name"]: stage["seconds"] for stage in stages[:-1]}
    rows = (
        [
            stage["name"],
            f"{stage['seconds']:.2f}",
            *(f"{stage[f'peak_{place}_bytes'] / GIB:.2f}" for place in ("host", "gpu")),
            stage["engine"],
        ]
        for stage in stages
    )
    heads = ["Stage", "Seconds", "Host GiB", "GPU GiB", "Engine"]
    return section(
        "Time and memory", grid(bars("Seconds by stage", seconds, ".2f"), table(heads, rows))
    )


def repeat_section(course: Course, recipe: Recipe, device: str) -> str:
    files = ([path.name, course.digests[name]] for name, path in course.paths.items())
    versions = {"device": device, "Python": platform.python_version()} | installed_versions()
    return section(
        "To repeat this",
        note("Save the recipe below as a .toml file, and pass it as --recipe. It holds the seed."),
        grid(table(["File", "XXH3-128"], files), table(["Part", "Version"], versions.items())),
        f"<details><summary>The recipe</summary><pre>{escape(recipe.as_toml())}</pre></details>",
    )


def page(title: str, *parts: str) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style>"
        f"<body><h1>{escape(title)}</h1>{''.join(parts)}</body></html>\n"
    )
