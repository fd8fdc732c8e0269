"""Measure a submission against labels, or a model's lists against held-out interactions."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from rapidsrec.api.keywords import (
    Changes,
    ColumnChoice,
    DateOrder,
    DecimalMark,
    Device,
    EngineName,
    FeatureKinds,
    Features,
    FileFormat,
    Interactions,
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
from rapidsrec.data.sources import Edges
from rapidsrec.errors import SettingError, check_known, check_range
from rapidsrec.evaluation.comparison import evaluate_lists, metric_name
from rapidsrec.evaluation.holdout import cut_test, usual_split
from rapidsrec.evaluation.labels import against_labels
from rapidsrec.evaluation.report.lists import lists_section
from rapidsrec.evaluation.report.training import write_fit_report
from rapidsrec.io.layout import Dialect, Layout
from rapidsrec.io.logs import Reading, read_interactions
from rapidsrec.io.sources import Inputs, has_columns, read_sources, sought_columns
from rapidsrec.io.tables import check_dialect
from rapidsrec.model.fitted import fit_model
from rapidsrec.model.store import read_model
from rapidsrec.recipes.recipe import PREDICT, check_predict, load_model_recipe, with_predict
from rapidsrec.runtime.context import Context, open_context
from rapidsrec.runtime.files import prepare_file
from rapidsrec.runtime.progress import Progress
from rapidsrec.runtime.tasks import with_workers
from rapidsrec.training.train import open_training, suited_to

HELD_OUT_SHARE = 0.2

FEEDBACK = ("rating", "event")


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
    repeats: bool = False,
    edges: TableLike | SparseMatrix | None = None,
    directed: bool = False,
    item_links: LinkTables = None,
    user_links: LinkTables = None,
    item_features: Features = None,
    user_features: Features = None,
    node_features: Features = None,
    feature_kind: FeatureKinds = None,
    text_model: PathLike | None = None,
    format: FileFormat = "table",
    header: bool | None = None,
    encoding: str | None = None,
    decimal: DecimalMark = None,
    user_column: ColumnChoice = None,
    item_column: ColumnChoice = None,
    weight_column: ColumnChoice = None,
    time_column: ColumnChoice = None,
    rating_column: ColumnChoice = None,
    event_column: ColumnChoice = None,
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
        split: Without `test`, hold out "random" pairs, the latest by "time", or each user's "last"
            event. The default is what the model is to predict: "time" if there are times, or "last"
            with `predict="next"`. For a random split, the model is fitted without times.
        held_out: Without `test`, the share to hold out. By default 0.2.
        k: The length of a list, or several lengths.
        repeats: Let lists hold items that the user already has, and count those as hits.
        edges, directed, item_links, user_links, recipe, settings, seed: As for `fit`.
        item_features, user_features, node_features, feature_kind, text_model: As for `fit`.
        format, header, encoding, decimal, user_column, item_column, weight_column: As for `fit`.
            They apply to `test` too, and `encoding` to `labels`.
        rating_column, event_column: Likewise. A dislike in `test` is no hit.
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
        >>> list(found["model"])
        ['recall', 'ndcg', 'mrr', 'coverage', 'intervals']
        >>> rapidsrec.evaluate("out", labels="course.labels.txt")["f1"] > 0.7
        True
    """
    given = _given(locals())
    if labels is not None:
        if not isinstance(predictions, str | Path) or given - {
            "predictions",
            "labels",
            "encoding",
            "quiet",
        }:
            raise SettingError("labels go with a run's folder or a submission, and no other option")
        return against_labels(Path(predictions), Path(labels), Dialect(encoding=encoding))
    _check_form(given)
    check_range("held_out", share := HELD_OUT_SHARE if held_out is None else held_out, 0.001, 0.9)
    lengths, settings = _lengths(k), with_predict(settings, predict)
    implied = with_predict(None, "next" if split == "last" else None)
    chosen = load_model_recipe(recipe, implied | settings, seed)
    if split is not None:
        _check_split(split, held_out, settings)
    layout = Layout.from_keywords(locals())
    inputs = Inputs.from_keywords(locals())
    check_dialect(layout, test, *inputs.given())
    if isinstance(predictions, Model):
        context = _on_device_of(predictions, device, engine, quiet)
    else:
        context = open_context(device, engine, quiet)

    def read_test(is_one_type: bool, seeks: tuple[str, ...] = FEEDBACK) -> Edges:
        how = Reading(seeks, is_one_type=is_one_type)
        untimed = replace(layout, time_column=None, date_order=None)
        return read_interactions(test, "test", untimed, context, how)

    if predictions is not None:
        if isinstance(predictions, Model):
            fitted = predictions._fitted
        else:
            fitted = read_model(Path(predictions), context.engine)
        used = tuple(role for role in FEEDBACK if role in sought_columns(fitted.dataset))
        unused = tuple(f"{role}_column" for role in FEEDBACK if role not in used)
        layout.refuse(unused, "the model was fitted without such a column")
        held = read_test(fitted.dataset.graph.is_one_type, used)
        fitted.dataset.check_pairs(held.source, held.starts, held.ends)
        with with_workers(context, workers, scheduler) as serving:
            return evaluate_lists(fitted, held, lengths, serving, None, repeats)

    if test is not None:
        held = read_test(edges is not None)
    if test is not None and not has_columns(inputs.log):  # the options were for the test table
        unnamed: dict[str, Any] = {f"{role}_column": None for role in ("user", "item", *FEEDBACK)}
        layout = replace(layout, format="table", header=None, **unnamed)
    sources = read_sources(inputs, context, layout)
    check_predict(settings, "times" in sources.interactions.values)
    if test is None:
        if split is None:
            _check_split(split := usual_split(sources, chosen.validation), held_out, settings)
            context.log(f"the split is {split}")
        elif split == "random" and "times" in sources.interactions.values:
            context.log("the split is random, so the model is fitted without times")
        sources, held = cut_test(sources, split, share, chosen.validation.seed)
    if report is not None:
        prepare_file(Path(report), (".html",), *sources.files())
    dataset, where = build_dataset(sources, context.backend), cache_folder(cache, None)
    if test is not None:
        dataset.check_pairs(held.source, held.starts, held.ends)
    dataset = without_copies(dataset, copied_relations(dataset), (held.starts, held.ends))
    chosen = suited_to(dataset.graph, chosen)
    with open_training(dataset, [chosen], context, where, workers, scheduler) as training:
        fitted, validation = fit_model(dataset, chosen, training)
        found = evaluate_lists(fitted, held, lengths, training, split, repeats)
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


