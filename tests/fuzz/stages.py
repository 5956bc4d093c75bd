"""Random recurrences that call functions between their rows, and nests that share or repeat sums."""

from .expressions import Scope
from .loops import entry_of, indented, with_sizes


def staged_operator(rng, integral):
    scope = Scope(rng, integral, {"x": ("A", "B"), "y": ("B",)}, irregular=0.1)
    body = _shared_sums if integral else rng.choice([_recurrence, _recurrence, _shared_sums, _pairs])
    entry = entry_of(rng, body(scope))
    return with_sizes(rng, entry, [5, 9], [rng.choice([33, 37]), 3])


def _recurrence(scope):
    pick, rng = scope.one_of, scope.rng
    row = pick("n", "n", "ids[n] % A")
    steps = [
        ["top = max(peak, score)", "keep, share = exp(peak - top), exp(score - top)", "peak = top"],
        ["share = sigmoid(score)", "keep = 1 - share"],
        ["keep = tanh(score + peak)", "share = cos(y[n % B])", "peak = score"],
        ["keep, share = sigmoid(total), sin(score)"],
        ["keep = share = 0.5", "if score > 0:", "    share = exp(-score)", "    peak += share"],
        ["share = tanh(x[n, 0])", "keep = 0.5", "if flag:", "    keep = sigmoid(peak)", "    peak = share"],
    ]
    effects = [
        ["total = total * keep + share"],
        ["for d in range(B):", "    state[d] = state[d] * keep + share * x[row, d]"],
        ["for d in range(B):", f"    out[{pick('n', 'row')}, d] += share * {pick('state[d]', 'y[d]')}"],
        [f"line[{pick('n % B', '0')}] {pick('=', '+=')} total * keep"],
        ["count += share > 0.5", "out[n, count % B] += 1"],
    ]
    body = [
        *[f"if {pick('ids[n] % 3 == 0', 'x[n, 0] > 1', 'n == k')}: continue"] * rng.randint(0, 1),
        f"row = {row}",
        f"score = sum(x[row, d] * {pick('y[d]', 'y[d]', 'state[d]')} for d in range(B)) / B",
        *pick(*steps),
        *(line for effect in rng.sample(effects, rng.randint(2, 4)) for line in effect),
    ]
    span = pick("range(A)", "range(A)", "range(A - 1, -1, -1)", "range(1, A, 2)", "window(k, A, A)")
    return [
        "peak, total, count, state = y[0], 0.0, 0, zeros(B)",
        f"for n in {span}:",
        *indented(body),
        "for d in range(B):",
        "    line[d] += state[d] + total + peak",
    ]


def _shared_sums(scope):
    inner = scope.adding(axes=("n", "A")).adding(axes=("d", "B"))
    additions = [
        f"line[d] += {inner.value(1)}",
        f"line[(d + ids[n]) % B] += {inner.value(0)}",
        f"out[{scope.one_of('ids[n] % A', 'n // 2', 'n')}, d] += {inner.value(1)}",
        f"total += {inner.value(0)}",
    ]
    guard = [f"if {inner.condition(0)}: continue"] * scope.rng.randint(0, 1)
    nest = ["for n, d in grid(A, B):", *indented([*guard, *scope.rng.sample(additions, 2)])]
    if scope.rng.random() < 0.4:
        again = ["for r, n, d in grid(abs(s), A, B):", *nest[1:]]
        nest = ["for turn in range(abs(k) + 1):", *indented([*again, "line[0] = 1 - line[0]"])]
    return ["total = 0 * y[0]", *nest, "out[0, 0] += total"]


def _pairs(scope):
    """Each pair of rows has sums, of which some depend on one row alone, or on neither."""
    pick = scope.one_of
    own = ["x[n, d] * x[n, d]", "x[m, d] * x[m, d]", "x[m, d] * y[d]", "y[d]", "max(x[n, d], y[d])"]
    terms = [pick("x[n, d] * x[m, d]", "(x[n, d] - x[m, d]) ** 2"), *scope.rng.sample(own, 2)]
    span = pick("range(B)", "range(B)", "range(1, B)", "range(min(n, B))")
    additions = [f"{name} += {term}" for name, term in zip(("both", "one", "two"), terms, strict=True)]
    additions += [f"if {pick('flag', 'x[m, d] > 0', 'n < m')}: one += y[d]"] * scope.rng.randint(0, 1)
    result = pick(
        "both / sqrt(1 + one * one + two * two)", "max(both, one) * two", "min(x[n, 0], both) * x[n, 0]"
    )
    body = [f"both, one, two = 0.0, {pick('0.0', 'x[m, 0]')}, 0.0", f"for d in {span}:", *indented(additions)]
    header = f"for n, m in grid(A, {pick('A', 'A', 'min(A, k)')}):"
    return [header, *indented([*body, f"out[n, m % B] += {result}"])]
