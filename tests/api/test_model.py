"""`Model` as a Python object, and what `fit` leaves beside it."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas
import pytest
from pyarrow import parquet

import rapidsrec
from rapidsrec.errors import RapidsrecError
from rapidsrec.io import course
from rapidsrec.runtime import trace

QUICK = {"recipe": "fast", "settings": {"validation.positives": 1}, "device": "cpu"}


def test_score_pairs_one_user_or_item_with_many(model):
    items, users = model.items[:5], model.users[:4]
    by_item, by_user = model.score(["ann"] * 5, items), model.score(users, ["book7"] * 4)
    assert len(set(by_item)) > 2
    for user in ("ann", ["ann"], np.str_("ann")):
        np.testing.assert_array_equal(model.score(user, pandas.Series(items, range(3, 8))), by_item)
    np.testing.assert_array_equal(model.score(np.array(users), "book7"), by_user)
    assert model.score("ann", []).shape == (0,)
    with pytest.raises(RapidsrecError, match="4 users, but 5 items"):
        model.score(users, items)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_answers_as_the_original(model, clone):
    assert clone(model).recommend(k=5).equals(model.recommend(k=5))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_model_works_in_a_process_pool(model, start):
    expected = model.recommend(k=3)
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        try:
            assert pool.submit(model.recommend, k=3).result(120).equals(expected)
        finally:
            for process in pool._processes.values():
                process.kill()


def test_evaluate_takes_a_model(model, examples):
    found = rapidsrec.evaluate(model, test="later.csv")
    assert found == rapidsrec.evaluate("model", test="later.csv", device="cpu")
    with pytest.raises(RapidsrecError, match="item_links is for fitting"):
        rapidsrec.evaluate(model, test="later.csv", item_links=pandas.read_csv("links.csv"))
    with pytest.raises(RapidsrecError, match="this model runs on cpu"):
        rapidsrec.evaluate(model, test="later.csv", device="cuda")


def stages_of(call, *arguments, **keywords):
    with trace.recording() as events:
        result = call(*arguments, **keywords)
    return {event["name"] for event in events}, result


def test_fit_resumes_from_its_cache_and_keeps_only_what_it_can_use(examples):
    names, first = stages_of(rapidsrec.fit, "events.csv", model="new", **QUICK)
    entries = set(Path("new/cache").iterdir())
    again, second = stages_of(rapidsrec.fit, pandas.read_csv("events.csv"), model="new", **QUICK)
    assert {"stacker fit", "retrieval"} <= names - again
    assert second.recommend().equals(first.recommend()) and second.metrics == first.metrics
    Path("new/cache/notes.txt").write_text("mine")
    untimed, _ = stages_of(rapidsrec.fit, "events.csv", model="new", time_column=False, **QUICK)
    assert "stacker fit" in untimed and not entries & set(Path("new/cache").iterdir())
    assert Path("new/cache/notes.txt").exists()


def test_a_cache_that_is_named_is_shared_and_never_pruned(examples):
    rapidsrec.run("course", "new", cache="shared", **QUICK)
    rapidsrec.fit("events.csv", cache="shared", **QUICK)
    names, _ = stages_of(rapidsrec.fit, "course", model="fitted", cache="shared", **QUICK)
    assert "stacker fit" not in names and "retrieval" in names
    assert not Path("fitted/cache").exists()


def test_a_report_that_is_not_ours_is_left_alone(examples):
    rapidsrec.fit("events.csv", model="model", cache=False, **QUICK)
    assert [path.name for path in Path("model").glob("*.html")] == ["report.html"]
    assert "<h1>events.csv: the fast recipe" in Path("model/report.html").read_text()
    Path("model/report.html").write_text("mine")
    rapidsrec.fit("events.csv", model="model", cache=False, **QUICK)
    assert Path("model/report.html").read_text() == "mine"
    assert "validation Recall@20" in Path("model/rapidsrec-report.html").read_text()


def test_evaluate_has_the_cache_and_the_report_too(examples):
    options = QUICK | {"interactions": "events.csv", "cache": "kept", "report": "fit.html"}
    first = rapidsrec.evaluate(**options)
    names, second = stages_of(rapidsrec.evaluate, **options)
    assert second == first and "stacker fit" not in names
    assert f"{first['model']['recall']:.4f}</b>held-out Recall@20" in Path("fit.html").read_text()


@pytest.mark.parametrize("absent", [(), (course.CONTENT,), course.FILES[2:]], ids=len)
def test_run_scores_as_fit_does_whichever_side_files_there_are(folder, tmp_path, absent):
    for name in absent:
        (folder / name).unlink()
    with (folder / course.CANDIDATES).open("a") as file:
        file.write("9000 3\n")
    metrics, fitted = rapidsrec.run(folder, tmp_path, **QUICK), rapidsrec.fit(folder, **QUICK)
    expected = parquet.read_table(tmp_path / "scores.parquet")["score"]
    np.testing.assert_array_equal(fitted.score(folder / course.CANDIDATES), expected)
    assert metrics["data"]["items"] == len(fitted.items)
    assert metrics["validation"] == fitted.metrics["validation"]


def test_column_options_with_a_course_folder_are_for_the_test_table_or_refused(examples):
    test = pandas.read_csv(f"course/{course.CANDIDATES}", sep=" ", names=["b", "a"])[["a", "b"]]
    options = QUICK | {"user_column": "b", "item_column": "a"}
    assert rapidsrec.evaluate(interactions="course", test=test, **options)["unknown_users"] == 0
    with pytest.raises(RapidsrecError, match="--user-column does not apply"):
        rapidsrec.fit("course", **options)
