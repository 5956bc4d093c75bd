"""Tuples, lists, ranges and tensors of one dimension: their items, and loops over them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Const, Expr, Fault, Field, For, Hole, If, Load, Op, Range, Stmt, Var
from .._ir.polynomial import Polynomial
from .._ir.program import MAX_RANK
from .._ir.types import Type
from . import elements, lists, numbers, tensors
from .builder import Builder
from .flow import branch, force, hold, is_open
from .values import (
    SCALARS,
    Grid,
    NotFixed,
    Place,
    Repeated,
    Reversed,
    Shape,
    Tensor,
    TensorList,
    Unreachable,
    Value,
    Zipped,
    describe,
    is_list,
)

# A list attribute that is used as a tuple is compiled for each length up to this.
MAX_LIST_AS_TUPLE = 8
MAX_UNROLLED = 256


def make_range(b: Builder, start: Expr, stop: Expr, step: Expr) -> Range:
    start, step = b.let("start", start), b.let("step", step)
    if step != a.ONE:
        b.check(a.negate(a.apply("eq", step, a.ZERO)), Fault.VALUE, ("a range's step must not be zero",))
        count = a.build("range_count", (start, stop, step), Type.SIZE)
    else:
        count = difference(stop, start)
    return Range(start, b.let("count", count if count == stop else b.sized(count)), step)


def difference(stop: Expr, start: Expr) -> Expr:
    """`stop - start`, without the terms that they share."""
    high, low = Polynomial.of(stop), Polynomial.of(start)
    return (high - low).expr() if high.terms.keys() & low.terms.keys() - {()} else a.sub(stop, start)


def length(b: Builder, value: Value) -> Expr:
    if isinstance(value, tuple):
        return a.size(len(value))
    if isinstance(value, Range):
        count = a.count_of(value)
        return count if value.limit or isinstance(count, Field) else a.apply("max", count, a.ZERO)
    if isinstance(value, Zipped | Repeated):
        return value.count
    if isinstance(value, Reversed):
        return length(b, value.items)
    if isinstance(value, Grid):
        return numbers.product(b, (length(b, span) for span in value.ranges))
    if isinstance(value, TensorList):
        return lists.count(b, value)
    if isinstance(value, Tensor):
        if len(shape := tensors.shape_of(b, value)) != 1:
            advice = "take a view of one, such as `x[n, :]` or `x.reshape(x.size)`"
            b.mismatch(
                f"`{value.name}` has {len(shape)} dimensions, and only one can be looped over", fix=advice
            )
        return shape[0]
    if isinstance(value, Var) and is_list(value):
        return b.known.simplify(numbers.length(value))
    fix = {
        "an integer": "a tuple of one is written `(N,)`, and a count is looped over with `range(N)`",
        "a float": "a tensor takes all its subscripts at once, as in `x[i, j]`",
    }.get(describe(value))
    b.mismatch(f"{describe(value)} has no length and no items", fix=fix)


def _nth(b: Builder, value: Value, index: Expr) -> Value:
    if isinstance(value, Range):
        return a.add(a.first_of(value), a.mul(index, value.step))
    if isinstance(value, Zipped):
        return tuple(_nth(b, part, index) for part in value.parts)
    if isinstance(value, Repeated):
        return value.item
    if isinstance(value, Reversed):
        return _nth(b, value.items, a.sub(a.sub(length(b, value), a.ONE), index))
    if isinstance(value, Grid):
        return _nth_of_grid(b, value, index)
    if isinstance(value, TensorList):
        return lists.item(b, value, index)
    if isinstance(value, Tensor):
        return elements.extended(b, elements.element(b, value, (index,)))
    assert isinstance(value, Var)
    return numbers.item(b, value, index)


def _nth_of_grid(b: Builder, grid: Grid, index: Expr) -> Value:
    found: list[Expr] = []
    for span in reversed(grid.ranges):
        count = b.let("count", length(b, span))
        found.insert(0, numbers.integer(b, _nth(b, span, a.apply("mod", index, count))))
        index = a.apply("floordiv", index, count)
    if grid.whole:
        b.require_count(grid.whole.rank, MAX_RANK)
    return tuple(found)


def backwards(b: Builder, value: Value) -> Value:
    if isinstance(value, tuple):
        return value[::-1]
    if isinstance(value, Range):
        return _backwards(b, value)
    if isinstance(value, Grid):
        return replace(value, ranges=tuple(_backwards(b, span) for span in value.ranges))
    length(b, value)
    return Reversed(value)


def _backwards(b: Builder, span: Range) -> Range:
    last, count = b.let("last", a.last_of(span)), b.let("count", a.count_of(span))
    return Range(last, count, b.let("step", b.sized(a.apply("neg", span.step))))


def clamped(b: Builder, value: Value, low: int, high: int, what: str) -> int:
    """The integer, or the nearer of `low` and `high` where only a call will tell it and it lies beyond them.

    A tuple's length is fixed when it is compiled, so each value that can matter gets its own code.
    """
    number = b.known.simplify(numbers.as_size(b, value))
    if (known := a.as_int(number)) is not None:
        return known
    for option in range(low, high):
        answer = b.require_known(a.apply("le", number, a.size(option)))
        if answer is None:
            b.refuse(f"{what} cannot change within a call", kind=NotFixed)
        if answer:
            if option > low or b.known.decide(a.apply("le", a.size(low), number)) == a.TRUE:
                b.known.assume(a.apply("eq", number, a.size(option)))
            return option
    return high


def fixed_count(b: Builder, value: Value, what: str) -> int:
    """How long a tuple is to be. Unless that is a constant, it must be known to be small."""
    count = b.known.simplify(numbers.integer(b, value))
    if (known := a.as_int(count)) is not None:
        return known
    if isinstance(count, Op) and count.name == "length" and count.args[0] in b.known.attributes:
        return b.require_count(count, MAX_LIST_AS_TUPLE)
    if count.type is Type.BOOL and (answer := b.require_known(count)) is not None:
        return answer
    if b.known.decide(a.apply("le", count, a.size(MAX_LIST_AS_TUPLE))) != a.TRUE:
        fix = f"loop over the items, or assert in infer_meta.body that they are {MAX_LIST_AS_TUPLE} at most"
        b.refuse(f"a tuple needs a fixed length, and {what} depends on the call", fix=fix, kind=NotFixed)
    return clamped(b, count, 0, MAX_LIST_AS_TUPLE, "a tuple's length")


def items(b: Builder, value: Value, count: int | None = None) -> tuple[Value, ...]:
    """The items, which must be `count` if that is given."""
    if isinstance(value, tuple):
        if count is not None and len(value) != count:
            b.mismatch(f"expected {count} values, got {len(value)}")
        return value
    total = length(b, value)
    if count is not None:
        name = value.name if isinstance(value, Var | TensorList) else describe(value)
        message = (f"{name} must have {count} items, got ", Hole(value if isinstance(value, Var) else total))
        b.check(a.apply("eq", total, a.size(count)), Fault.VALUE, message)
    else:
        count = fixed_count(b, total, f"that of {describe(value)}")
    if count > MAX_UNROLLED:
        b.refuse(f"a tuple has at most {MAX_UNROLLED} items, not {count}", "body-limit", kind=NotFixed)
    found = tuple(_nth(b, value, a.size(index)) for index in range(count))
    return tuple(hold(b, "item", item) if walk.contains(item, Load) else item for item in found)


def zipped(b: Builder, parts: Sequence[Value]) -> Value:
    fixed = next((part for part in parts if isinstance(part, tuple)), None)
    if fixed is not None or not parts:
        return tuple(zip(*(items(b, part, len(fixed or ())) for part in parts), strict=True))
    count, *others = (length(b, part) for part in parts)
    for other in others:
        message = ("zip needs equal lengths, got ", Hole(count), " and ", Hole(other))
        b.check(a.apply("eq", count, other), Fault.VALUE, message)
    return Zipped(tuple(parts), count)


def subscript(b: Builder, value: Value, index: Expr) -> Value:
    known = a.as_int(index)
    if value == ():
        b.mismatch("an empty tuple has no items")
    if isinstance(value, tuple) and known is not None:
        if not -len(value) <= known < len(value):
            b.mismatch(f"index {known} is out of range for {describe(value)}")
        return force(b, value[known])
    total = length(b, value)
    index = b.let("index", index)
    place = b.let("place", a.select(a.apply("lt", index, a.ZERO), a.add(index, total), index))
    if isinstance(value, Var | TensorList):
        shown = (" = ", Hole(value)) if isinstance(value, Var) else (", of length ", Hole(total))
        message = ("index ", Hole(index), f" is out of range for {value.name}", *shown)
        b.check(a.apply("within", place, total), Fault.VALUE if b.family is None else Fault.INDEX, message)
    else:
        b.check(a.apply("within", place, total), Fault.INDEX, ("index ", Hole(index), " is out of range"))
    return _choose(b, value, place, 0) if isinstance(value, tuple) else _nth(b, value, place)


def replaced(b: Builder, items: tuple[Value, ...], index: Expr, new: Value) -> Value:
    """The tuple with another item at that index."""
    place = numbers.integer(b, subscript(b, tuple(map(a.size, range(len(items)))), index))
    new = hold(b, "item", new)

    def item(at: int, old: Value) -> Value:
        return branch(b, a.apply("eq", place, a.size(at)), {}, lambda: new, lambda: old)

    return tuple(item(*pair) for pair in enumerate(items))


def _choose(b: Builder, options: tuple[Value, ...], place: Expr, first: int) -> Value:
    if len(options) == 1:
        return options[0]
    half = len(options) // 2
    return branch(
        b,
        a.apply("lt", place, a.size(first + half)),
        {},
        lambda: _choose(b, options[:half], place, first),
        lambda: _choose(b, options[half:], place, first + half),
    )


def equal(b: Builder, left: Value, right: Value) -> Expr:
    """Two arguments' own shapes are compared axis by axis, which teaches more. Other open ones stay open."""
    match left, right:
        case Shape() as x, Shape() as y if not (x.owner and y.owner) and (is_open(b, x) or is_open(b, y)):
            return tensors.same_shape(x, y)
    left, right = force(b, left), force(b, right)
    if is_list(left) and is_list(right):
        left = items(b, left)
    if isinstance(right, tuple):
        left, right = right, left
    if isinstance(left, tuple) and isinstance(right, Var) and is_list(right):
        pairs = [equal(b, item, _nth(b, right, a.size(place))) for place, item in enumerate(left)]
        return a.both(a.apply("eq", length(b, right), a.size(len(left))), *pairs)
    if isinstance(left, tuple) and isinstance(right, tuple):
        if len(left) != len(right):
            return a.FALSE
        return a.both(*(equal(b, *pair) for pair in zip(left, right, strict=True)))
    if left is None or right is None:
        return Const(left is right, Type.BOOL)
    if isinstance(left, SCALARS) and isinstance(right, SCALARS):
        if left.type is right.type is Type.TEXT:
            return a.apply("eq", left, right)
        if left.type.is_number and right.type.is_number:
            return a.apply("eq", numbers.number(b, left), numbers.number(b, right))
    b.mismatch(f"cannot compare {describe(left)} with {describe(right)}")


