"""The command line: arguments in, messages out. No other package prints."""

import argparse
import atexit
import gc
import json
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import rapidsrec
from rapidsrec.cli.options import COMMANDS, Once


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rapidsrec", description=rapidsrec.__doc__)
    parser.add_argument("--version", action="version", version=rapidsrec.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add_options in COMMANDS:
        name, purpose = add_options.__name__.replace("_", "-"), add_options.__doc__
        command = commands.add_parser(
            name, help=purpose, description=purpose, argument_default=argparse.SUPPRESS
        )
        command.register("action", None, Once)
        add_options(command)
        command.add_argument(
            "--profile",
            nargs="?",
            const="rapidsrec-trace.json",
            metavar="F.json",
            help="write a trace for Perfetto (default: rapidsrec-trace.json)",
        )
    return parser


def _as_text(command: str, result: dict[str, Any]) -> str:
    from rapidsrec.api.doctor import doctor_text
    from rapidsrec.serving.evidence import explanation_text

    return doctor_text(result) if command == "doctor" else explanation_text(result)


def _call(command: str, options: dict[str, Any]) -> int:
    as_json = options.pop("json", False) or command in ("evaluate", "decide", "blend")
    if command in ("fit", "ablate"):
        if len(options.keys() & {"folder", "interactions", "edges"}) != 1:
            raise rapidsrec.RapidsrecError("give either a course folder, --interactions or --edges")
        options["interactions"] = options.pop("folder", options.get("interactions"))
    as_text = command in ("doctor", "explain") and not as_json and not options.get("quiet")
    if command in ("doctor", "explain"):  # their findings are the result, and go to stdout
        options["quiet"] = True
    gc.disable()  # while the libraries are imported, when it would find nothing
    try:
        function = getattr(rapidsrec, command.replace("-", "_"))
    finally:
        gc.enable()
    result = function(**options)
    if as_json:
        print(json.dumps(result, indent=2))
    elif as_text:
        print(_as_text(command, result))
    return int(command == "doctor" and not result["ok"])


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """As `docker stop` and batch schedulers send it."""
    is_main = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
    try:
        yield
    finally:
        if is_main:
            signal.signal(signal.SIGTERM, before)


@contextmanager
def _without_full_collections() -> Iterator[None]:
    """They walk every object of PyTorch and Numba for little gain, and so does one at exit."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 1 << 30)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)


def _is_out_of_memory(error: Exception) -> bool:
    """PyTorch and XGBoost say so only in their messages."""
    signs = ("out of memory", "can't allocate memory", "bad_alloc", "Memory allocation error")
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    from rapidsrec.runtime.messages import showing_on_stderr  # not for --help, which is instant

    command, trace = options.pop("command"), options.pop("profile", None)
    try:
        with (
            _cleaning_up_on_sigterm(),
            nullcontext() if command == "serve" else _without_full_collections(),
            showing_on_stderr(),
            rapidsrec.profile(trace, command) if trace else nullcontext(),
        ):
            return _call(command, options)
    except rapidsrec.RapidsrecError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except KeyboardInterrupt:
        print("rapidsrec: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        if not _is_out_of_memory(error):
            raise
        problem = f"out of memory: {str(error).partition(chr(10))[0]}. Try --recipe fast"
    print(f"rapidsrec: error: {problem}", file=sys.stderr)
    return 1
