"""The forward and the backward case of any pack's operator, from one call of it and its peers."""

from __future__ import annotations

import copy
import importlib
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from . import peers
from .footprint import peak_speed
from .measure import Case, Contender, arrays, floor
from .user_packs import load
from .workloads import Array, normal
from .zoo_sizes import Arguments

Peer: TypeAlias = Callable[..., Any]

# torch's own switch. Compiling the peers takes most of the benchmark's time.
_COMPILES = os.environ.get("TORCH_COMPILE_DISABLE") != "1"


@dataclass(frozen=True)
class Call:
    """A call of the operator `name`. A peer takes the same arguments, and gives all the outputs.

    Attributes:
        differentiate: The positions of the inputs for which the first output's gradient is timed.
        torch: A peer on tensors, which is also timed under `torch.compile` if `compiles`.
        others: Peers on arrays, by name.
        adjoint: Given the arguments, gives Numba's function from the first output's gradient to the inputs'.
        checked: Whether the peers' results must agree with ours.
        operations: Their count for the floor, from the arguments, the outputs and whether it is the gradient.
    """

    pack: Path
    name: str
    description: str
    args: Arguments
    differentiate: Sequence[int] = ()
    torch: Peer | None = None
    compiles: bool = True
    others: Mapping[str, Peer] = field(default_factory=dict)
    adjoint: Callable[..., Peer] | None = None
    checked: bool = True
    operations: Callable[[Arguments, Arguments, bool], float] = lambda args, outputs, gradient: 0

    def ours(self) -> Contender:
        """On its own copy of the arguments, since an operator may write to them."""
        return self.contender(partial(getattr(load(self.pack).ops, self.name), *copy.deepcopy(self.args)))

    def contender(self, call: Callable[[], Any]) -> Contender:
        return Contender(call, lambda result: arrays(_flat(result)) if self.checked else [])

    def in_torch(self) -> dict[str, Peer]:
        if self.torch is None or not (_COMPILES and self.compiles):
            return {"torch": self.torch} if self.torch else {}
        return {"torch": self.torch, "torch.compile": peers.load_torch(1).compile(self.torch, dynamic=False)}


class Gradient:
    """Our `forward` call under autograd, and `backward` from its first output, with the graph kept."""

    def __init__(self, call: Call) -> None:
        pack = load(call.pack)
        tensors = _converted(call.args, pack.to_tensor)
        wanted = [tensors[at] for at in call.differentiate]
        for tensor in wanted:
            tensor.stop_gradient = False
        self.forward: Callable[[], Any] = partial(getattr(pack.ops, call.name), *tensors)
        self.outputs = _flat(self.forward())
        self.seed = normal(tuple(self.outputs[0].shape), seed=9)
        seeds = [pack.to_tensor(self.seed)]
        self.backward = partial(pack.grad, self.outputs[:1], wanted, seeds, retain_graph=True)


def forward(call: Call, without: Collection[str] = ()) -> Case:
    torch, args = peers.load_torch(1), call.args
    calls = {
        peer: partial(function, *_converted(args, torch.tensor)) for peer, function in call.in_torch().items()
    }
    calls |= {peer: partial(function, *copy.deepcopy(args)) for peer, function in call.others.items()}
    contenders = {peer: call.contender(each) for peer, each in calls.items() if peer not in without}
    ours = call.ours()
    outputs = arrays_in(ours.call())
    yardsticks = {"floor": floor(arrays_in(args), outputs)}
    arithmetic = call.operations(args, outputs, False) / peak_speed()
    return Case(call.description, ours, contenders, yardsticks, 1e-3, arithmetic)


def backward(call: Call, without: Collection[str] = ()) -> Case:
    """The backward call alone, with the graph kept."""
    torch, args = peers.load_torch(1), call.args
    autograd_config = importlib.import_module("torch._functorch.config")
    ours, calls = Gradient(call), {}
    if call.adjoint and "Numba" not in without:
        calls["Numba"] = partial(call.adjoint(*args), ours.seed)
    for peer, function in call.in_torch().items():
        if peer in without:
            continue
        tensors, seed = _converted(args, torch.tensor), torch.tensor(ours.seed)
        wanted = [tensors[at].requires_grad_() for at in call.differentiate]
        with autograd_config.patch(donated_buffer=False):  # or the graph could not be kept
            out = _flat(function(*tensors))[0]
            calls[peer] = partial(torch.autograd.grad, out, wanted, seed, retain_graph=True)
            if function is not call.torch:
                calls[peer]()  # compiles the backward graph
    contenders = {peer: call.contender(each) for peer, each in calls.items()}
    yardsticks = {
        "floor": floor([ours.seed], [args[at] for at in call.differentiate]),
        "forward": ours.forward,
    }
    arithmetic = call.operations(args, ours.outputs, True) / peak_speed()
    return Case(call.description, call.contender(ours.backward), contenders, yardsticks, 2e-3, arithmetic)


def arrays_in(value: Any) -> list[Array]:
    return [each for each in _flat(value) if isinstance(each, np.ndarray)]


def _converted(value: Any, convert: Callable[[Array], Any]) -> Any:
    if isinstance(value, list | tuple):
        return [_converted(item, convert) for item in value]
    return convert(value) if isinstance(value, np.ndarray) else value


def _flat(value: Any) -> list[Any]:
    return [item for each in value for item in _flat(each)] if isinstance(value, list | tuple) else [value]
