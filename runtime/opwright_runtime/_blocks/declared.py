"""The cuts that `kernel.independent` allows a kernel with no body."""

from __future__ import annotations

from collections.abc import Mapping

from .judge import Block, Judge, shifted
from .narrow import Box
from .periods import Period


class Declared(Judge):
    def periods(self) -> list[Period]:
        operator = self.operator
        variables = operator.variables([self.inputs.get(arg.name) for arg in operator.inputs], self.values)
        found: dict[int, Period] = {}
        for name in (name for name in self.tensors if name in operator.independent):
            variable, rank = operator.independent[name], len(self.shapes[name])
            labels = variables.get(variable)
            if (
                not isinstance(labels, tuple)
                or len(labels) != rank
                or any(type(n) is not int for n in labels)
            ):
                raise RuntimeError(
                    f"{operator.name}: kernel.independent needs an integer for each of the {rank} axes of "
                    f"{name}, but {variable} is {labels!r}"
                )
            for axis, label in enumerate(labels):
                if label >= 0:
                    found.setdefault(label, {})[name, axis] = 1
        for label, period in found.items():
            if len({self.shapes[name][axis] for name, axis in period}) > 1:
                shapes = ", ".join(
                    f"axis {axis} of {name} has {self.shapes[name][axis]}" for name, axis in period
                )
                raise RuntimeError(
                    f"{operator.name}: kernel.independent gives label {label} to unequal lengths: {shapes}"
                )
        # An output that lacks the axis would have to be added up from the blocks.
        return [
            period
            for period in found.values()
            if sorted(name for name, _ in period if name in self.outputs) == sorted(self.outputs)
        ]

    def needs(self, boxes: Mapping[str, Box]) -> Mapping[str, Box]:
        return boxes

    def verify(self, boxes: Mapping[str, Box], slices: Mapping[str, Box]) -> Block:
        self.smaller_call(slices)
        return Block({name: slices[name] for name in self.inputs}, shifted(boxes, slices), {})
