"""Strip-mining, by which a kernel reads a strided input that it sweeps, with no copy of the whole.

It follows every pass that decides the order of a sum, and keeps the order of all iterations. So the results
are those for a dense input, which is one strip.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce

from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.lanes import even_lanes
from ..._ir.nodes import Assume, Block, Buffer, Check, Expr, Field, For, If, Item, Let, Load, Op, Range, Stmt
from ..._ir.polynomial import flatten
from ..._transforms import Context
from .nodes import Parallel, Piece, Poll, Reach, Slide, Strip, Strips, Taps, Tasks, VectorLoop, lane_count
from .reaches import Loop, Read, reaches, reads_in

_MAX_LOOPS = 8


def strip_mine(block: Block, context: Context) -> Block:
    """An input is read in pieces everywhere, or nowhere."""
    others = {*walk.written(block), *context.outputs, *walk.allocated(block)}
    inputs = {buffer for buffer in walk.find(block, Buffer) if buffer.dtype != Item.LIST} - others
    names, trial = context.names.copy(), _mined(block, inputs, context.names)
    sweeps = [*(each.pieces for each in walk.find(trial, Strips) if each.loops), *walk.find(trial, Slide)]
    swept = {owner.name for owner in owners(sweeps)}
    inputs = {each for each in inputs if each.name in swept} - set(walk.find(trial, Buffer))
    return trial if len(inputs) == len(owners(trial)) else _mined(block, inputs, names)


def owners(root: object) -> dict[Buffer, Buffer]:
    """The inputs that are read in pieces, each with the buffer of one."""
    found = {piece.owner: piece.buffer for piece in walk.find(root, Piece)}
    return found | {slide.owner: slide.array for slide in walk.find(root, Slide) if slide.owner}


def needed_dense(root: object) -> set[str]:
    """The tensors that the kernels take to be dense. One of rank 0 has no layout."""
    scalars = Counter(load.buffer for load in walk.find(root, Load) if not load.shape)
    return {buffer.name for buffer in Counter(walk.find(root, Buffer)) - scalars if buffer.dtype != Item.LIST}


def _mined(block: Block, inputs: set[Buffer], names: walk.Names) -> Block:
    result: list[Stmt] = []
    for place, stmt in enumerate(block):
        if not inputs or inputs.isdisjoint(walk.find(stmt, Buffer)):
            result.append(stmt)
        elif isinstance(stmt, For | VectorLoop) and not _has_large_turns(stmt):
            result.append(_in_strips(stmt, inputs, names))
        elif isinstance(stmt, For | If | Parallel):
            result.append(walk.map_blocks(stmt, partial(_mined, inputs=inputs, names=names)))
        elif isinstance(stmt, Slide) and stmt.array in inputs and stmt.array.dtype == "element":
            result.append(_in_runs(stmt, names))
        elif not walk.blocks(stmt) and (pieces := _pieces(stmt, [], inputs, names)):
            # A few elements by themselves. What the statement defines must stay in scope.
            rest = _mined(block[place + 1 :], inputs, names)
            return (*result, Strips((), pieces, (_through(pieces, stmt), *rest)))
        else:
            result.append(stmt)
    return tuple(result)


def _piece_of(buffer: Buffer, names: walk.Names) -> Buffer:
    return replace(buffer, name=names.fresh(f"{buffer.name}_piece"), is_partial=True)


def _in_runs(slide: Slide, names: walk.Names) -> Slide:
    """The window library gathers for itself."""
    own = _piece_of(slide.array, names)

    def moved(load: Expr) -> Expr | None:
        return replace(load, buffer=own) if isinstance(load, Load) and load.buffer == slide.array else None

    owner = replace(slide.array, dtype=Item.LIST)
    return replace(slide, array=own, owner=owner, mapping=walk.rewrite(slide.mapping, moved))


def _has_large_turns(loop: Loop) -> bool:
    """Whether each turn can afford strips of its own: it is a task, or a row that is found by dividing."""
    starts = (stmt.value for stmt in loop.body if isinstance(stmt, Let))
    finds_rows = any(op.name == "broadcast_source" for op in walk.find(tuple(starts), Op))
    return isinstance(loop, Tasks) or (isinstance(loop, For) and finds_rows)


def _in_strips(nest: Loop, inputs: set[Buffer], names: walk.Names) -> Stmt:
    loops = _perfect_nest(nest)
    if not (pieces := loops and _pieces(nest, loops, inputs, names)):
        return nest
    depth = 1 + max(axis.loop for piece in pieces for axis in piece.axes)
    strips = tuple(
        Strip(
            names.var(f"{loop.var.name}_skipped"),
            names.var(f"{loop.var.name}_taken"),
            a.count_of(loop.range),
            lane_count(loop.lane_bits) if isinstance(loop, VectorLoop) else a.ONE,
        )
        for loop in loops[:depth]
    )
    return Strips(strips, pieces, (_through(pieces, _narrowed(nest, strips)),))


def _perfect_nest(nest: Loop) -> list[Loop]:
    """The loops that can be cut: what stands between them may be repeated, and their ranges are fixed."""
    varying, changed, written = walk.varying((nest,)), walk.assigned((nest,)), walk.written((nest,))

    def is_repeatable(stmt: Stmt) -> bool:
        is_steady = not walk.mentions(stmt, changed) and written.isdisjoint(walk.find(stmt, Buffer))
        return isinstance(stmt, Let | Check | Assume | Poll) and is_steady

    loops: list[Loop] = []
    inner: Stmt = nest
    while isinstance(inner, For | VectorLoop) and not isinstance(inner, Taps) and len(loops) < _MAX_LOOPS:
        if not walk.is_invariant(inner.range, varying):
            break
        loops.append(inner)
        if not inner.body or not all(map(is_repeatable, inner.body[:-1])):
            break
        inner = inner.body[-1]
    return loops


def _narrowed(loop: Stmt, strips: tuple[Strip, ...]) -> Stmt:
    if not strips:
        return loop
    assert isinstance(loop, For | VectorLoop)
    start = a.add(a.first_of(loop.range), a.mul(strips[0].first, loop.range.step))
    body = (*loop.body[:-1], _narrowed(loop.body[-1], strips[1:]))
    if isinstance(loop, For) and loop.range.limit:  # a window's bounds are hard to prove of a part of it
        body = walk.led_by((Assume(loop.var, loop.range),), body, loop)
    return replace(loop, range=Range(start, strips[0].count, loop.range.step), body=body)


def _pieces(stmt: Stmt, loops: list[Loop], inputs: set[Buffer], names: walk.Names) -> tuple[Piece, ...]:
    """One for each of the inputs that the statement sweeps along those loops."""
    groups: dict[Buffer, list[Read]] = {}
    for read in reads_in((stmt,), inputs):
        groups.setdefault(read.load.buffer, []).append(read)
    varying, pieces = walk.varying((stmt,)), []
    for buffer, reads in groups.items():
        if (axes := reaches(reads, loops, varying)) is not None:
            pitched = min(map(_pitched_axes, reads))
            axes = (*axes[: pitched + 1], *(Reach.whole(axis.length) for axis in axes[pitched + 1 :]))
            if not loops or any(axis.loop == 0 and axis.slope != a.ZERO for axis in axes):
                own = _piece_of(buffer, names)
                pitches = tuple(names.var(f"{buffer.name}_pitch") for _ in range(pitched))
                pieces.append(Piece(own, replace(buffer, dtype=Item.LIST), pitches, axes))
    return tuple(pieces)


def _pitched_axes(read: Read) -> int:
    """How many axes, from the first on, can take any stride at no cost to a dense input.

    A stride that is a constant stays one. So does that of a last axis which lanes walk, or an innermost loop
    that carries nothing, and so has no time to spare.
    """
    shape, last = read.load.shape, read.load.indices[-1:]
    is_walked = any(index.type.lane_bits for index in last) or any(
        walk.mentions(read.element.indices[-1:], [loop.var]) and not walk.changed(loop.body)
        for loop in read.around[-1:]
    )
    fixed = (axis for axis in range(len(shape) - 1) if not walk.variables(shape[axis + 1 :]))
    return next(fixed, len(shape) - is_walked)


def _through(pieces: tuple[Piece, ...], stmt: Stmt) -> Stmt:
    """The statement, reading the pieces in place of their inputs."""
    by_name = {piece.owner.name: piece for piece in pieces}

    def moved(load: Expr) -> Expr | None:
        if not isinstance(load, Load) or not (piece := by_name.get(load.buffer.name)):
            return None
        place = _place(piece, replace(load, indices=walk.rewrite(load.indices, moved)))
        mask = load.mask and walk.rewrite(load.mask, moved)
        is_gather = mask is not None and even_lanes(load)[1] is None
        length = _extent(piece, load.shape) if is_gather else Field.of(piece.owner.name, "size")
        return Load(piece.buffer, (length,), (place,), mask)

    return walk.rewrite(stmt, moved)


def _extent(piece: Piece, shape: tuple[Expr, ...]) -> Expr:
    """A bound on the magnitude of an offset, which decides how wide a gather's are."""
    reaches = (a.mul(n, a.apply("abs", pitch)) for n, pitch in zip(shape, piece.pitches, strict=False))
    return reduce(a.add, reaches, a.product(shape[len(piece.pitches) :]))


def _place(piece: Piece, load: Load) -> Expr:
    """The element's offset by the piece's pitches, or that of each lane."""
    pitched, bits = len(piece.pitches), load.type.lane_bits

    def offset(indices: Iterable[Expr]) -> Expr:
        each = tuple(indices)
        rest = flatten(each[pitched:], load.shape[pitched:])
        return reduce(a.add, (*map(a.mul, each, piece.pitches), rest))

    if not bits:
        return offset(load.indices)
    first, stride = even_lanes(load)
    if stride is not None:
        slopes = (x.args[1] if isinstance(x, Op) and x.type.lane_bits else a.ZERO for x in load.indices)
        shared = offset(first.indices)
        return Op("ramp", (shared, offset(slopes)), shared.type.vector(bits))
    total = a.splat(offset(a.ZERO if index.type.lane_bits else index for index in load.indices), bits)
    for axis, index in enumerate(load.indices):
        if index.type.lane_bits:
            pitch = offset(a.size(int(other == axis)) for other in range(len(load.indices)))
            total = a.add(total, index if pitch == a.ONE else a.mul(index, a.splat(pitch, bits)))
    return total
