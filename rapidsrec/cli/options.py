"""Each command's options. Those that are left out take the defaults of the Python functions."""

import argparse
import tomllib
from pathlib import Path
from typing import Any

Parser = argparse.ArgumentParser
RULES = ("auto", "validation", "degree", "quota")


def _value(text: str) -> object:
    """As TOML reads it, or else a bare word."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


class Once(argparse.Action):
    """A later value overrides a setting, but a second file or list would be meant as well."""

    def __call__(self, parser: Parser, found: Any, value: Any, option: str | None = None) -> None:
        if (self.metavar == "F" or self.nargs == "+") and getattr(found, self.dest, value) != value:
            parser.error(f"{option} is given twice")
        setattr(found, self.dest, value)


class _Keyed(argparse.Action):
    """Gathers KEY=VALUE options into a dict."""

    def __call__(self, parser: Parser, found: Any, text: Any, option: str | None = None) -> None:
        key, equals, value = text.partition("=")
        if not equals:
            parser.error(f"{option} takes {self.metavar}, not {text!r}")
        parsed = (
            [_value(each) for each in value.split(",")] if self.dest == "sweep" else _value(value)
        )
        if key.strip() in (before := getattr(found, self.dest, {})) and self.dest == "sweep":
            parser.error(f"{option} {key.strip()} is given twice")
        setattr(found, self.dest, before | {key.strip(): parsed})


class _Conditions(argparse.Action):
    """Gathers COLUMN=VALUE options into a dict of lists."""

    def __call__(self, parser: Parser, found: Any, text: Any, option: str | None = None) -> None:
        (column, equals, value), before = text.partition("="), getattr(found, self.dest, {})
        if not equals:
            parser.error(f"{option} takes {self.metavar}, not {text!r}")
        setattr(found, self.dest, before | {column: [*before.get(column, ()), value]})


class _Relations(argparse.Action):
    """Takes one FILE, or gathers NAME=FILE options into a dict."""

    def __call__(self, parser: Parser, found: Any, text: Any, option: str | None = None) -> None:
        (name, _, path), before = text.partition("="), getattr(found, self.dest, {})
        is_named = path and name.isidentifier() and not Path(text).exists()
        if before and not (is_named and isinstance(before, dict) and name not in before):
            parser.error(f"to repeat {option}, give each file a name of its own, as NAME=F")
        setattr(found, self.dest, before | {name: path} if is_named else text)


def _machine(parser: Parser, cluster: bool = True) -> None:
    group = parser.add_argument_group("where it runs")
    group.add_argument("--device", choices=("auto", "cpu", "cuda"), help="default: auto")
    group.add_argument("--engine", choices=("auto", "builtin", "rapids"), help="default: auto")
    if cluster:
        either = group.add_mutually_exclusive_group()
        either.add_argument("--workers", type=int, metavar="N", help="start a local Dask cluster")
        either.add_argument("--scheduler", metavar="ADDRESS", help="join a Dask cluster")
    group.add_argument("--quiet", action="store_true", help="print no progress")


def _recipe(parser: Parser) -> None:
    parser.add_argument("--recipe", help="default, fast, classic, or a .toml file")
    parser.add_argument(
        "--set",
        dest="settings",
        action=_Keyed,
        metavar="KEY=VALUE",
        help="change a recipe setting, as in stacker.trees=100",
    )
    parser.add_argument("--seed", type=int, help="for the split and every model (default: 202)")


def _encoding(parser: Any) -> None:
    parser.add_argument("--encoding", metavar="E", help="of each text file (default: utf-8)")


def _header(parser: Any) -> None:
    meaning = "whether the first row of each text table names its columns (default: detect)"
    parser.add_argument("--header", action=argparse.BooleanOptionalAction, help=meaning)


def _dialect(parser: Any) -> None:
    _header(parser)
    _encoding(parser)
    meaning = "the decimal mark, . or , for numbers that could be read two ways"
    parser.add_argument("--decimal", choices=(".", ","), metavar="MARK", help=meaning)


def _columns(parser: Any, *names: str) -> None:
    _dialect(parser)
    for name in names:
        parser.add_argument(f"--{name}-column", metavar="NAME", help="a name, or a position from 1")


def _side_information(group: Any, prefix: str = "") -> None:
    group.add_argument(f"--{prefix}interactions", metavar="F", help="rows of a user and an item")
    meaning = "instead, rows of two nodes of one type"
    group.add_argument(f"--{prefix}edges", metavar="F", help=meaning)
    for entity, rows in (("item", "a source and a target item"), ("user", "two users")):
        meaning = f"rows of {rows}. Repeat it, with names, for several relations"
        option = f"--{prefix}{entity}-links"
        group.add_argument(option, action=_Relations, metavar="[NAME=]F", help=meaning)
    for entity in ("item", "user", "node"):
        meaning = "a table keyed by id, or a matrix"
        group.add_argument(f"--{prefix}{entity}-features", metavar="F", help=meaning)


def _log_format(group: Any) -> None:
    meaning = "adjacency: user item item ..."
    group.add_argument("--format", choices=("table", "adjacency"), help=meaning)
    _columns(group, "user", "item", "weight", "time", "rating", "event")
    meaning = "of day, month and year, for dates that could be read two ways"
    group.add_argument("--date-order", choices=("dmy", "mdy", "ymd"), help=meaning)


def _own_graph(parser: Parser) -> None:
    group = parser.add_argument_group("input")
    _side_information(group)
    group.add_argument("--directed", action="store_true", help="the edges go one way only")
    meaning = "also embed text with this sentence-transformers model, from the hub or a folder"
    group.add_argument("--text-model", metavar="NAME", help=meaning)
    meaning = "take a feature as a number, flag, vector, category, list or text, or ignore it"
    group.add_argument("--feature-kind", action=_Keyed, metavar="COLUMN=KIND", help=meaning)
    _log_format(group)
    for name, noun in (("time", "times"), ("rating", "ratings"), ("event", "event types")):
        meaning = f"use no {noun}, even if a column plainly holds them"
        group.add_argument(
            f"--no-{name}", dest=f"{name}_column", action="store_false", help=meaning
        )
    meaning = "with times: what follows the log's last moment (default), or each user's next event"
    group.add_argument("--predict", choices=("later", "next"), help=meaning)
    _recipe(parser)
    _machine(parser)


def _model(parser: Parser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the folder that `fit` wrote")


def _results(parser: Parser) -> None:
    parser.add_argument("--out", required=True, help="a .csv or .parquet file")
    meaning = "write CSV even if an id looks like a formula"
    parser.add_argument("--verbatim", action="store_true", help=meaning)


def _item_filters(parser: Parser) -> None:
    parser.add_argument("--allow", metavar="F", help="list only these items, one per row")
    parser.add_argument("--bar", metavar="F", help="never list these items")
    meaning = "list only items with this feature, as in genre=war or price=5..20. It may repeat"
    parser.add_argument("--where", action=_Conditions, metavar="COLUMN=VALUE", help=meaning)


def _saved_model(parser: Parser, writes: bool = True) -> None:
    _model(parser)
    if writes:
        _results(parser)
    _side_information(parser.add_argument_group("cold start, without retraining"), "new-")
    _machine(parser, cluster=writes)


def _cache(parser: Parser, default: str) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--cache", metavar="DIR", help=f"the stage cache (default: {default})")
    either.add_argument("--no-cache", dest="cache", action="store_false", help="keep no cache")


def _repeats(parser: Parser) -> None:
    meaning = "let a list hold items that the user already has"
    parser.add_argument("--repeats", action="store_true", help=meaning)


def _quality(parser: Parser) -> None:
    meaning = "full (default) reranks candidates, and quick adds up precomputed neighbours"
    parser.add_argument("--quality", choices=("full", "quick"), help=meaning)


def _report(parser: Parser, default: str) -> None:
    parser.add_argument("--report", metavar="F.html", help=f"the report (default: {default})")


def _rule(parser: Parser, **many: Any) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--share", type=float, help="mark this share of all rows", **many)
    either.add_argument("--threshold", type=float, help="mark scores of at least this", **many)
    parser.add_argument(
        "--rule",
        choices=RULES,
        help="auto: the best expected F1; validation or degree: the best validation threshold, "
        "overall or per group of users; quota: divide --share among the users",
    )


def run(parser: Parser) -> None:
    """Predict a course folder's candidates"""
    parser.add_argument("folder", metavar="DIR", help="holds bipartite_train_ann.txt and the rest")
    parser.add_argument("--out", required=True, help="the folder for the results")
    _recipe(parser)
    _machine(parser)
    _rule(parser)
    _encoding(parser)
    _cache(parser, "OUT/cache")


