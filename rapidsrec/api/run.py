"""Predict a course folder's candidates: fit a model, score them, and decide."""

import json
import shlex
from pathlib import Path

from rapidsrec._version import __version__
from rapidsrec.api.keywords import (
    Changes,
    Device,
    EngineName,
    JsonObject,
    PathLike,
    Rule,
    cache_folder,
    public,
)
from rapidsrec.competition import HELD_OUT, METRICS, SCORES, SUBMISSION
from rapidsrec.competition.adaptation import with_probabilities
from rapidsrec.competition.outputs import run_summary, write_held_out, write_scores
from rapidsrec.competition.predict import decide_candidates, read_job, score_candidates
from rapidsrec.competition.submission import write_submission
from rapidsrec.errors import InputError
from rapidsrec.evaluation.report.page import report_path
from rapidsrec.evaluation.report.run import run_report
from rapidsrec.io.course import CANDIDATES, FILES, find_files
from rapidsrec.io.layout import Dialect
from rapidsrec.model.fitted import fit_model
from rapidsrec.recipes.recipe import (
    PREDICT,
    decision_changes,
    load_recipe,
    merged_changes,
    refuse_changes,
)
from rapidsrec.runtime.context import open_context
from rapidsrec.runtime.files import check_replaceable, owning, replacing
from rapidsrec.training.train import open_training

_NO_SHARE = (
    "the share of true candidates cannot be told: they look like another model's shortlist, in "
    "which the true pairs are not typical edges. The scores are saved, but there is no submission. "
    "Give the share that you expect, as in: rapidsrec decide {out} --share 0.1 --out submission.csv"
)


@public
def run(
    folder: PathLike,
    out: PathLike,
    *,
    recipe: PathLike = "default",
    settings: Changes = None,
    seed: int | None = None,
    share: float | None = None,
    threshold: float | None = None,
    rule: Rule | None = None,
    encoding: str | None = None,
    cache: PathLike | bool = True,
    device: Device = "auto",
    engine: EngineName = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> JsonObject:
    """Say which of a course folder's candidate pairs are true: `fit`, `score` and `decide` in one.

    Args:
        folder: Holds `bipartite_train_ann.txt`, `bipartite_test_ann.txt` and any side files.
        out: The folder for `submission.csv`, `scores.parquet`, `metrics.json` and `report.html`.
        recipe: "default", "fast", "classic", or a `.toml` file.
        settings: Changes to the recipe, such as `{"stacker.trees": 100}`.
        seed: Fixes the folds and every model. The recipes use 202.
        share: Mark this share of all rows as true.
        threshold: Mark scores of at least this.
        rule: "auto" cuts for the best expected F1. "validation" and "degree" use the best
            validation threshold, overall or by user degree. "quota" divides `share` among users.
        encoding: Of the text files. By default UTF-8.
        cache: A folder for finished stages, True for `out/cache`, or False for none.
        device, engine, workers, scheduler, quiet: As for `fit`.

    Returns:
        The contents of `metrics.json`.

    Raises:
        RapidsrecError: Also if the rule is "auto" and the share of true candidates cannot be told.
            The scores are then kept, for `decide`.

    Example:
        >>> metrics = rapidsrec.run("course", "half", recipe="fast", share=0.5)
        >>> metrics["decision"]["rule"]
        'share'
    """
    out, paths = Path(out), find_files(Path(folder))
    changes = merged_changes(settings, decision_changes(rule, share, threshold))
    refuse_changes(changes, ("ranking",), "`run` makes no lists, and trains no ranker")
    refuse_changes(changes, (PREDICT,), "a course folder has no times")
    chosen, context = load_recipe(recipe, changes, seed), open_context(device, engine, quiet)
    if absent := [name for name in FILES if name not in paths]:
        context.log(f"optional files not found: {', '.join(absent)}")
    with owning(out):
        check_replaceable(out / METRICS, '"known_positives"', "a run's")
        dataset, candidates, digests = read_job(
            paths, chosen, context, out, Dialect(encoding=encoding)
        )
        count, where = candidates.rows, cache_folder(cache, out)
        with open_training(
            dataset, [chosen], context, where, workers, scheduler, count, with_ranker=False
        ) as training:
            fitted, validation = fit_model(dataset, chosen, training, with_ranker=False)
            scores = score_candidates(fitted, candidates, digests[CANDIDATES], training, out)
            parts, method = with_probabilities(
                fitted, validation, candidates, scores, digests[CANDIDATES], training, out
            )
        with context.stage("decide", count, "rows"):
            result = decide_candidates(fitted, validation, candidates, parts, method, out)

        files = [out / name for name in (SCORES, HELD_OUT, METRICS)] + [page := report_path(out)]
        files += [out / SUBMISSION] * (result.predicted is not None)
        with replacing(*files) as drafts:
            with context.stage("write", count, "rows"):
                if result.predicted is not None:
                    rows = zip(result.predicted, scores, strict=True)
                    write_submission(drafts[4], rows, count, context.engine.tables)
                write_scores(drafts[0], result, context.engine.tables)
                write_held_out(drafts[1], validation, dataset)
            with context.stage("report"):
                inputs = {paths[name]: digest for name, digest in digests.items()}
                report = run_report(fitted, validation, result, inputs)
            metrics = result.metrics | {
                "version": __version__,
                "device": context.backend.name,
                "engine": context.engine.name,
                "recipe": {"name": chosen.name} | chosen.tables(),
                "input_hashes": digests,
                "stages": context.progress.summary(),
            }
            drafts[2].write_text(json.dumps(metrics, indent=2) + "\n")
            drafts[3].write_text(report.as_html(context), "utf-8", "replace")
            if result.predicted is None:  # an earlier one would pass for this run's
                (out / SUBMISSION).unlink(missing_ok=True)
    context.log(f"\n{context.progress.table()}\n\n{run_summary(metrics)}")
    if result.predicted is None:
        raise InputError(paths[CANDIDATES], _NO_SHARE.format(out=shlex.quote(str(out))))
    context.log(f"wrote {out / SUBMISSION} and {page.name}")
    return metrics
