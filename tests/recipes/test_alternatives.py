"""The other models and stackers that a recipe can choose."""

import pytest

import rapidsrec

QUIET = {"device": "cpu", "quiet": True}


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
