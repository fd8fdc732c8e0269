"""Boosted trees from XGBoost or LightGBM, behind one small interface. Margins are log-odds."""

import json
import warnings
from typing import Any, Literal, NamedTuple

import numpy as np

from rapidsrec.errors import DeviceError, needs_extra
from rapidsrec.ops.arrays import Advance, runs
from rapidsrec.ops.backend import Array, Backend, backend_of, to_host
from rapidsrec.runtime.settings import Settings, within

# Each evaluation makes the host wait for a GPU.
TREES_PER_EVALUATION = {"cpu": 1, "cuda": 10}


class Labelled(NamedTuple):
    rows: Array
    labels: Array
    groups: Array  # sorted; a ranking objective compares the rows of one group
    weights: Array | None = None

    @property
    def odds(self) -> float:
        weights = 1 if self.weights is None else self.weights
        true, false = (float((each * weights).sum()) for each in (self.labels, ~self.labels))
        return max(true, 1) / max(false, 1)


class TreeSettings(Settings):
    library: Literal["xgboost", "lightgbm"] = "xgboost"
    objective: Literal["logistic", "ranking"] = "logistic"  # ranking compares a user's pairs
    trees: int = within(1, 100_000, default=400)
    patience: int = within(1, 100_000, default=30)  # trees without a better validation loss
    learning_rate: float = within(1e-4, 1, default=0.05)
    max_depth: int = within(1, 16, default=5)
    min_child_weight: float = within(0, 1e6, default=2.0)
    subsample: float = within(0.01, 1, default=0.8)
    colsample_bytree: float = within(0.01, 1, default=0.25)
    reg_lambda: float = within(0, 1e6, default=10.0)
    max_bin: int = within(2, 1024, default=64)

    def shared_parameters(
        self, training: Labelled, validation: Labelled | None, seed: int
    ) -> dict[str, Any]:
        """Under names that both libraries know. The classes weigh as they do among `validation`."""
        names = "learning_rate max_depth min_child_weight subsample colsample_bytree reg_lambda"
        parameters = {name: getattr(self, name) for name in [*names.split(), "max_bin"]}
        if validation is not None and self.objective == "logistic":
            parameters["scale_pos_weight"] = validation.odds / training.odds
        return parameters | {"seed": seed % 2**31}


def _xgboost() -> Any:
    """Imported on first use: it takes 0.7 s, and several commands grow and read no trees."""
    import xgboost

    return xgboost


