"""Every option of every command changes what the command does, or is refused."""

import contextlib
import importlib
import io
import json
import logging
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest

from rapidsrec.cli import _parser, main
from rapidsrec.competition.generate import generate_course
from rapidsrec.io import course

RECIPE = """
validation = { positives = 1 }
features = {degrees = {}, overlap = {}, diffusion = {}, profiles = {}, history = {}, feedback = {}}
stacker = { trees = 30, colsample_bytree = 1 }
ranking = { trees = 6, candidates = 20 }
"""
# The forms of each command, without the option that is being tried.
FORMS = {
    "run": ["course --out new --recipe r.toml"],
    "fit": [
        "--interactions log.csv --model new --recipe r.toml",
        "course --model new --recipe r.toml",
    ],
    "score": ["model test.csv --out new.csv"],
    "recommend": ["model --out new.csv"],
    "similar": ["model --out new.csv"],
    "explain": ["model 1 149"],
    "update": ["model --interactions test.csv"],
    "evaluate": [
        "--interactions log.csv --recipe r.toml",
        "model --test test.csv",
        "out --labels course.labels.txt",
    ],
    "embed": ["edges.csv --out new.txt --dim 4 --walks 2 --length 6 --epochs 1"],
    "ablate": [
        "--interactions log.csv --out new --recipe r.toml --sweep stacker.trees=3 --seeds 1"
    ],
    "decide": ["out --out new.csv"],
    "blend": ["out other --out new.csv"],
}
# A value for each option. After a bar come words that both runs get, for the option to act on.
VALUES = {
    "--out": ["elsewhere.csv", "elsewhere.txt"],
    "--model": ["elsewhere"],
    "--recipe": ["other.toml"],
    "--set": [
        "features.diffusion.hops=9",
        "decision.threshold=0.9",
        "decision.share=0.1",
        "stacker.folds=3",
    ],
    "--seed": ["5"],
    "--seeds": ["5"],
    "--device": ["cuda"],
    "--engine": ["rapids"],
    "--workers": ["0"],
    "--scheduler": ["nowhere://"],
    "--quiet": [""],
    "--profile": ["trace.json"],
    "--share": ["0.1"],
    "--threshold": ["0.9"],
    "--rule": ["quota"],
    "--cache": ["kept"],
    "--no-cache": ["| --cache kept"],
    "--report": ["elsewhere.html"],
    "--encoding": ["utf-16"],
    "--header": ["| --item-links links.csv", "| --new-item-links links.csv"],
    "--no-header": [""],
    "--decimal": [", | --item-features features.csv", ", | --new-item-features features.csv"],
    "--feature-kind": ["odd=ignore | --item-features named.csv"],
    "--date-order": ["ymd", "ymd | --time-column day"],
    "--format": ["adjacency"],
    "--interactions": ["test.csv"],
    "--test": ["edges.csv"],
    "--labels": ["flipped.txt"],
    "--split": ["random"],
    "--held-out": ["0.4"],
    "-k": ["3"],
    "--verbatim": ["| --new-interactions formula.csv"],
    "--users": ["ids.txt"],
    "--items": ["1 2"],
    "--allow": ["ids.txt"],
    "--bar": ["ids.txt"],
    "--json": [""],
    "--studies": ["ladder"],
    "--sweep": ["decision.threshold=0.1,0.9"],
    "--weight": ["0.9"],
    "--weighted": [""],
    "--directed": [""],
    "--weight-column": ["3"],
    "--time-column": ["stars"],
    "--no-time": [""],
    "--predict": ["next"],
    "--new-interactions": ["test.csv"],
    "--edges": ["links.csv"],
    "--new-edges": ["links.csv"],
    "--text-model": ["nowhere"],
    "--rating-column": ["noise"],
    "--no-rating": [""],
    "--event-column": ["noise"],
    "--no-event": [""],
    "--repeats": [""],
    "--where": ["odd=0.5"],
    "--exclude": ["test.csv"],
    "--quality": ["quick"],
    "--by": ["content"],
    "--vectors": ["vectors.npz"],
}
VALUES |= {f"--{name}-column": ["3"] for name in ("user", "item", "source", "target")}
VALUES |= {f"--{new}{k}-links": ["links.csv"] for new in ("", "new-") for k in ("user", "item")}
VALUES |= {"--item-features": ["features.csv"], "--new-item-features": ["new_features.csv"]}
VALUES |= {name: ["5"] for name in ("--dim", "--walks", "--length", "--epochs", "-p", "-q")}
VALUES |= {f"--{new}{k}-features": ["named.csv"] for new in ("", "new-") for k in ("user", "node")}
VALUES["--window"] = ["1"]
# Options that a form of a command needs other words for.
SPECIAL = {
    ("embed", "--decimal"): [", | --weighted"],
    ("explain", "--header"): ["| --new-interactions bare.csv"],
    ("explain", "--no-header"): ["| --new-interactions headed.csv"],
    ("embed", "--header"): ["| --weighted"],
    ("embed", "--no-header"): ["| --source-column from"],
    ("score", "--verbatim"): ["| PAIRS=formula.csv"],
    ("similar", "--header"): ["| --allow ids.txt"],
    ("update", "--interactions"): ["edges.csv"],
    ("update", "--item-features"): ["new_features.csv"],
    ("recommend", "--repeats"): ["| --quiet"],  # this model has none to offer, and warns of it
    ("recommend", "--no-header"): ["| --new-interactions test.csv"],
}
(PARSERS,) = (action.choices for action in _parser()._actions if action.dest == "command")
LAUNCH = importlib.import_module("rapidsrec_kernels.cpu.launch")
MACHINE_ONLY = {"doctor", "warm-up"}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("options")):
        labels = np.loadtxt(generate_course(Path("course"), users=60, items=150, reads=1200))
        np.savetxt("flipped.txt", 1 - labels, "%d")
        rng = np.random.default_rng(0)
        for name, source in (("log", course.TRAIN), ("test", course.CANDIDATES)):
            log = pandas.DataFrame(np.loadtxt(f"course/{source}", int), columns=["user", "item"])
            log["stars"] = rng.integers(3, size=len(log))
            log["day"] = [f"{day}/01/2026" for day in rng.integers(1, 29, len(log))]
            log["action"] = rng.choice(["view", "skip"], len(log), p=[0.9, 0.1])
            log["noise"] = rng.integers(5, size=len(log))
            log.to_csv(f"{name}.csv", index=False)
        Path("edges.csv").write_text(
            "".join(f"{n % 60},{n % 17},{n % 5}.5\n" for n in range(99)[::-1])
        )
        Path("links.csv").write_text(
            "".join(f"{n},{(n + 30) % 50}\n{n},149\n" for n in range(1, 50))
        )
        Path("features.csv").write_text("".join(f"{n},{n % 2}.5,{n % 3}.5\n" for n in range(150)))
        Path("named.csv").write_text("item,odd,third\n" + Path("features.csv").read_text())
        Path("new_features.csv").write_text("149,9.5,-1.5\n")
        Path("ids.txt").write_text("".join(f"{n}\n" for n in range(30)))
        Path("headed.csv").write_text("user,item\nuser,2\n1,item\n")
        Path("bare.csv").write_text("1,148\n9,149\n")
        Path("formula.csv").write_text("=1+1,2\n")
        Path("r.toml").write_text(RECIPE)
        Path("other.toml").write_text(RECIPE.replace("overlap = {}, ", ""))
        for line in (
            "fit course --item-features features.csv --model model --set content.min_signal=-9",
            "run course --out out",
            "run course --out other --seed 1",
        ):
            assert main([*line.split(), "--recipe", "r.toml", "--no-cache", "--device", "cpu"]) == 0
    return folder


