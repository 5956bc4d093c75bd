"""Random products over triangles and bands, and running sums of rows, as attention has."""

from .expressions import Scope
from .loops import entry_of, indented, with_sizes

# The first and the end of the rows that go with the row `n`. A band of `k` may be empty.
_ENDS = [
    ("0", "n + 1"),
    ("0", "n"),
    ("n", "A"),
    ("max(0, n - 5 * k)", "n + 1"),
    ("max(n - abs(s) * 4, 0)", "min(n + k, A)"),
    ("min(n + 2, A)", "min(A, n + 9)"),
    ("0", "A - n"),
    ("0", "A"),
]
_GUARDS = ["m <= n", "n < m", "n - 3 * k <= m <= n", "not m > n + s", "m < n and x[m, 0] > -1", "n - m < k"]


def band_operator(rng, integral):
    pick = Scope(rng, integral, {}).one_of
    first, end = pick(*_ENDS)
    rows = [f"for m in range({first}, {end}):"]
    if rng.random() < 0.3:
        guard = pick(*_GUARDS)
        rows = ["for m in range(A):", f"    if not ({guard}): continue"]
        first, end = "0", "A"
    body = _product if integral else rng.choice([_product, _two_sweeps, _running, _running])
    entry = entry_of(rng, ["for n in range(A):", *indented(body(pick, rows, first, end))])
    return with_sizes(rng, entry, [7, 18], [rng.choice([26, 31]), 3])


def _under(rows, *lines):
    return [*rows, *indented(lines)]


def _product(pick, rows, first, end):
    total = "sum(x[n, d] * x[m, d] for d in range(B))"
    return pick(
        _under(rows, f"out[n, m % B] += {total}"),
        _under(rows, f"for d in range(B): out[{pick('n', 'm')}, d] += x[n, 0] * x[m, d]"),
        [f"for d in range(B): out[n, d] = sum(x[m, 0] * x[m, d] * y[d] for m in range({first}, {end}))"],
    )


def _two_sweeps(pick, rows, first, end):
    size, own = pick(("A", "own[m]"), (f"max({end} - ({first}), 0)", f"own[m - ({first})]"))
    between = pick(
        _under(rows, f"{own} = exp(-abs({own}))", f"total += {own}"),
        _under(rows, f"total = 0.5 * total + tanh({own})", f"{own} = total"),
        [],
    )
    return [
        f"own, total = zeros({size}), 1.0",
        *_under(rows, f"{own} = sum(x[n, d] * x[m, d] for d in range(B)) / B"),
        *between,
        *_under(rows, f"for d in range(B): out[{pick('n', 'n', 'm')}, d] += {own} * x[m, d] * total"),
    ]


def _running(pick, rows, first, end):
    row = pick("state[d]", "state[d]", "out[n, d]")
    term = pick("x[m, d]", "x[m, d] * y[d]", "x[ids[m] % A, d]", "tanh(x[m, d])")
    scalars = pick(
        ["top = max(peak, score)", "keep, share = exp(peak - top), exp(score - top)", "peak = top"],
        ["share = sigmoid(score + peak)", "keep, peak = 1 - share, share"],
        ["keep, share = cos(y[m % B]), score"],
    )
    each = "for d in range(B): "
    update = pick(
        [f"{each}{row} = {row} * keep + share * {term}"],
        [f"{each}{row} += ({term} - {row}) * keep"],
        [f"{each}{row} *= keep", f"{each}{row} += {term} * share"],
        [f"{each}{row} -= share * {term}", f"{each}{row} /= 2 + keep"],
        ["if score > 0:", f"    {each}{row} *= keep", f"{each}{row} += share * {term}"],
    )
    score = "score = sum(x[n, d] * x[m, d] for d in range(B)) / B"
    return [
        "peak, total, state = y[0], 1.0, zeros(B)",
        *pick([], [f"{each}{row} = y[d]"]),
        *_under(rows, score, *scalars, "total = total * keep + share", *update),
        f"{each}out[n, d] = {row} * total",
    ]