def _check_split(split: str, held_out: float | None, settings: Mapping[str, object]) -> None:
    check_known("split", [split], ("random", "time", "last"))
    if split == "last" and held_out is not None:
        raise SettingError('the split "last" holds out one event of each user, and takes no share')
    if split == "random" and PREDICT in settings:
        raise SettingError("--predict needs times, and a random split uses none")


def _given(values: Mapping[str, object]) -> set[str]:
    """The keywords that were not left at their defaults."""
    defaults = {name: p.default for name, p in inspect.signature(evaluate).parameters.items()}
    return {k for k, v in defaults.items() if type(values[k]) is not type(v) or values[k] != v}


def _check_form(given: set[str]) -> None:
    has_model = "predictions" in given
    if has_model == bool(given & {"interactions", "edges"}) or (has_model and "test" not in given):
        raise SettingError(
            "give OUT and --labels, or MODEL and --test, or --interactions, or --edges"
        )
    if "test" in given and given & {"split", "held_out"}:
        raise SettingError("a test file needs no split")
    for_fitting = {field.name for field in fields(Inputs)}
    for_fitting |= {
        "directed",
        "feature_kind",
        "text_model",
        "time_column",
        "date_order",
        "predict",
    }
    for_fitting |= {"recipe", "settings", "seed", "cache", "report"}
    if has_model and (unused := given & for_fitting):
        raise SettingError(f"{min(unused)} is for fitting, and this model is already fitted")


def _on_device_of(model: Model, device: str, engine: str, quiet: bool) -> Context:
    own = model._context.engine
    if device not in ("auto", own.backend.name) or engine not in ("auto", own.name):
        where = f"{own.backend.name} with the {own.name} engine"
        raise SettingError(f"this model runs on {where}; save it and load it to change that")
    return Context(own, Progress(own.backend, quiet=quiet))
