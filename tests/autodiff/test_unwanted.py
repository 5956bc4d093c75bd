"""Under autograd a derived gradient does no work for the inputs that want none."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

PACK = Path(__file__).parents[1] / "packs" / "unwanted"
SHAPES = {"x": (37, 50), "weight": (50, 29), "bias": (29,)}
CHOICES = [chosen for count in (1, 2) for chosen in combinations(SHAPES, count)]


@pytest.fixture(scope="module")
def pack(build_pack):
    return build_pack(PACK)


@pytest.fixture
def arrays():
    rng = np.random.default_rng(0)
    return {name: rng.normal(size=shape).astype("float32") for name, shape in SHAPES.items()}


def gradients(pack, arrays, chosen):
    tensors = {name: pack.to_tensor(x, stop_gradient=name not in chosen) for name, x in arrays.items()}
    found = pack.grad([pack.ops.dense(**tensors)], [tensors[name] for name in chosen])
    return {name: gradient.numpy() for name, gradient in zip(chosen, found, strict=True)}


@pytest.mark.parametrize("chosen", CHOICES, ids="+".join)
def test_the_others_are_never_written_and_these_keep_their_bits(pack, arrays, chosen, untouched):
    found, whole = gradients(pack, arrays, chosen), gradients(pack, arrays, SHAPES)
    assert untouched() == [shape for name, shape in SHAPES.items() if name not in chosen]
    for name in chosen:
        assert_array_equal(found[name], whole[name])


def test_a_direct_call_afterwards_gives_them_all(pack, arrays, untouched):
    x, weight, bias = arrays.values()
    gradients(pack, arrays, ["x"])
    assert len(untouched()) == 2
    _, weight_grad, bias_grad = pack.ops.dense_grad(x, weight, bias, np.ones((37, 29), "float32"))
    slope = 1 - np.tanh(x @ weight + bias) ** 2
    assert_allclose(weight_grad, x.T @ slope, atol=1e-4)
    assert_allclose(bias_grad, slope.sum(0), atol=1e-4)


def test_a_second_derivative_reaches_an_input_that_the_first_left_out(pack, untouched):
    x, y = (pack.to_tensor(np.array(values), stop_gradient=False) for values in ([1.0, 2.0], [3.0, 5.0]))
    (slope,) = pack.grad([pack.ops.scaled_square(x, y)], [x], create_graph=True)
    assert len(untouched()) == 1
    assert [each.numpy().tolist() for each in pack.grad([slope], [x, y])] == [[6, 10], [2, 4]]
