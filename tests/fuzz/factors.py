"""Random operators with terms of several factors, learnt filters, and lookups that a batch shares."""

from .expressions import Scope
from .layouts import with_pixels
from .loops import indented


def factor_operator(rng, integral):
    pick = Scope(rng, integral, {}).one_of
    body = rng.choice([_blocks, _meshes] + [_terms, _terms, _banks, _banks, _channels] * (not integral))
    return with_pixels(rng, body(rng, pick), 3, [(2, 6), rng.choice([(9, 9), (8, 18), (3, 36)])])


def _terms(rng, pick):
    """Factors in any order. Some are named ahead of the sum, and one may be a total or a changing element."""
    extras = ["* y[e]", "* x[m, 0]", "/ (2 + y[e] ** 2)", "* p[m, e, 1]", "* scale", "/ scale", "* f"]
    extras += ["* tanh(p[n, e, 0])", "* p[n, m % B, 2]"]
    factors = rng.sample(["* x[n, e]", "* p[m, e, 0]", *rng.sample(extras, 2)], 4)
    term = " ".join(["1.5", *factors]).removeprefix("1.5 * ")
    norm = "sqrt(1 + sum(p[m, e, 0] ** 2 for e in range(B)))"
    scale = pick(norm, "2 + abs(x[m, 1])", "2 + abs(x[n, 0])", "2 + sin(out[n, 0])")
    whole = [f"out[n, m % B] += sum({term} for e in range(B)) / B"]
    add = pick(whole, ["for e in range(B):", f"    out[n, m % B] += {term}"])
    return ["for n, m in grid(A, A):", *indented([f"scale = {scale}", *add])]


def _banks(rng, pick):
    """Each filter is a formula of its own parameters and of the tap."""
    taps = pick("min(k, 4)", "min(k + 3, 5)", "min(A, 3)", "B // 9")
    bell = "cos(x[m, 0] * q) * exp(-((q - k) ** 2) * x[m, 1] ** 2)"
    weight = pick(bell, bell, "sin(x[m, 0] + q) / (q + 1)", "tanh(y[q]) * x[m, 0]")
    term = f"pixels[m, d, 0] += p[n, d + q, 1] * {weight}"
    return [f"for n, m, d, q in grid(min(A, 2), A, B - max({taps}, 1) + 1, {taps}):", f"    {term}"]


def _channels(rng, pick):
    """Filters along an axis, whose weights' gradient is a long sum for each tap."""
    along = ["at = d + q - 1", "if 0 <= at < B:", "    out[n, d] += x[n, at] * p[n, q, 0]"]
    down = ["at = n + q - 1", "if 0 <= at < A:", "    out[n, d] += x[at, d] * y[q]"]
    taps = pick("k", "k + 2", "min(B, 7)")
    return [f"for n, d, q in grid(A, B, {taps}):", *indented(pick(along, down))]


def _meshes(rng, pick):
    """All the rows look up the same points, or add to them."""
    at = pick("ids[m] % B", "abs(ids[m]) + d", "(ids[m] * 3 + d) % B")
    gather = "pixels[n, d, c] += p[n, at, c] * x[m, d]"
    term = pick(gather, "pixels[n, at, c] -= p[n, d, (c + 1) % 3] * y[d]")
    return ["for n, d, m in grid(A, B, A):", *indented([f"at = {at}", "for c in range(3):", f"    {term}"])]


def _blocks(rng, pick):
    """A block of a row, at several shifts."""
    size, power = pick("k + 3", "A", "4"), pick("1", "(q - k) ** 2", "(v - 1) ** 3")
    term = f"pixels[n, j, v] += abs(x[n, j * size + q] - p[n, j * size + q + v, 0]) * {power}"
    return [f"size = {size}", "for n, j, v, q in grid(A, (B - 2) // size, 3, size):", f"    {term}"]
