"""The options of `python -m rapidsrec.data.generate`, which writes an example course folder."""

import argparse
from pathlib import Path

from rapidsrec.competition.generate import generate_course, generate_like_course
from rapidsrec.errors import InputError


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Write a generated course folder.", argument_default=argparse.SUPPRESS
    )
    parser.add_argument("folder", type=Path)
    for option in ("users", "items", "seed"):
        parser.add_argument(f"--{option}", type=int)
    size_by = parser.add_mutually_exclusive_group()
    size_by.add_argument("--reads", type=int)
    size_by.add_argument("--scale", type=float)
    parser.add_argument("--hub", action="store_true")
    given = vars(parser.parse_args())
    if "hub" in given and "scale" not in given:
        parser.error("--hub needs --scale")
    try:
        generate_like_course(**given) if "scale" in given else generate_course(**given)
    except InputError as error:
        parser.exit(1, f"{error}\n")
