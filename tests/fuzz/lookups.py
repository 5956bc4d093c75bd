"""Random operators with products of what they look up, with clamps spelled as `if`, and with searches."""

from .expressions import Scope
from .loops import entry_of, indented, with_sizes


def lookup_operator(rng, integral):
    pick = Scope(rng, integral, {}).one_of
    floats = [_picked, _gathered, _gathered, _segments, _planes, _extremes, _stops]
    lines = rng.choice([_clamps, _clamps, _picked] + floats * (not integral))(pick)
    return with_sizes(rng, entry_of(rng, lines), [2, 6], rng.choice([[3, 36], [10, 20], [17, 40]]))


def _clamps(pick):
    """Some only look like a clamp, or choose what could overflow."""
    low = pick("0", "0", "-at", "1", "B - 1", "at + B")
    high = pick("B - 1", "B - 1", "2 * B - 2 - at", "0", "at - B")
    first = [pick("if at < 0:", "if at <= 0:", "if 0 > at:"), f"    at = {low}"]
    second = [f"{pick('if', 'elif')} {pick('at >= B', 'at > B - 1', 'at >= B - 1')}:", f"    at = {high}"]
    term = [f"at = d + q - {pick('1', 'k', 'ids[n]')}", *first, *second, "out[n, d] += x[n, at] * x[q, 0]"]
    return ["for n, d, q in grid(A, B, A):", *indented(term)]


def _picked(pick):
    """The index may be out of range, be read on only some paths, or change within the nest."""
    row = pick("ids[n] % A", "ids[n]", "ids[n] * 2 + m", "ids[m] % A", "ids[n + k] % A")
    term = f"out[{pick('m', 'n', row)}, d] += x[{row}, e] * x[m, (d + e) % B]"
    term = pick([term], [term], ["if e < k:", f"    {term}"])
    return [f"for n, m, d, e in grid(A, A, {pick('B', 'B', 'k')}, {pick('A', 'B')}):", *indented(term)]


def _gathered(pick):
    """A matrix whose rows or columns an index picks, which may be one that it repeats."""
    index = pick("ids[m]", "abs(ids[m])", "abs(ids[m])", "ids[m] % A")
    rows = f"out[n, m % B] += sum(x[n, e] * x[{index}, e] for e in range({pick('B', 'B', 'k', 'A')})) / B"
    columns = f"out[n, d] = sum(x[n, {index}] * x[m, d] for m in range(A))"
    twice = [f"at = {index}", "for e in range(B):", f"    out[{pick('n', 'at')}, e] += x[at, e] * x[n, 0]"]
    return pick(
        ["for n, m in grid(A, A):", f"    {rows}"],
        ["for n, d in grid(A, B):", f"    {columns}"],
        ["for n, m in grid(A, A):", *indented(twice)],
    )


def _segments(pick):
    """Products for runs of rows, which may overlap or be empty."""
    store = f"out[n, d] {pick('=', '+=')} tanh(sum(x[n, e] * x[d % A, e] for e in range(B)) / B)"
    plain = f"out[n, d] {pick('=', '+=')} sum(x[n, e] * x[d, e] for e in range(B)) / B"
    inner = pick(["for d in range(B):", f"    {store}"], ["for d in range(A):", f"    {plain}"])
    rows = f"for n in range({pick('ids[g] % A', 'g', '1')}, {pick('A', 'min(ids[g] + 3, A)')}):"
    return ["for g in range(A):", *indented([rows, *indented(inner)])]


def _planes(pick):
    """A function that the outermost loop does not change, unless it writes what the function reads."""
    wave = pick("sin(y[d] * x[n, 0])", "exp(-abs(y[d] * (n - d)))", "tanh(out[n, d])", "tanh(x[n, d] + y[0])")
    term = pick([f"out[n, d] += x[m, d] * {wave}"], [f"u = {wave}", "out[n, d] += max(x[m, d], u) * u / A"])
    return [f"for m, n, d in grid({pick('A', 'A', 'k')}, A, B):", *indented(term)]


def _extremes(pick):
    """Variables that one loop carries, which may or may not look at each other."""
    low = pick(["lo = min(lo, x[n, d])"], ["if x[n, d] < lo:", "    lo = x[n, d]"], ["lo += x[n, d] / B"])
    high = pick("x[n, d]", "x[n, d] * y[d]", "x[n, d] - lo")
    loop = ["lo, hi = y[0], -inf", "for d in range(B):", *indented([*low, f"hi = max(hi, {high})"])]
    return ["for n in range(A):", *indented([*loop, "out[n, 0] = hi - 2 * lo"])]


def _stops(pick):
    """An element at the place where a loop has ended."""
    loop = ["while at < B - 1 and total < 3:", "    total += abs(x[n, at])", "    at += 1"]
    last = pick("out[n, 0] = y[at] * total", "out[n, at] = y[at]")
    return ["for n in range(A):", *indented(["total, at = 0.0, 0", *loop, last])]
