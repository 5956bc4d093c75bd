"""Random operators for the passes that move memory: short axes, scans, lookups of rows, and borders."""

from .expressions import Scope
from .loops import SHAPES, entry_of, indented


def layout_operator(rng, integral):
    colours = rng.choice([2, 3, 3, 4])
    scope = Scope(rng, integral, {"x": ("A", "B"), "y": ("B",)}, irregular=0.02)
    body, sizes = rng.choice(
        [
            (_pixels, [(3, 19), (2, 33)]),
            (_row_scan, [(17, 19), (16, 70)]),
            (_column_scan, [(3, 9), (17, 67)]),
            (_lookups, [(9, 5), (140, 3)]),
            (_filter, [(3, 9), (11, 35)]),
            (_transform, [(9, 5), (10, 19)]),
            (_bits, [(3, 19), (2, 150)]) if integral else (_function_of_sums, [(9, 5), (10, 19)]),
        ]
    )
    return with_pixels(rng, body(scope, colours), colours, sizes)


def with_pixels(rng, lines, colours, sizes):
    """An entry that also has an input `p` and an output `pixels`, with an example of each of the sizes."""
    entry = entry_of(rng, lines)
    entry["args"] = entry["args"].replace("Tensor ids", "Tensor p, Tensor ids")
    entry["output"] += ", Tensor(pixels)"
    shape = f"(A, B, {colours})"
    entry["infer_meta"]["body"] = (
        f'{SHAPES}assert p.shape == {shape}, "p does not agree"\npixels.shape = {shape}\n'
    )
    for example, (rows, columns) in zip(entry["examples"], sizes, strict=True):
        ids = [rng.choice([1] * 30 + [*range(-4, 9)]) if rows < 128 else int(row > 3) for row in range(rows)]
        example |= {
            "x": [rows, columns],
            "y": [columns],
            "p": [rows, columns, colours],
            "ids": {"value": ids},
        }
    return entry


def _inside(scope):
    return scope.adding(axes=("n", "A")).adding(axes=("d", "B"))


def _step(scope, value):
    """An update of `level` that stays bounded."""
    if scope.integral:
        return scope.one_of(
            f"level += {value}", f"level = max(level, {value})", f"level = level % 7 - {value}"
        )
    return scope.one_of(f"level += {value}", f"level = tanh(level + {value})", f"level = level / 2 + {value}")


def _pixels(scope, colours):
    """A short last axis, a tuple that a loop picks from, and a short scratch array."""
    inner, pick = _inside(scope), scope.one_of
    weights = [scope.rng.randint(-3, 3) for _ in range(colours)]
    term = pick(f"p[n, d, {colours - 1} - c]", f"{weights}[c] * p[n, d, c]", "own[c] + p[n, d, c]")
    lines = [
        f"own = zeros({colours})",
        f"own[1] = {inner.value(1)}",
        f"for c in range({pick(colours, colours, '1, 2')}):",
    ]
    store = [
        f"pixels[n, d, c] {pick('=', '+=')} {term}",
        pick("own[0] += p[n, d, c]", "out[n, d] += p[n, d, c]"),
    ]
    lines += indented([f"if {inner.condition(0)}:", *indented(store)] if scope.rng.random() < 0.3 else store)
    return ["for n, d in grid(A, B):", *indented([*lines, "out[n, d] += own[0]"])]


def _row_scan(scope, colours):
    inner, pick = _inside(scope), scope.one_of
    span = pick("range(B)", "range(B)", "range(B - 1, -1, -1)", "range(1, B)", "range(B - 1)")
    stores = [
        f"out[n, d] {pick('=', '+=')} level",
        f"if {inner.condition(0)}: out[n, d] += level",
        f"for c in range({colours}): pixels[n, d, c] = level * p[n, d, c]",
        f"for c in range({colours}): pixels[n, 0, c] += level * p[n, d, c]",
        f"if {inner.exact()} > 2: break",
    ]
    turn = [_step(scope, pick("x[n, d]", "p[n, d, 1]", inner.value(1))), *scope.rng.sample(stores, 2)]
    return ["for n in range(A):", *indented(["level = x[n, 0]", f"for d in {span}:", *indented(turn)])]


def _column_scan(scope, colours):
    pick, lines = scope.one_of, ["level = y[d]"]
    for _ in range(scope.rng.randint(1, 2)):
        turn = [_step(scope, pick("x[n, d]", "x[n, d] * y[d]", "x[A - 1 - n, d]"))]
        turn += pick([], ["out[n, d] += level"], ["if x[n, d] > 0: out[n, d] = level"])
        loop = [
            f"for n in {pick('range(A)', 'range(A)', 'reversed(range(A))', 'range(1, A)')}:",
            *indented(turn),
        ]
        lines += ["if y[d] > 0:", *indented(loop)] if scope.rng.random() < 0.3 else loop
    return ["for d in range(B):", *indented([*lines, "line[d] = level"])]


