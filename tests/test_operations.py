"""Each function in the table of operations, in every stage that reads it."""

import inspect
import itertools
import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from opwright import reference
from opwright._operations import FUNCTIONS
from scipy import special

ENTRY = """
- op : apply_{name}
  args : (Tensor x, double at = 0.25)
  output : Tensor(out)
  infer_meta :
    body : |
      _, N = x.shape
      out.shape = (N + int(8 * abs({name}({constants}))),)
  kernel :
    body : |
      for i in range(N):
          out[i] = {name}({elements})
  backward : auto
"""
STABLE = {
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "softplus": lambda x: math.log(1 + math.exp(x)),
    "logaddexp": lambda x, y: math.log(math.exp(x) + math.exp(y)),
}
PAGE = """\
# Functions of floats

A body may call these, beside the built-ins of [the body language](bodies.md). Each means what it does in
Python's `math` if it is there, but gives an infinity or NaN where that raises. In the gradients, `r` is the
result and `g` its gradient. `pytest tests/test_operations.py --update-golden` writes this page from the table
of operations.

| Function | Gives | Gradient | Vectorised |
|---|---|---|---|
"""


def entry(name):
    places = range(len(FUNCTIONS[name].operands))
    elements = ", ".join(f"x[{place}, i]" for place in places)
    return ENTRY.format(name=name, constants=", ".join("at" for _ in places), elements=elements)


@pytest.fixture(scope="module")
def package(build_pack):
    return build_pack("".join(map(entry, FUNCTIONS)))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_means_what_pythons_does(package, name):
    function, count = np.vectorize(STABLE.get(name) or getattr(math, name)), len(FUNCTIONS[name].operands)
    x = np.random.default_rng(0).uniform(0.1, 0.9, (count, 21))
    expected = np.concatenate([function(*x), np.zeros(int(8 * abs(function(*[0.25] * count))))])
    cpython = reference.load(Path(package.__file__).parents[2])
    for ops in (package.ops, cpython):
        assert_allclose(getattr(ops, f"apply_{name}")(x), expected, rtol=1e-14)
        assert_allclose(getattr(ops, f"apply_{name}")(x.astype("float32")), expected, rtol=1e-5)

    steps = 1e-6 * np.eye(count)[..., np.newaxis]
    slopes = [(function(*(x + step)) - function(*(x - step))) / 2e-6 for step in steps]
    gradient = getattr(package.ops, f"apply_{name}_grad")
    given = {"x": x, "out": expected, "out_grad": np.ones_like(expected)}
    arguments = [given[key] for key in inspect.signature(gradient).parameters if key in given]
    assert_allclose(gradient(*arguments), slopes, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "name", [name for name, each in FUNCTIONS.items() if each.vector and name not in STABLE]
)
def test_a_vector_form_holds_over_the_whole_range(package, name, dtype):
    rng, count = np.random.default_rng(0), len(FUNCTIONS[name].operands)
    edges = [0.0, -0.0, 1, -1, 0.5, 2, 8, 1000, 88.7, -103, 709, 1e7, 1e-30, 1e30, np.inf, -np.inf, np.nan]
    spread = rng.choice([-1, 1], (count, 4000)) * np.exp(rng.uniform(-12, 7, (count, 4000)))
    x = np.hstack([np.array(list(itertools.product(edges, repeat=count))).T, spread]).astype(dtype)
    exact = getattr(np, name, None) or getattr(special, name)
    with np.errstate(all="ignore"):
        expected = exact(*x.astype("float64")).astype(dtype)
    found, limits = getattr(package.ops, f"apply_{name}")(x)[: x.shape[1]], np.finfo(dtype)
    assert_allclose(found, expected, rtol=6 * limits.eps, atol=2 * limits.smallest_subnormal)
    assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()


def test_atan2_knows_the_quadrants(package):
    x = np.array([[1, 1, -1, -1, 0.0, -0.0, 0], [1, -1, -1, 1, -1, -1, 0]])
    assert_allclose(package.ops.apply_atan2(x)[:7], np.array([1, 3, -3, -1, 4, -4, 0]) * np.pi / 4)


