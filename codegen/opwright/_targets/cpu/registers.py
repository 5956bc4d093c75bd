"""Register tiles: chooses the loops whose iterations are to share the loop of a sum, and what it loads.

Each has a total of its own, so that the additions need not wait for each other.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import filterfalse, islice

from ..._analysis.dependence import is_independent, shared_writes
from ..._analysis.facts import Facts
from ..._analysis.lengths import most_turns, taps
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import (
    Accumulate,
    Allocate,
    Assume,
    Block,
    Check,
    Expr,
    For,
    If,
    Item,
    Journal,
    Let,
    Load,
    Op,
    Sort,
    Stmt,
    Var,
    While,
)
from ..._ir.program import Note
from ..._transforms import Context, map_nests
from .jam import Own, is_border
from .nodes import MOST_LANES, InOrder, Tasks, Unrolled
from .vectors.tables import reusing_loop
from .vectors.varying import Varying

# The copies of each loop, by which of them is the vector loop. They fit AVX2's sixteen registers.
_TILES = {(False,): (8,), (True,): (4,), (False, False): (4, 3), (False, True): (6, 2)}
# Those where the first loop is over a filter's taps, which are few.
_TILES_OF_TAPS = {(False,): (4,), (False, True): (4, 2)}
# The rows that share the work of finding their lanes' places.
_ROWS = 4
_FEW_ROWS, _MAX_STATEMENTS = 64, 32


def choose_register_tiles(block: Block, context: Context) -> Block:
    return map_nests(block, context.facts, lambda nest, facts: _marked(nest, facts, context))


def _marked(nest: For, facts: Facts, context: Context) -> Block:
    copies: dict[int, int] = {}
    short = taps(nest, facts)

    def choose(loops: list[For], counts: tuple[int, ...]) -> None:
        pairs = list(zip(loops, counts, strict=True))
        copies.update((id(loop), count) for loop, count in pairs)
        sides = (
            f"{n} {'vectors' if x.vector else 'iterations'} of the loop over `{x.var.name}`" for x, n in pairs
        )
        context.notes += (Note("tiled", f"{', by '.join(sides)} at a time", x.position) for x in loops[:1])

    for path in sorted(_sums(nest, ()), key=lambda path: -sum(isinstance(x, For) for x in path)):
        summed = [loop.var for loop in path if isinstance(loop, For) and walk.changed((loop,))]
        is_brief = len(summed) == 1 and summed[0] in short
        loops = [] if any(id(stmt) in copies for stmt in path) else _sharing(path, short, facts)
        if not is_brief or len(loops) > 1:
            tiles = _TILES_OF_TAPS if any(x.var in short for x in loops) else _TILES
            choose(loops, tiles.get(tuple(x.vector for x in loops), ()))
    for rows in [] if copies else [loop for loop in walk.find(nest, For) if _shares_places(loop, facts)]:
        choose([rows], (_ROWS,))

    def mark(stmt: Stmt) -> Stmt:
        new = walk.map_blocks(stmt, lambda body: tuple(map(mark, body)))
        if id(stmt) not in copies or not isinstance(new, For):
            return new
        count = copies[id(stmt)]
        return _by_columns(
            Unrolled(new.var, new.range, new.body, new.position, vector=new.vector, copies=count)
        )

    return (mark(nest),) if copies else (nest,)


def _by_columns(rows: Unrolled) -> For:
    """The tiles of a strip of few rows go down it first, since they read the same columns of a matrix."""
    match rows.body:
        case (Unrolled(vector=True) as columns,) if most_turns(rows.range.count) <= _FEW_ROWS:
            if walk.is_invariant(columns.range, [rows.var]):
                return walk.nested([columns, rows], columns.body)
    return rows


def _shares_places(loop: For, facts: Facts) -> bool:
    """Whether each row that it goes over is gathered from the same places, by a formula, as in resizing."""
    row = loop.body[-1] if loop.body else None
    if not isinstance(row, For) or not row.vector:
        return False
    if walk.contains(row.body, For, If) or any(stmt.adds for stmt in row.body):
        return False
    own, lanes = Own(loop), Varying(row)
    places = (load.indices[-1] for load in walk.loads(row.body) if load.indices and own.differs(load))
    shared = [place for place in places if lanes.varies(place) and not own.differs(place)]
    return any(op.name == "cast" for op in walk.find(shared, Op)) and _can_jam(loop, (row,), facts)


def _sums(stmt: Stmt, path: Block) -> Iterator[Block]:
    """The way to each innermost loop that only folds vectors, and would wait for its own results."""
    path = (*path, stmt)
    if isinstance(stmt, For) and not walk.contains(stmt.body, For):
        inside, folds = walk.statements(stmt.body), walk.find(stmt, Accumulate)
        is_plain = all(isinstance(each, Let | If | Assume | Check | Accumulate) for each in inside)
        is_cheap = all(reusing_loop(call, path) is not None for call in _calls(stmt))
        is_vector = any(isinstance(each, For) and each.vector for each in path)
        if is_plain and is_cheap and is_vector and folds and len(walk.changed(stmt.body)) == 1:
            yield path
    for body in walk.blocks(stmt):
        for inner in body:
            yield from _sums(inner, path)


def _calls(stmt: Stmt) -> list[Op]:
    """In a sum that is tiled, these become the entries of tables."""
    own = walk.varying((stmt,))
    return [op for op in walk.calls(stmt) if walk.mentions(op, own)]


def _sharing(path: Block, short: set[Var], facts: Facts) -> list[For]:
    """For each operand of the sum, vectors first, a loop that does not move it."""
    lane = next(stmt.var for stmt in path if isinstance(stmt, For) and stmt.vector)

    def jammable(are_short: bool) -> Iterator[For]:
        around = ((x, path[place + 1 :]) for place, x in enumerate(path[:-1]) if isinstance(x, For))
        return (x for x, inside in around if (x.var in short) == are_short and _can_jam(x, inside, facts))

    loops = sorted(reversed(list(jammable(False))), key=lambda loop: not loop.vector)
    operands: list[Expr] = [*walk.find(path[-1], Load), *_calls(path[-1])]
    loads = [load for load in operands if walk.mentions(load, walk.declared(path[-1:]))]
    subscripts = (index for load in walk.find(loads, Load) for index in load.indices)
    sliding = walk.variables([index for index in subscripts if walk.mentions(index, short)])
    chosen: list[For] = []
    for load in sorted(dict.fromkeys(loads), key=lambda load: not walk.mentions(load, [lane])):
        is_shared = any(not Own(loop).differs(load) for loop in chosen)
        # A second loop for a scalar's sake must be surely long, as one that a window slides along is.
        long = [x for x in loops if not chosen or walk.mentions(load, [lane]) or x.vector or x.var in sliding]
        if not is_shared and len(chosen) < 2:
            chosen += [loop for loop in long if not Own(loop).differs(load)][:1]
    if all(loop.vector for loop in chosen):  # as in the gradient of a filter's weights
        few = (x for x in jammable(True) if not x.vector and not all(map(Own(x).differs, loads)))
        chosen += islice(few, 1)
    if not chosen and walk.contains(path[-1], If):  # whose own terms `interleave_folds` cannot deal out
        chosen = [loop for loop in loops if loop.vector]
    return sorted(chosen, key=lambda loop: loop.vector)


def _can_jam(loop: For, inside: Block, facts: Facts) -> bool:
    """Whether its iterations can go in step through the statements `inside` it."""
    body, span, own = loop.body, loop.range, Own(loop)
    fewest = 2 * MOST_LANES if loop.vector else 8
    is_long = not span.limit and (a.as_int(span.count) or fewest) >= fewest
    if isinstance(loop, Tasks) or span.step != a.ONE or not is_long:
        return False
    if walk.changed(body) or walk.contains(body, Allocate, Item, Journal, While, InOrder, Sort):
        return False
    # A spare copy stores nothing, so it might check what it reads back in vain.
    if walk.contains(body, Check) and any(load.buffer in own.written for load in walk.loads(body)):
        return False
    steps = (*inside, *walk.find(inside[-1], If))
    controls = [x.operands() for x in (steps if loop.vector else filterfalse(is_border, inside))]
    # A test of a remainder or a quotient is no border: it may hold in few of a tile's iterations.
    tests = walk.find([x.condition for x in steps if isinstance(x, If)], Op)
    controls += (op.args for op in tests if op.name in ("mod", "floordiv"))
    return (
        len(list(walk.statements(body))) <= _MAX_STATEMENTS
        and not own.differs(controls)
        and all(is_independent(loop.var, (loop,), x, facts, sums_commute=True) for x in shared_writes(body))
    )