def _lookups(scope, colours):
    """Its gradient adds to the rows that it looks up, one of which may be long."""
    pick = scope.one_of
    row = pick("ids[n] % A", "ids[n] % A", "min(max(ids[n], 0), A - 1)", "ids[n]")
    loop = [
        "for d in range(B):",
        f"    out[n, d] {pick('=', '+=')} x[row, d] * {pick('y[d]', 'x[n, d]', '2')}",
    ]
    guard = pick("0 <= row < A", "0 <= row < A and x[n, 0] > 0", "0 <= row < A and abs(x[row, 0]) ** 2 > 0")
    return ["for n in range(A):", *indented([f"row = {row}", f"if {guard}:", *indented(loop)])]


def _filter(scope, colours):
    pick = scope.one_of
    column = pick(
        "(d + j - 1) % B", "min(abs(d + j - 2), B - 1)", "min(max(d - j, 0), B - 1)", "(d + j) * B // (B + 3)"
    )
    clipped = "for i in range(max(n - k, 0), min(n + 2, A)) for j in range(max(0, d - 1), min(B, d + abs(s)))"
    guarded = "for i, j in grid(abs(s) + 1, abs(k) + 1) if 0 <= n + i - 1 < A and 0 <= d + j - k < B"
    value = pick(
        f"sum(x[n, {column}] * {pick('y[j % B]', '(1, -2, 1)[j]')} for j in range(3))",
        f"{pick('sum', 'sum', 'max')}(x[i, j] {clipped})",
        f"sum(x[n + i - 1, d + j - k] * p[i % A, j % B, 0] {guarded})",
    )
    return ["for n, d in grid(A, B):", f"    out[n, d] = {value}"]


def _transform(scope, colours):
    """A sum whose weights are a function of two loops."""
    if scope.rng.random() < 0.5:  # or of two arrays, each of which a loop of a register tile comes back to
        first, second = scope.one_of(
            ("p[n, r, 0]", "p[m, r, 1]"),
            ("x[r % A, d]", "p[m, r, 0] * x[n, d]"),
            ("cube[n, r, d]", "cube[m, r, d]"),
        )
        fill = [
            "cube = zeros(A, B, B)",
            "for n, r, d in grid(A, B, B):",
            "    cube[n, r, d] = x[n, r] * y[d]",
        ]
        total = f"    pairs[n, m, d] = sum({first} * {second} for r in range(B))"
        use = ["for n, d in grid(A, B):", "    out[n, d] = pairs[n, n * 3 % A, d] - pairs[A - 1 - n, n, d]"]
        return [*fill, "pairs = zeros(A, A, B)", "for n, m, d in grid(A, A, B):", total, *use]
    weight = (
        "(r * d % 5)"
        if scope.integral
        else scope.one_of("cos(f * r * d)", "exp(-(r - d) ** 2 / B)", "sin(y[r] + d)")
    )
    return ["for n, d in grid(A, B):", f"    out[n, d] = sum(x[n, r] * {weight} for r in range(B))"]


def _function_of_sums(scope, colours):
    """Its gradient adds products of a factor that each iteration works out."""

    def total():
        first, second = scope.one_of(
            ("x[n, r]", "table[r, d]"),
            ("x[n, r]", "table[d, r]"),
            ("y[r]", "table[r, d]"),
            ("x[n, r]", "p[n, r, 0]"),
        )
        term = scope.one_of(f"{first} * {second}", f"({first} - {second}) ** 2", f"{first} * {second} * f")
        return f"sum({term} for r in range({scope.one_of('B', 'B', 'B', 'B - 1', 'min(n + 1, B)')})) / B"

    value = scope.one_of(
        f"tanh(y[d] + {total()})",
        f"sin({total()}) * {total()}",
        f"{total()} / (1 + y[d] ** 2)",
        f"cos(float64({total()}))",
    )
    fill = ["table = zeros(B, B)", "for r, d in grid(B, B):", "    table[r, d] = y[r] * sin(y[d] + r)"]
    loops = scope.one_of("n, d in grid(A, B)", "d, n in grid(B, A)")
    return [*fill, f"for {loops}:", f"    out[n, d] {scope.one_of('=', '+=')} {value}"]


def _bits(scope, colours):
    """Arithmetic that may or may not fit 32 bits."""
    by_constants = "* 300", "* -70000", "// 255", "// 4", "% 7", ">> 3", "<< 9"

    def value(depth):
        if not depth:
            return scope.one_of("x[n, d]", "y[d]", "p[n, d, 0]", "p[n, d, 1]", "(int(x[n, d] % 99) - 16)")
        first, second = value(depth - 1), value(scope.rng.randrange(depth))
        return scope.one_of(
            f"({first} {scope.one_of('+', '-', '*', '*', '&', '|', '^')} {second})",
            f"({first} {scope.one_of(*by_constants, '// s', '% s')})",
            f"({first} {scope.one_of('<<', '>>')} ({second} & 15))",
            f"{scope.one_of('min', 'max')}({first}, {second})",
            f"(abs({first}) if {second} > 3 else -{first})",
        )

    turn = [f"value = {value(3)}", f"out[n, d] = value >> {scope.one_of(0, 8, 26)}", f"total += {value(2)}"]
    return [
        "for n in range(A):",
        "    total = 0 * y[0]",
        "    for d in range(B):",
        *indented(indented(turn)),
        "    pixels[n, 0, 0] = total // 1000",
    ]
