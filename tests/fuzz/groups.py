"""Random operators with quotients, with borders spelled many ways, and with formulas for operands."""

from .expressions import Scope
from .loops import entry_of, indented, with_sizes


def group_operator(rng, integral):
    pick = Scope(rng, integral, {}).one_of
    families = [_quotients, _wrapped, _loose, _filters, _filters, _lookups] + [_formulas] * 2 * (not integral)
    lines = rng.choice(families)(pick)
    return with_sizes(rng, entry_of(rng, lines), [2, 6], rng.choice([[6, 36], [9, 54], [17, 20]]))


def _quotients(pick):
    """A divisor may leave a rest, be zero or be negative."""
    by = pick("2", "3", "A", "(A - 4)")
    grouped = [f"if B % {by} == 0:", "    for d, n in grid(B, A):"]
    return pick(
        ["for e in range(A * B):", f"    out[e // B, e % B] += x[{pick('e // B', 'e % A')}, 0] * y[e // A]"],
        ["for e in range(2 * A * B):", "    out[e // B % A, e % B] += y[e % B] * x[e // (B * A), e % B]"],
        ["for n, d in grid(A * 2, B):", f"    out[n // 2, d // {by}] += x[n % A, d] * y[d]"],
        [f"for n, d in grid(A, B * {by}):", f"    out[n, d // {by}] += x[n, d % B]"],
        ["m = ids[0] % B", "for n, d in grid(A, m * 2):", "    out[n, d // 2] += x[n, d % 2] * y[m]"],
        [*grouped, f"        out[n, d] = x[n, d // (B // {by})] * y[d]"],
        [*grouped, f"        out[n, d // {by}] += x[n, d] * y[d % {by}]"],
    )


def _wrapped(pick):
    shift = pick("3", "A", "n", "-B - 1", "ids[n]")
    place = pick(
        f"(d + {shift}) % B",
        f"({shift} - d) % B",
        "(2 * d + 1) % B",
        "(d + 1) % A",
        "min(abs(d - 2), 2 * (B - 1) - abs(d - 2))",
        "2 - d if d < 2 else 2 * B - 4 - d if d >= B - 1 else d - 2",
        "d + 3 if not d + 3 >= B else d + 3 - B",
        "d - 1 if 0 <= d - 1 < B - 3 else d",
        "max(d, B - 1 - d)",
    )
    step = pick("out[n, at] = x[n, d] * y[d]", "out[n, at] += x[n, d]", "out[n, d] = x[n, at] * y[at]")
    return ["for n, d in grid(A, B):", *indented([f"at = {place}", step])]


def _loose(pick):
    """A subscript that only some calls keep in range stands under a border's test."""
    row, test = pick("c", "c + A - 4", "2 * c"), pick("0 <= d + q - 1 < B", "d + q >= 40", "c < 1")
    term = f"out[n, d] += x[{row}, min(d + q, B - 1)] * y[q]"
    skip = pick("d + q < 2 or d + q >= B", "d < q or not (d + q < B and c > 0)", f"not ({test})")
    guarded = pick([f"if {test}:", f"    {term}"], [f"if {skip}:", "    continue", term])
    return ["for n, d, c, q in grid(A, B, min(A, 3), min(A, B)):", *indented(guarded)]


def _filters(pick):
    """The taps of a row of `x`, whose weights are the first A of `y`."""
    first = pick("d - 1", "d - A + 1", "d * abs(s) - k", "2 * d + k", "k - d")
    at = f"{first} + q"
    element = pick(
        f"x[n, min(max({at}, 0), B - 1)]",
        f"x[n, ({at}) % B]",
        f"x[n, min(abs({at}), B - 1)]",
        f"(x[n, {at}] if 0 <= {at} < B else y[0])",
        f"(x[n, {at}] if 0 <= {at} < B else 1)",
        f"x[(n + q) % A, ({at}) % B]",
    )
    loop, term = pick(
        ("q in range(A)", f"{element} * y[q]"),
        ("q in range(k)", element),
        (f"e in window({first}, A, B)", f"x[n, e] * x[e - ({first}), 0]"),
        (f"e in window({first}, A, B, 2)", f"x[n, e] * x[(e - ({first})) // 2, 0]"),
        (f"q in range(max(0, -({first})), min(A, B - ({first})))", f"x[n, {at}] * x[q, 0]"),
        ("q in range(min(A, d + 1))", "x[n, d - q] * x[q, 1]"),
        ("e in range(max(0, d - A + 1), d + 1)", "x[n, e] * x[d - e, 1]"),
    )
    step = pick([f"out[n, d] = sum({term} for {loop})"], [f"for {loop}:", f"    out[n, d] += {term}"])
    return ["for n, d in grid(A, B):", *indented(step)]


def _lookups(pick):
    row, taps = pick("ids[q] % A", "ids[q]", "(ids[q] + n) % A"), pick("A", "n + 1", "min(ids[n], A)")
    term = pick(f"x[{row}, d]", f"x[{row}, d] * y[q]", f"x[{row}, d] * x[n, d]")
    total = f"sum({term} for q in range({taps}))"
    return ["for n, d in grid(A, B):", f"    out[n, d] = {total}{pick('', ' * y[d]', ' * 3')}"]


def _formulas(pick):
    row = pick("sigmoid(x[n, e])", "x[n, e] / (2 + y[e] * y[e])", "x[n, e] * y[e]", "tanh(line[e])")
    matrix = pick("x[m, e]", "tanh(x[m, e])", "(x[m, e] - y[e])", "x[m, e] * exp(-abs(y[e]))")
    taps = "x[m, d + q] * y[q] for q in range(min(A, B)) if d + q < B for m in range(A)"
    count, first = pick("A", "n + 1"), ["for d in range(B):", "    line[d] = x[n, d] + y[d]"]
    product = pick(
        ["for d in range(B):", f"    out[n, d] = max(line[d] + sum({taps}), 0)"],
        [f"for m in range({count}):", f"    out[n, m] = sum({row} * {matrix} for e in range(B)) / B"],
        [f"for m, e in grid({count}, B):", "    out[n, e] += exp(-abs(x[n, m])) * " + matrix],
        [
            f"for m, e in grid({count}, B):",
            f"    line[e] += {row} * {matrix} / 8",
            "    out[n, e] += line[e]",
        ],
    )
    return ["for n in range(A):", *indented([*first, *product])]
