"""Random operators whose examples are long enough to fill register tiles, strips and lanes of bytes."""

from .expressions import Scope
from .layouts import with_pixels
from .loops import indented


def tile_operator(rng, integral):
    scope = Scope(rng, integral, {"x": ("A", "B"), "y": ("B",)})
    floats = [(_attention, [(7, 35), (50, 3)]), (_states, [(9, 5), (3, 17)]), (_resizing, [(5, 19), (9, 8)])]
    body, sizes = rng.choice(
        [
            (_product, [(7, 35), (2, 67)]),
            (_convolution, [(7, 11), (3, 35)]),
            (_bags, [(9, 5), (5, 70)]),
            (_long_rows, [(2, 131), (3, 277)]),
            (_woven, [(3, 19), (2, 34)]),
            *(() if integral else floats),
        ]
    )
    return with_pixels(rng, body(scope.one_of), 2, sizes)


def _attention(pick):
    score = pick("x[n, r] * x[m, r]", "x[n, r] * p[m, r, 0]", "(p[n, r, 1] - x[m, r]) ** 2")
    between = pick(
        [
            "top = max(own[m] for m in range(A))",
            "for m in range(A): own[m] = exp(own[m] - top)",
            "scale = 0.5",
        ],
        ["scale = 1 / sum(1 + own[m] ** 2 for m in range(A))"],
        ["scale, best = argmax((own[m], m) for m in range(A))", "pixels[n, 0, 0] = own[best]"],
        ["scale = x[ids[n] % A, 0]", "if scale > 0: own[0] = 0"],
        ["row = ids[n] % A", "scale = own[row]", "own[row] = x[row, 0]"],
    )
    use = pick(
        ["for d in range(B): out[n, d] = sum(own[m] * x[m, d] for m in range(A)) * scale"],
        ["for m, d in grid(A, B): out[n, d] += scale * own[m] * p[m, d, 1]"],
        ["for m, d in grid(A, B): out[m, d] += own[m] * x[n, d] * scale"],
    )
    fill = f"for m in range({pick('A', 'A', 'A', 'n + 1')}): own[m] = sum({score} for r in range(B)) / B"
    return ["for n in range(A):", *indented(["own = zeros(A)", fill, *between, *use])]


def _states(pick):
    """Its gradient adds to a row in every turn of a scan."""
    rate = pick("p[n, c % B, 0]", "x[n, c]", "x[n, c] * y[t]")
    turn = [
        f"state[c] = tanh({rate}) * state[c] + y[t]",
        pick("out[n, t] += state[c]", "line[c] += state[c]"),
    ]
    scan = [
        f"for t in range({pick('B', 'B', 'abs(s) % B')}):",
        "    for c in range(B):",
        *indented(indented(turn)),
    ]
    return ["for n in range(A):", *indented(["state = zeros(B)", *scan])]


def _resizing(pick):
    place = pick("d * 0.375", "(d + 0.5) * 0.75", "d * abs(s) / 4", "B - 1 - d / 2")
    turn = [f"at = {place}", "low = min(int(at), B - 1)", "high = min(low + 1, B - 1)"]
    store = f"out[n, d] = x[{pick('n', 'n // 2')}, low] * (at - low) + x[n, high]"
    return ["for n, d in grid(A, B):", *indented([*turn, store])]


def _product(pick):
    first, second = pick("x[n, r]", "p[n, r, 1]", "y[r]"), pick("table[r, d]", "table[d, r]")
    fold = pick(f"sum({first} * {second}", f"sum({first} * {second}", f"max({first} + {second}")
    test = pick("", "", " if r != 2", " if r <= n", " if y[r] > 0")
    fill = ["table = zeros(B, B)", "for r, d in grid(B, B):", "    table[r, d] = x[r % A, d] - y[r]"]
    loops = pick("A, B", "A, B", "range(1, A), range(2, B)")
    store = f"out[n, d] {pick('=', '+=', '= out[n, d] + 1 +')} {fold} for r in range(B){test})"
    return [*fill, f"for n, d in grid({loops}):", *indented([store, *pick([], ["line[d] += 1"])])]


