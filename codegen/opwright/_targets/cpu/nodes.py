"""The CPU target's own statements: vector loops, tasks for threads, and calls of the window library."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import LANE, Block, Buffer, Expr, Fold, For, If, Let, Load, Op, Range, Sort, Stmt, Var
from ..._ir.types import Type

# Those of the widest vector. A loop that is cut at multiples of it leaves each iteration the same neighbours.
MOST_LANES = 16


def lane_count(lane_bits: int) -> Expr:
    return Op(f"lanes{lane_bits}", (), Type.SIZE)


@dataclass(frozen=True)
class VectorLoop(Stmt):
    """Runs `body` on a vector of the range's values at a time: `lanes` of them, from `var` on.

    One that is `peeled` has a second copy of its body for the last vector. It ends early once it is not
    `running`.
    """

    var: Var
    lanes: Var
    range: Range
    lane_bits: int
    body: Block
    peeled: bool = True
    running: Expr = a.TRUE

    def binds(self) -> tuple[Var, ...]:
        return self.var, self.lanes

    def ranges(self) -> tuple[tuple[Expr, Range], ...]:
        last = a.sub(a.add(self.var, self.lanes), a.ONE)
        counts = Range(a.ONE, lane_count(self.lane_bits), a.ONE)
        return (self.var, self.range), (last, self.range), (self.lanes, counts)

    def witness(self, outer: Expr) -> Expr:
        return a.apply("lt", LANE, self.lanes)

    def operands(self) -> tuple[object, ...]:
        return self.range, self.running


@dataclass(frozen=True)
class EachLane(Stmt):
    """Runs `body` for each value of `vector.lane`, in order."""

    lane_bits: int
    body: Block

    def witness(self, outer: Expr) -> Expr:
        return a.TRUE  # no other lane answers for this one

    def operands(self) -> tuple[object, ...]:
        return ()


@dataclass(frozen=True)
class InOrder(Stmt):
    """The end of a vector loop's body, which seldom has an effect. Where it would, the lanes take turns."""

    body: Block

    def operands(self) -> tuple[object, ...]:
        return ()


@dataclass(frozen=True)
class Woven(Stmt):
    """Stores of vectors whose lanes take turns in memory and leave no gap, as the colours of pixels do."""

    stores: Block

    def operands(self) -> tuple[object, ...]:
        return ()


@dataclass(frozen=True)
class SortLanes(Sort):
    """A sort for each of the `lanes`, whose arrays have a last axis for them. It is quadratic."""

    lanes: Expr


class Tasks(For):
    """A loop whose iterations are meant for threads, and are too few for the lanes of a vector."""


class Most(Let):
    """In a vector loop, the greatest of the lanes' values."""


class Repair(If):
    """Works out again a result that has seldom gone wrong. It may as well run where the condition fails."""


class Outlined(If):
    """Statements that always run, in a function of their own."""


class Transposed(For):
    """A loop that copies a row of an array for each lane, to or from whole vectors."""


@dataclass(frozen=True)
class Unrolled(For):
    """A loop of which `copies` iterations at a time, or as many vectors, are to share the loops inside it."""

    copies: int = 1


@dataclass(frozen=True)
class Taps(For):
    """A loop that counts through a `window` which lies `slope` further on in each of the `lanes`.

    It may skip the taps that lie outside the limit in all of them.
    """

    window: Range | None = None
    slope: Expr = a.ZERO
    lanes: Expr = a.ONE

    def operands(self) -> tuple[object, ...]:
        return self.range, self.window, self.slope, self.lanes


@dataclass(frozen=True)
class Poll(Stmt):
    """Fails the call if its caller has been interrupted. About `work` iterations lie between two polls."""

    work: Expr

    def operands(self) -> tuple[object, ...]:
        return (self.work,)


@dataclass(frozen=True)
class Prefetch(Stmt):
    """A hint that the element `distance` on from `place` will soon be written. It touches no memory."""

    place: Load
    distance: Expr

    def operands(self) -> tuple[object, ...]:
        return self.place.shape, self.place.indices, self.distance


class PrefetchRow(Prefetch):
    """The same for the first few of the `distance` elements from `place` on."""


@dataclass(frozen=True)
class Tile:
    """A task's part of a loop of `extent` iterations: `count` from `first` on, in whole `grain`s.

    The last part also takes what is left over.
    """

    first: Var
    count: Var
    extent: Expr
    grain: int = 1

    def ranges(self) -> tuple[tuple[Expr, Range], ...]:
        last = a.sub(a.add(self.first, self.count), a.ONE)
        return (self.first, a.upto(self.extent)), (last, a.upto(self.extent))


@dataclass(frozen=True)
class Sum:
    """The first `count` elements of `buffer`, which different parts of these `tiles` may all add to."""

    buffer: Buffer
    count: Expr
    tiles: tuple[int, ...]


@dataclass(frozen=True)
class Parallel(Stmt):
    """Runs `body` on threads, once for each combination of tiles. `work` estimates the whole time.

    Tiles that share `sums` are cut into at most `blocks`, by the sizes alone. Each but the first adds to
    copies, which then join the sums in order. So the bits do not depend on the number of threads.
    """

    tiles: tuple[Tile, ...]
    work: Expr
    body: Block
    sums: tuple[Sum, ...] = ()
    blocks: Expr = a.ONE

    def binds(self) -> tuple[Var, ...]:
        return tuple(var for tile in self.tiles for var in (tile.first, tile.count))

    def ranges(self) -> tuple[tuple[Expr, Range], ...]:
        return tuple(pair for tile in self.tiles for pair in tile.ranges())

    def operands(self) -> tuple[object, ...]:
        return self.work, self.sums, self.blocks, *(tile.extent for tile in self.tiles)


