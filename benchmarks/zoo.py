"""The cases for examples/zoo, from the calls and against the peers that the shared zoo gives."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import yaml

from . import operators
from .footprint import Prepare, Prepared
from .measure import Case, Contender
from .operators import Call, Gradient, arrays_in
from .user_packs import ROOT
from .zoo_sizes import SIZES, Arguments

PACK, SHARED = ROOT / "examples" / "zoo", ROOT.parent / "shared" / "zoo"
_ENTRIES = yaml.safe_load((PACK / "ops.yaml").read_bytes()) if SHARED.is_dir() else []
NAMES = [entry["op"] for entry in _ENTRIES]
DIFFERENTIABLE = [entry["op"] for entry in _ENTRIES if "backward" in entry]

# These peers loop in Python over steps or over data, which torch.compile would unroll for many minutes.
_NOT_COMPILED = {"nms", "farthest_point_sample", "splat", "selective_scan", "viterbi_decode", "soft_dtw"}
_NOT_COMPILED |= {"deformable_attention", "scatter_softmax", "ctc_greedy_decode", "adamw_"}
# At these sizes a near tie, a rounding or a generator tells the peers apart. The tests compare small calls.
_UNCHECKED = {"dropout", "bilateral_filter", "knn", "ball_query", "adamw_"}


@functools.cache
def _workloads() -> dict[str, Callable[[], Any]]:
    sys.path.append(str(SHARED))
    sys.dont_write_bytecode = True
    return {**importlib.import_module("vision").WORKLOADS, **importlib.import_module("sequence").WORKLOADS}


def _call(name: str, odd: bool = False) -> Call:
    workload = _workloads()[name]()
    others = {"Numba": workload.numba, "SciPy or NumPy": next(iter(workload.others.values()), None)}
    return Call(
        PACK,
        name,
        str(_workloads()[name].__doc__).partition(". ")[0].removesuffix("."),
        SIZES[name].at_odd_size(workload.args) if odd else workload.args,
        workload.differentiate,
        torch=workload.torch,
        compiles=name not in _NOT_COMPILED,
        others={peer: function for peer, function in others.items() if function},
        adjoint=workload.numba_backward,
        checked=name not in _UNCHECKED,
        operations=SIZES[name].count,
    )


def forward(name: str, odd: bool = False, without: Collection[str] = ()) -> Case:
    return operators.forward(_call(name, odd), without)


def backward(name: str, odd: bool = False, without: Collection[str] = ()) -> Case:
    call = _call(name, odd)
    # torch's gradient of this one is not the true one, as its peer's docstring says.
    return operators.backward(replace(call, checked=call.checked and name != "ctc_loss"), without)


def with_batch_of_one(name: str) -> list[tuple[Contender, Contender]]:
    """The forward call, and the backward call if there is one. Each comes twice, to be compared."""
    call = _call(name)
    call = replace(call, args=SIZES[name].with_batch_of_one(call.args), checked=True)
    pairs = [(call.ours(), call.ours())]
    if name in DIFFERENTIABLE:
        gradient = Contender(Gradient(call).backward)
        pairs.append((gradient, gradient))
    return pairs


def scaled(name: str, scale: int) -> Prepare:
    """The backward call at `scale` times the size. Preparing it needs no import of the peers."""
    workload = _workloads()[name]()
    return partial(_prepare, name, workload.small, workload.args, workload.differentiate, scale)


def _prepare(name: str, small: Arguments, args: Arguments, places: tuple[int, ...], scale: int) -> Prepared:
    Gradient(Call(PACK, name, "", small, places)).backward()
    args = SIZES[name].scaled(args, scale)
    gradient = Gradient(Call(PACK, name, "", args, places))
    return gradient.backward, [*arrays_in(args), gradient.seed]
