"""Random operators that take all the channels of an array at places which data picks."""

from .expressions import Scope
from .loops import entry_of, indented, with_sizes


def sampling_operator(rng, integral):
    """The rows of `x` are the channels."""
    pick = Scope(rng, integral, {}).one_of
    place = pick("(ids[m] + d) % B", "ids[m] * d % B", "int(abs(y[d]) * 3) % B", "ids[m] + d")
    effect = pick(
        "out[n, d] += x[n, at] * y[d]",
        "out[n, d] = x[n, at] + x[n, (at + 1) % B]",
        "out[n, at] += x[n, d] * y[at]",
        "line[d] += x[n, at] * x[n, 0]",
        "out[n, d] = max(out[n, d], x[n, at])",
    )
    inside = pick("0 <= at < B", "0 <= at < B", "0 <= at < B and y[d] > -1", "0 <= at < B and n != k")
    finding = [f"at = {place}", f"if {inside}: {effect}"]
    nest = pick(
        ["for n, m, d in grid(A, A, B):", *indented(finding)],
        ["for m, n, d in grid(A, A, B):", *indented(finding)],
        ["for m, d in grid(A, B):", *indented([finding[0], "for n in range(A):", *indented(finding[1:])])],
    )
    entry = entry_of(rng, [*["out[0, 0] = y[0]"] * rng.randint(0, 1), *nest])
    return with_sizes(rng, entry, [3, 5], [rng.choice([8, 11, 17]), 6])
