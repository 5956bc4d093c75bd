"""What is measured, group by group."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import opwright_ops as ow

from . import assorted, builtin, footprint, operators, user_packs, zoo
from .measure import Case, Result, measure, on_one_thread, take_turns
from .report import Section, duration, insert_column, timing_table
from .workloads import BY_NAME, OTHER_SIZES, STANDARD, TINY


@dataclass(frozen=True)
class Group:
    """`run` takes some of the `workloads`, and a number of rounds."""

    workloads: Sequence[str]
    run: Callable[[Sequence[str], int], Section]


def _summary(results: Sequence[Result]) -> str:
    mean = statistics.geometric_mean(result.speedup for result in results)
    losses = sorted((result for result in results if result.speedup < 1), key=lambda result: result.speedup)
    behind = ", ".join(f"{result.name} {result.speedup:.2f}×" for result in losses) or "none"
    return f"Geometric mean: {mean:.2f}×. Behind the fastest peer: {behind}."


def _section(title: str, results: Sequence[Result]) -> Section:
    return Section(title, timing_table(results), [_summary(results)], {r.name: r.speedup for r in results})


def _timed(title: str, cases: Mapping[str, Callable[[], Case]], threads: int = 1) -> Group:
    def run(names: Sequence[str], rounds: int) -> Section:
        ow.set_num_threads(threads)
        return _section(title, [measure(name, cases[name](), rounds) for name in names])

    return Group(list(cases), run)


def _zoo(title: str, make: Callable[..., Case], workloads: Sequence[str]) -> Group:
    """Each operator at its shared size, and at its odd size against the peers that were not outrun."""

    def run(names: Sequence[str], rounds: int) -> Section:
        ow.set_num_threads(1)
        results, odd = [], []
        for name in names:
            results.append(measure(name, make(name), rounds))
            case = make(name, odd=True, without=results[-1].outrun)
            odd.append(measure(f"{name}-odd", replace(case, yardsticks={}), rounds))
        section = _section(title, results)
        insert_column(section.table, "speed-up", "at the odd size", (f"{r.speedup:.2f}×" for r in odd))
        if "forward" in results[0].yardsticks:
            forward = (duration(result.yardsticks["forward"]) for result in results)
            insert_column(section.table, "Opwright", "its forward", forward)
        section.notes.append(f"At the odd sizes. {_summary(odd)}")
        section.notes.append(
            f"The floor takes {footprint.peak_speed() / 1e9:.0f} GFLOP/s for the core's peak."
        )
        return section

    return Group(workloads, run)


def _zoo_threads(names: Sequence[str], rounds: int) -> Section:
    ow.set_num_threads(2)
    table = [["workload", "forward on one", "speed on two", "backward on one", "speed on two"]]
    gains: dict[str, list[float]] = {"forward": [], "backward": []}
    for name in names:
        row = [name]
        for direction, (alone, together) in zip(gains, zoo.with_batch_of_one(name), strict=False):
            calls = [on_one_thread(f"{name}, {direction}", alone, together), together.call]
            one, two = take_turns(calls, rounds)
            gains[direction].append(one / two)
            row += [duration(one), f"{one / two:.2f}×"]
        table.append(row + [""] * (len(table[0]) - len(row)))
    means = [f"{statistics.geometric_mean(gains[way]):.2f}× {way}" for way in gains if gains[way]]
    return Section(
        "The zoo on two threads, with a batch of one", table, [f"Geometric mean: {', '.join(means)}."]
    )


def _cases(make: Callable[..., Case], names: Iterable[str]) -> dict[str, Callable[[], Case]]:
    return {name: partial(make, BY_NAME[name]) for name in names}


def _assorted(make: Callable[[operators.Call], Case], name: str) -> Case:
    return make(assorted.CALLS[name]())


def _imports(names: Sequence[str], rounds: int) -> Section:
    seconds = {name: footprint.import_seconds(footprint.IMPORTS[name], rounds) for name in names}
    table = [["workload", "after NumPy"], *([name, duration(seconds[name])] for name in names)]
    return Section("Importing opwright_ops", table, [])


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:.1f} MiB"


def _scaling(
    title: str,
    workloads: Sequence[str],
    scaled: Callable[[str, int], footprint.Prepare],
    memory: Mapping[str, Callable[[footprint.Usage], str]],
) -> Group:
    """Each of the `memory` columns is followed by the same at ten times the size."""

    def run(names: Sequence[str], rounds: int) -> Section:
        headings = [heading for column in memory for heading in (column, "at 10×")]
        table = [["workload", "time", "at 10×", "ratio", "floor's ratio", *headings]]
        ratios = []
        for name in names:
            one, ten = (footprint.usage(scaled(name, scale), rounds) for scale in (1, 10))
            ratios.append(ten.seconds / one.seconds)
            sizes = [cell(usage) for cell in memory.values() for usage in (one, ten)]
            growth = [f"{ratios[-1]:.1f}×", f"{ten.floor_seconds / one.floor_seconds:.1f}×"]
            table.append([name, duration(one.seconds), duration(ten.seconds), *growth, *sizes])
        notes = [f"Ten times the input takes {min(ratios):.1f} to {max(ratios):.1f} times as long."]
        return Section(title, table, notes)

    return Group(workloads, run)


_STANDARD, _OTHER = [w.name for w in STANDARD], [w.name for w in OTHER_SIZES]
_BODIES = [body for body in user_packs.BODIES if body.pack.is_dir()]

GROUPS = {
    "forward": _timed(
        "Forward, one thread",
        _cases(builtin.forward, _STANDARD),
    ),
    "backward": _timed(
        "Backward, one thread", _cases(builtin.backward, ["resnet", "vgg", "inception", "psp"])
    ),
    "threads": _timed(
        f"Forward, {builtin.ALL_THREADS} threads",
        _cases(builtin.threaded, [*_STANDARD, "huge-plane", TINY.name]),
        threads=builtin.ALL_THREADS,
    ),
    "sizes": _timed("Other sizes, one thread", _cases(builtin.forward, _OTHER)),
    "dtypes": _timed(
        "Element types, one thread",
        {dtype: partial(builtin.narrow, dtype) for dtype in builtin.NARROW_DTYPES},
    ),
    "tiny": _timed(
        "Tiny calls",
        {"functional": builtin.tiny_function, "ops": builtin.tiny_operator},
    ),
    "signal": _timed("stft, one thread", {"stft": builtin.stft}),
    "bodies": _timed(
        "Users' operators, one thread",
        {
            **{body.name: partial(user_packs.forward, body) for body in _BODIES},
            **{f"{body.name}-grad": partial(user_packs.backward, body) for body in _BODIES},
        },
    ),
    "zoo": _zoo("The zoo, one thread", zoo.forward, zoo.NAMES),
    "zoo-backward": _zoo("The zoo's gradients, one thread", zoo.backward, zoo.DIFFERENTIABLE),
    "assorted": _timed(
        "Ten operators outside the zoo, one thread",
        {name: partial(_assorted, operators.forward, name) for name in assorted.CALLS},
    ),
    "assorted-backward": _timed(
        "Their gradients, one thread",
        {name: partial(_assorted, operators.backward, name) for name in assorted.DIFFERENTIABLE},
    ),
    "zoo-threads": Group(zoo.NAMES, _zoo_threads),
    "zoo-scaling": _scaling(
        "The zoo's gradients at ten times the size, all threads",
        zoo.DIFFERENTIABLE,
        zoo.scaled,
        {"extra": lambda u: _mebibytes(u.extra_bytes), "extra / tensors": lambda u: f"{u.extra_share:.2f}"},
    ),
    "filter": _timed(
        "A user's minimum filter, one thread",
        {name: partial(user_packs.minimum_filter, name) for name in ("resnet", "yolo-spp9")},
    ),
    "import": Group(list(footprint.IMPORTS), _imports),
    "scaling": _scaling(
        "Time and peak memory at ten times the input, all threads",
        ["resnet", "resnet-nhwc", "resnet-mask", "inception", "c3d", "huge-plane"],
        builtin.scaled,
        {"outputs": lambda u: _mebibytes(u.output_bytes), "extra": lambda u: _mebibytes(u.extra_bytes)},
    ),
}
