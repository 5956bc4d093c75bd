"""`make fuzz`: runs the fuzzers in turn, on one seed after another, until the time is up."""

import argparse
import faulthandler
import itertools
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from . import bodies, programs, readers

BODIES_PER_PACK = 12
READERS = {
    "signatures": readers.fuzz_signature,
    "bodies": readers.fuzz_body,
    "files": readers.fuzz_file,
    "programs": programs.fuzz_program,
}


def fuzz_kernels(seeds, folder):
    try:
        subject = bodies.build_random_pack(seeds, folder)
    except Exception:
        if len(seeds) == 1:
            yield seeds[0], f"{traceback.format_exc()}\n{(folder / 'ops.yaml').read_text()}"
        else:
            for seed in seeds:
                yield from fuzz_kernels([seed], folder)
        return
    for seed in seeds:
        yield from ((seed, finding) for finding in bodies.findings(subject, seed))


def fuzz_reader(name, seeds, folder):
    for seed in seeds:
        try:
            READERS[name](seed, folder)
        except Exception:
            yield seed, traceback.format_exc()


def main():
    names = ["kernels", *READERS]
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument(
        "--seed", type=int, default=int(time.time()), help="the first seed (default: the clock)"
    )
    parser.add_argument("--only", choices=names, action="append", help="may be repeated")
    parser.add_argument("--once", action="store_true", help="try only the first seed, as to repeat a finding")
    args = parser.parse_args()
    faulthandler.enable()

    names, deadline = args.only or names, time.monotonic() + 60 * args.minutes
    tried, found = Counter(), Counter()
    for name in names if args.once else itertools.cycle(names):
        if time.monotonic() > deadline:
            break
        count = 1 if args.once else BODIES_PER_PACK if name == "kernels" else 100
        seeds = range(args.seed + tried[name], args.seed + tried[name] + count)
        print(f"{name}: seeds {seeds[0]} to {seeds[-1]}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            for seed, text in (
                fuzz_kernels(seeds, folder) if name == "kernels" else fuzz_reader(name, seeds, folder)
            ):
                found[name] += 1
                print(f'\nFound by make fuzz ARGS="--only {name} --seed {seed} --once"\n{text}', flush=True)
        tried[name] += count
    for name in names:
        print(f"{name}: tried {tried[name]}, found {found[name]}")
    return 1 if found else 0


sys.exit(main())
