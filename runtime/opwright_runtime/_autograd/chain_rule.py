"""What eager and static gradients share: which edges carry a gradient, and one step back along them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from .._call.operator import Operator, Values
from .._shapes.dtypes import DType, is_differentiable
from .._shapes.meta import meta_of, shapes_agree
from .primitives import add, cast_to

Key = TypeVar("Key", bound=Hashable)


def gives_gradient(operator: Operator, position: int) -> bool:
    """Whether an input can get a gradient. With no backward it counts, so that asking for it is an error."""
    return operator.gradient is None or position in operator.gradient.gives


def takes_gradient(operator: Operator, position: int, output: Any) -> bool:
    """Whether a gradient may reach an output. One that the backward reads may, in a second derivative."""
    if output is None or not is_differentiable(meta_of(output).dtype):
        return False
    gradient = operator.gradient
    return gradient is None or position in gradient.takes or position in gradient.kept_outputs


def check_has_gradient(operator: Operator, remedy: str = "set stop_gradient on its result") -> None:
    if operator.gradient is not None:
        return
    if operator.name == f"_{(forward := operator.pack.forward_of.get(operator.name))}_jvp":
        raise RuntimeError(
            f"the forward-mode derivative of {forward} has no gradient: use reverse mode twice."
        )
    # A shortcut has the name of the gradient that it stands for, after an underscore.
    is_shortcut = operator.name.startswith("_") and operator.name[1:] in operator.pack.forward_of
    name = operator.name[1:] if is_shortcut else operator.name
    problem = f"{name} has no gradient, since its entry has no `backward`"
    if forward:
        problem = f"the gradient of {forward} cannot be differentiated: {problem}"
        how = f"give it `backward : auto` in backward.yaml, where `{name}` needs no body"
        raise RuntimeError(f"{problem}. Either {how}, or {remedy}.")
    raise RuntimeError(f"{problem}. Add one, or {remedy}.")


def pull_back(
    operator: Operator,
    inputs: Values,
    outputs: Values,
    attributes: Values,
    grads: Values,
    wanted: Sequence[bool],
    astype: Callable[[Any, DType], Any] = cast_to,
    has_copies: bool = True,
) -> list[Any]:
    """The gradient of each wanted input, in that input's shape and dtype, or None.

    If it `has_copies`, `outputs` include those that the gradient's shortcut reads.
    """
    assert operator.gradient is not None
    for position, (output, grad) in enumerate(zip(operator.outputs, grads, strict=True)):
        if grad is not None and position not in operator.gradient.takes:
            raise RuntimeError(
                f"{operator.name}: a gradient reaches its output {output.name}, "
                f"but its backward takes no {output.name}_grad"
            )
    gradient = (has_copies and operator.gradient.shortcut) or operator.gradient
    results = list(gradient.apply(inputs, outputs, attributes, grads, wanted))
    for position, (arg, value, grad) in enumerate(zip(operator.inputs, inputs, results, strict=True)):
        if grad is None or _is_like(grad, value):
            continue
        got, expected = meta_of(grad), meta_of(value)
        if not shapes_agree(got.shape, expected.shape):
            raise RuntimeError(
                f"{operator.name}: {arg.name} has shape {expected.shape}, "
                f"but the backward gave it a gradient of shape {got.shape}"
            )
        results[position] = astype(grad, expected.dtype)
    return results


def _is_like(grad: Any, value: Any) -> bool:
    """The commonest case, which is quickly told."""
    return type(grad) is np.ndarray and grad.shape == value.shape and grad.dtype is value.dtype


def accumulate(sums: dict[Key, Any], key: Key, grad: Any) -> None:
    sums[key] = add(sums[key], grad) if key in sums else grad


def check_seed(caller: str, output: Any, seed: Any) -> None:
    """`seed` is the gradient that the caller gave for `output`."""
    got, expected = meta_of(seed), meta_of(output)
    if not shapes_agree(got.shape, expected.shape):
        raise ValueError(
            f"{caller}: a gradient must have its output's shape, {expected.shape}, got {got.shape}"
        )


def as_list(caller: str, name: str, values: Any, kind: type, noun: str) -> list[Any]:
    """An argument that is one value of a kind, or a list of them."""
    items = list(values) if isinstance(values, list | tuple | set) else [values]
    for item in items:
        if not isinstance(item, kind):
            raise TypeError(f"{caller}: {name} must be {noun} or a list of them, got {type(item).__name__}")
    return items


def seeds_for(caller: str, name: str, seeds: Any, count: int) -> list[Any]:
    if seeds is None:
        return [None] * count
    items = list(seeds) if isinstance(seeds, list | tuple) else [seeds]
    if len(items) != count:
        raise ValueError(f"{caller}: {name} must have one item for each of {count} outputs, got {len(items)}")
    return items