def fit(parser: Parser) -> None:
    """Fit a model on your own graph, and save it"""
    parser.add_argument("folder", metavar="DIR", nargs="?", help="a course folder")
    parser.add_argument("--model", required=True, help="the folder to save it in")
    _own_graph(parser)
    _cache(parser, "MODEL/cache")
    _report(parser, "MODEL/report.html")


def score(parser: Parser) -> None:
    """Score any number of pairs with a model"""
    _saved_model(parser)
    parser.add_argument("pairs", metavar="PAIRS", help="rows of a user and an item")
    _columns(parser, "user", "item")


def recommend(parser: Parser) -> None:
    """List each user's best new items"""
    _saved_model(parser)
    parser.add_argument("-k", type=int, help="the length of a list (20)")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--users", metavar="F", help="a user per row (default: all users)")
    either.add_argument("--items", nargs="+", metavar="ID", help="a new user who has these items")
    _item_filters(parser)
    parser.add_argument("--exclude", metavar="F", help="rows of a user and an item to leave out")
    _quality(parser)
    _repeats(parser)
    _dialect(parser)


def similar(parser: Parser) -> None:
    """List the items that are most like each item"""
    _model(parser)
    _results(parser)
    parser.add_argument("--items", nargs="+", metavar="ID", help="default: all items")
    parser.add_argument("-k", type=int, help="the length of a list (20)")
    meaning = "shared users and links, features, or both (default)"
    parser.add_argument("--by", choices=("both", "behaviour", "content"), help=meaning)
    _item_filters(parser)
    meaning = "also write every item's vector: .txt (word2vec format), .npz or .parquet"
    parser.add_argument("--vectors", metavar="F", help=meaning)
    _header(parser)
    _encoding(parser)
    _machine(parser, cluster=False)


