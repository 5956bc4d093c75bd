"""Runs the benchmark, prints its tables and draws its chart."""

from __future__ import annotations

import argparse
from pathlib import Path

from . import report
from .builtin import ALL_THREADS
from .groups import GROUPS
from .user_packs import SHARED_PACKS


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name}: {' '.join(group.workloads)}" for name, group in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="groups and workloads to run (default: all)")
    parser.add_argument("--rounds", type=int, default=11, help="turns for each contender (default: 11)")
    parser.add_argument("--output", type=Path, default=Path("build/benchmarks"), help="the results' folder")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    groups = [GROUPS[name] for name in GROUPS if name in args.names] or list(GROUPS.values())
    wanted = set(args.names) - set(GROUPS)
    if unknown := wanted.difference(*(group.workloads for group in groups)):
        parser.error(f"no such group, or workload in the groups chosen: {', '.join(sorted(unknown))}")

    text = [f"{report.machine(ALL_THREADS)}. Medians of {args.rounds} turns.\n"]
    if not SHARED_PACKS.is_dir():
        text[0] += f"The packs in {SHARED_PACKS} are left out, because that folder is not there.\n"
    print(text[0], flush=True)
    sections = []
    for group in groups:
        if names := [name for name in group.workloads if not wanted or name in wanted]:
            sections.append(group.run(names, args.rounds))
            text.append(sections[-1].markdown())
            print(text[-1], flush=True)

    args.output.mkdir(parents=True, exist_ok=True)
    (args.output / "results.md").write_text("\n".join(text), encoding="utf-8")
    print(f"Wrote {args.output / 'results.md'}")
    if charted := [section for section in sections if section.speedups]:
        report.draw(charted, args.output / "chart.png")
        print(f"Wrote {args.output / 'chart.png'}")


if __name__ == "__main__":
    main()
