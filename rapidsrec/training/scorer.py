"""The first stacker, which scores pairs. It learns to tell held-out edges from non-edges."""

from collections.abc import Callable

from rapidsrec.errors import SettingError
from rapidsrec.features.common.family import family
from rapidsrec.features.common.matrix import FeatureMatrix
from rapidsrec.ops.backend import Array
from rapidsrec.ranking.stacker import Examples, Stacker, fit_calibrated, fit_out_of_fold
from rapidsrec.recipes.recipe import Recipe
from rapidsrec.runtime.bundle import Bundle, nested, under
from rapidsrec.runtime.context import Context
from rapidsrec.runtime.tasks import cached, load_cached
from rapidsrec.training.first_stage import Split, columns_key
from rapidsrec.training.folds import Fold
from rapidsrec.training.validation import Validation, validate

# The column by which the report groups errors, if the recipe has it.
REPORTED_COLUMN = "lightgcn.variant1"


class NoColumnsError(SettingError):
    pass


def pair_examples(split: Split, meanwhile: Callable[[], object] = lambda: None) -> Examples:
    """The columns of every fold's pairs. `meanwhile` may queue more work behind their models."""
    folds, first_stages, context = split.folds, split.first_stages, split.context
    join, configs = context.backend.xp.concatenate, split.recipe.features
    found = {
        (number, name): load_cached(context, "columns", columns_key(split.recipe, number, name))
        for number in range(len(folds))
        for name in configs
    }
    missing = [task for task, columns in found.items() if columns is None]
    for number, name in missing:
        first_stages[number].start_models(name)
    meanwhile()
    # Families that wait for no model go first.
    missing.sort(key=lambda task: bool(family(task[1]).models(configs[task[1]])))
    pending = {
        (n, name): first_stages[n].start_columns(name, folds[n].pairs) for n, name in missing
    }
    found |= {task: wait() for task, wait in pending.items()}
    parts = [
        {label: column for name in configs for label, column in (found[n, name] or {}).items()}
        for n in range(len(folds))
    ]
    if not parts[0]:
        raise NoColumnsError("the recipe gives no feature columns for this data")
    groups = [fold.pairs.users + n * fold.graph.user_count for n, fold in enumerate(folds)]
    return Examples(FeatureMatrix.joined(parts), join([f.labels for f in folds]), join(groups))


def stack(
    examples: Examples, folds: list[Fold], recipe: Recipe, context: Context
) -> tuple[Stacker, Array]:
    """The stacker, and a score for each held-out row from trees that did not train on it."""
    if not recipe.is_pairwise:
        return fit_out_of_fold(examples, recipe.stacker, context)
    xp = context.backend.xp
    is_held_out = xp.concatenate([fold.is_held_out for fold in folds])
    is_validation = xp.concatenate([fold.is_validation for fold in folds])
    stacker = fit_calibrated(examples, ~is_held_out, is_validation, recipe.stacker, context)
    return stacker, stacker.predict(examples.features, context, xp.flatnonzero(is_held_out))


def scorer_key(recipe: Recipe) -> list[object]:
    columns = [columns_key(recipe, 0, name) for name in recipe.features]
    return [columns, recipe.validation, recipe.stacker]


def fit_scorer(
    split: Split, meanwhile: Callable[[], object] = lambda: None
) -> tuple[Stacker, Validation]:
    recipe, context = split.recipe, split.context

    def fit() -> Bundle:
        examples, folds = pair_examples(split, meanwhile), split.folds
        stacker, scores = stack(examples, folds, recipe, context)
        losses = {
            f"{name} {number}": model["loss"]
            for name, models in split.first_stages[0].trained().items()
            for number, model in enumerate(models, 1)
            if "loss" in model
        }
        if (column := examples.features.columns.get(REPORTED_COLUMN)) is not None:
            column = column[context.backend.xp.concatenate([fold.is_held_out for fold in folds])]
        with context.stage("validation metrics", len(scores), "pairs"):
            validation = validate(folds, recipe, scores, column, losses)
        return nested(stacker=stacker.parts, validation=validation.as_bundle())

    result = cached(context, "stacker", scorer_key(recipe), fit)
    return Stacker(under("stacker", result)), Validation.from_bundle(under("validation", result))