def _convolution(pick):
    row, column = pick("n + i - 1", "n * 2 - i", "n - i * s"), pick("d + j - 1", "d * s + j - 2", "d + j * k")
    test = pick(f"0 <= {row} < A and 0 <= {column} < B", f"0 <= {column} < B and 0 <= {row} < A")
    taps = pick("grid(min(A, 3), min(B, 4))", "grid(min(A, 2), min(B, 5))", "grid(2, 3)")
    term = pick(f"x[{row}, {column}] * p[i, j, 0]", f"sum(p[{row}, {column}, c] * x[i, c] for c in range(2))")
    turn = ["total = 0 * y[0]", f"for i, j in {taps}:", f"    if {test}:", f"        total += {term}"]
    return ["for n, d in grid(A, B):", *indented([*turn, "out[n, d] = total"])]


def _bags(pick):
    row, span = pick("ids[e] % A", "ids[e] % A", "ids[e]"), pick("A", "n", "abs(ids[n]) % A, A")
    add = f"out[n, d] += x[{row}, d] * {pick('y[d]', 'x[e, 0]', '2')}"
    return ["for n in range(A):", f"    for e in range({span}):", f"        for d in range(B): {add}"]


def _long_rows(pick):
    span, term = (
        pick("B", "B", "1, B", "n, B - 2"),
        pick("x[n, r]", "x[n, r] * y[r]", "abs(p[n, r, 1] - y[r])"),
    )
    fold = f"level = {pick('sum', 'sum', 'max', 'min')}({term} for r in range({span}))"
    return ["for n in range(A):", *indented([fold, "for d in range(B): out[n, d] = x[n, d] - level"])]


def _woven(pick):
    """Stores that may or may not cover their output."""
    first, second = pick(
        ("2 * d", "2 * d + 1"), ("d", "d + B // 2"), ("d", "B - 1 - d"), ("d", "d + 1"), ("2 * d", "2 * d")
    )
    even = pick([], ['assert B % 2 == 0, "B must be even"'])
    stores = [
        f"out[n, {first}] {pick('=', '+=')} x[n, d]",
        f"out[n, {second}] {pick('=', '+=')} y[d // {pick(1, 'max(s, 1)')}]",
    ]
    return [*even, f"for n, d in grid({pick('A', 'A', 'A - 1')}, B // 2):", *indented(stores)]


def byte_operator(rng, integral):
    """Arithmetic that may or may not fit 8 or 16 bits."""
    pick = Scope(rng, integral, {}).one_of
    near = pick(("d", "n"), ("max(d - 1, 0)", "min(n + 1, A - 1)"), ("min(d + 2, B - 1)", "n"))

    def value(depth):
        if not depth:
            return pick("x[n, d]", "y[d]", f"x[{near[1]}, {near[0]}]", "x[0, d]", "x[n, 0]", "7", "200")
        first, second = value(depth - 1), value(rng.randrange(depth))
        return pick(
            f"{pick('min', 'max')}({first}, {second})",
            f"({first} {pick('+', '-', '&', '|', '^')} {second})",
            f"({first} {pick('// 3', '// 8', '% 10', '% 16', '* 5', '* -100', '>> 2')})",
            f"abs({first} - {second})",
            f"({first} if {second} {pick('>', '<=', '==')} {pick('s', 's * 100', 'y[d]', '255')} else y[d])",
        )

    turn = pick(
        [f"out[n, d] {pick('=', '+=')} {value(2)}"],
        [f"if {value(1)} > k:", f"    out[n, d] = {value(1)}", "else:", f"    out[n, d] = {value(1)}"],
        [f"out[n, d] = sum((1 + i % 2) * {value(1)} for i in range({pick(3, 9, 130)})) // {pick(1, 9)}"],
        [f"out[n, d] = sum(x[i % A, d] - y[d] * j for i, j in grid({pick(2, 9)}, {pick(2, 9)})) >> 3"],
    )
    return with_pixels(rng, ["for n, d in grid(A, B):", *indented(turn)], 2, [(2, 37), (3, 150)])
