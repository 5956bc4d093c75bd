"""Statements as C."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby, takewhile

from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import (
    Accumulate,
    Allocate,
    Append,
    Block,
    Check,
    Const,
    Declare,
    Expr,
    Fault,
    Fill,
    For,
    If,
    Journal,
    Let,
    Load,
    Op,
    Rewind,
    Set,
    Sort,
    Stmt,
    Store,
    UnknownNode,
    Var,
    While,
)
from ...._ir.polynomial import offset
from ...._ir.types import Type
from ..interrupts import work_of
from ..nodes import EachLane, Poll, Prefetch, PrefetchRow, SortLanes, Taps, Transposed, VectorLoop, Woven
from .expressions import LANE_TYPES, Expressions
from .lines import Lines

_CODES = {
    Fault.VALUE: "OW_VALUE_ERROR",
    Fault.INDEX: "OW_INDEX_ERROR",
    Fault.ZERO_DIVISION: "OW_ZERO_DIVISION",
    Fault.OVERFLOW: "OW_OVERFLOW",
    Fault.TYPE: "OW_TYPE_ERROR",
}


def _guard(stmt: Stmt) -> Expr:
    """A condition that the statement can share with its neighbours."""
    return stmt.when if isinstance(stmt, Check) and not stmt.when.type.lane_bits else a.TRUE


def _idle_lengths(body: object) -> set[Var]:
    """The variables that are only lengths of axes, and that no offset is multiplied by."""

    def printed(load: Expr) -> Expr | None:
        if not isinstance(load, Load):
            return None
        leading = len(list(takewhile(lambda index: index == a.ZERO, load.indices))) + 1
        return replace(load, shape=load.shape[leading:])

    lets = walk.find(body, Let)
    lengths = walk.variables([load.shape for load in walk.find(body, Load)]) & {let.var for let in lets}
    if not lengths:
        return lengths
    others = (walk.header(stmt) for stmt in walk.find(body, Stmt) if not isinstance(stmt, Let))
    return lengths - walk.variables(walk.rewrite((*others, *(let.value for let in lets)), printed))


class Statements:
    def __init__(self, c: Expressions, out: Lines) -> None:
        self.c, self.out = c, out
        self._idle: set[Var] = set()

    def prepare(self, body: object) -> None:
        """Declares what the statements of a function share."""
        self._idle |= _idle_lengths(body)
        if walk.contains(body, Poll, While):
            self.out.add("OW_POLLS;")
        if walk.contains(body, Journal, Rewind):
            self.out.add("OW_JOURNAL(ow_journal_);")

    def block(self, block: Block) -> None:
        for guard, run in groupby(block, key=_guard):
            group = tuple(run)
            if guard != a.TRUE and len(group) > 1:
                group = (If(guard, tuple(replace(check, when=a.TRUE) for check in walk.find(group, Check))),)
            for stmt in group:
                self.statement(stmt)

    def statement(self, stmt: Stmt) -> None:
        c, out = self.c, self.out
        match stmt:
            case Let(var, value):
                out.add(f"const {c.type(var)} {c(var)}{' OW_UNUSED' * (var in self._idle)} = {c(value)};")
            case Declare(var, value):
                out.add(f"{c.type(var)} {c(var)} = {c(value)};")
            case Set(var, value):
                out.add(f"{c(var)} = {c(value)};")
            case Accumulate(var, "add" | "mul" as fold, value) if var.type.registers == 1:
                out.add(f"{c(var)} {'+' if fold == 'add' else '*'}= {c(value)};")
            case Accumulate():
                self.block(a.assignments(stmt))
            case Store(target, value, adds):
                out.add(c.store(target, value, adds))
            case Woven(stores):
                out.add(c.woven(walk.find(stores, Store)))
            case Check():
                out.add(self._check(stmt))
            case If(condition, (), otherwise) if otherwise:
                self.statement(If(a.negate(condition), otherwise))
            case If(condition, then, otherwise):
                self.nested("" if condition == a.TRUE and not otherwise else f"if ({c(condition)})", then)
                if otherwise:
                    self.nested("else", otherwise)
            case Transposed(var, span, (Store() as copy,)):
                out.add(c.transposed(copy, var, span))
            case For():
                self.nested(self._header(stmt), stmt.body)
            case While(running, body):
                self.nested(f"while ({c(running)})", (Poll(work_of(body)), *body))
            case Poll(work):
                out.add(f"OW_POLL({c(work)});")
            case SortLanes(order, keys, count):
                arrays = f"{c.scope.of(order)}, {c.scope.of(keys)}"
                out.add(f"ow_vsort_{keys.dtype}({arrays}, {c(count)}, {c(stmt.lanes)});")
            case Sort(order, keys, count):
                out.add(f"ow_sort_{keys.dtype}({c.scope.of(order)}, {c.scope.of(keys)}, {c(count)});")
            case Append(output, shape):
                is_whole = len(shape) == 1 and shape[0].type is Type.SIZES
                lengths = f"(const int64_t[]){{{', '.join(map(c, shape)) or 0}}}"
                item = (
                    f"{c(shape[0])}.length, {c(shape[0])}.items" if is_whole else f"{len(shape)}, {lengths}"
                )
                out.add(f"OW_TRY(ow_add_item(ow_call_, &ow_list_{c.scope.of(output)}, {item}));")
            case VectorLoop(var, lanes, span, bits, body, peeled, running):
                macro = "OW_PEELED_LOOP" if peeled else "OW_VECTOR_LOOP"
                opening = (
                    f"{macro}({LANE_TYPES[bits]}, {c(var)}, {c(lanes)}, {c(span.start)}, {c(span.count)},"
                )
                with out.block(opening, "});"):
                    out.add(*[f"if ({c(a.negate(running))}) break;"] * (running != a.TRUE))
                    self.block(body)
            case EachLane(bits, body):
                self.nested(f"OW_EACH_LANE(float{bits})", body)
            case Prefetch(place, distance):
                name, array = "row" if isinstance(stmt, PrefetchRow) else "ahead", c.scope.of(place.buffer)
                out.add(
                    f"ow_fetch_{name}(OW_LOOSE({array}, {c(offset(place))}), {c(distance)}, sizeof *{array});"
                )
            case Allocate(buffer, size):
                out.add(f"OW_SCRATCH(ow_{c.dtype(buffer)}, {c.scope.of(buffer)}, {c(size)});")
            case Fill(first, count):
                name = c.scope.of(first.buffer)
                is_index = first.buffer.dtype == "index"
                data, width = (
                    (f"{name}.data", f"{name}.wide ? 8 : 4") if is_index else (name, f"sizeof *{name}")
                )
                out.add(f"ow_zero({data}, {c(offset(first))}, {c(count)}, {width});")
            case Journal(target, top):
                element = f"&{c.place(target)}, sizeof *{c.scope.of(target.buffer)}"
                out.add(f"OW_TRY(ow_journal_note(&ow_journal_, {c(top)}++, {element}));")
            case Rewind(top, to):
                out.add(f"ow_journal_rewind(&ow_journal_, {c(top)}, {c(to)});", f"{c(top)} = {c(to)};")
            case _:
                raise UnknownNode(stmt)

    def nested(self, opening: str, body: Block, closing: str = "}") -> None:
        with self.out.block(opening, closing):
            self.block(body)

    def _check(self, check: Check) -> str:
        c, failure = self.c, f"{_CODES[check.fault]}, {self.c.message(check.message)}"
        if bits := check.condition.type.lane_bits:
            return (
                f"OW_CHECK_LANES(float{bits}, {c(a.both(check.when, a.negate(check.condition)))}, {failure});"
            )
        if isinstance(check.condition, Op) and check.condition.name == "fits":
            line = f"OW_CHECK_FITS({c.exactly(check.condition.args[0])});"
        else:
            line = f"OW_CHECK({c(check.condition)}, {failure});"
        return line if check.when == a.TRUE else f"if ({c(check.when)}) {line}"

    def _header(self, loop: For) -> str:
        c, span, var = self.c, loop.range, self.c(loop.var)
        counter = f"{c.type(loop.var)} {var}"
        if isinstance(loop, Taps) and (window := loop.window) and window.limit:
            parts = (loop.var, window.start, loop.slope, loop.lanes, window.count, window.limit, window.step)
            skipped = f"({var} = {c.call('ow_next_tap', *parts)})"
            return f"for ({counter} = 0; {skipped} < {c(span.count, 4)}; {var}++)"
        test = walk.exit_test(loop)
        going = f" && {c(test, 3)}" if test else ""
        is_steady = isinstance(span.count, Const | Var) and span.count not in walk.assigned(loop.body)
        if span == a.upto(span.count) and is_steady:
            return f"for ({counter} = 0; {var} < {c(span.count)}{going}; {var}++)"
        left = f"ow_{var}_left"
        step = f"{var}++" if span.step == a.ONE else f"{var} += {c(span.step)}"
        unused = "" if walk.mentions(loop.body, [loop.var]) else " OW_UNUSED"
        start = f"{counter}{unused} = {c(a.first_of(span))}, {left} = {c(a.count_of(span))}"
        return f"for ({start}; {left} > 0{going}; {step}, {left}--)"
