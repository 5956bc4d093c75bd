"""Whether a call on slices gives a block of the whole call's outputs."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from math import prod
from typing import Any, NamedTuple

from .._dtypes import name_of
from .._entries import CompiledOperator
from .._meta import Meta
from .._operator import Values
from .checks import margins_pass
from .evaluate import Evaluator, Node, Uncertain
from .narrow import Box, narrowed, narrowings
from .positions import Renumbering, renumbering
from .trace import Call, Hints, Trace
from .views import Shape

__all__ = ["Block", "Box", "Verifier"]


class Block(NamedTuple):
    """Call the operator on `slices` of its inputs, cut `crops` from its outputs, and renumber some."""

    slices: Mapping[str, Box]
    crops: Mapping[str, Box]
    renumberings: Mapping[str, Renumbering]


@cache
def _cases(package: str, name: str) -> Sequence[Node]:
    path = resources.files(package) / "loops" / f"{name}.json"
    return json.loads(path.read_text("utf-8"))["cases"] if path.is_file() else ()


def _shifted(boxes: Mapping[str, Box], origins: Mapping[str, Shape]) -> dict[str, Box]:
    return {
        name: tuple((start - by, stop - by) for (start, stop), by in zip(box, origins[name], strict=True))
        for name, box in boxes.items()
    }


class Verifier:
    """For one call. `inputs` and `outputs` hold those that are present. Its methods may raise `Uncertain`."""

    def __init__(
        self,
        operator: CompiledOperator,
        inputs: Mapping[str, Meta],
        outputs: Mapping[str, Meta],
        values: Values,
    ) -> None:
        self._operator, self._inputs, self._outputs, self._values = operator, inputs, outputs, values
        self._hints = Hints()
        self._surveys: dict[Any, Trace] = {}
        self._passed: set[Any] = set()
        call = self._call({**inputs, **outputs})
        self._hints.splits.update(Trace(call).splits)
        self.survey = Trace(call)

    def needs(self, boxes: Mapping[str, Box]) -> tuple[Trace, dict[str, Box]]:
        return narrowed(self.survey, boxes)

    def verify(
        self, boxes: Mapping[str, Box], slices: Mapping[str, Box], needs: tuple[Trace, dict[str, Box]]
    ) -> Block:
        """`slices` says where each array of the smaller call lies in that of the whole one."""
        whole, needed = needs
        origins = {name: tuple(start for start, _ in box) for name, box in slices.items()}
        survey = self._survey(
            {name: tuple(stop - start for start, stop in box) for name, box in slices.items()}
        )
        wanted = _shifted({name: box for name, box in needed.items() if name not in self._inputs}, origins)
        kept = narrowings(survey, wanted)
        local = Trace(survey.call, kept, origins)
        if len(local.steps) != len(whole.steps):
            raise Uncertain
        dtypes = {name: meta.dtype for name, meta in self._outputs.items()}
        mends = dict(
            renumbering(local, place, theirs, boxes, dtypes)
            for place, (mine, theirs) in enumerate(zip(local.steps, whole.steps, strict=True))
            if mine != theirs
        )
        key = survey, *kept.items()
        if key not in self._passed and not margins_pass(survey, kept):
            raise Uncertain
        self._passed.add(key)
        return Block({name: slices[name] for name in self._inputs}, _shifted(boxes, origins), mends)

    def _survey(self, shapes: Mapping[str, Shape]) -> Trace:
        key = tuple(shapes[name] for name in (*self._inputs, *self._outputs))
        if key not in self._surveys:
            operator = self._operator
            metas = {
                name: Meta(shapes[name], meta.dtype)
                for name, meta in {**self._inputs, **self._outputs}.items()
            }
            try:
                outputs = operator.infer([metas.get(arg.name) for arg in operator.inputs], self._values)
            except (ValueError, IndexError, ArithmeticError):
                raise Uncertain from None
            if outputs != tuple(metas.get(output.name) for output in operator.outputs):
                raise Uncertain
            self._surveys[key] = Trace(self._call(metas))
        return self._surveys[key]

    def _call(self, metas: Mapping[str, Meta]) -> Call:
        operator = self._operator
        elements = [metas[arg.name] for arg in operator.inputs if arg.role == "element" and arg.name in metas]
        dtype = name_of(elements[0].dtype) if elements else operator.dtypes[0]
        variables: dict[str, Any] = {".dtype": dtype, **{f"{arg.name}.rank": -1 for arg in operator.inputs}}
        for attribute, value in zip(operator.attributes, self._values, strict=True):
            variables[attribute.name] = "" if value is None else value
        shapes: dict[str, Any] = {name: meta.shape for name, meta in metas.items()}
        for name, shape in shapes.items():
            fields = {
                "rank": len(shape),
                "size": prod(shape),
                "shape": shape,
                "dtype": name_of(metas[name].dtype),
            }
            fields |= {f"shape[{axis}]": length for axis, length in enumerate(shape)}
            variables |= {f"{name}.{what}": value for what, value in fields.items()}
        evaluator = Evaluator(variables)
        for case in _cases(operator.pack.name, operator.name):
            if evaluator.integer(case["if"]):
                evaluator.run(case["shapes"])
                bodies = [kernel["body"] for kernel in case["kernels"] if dtype in kernel["dtypes"]]
                return Call(bodies[0], variables, shapes, self._hints)
        raise Uncertain
