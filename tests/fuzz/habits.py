"""Random operators in a programmer's habits: counters, `while`, delays, flat views, and short rows."""

from .expressions import Scope
from .layouts import with_pixels
from .loops import indented


def habit_operator(rng, integral):
    pick = Scope(rng, integral, {}).one_of
    bodies = [_counters, _whiles, _delays, _flat_views, _slices, _borders]
    body = rng.choice(bodies if integral else [*bodies, _short_rows, _short_rows, _short_rows])
    tall = [(35, rng.choice([2, 3, 4])), (17, rng.choice([5, 9]))]
    return with_pixels(rng, body(rng, pick), 3, tall if body is _short_rows else [(3, 9), (5, 35)])


def _counters(rng, pick):
    """Some run past the end of the array, and some are read between their steps, or after the loop."""
    rows = pick("range(A)", "range(A - 1, -1, -1)", "range(k, A, 2)", "range(s)", "window(s, 3, A)")
    columns = pick("range(B)", "range(1, B, 3)", "range(B - k)", "range(n % B)", "range(k - 2)")
    step = pick("at += 1", "at += 1", "at = at + k", "at -= 1", "at += flag", "at += ids[n % A] > 0")
    work = [pick("flat[at] += x[n % A, d]", "flat[at % out.size] += x[n % A, d] * at"), step]
    rng.shuffle(work)
    inner = [f"for d in {columns}:", *indented(work), *pick([], ["at += s"], ["line[at % B] += y[0]"])]
    start = pick("0", "0", "k", "abs(ids[0])", "A * B - 1")
    head = ["flat = out.reshape(out.size)", f"at = {start}"]
    return [*head, f"for n in {rows}:", *indented(inner), "pixels[0, 0, 0] = y[0] * at"]


def _whiles(rng, pick):
    up = (
        pick("0", "k", "s"),
        pick("d < B", "d <= B - 2", "2 * d + k < B", "B - s > d"),
        pick("d += 1", "d += 3"),
    )
    down = "B - 1", pick("d >= 0", "d > k", "s <= d"), pick("d -= 1", "d = d - 2")
    start, test, step = rng.choice([up, up, down])
    work = [
        pick("out[n, d] = x[n, d] * y[d]", "total += x[n, d % B] * d", "out[n, d % B] += total + y[0]"),
        step,
    ]
    rng.shuffle(work)
    work += pick([], [], ["if total > 2:", "    break"])
    loop = [f"d, total = {start}, y[0]", f"while {test}:", *indented(work), "pixels[n, 0, 1] = total * d"]
    return ["for n in range(A):", *indented(loop)]


def _delays(rng, pick):
    """What is handed on may be an element that the loop changes, or another delayed value."""
    span = pick("range(B)", "range(B - 1, -1, -1)", "range(k, B, 2)", "range(min(s, B))")
    value = pick(
        "x[n, d]", "x[n, d] * y[d]", "y[ids[n] % B]", "out[n, d]", "x[n, 0] * d", "p[n, d, 0] + older"
    )
    use = pick("out[n, d] = x[n, d] - last * older", "line[d] += last - older", "out[n, d] += last * y[d]")
    work = ["older = last", f"last = {value}", use]
    rng.shuffle(work)
    loop = ["last, older = y[0], x[n, 0]", f"for d in {span}:", *indented(work)]
    return ["for n in range(A):", *indented([*loop, *pick([], ["pixels[n, 0, 0] = last - 2 * older"])])]


def _flat_views(rng, pick):
    views = ["a, b = x.reshape(A * B), p.reshape(p.size)", "c = out.reshape(out.size)"]
    first = pick("a[n * B + d]", "a[d * A + n]", "a[m * B + d]", "a[n * B + d + k]", "a[(A - n) * B - 1 - d]")
    second = pick("b[(m * B + d) * 3 + 1]", "b[(n * B + d) * 3 + m % 3]", "b[m * 3 * B + d]", "a[m * B + d]")
    loops = ["for n, m, d in grid(A, A, B):", f"    c[n * B + d] += {first} * {second}"]
    size = pick("B", "(B - 1)", "(B - k)")
    one = [f"for at in range(A * {size}):", f"    n, d = at // {size}, at % {size}"]
    one += [f"    out[n, d] = sum(x[m, d] * p[n, {pick('d, m % 3', 'm % B, 0')}] for m in range(A))"]
    return pick([*views, *loops], [*views, *loops], one)


def _slices(rng, pick):
    """Frames of a row, of which the last may be cut short."""
    hop, size = pick("2", "abs(s) + 1", "A"), pick("3", "abs(k) + 1", "B // 2")
    frames = pick(f"(B - ({size})) // ({hop}) + 1", "B // 2", "B")
    frame = f"frame = x[n, d * ({hop}) : d * ({hop}) + {size}{pick('', '', ' + k')}]"
    total = pick("sum(v * v for v in frame)", "len(frame) * y[0]", "sum(v * q for q, v in enumerate(frame))")
    return [f"for n, d in grid(A, {frames}):", *indented([frame, f"out[n, d] = {total}"])]


def _borders(rng, pick):
    tests = ["i < 0", "i >= A", "j < 0", "j >= B", *pick([], ["q == k"], ["x[n, d] > 0"])]
    rng.shuffle(tests)
    skip = pick([f"if {' or '.join(tests)}:"], [f"outside = {' or '.join(tests)}", "if outside:"])
    work = ["i, j = n + r - 1, d + q - k", *skip, "    continue", "out[n, d] += x[i, j] * y[q % B]"]
    return ["for n, d, r, q in grid(A, B, 3, k + 2):", *indented(work)]


def _short_rows(rng, pick):
    """Each row is summed up and then written: whole, in part, twice, or after another nest."""
    term = pick("x[n, e] ** 2", "exp(x[n, e]) * y[e]", "p[n, e, 1] * x[n, e]", "x[n, e] * x[n, B - 1 - e]")
    total = pick(f"sum({term} for e in range(B))", f"max({term} for e in range(B))")
    writes = [
        ["for d in range(B):", "    out[n, d] = x[n, d] / scale"],
        ["for d in range(B):", "    out[n, d] += tanh(x[n, d]) * scale"],
        ["for d in range(min(k, B)):", "    out[n, d] = scale"],
        ["for d, c in grid(B, 3):", "    pixels[n, d, c] = p[n, d, c] * scale + y[d]"],
        ["for d in range(B):", "    out[n, d] = sum(out[n, e] * y[e] for e in range(d)) / 4 + scale"],
        ["if scale > 3:", "    for d in range(B):", "        out[n, d] -= x[n, d]"],
        ["for d in range(B):", "    line[d] += x[n, d] * scale"],
    ]
    work = [line for write in rng.sample(writes, rng.choice([1, 1, 2])) for line in write]
    before = pick([], [], ["for n, d in grid(A, B):", "    out[n, d] = y[d]"])
    return [*before, "for n in range(A):", *indented([f"scale = 2 + abs({total})", *work])]
