"""Random operators made of loops: any nest, and the maps and reductions of rows that get vectorised."""

from dataclasses import replace

from .expressions import Scope

SHAPES = """\
A, B = x.shape
assert y.shape == (B,) and ids.shape == (A,), "x, y and ids do not agree"
out.shape = (A, B)
line.shape = (B,)
"""


def nest_operator(rng, integral):
    scope = Scope(rng, integral, {"x": ("A", "B"), "y": ("B",)})
    writable = {"out": ("A", "B"), "line": ("B",)}
    if rng.random() < 0.3:
        scope = replace(scope, tensors={**scope.tensors, **writable})
    lines = [line for _ in range(rng.randint(1, 2)) for line in loop(scope, writable, 2)]
    return entry_of(rng, lines)


def rows_operator(rng, integral):
    scope = Scope(rng, integral, {"x": ("A", "B"), "y": ("B",)}, axes=(("n", "A"),), irregular=0.08)
    lines = []
    for _ in range(rng.randint(0, 2)):
        name, inner = scope.fresh("v"), scope.adding(axes=("d", "B"))
        condition = f" if {inner.condition(0)}" if rng.random() < 0.3 else ""
        kind = scope.one_of("sum", "sum", "max", "min")
        start = "" if kind == "sum" or not condition else f"{kind}(x[n, 0], "
        lines.append(
            f"{name} = {start}{kind}({inner.value(2)} for d in range(B){condition}){')' * bool(start)}"
        )
        scope = scope.adding(values=name)
    inner = scope.adding(axes=("d", "B"))
    stores = [f"out[n, d] = {inner.value(3)}", *(f"out[n, d] += {name}" for name in scope.values)]
    if rng.random() < 0.4:
        stores += [f"if {inner.condition(0)}:", f"    line[d] += {inner.value(1)}"]
    lines += [f"for d in range({scope.one_of('B', 'B', '1, B - 1')}):", *indented(stores)]
    return entry_of(rng, ["for n in range(A):", *indented(lines)])


def entry_of(rng, lines):
    def example(rows, columns):
        return {
            "x": [rows, columns],
            "y": [columns],
            "ids": {"value": [rng.randint(-4, 9) for _ in range(rows)]},
            "k": rng.randint(-2, 4),
            "s": rng.choice([-3, -1, 1, 2, 3]),
            "flag": rng.random() < 0.5,
        }

    return {
        "args": "(Tensor x, Tensor y, Tensor ids, int k, int s, bool flag, float f = 0.3)",
        "output": "Tensor(out), Tensor(line)",
        "infer_meta": {"body": SHAPES},
        "kernel": {"index": ["ids"], "body": "\n".join(lines) + "\n"},
        "examples": [example(3, 5), example(2, rng.choice([17, 35]))],
    }


def with_sizes(rng, entry, *shapes):
    """The entry, with those shapes of `x` in its examples."""
    for example, sizes in zip(entry["examples"], shapes, strict=True):
        ids = [rng.randint(-4, 9) for _ in range(sizes[0])]
        example |= {"x": sizes, "y": sizes[1:], "ids": {"value": ids}}
    return entry


def indented(lines):
    return [f"    {line}" for line in lines]


def loop(scope, writable, depth):
    if not scope.axes and scope.rng.random() < 0.4:
        row, column = scope.fresh("i"), scope.fresh("i")
        header = f"for {row}, {column} in grid(A, B)"
        inner, depth = scope.adding(axes=(row, "A")).adding(axes=(column, "B")), depth - 1
    else:
        header, inner = scope.loop()
    return [f"{header}:", *indented(_block(inner, writable, depth - 1))]


def _store(scope, writable, value):
    target = replace(scope, tensors={**scope.tensors, **writable}).element(list(writable))
    return f"{target} {scope.one_of('=', '+=', '+=', '-=')} {value}"


def _block(scope, writable, depth):
    """Statements that end by storing each local that they made, so that none is dead."""
    lines, results = [], []
    for _ in range(scope.rng.randint(1, 3)):
        kind = scope.one_of("value", "integer", "update", "store", "store", "if", "loop", "loop", "scratch")
        if kind == "value":
            results.append(scope.fresh("v"))
            lines.append(f"{results[-1]} = {scope.value(2)}")
            scope = scope.adding(values=results[-1])
        elif kind == "integer":
            name = scope.fresh("m")
            lines.append(f"{name} = {scope.integer(2)}")
            results.append(f"{name} % 5 * {scope.element()}")
            scope = scope.adding(integers=name)
        elif kind == "update" and scope.values:
            name, value = scope.rng.choice(scope.values), scope.value(1)
            damped = (
                f"{name} = {name} // 2 + {value}" if scope.integral else f"{name} = tanh({name} * {value})"
            )
            lines.append(
                scope.one_of(
                    f"{name} += {scope.element()}", f"{name} = max({name}, {scope.element()})", damped
                )
            )
        elif kind == "if" and depth >= 0:
            lines += [f"if {scope.condition(1)}:", *indented(_block(scope, writable, depth - 1))]
            if scope.rng.random() < 0.5:
                lines += ["else:", *indented(_block(scope, writable, depth - 1))]
        elif kind == "loop" and depth > 0:
            lines += loop(scope, writable, depth)
        elif kind == "scratch" and depth > 0:
            name = scope.fresh("t")
            lines += [f"{name} = zeros(B)", *loop(scope, {name: ("B",)}, 1)]
            scope = replace(scope, tensors={**scope.tensors, name: ("B",)})
            results.append(scope.element([name]))
        else:
            lines.append(_store(scope, writable, _tamed(scope, scope.value(2))))
    return lines + [_store(scope, writable, _tamed(scope, result)) for result in results]


def _tamed(scope, value):
    """A value that is fed back through an output would otherwise grow without bound."""
    return f"tanh({value})" if "out" in scope.tensors and not scope.integral else value
