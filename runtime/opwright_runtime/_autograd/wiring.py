"""The gradient that a backward.yaml entry gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._call.entries import KernelOperator, default_of
from .._call.lists import items_in
from .._call.operator import Gradient, Operator, Values
from .._call.unwanted import apply_without
from .._shapes.dtypes import name_of
from .._shapes.meta import meta_of
from .primitives import filled_like


class Backward(NamedTuple):
    """Ties the backward entry `name` to its forward.

    `reads` says what each argument is: the forward's ("input", name), ("attribute", name) or
    ("output", name), or the ("output_grad", name) of an output. `gives` names the input whose gradient each
    output is, if it is one.
    """

    name: str
    reads: Mapping[str, tuple[str, str]]
    gives: Mapping[str, str]


class WiredGradient(Gradient):
    def __init__(self, forward: Operator, backward: Operator, wiring: Backward) -> None:
        self.forward, self.backward, self.wiring = forward, backward, wiring
        groups: dict[str, Sequence[Any]] = {
            "input": forward.inputs,
            "attribute": forward.attributes,
            "output": forward.outputs,
            "output_grad": forward.outputs,
        }
        positions = {kind: {item.name: i for i, item in enumerate(items)} for kind, items in groups.items()}
        self._sources = {arg: (kind, positions[kind][name]) for arg, (kind, name) in wiring.reads.items()}
        self.targets = {output: positions["input"][name] for output, name in wiring.gives.items()}
        self._inputs = sources = [self._sources.get(arg.name, ("", 0)) for arg in backward.inputs]
        self._attributes = [(self._sources.get(x.name, ("", 0)), default_of(x)) for x in backward.attributes]
        self._targets = [self.targets.get(output.name) for output in backward.outputs]
        self._elements = [place for place, arg in enumerate(backward.inputs) if arg.role == "element"]
        buffers = [self._sources.get(arg.name, ("", 0)) for arg in backward.inputs if arg.needs_buffer]
        self.kept_inputs = frozenset(i for kind, i in buffers if kind == "input")
        self.kept_outputs = frozenset(i for kind, i in buffers if kind == "output")
        self.takes = frozenset(i for kind, i in self._sources.values() if kind == "output_grad")
        required = [self._sources.get(arg.name, ("", 0)) for arg in backward.inputs if not arg.optional]
        self.needs = frozenset(i for kind, i in required if kind == "output_grad")
        self.gives = frozenset(self.targets.values())
        #: By their positions among the backward's inputs, the outputs whose gradients it takes.
        self.seeds = {place: i for place, (kind, i) in enumerate(sources) if kind == "output_grad"}

    def take_shortcut(self, shortcut: Gradient) -> None:
        self.shortcut, self.copied_outputs = shortcut, shortcut.kept_outputs
        self.kept_inputs |= shortcut.kept_inputs

    def wrapped(
        self, forward: Operator, wrap: Callable[[Operator, Backward], tuple[Operator, Backward]]
    ) -> WiredGradient:
        """The gradient of a `forward` that wraps this one's, given how to `wrap` a backward to match."""
        gradient = WiredGradient(forward, *wrap(self.backward, self.wiring))
        if isinstance(self.shortcut, WiredGradient):
            gradient.take_shortcut(self.shortcut.wrapped(forward, wrap))
        return gradient

    def arguments(
        self, inputs: Values, outputs: Values, attributes: Values, grads: Values
    ) -> tuple[Values, Values]:
        """The backward entry's inputs and attributes."""
        pools = {"input": inputs, "attribute": attributes, "output": outputs, "output_grad": grads}
        tensors = [pools[kind][i] if kind else None for kind, i in self._inputs]
        for place, i in self.seeds.items():
            if tensors[place] is None and i in self.needs and outputs[i] is not None:
                tensors[place] = filled_like(outputs[i], 0.0)
        self._check_dtype(tensors)
        return tuple(tensors), tuple([pools[kind][i] if kind else x for (kind, i), x in self._attributes])

    def apply(
        self, inputs: Values, outputs: Values, attributes: Values, grads: Values, wanted: Sequence[bool]
    ) -> Values:
        tensors, settings = self.arguments(inputs, outputs, attributes, grads)
        unwanted = tuple([place for place, i in enumerate(self._targets) if i is None or not wanted[i]])
        second = self.backward.gradient  # which may read the outputs that are dropped here
        if unwanted and not (second and (second.kept_outputs or second.copied_outputs)):
            found = apply_without(self.backward, unwanted, tensors, settings)
        else:
            found = self.backward.apply(tensors, settings)
        results = dict(zip(self._targets, found, strict=True))
        return tuple([results.get(i) if wanted[i] else None for i in range(len(inputs))])

    def _check_dtype(self, tensors: Sequence[Any]) -> None:
        if not isinstance(self.backward, KernelOperator):
            return
        first = next(items_in([tensors[place] for place in self._elements]), None)
        if first is not None and (dtype := name_of(meta_of(first).dtype)) not in self.backward.dtypes:
            raise TypeError(
                f"{self.forward.name} has no gradient for {dtype}: "
                f"{self.backward.name} is built for {', '.join(self.backward.dtypes)}"
            )
