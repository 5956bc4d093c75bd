"""`make fuzz`: runs the fuzzers in turn, on one batch of seeds after another, until the time is up."""

import argparse
import itertools
import os
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from sanitize.under_sanitizers import sanitized_environment

from .batches import findings_in

BATCH_SIZES = {"kernels": 12, "signatures": 300, "bodies": 100, "files": 100, "programs": 300}
# The others run no compiled code of ours, and a sanitizer would only slow their Python several-fold.
RUN_KERNELS = ("kernels", "programs")


def arguments():
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="after which no batch is begun")
    parser.add_argument(
        "--seed", type=int, default=int(time.time()), help="the first seed (default: the clock)"
    )
    parser.add_argument("--only", choices=BATCH_SIZES, action="append", help="may be repeated")
    parser.add_argument("--once", action="store_true", help="try only the first seed, as to repeat a finding")
    parser.add_argument("--sanitize", action="store_true", help="run under AddressSanitizer and UBSan")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="workers (default: one a CPU)")
    args = parser.parse_args()
    if args.minutes <= 0 or args.jobs < 1:
        parser.error("--minutes and --jobs must be positive")
    return args


def schedule(names, first, once):
    """Each fuzzer's batches, in turn."""
    for turn in range(1) if once else itertools.count():
        for name in names:
            size = 1 if once else BATCH_SIZES[name]
            yield name, range(first + turn * size, first + (turn + 1) * size)


def main():
    args = arguments()
    names = list(dict.fromkeys(args.only or BATCH_SIZES))
    environment = sanitized_environment(built_in="programs" in names) if args.sanitize else None
    batches, deadline = schedule(names, args.seed, args.once), time.monotonic() + 60 * args.minutes
    tried, found = Counter(), {name: [] for name in names}
    lock, stopped = threading.Lock(), threading.Event()

    def repeat(name, seed):
        return f'make fuzz {"SANITIZE=1 " * args.sanitize}ARGS="--only {name} --seed {seed} --once"'

    def next_batch():
        with lock:
            return None if stopped.is_set() or time.monotonic() > deadline else next(batches, None)

    def work(_):
        for name, batch in iter(next_batch, None):
            worker = [sys.executable, "-m", "fuzz.worker", name]
            for seed, text in findings_in(batch, worker, environment if name in RUN_KERNELS else None):
                if stopped.is_set():
                    return
                with lock:
                    found[name].append(seed)
                    print(f"\nFound by {repeat(name, seed)}\n{text}\n", flush=True)
            with lock:
                tried[name] += len(batch)
                print(f"{name}: tried seeds {batch[0]} to {batch[-1]}", flush=True)

    with ThreadPoolExecutor(args.jobs) as pool:
        try:
            list(pool.map(work, range(args.jobs)))
        except KeyboardInterrupt:
            print("Interrupted")
        finally:
            stopped.set()
    print()
    for name in names:
        print(f"{name}: tried {tried[name]}, found {len(found[name])}")
        print("".join(f"  {repeat(name, seed)}\n" for seed in sorted(found[name])), end="")
    return 1 if any(found.values()) else 0


sys.exit(main())