def is_unrolled(b: Builder, value: Value) -> bool:
    """Whether a loop over the value is written out. Shape code does that to short ranges, to build tuples."""
    if isinstance(value, tuple):
        return True
    if b.family or isinstance(value, Grid | TensorList | Repeated):
        return False
    count = a.as_int(length(b, value))
    return count is not None and count <= MAX_UNROLLED


def iterate(
    b: Builder, value: Value, hints: Sequence[str], body: Callable[[Value], None], running: Expr = a.TRUE
) -> None:
    """Runs `body` on each item: once for each now, or once inside the loops that this emits.

    Those loops go on only while `running` holds.
    """

    def nest(ranges: tuple[Range, ...], names: Sequence[str], indices: tuple[Expr, ...]) -> None:
        if len(indices) == len(ranges):
            return body(_item_at(b, value, indices))
        position = b.position
        var = b.names.var(names[min(len(indices), len(names) - 1)] if names else "index")
        block: list[Stmt] = []
        with b.nested(block), contextlib.suppress(Unreachable):
            nest(ranges, names, (*indices, var))
        guarded = tuple(block) if running == a.TRUE else (If(running, tuple(block)),)
        b.emit(For(var, ranges[len(indices)], guarded, position))

    if is_unrolled(b, value):
        for item in items(b, value):
            body(force(b, item))
    elif isinstance(value, Grid | Range):
        nest(value.ranges if isinstance(value, Grid) else (value,), hints, ())
    else:
        nest((a.upto(length(b, value)),), ("place",), ())


def _item_at(b: Builder, value: Value, indices: tuple[Expr, ...]) -> Value:
    if not isinstance(value, Grid):
        return indices[0] if isinstance(value, Range) else _nth(b, value, indices[0])
    return Place(value.whole, tuple(span.count for span in value.ranges), indices) if value.whole else indices
