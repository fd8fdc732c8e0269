"""Full lists from a network, behind a pruner."""

from dataclasses import replace

import numpy as np
import pandas
import pytest

import rapidsrec
from rapidsrec.training.pruner import PRUNED_LENGTH
from tests.serving.test_filters import top

SETTINGS = {"validation.positives": 3000, "stacker.trees": 10, "ranking.network_steps": 300}
USERS = list(range(8))


@pytest.fixture(scope="module")
def log():
    """Each user takes items from near one point of a ring."""
    rng = np.random.default_rng(0)
    users = np.arange(1200).repeat(15)
    items = (rng.integers(900, size=1200)[users] + rng.normal(0, 12, len(users))).astype(int) % 900
    return pandas.DataFrame({"user": users, "item": items}).drop_duplicates()


@pytest.fixture(scope="module")
def folder(log, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    rapidsrec.fit(log, model=folder, recipe="fast", settings=SETTINGS, cache=False, device="cpu")
    return folder


@pytest.fixture(scope="module")
def model(folder, backend):
    return rapidsrec.load(folder, device=backend.name, engine="builtin")


def test_the_ranker_sees_a_shortlist_and_gives_nearly_the_same_lists(model, monkeypatch):
    fitted, sizes = model._fitted, []
    unpruned = rapidsrec.Model(replace(fitted, pruner=None), model._context.engine).recommend(USERS)
    predict = type(fitted.ranker).predict

    def counting(stacker, *arguments):
        sizes.append(len(scores := predict(stacker, *arguments)))
        return scores

    monkeypatch.setattr(type(fitted.ranker), "predict", counting)
    pruned = model.recommend(USERS)
    assert sizes[1] == len(USERS) * fitted.pruner.about["shortlist"] < sizes[0] / 2
    assert len(pruned.merge(unpruned, on=["user", "item", "score"])) > 0.95 * len(unpruned)


def test_a_pruned_list_starts_every_longer_one_and_stays_full(model):
    longest = model.recommend(USERS[:2], 230)
    assert len(longest) == 460 and longest.groupby("user").score.is_monotonic_decreasing.all()
    for k in (1, PRUNED_LENGTH, PRUNED_LENGTH + 1, 101):
        pandas.testing.assert_frame_equal(model.recommend(USERS[:2], k), top(longest, k))
    own = longest.item[:230].tolist()
    assert model.recommend(0, 5, exclude={0: own[:60]}).item.tolist() == own[60:65]
    assert len(model.recommend(0, allow=range(0, 900, 30))) == 20


def test_a_visitor_gets_a_users_list_with_no_new_graph(model, log, monkeypatch):
    monkeypatch.setattr("rapidsrec.serving.requests.extend_model", None)
    for user in USERS[:3]:
        own, history = model.recommend(user), log.item[log.user == user].tolist()
        assert model.recommend_for(history).drop(columns="user").equals(own.drop(columns="user"))


def test_probes_cover_the_rankers_own_columns(folder, monkeypatch):
    monkeypatch.setattr("rapidsrec.retrieval.bridges.CLOSEST", 3)
    with pytest.raises(rapidsrec.RapidsrecError, match="columns such as list_neighbours"):
        rapidsrec.load(folder, device="cpu")
    monkeypatch.setattr("rapidsrec.model.saved_form.code_digest", lambda: "of a later release")
    with pytest.raises(rapidsrec.RapidsrecError, match="columns such as list_neighbours"):
        rapidsrec.update(folder, [(0, 1)], device="cpu")
