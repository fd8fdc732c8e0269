"""python -m bench [PART ...] [--full] [--check] [--data DIR] [--out DIR]

Exits with 1 if a result is wrong, and with --check also if a target is not met.
"""

import argparse
import platform
import tempfile
from contextlib import nullcontext
from pathlib import Path

import rapidsrec
from bench.attributes import citeseer, new_items, text_model
from bench.candidates import candidates
from bench.engines import engines
from bench.experiments import alternatives, families
from bench.growth import cliffs, growth, large_log
from bench.harness import Bench
from bench.job import cluster, job, startup
from bench.lightgcn import lightgcn
from bench.lists import lists
from bench.memory import memory
from bench.occupancy import occupancy
from bench.propagation import propagation
from bench.ranking import beauty, citeulike, gowalla, latency, recommend
from bench.replay import replay
from bench.results import Row, Timing, compare, verdict, write_results
from bench.scale import scale, shapes
from bench.serving import server, update
from bench.skipgram import blogcatalog, quality, skipgram
from bench.stacking import stacking
from bench.walks import walks
from rapidsrec.competition.generate import generate_like_course
from rapidsrec.errors import check_known
from rapidsrec.io.course import TRAIN
from rapidsrec.runtime.context import open_context
from rapidsrec.runtime.files import prepare_file
from rapidsrec.runtime.versions import installed_versions

QUICK = (walks, skipgram, lightgcn, propagation, engines, stacking, recommend, startup)
FULL = (*QUICK, job, latency)
ON_REQUEST = (
    families,
    cluster,
    quality,
    blogcatalog,
    gowalla,
    citeulike,
    beauty,
    new_items,
    text_model,
    citeseer,
    alternatives,
    scale,
    shapes,
    growth,
    cliffs,
    large_log,
    lists,
    server,
    update,
    memory,
    candidates,
    occupancy,
    replay,
)
PARTS = {part.__name__: part for part in (*FULL, *ON_REQUEST)}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--full", action="store_true", help="whole recipes too, and more repeats")
    parser.add_argument("--check", action="store_true", help="fail if a target is not met")
    parser.add_argument("--data", type=Path, help="a course folder, or the folder of the real sets")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--engine", default="auto")
    parser.add_argument(
        "--out", type=Path, default=Path("out/bench"), help="for results.json and .svg"
    )
    parser.add_argument("--json", type=Path, help="another name for results.json")
    parser.add_argument("--profile", type=Path, metavar="F.json", help="write a trace for Perfetto")
    parser.add_argument(
        "--compare", type=Path, nargs=2, metavar=("OLD", "NEW"), help="two result files"
    )
    return parser.parse_args()


def _subject(data: Path | None, scratch: Path) -> Path:
    if data is None:
        generate_like_course(scratch / "generated")
        return scratch / "generated"
    return (
        data.resolve()
        if (data / TRAIN).exists() or not (data / "course").is_dir()
        else data / "course"
    )


def main() -> int:
    options = _options()
    if options.compare:
        print(*compare(*options.compare), sep="\n")
        return 0
    check_known("part", options.parts, PARTS)
    prepare_file(path := options.json or options.out / "results.json", (".json",))
    context, results = (
        open_context(options.device, options.engine, quiet=False),
        list[Row | Timing](),
    )
    context.progress.quiet = True
    with (
        tempfile.TemporaryDirectory() as scratch,
        rapidsrec.profile(options.profile) if options.profile else nullcontext(),
    ):
        subject = _subject(options.data, Path(scratch))
        bench = Bench(context, subject.parent, subject, Path(scratch), options.full)
        limits = ", ".join(f"{name} {rate / 1e9:.0f} G/s" for name, rate in bench.limits.items())
        print(f"data: {subject.name}\nmeasured limits: {limits}", flush=True)
        about = bench.where | {
            "data": subject.name,
            "limits": bench.limits,
            "machine": platform.platform(),
        }
        for part in [PARTS[name] for name in options.parts] or (FULL if options.full else QUICK):
            for result in part(bench):
                print(result, flush=True)
                results.append(result)
            context.backend.release_memory(all_of_it=True)
            write_results(path, about | {"versions": installed_versions()}, results)
    summary, status = verdict(results, options.check)
    print(f"\n{summary}\nwrote {path} and {path.with_suffix('.svg').name}")
    return status


if __name__ == "__main__":
    try:
        raise SystemExit(main())
    except rapidsrec.RapidsrecError as error:
        raise SystemExit(f"bench: error: {error}") from None
