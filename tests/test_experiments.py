"""ablate, decide, blend, and the alternatives that a recipe can choose."""

import csv
import json
import shutil
import tomllib
from xml.etree import ElementTree

import numpy as np
import pytest
from pyarrow import parquet
from scipy.stats import rankdata, ttest_1samp

import rapidsrec
from rapidsrec import trace
from rapidsrec.cli import main
from rapidsrec.data import course
from rapidsrec.engines.builtin import Engine
from rapidsrec.pipeline.submission import write_submission
from rapidsrec.recipes import Recipe, load_recipe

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


def flags(path):
    return np.loadtxt(path, int, delimiter=",", skiprows=1)[:, 1]


def scores(out):
    return parquet.read_table(out / "scores.parquet")["score"].to_numpy()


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
    assert recomputed(settings={"stacker.max_depth": 2}) == {"stacker fit": 4 * 3}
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


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("stacker.tres", "did you mean 'trees'"),
        ("staker.trees", "did you mean 'stacker'"),
        ("features.difusion.hops", "did you mean 'diffusion'"),
        ("features.lightgcn.variants.layer", "did you mean 'layers'"),
        ("features.lightgcn.variants.2.dim", "from 1 to 1"),
        ("stacker.trees.deep", "not a table"),
        ("stacker", "expected a table"),
    ],
)
def test_a_misspelt_key_gets_a_suggestion(key, message):
    with pytest.raises(rapidsrec.RapidsrecError, match=message):
        load_recipe("default", {key: 3})


@pytest.mark.parametrize("name", ["default", "classic"])
def test_a_printed_recipe_reads_back(name):
    recipe = load_recipe(name)
    assert Recipe.from_tables(name, tomllib.loads(recipe.as_toml())) == recipe


@pytest.fixture(scope="module")
def runs(generated, tmp_path_factory):
    top = tmp_path_factory.mktemp("runs")
    folder = shutil.copytree(generated, top / "course")
    with (folder / course.CANDIDATES).open("a") as file:
        file.write((folder / course.TRAIN).read_text()[:200].rpartition("\n")[0] + "\n9000 1\n")
    for seed in (1, 2):
        rapidsrec.run(folder, top / str(seed), recipe="fast", seed=seed, **QUIET)
    return folder, top / "1", top / "2"


@pytest.mark.parametrize(
    "rule",
    [
        {},
        {"share": 0.3},
        {"threshold": 0.9},
        {"rule": "validation"},
        {"rule": "degree"},
        {"rule": "quota", "share": 0.4},
    ],
    ids=str,
)
def test_decide_gives_what_run_would(runs, tmp_path, rule):
    folder, first, _ = runs
    rapidsrec.run(folder, tmp_path, recipe="fast", seed=1, cache=first / "cache", **rule, **QUIET)
    (row,) = rapidsrec.decide(first, tmp_path / "new.csv", **rule)
    assert (tmp_path / "new.csv").read_bytes() == (tmp_path / "submission.csv").read_bytes()
    assert row["changed"] == (flags(tmp_path / "new.csv") != flags(first / "submission.csv")).sum()


def test_a_sweep_of_shares_also_on_a_folder_of_release_0_1(runs, tmp_path, capsys):
    old = shutil.copytree(runs[1], tmp_path / "old", ignore=shutil.ignore_patterns("held_out.npz"))
    assert (
        main(["decide", str(old), "--out", str(tmp_path / "sweep"), "--share", "0.25", "0.5"]) == 0
    )
    for row, share in zip(json.loads(capsys.readouterr().out), (0.25, 0.5), strict=True):
        assert (
            flags(tmp_path / "sweep" / f"share-{share}.csv").sum()
            == row["marked"]
            == int(share * len(scores(old)) + 0.5)
        )
    for out, options, message in (
        (tmp_path / "a.csv", {"rule": "degree"}, "needs held_out.npz"),
        (tmp_path / "a.csv", {"share": [0.1, 0.2]}, "must be a folder"),
        (tmp_path / "a", {"share": [0.1, 2]}, "share must be from"),
        (old / "submission.csv", {}, "would replace"),
    ):
        with pytest.raises(rapidsrec.RapidsrecError, match=message):
            rapidsrec.decide(old, out, **options)
    assert not list(tmp_path.glob("a*"))


def test_blend(runs, generated, tmp_path):
    _, anchor, other = runs
    rows, before = (
        rapidsrec.blend(anchor, other, tmp_path, weight=[0, 0.5]),
        flags(anchor / "submission.csv"),
    )
    blended, mixed = (
        flags(tmp_path / "blend-0.5.csv"),
        rankdata(scores(anchor)) + rankdata(scores(other)),
    )
    assert [row["changed"] for row in rows] == [0, (blended != before).sum()] and rows[1]["changed"]
    assert blended.sum() == before.sum() and mixed[blended == 1].min() >= mixed[blended == 0].max()
    rapidsrec.run(
        generated, tmp_path / "else", recipe="fast", seed=1, cache=anchor / "cache", **QUIET
    )
    with pytest.raises(rapidsrec.RapidsrecError, match="candidates are not those of"):
        rapidsrec.blend(anchor, tmp_path / "else", tmp_path / "b.csv")


@pytest.mark.parametrize(
    ("marked", "given", "rows", "message"),
    [
        ([1, 2], [0.1, 0.2], 2, "one 0 or 1"),
        ([True, False], [0.1, np.nan], 2, "outside 0 to 1"),
        ([True, False], [0.1, 1.0], 2, "known positive"),
        ([True, False], [0.1, 0.2], 3, "2 rows, not 3"),
    ],
)
def test_a_malformed_submission_is_refused(cpu, tmp_path, marked, given, rows, message):
    with pytest.raises(rapidsrec.RapidsrecError, match=message):
        write_submission(
            tmp_path / "draft", [(np.array(marked), np.array(given))], rows, Engine(cpu)
        )


@pytest.mark.parametrize(
    "table",
    [
        "features.encoder = { kind = 'sage', dim = 16, steps = 40 }",
        "features.encoder = { kind = 'sage', dim = 16, steps = 40, fanout = 5, biased = true }",
        "features.encoder = { kind = 'hgt', dim = 16, steps = 30, layers = 1 }",
        "features.encoder = { kind = 'hgt', dim = 16, steps = 30, layers = 1, fanout = 5 }",
        "features.lightgcn.variants = [{ dim = 16, steps = 10, normalise = true, layers = 4 }]",
        "features.diffusion = {}\nstacker.library = 'lightgbm'",
        "features.diffusion = {}\nstacker.objective = 'ranking'",
        "features.diffusion = {}\nstacker = { library = 'lightgbm', objective = 'ranking' }",
    ],
)
def test_each_alternative_trains_alone(generated, tmp_path, table):
    (tmp_path / "mine.toml").write_text(f"validation.positives = 1\n{table}")
    rapidsrec.run(generated, tmp_path, recipe=tmp_path / "mine.toml", **QUIET)
    assert rapidsrec.evaluate(tmp_path, generated.with_name("course.labels.txt"))["auc"] > 0.75
