"""The files that `run` writes beside its submission, and its closing summary."""

from pathlib import Path
from typing import Any

import numpy as np

from rapidsrec.competition.decision import validation_rows
from rapidsrec.competition.predict import Predictions
from rapidsrec.data.dataset import Dataset
from rapidsrec.engines.tables import ArrowTables
from rapidsrec.runtime.bundle import write_bundle
from rapidsrec.training.validation import Validation


def write_scores(path: Path, result: Predictions, tables: ArrowTables) -> None:
    first = 0
    with tables.parquet_writer(path) as write:
        for ids, part in zip(result.candidates, result.parts, strict=True):
            index = tables.backend.xp.arange(first, first := first + len(part.scores))
            users, items = ids.astype(np.int64)
            columns = {"Index": index, "user": users, "item": items, "score": part.scores}
            if result.share is not None:
                columns["probability"] = part.probabilities(result.share)
            write(columns)


def write_held_out(path: Path, validation: Validation, dataset: Dataset) -> None:
    """What `decide` needs besides the scores."""
    rows = validation_rows(validation, dataset.graph)
    held_out = {"scores": rows.scores, "labels": rows.positive, "user_degrees": rows.user_degrees}
    ids, degrees = dataset.users.ids.to_numpy(), dataset.graph.interactions.degrees[:-1]
    write_bundle(path, held_out | {"user_ids": ids, "degrees": degrees})


def run_summary(metrics: dict[str, Any]) -> str:
    data, validation, decision = metrics["data"], metrics["validation"], metrics["decision"]
    lines = [f"validation F1 {validation['f1']:.4f}, AUC {validation['auc']:.4f}"]
    if validation.get("inflated_by_repeats"):
        repeated = validation["positives_repeated_in_training"]
        lines[0] += f" (inflated by repeats: {repeated:,} held-out edges are also trained on)"
    if matched := validation.get("popularity_matched"):
        lines[0] += f"; F1 {matched['f1']:.4f} against popular non-edges"
    if unknown := data["candidates_with_unknown_ids"]:
        lines.append(f"{unknown:,} candidates name a user or item that is in no other file")
    if decision["predicted_positives"] is None:
        return "\n".join(lines)
    if estimates := metrics.get("estimates"):
        if estimates["method"] == "adapted":
            lines.append(
                "the candidates are unlike the folds' pairs, so probabilities were learnt from them"
            )
        lines.append(
            f"estimated true share of the new candidates {estimates['new_pairs']['share']:.4f}; "
            f"expected F1 of all rows {estimates['all_pairs']['f1']:.4f}"
        )
    cut = f", at a score of {decision['threshold']:.4f}" if "threshold" in decision else ""
    cut += (
        f", at a probability of {decision['probability']:.4f}" if "probability" in decision else ""
    )
    lines.append(
        f"marked {decision['predicted_positives']:,} of {data['candidates']:,} candidates by the "
        f"rule '{decision['rule']}'{cut}; {data['known_positives']:,} are known positives"
    )
    return "\n".join(lines)
