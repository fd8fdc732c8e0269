"""`ablate`: its studies, intervals and use of the cache."""

import csv
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
from scipy.stats import ttest_1samp

import rapidsrec
from rapidsrec.cli import main
from rapidsrec.io import course
from rapidsrec.runtime import trace

RECIPE = """
validation = { positives = 500 }
stacker = { trees = 30, learning_rate = 0.2 }
[features]
degrees = {}
history = {}
diffusion = {}
walks.blocks = [{ dim = 8, walks = 2, epochs = 1 }, { dim = 8, walks = 2, epochs = 1, seed = 1 }]
"""


QUIET = {"device": "cpu", "quiet": True}


def test_ablate(generated, tmp_path):
    (recipe := tmp_path / "mine.toml").write_text(RECIPE)
    out, options = tmp_path / "out", {"recipe": recipe, "seeds": [1, 2, 3], **QUIET}
    rows = {
        (row["study"], row["variant"]): row for row in rapidsrec.ablate(generated, out, **options)
    }
    sizes = {
        "recipe": 1,
        "ladder": 4,
        "leave-one-out": 4,
        "blocks": 2,
        "block-count": 3,
        "graphs": 4,
    }
    assert {study: sum(key[0] == study for key in rows) for study in sizes} == sizes
    whole = rows["recipe", "mine"]
    assert rows["ladder", "+ walks"]["f1"] == rows["block-count", "2"]["f1"] == whole["f1"]
    assert (
        rows["ladder", "+ history"]["verdict"] == "same"
        and rows["ladder", "+ degrees"]["columns"] == 13
    )
    run = rapidsrec.run(
        generated, tmp_path / "run", recipe=recipe, seed=2, cache=out / "cache", **QUIET
    )
    by_seed = list(csv.DictReader((out / "seeds.csv").read_text().splitlines()))
    f1 = {
        name: np.array([float(r["f1"]) for r in by_seed if r["variant"] == name])
        for name in ("mine", "without diffusion")
    }
    assert f1["mine"][1] == run["validation"]["f1"] and len(set(f1["mine"])) == 3
    left_out, interval = (
        rows["leave-one-out", "without diffusion"],
        ttest_1samp(f1["without diffusion"] - f1["mine"], 0).confidence_interval(),
    )
    assert (left_out["gain_low"], left_out["gain_high"]) == pytest.approx(interval)
    assert len(list(csv.DictReader((out / "ablation.csv").read_text().splitlines()))) == len(rows)
    for study in list(sizes)[1:]:
        assert f"({study}.svg)" in (out / "ablation.md").read_text()
        assert ElementTree.parse(out / f"{study}.svg").getroot().tag.endswith("svg")

    def recomputed(**changes):
        with trace.recording() as events:
            rapidsrec.ablate(generated, out, studies=["ladder"], **options | changes)
        names = [event["name"] for event in events]
        return {n: names.count(n) for n in names if n.endswith(("features", "fit", "gram"))}

    assert recomputed() == {}
    assert recomputed(settings={"content.topics": 4}) == {}
    assert recomputed(settings={"stacker.max_depth": 2}) == {"stacker fit": 3 * 3}  # not history
    folds = run["validation"]["folds"] * 3
    assert recomputed(settings={"features.diffusion.hops": 5}) == {
        "diffusion features": folds,
        "stacker fit": 2 * 3,
    }
    changed = recomputed(settings={"features.walks.blocks.2.dim": 4})
    assert changed == {"skip-gram": folds, "walks features": folds, "stacker fit": 3}


def test_a_sweep_is_judged_by_what_its_setting_can_change(generated, tmp_path):
    words = [
        "ablate",
        generated,
        "--out",
        tmp_path,
        "--recipe",
        "fast",
        "--seed",
        1,
        "--device",
        "cpu",
    ]
    words += ["--set", "validation.positives=500", "--set", "decision.rule=share"]
    words += [
        "--sweep",
        "stacker.trees=1,400",
        "--sweep",
        "decision.share=0.1",
        "--sweep",
        "ranking.candidates=5",
    ]
    assert main(list(map(str, words))) == 0
    rows = list(csv.DictReader((tmp_path / "ablation.csv").read_text().splitlines()))[1:]
    assert [row["gain_in"] for row in rows] == ["f1", "f1", "decided_f1", "recall_at_20"]
    assert [row["verdict"] for row in rows] == ["one seed", "same", "one seed", "one seed"]
    assert float(rows[2]["gain"]) < -0.2


def test_ablate_takes_what_fit_takes(generated, tmp_path):
    events = pandas.read_csv(generated / course.TRAIN, sep=" ", names=["who", "what"]).astype(str)
    given = {
        "interactions": events.assign(n=np.arange(len(events)) % 3 + 1),
        "item_links": generated / course.CITATIONS,
        "weight_column": "n",
        "recipe": "fast",
        "settings": {"validation.positives": 1, "stacker.trees": 20},
    } | QUIET
    whole, *rows = rapidsrec.ablate(out=tmp_path, studies=["leave-one-out"], seed=202, **given)
    assert whole["f1"] == rapidsrec.fit(**given).metrics["validation"]["f1"]
    columns = {row["variant"]: row["columns"] for row in rows}
    assert columns["without history"] < columns["without profiles"] == whole["columns"]
