"""python -m bench [PART ...] [--data DIR] [--device D] [--json FILE]; exits 1 on a miss."""

import argparse
import json
import tempfile
from dataclasses import asdict
from pathlib import Path

from bench.families import families
from bench.harness import Bench
from bench.job import job
from bench.lightgcn import lightgcn
from bench.propagation import propagation
from bench.skipgram import blogcatalog, skipgram
from bench.walks import walks
from rapidsrec.backend import choose_backend
from rapidsrec.data.course import TRAIN
from rapidsrec.data.generate import generate_course
from rapidsrec.errors import RapidsrecError
from rapidsrec.settings import check_known

PARTS = {
    part.__name__: part
    for part in (job, walks, lightgcn, propagation, skipgram, blogcatalog, families)
}


def _subject(data: Path | None, scratch: Path) -> Path:
    if data is None:
        generate_course(scratch / "generated", users=2000, items=20_000, reads=200_000)
        return scratch / "generated"
    return data.resolve() if (data / TRAIN).exists() else data / "course"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--data", type=Path, help="a course folder, or the folder of the real sets")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--json", type=Path, help="also write the rows here")
    options = parser.parse_args()
    check_known("part", options.parts, PARTS)
    backend, described = choose_backend(options.device)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        subject = _subject(options.data, Path(scratch))
        print(f"device: {described}\ndata: {subject.name}", flush=True)
        bench = Bench(backend, subject.parent, subject, Path(scratch))
        for name in options.parts or PARTS:
            for row in PARTS[name](bench):
                print(row, flush=True)
                rows.append(row)
            backend.release_memory()
    if options.json:
        results = {"device": described, "rows": list(map(asdict, rows))}
        options.json.write_text(json.dumps(results, indent=2) + "\n")
    return int(any(row.missed for row in rows))


if __name__ == "__main__":
    try:
        raise SystemExit(main())
    except RapidsrecError as error:
        raise SystemExit(f"bench: error: {error}") from None
