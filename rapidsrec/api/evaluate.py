"""Measure a submission against labels, or a model's lists against held-out interactions."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Literal

from rapidsrec.api.keywords import (
    Changes,
    ColumnChoice,
    DateOrder,
    DecimalMark,
    Device,
    EngineName,
    FeatureKinds,
    FileFormat,
    Interactions,
    ItemFeatures,
    JsonObject,
    LinkTables,
    PathLike,
    Predict,
    SparseMatrix,
    TableLike,
    as_list,
    cache_folder,
    public,
)
from rapidsrec.api.model import Model
from rapidsrec.data.copies import copied_relations, without_copies
from rapidsrec.data.dataset import build_dataset
from rapidsrec.errors import SettingError, check_known, check_range
from rapidsrec.evaluation.comparison import evaluate_lists, metric_name
from rapidsrec.evaluation.holdout import cut_test
from rapidsrec.evaluation.labels import against_labels
from rapidsrec.evaluation.report.lists import lists_section
from rapidsrec.evaluation.report.training import write_fit_report
from rapidsrec.io.layout import Dialect, Layout
from rapidsrec.io.sources import has_columns, read_interactions, read_sources
from rapidsrec.io.tables import check_dialect
from rapidsrec.model.fitted import fit_model
from rapidsrec.model.store import read_model
from rapidsrec.recipes.recipe import check_predict, load_model_recipe, with_predict
from rapidsrec.runtime.context import Context, open_context
from rapidsrec.runtime.files import prepare_file
from rapidsrec.runtime.progress import Progress
from rapidsrec.runtime.tasks import with_workers
from rapidsrec.training.train import open_training

HELD_OUT_SHARE = 0.2


@public
def evaluate(
    predictions: Model | PathLike | None = None,
    labels: PathLike | None = None,
    *,
    interactions: Interactions | None = None,
    test: TableLike | SparseMatrix | None = None,
    split: Literal["random", "time", "last"] | None = None,
    held_out: float | None = None,
    k: int | Sequence[int] = 20,
    item_links: LinkTables = None,
    user_links: LinkTables = None,
    item_features: ItemFeatures = None,
    feature_kind: FeatureKinds = None,
    format: FileFormat = "table",
    header: bool | None = None,
    encoding: str | None = None,
    decimal: DecimalMark = None,
    user_column: ColumnChoice = None,
    item_column: ColumnChoice = None,
    weight_column: ColumnChoice = None,
    time_column: ColumnChoice = None,
    date_order: DateOrder = None,
    predict: Predict = None,
    recipe: PathLike = "default",
    settings: Changes = None,
    seed: int | None = None,
    cache: PathLike | Literal[False] = False,
    report: PathLike | None = None,
    device: Device = "auto",
    engine: EngineName = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> JsonObject:
    """Measure how good a model's lists are, or a submission. There are three forms:

    - `evaluate(model, test=table)` measures a model on interactions that it has not seen.
    - `evaluate(interactions=table)` holds some out, or takes `test`, and fits a model on the rest.
    - `evaluate(out, labels)` measures the submission of `run`.

    Args:
        predictions: A `Model` or its folder. With `labels`, a run's folder or a submission file.
        labels: A file with one 0 or 1 for each candidate.
        interactions: Anything that `fit` takes.
        test: A table of held-out interactions.
        split: Without `test`, hold out "random" pairs (the default), the latest by "time", or
            each user's "last" event.
        held_out: Without `test`, the share to hold out. By default 0.2.
        k: The length of a list, or several lengths.
        item_links, user_links, item_features, feature_kind, recipe, settings, seed: As for `fit`.
        format, header, encoding, decimal, user_column, item_column, weight_column: As for `fit`.
            They apply to `test` too, and `encoding` to `labels`.
        time_column, date_order, predict: As for `fit`. The split "last" makes "next" the default.
        cache: A folder for the finished stages of the fit.
        report: An `.html` report to write of the fit.
        device, engine, workers, scheduler, quiet: As for `fit`. A `Model` keeps its own device.

    Returns:
        For lists: "recall", "ndcg", "mrr" and "coverage", with their "intervals", under "model"
        and under each baseline, such as "popularity". With several k, the names are as "recall@10".
        The model's "lead" over the best baseline, and recall "by_history" and "by_popularity".
        For a submission: "f1", "precision" and "recall", and for a run's folder also "auc".

    Example:
        >>> found = rapidsrec.evaluate(model, test="later.csv", k=10)
        >>> found["model"]["recall"] > found["popularity"]["recall"]
        True
        >>> rapidsrec.evaluate("out", labels="course.labels.txt")["f1"] > 0.7
        True
    """
    given = _given(locals())
    if labels is not None:
        if not isinstance(predictions, PathLike) or given - {
            "predictions",
            "labels",
            "encoding",
            "quiet",
        }:
            raise SettingError("labels go with a run's folder or a submission, and no other option")
        return against_labels(Path(predictions), Path(labels), Dialect(encoding=encoding))
    _check_form(given)
    check_known("split", [split := split or "random"], ("random", "time", "last"))
    check_range("held_out", share := HELD_OUT_SHARE if held_out is None else held_out, 0.001, 0.9)
    if split == "last" and held_out is not None:
        raise SettingError('the split "last" holds out one event of each user, and takes no share')
    lengths = _lengths(k)
    settings = with_predict(settings, predict)
    implied = with_predict(None, "next" if split == "last" else None)
    chosen = load_model_recipe(recipe, implied | settings, seed)
    layout = Layout.from_keywords(locals())
    sides = {"item_links": item_links, "user_links": user_links, "item_features": item_features}
    check_dialect(layout, interactions, test, *sides.values())
    if isinstance(predictions, Model):
        context = _on_device_of(predictions, device, engine, quiet)
    else:
        context = open_context(device, engine, quiet)
    if test is not None:
        held = read_interactions(
            test, "test", replace(layout, time_column=None, date_order=None), context
        )
    if predictions is not None:
        if isinstance(predictions, Model):
            fitted = predictions._fitted
        else:
            fitted = read_model(Path(predictions), context.engine)
        fitted.dataset.check_pairs(held.source, held.starts, held.ends)
        with with_workers(context, workers, scheduler) as serving:
            return evaluate_lists(fitted, held, lengths, serving)

    if test is not None and not has_columns(interactions):  # the options were for the test table
        layout = replace(layout, format="table", header=None, user_column=None, item_column=None)
    sources = read_sources(interactions, context, layout, like=None, **sides)
    check_predict(settings, "times" in sources.interactions.values)
    if test is None:
        sources, held = cut_test(sources, split, share, chosen.validation.seed)
    if report is not None:
        prepare_file(Path(report), (".html",), *sources.files())
    dataset, where = build_dataset(sources, context.backend), cache_folder(cache, None)
    if test is not None:
        dataset.check_pairs(held.source, held.starts, held.ends)
    dataset = without_copies(dataset, copied_relations(dataset), (held.starts, held.ends))
    with open_training(dataset, [chosen], context, where, workers, scheduler) as training:
        fitted, validation = fit_model(dataset, chosen, training)
        found = evaluate_lists(fitted, held, lengths, training, split if test is None else None)
    if report is not None:
        recall = metric_name("recall", first := lengths[0], lengths)
        figures = {f"held-out Recall@{first}": found["model"][recall]}
        sections = [lists_section(found, first, recall)]
        write_fit_report(
            Path(report), fitted, validation, sources.files(), context, figures, sections
        )
    return found


def _lengths(k: int | Sequence[int]) -> list[int]:
    lengths = list(dict.fromkeys(as_list(k)))
    if not lengths or not all(isinstance(each, Integral) for each in lengths):
        raise SettingError(f"k must be one or more whole numbers, not {k!r}")
    for each in lengths:
        check_range("k", each, 1, 10**9)
    return list(map(int, lengths))


def _given(values: Mapping[str, object]) -> set[str]:
    """The keywords that were not left at their defaults."""
    defaults = {name: p.default for name, p in inspect.signature(evaluate).parameters.items()}
    return {k for k, v in defaults.items() if type(values[k]) is not type(v) or values[k] != v}


def _check_form(given: set[str]) -> None:
    has_model = "predictions" in given
    if has_model == ("interactions" in given) or (has_model and "test" not in given):
        raise SettingError("give OUT and --labels, or MODEL and --test, or --interactions")
    if "test" in given and given & {"split", "held_out"}:
        raise SettingError("a test file needs no split")
    for_fitting = {"item_links", "user_links", "item_features", "cache", "report"}
    for_fitting |= {
        "recipe",
        "settings",
        "seed",
        "time_column",
        "date_order",
        "predict",
        "feature_kind",
    }
    if has_model and (unused := given & for_fitting):
        raise SettingError(f"{min(unused)} is for fitting, and this model is already fitted")


def _on_device_of(model: Model, device: str, engine: str, quiet: bool) -> Context:
    own = model._context.engine
    if device not in ("auto", own.backend.name) or engine not in ("auto", own.name):
        where = f"{own.backend.name} with the {own.name} engine"
        raise SettingError(f"this model runs on {where}; save it and load it to change that")
    return Context(own, Progress(own.backend, quiet=quiet))
