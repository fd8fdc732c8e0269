"""Ablations on validation pairs, over several splits. No candidate or test label is used."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import t as student

from rapidsrec.data.course import TRAIN, Course, find_files
from rapidsrec.experiments.studies import TITLES, Variant, sweeps, variants
from rapidsrec.files import owning, replacing
from rapidsrec.metrics import classification
from rapidsrec.pipeline import REPORT
from rapidsrec.pipeline.budget import check_memory
from rapidsrec.pipeline.predict import start_training
from rapidsrec.pipeline.ranking import fit_ranker
from rapidsrec.pipeline.run import load_course
from rapidsrec.pipeline.training import NoColumnsError, Training
from rapidsrec.recipes import Recipe, load_recipe
from rapidsrec.report.ablation import ablation_page, markdown, plots
from rapidsrec.runtime import Runtime, open_runtime, open_stages
from rapidsrec.settings import MAX_SEED, SettingError, check_known, check_range
from rapidsrec.stack.decision import decide

SEEDS = (202, 201, 203)
MEASURES = (
    "f1",
    "precision",
    "recall",
    "auc",
    "threshold",
    "columns",
    "decided_f1",
    "recall_at_20",
)

Row = dict[str, Any]


def _measure(training: Training, with_ranker: bool) -> Row:
    training.validate()
    rows = training.validation_rows()
    unknown = replace(rows, positive=training.xp.zeros_like(rows.positive))
    marked = next(decide([unknown], rows, training.recipe.decision)[0])
    found = training.metrics() | {"columns": len(training.stacker.about["columns"])}
    found["decided_f1"] = classification(rows.positive, marked)["f1"]
    found |= fit_ranker(training)[1] if with_ranker else {}
    return {name: found.get(name) for name in MEASURES}


def _judged_by(study: str) -> str:
    """The measure that a study's setting can change."""
    return {"decision": "decided_f1", "ranking": "recall_at_20"}.get(study.partition(".")[0], "f1")


class _Trials:
    """Each distinct recipe is trained once per seed."""

    def __init__(self, course: Course, runtime: Runtime, seeds: Sequence[int]) -> None:
        self.course, self.runtime, self.seeds = course, runtime, seeds
        self._done: dict[tuple[str, bool], Row | None] = {}

    def of(self, variant: Variant, recipe: Recipe | None) -> list[Row]:
        """A row per seed, or none if there is no recipe or it has no columns for this data."""
        rows, with_ranker = [], _judged_by(variant.study) == "recall_at_20"
        for seed in self.seeds if recipe and recipe.features else ():
            assert recipe is not None
            seeded = (
                recipe
                if variant.study == "validation.seed"
                else recipe.changed({"validation.seed": seed})
            )
            if (key := (seeded.as_toml(), with_ranker)) not in self._done:
                self.runtime.stages.say(f"{variant.study}: {variant.name}, seed {seed}")
                try:
                    self._done[key] = _measure(
                        start_training(self.course, seeded, self.runtime), with_ranker
                    )
                except NoColumnsError:
                    self._done[key] = None
            rows.append(self._done[key])
        return [row for row in rows if row]


def paired_interval(gains: np.ndarray) -> tuple[float, float] | tuple[None, None]:
    """Student's 95% interval for the mean of the gains on each split."""
    if len(gains) < 2:
        return None, None
    margin = student.ppf(0.975, len(gains) - 1) * gains.std(ddof=1) / len(gains) ** 0.5
    return float(gains.mean() - margin), float(gains.mean() + margin)


def _summary(variant: Variant, own: list[Row], against: list[Row]) -> Row:
    measure = _judged_by(variant.study)
    row = {"study": variant.study, "variant": variant.name, "seeds": len(own)}
    row |= {k: None if own[0][k] is None else float(np.mean([r[k] for r in own])) for k in MEASURES}
    row |= {"columns": own[0]["columns"], "gain_in": measure}
    row |= dict.fromkeys(("gain", "gain_low", "gain_high", "verdict"))
    if against and own[0][measure] is not None:
        gains = np.array([a[measure] - b[measure] for a, b in zip(own, against, strict=True)])
        low, high = paired_interval(gains)
        row |= {
            "gain": float(gains.mean()),
            "gain_low": low,
            "gain_high": high,
            "verdict": "one seed",
        }
        if low is not None and high is not None:
            row["verdict"] = "better" if low > 0 else "worse" if high < 0 else "within noise"
        if not gains.any():
            row["verdict"] = "same"
    return row


def _write_csv(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        # A spreadsheet would take a leading plus for a formula.
        writer.writerows(row | {"variant": row["variant"].replace("+ ", "with ")} for row in rows)


def ablate(
    folder: str | Path,
    out: str | Path,
    *,
    recipe: str | Path = "default",
    settings: Mapping[str, object] | None = None,
    studies: Sequence[str] | None = None,
    sweep: Mapping[str, Sequence[object]] | None = None,
    seeds: Sequence[int] | None = None,
    seed: int | None = None,
    device: str = "auto",
    engine: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | None = None,
    quiet: bool = False,
) -> list[Row]:
    """Write tables, plots and a report to `out`, and return the rows of ablation.csv.

    With neither `studies` nor `sweep`, all studies run. `sweep` gives values for recipe settings.
    """
    seeds = list(dict.fromkeys(seeds or (SEEDS if seed is None else [seed])))
    for each in seeds:
        check_range("seed", each, 0, MAX_SEED)
    out, paths, base = (
        Path(out),
        find_files(Path(folder), (TRAIN,)),
        load_recipe(recipe, settings, seeds[0]),
    )
    studies = list(studies or ([] if sweep else TITLES))
    check_known("study", studies, TITLES)
    planned = [Variant("recipe", base.name, base, None)]
    planned += [
        *(v for study in studies for v in variants(study, base)),
        *sweeps(base, sweep or {}),
    ]
    if base.validation.split == "row" and any(key.startswith("ranking.") for key in sweep or {}):
        raise SettingError("the ranking settings need a recipe that splits by pair")
    stages, rows, by_seed = open_stages(device, engine, quiet), [], []
    with owning(out):
        course = load_course(paths, stages, 1 << 22, out)
        for variant in planned:
            check_memory(course.graph, variant.recipe)
        with open_runtime(stages, cache or out / "cache", workers, scheduler) as runtime:
            whole, trials = start_training(course, base, runtime), _Trials(course, runtime, seeds)
            whole.validate()
            whole.forget_splits()
            for variant in planned:
                if own := trials.of(variant, variant.recipe):
                    rows.append(_summary(variant, own, trials.of(variant, variant.against)))
                    names = {"study": variant.study, "variant": variant.name}
                    by_seed += [
                        names | {"seed": s} | row for s, row in zip(seeds, own, strict=True)
                    ]
        charts = plots(rows)
        texts = {
            "ablation.md": markdown(rows),
            REPORT: ablation_page(course, whole, rows, charts),
        } | charts
        with replacing(*(out / name for name in ("ablation.csv", "seeds.csv", *texts))) as drafts:
            _write_csv(drafts[0], rows)
            _write_csv(drafts[1], by_seed)
            for draft, text in zip(drafts[2:], texts.values(), strict=True):
                draft.write_text(text, "utf-8", "replace")
    stages.say(f"\n{stages.table()}\n\n{markdown(rows, with_plots=False)}\nwrote {out / REPORT}")
    return rows
