"""Random operators whose loops have lengths that data gives, or that go over their output again."""

from .expressions import Scope
from .loops import entry_of, indented, with_sizes


def ragged_operator(rng, integral):
    pick = Scope(rng, integral, {}).one_of
    lines = rng.choice([_ragged_columns, _sweeps])(pick)
    return with_sizes(rng, entry_of(rng, lines), [3, 5], [17, 67])


def _ragged_columns(pick):
    """A length may be negative, or past the axis."""
    step = pick("level += x[t, d]", "level = max(level, x[t, d] * y[d])", "out[t, d] += y[d] * x[m, d]")
    rows = pick(
        ["for t in range(A):", "    if t >= ids[m]: break", f"    {step}"],
        ["for t in range(A):", "    if t > ids[m] * 2: break", f"    {step}"],
        ["for t in range(A):", "    if t >= ids[(m + d) % A]: break", f"    {step}"],
        ["for t in range(min(ids[m], A)):", f"    {step}"],
        ["for t in range(ids[m]):", f"    {step}"],
    )
    return ["for m, d in grid(2, B):", *indented(["level = y[d]", *rows, "out[m, d] += level"])]


def _sweeps(pick):
    """The last may miss some elements, or read others than its own."""
    first = pick(
        ["out[n, d] = x[n, d] * y[d]", "line[d] += out[n, d]"],
        ["out[n, d] += x[n, d]", "line[d] += out[n, d] * y[d]", "out[n, d] = y[d]"],
        ["out[n, d] = x[n, d]", "out[n, B - 1 - d] += y[d]", "line[d] += out[n, d]"],
    )
    last = pick(
        "out[n, d] *= y[d]",
        "out[n, d] = out[n, d] * x[n, d] + out[n, d]",
        "out[n, d] = out[n, 0] - x[n, d]",
        "if x[n, d] > 0: out[n, d] *= y[d]",
    )
    rows = (
        ["for d in range(B):", *indented(first)],
        [f"for d in range({pick('B', 'B', '1, B')}):", f"    {last}"],
    )
    return pick(
        ["for n in range(A):", *indented([*rows[0], *rows[1]])],
        [line for row in rows for line in ("for n in range(A):", *indented(row))],
    )
