"""Random operators with several totals in a loop, with strides by phase, and with sums that lanes share."""

from .expressions import Scope
from .loops import entry_of, indented, with_sizes


def product_operator(rng, integral):
    pick = Scope(rng, integral, {}).one_of
    floats = [_totals, _totals, _factors, _cells, _shared_sums, _iterations, _rows, _groups]
    lines = rng.choice([_phases, _phases] + floats * (not integral))(pick)
    return with_sizes(rng, entry_of(rng, lines), [2, 3, 6], rng.choice([[3, 36], [9, 54], [17, 140]]))


def _totals(pick):
    """A total may be read in its loop, or share a function with the other."""
    first = pick("u = x[n, e]", "u = 0.3 * m * e", "u = tanh(x[n, e] * x[m, e])", "u = p / 64")
    terms = [
        f"p += u * {pick('x[m, e]', 'u', 'y[e]')}",
        f"q += {pick('x[n, e]', 'cos(u)')} * x[m, B - 1 - e]",
    ]
    terms = pick(terms, terms, ["if e != m:", *indented(terms)], [*terms, "out[n, e] += u"])
    loop = ["p, q = 0.0, y[0]", "for e in range(B):", *indented([first, *terms])]
    last = pick("sigmoid(p / B) * q", "tanh((p + y[m % B]) / B) + tanh(q / B)", "p - q")
    return ["for n, m in grid(A, A):", *indented([*loop, f"out[n, m % B] += {last}"])]


def _factors(pick):
    """A formula that one of three or four loops does not change."""
    named = ["u = x[n, e] - y[q]", "v = u if u > 0 else exp(u) - 1", "out[n, m] += v * x[m, e] * x[q, e] / B"]
    wave = pick("cos(x[0, e] * y[d])", "exp(-(y[d] - y[e]) ** 2)", "tanh(y[d] * e)")
    return pick(
        ["assert A <= B", "for n, m, q, e in grid(A, A, A, B):", *indented(named)],
        ["for n, d in grid(A, B):", f"    out[n, d] = sum(x[n, e] * {wave} for e in range(B)) / B"],
        [
            "for n, d in grid(A, B):",
            f"    out[n, d] = sum(x[n, e] * {wave} for e in range(B)) / B + out[n, d - 1]",
        ],
        [
            "for n, m, e in grid(A, A, B):",
            f"    out[n, e] += x[m, e] * tanh(y[{pick('e', '0')}] * x[n, 0]) * x[m, 1]",
        ],
    )


def _cells(pick):
    """A recurrence whose gates are products with the row before, or with one that it has just changed."""
    row = pick("n - 1", "n - 1", "0", "n")
    sums = [f"p += out[{row}, e] * y[(e + d) % B]", f"q += out[{row}, e] * x[d % A, e]"]
    gates = ["p, q = 0.0, 0.0", "if n > 0:", *indented(["for e in range(B):", *indented(sums)])]
    return [
        "for n, d in grid(A, B):",
        *indented([*gates, "out[n, d] = tanh(p / B + x[n, d]) * sigmoid(q / B)"]),
    ]


def _phases(pick):
    """A stride may be longer than the loop, zero or negative."""
    by, at = pick("2", "3", "stride", "s", "2**40"), pick("d - q", "d + 1 - q", "d + q", "d + k")
    test = pick(f"({at}) % {by} == 0 and ", f"({at}) % {by} == 0 and ", "")
    term = [f"if {test}0 <= ({at}) // {by} < B:", f"    out[n, d] += x[n, ({at}) // {by}] * x[q, 0]"]
    loops = pick("n, d, q in grid(A, B, A)", "n, d, q in grid(A, B // 2 * 2, A)", "q, n, d in grid(A, A, B)")
    return ["stride = abs(s) + 1", f"for {loops}:", *indented(term)]


def _shared_sums(pick):
    """The long loop may be the lanes, which then all add to the same few elements."""
    term = pick("sigmoid(y[d] * x[n, 0]) * x[n, 1]", "exp(-(y[d] - x[n, 0]) ** 2)", "y[d] * x[n, 2]")
    return ["for d, n in grid(B, A):", f"    out[{pick('0, d', 'n, 0')}] += {term}"]


def _iterations(pick):
    """Each lane takes its own number of turns, and so has a tape of its own length."""
    step = ["a = 0.5 * sin(a) + 0.1 * y[d]", "turns += 1"]
    limit = pick("d % 5", "(d * n) % 7", "ids[n] + d % 2")
    loop = pick(
        [f"while turns < {limit}:", *indented(step)],
        [
            f"for _ in range({pick('6', '2**40', 'k')}):",
            *indented([f"if turns >= {limit}:", "    break", *step]),
        ],
    )
    return ["for n, d in grid(A, B):", *indented(["a, turns = x[n, d], 0", *loop, "out[n, d] = a"])]


def _rows(pick):
    """A scan that stores on only some of its paths, and rows that are weighed by a function."""
    stop = pick(
        ["if d > n + 4:", "    break"],
        ["if d % 3 == n:", "    continue"],
        ["if d == 2:", "    out[n, d] = y[d]", "    continue"],
    )
    scan = [*stop, "state = 0.5 * state + sigmoid(x[n, d])", "out[n, d] = state"]
    weighed = ["light *= sigmoid(x[n, m % B])", "for d in range(B):", "    out[n, d] += light * x[m, d]"]
    ragged = ["total = sum(exp(x[m, d]) for m in range(ids[n] % A, A))", "out[n, d] = log(total + 1)"]
    return pick(
        ["for n in range(A):", *indented(["state = 0.0", "for d in range(B):", *indented(scan)])],
        ["for n in range(A):", *indented(["light = 1.0", "for m in range(A):", *indented(weighed)])],
        ["for n, d in grid(A, B):", *indented(ragged)],
    )


def _groups(pick):
    """Most are a softmax within groups, and some only look like one."""
    own, other = "ids[n] % 3, d", pick(*["ids[n] % 3, d"] * 3, "n % 3, d", "ids[n] % 3, B - 1 - d", "0, d")
    peaks = ["for n, d in grid(A, B):", f"    peak[{own}] = max(peak[{own}], x[n, d])"]
    terms = [f"out[n, d] = exp(x[n, d] - peak[{pick(own, other)}])", f"total[{own}] += out[n, d]"]
    terms += pick([], [], [], [f"peak[{own}] += y[d] / 8"])
    last = pick(f"out[n, d] /= total[{own}]", f"out[n, d] = exp(x[n, d] - peak[{other}]) / total[{own}]")
    sweeps = ["for n, d in grid(A, B):", *indented(terms), "for n, d in grid(A, B):", f"    {last}"]
    return ["peak, total = zeros(3, B), zeros(3, B)", *peaks, *sweeps]