def test_the_stable_forms_hold_at_the_extremes(package):
    ops, x = package.ops, np.array([[-np.inf, -1e30, -700, -40, 0, 40, 700, 1e30, np.inf] * 3])
    with np.errstate(over="ignore"):
        sigmoid = 1 / (1 + np.exp(-x[0]))
    assert_allclose(ops.apply_sigmoid(x)[:27], sigmoid, rtol=1e-14)
    assert_allclose(ops.apply_softplus(x)[:27], np.logaddexp(x[0], 0), rtol=1e-14)
    assert_allclose(ops.apply_softplus_grad(x, np.ones_like(ops.apply_softplus(x)))[0], sigmoid, rtol=1e-14)
    pairs = np.array([[-np.inf, -np.inf, 3, 1e300, np.inf], [-np.inf, 2, -np.inf, 1e300, np.inf]])
    result = ops.apply_logaddexp(pairs)
    assert_allclose(result[:5], np.logaddexp(*pairs))
    gradient = ops.apply_logaddexp_grad(pairs, np.ones_like(result))
    assert gradient.tolist() == [[0, 0, 1, 0.5, 0.5], [0, 1, 0, 0.5, 0.5]]


def test_the_gradient_of_lgamma_is_right_far_from_one(package):
    x = np.array([[-7.3, -0.5, 1e-3, 20, 1e6]])
    step = 1e-6 * np.array([1, 1, 1e-3, 1, 1e6])
    slopes = np.diff(np.vectorize(math.lgamma)([x[0] - step, x[0] + step]), axis=0) / (2 * step)
    ones = np.ones_like(package.ops.apply_lgamma(x))
    assert_allclose(package.ops.apply_lgamma_grad(x, ones), slopes, rtol=1e-7)


def test_a_packs_own_function_wins_over_one_of_the_tables(build_pack):
    own = "- {func : sin, args : (v), body : return v + 1}\n"
    own += "- {func : float64, args : (v), body : return 2 * v}\n"
    package = build_pack(own + entry("sin").replace("sin(x[0, i])", "float64(sin(x[0, i]))"))
    for ops in (package.ops, reference.load(Path(package.__file__).parents[2])):
        assert ops.apply_sin(np.ones((1, 2))).tolist() == [4, 4, *[0] * 10]


def test_the_manual_lists_the_table(golden):
    lines = PAGE.splitlines()
    for name, function in FUNCTIONS.items():
        call = f"{name}({', '.join('xy'[: len(function.operands)])})"
        gradients = ", ".join(f"`{rule or 0}`" for rule in function.derivative)
        lines.append(f"| `{call}` | {function.doc} | {gradients} | {'yes' if function.vector else 'no'} |")
    golden(Path(__file__).parents[1] / "docs" / "functions.md", "\n".join(lines) + "\n")


POWER = """
- op : power
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    body : |
      assert x.ndim == 1 and y.shape == x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32, float64]
    body : |
      for i in range(x.shape[0]):
          out[i] = x[i] ** y[i]
"""


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_vector_power_holds_over_the_whole_range(build_pack, dtype):
    power = build_pack(POWER).ops.power
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    edges = [
        0.0,
        -0.0,
        1,
        -1,
        0.5,
        -0.5,
        2,
        -2,
        3,
        -3,
        4,
        1e30,
        -1e30,
        limits.smallest_subnormal,
        np.inf,
        -np.inf,
        np.nan,
    ]
    base = np.exp(rng.choice([0.3, 3, 80], 6000) * rng.uniform(-1, 1, 6000)).astype(dtype)
    exponent = rng.uniform(-1.2, 1.2, 6000) * np.log(limits.max) / np.log(base)
    x, y = np.hstack([np.array(list(itertools.product(edges, edges))).T, [base, exponent]]).astype(dtype)
    with np.errstate(all="ignore"):
        expected = np.power(x.astype("float64"), y.astype("float64")).astype(dtype)
    found = power(x, y)
    assert_allclose(found, expected, rtol=6 * limits.eps, atol=2 * limits.smallest_subnormal)
    assert (np.signbit(found) == np.signbit(expected))[expected == 0].all()
    whole = np.arange(-100, 100, dtype=dtype)
    assert power(np.full_like(whole, 2), whole).tolist() == (2.0**whole).tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_logarithm_of_a_power_of_its_base_is_whole(package, dtype):
    for name, base, whole in (("log2", 2.0, np.arange(-140, 120)), ("log10", 10.0, np.arange(20))):
        found = getattr(package.ops, f"apply_{name}")((base**whole).astype(dtype)[None])
        assert found[: len(whole)].tolist() == whole.tolist()