class _EarlyStopping:
    """Records the loss on some rows. Given a `patience`, it stops the trees at the curve's best."""

    def __init__(
        self, rows: Any, every: int, settings: TreeSettings, patience: float, advance: Advance
    ) -> None:
        self.rows, self.every, self.patience, self.advance = rows, every, patience, advance
        self.most_trees, self.sign = settings.trees, -1 if settings.objective == "ranking" else 1
        self.curve: list[float] = []  # a value per tree
        self.best_trees = 0

    def is_done(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self.advance(1)
        trees = epoch + 1
        if trees % self.every and trees < self.most_trees:
            return False
        value = float(model.eval(self.rows).rpartition(":")[2])
        if not self.curve or self.sign * value < self.sign * self.curve[self.best_trees - 1]:
            self.best_trees = trees
        self.curve += [value] * (trees - len(self.curve))
        return trees - self.best_trees >= self.patience


def _check_device(booster: Any, device: str) -> None:
    used = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
    if not used.startswith(device):
        version = _xgboost().__version__
        raise DeviceError(
            f"XGBoost {version} cannot use the GPU, and would run on {used}. Install "
            "a CUDA build that suits the driver (xgboost, not xgboost-cpu), or use --device cpu."
        )


def require_device(device: str) -> None:
    """Without a usable GPU, XGBoost only warns. Grow one tree, to find that out before the job."""
    xgboost = _xgboost()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        data = xgboost.DMatrix(np.eye(2, dtype=np.float32), np.arange(2))
        try:
            booster = xgboost.train({"device": device, "verbosity": 0}, data, 1)
        except xgboost.core.XGBoostError as error:
            raise DeviceError(f"XGBoost fails on {device}: {str(error).splitlines()[0]}") from None
    _check_device(booster, device)


class XGBoostTrees:
    name = "XGBoost"

    @staticmethod
    def grow(
        training: Labelled,
        validation: Labelled | None,
        settings: TreeSettings,
        seed: int,
        advance: Advance,
    ) -> tuple[bytes, list[float]]:
        """The model, and its curve on the `validation` rows, at whose best it stops."""
        xgboost = _xgboost()
        device, ranking = backend_of(training.rows).name, settings.objective == "ranking"
        parameters = settings.shared_parameters(training, validation, seed)
        parameters |= {"objective": "binary:logistic", "device": device}
        if ranking:
            parameters |= {"objective": "rank:pairwise", "eval_metric": "ndcg"}
            parameters |= {"lambdarank_pair_method": "mean", "lambdarank_num_pair_per_sample": 4}
            parameters["lambdarank_normalization"] = False

        def matrix(part: Labelled, ref: Any = None) -> Any:
            groups = {"qid": part.groups} if ranking else {}
            labels = part.labels.astype(np.float32)
            return xgboost.QuantileDMatrix(
                part.rows, labels, weight=part.weights, ref=ref, max_bin=settings.max_bin, **groups
            )

        data, every = matrix(training), min(TREES_PER_EVALUATION[device], settings.patience)
        if validation is None:
            stopping = _EarlyStopping(data, every, settings, np.inf, advance)
        else:
            stopping = _EarlyStopping(
                matrix(validation, data), every, settings, settings.patience, advance
            )

        class AfterEachTree(xgboost.callback.TrainingCallback):  # type: ignore[name-defined]
            after_iteration = stopping.is_done

        booster = xgboost.train(parameters, data, settings.trees, callbacks=[AfterEachTree()])
        _check_device(booster, device)
        kept = booster if validation is None else booster[: stopping.best_trees]
        return bytes(kept.save_raw("ubj")), stopping.curve

    def __init__(self, model: bytes, backend: Backend) -> None:
        self.booster = _xgboost().Booster({"device": backend.name}, model_file=bytearray(model))

    def margins(self, rows: Array) -> Array:
        return self.booster.inplace_predict(rows, predict_type="margin")

    def contributions(self, rows: np.ndarray) -> np.ndarray:
        """Each column's Shapley value, then the base value. They add up to the margin."""
        return self.booster.predict(_xgboost().DMatrix(rows), pred_contribs=True)

    def gains(self) -> np.ndarray:
        gains = self.booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{at}", 0.0) for at in range(self.booster.num_features())])


class LightGBMTrees:
    """As `XGBoostTrees`. It works on the host, whatever the device."""

    name = "LightGBM"

    @staticmethod
    def library() -> Any:
        with needs_extra("the LightGBM stacker", "lightgbm"):
            import lightgbm
        return lightgbm

    @classmethod
    def grow(
        cls,
        training: Labelled,
        validation: Labelled | None,
        settings: TreeSettings,
        seed: int,
        advance: Advance,
    ) -> tuple[bytes, list[float]]:
        lightgbm, ranking = cls.library(), settings.objective == "ranking"
        parameters = settings.shared_parameters(training, validation, seed)
        parameters |= {"objective": "lambdarank" if ranking else "binary", "eval_at": [20]}
        parameters |= {"num_leaves": 2**settings.max_depth, "subsample_freq": 1, "verbosity": -1}
        parameters |= {"deterministic": True, "force_col_wise": True}

        def dataset(part: Labelled, reference: Any = None) -> Any:
            sizes = np.diff(to_host(runs(part.groups)[1])) if ranking else None
            weights = None if part.weights is None else to_host(part.weights)
            return lightgbm.Dataset(
                to_host(part.rows), to_host(part.labels), reference, weights, sizes
            )

        data, log = dataset(training), dict[str, Any]()
        callbacks = [lambda state: advance(1), lightgbm.record_evaluation(log)]
        if validation is not None:
            callbacks.append(lightgbm.early_stopping(settings.patience, verbose=False))
        checked = data if validation is None else dataset(validation, data)
        booster = lightgbm.train(
            parameters, data, settings.trees, [checked], ["validation"], callbacks=callbacks
        )
        return booster.model_to_string().encode(), list(next(iter(log["validation"].values())))

    def __init__(self, model: bytes, backend: Backend) -> None:
        self.booster, self.xp = self.library().Booster(model_str=model.decode()), backend.xp

    def margins(self, rows: Array) -> Array:
        return self.xp.asarray(self.booster.predict(to_host(rows), raw_score=True), np.float32)

    def contributions(self, rows: np.ndarray) -> np.ndarray:
        return self.booster.predict(rows, pred_contrib=True)

    def gains(self) -> np.ndarray:
        return self.booster.feature_importance("gain")


LIBRARIES: dict[str, type[XGBoostTrees] | type[LightGBMTrees]] = {
    "xgboost": XGBoostTrees,
    "lightgbm": LightGBMTrees,
}
