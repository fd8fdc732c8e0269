"""The command line. Options that are left out take the defaults of the Python functions."""

import argparse
import json
import sys
from collections.abc import Sequence

import rapidsrec


def _add_common(parser: argparse.ArgumentParser, seed_help: str) -> None:
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), help="default: auto")
    parser.add_argument("--seed", type=int, help=seed_help)
    parser.add_argument("--quiet", action="store_true", help="print nothing but errors")


def _add_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="holds bipartite_train_ann.txt and the rest")
    parser.add_argument("--out", required=True, help="the folder for the results")
    parser.add_argument("--recipe", help="default, fast, classic, or a .toml file")
    rule = parser.add_mutually_exclusive_group()
    rule.add_argument("--share", type=float, help="mark this share of all rows (classic: 0.5)")
    rule.add_argument("--threshold", type=float, help="mark scores of at least this")
    rule.add_argument(
        "--rule",
        choices=("auto", "validation", "degree"),
        help="auto: the best expected F1 (the default, except in classic); otherwise the best "
        "validation threshold, overall or per group of user degrees",
    )
    cache = parser.add_mutually_exclusive_group()
    cache.add_argument("--cache", metavar="DIR", help="the stage cache (default: OUT/cache)")
    cache.add_argument("--no-cache", dest="cache", action="store_false", help="keep no cache")
    _add_common(parser, "for the split and every model (default: 202)")


def _add_evaluate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("predictions", metavar="OUT", help="a run's folder, or a submission file")
    parser.add_argument("--labels", required=True, help="one 0 or 1 per candidate")


def _add_embed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("edges", metavar="EDGES", help="rows of two node ids")
    parser.add_argument("--out", required=True, help=".txt (word2vec format), .npz or .parquet")
    for option, meaning in (
        ("--dim", "dimensions (128)"),
        ("--walks", "walks from each node (10)"),
        ("--length", "nodes in a walk (40)"),
        ("--window", "the widest context on each side (10)"),
        ("--epochs", "passes over the walks (3)"),
    ):
        parser.add_argument(option, type=int, help=meaning)
    parser.add_argument("-p", type=float, help="Node2Vec's return parameter (1)")
    parser.add_argument("-q", type=float, help="Node2Vec's in-out parameter (1)")
    parser.add_argument("--directed", action="store_true", help="walk edges one way only")
    parser.add_argument("--weighted", action="store_true", help="a third column holds weights")
    parser.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row names the columns (default: detect)",
    )
    _add_common(parser, "default: 0")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rapidsrec", description=rapidsrec.__doc__)
    parser.add_argument("--version", action="version", version=rapidsrec.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose, add_options in (
        ("run", "predict a course folder's candidates", _add_run),
        ("evaluate", "judge a submission against labels", _add_evaluate),
        ("embed", "learn DeepWalk or Node2Vec vectors for an edge list", _add_embed),
    ):
        add_options(
            commands.add_parser(
                name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS
            )
        )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    command = options.pop("command")
    try:
        result = getattr(rapidsrec, command)(**options)
    except rapidsrec.RapidsrecError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except MemoryError as error:
        problem = f"out of memory: {error}"
    except KeyboardInterrupt:
        print("rapidsrec: interrupted", file=sys.stderr)
        return 130
    else:
        if command == "evaluate":
            print(json.dumps(result, indent=2))
        return 0
    print(f"rapidsrec: error: {problem}", file=sys.stderr)
    return 1
