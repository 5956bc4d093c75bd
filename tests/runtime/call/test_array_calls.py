"""Calls on NumPy arrays: what is accepted, and how the rest is refused."""

import inspect
import sys

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from opwright_runtime._call.memo import MAX_ENTRIES

X = np.arange(12, dtype="float32").reshape(3, 4)


def misaligned(array):
    result = np.empty(array.nbytes + 1, "uint8")[1:].view(array.dtype).reshape(array.shape)
    result[...] = array
    assert not result.flags.aligned
    return result


LAYOUTS = {
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "read-only": lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    "misaligned": misaligned,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "subclass": lambda x: x.view(np.recarray),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_result_and_is_not_written(pack, layout):
    x = LAYOUTS[layout](X.copy())
    weight = np.arange(4, dtype="float32")
    for given in (X, x, x):  # the later calls find a plan
        out = pack.ops.scale(given, 3)
        assert (type(out), out.dtype) == (np.ndarray, X.dtype)
        assert_array_equal(out, X * 3)
        assert_array_equal(pack.ops.weigh(given, weight), X * weight)
        assert_array_equal(pack.ops.backwards(given), X[::-1])
    assert_array_equal(x, X)


@pytest.mark.parametrize("x", [np.float32(2), np.zeros((0, 3)), X.astype(ml_dtypes.bfloat16), X.astype("f2")])
def test_scalars_empty_arrays_and_16_bit_types(pack, x):
    out = pack.ops.scale(x)
    assert (out.shape, out.dtype) == (x.shape, x.dtype)
    assert_array_equal(out.astype("float64"), x.astype("float64") * 2)


@pytest.mark.parametrize(
    "sizes", [[2, 3], (2, 3), range(2, 4), np.array([2, 3], "int32"), [np.int64(2), np.array(3)]]
)
def test_sizes_may_be_any_sequence_of_integers(pack, sizes):
    assert_array_equal(pack.ops.corner(X, sizes), X[:2, :3])


def test_values_that_look_alike_do_not_share_a_plan(pack):
    assert_array_equal(pack.ops.scale(X, shift=1), X * 2 + 1)
    for shift in (1.0, True):
        with pytest.raises(TypeError, match="shift must be an integer"):
            pack.ops.scale(X, shift=shift)
    bits = np.float64(2).view("int64")
    assert_array_equal(pack.ops.scale(X, np.float64(2)), X * 2)
    assert_allclose(pack.ops.scale(X, bits), X * float(bits))
    assert np.signbit([pack.ops.fill(1, 1, zero)[0, 0] for zero in (0.0, -0.0)]).tolist() == [False, True]


def test_a_list_may_change_between_calls(pack):
    sizes = [1, 1]
    pack.ops.corner(X, sizes)
    sizes[1] = 3
    assert pack.ops.corner(X, sizes).shape == (1, 3)


def test_plans_are_bounded(pack):
    for shift in range(3 * MAX_ENTRIES):
        assert pack.ops.scale(X, shift=shift)[0, 0] == shift
    assert len(pack._operators.PACK.operators["scale"]._plans) <= MAX_ENTRIES


MISTAKES = [
    ("scale", (X.astype("int32"),), TypeError, "x must have dtype .*float64.*, got int32"),
    ("scale", (X.astype(object),), TypeError, "x must have dtype .*, got object"),
    ("scale", ([1.0],), TypeError, r"x must be a NumPy array.*, got the list \[1.0\]"),
    ("scale", (None,), TypeError, "x must be a NumPy array.*, got None"),
    ("scale", (np.ma.array(X),), TypeError, "x must be a NumPy array.*MaskedArray"),
    ("scale", (np.zeros((1,) * 9),), ValueError, "x must have .*8 dimensions, got rank 9"),
    ("scale", (X, "2"), TypeError, "factor must be a real number, got '2'"),
    ("scale", (X, 2, 2**63), OverflowError, f"shift must fit int64, got {2**63}"),
    ("scale", (X, 2, 10**5000), ValueError, "shift must fit int64"),
    ("scale", (X, 2, 0, 1), TypeError, "negate must be True or False, got 1"),
    ("triple", (X.astype("int32"),), TypeError, "x must have dtype .*, got int32"),
    ("weigh", (X, np.ones(4)), TypeError, "weight must have the dtype of x, float32, got float64"),
    ("weigh", (X[0], X[0]), ValueError, r"x must have 2 dimensions, got rank 1, shape \(4,\)"),
    ("weigh", (X, X[:, 0]), ValueError, r"weight must have shape \(4,\), got \(3,\)"),
    ("pick", (X[0], X[0]), TypeError, "positions must have dtype int32 or int64, got float32"),
    ("pick", (X[0], np.array([4])), IndexError, ""),
    ("pick", (X[0], np.array([-1], "int32")), IndexError, ""),
    ("corner", (X, 2), TypeError, "sizes must be a list of integers, got 2"),
    ("corner", (X, [1, 1.5]), TypeError, r"sizes must be a list of integers, got \[1, 1.5\]"),
    ("corner", (X, [1, 2, 3]), ValueError, r"sizes must have length 2, got \(1, 2, 3\)"),
    ("corner", (X, [1, 1], [1]), ValueError, r"steps must have length 2 or more, got \(1,\)"),
    ("corner", (X, [1, 1], [1, 0]), ZeroDivisionError, r"steps=\(1, 0\)"),
    ("corner", (X, [-1, 1]), ValueError, "out would have a negative size"),
    ("corner", (X, [1, 1], [1, 1], "a\0"), TypeError, "fit must be a string"),
    ("corner", (X, [1, 1], [1, 1], "%s {x} é"), ValueError, "fit must be exact or clip, got %s {x} é"),
    ("fill", (2**62, 1), OverflowError, "does not fit int64"),
    ("fill", (2**40, 2**40), MemoryError, "too large for memory"),
    ("spectrum", (np.ones(4), "shape"), RuntimeError, r"out is Meta\(\(3,\).*gave Meta\(\(4,\)"),
]


@pytest.mark.parametrize(("name", "args", "error", "message"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_names_the_operator_the_argument_and_the_value(pack, name, args, error, message):
    with pytest.raises(error, match=f"^{name}: .*{message}"):
        getattr(pack.ops, name)(*args)


def test_an_output_that_the_machine_cannot_hold_is_a_memory_error(pack):
    with pytest.raises(MemoryError):
        pack.ops.fill(2**27, 2**28)


def test_optional_and_intermediate(pack):
    weight = np.ones(4, "float32")
    assert_array_equal(pack.ops.weigh(X, weight, weight), X + 1)
    assert pack.ops.weigh_grad(X, weight, None, X)[2] is None
    assert pack.ops.split_sign(X[0])[2].tolist() == [3]
    assert pack.ops.split_sign(X[0], count=False)[2] is None
    assert_allclose(pack.ops.soften(X[0]), np.sin(X[0]), rtol=1e-6)


def test_a_meta_stands_only_for_an_input_whose_elements_are_not_read(pack):
    meta = pack.Meta(X.shape, X.dtype)
    assert_array_equal(pack.ops.scale_grad(meta, X, 2, False), X * 2)
    with pytest.raises(TypeError, match="out_grad must be a NumPy array"):
        pack.ops.scale_grad(X, meta, 2, False)


def test_a_float_attribute_is_a_float32(pack):
    assert pack.ops.fill(1, 1)[0, 0] == float(np.float32(0.1))
    assert inspect.signature(pack.ops.fill).parameters["value"].default == 0.1


def test_a_python_kernel_cannot_write_or_return_its_input(pack):
    x = np.arange(6.0)
    assert_allclose(pack.ops.spectrum(x), np.fft.rfft(x), atol=1e-12)
    with pytest.raises(ValueError, match="read-only"):
        pack.ops.spectrum(x, "write")
    pack.ops.backwards(x)[0] = -1
    assert_array_equal(x, np.arange(6.0))


@pytest.mark.parametrize(
    ("how", "expected"),
    [("same", X * 2), ("view", X[::-1] * 2), ("broadcast", X[[0] * len(X)] * 2), ("input", X)],
)
def test_each_element_of_a_python_kernels_outputs_has_memory_of_its_own(pack, how, expected):
    x = X.copy()
    left, right = pack.ops.twins(x, how)
    assert_array_equal(right, expected)
    right[...] = numbers = -np.arange(x.size).reshape(x.shape)
    assert_array_equal([x, left, right], [X, X * 2, numbers])


def test_a_python_kernels_transposed_output_is_not_copied(pack):
    assert pack.ops.twins(X, "transposed")[1].flags.f_contiguous


def test_another_frameworks_tensors_go_to_its_handler(pack, monkeypatch):
    from opwright_runtime._call import operator as dispatch

    class Boxed:
        def __init__(self, array):
            self.array = array

    def handler(operator, inputs, attributes):
        return tuple(map(Boxed, operator.run(tuple(value.array for value in inputs), attributes)))

    monkeypatch.setattr(dispatch, "_handlers", list(dispatch._handlers))
    dispatch.register_handler(Boxed, handler)
    assert_array_equal(pack.ops.triple(Boxed(X)).array, X * 3)


@pytest.mark.parametrize("shift", [127, 128, 384, -128, -129, 2**32 + 127])
def test_integers_with_the_same_low_byte_do_not_share_a_plan(pack, shift):
    x = X.astype("float64")
    for each in (shift % 128, shift % 256, shift, shift):
        assert pack.ops.scale(x, shift=each)[0, 0] == each


def test_a_repeated_call_keeps_no_reference(pack):
    x, sizes, strided = X.copy(), [2, 3], X.T.copy().T
    held = x, sizes, strided, x.dtype
    for _ in range(2):
        pack.ops.corner(x, sizes), pack.ops.corner(strided, sizes)
    before = list(map(sys.getrefcount, held))
    for _ in range(50):
        pack.ops.corner(x, sizes), pack.ops.corner(strided, sizes)
    assert list(map(sys.getrefcount, held)) == before
    out = pack.ops.corner(x, sizes)
    assert sys.getrefcount(out) == 2