def update(parser: Parser) -> None:
    """Add new events, links and features to a saved model, without retraining"""
    _model(parser)
    _side_information(group := parser.add_argument_group("input"))
    _log_format(group)
    _machine(parser, cluster=False)


def serve(parser: Parser) -> None:
    """Answer over HTTP, and take up each newly saved model"""
    _model(parser)
    parser.add_argument("--host", help="default: 127.0.0.1. Any other than loopback needs a token")
    parser.add_argument("--port", type=int, help="default: 8000. With 0, any free one")
    meaning = "which requests must bear. Prefer RAPIDSREC_TOKEN, which other users cannot see"
    parser.add_argument("--token", help=meaning)
    _quality(parser)
    _machine(parser, cluster=False)


def explain(parser: Parser) -> None:
    """Show why a model scores a pair as it does"""
    _saved_model(parser, writes=False)
    parser.add_argument("user", metavar="USER")
    parser.add_argument("item", metavar="ITEM")
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    _dialect(parser)


def evaluate(parser: Parser) -> None:
    """Measure a submission against labels, or lists against held-out interactions"""
    meaning = "a run's folder or a submission, with --labels; or a model, with --test"
    parser.add_argument("predictions", metavar="OUT|MODEL", nargs="?", help=meaning)
    parser.add_argument("--labels", metavar="F", help="one 0 or 1 per candidate")
    parser.add_argument("--test", metavar="F", help="held-out interactions")
    parser.add_argument(
        "--split", choices=("random", "time", "last"), help="by default, time if there are times"
    )
    parser.add_argument("--held-out", type=float, metavar="SHARE", help="how many to cut (0.2)")
    parser.add_argument("-k", type=int, nargs="+", help="one or more lengths of a list (20)")
    _repeats(parser)
    _own_graph(parser)
    _cache(parser, "none")
    _report(parser, "none")


