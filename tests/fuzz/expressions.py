"""Random well-typed expressions.

The C may reorder a sum and has its own `exp`, so a computed float can differ from the reference's in its last
bits. Whatever jumps, such as a comparison or `floor`, is therefore given only floats that are exact.
"""

import itertools
from dataclasses import dataclass, field, replace
from random import Random


@dataclass(frozen=True)
class Scope:
    """What an expression may use. `axes` has each loop variable with the length that it stays below."""

    rng: Random
    integral: bool
    tensors: dict[str, tuple[str, ...]]
    axes: tuple[tuple[str, str], ...] = ()
    integers: tuple[str, ...] = ("k", "s")
    values: tuple[str, ...] = ()
    # The share of subscripts that are anything but a plain loop variable.
    irregular: float = 0.3
    numbers: itertools.count = field(default_factory=itertools.count)

    def one_of(self, *options):
        option = self.rng.choice(options)
        return option() if callable(option) else option

    def fresh(self, stem):
        return f"{stem}{next(self.numbers)}"

    def adding(self, **more):
        return replace(self, **{key: (*getattr(self, key), item) for key, item in more.items()})

    def loop(self):
        """A `for` clause over part of an axis, and the scope inside it."""
        name, length = self.fresh("i"), self.one_of("A", "B", "B")
        iterable = self.one_of(
            f"range({length})",
            f"range({length})",
            f"range({length} - 1, -1, -1)",
            f"range(1, {length}, 2)",
            lambda: f"range({self.subscript(length)})",
            lambda: f"window({self.integer(1)}, {self.one_of(2, 3, 'k')}, {length})",
            lambda: f"window({self.subscript(length)} - 2, 3, {length}, {self.one_of(2, 'abs(s) + 1')})",
        )
        return f"for {name} in {iterable}", self.adding(axes=(name, length))

    def subscript(self, length):
        names = [name for name, bound in self.axes if bound == length]
        inside = (
            lambda: f"({self.integer(1)}) % {length}",
            lambda: f"min(max({self.integer(1)}, 0), {length} - 1)",
            lambda: f"ids[{self.subscript('A')}] % {length}" if length == "B" else "0",
        )
        if not names:
            return self.one_of(*inside, "0", f"{length} - 1")
        name = self.one_of(names[-1], *names)
        if self.rng.random() >= self.irregular:
            return name
        if self.rng.random() < 0.02:
            return f"{name} + k"  # often outside, which must raise
        return self.one_of(*inside, f"{length} - 1 - {name}", f"{name} // 2", f"max({name} - 1, 0)")

    def element(self, names=("x", "x", "y")):
        name = self.rng.choice(names)
        return f"{name}[{', '.join(self.subscript(length) for length in self.tensors[name])}]"

    def integer(self, depth):
        names = [name for name, _ in self.axes]
        if depth == 0:
            return self.one_of(*names, *names, *self.integers, "B", str(self.rng.randint(-3, 5)))

        def part():
            return self.integer(self.rng.randrange(depth))

        return self.one_of(
            part,
            lambda: f"({part()} {self.one_of('+', '-', '*')} {part()})",
            lambda: f"({part()} * {self.one_of(2, -1, 's')} - {part()})",
            lambda: f"(({part()} - 4) {self.one_of('//', '%')} {self.one_of(2, 3, -2, -3, 's')})",
            lambda: f"{self.one_of('min', 'max')}({part()}, {part()})",
            lambda: f"({part()} if {self.condition(depth - 1)} else {part()})",
            lambda: f"len(window({part()}, 3, B))",
        )

    def exact(self):
        element = self.element()
        return self.one_of(element, element, f"abs({element})", f"(-{element})")

    def condition(self, depth):
        compare = self.one_of("<", "<=", ">", ">=", "==", "!=")
        if depth == 0:
            return self.one_of(
                lambda: f"{self.exact()} {self.one_of('<', '>', '>=')} {self.one_of(0, 1, self.exact)}",
                lambda: f"{self.integer(0)} {compare} {self.integer(0)}",
                "flag",
            )
        return self.one_of(
            lambda: self.condition(0),
            lambda: f"{self.integer(depth)} {compare} {self.integer(0)}",
            lambda: f"0 <= {self.integer(depth)} < B",
            lambda: f"not ({self.condition(depth - 1)})",
            lambda: f"({self.condition(depth - 1)} {self.one_of('and', 'or')} {self.condition(depth - 1)})",
        )

    def value(self, depth):
        """A number of the element type."""
        if depth == 0:
            return self.one_of(
                self.element, self.element, lambda: self.element(list(self.tensors)), *self.values
            )

        def part():
            return self.value(self.rng.randrange(depth))

        shared = (
            lambda: f"({part()} {self.one_of('+', '-', '*')} {part()})",
            lambda: f"({part()} {self.one_of('+', '*')} {self.one_of(2, self.integer(0) + ' % 3')})",
            lambda: f"{self.one_of('min', 'max')}({part()}, {part()})",
            lambda: f"({part()} if {self.condition(1)} else {part()})",
            lambda: self.reduction(depth - 1),
        )
        if self.integral:
            divisor = self.one_of(3, -2, "s", lambda: f"({self.element()} % 5 - 7)")
            return self.one_of(*shared, lambda: f"({part()} {self.one_of('//', '%')} {divisor})")
        return self.one_of(*shared, lambda: self.smooth(part()), lambda: self.smooth(part()), self.jumping)

    def smooth(self, value):
        return self.one_of(
            f"tanh({value})",
            f"exp(-abs({value}))",
            f"(f * {value})",
            f"({value} ** 2)",
            f"sqrt({value} ** 2 + 1)",
            f"log1p({value} ** 2)",
            f"(1 / (1 + exp(-{value})))",
            lambda: f"({value} / {self.element()})",
            lambda: f"{self.one_of('sin', 'cos', 'erf')}(tanh({value}))",
        )

    def jumping(self):
        return self.one_of(
            lambda: f"({self.exact()} {self.one_of('//', '%')} {self.one_of(0.75, -0.75)})",
            lambda: f"float({self.one_of('floor', 'ceil', 'round', 'int')}({self.exact()} * 2))",
            lambda: f"exp({self.exact()})",
        )

    def clauses(self):
        clause, inner = self.loop()
        if len(self.axes) < 2 and self.rng.random() < 0.2:
            more, inner = inner.loop()
            clause += f" {more}"
        return clause + (f" if {inner.condition(1)}" if self.rng.random() < 0.3 else ""), inner

    def reduction(self, depth):
        if len(self.axes) > 2:
            return self.value(0)
        clauses, inner = self.clauses()
        kind = self.one_of("sum", "sum", "sum", "max", "min", "prod", "argmax")
        if kind == "argmax":
            pick = f"argmax(({inner.exact()}, {inner.axes[-1][0]}) {clauses})"
            return f"({pick}[1] * {self.element()})"
        term = inner.value(depth)
        if kind == "prod" and not self.integral:
            term = f"(1 + tanh({term}) / 4)"
        result = f"{kind}({term} {clauses})"
        # An empty one would make the gradient NaN, and leave nothing to check.
        other = f"{kind}({result}, {self.element()})"
        return other if kind in ("max", "min") else result
