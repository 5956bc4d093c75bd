"""The record of eager calls that a gradient is computed from."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from .._call.operator import Operator, Values
from .._shapes.meta import Meta, meta_of
from .chain_rule import accumulate, check_has_gradient, gives_gradient, pull_back

# One output of a node.
Edge: TypeAlias = "tuple[Node, int]"

_clock = itertools.count()
# When each array was last written in place, by the id of the array that owns its memory.
_overwritten: dict[int, tuple[int, weakref.ref[Any]]] = {}


def _owner(array: Any) -> Any:
    while isinstance(array.base, np.ndarray | type(array)):
        array = array.base
    return array


def note_overwritten(array: Any) -> None:
    """From now on, a call that kept this array has no gradient."""
    key, forget = id(owner := _owner(array)), _overwritten.pop
    _overwritten[key] = next(_clock), weakref.ref(owner, lambda _: forget(key, None))


class Node:
    """A leaf: a Tensor that no recorded call made.

    A node never holds a Tensor, only the arrays that a gradient reads. So there are no cycles, and an array
    that is not needed goes as soon as its Tensor does.
    """

    __slots__ = ("edges", "holders", "parents", "time")

    def __init__(self, edges: Sequence[Edge | None] = ()) -> None:
        self.time = next(_clock)
        #: Where each input came from, if it needs a gradient.
        self.edges = edges
        #: Those that a gradient can flow along, with their positions.
        self.parents: list[tuple[int, Edge]] = []
        #: The Tensors whose `grad` is to be filled in, by output.
        self.holders: dict[int, weakref.ref[Any]] = {}


class CallNode(Node):
    """`inputs` and `outputs` hold arrays where the gradient reads them, and Metas elsewhere."""

    __slots__ = ("attributes", "inputs", "operator", "outputs", "released", "tracked")

    def __init__(
        self,
        operator: Operator,
        edges: Sequence[Edge | None],
        inputs: Values,
        outputs: Values,
        attributes: Values,
        tracked: Sequence[bool],
    ) -> None:
        super().__init__(edges)
        self.parents = [(i, edge) for i, edge in enumerate(edges) if edge and gives_gradient(operator, i)]
        gradient = operator.gradient
        self.operator, self.attributes, self.tracked = operator, attributes, tracked
        self.inputs = _keep(inputs, gradient.kept_inputs if gradient else ())
        self.outputs = _keep(outputs, gradient.kept_outputs | gradient.copied_outputs if gradient else ())
        self.released = False

    def check_kept(self) -> None:
        """Refuses to go on without the values that the gradient needs."""
        operator = self.operator
        if self.released:
            raise RuntimeError(
                f"{operator.name}: an earlier backward pass freed the values that its gradient "
                "needs. To go through it a second time, pass retain_graph=True the first time."
            )
        if not _overwritten:
            return
        names = (each.name for group in (operator.inputs, operator.outputs) for each in group)
        for name, value in zip(names, (*self.inputs, *self.outputs), strict=True):
            if hasattr(value, "base") and _overwritten.get(id(_owner(value)), (0,))[0] > self.time:
                raise RuntimeError(
                    f"{operator.name}: its gradient needs {name}, which has been overwritten in place. "
                    "Give the call that wrote it a copy, or use its form without the underscore."
                )

    def release(self) -> None:
        if any(not isinstance(value, Meta | None) for value in (*self.inputs, *self.outputs)):
            self.inputs, self.outputs, self.released = (), (), True


def _keep(arrays: Values, kept: Collection[int]) -> Values:
    return tuple([array if i in kept or array is None else meta_of(array) for i, array in enumerate(arrays)])


def _parents(node: Node, blocked: Collection[Edge]) -> list[tuple[int, Edge]]:
    return [pair for pair in node.parents if pair[1] not in blocked] if blocked else node.parents


def reachable(roots: Iterable[Edge], blocked: Collection[Edge] = ()) -> list[Node]:
    """The nodes that a gradient could flow to from `roots`, oldest first."""
    seen = {node for node, _ in roots}
    pending = list(seen)
    while pending:
        for _, (parent, _) in _parents(pending.pop(), blocked):
            if parent not in seen:
                seen.add(parent)
                pending.append(parent)
    return sorted(seen, key=attrgetter("time"))


class Sweep:
    """One backward pass through `nodes`, as far as is needed for `targets`."""

    def __init__(self, nodes: list[Node], targets: Collection[Edge], blocked: Collection[Edge] = ()) -> None:
        self._targets = targets
        # For each node that leads to a target, those of its inputs that do.
        self._routes: dict[CallNode, dict[int, Edge]] = {}
        for node in filter(attrgetter("parents"), nodes):
            route = {
                i: edge for i, edge in _parents(node, blocked) if edge in targets or edge[0] in self._routes
            }
            if route and isinstance(node, CallNode):
                check_has_gradient(node.operator)
                node.check_kept()
                self._routes[node] = route

    def run(
        self, sums: dict[Edge, Any], retain_graph: bool, revive: Callable[[Any, Edge | None], Any]
    ) -> dict[Edge, Any]:
        """Takes the gradients at the roots, and returns those at the targets.

        `revive` turns a kept array into what the gradient's operators are to be called on.
        """
        for node, route in reversed(self._routes.items()):
            own: list[Edge | None] = [
                (node, i) if tracked else None for i, tracked in enumerate(node.tracked)
            ]
            grads = tuple([edge and sums.get(edge) for edge in own])
            for edge in own:
                if edge and edge not in self._targets:
                    sums.pop(edge, None)
            if all(grad is None for grad in grads):
                continue
            inputs = tuple(map(revive, node.inputs, node.edges))
            outputs = tuple(map(revive, node.outputs, own))
            wanted = [position in route for position in range(len(inputs))]
            results = pull_back(node.operator, inputs, outputs, node.attributes, grads, wanted)
            for position, parent in route.items():
                if results[position] is not None:
                    accumulate(sums, parent, results[position])
            if not retain_graph:
                node.release()
        return {edge: grad for edge, grad in sums.items() if edge in self._targets}
