"""`rapidsrec serve`, as a real process over HTTP."""

import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

import rapidsrec
from tests.serving.test_filters import ITEMS, OPTIONS, shoppers


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    rapidsrec.fit(shoppers(), item_features=ITEMS, model=folder, cache=False, **OPTIONS)
    return folder


@contextmanager
def serving(folder, token=""):
    """Yields a function that sends a request, and gives the status and the answer."""
    command = [sys.executable, "-m", "rapidsrec", "serve", folder, "--port=0", "--device=cpu"]
    with (log := folder / "log.txt").open("w") as file:
        process = subprocess.Popen(
            command, stderr=file, env=os.environ | {"RAPIDSREC_TOKEN": token}
        )
    try:
        wait_for(lambda: "serving" in log.read_text() or process.poll() is not None)
        port = int(re.search(r"http://127\.0\.0\.1:(\d+)", log.read_text())[1])

        def ask(path, body=None, **headers):
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as link:
                text = json.dumps(body) if isinstance(body, dict) else body
                headers = {k.replace("_", "-"): v for k, v in headers.items()}
                headers["Content-Type"] = "application/json"
                link.request("GET" if body is None else "POST", path, text, headers)
                content = (answer := link.getresponse()).read().decode()
                is_json = "json" in answer.headers["Content-Type"]
                return answer.status, json.loads(content) if is_json else content

        yield ask
    finally:
        process.terminate()
        status = process.wait(60)
    assert status == 0 and "Traceback" not in log.read_text()


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def ask(folder):
    with serving(folder) as ask:
        yield ask


def listed(answer):
    assert answer[0] == 200
    return [row["item"] for row in answer[1]["items"]]


def test_each_route_answers_as_the_model_does(ask, folder):
    model = rapidsrec.load(folder, device="cpu")
    due = model.recommend("u0", 5, bar=["i4"], where={"price": "..99"}).item.tolist()
    assert listed(ask("/recommend?user=u0&k=5&bar=i4&where=price=..99")) == due
    body = {"user": "u0", "k": 5, "bar": ["i4"], "where": ["price=..99"]}
    assert listed(ask("/recommend", body)) == due
    visit = model.recommend_for(["i1", "i5"]).item.tolist()
    assert listed(ask("/recommend?items=i1&items=i5")) == visit
    assert listed(ask("/similar?item=i1&k=3")) == model.similar_items("i1", 3).similar.tolist()
    scores = model.score("u0", ["i1", "i8"]).tolist()
    assert ask("/score", {"user": "u0", "items": ["i1", "i8"]}) == (200, {"scores": scores})
    assert ask("/explain?user=u0&item=i1") == (200, model.explain("u0", "i1"))
    assert ask("/recommend", {"user": 7})[1]["items"][0]["source"] == "popular"
    assert ask("/health") == (200, {"status": "ok", "loads": 1})
    assert 'rapidsrec_requests_total{path="/similar",status="200"}' in ask("/metrics")[1]
    assert ask("/docs")[0] == 200 and "/explain" in ask("/openapi.json")[1]["paths"]


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("/recommend", None, 422, "either user or items"),
        ("/recommend?user=u0&k=1001", None, 422, "k"),
        ("/recommend?user=u0&kk=3", None, 422, "kk"),
        ("/recommend?user=u0&where=prize=3", None, 400, "did you mean 'price'"),
        ("/recommend", "{", 422, "JSON"),
        ("/recommend", '{"user": "u0", "k": NaN}', 422, "k"),
        ("/recommend", '{"user": "\\ud800"}', 422, "user"),
        ("/score", {"user": "u0", "items": ["i1"] * 10_001}, 422, "at most 10000"),
        ("/explain?user=u0&item=nothing", None, 400, "no such id"),
        ("/similar?item=nothing", None, 400, "unknown"),
    ],
    ids=range(10),
)
def test_a_bad_request_gets_its_cause(ask, path, body, status, message):
    found = ask(path, body)
    assert found[0] == status and message in found[1]["detail"]


def test_a_large_body_is_refused_unread_and_so_is_another_host_name(ask):
    assert ask("/score", "", Content_Length=str(1 << 30))[0] == 413
    assert ask("/score", "", Transfer_Encoding="chunked")[0] == 411
    assert ask("/recommend?user=u0", Host="example.org:80")[0] == 403


def test_an_id_is_never_taken_for_a_file(ask, tmp_path):
    (path := tmp_path / "ids.csv").write_text("i1\n")
    assert listed(ask("/recommend", {"user": "u0", "allow": [str(path)]})) == []


def test_only_loopback_is_served_without_a_token(folder, monkeypatch):
    monkeypatch.delenv("RAPIDSREC_TOKEN", raising=False)
    for host in ("0.0.0.0", "", "::"):
        with pytest.raises(rapidsrec.RapidsrecError, match="needs a token"):
            rapidsrec.serve(folder / "never opened", host=host)


def test_a_new_model_is_taken_up_under_load_and_a_damaged_one_is_not(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "model")
    with serving(folder, token="s3cret") as ask, ThreadPoolExecutor(2) as pool:
        assert ask("/health")[0] == 200
        for wrong in ({}, {"Authorization": "Bearer other"}):
            assert ask("/recommend?user=u0", **wrong)[0] == ask("/metrics", **wrong)[0] == 401

        def source_for_zoe():
            status, answer = ask("/recommend?user=zoe", Authorization="Bearer s3cret")
            assert status == 200
            return answer["items"][0]["source"]

        assert source_for_zoe() == "popular"
        clients = [pool.submit(wait_for, lambda: source_for_zoe() == "model") for _ in range(2)]
        rapidsrec.update(folder, [("zoe", "i1")], device="cpu")
        for client in clients:
            client.result()
        whole = (arrays := next(folder.glob("arrays-*"))).read_bytes()
        arrays.write_bytes(whole[:-9])
        wait_for(lambda: ask("/health")[1]["status"] == "stale")
        assert source_for_zoe() == "model"
        arrays.write_bytes(whole)
        wait_for(lambda: ask("/health")[1] == {"status": "ok", "loads": 3})
