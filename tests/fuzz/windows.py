"""Random operators over sliding windows, in the forms that the passes look for and just beside them."""

from dataclasses import dataclass
from random import Random


@dataclass
class Geometry:
    """`style` is how the cells are written: a `window`, a clipped `range`, or taps from the start."""

    rng: Random
    rank: int
    channels_last: bool
    style: str
    dilated: bool

    def at(self, spatial):
        return ", ".join(["n", *spatial, "c"] if self.channels_last else ["n", "c", *spatial])

    def names(self, stem):
        return [f"{stem}{axis}" for axis in range(self.rank)]

    def shape(self, stem):
        return self.at(self.names(stem)).replace("n", "N").replace("c", "C")

    def start(self, axis):
        return f"i{axis} * S[{axis}] - P[{axis}]"

    def step(self, axis):
        return f"D[{axis}]" if self.dilated else "1"

    def cell(self, axis):
        return f"({self.start(axis)} + j{axis} * {self.step(axis)})" if self.style == "taps" else f"j{axis}"

    def cells(self):
        return [self.cell(axis) for axis in range(self.rank)]

    def clauses(self, axis):
        start, size, limit = self.start(axis), f"K[{axis}]", f"L{axis}"
        if self.style == "taps":
            return [f"for j{axis} in range({size})", f"if 0 <= {self.cell(axis)} < {limit}"]
        if self.style == "unpadded":
            return [f"for j{axis} in range({start}, {start} + {size})"]
        if self.style == "range":
            return [f"for j{axis} in range(max({start}, 0), min({start} + {size}, {limit}))"]
        return [f"for j{axis} in window({start}, {size}, {limit}{f', D[{axis}]' * self.dilated})"]

    def all_clauses(self):
        axes = range(self.rank) if self.rng.random() < 0.85 else reversed(range(self.rank))
        return [clause for axis in axes for clause in self.clauses(axis)]

    def flat(self):
        position = self.cell(0)
        for axis in range(1, self.rank):
            position = f"({position}) * L{axis} + {self.cell(axis)}"
        return position

    def tap(self):
        """A number that depends on the place in the window on every axis, so is not separable."""
        return " + ".join(
            f"{axis + 1} * ({self.cell(axis)} - ({self.start(axis)}))" for axis in range(self.rank)
        )

    def infer_meta(self):
        lines = [
            f"{self.shape('L')} = x.shape",
            'assert w.shape == (C,), "w must have a value for each channel"',
        ]
        lines.append(f'assert len(K) == len(S) == len(P) == len(D) == {self.rank}, "wrong length"')
        for axis in range(self.rank):
            reach = f"(K[{axis}] - 1) * {self.step(axis)} + 1"
            room = f"L{axis} + 2 * P[{axis}] - ({reach}) + (S[{axis}] - 1 if up else 0)"
            lines += [
                f'assert min(K[{axis}], S[{axis}], D[{axis}]) >= 1 and P[{axis}] >= 0, "out of range"',
                f"O{axis} = ({room}) // S[{axis}] + 1",
                f'assert O{axis} >= 1, "the window does not fit"',
            ]
        return lines

    def example(self):
        rng, rank, padded = self.rng, self.rank, self.style != "unpadded"
        sizes = [rng.choice([1, 2, 2, 3, 3, 4, 5, 9][: 8 - 2 * (rank - 1)]) for _ in range(rank)]
        lengths = [size * (1 + self.dilated) + rng.randint(0, 3) for size in sizes]
        channels = rng.choice([3, 9, 17, 33][: 5 - rank] if self.channels_last else [1, 2])
        lengths[-1] += 1 if self.channels_last else rng.choice([3, 16, 33, 66][: 5 - rank])
        return {
            "x": [1, *lengths, channels] if self.channels_last else [1, channels, *lengths],
            "w": [channels],
            "K": sizes,
            "S": [rng.choice([1, 1, 2, 2, 3, size]) for size in sizes],
            "P": [rng.choice([0, size // 2, size // 2, size - 1, size]) * padded for size in sizes],
            "D": [rng.choice([1, 2]) for _ in sizes],
            "up": padded and rng.random() < 0.3,
        }


def window_operator(rng, integral):
    style = rng.choice(["window", "window", "window", "range", "unpadded", "taps"])
    dilated = style in ("window", "taps") and rng.random() < 0.3
    geometry = Geometry(rng, rng.choice([1, 2, 2, 2, 3]), rng.random() < 0.4, style, dilated)
    kind = rng.choice(["max", "min", "sum", "sum", "argmax", "argmax", "scatter", "loop"])
    here = geometry.at(geometry.names("i"))
    shapes, output = [*geometry.infer_meta(), f"out.shape = ({geometry.shape('O')})"], "Tensor(out)"
    if kind == "argmax":
        shapes += ["mask.shape = out.shape", f'mask.dtype = "{rng.choice(["int32", "int64"])}"']
        output += ", Tensor(mask)"
        element = rng.choice(["{}", "{}", "-{}", "abs({})"]).format(f"x[{geometry.at(geometry.cells())}]")
        tag = rng.choice([geometry.flat(), geometry.flat(), geometry.tap()])
        lines = [f"out[{here}], mask[{here}] = argmax(({element}, {tag}) {' '.join(geometry.all_clauses())})"]
    elif kind == "scatter":
        shapes[-1] = "out.shape = x.shape"
        corner = geometry.at([f"min(i{axis}, L{axis} - 1)" for axis in range(geometry.rank)])
        value = rng.choice([f"x[{corner}]", f"x[{corner}] * w[c]", _term(geometry, integral)])
        lines = _nested(geometry.all_clauses(), f"out[{geometry.at(geometry.cells())}] += {value}")
    elif kind == "loop":
        update = rng.choice(["total += {}", "total = max(total, {})"]).format(_term(geometry, integral))
        lines = ["total = w[c]", *_nested(geometry.all_clauses(), update), f"out[{here}] = total"]
    else:
        reduced = f"{kind}({_term(geometry, integral)} {' '.join(geometry.all_clauses())})"
        lines = [f"out[{here}] = {_epilogue(geometry, integral).format(reduced)}"]
    order = (here, geometry.shape("O"))
    if rng.random() < 0.5:
        order = (", ".join(["n", "c", *geometry.names("i")]), ", ".join(["N", "C", *geometry.names("O")]))
    examples = [geometry.example() for _ in range(3)]
    kernel = {"body": "for {} in grid({}):\n".format(*order) + "".join(f"    {line}\n" for line in lines)}
    if rng.random() < 0.5:
        kernel["specialize"] = [{key: list(examples[0][key]) for key in rng.choice(["K", "KS", "KSPD"])}]
    return {
        "args": "(Tensor x, Tensor w, int[] K, int[] S, int[] P, int[] D, bool up)",
        "output": output,
        "infer_meta": {"body": "\n".join(shapes) + "\n"},
        "kernel": kernel,
        "examples": examples,
    }


def _nested(clauses, statement):
    return [
        "    " * depth + line for depth, line in enumerate([*(f"{clause}:" for clause in clauses), statement])
    ]


def _term(geometry, integral):
    forms = ["{0}", "{0}", "{0}", "{0} * {0}", "abs({0})", "{0} * w[c]", "({0} if {0} > 0 else w[c])"]
    forms += [f"{{0}} * w[({geometry.tap()}) % C]", f"({{0}} - ({geometry.tap()}) % 3)"]
    forms += [] if integral else ["exp({0})", "tanh({0} + w[c])"]
    return geometry.rng.choice(forms).format(f"x[{geometry.at(geometry.cells())}]")


def _epilogue(geometry, integral):
    count = " * ".join(
        f"len(window({geometry.start(axis)}, K[{axis}], L{axis}))" for axis in range(geometry.rank)
    )
    forms = ["{}", "{}", "{} + w[c]", "max({}, w[c])", "{} - i0 * w[c]"]
    forms += ["{} // 3"] if integral else [f"{{}} / ({count})", "{} / K[0]", "tanh({})"]
    return geometry.rng.choice(forms)