@dataclass(frozen=True)
class Strip:
    """A part of a loop of `extent` iterations: `count` from `first` on, in whole `grain`s."""

    first: Var
    count: Var
    extent: Expr
    grain: Expr


@dataclass(frozen=True)
class Reach:
    """On an axis of `length`, iteration k of a strip's `loop` reads within `span` of `first + k * slope`."""

    length: Expr
    first: Expr
    span: Expr
    slope: Expr = a.ZERO
    loop: int = 0

    @staticmethod
    def whole(length: Expr) -> Reach:
        return Reach(length, a.ZERO, length)


@dataclass(frozen=True)
class Piece:
    """`buffer` has what a strip reaches of the input `owner`: in that input's own memory, or else gathered.

    Its leading axes have strides of `pitches`, and the others are row-major.
    """

    buffer: Buffer
    owner: Buffer
    pitches: tuple[Var, ...]
    axes: tuple[Reach, ...]


@dataclass(frozen=True)
class Strips(Stmt):
    """Runs `body` on one strip of its `loops` after another. With nothing to gather, there is only one."""

    loops: tuple[Strip, ...]
    pieces: tuple[Piece, ...]
    body: Block

    def binds(self) -> tuple[Var | Buffer, ...]:
        counters = (var for loop in self.loops for var in (loop.first, loop.count))
        pitches = (pitch for piece in self.pieces for pitch in piece.pitches)
        return *counters, *pitches, *(piece.buffer for piece in self.pieces)

    def ranges(self) -> tuple[tuple[Expr, Range], ...]:
        return tuple(pair for x in self.loops for pair in Tile(x.first, x.count, x.extent).ranges())

    def operands(self) -> tuple[object, ...]:
        return *(loop.extent for loop in self.loops), *((piece.owner, piece.axes) for piece in self.pieces)


@dataclass(frozen=True)
class Axis:
    """Position `var`, one of `count`, has the window `taps` on an axis of `length`.

    Where the windows start at `offset + var * stride` and have one size, `stride` is set.
    """

    var: Var
    count: Expr
    length: Expr
    taps: Range
    offset: Expr = a.ZERO
    stride: Expr | None = None


@dataclass(frozen=True)
class Box:
    """The positions that the window library hands over at once: a tile of the planes, and one of each axis.

    It holds their `values`, with strides of `pitches`, and for an argmax the winners' `positions` in their
    plane.
    """

    tiles: tuple[Tile, ...]
    pitches: tuple[Var, ...]
    values: Buffer
    positions: Buffer | None = None


@dataclass(frozen=True)
class Slide(Stmt):
    """A call of the window library, on `array` seen as [planes, *axes, inner].

    A fold gives each position the reduction of its window; "scatter" adds each position's value to its
    window. The values go straight to or from the `direct` buffers, and then `body`, if any, puts a box's
    divisors into the box. Otherwise `body` takes or gives a box of values. A direct scatter may be one that
    `zeroes` the array. `mapping` puts a function of each element in the tile `mapped` into the box, to be
    folded in its place. With an `owner`, which may be strided, `array` is what the library finds of that.
    """

    fold: Fold | Literal["scatter"]
    array: Buffer
    axes: tuple[Axis, ...]
    inner: Expr
    box: Box
    mapped: Tile
    split: Literal["none", "planes", "all"]
    body: Block
    mapping: Block
    direct: tuple[Buffer, ...] = ()
    zeroes: bool = False
    owner: Buffer | None = None

    @property
    def planes(self) -> Expr:
        return self.box.tiles[0].extent

    @property
    def adds(self) -> bool:  # type: ignore[override]
        return self.fold == "scatter"

    @property
    def routine(self) -> str:
        """The library's name for it, before the lanes' type."""
        return "scatter" if self.adds else f"slide_{'arg' * bool(self.box.positions)}{self.fold}"

    def binds(self) -> tuple[Var | Buffer, ...]:
        tiles = (var for tile in (*self.box.tiles, self.mapped) for var in (tile.first, tile.count))
        buffers = (*walk.find(self.box, Buffer), *[self.array] * bool(self.owner))
        return *tiles, *self.box.pitches, *(axis.var for axis in self.axes), *buffers

    def ranges(self) -> tuple[tuple[Expr, Range], ...]:
        return tuple(pair for tile in (*self.box.tiles, self.mapped) for pair in tile.ranges())

    def writes(self) -> tuple[Buffer, ...]:
        return (self.array,) if self.adds else self.direct

    def operands(self) -> tuple[object, ...]:
        axes = (walk.substitute(axis, {axis.var: a.ZERO}) for axis in self.axes)
        return self.owner or self.array, self.direct, self.planes, self.inner, self.mapped.extent, *axes


NODES = (
    VectorLoop,
    EachLane,
    InOrder,
    Woven,
    SortLanes,
    Tasks,
    Outlined,
    Repair,
    Transposed,
    Unrolled,
    Taps,
    Poll,
    Prefetch,
    PrefetchRow,
    Tile,
    Sum,
    Parallel,
    Strip,
    Reach,
    Piece,
    Strips,
    Axis,
    Box,
    Slide,
)