def embed(parser: Parser) -> None:
    """Learn DeepWalk or Node2Vec vectors for an edge list"""
    parser.add_argument("edges", metavar="EDGES", help="rows of two node ids")
    parser.add_argument("--out", required=True, help=".txt (word2vec format), .npz or .parquet")
    for option, meaning in (
        ("--dim", "dimensions (128)"),
        ("--walks", "walks from each node (10)"),
        ("--length", "nodes in a walk (40)"),
        ("--window", "the widest context on each side (10)"),
        ("--epochs", "passes over the walks (3)"),
        ("--seed", "default: 0"),
    ):
        parser.add_argument(option, type=int, help=meaning)
    parser.add_argument("-p", type=float, help="Node2Vec's return parameter (1)")
    parser.add_argument("-q", type=float, help="Node2Vec's in-out parameter (1)")
    parser.add_argument("--directed", action="store_true", help="walk edges one way only")
    parser.add_argument("--weighted", action="store_true", help="a third column holds weights")
    _columns(parser, "source", "target", "weight")
    _machine(parser, cluster=False)


def ablate(parser: Parser) -> None:
    """Measure what each family, walk block and setting adds"""
    parser.add_argument("folder", metavar="DIR", nargs="?", help="a course folder")
    parser.add_argument("--out", required=True, help="the folder for the results")
    _own_graph(parser)
    meaning = (
        "of ladder, leave-one-out, blocks, block-count, graphs (default: all, or with --sweep none)"
    )
    parser.add_argument("--studies", nargs="+", metavar="STUDY", help=meaning)
    parser.add_argument(
        "--sweep", action=_Keyed, metavar="KEY=A,B,...", help="try these values of a setting"
    )
    parser.add_argument("--seeds", nargs="+", type=int, metavar="N", help="default: 202 201 203")
    _cache(parser, "OUT/cache")


def decide(parser: Parser) -> None:
    """Write new submissions from a run's scores"""
    parser.add_argument("run", metavar="RUN", help="the folder that `run` wrote")
    parser.add_argument("--out", required=True, help="a .csv file, or a folder for a sweep")
    _rule(parser, nargs="+")


def blend(parser: Parser) -> None:
    """Blend other runs' ranks into an anchor's"""
    parser.add_argument("anchor", metavar="ANCHOR", help="the folder of the trusted run")
    parser.add_argument("others", metavar="OTHER", nargs="+", help="runs on the same candidates")
    parser.add_argument("--out", required=True, help="a .csv file, or a folder for a sweep")
    parser.add_argument("--weight", type=float, nargs="+", help="of the others together (0.15)")
    parser.add_argument("--share", type=float, help="of rows to mark (default: as the anchor did)")


def doctor(parser: Parser) -> None:
    """Check this machine's driver, packages and engines"""
    _machine(parser, cluster=False)


def warm_up(parser: Parser) -> None:
    """Compile the kernels now, so that the first job need not"""
    _machine(parser, cluster=False)


COMMANDS = (
    run,
    fit,
    score,
    recommend,
    similar,
    explain,
    update,
    serve,
    evaluate,
    embed,
    ablate,
    decide,
    blend,
    doctor,
    warm_up,
)
