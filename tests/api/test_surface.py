"""The API as a newcomer meets it: `dir`, `help`, keywords, examples and messages."""

import doctest
import inspect
import pydoc
import re
import shlex
import subprocess
import sys
import typing
from pathlib import Path

import pandas
import pytest

import rapidsrec
from rapidsrec.api.warm_up import BRIEF
from rapidsrec.cli import _parser, main
from rapidsrec.recipes.recipe import Recipe

ROOT = Path(__file__).parents[2]
FUNCTIONS = {name: getattr(rapidsrec, name) for name in rapidsrec.__all__}
FUNCTIONS |= {f"Model.{k}": v for k, v in vars(rapidsrec.Model).items() if k[0] != "_"}
CALLS = {name: each for name, each in FUNCTIONS.items() if inspect.isfunction(each)}


def in_new_process(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )


def test_the_import_loads_no_library_and_dir_shows_the_api():
    script = "import sys, rapidsrec; print(*dir(rapidsrec)); print(*sys.modules)"
    names, modules = (set(line.split()) for line in in_new_process(script).stdout.splitlines())
    assert {"fit", "load", "Model", "evaluate"} < names == set(rapidsrec.__all__)
    assert not modules & {"numpy", "numba", "pandas", "pydantic", "torch", "xgboost"}


def test_help_and_the_api_page_show_every_call():
    shown, page = pydoc.plain(pydoc.render_doc(rapidsrec)), (ROOT / "docs/api.md").read_text()
    for name in CALLS:
        assert f"{name.removeprefix('Model.')}(" in shown
        assert f"`{name.replace('Model.', 'model.')}(" in page.replace("`rapidsrec.", "`")


@pytest.mark.parametrize("name", CALLS)
def test_every_keyword_is_real_typed_and_documented(name):
    hints, text = typing.get_type_hints(CALLS[name]), inspect.getdoc(CALLS[name])
    documented = set(", ".join(re.findall(r"^    ([a-z_, ]+):", text, re.M)).split(", "))
    parameters = dict(inspect.signature(CALLS[name]).parameters)
    parameters.pop("self", None)
    assert documented == set(parameters)
    for keyword, parameter in parameters.items():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert "Any" not in str(hints[keyword])


@pytest.mark.parametrize("name", [*CALLS, "Model"])
def test_every_example_runs(name, examples, model):
    names = {"rapidsrec": rapidsrec, "pandas": pandas, "model": model}
    test = doctest.DocTestParser().get_doctest(FUNCTIONS[name].__doc__, names, name, None, 0)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", "docs/api.md"])
def test_the_examples_in_the_docs_run(page, examples, monkeypatch, caplog):
    """With less training, since they use the default recipe."""
    caplog.set_level("INFO", "rapidsrec")  # so that a level set by an example is undone
    changed, text = Recipe.changed, (ROOT / page).read_text()
    monkeypatch.setattr(Recipe, "changed", lambda r, given: changed(r, BRIEF[r.name] | given))
    for line in re.findall(r"^    rapidsrec (.*)", text, re.M):
        assert main(shlex.split(line, comments=True)) == 0, line
    blocks = re.findall(r"```python\n(.*?)```", text, re.S)
    assert blocks
    exec("\n".join(blocks), {})


def test_each_option_of_a_command_is_a_keyword():
    (commands,) = (action.choices for action in _parser()._actions if action.dest == "command")
    for command, parser in commands.items():
        keywords = inspect.signature(CALLS[command.replace("-", "_")]).parameters
        options = {action.dest for action in parser._actions}
        assert options - {"help", "profile", "json", "folder"} <= set(keywords), command


@pytest.mark.parametrize("name", CALLS)
def test_a_misspelt_keyword_names_the_call_and_the_right_one(name):
    right = list(inspect.signature(CALLS[name]).parameters)[-1]
    with pytest.raises(TypeError, match=rf"{name}\(\) .* '{right}z'; did you mean '{right}'") as e:
        CALLS[name](**{f"{right}z": 1})
    assert isinstance(e.value, rapidsrec.RapidsrecError)


def test_a_shortened_keyword_is_recognised():
    with pytest.raises(TypeError, match=r"fit\(\) .* did you mean 'time_column'"):
        rapidsrec.fit([], time_col="t")


def test_messages_go_through_logging(examples, caplog, capsys):
    rapidsrec.score("model", "pairs.csv", "a.csv")
    assert {(r.name, r.levelname) for r in caplog.records} == {("rapidsrec", "INFO")}
    assert "user is 'user'" in caplog.text and "wrote a.csv" in caplog.text
    caplog.clear()
    rapidsrec.score("model", "pairs.csv", "a.csv", quiet=True)
    assert not caplog.records and not "".join(capsys.readouterr()).strip()


def test_without_logging_set_up_messages_reach_stderr_until_the_level_is_raised():
    result = in_new_process(
        "import logging; from rapidsrec.runtime.messages import log; log('100% shown');"
        "logging.getLogger('rapidsrec').setLevel('WARNING'); log('hidden')"
    )
    assert (result.stdout, result.stderr) == ("", "100% shown\n")
