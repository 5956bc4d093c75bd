"""Random operators along rows: sweeps whose offsets may cancel, filters, and short tables."""

from .expressions import Scope
from .loops import entry_of, indented, with_sizes


def offset_operator(rng, integral):
    pick = Scope(rng, integral, {}).one_of
    families = [_triples, _tables, _extremes] + [*[_normalised] * 4, *[_filters] * 3, _powers] * (
        not integral
    )
    lines = rng.choice(families)(pick)
    return with_sizes(rng, entry_of(rng, lines), [4, 3], rng.choice([[19, 7], [3, 37], [18, 18]]))


def _normalised(pick):
    """Most are a softmax, and some only look like one."""
    score = pick("x[n, d]", "x[n, d] * y[d]", "line[d]")
    term = pick(
        f"exp({score} - top)", f"exp(({score} - top) * f)", f"exp(({score} - top) / (2 + y[0] * y[0]))"
    )
    top = pick(
        [f"top = max({score} for d in range(B))"],
        [f"top = sum({score} for d in range(B)) / B"],
        ["top = -9.0", "for d in range(B):", f"    if {score} > top:", f"        top = {score}"],
    )
    total = pick("total", "total", "total", "(total + 1)", "sqrt(total)", "(total * exp(y[0]))")
    span = pick("B", "B", "B", "B - 1")
    summed = [
        f"total = sum({term} for d in range({pick('B', 'B', 'min(B, n + 1)')}))",
        f"for d in range({span}):",
    ]
    rest = pick(
        [*summed, f"    out[n, d] = {term} / {total}"],
        [*summed, f"    out[n, d] = {score} - top - log({total}){pick('', ' / f')}"],
        [*summed, f"    out[n, d] = sigmoid({score}) + {term} * {term} / {total} / {total}"],
        [
            *["total = 0.0", "for d in range(B):", f"    out[n, d] = {term}", "    total += out[n, d]"],
            *[f"for d in range({span}):", f"    out[n, d] /= {total}"],
        ],
        [
            *["total = 0.0", "for d in range(B):", f"    new = max(top, 2 * {score})"],
            f"    total = total * {pick('exp(top - new)', 'exp(top - new)', 'f')} + exp({score} - new)",
            *["    top = new", "for d in range(B):", f"    out[n, d] = exp({score} - top) / {total}"],
        ],
    )
    first = ["for d in range(B):", "    line[d] = x[n, d] + y[d]"] * (score == "line[d]")
    return ["for n in range(A):", *indented([*first, *top, *rest])]


def _filters(pick):
    """Scans that read around their place, in their input or in what they have written."""
    back, taps = pick("1", "2", "A"), pick("A", "A - 1", "3", "k")
    turns = pick("range(B)", "range(B)", "range(B - 1, -1, -1)", "range(2, B - 1)")
    at = pick("d - q", "d - q - 1", "d + q - 2")
    around = f"sum({pick('x', 'out')}[n, {at}] * x[q % A, 0] for q in range({taps}) if 0 <= {at} < B)"
    earlier = f"(out[n, d - {back}] * y[d] if d >= {back} else 0) * f"
    steps = pick(
        [f"out[n, d] = x[n, d] + {earlier}"],
        [f"out[n, d] = {earlier} + {around} * f * f + x[n, d]"],
        [
            "out[n, d] += x[n, d]",
            f"if d + {back} < B and x[n, d] > 0:",
            f"    out[n, d + {back}] += out[n, d] * f",
        ],
    )
    return ["for n in range(A):", *indented([f"for d in {turns}:", *indented(steps)])]


def _extremes(pick):
    value = pick("x[n, d]", "x[n, d] * y[d]", "x[ids[n] % A, d]")
    test = pick(f"{value} > best", f"{value} < best", f"best <= {value}", "x[n, 0] > best")
    search = ["for d in range(B):", f"    if {test}:", f"        best = {value}"]
    place = "argmax(x[e, d] for e, d in grid(A, B))"
    return pick(
        [
            "for n in range(A):",
            *indented([f"best = {pick('y[0]', 'x[n, 0] * 2')}", *search, "out[n, 0] = best"]),
        ],
        [f"line[0] = {pick('max', 'min')}(x[e, d] for e, d in grid(A, B)) * y[0]"],
        [
            "for n in range(A):",
            f"    out[n, 0] = x[n, argmax(x[n, d] * y[d] for d in range(B))] + x[n, {place} % B]",
        ],
    )


def _triples(pick):
    row = pick("ids[n] % A", "ids[n]", "(ids[n] + n) % A")
    step = pick(
        [f"out[{row}, d] += x[n, d] * y[d]"],
        [f"out[{row}, d] += x[n, d]", "line[d] += x[n, d]"],
        [f"out[n, 0] += (x[{row}, d] - x[n, d]) * (x[{row}, d] - y[d])"],
    )
    return ["for n, d in grid(A, B):", *indented(step)]


def _tables(pick):
    place = pick("ids[d % A] % B", "ids[d % A]", "d * d % B", "min(max(d - n, -1), 1) + 1")
    element = pick(f"y[{place}]", f"x[n, {place}]", f"(x[n - 1, {place}] if n > 0 and d > 2 else y[d])")
    return ["for n, d in grid(A, B):", f"    out[n, d] = {element} * x[n, d]"]


def _powers(pick):
    base = pick("(abs(x[n, d]) + 0.5)", "(2 + sin(x[n, d]))", "exp(y[n % B])")
    power = pick(
        f"{base} ** f", f"{base} ** y[d]", "x[n, d] ** 5", f"(-{base}) ** -3", f"log2({base}) + log10({base})"
    )
    return ["for n, d in grid(A, B):", f"    out[n, d] = {power}{pick('', ' / sqrt(2 + x[n, 0] * x[n, 0])')}"]
