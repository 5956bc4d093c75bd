"""What to write in a body in place of Python that the language lacks."""

FOR_SYNTAX = {
    "While": "loop with `for` over a `range`",
    "Break": "put the rest of the loop's body under an `if`",
    "Continue": "put the rest of the loop's body under an `if`",
    "Raise": 'write `assert condition, "message"`',
    "FunctionDef": "write a `func` entry",
    "Lambda": "write a `func` entry",
    "BitAnd": "use `and`",
    "BitOr": "use `or`",
    "BitXor": "a power is written `**`",
    "LShift": "multiply by `2 ** n`",
    "RShift": "divide with `// 2 ** n`",
    "MatMult": "loop over the result's elements, with a `sum(… for k in range(K))` for each",
}

FOR_CALLS = {
    "append": "make a scratch array with `zeros(n)`, and assign its elements",
    "argmin": "take the `argmax` of the negated values",
    "atan2": "the functions of angles are `sin` and `cos`",
    "divmod": "use `//` and `%`",
    "isinf": "write `abs(v) == inf`",
    "list": "use `tuple`: a list is the same thing",
    "mean": "divide a `sum(… for … in …)` by the count",
    "pow": "use `**`",
    "print": "step through the body with `opwright.reference.load(DIR, debug=True)`",
    "reversed": "count down with `range(n - 1, -1, -1)`",
    "tan": "write `sin(v) / cos(v)`",
}

OVER_ELEMENTS = (
    "a body works on elements: loop over them, as in `sum(x[i] for i in range(N))` or `out[i] = x[i]`"
)