def what_is_written(path):
    """Less times and the record of the recipe, which differ even if nothing else does."""
    if path.name == "metrics.json":
        return json.loads(path.read_text())["decision"]
    is_result = path.suffix in (".csv", ".txt", ".parquet", ".npz") and "kept" not in path.parts
    return path.read_bytes() if is_result and path.is_file() else None


def outcome(files, scratch, words):
    """The exit status, the standard output, whether it said anything else, and the files."""
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(files, scratch, copy_function=os.link)
    before, printed, said = set(scratch.rglob("*")), io.StringIO(), io.StringIO()
    with contextlib.chdir(scratch), contextlib.redirect_stdout(printed):
        try:
            with contextlib.redirect_stderr(said):
                status = main(words)
        except SystemExit as refusal:
            status = refusal.code
    new = (p for p in set(scratch.rglob("*")) - before if p.parent.name not in ("cache", "kept"))
    written = {path.name: what_is_written(path) for path in new}
    return status, printed.getvalue(), bool(said.getvalue()), written


def with_words(words, option, value):
    """Replaces the option's value if the form has one."""
    at = words.index(option) if option in words and option not in ("--set", "--sweep") else None
    return [*(words if at is None else words[:at] + words[at + 2 :]), option, *value.split()]


def test_every_command_is_walked():
    assert set(PARSERS) == set(FORMS) | MACHINE_ONLY | {
        "serve"
    }  # which tests/api/test_serve.py runs
    for command in MACHINE_ONLY:
        options = {name for action in PARSERS[command]._actions for name in action.option_strings}
        assert options <= {"-h", "--help", "--device", "--engine", "--quiet", "--profile"}


@pytest.mark.parametrize(("command", "form"), [(k, f) for k in FORMS for f in FORMS[k]])
def test_each_option_acts_or_is_refused(files, tmp_path, monkeypatch, command, form):
    monkeypatch.setattr(logging.getLogger("rapidsrec"), "level", logging.INFO)
    monkeypatch.setattr(LAUNCH, "THREADS", 1)  # so that skip-gram repeats exactly
    options = [name for action in PARSERS[command]._actions for name in action.option_strings]
    plain = [
        command,
        *form.split(),
        *["--device", "cpu"] * ("--labels" not in form and "--device" in options),
    ]
    results = {}

    def result(words):
        if (key := shlex.join(words)) not in results:
            results[key] = outcome(files, tmp_path / "scratch", words)
        return results[key]

    assert result(plain)[0] == 0 and outcome(files, tmp_path / "scratch", plain) == result(plain)
    ignored = []
    for option in (name for name in options[2:] if not (name == "--quiet" and "--labels" in form)):
        for entry in SPECIAL.get((command, option), VALUES[option]):
            value, _, shared = entry.partition("|")
            if pairs := re.search(r"PAIRS=(\S+)", shared):
                base = [pairs[1] if word == "test.csv" else word for word in plain]
            elif set(shared.split()[:1]) <= set(options):
                base = [*plain, *shared.split()]
            else:
                continue
            changed = result(with_words(base, option, value))
            if changed[0] == 0 and changed == result(base):
                ignored.append(f"{option} {entry}")
    assert not ignored
