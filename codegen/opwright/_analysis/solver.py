"""Decides whether conditions on sizes can all hold.

Comparisons become rows for Fourier–Motzkin elimination. An operation other than +, - and * is an unknown with
an axiom, and a disjunction is taken case by case. Sizes are taken not to overflow, which a kernel checks
first.

isl would decide the affine part exactly, but it has no product of two unknowns, which every symbolic stride
is.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Const, Expr, Field, Op, Var
from .._ir.parser import formula
from .._ir.polynomial import Polynomial
from .._ir.types import Type
from .elimination import Elimination, Row

# What holds of `r`, the result of each operation on `x`, `y`, `z` and `w`.
_AXIOMS = {
    "min": "r <= x and r <= y and (x <= r or y <= r)",
    "max": "x <= r and y <= r and (r <= x or r <= y)",
    "abs": "x <= r and -x <= r and (r <= x or r <= -x)",
    "select": "x and r == y or not x and r == z",
    "floordiv": "0 < y and r * y <= x < r * y + y or y < 0 and r * y + y < x <= r * y or y == 0",
    "mod": "0 < y and 0 <= r < y and r == x - x // y * y or y < 0 and y < r <= 0 and r == x - x // y * y"
    " or y == 0",
    "length": "0 <= r",
    **{f"lanes{bits}": f"1 <= r <= {512 // bits}" for bits in (8, 16, 32, 64)},
    "range_count": "0 <= r and (r <= 0 or 0 < z and x + (r - 1) * z < y or z < 0 and y < x + (r - 1) * z)",
    "window_first": "0 <= r and x <= r and (x < 0 or r <= x)",
    "window_count": "0 <= r and (r <= 0 or r <= y and window_first(x, w) + (r - 1) * w < z"
    " and window_first(x, w) + (r - 1) * w <= x + (y - 1) * w)",
}


@dataclass(frozen=True, order=True)
class Effort:
    """How many steps from the question a fact may lie, and how many eliminations the answer may take."""

    reach: int
    eliminations: int


# A question whose answer is no takes all the effort, so only the verifier, which expects a yes, is thorough.
GLANCE, USUAL, PATIENT, THOROUGH = Effort(1, 1), Effort(3, 20), Effort(4, 150), Effort(8, 600)
_ATTEMPTS = (GLANCE, Effort(2, 1), USUAL, PATIENT, THOROUGH)


@dataclass(frozen=True, eq=False)
class _Formula:
    """A conjunction of polynomials that are at least zero, other tests, and choices among conditions."""

    naturals: tuple[Polynomial, ...] = ()
    tests: tuple[Expr, ...] = ()
    choices: tuple[tuple[Expr, ...], ...] = ()


def _alternatives(condition: Expr) -> list[Expr]:
    match condition:
        case Op("or", args):
            return [part for arg in args for part in _alternatives(arg)]
        case Op("not", (Op("and", args),)):
            return [part for arg in args for part in _alternatives(a.negate(arg))]
        case Op("not", (Op("eq", (x, y)),)) if x.type is Type.SIZE:
            return [a.apply("lt", x, y), a.apply("lt", y, x)]
        case Op("not", (Op("within", (index, length)),)):
            return [a.apply("lt", index, a.ZERO), a.apply("le", length, index)]
    return [condition]


def _naturals(test: Expr) -> list[Expr] | None:
    """Sizes that are all at least zero exactly when the test holds."""
    match test:
        case Const(value):
            return [] if value else [a.size(-1)]
        case Op("not", (Op("lt" | "le" as name, (x, y)),)) if x.type is Type.SIZE:
            return _naturals(a.apply("le" if name == "lt" else "lt", y, x))
        case Op("lt", (x, y)) if x.type is Type.SIZE:
            return [a.sub(a.sub(y, x), a.ONE)]
        case Op("le", (x, y)) if x.type is Type.SIZE:
            return [a.sub(y, x)]
        case Op("eq", (x, y)) if x.type is Type.SIZE:
            return [a.sub(y, x), a.sub(x, y)]
        case Op("within", (index, length)):
            return [index, a.sub(a.sub(length, index), a.ONE)]
    return None


@lru_cache(maxsize=2**14)
def _normal_form(condition: Expr) -> _Formula:
    naturals: list[Polynomial] = []
    tests, choices = [], []
    for part in a.conjuncts(condition):
        if len(options := _alternatives(part)) > 1:
            choices.append(tuple(options))
        elif (sizes := _naturals(part)) is not None:
            naturals += map(Polynomial.of, sizes)
        else:
            tests.append(part)
    return _Formula(tuple(naturals), tuple(tests), tuple(choices))


@lru_cache(maxsize=2**14)
def _axiom(atom: Expr) -> Expr:
    match atom:
        case Field(what=what) if what != "rank":
            return a.apply("le", a.ZERO, atom)
        case Op("cast", (Op(type=Type.BOOL),)):
            return formula("0 <= r <= 1", r=atom)
        case Op(name, args) if name in _AXIOMS:
            return formula(_AXIOMS[name], r=atom, **dict(zip("xyzw", args, strict=False)))
    return a.TRUE


@lru_cache(maxsize=2**14)
def _unknowns(condition: Expr) -> tuple[Expr, ...]:
    found = _normal_form(condition)
    atoms = [atom for natural in found.naturals for monomial in natural.terms for atom in monomial]
    atoms += [test.args[0] if isinstance(test, Op) and test.name == "not" else test for test in found.tests]
    atoms += [atom for choice in found.choices for option in choice for atom in _unknowns(option)]
    return tuple(dict.fromkeys(atoms))


@lru_cache(maxsize=2**14)
def _parts(condition: Expr) -> list[tuple[Expr, tuple[Expr, ...]]]:
    return [(part, _unknowns(part)) for part in a.conjuncts(condition)]


@lru_cache(maxsize=2**12)
def is_impossible(question: Expr, facts: tuple[Expr, ...], effort: Effort = USUAL) -> bool:
    """Whether the question cannot hold along with the facts."""
    parts = [pair for fact in facts for pair in _parts(fact)]
    if any(part == a.FALSE for part, _ in parts):
        return True
    # A fact bounds the newest of its unknowns. Most questions need no others, and those are far fewer.
    age = {
        unknown: place for place, unknown in enumerate(dict.fromkeys(u for _, each in parts for u in each))
    }
    bounds = ((part, [max(unknowns, key=age.__getitem__)]) for part, unknowns in parts if unknowns)
    # A fact about `max(n, 0)` says something of `n` too, but that is seldom needed.
    mentions = (
        (part, (*each, *walk.find(each, Var)) if effort is THOROUGH else each) for part, each in parts
    )
    first = [GLANCE] if effort is GLANCE else [GLANCE, USUAL, Effort(5, USUAL.eliminations)]
    then = [attempt for attempt in _ATTEMPTS if attempt <= effort]
    return _is_refuted_nearby(question, bounds, first) or _is_refuted_nearby(question, mentions, then)


def _is_refuted_nearby(
    question: Expr, facts: Iterable[tuple[Expr, Iterable[Expr]]], attempts: list[Effort]
) -> bool:
    """Each fact comes with the unknowns that lead to it. The nearest are tried first."""
    about: dict[Expr, list[Expr]] = {}
    for fact, unknowns in facts:
        for unknown in unknowns:
            about.setdefault(unknown, []).append(fact)
    near = dict.fromkeys(part for part, _ in _parts(question))
    seen: set[Expr] = set()
    for reach in range(1, attempts[-1].reach + 1):
        reached = [unknown for part in near for unknown in _unknowns(part) if unknown not in seen]
        seen.update(reached)
        for unknown in reached:
            near |= dict.fromkeys((*(part for part, _ in _parts(_axiom(unknown))), *about.get(unknown, ())))
        if any(_refutes(tuple(near), each.eliminations) for each in attempts if each.reach == reach):
            return True
    return False


@lru_cache(maxsize=2**12)
def _refutes(conditions: tuple[Expr, ...], effort: int) -> bool:
    return _Search(effort).refutes(list(conditions))


def _is_denied(condition: Expr, held: set[Expr]) -> bool:
    """Whether logic alone rules it out, which takes no elimination."""
    return any(
        a.negate(part) in held
        or (len(options := _alternatives(part)) > 1 and all(_is_denied(option, held) for option in options))
        for part in a.conjuncts(condition)
    )


class _Search:
    """A depth-first search of the cases, which first makes every choice that has only one possible side."""

    def __init__(self, effort: int) -> None:
        self._effort = effort
        self._numbers: dict[Expr, int] = {}
        self._rows: dict[Expr, list[Row]] = {}
        self._signs: list[tuple[Expr, ...]] = []

    def refutes(self, conditions: list[Expr], made: frozenset[object] = frozenset()) -> bool:
        if self._is_contradictory(conditions):
            return True
        choices = [choice for condition in conditions for choice in _normal_form(condition).choices]
        held, waiting = set(conditions), []
        # Many choices turn on the same test, such as the sign of a divisor.
        is_ruled_out = cache(lambda test: self._is_contradictory([*conditions, test]))
        undecided = {
            choice: [option for option in choice if not _is_denied(option, held)]
            for choice in (*choices, *self._signs)
            if choice not in made and held.isdisjoint(choice)
        }
        for choice, possible in sorted(undecided.items(), key=lambda pair: len(pair[1]) > 1):
            if len(possible) > 1:
                possible = [x for x in possible if not is_ruled_out(next(iter(a.conjuncts(x)), a.TRUE))]
            if not possible or self._effort <= 0:
                return not possible
            if len(possible) == 1:
                conditions, made = [*conditions, *a.conjuncts(possible[0])], made | {choice}
                if self._is_contradictory(conditions):
                    return True
            else:
                waiting.append((choice, possible))
        if len(set(conditions)) > len(held):
            return self.refutes(conditions, made)
        if not waiting:
            return False
        choice, possible = waiting[0]
        return all(self.refutes([*conditions, *a.conjuncts(option)], made | {choice}) for option in possible)

    def _is_contradictory(self, conditions: list[Expr]) -> bool:
        tests = {test for condition in conditions for test in _normal_form(condition).tests}
        if any(a.negate(test) in tests for test in tests):
            return True
        if self._effort <= 0:
            return False
        self._effort -= 1
        elimination = Elimination([row for condition in conditions for row in self._rows_of(condition)])
        if elimination.finds_contradiction():
            return True
        atoms = list(self._numbers)
        for row in elimination.undecided:
            terms = (
                a.product((a.size(c), *(atoms[number] for number in numbers))) for numbers, c in row.items()
            )
            slope = sum(map(Polynomial.of, terms), Polynomial({})).expr()
            self._signs.append((a.apply("le", a.ZERO, slope), a.apply("lt", slope, a.ZERO)))
        return False

    def _rows_of(self, condition: Expr) -> list[Row]:
        def number(atom: Expr) -> int:
            return self._numbers.setdefault(atom, len(self._numbers))

        if condition not in self._rows:
            self._rows[condition] = [
                {tuple(sorted(map(number, monomial))): c for monomial, c in natural.terms.items()}
                for natural in _normal_form(condition).naturals
            ]
        return self._rows[condition]
