"""A kernel that sweeps an input reads it where it lies, and gives the bits that it gives for a dense copy."""

import itertools
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from fenced import fenced_view
from opwright._tools.conformance.subject import Subject

PACK = Path(__file__).parents[1] / "packs" / "strided"


def spaced(array, *steps, margin=0):
    """The same values, that many places apart on the last axes, in rows that are longer by a margin."""
    steps = ((1,) * array.ndim + steps)[-array.ndim :]
    shape = [length * abs(step) for length, step in zip(array.shape, steps, strict=True)]
    room = np.full((*shape[:-1], shape[-1] + margin), 77, array.dtype)
    view = room[..., margin:][tuple(slice(None, None, step) for step in steps)]
    view[...] = array
    return view


LAYOUTS = {
    "part of each row": lambda x: spaced(x, margin=3),
    "every other row": lambda x: spaced(x, 2, 1),
    "every other element": lambda x: spaced(x, 2),
    "backwards": lambda x: spaced(x, -1, -1, -1),
    "a bit of each": lambda x: spaced(x, 2, -1, -3, margin=1),
    "transposed": lambda x: x.copy("F"),
    "one value": lambda x: np.broadcast_to(x.flat[0], x.shape),
    "one row": lambda x: np.broadcast_to(x[:1], x.shape),
    "one column": lambda x: np.broadcast_to(x[..., :1], x.shape),
}
# An operator, its inputs' shapes and dtype, and its attributes. The large ones take many strips.
CALLS = [
    *(("squash", [(3, 5, 7)], dtype) for dtype in ("float16", "float32", "float64")),
    *(("squash", [shape], "float32") for shape in [(7, 131, 67), (100_003,), (2, 1, 3, 2, 5, 4, 3, 41)]),
    ("squash_grad", [(300, 211)] * 2, "float32"),
    *(("product", [(9, 70, 131), (9, 70, 131)], dtype) for dtype in ("float32", "uint8", "complex128")),
    *(("product", [(9, 70, 131), shape], "float32") for shape in [(131,), (70, 1), (9, 1, 131)]),
    ("product", [(3, 40_001), (40_001,)], "float32"),
    *(
        ("total", [shape], "float32")
        for shape in [(5, 7), (1_000_003,), (700, 301), (9, 70, 131), (3, 4, 5, 600)]
    ),
    *(
        ("peak", [shape], dtype)
        for shape in [(900, 3), (700, 301), (2, 300_001)]
        for dtype in ("float16", "float32")
    ),
    *(
        ("blocks", [(3, 150, 401)], "float32", size, stride, squared)
        for size, stride in [(2, 2), (7, 7), (150, 401), (2, 5), (3, 2), (3, 1)]
        for squared in (False, True)
    ),
    *(("centre", [shape, shape[2:]], "float32") for shape in [(3, 5, 7), (9, 70, 131), (1, 3, 40_001)]),
    *(
        ("column_sums", [shape], dtype)
        for shape in [(2000, 301), (3, 40_001)]
        for dtype in ("float16", "float32")
    ),
    *(("smooth", [shape], "float32") for shape in [(700, 101), (2, 40_001)]),
    *(("rises", [shape], "float32") for shape in [(2,), (100_003,)]),
    ("add_to", [(300, 211)] * 2, "float32"),
]


@pytest.fixture(scope="module")
def pack(build_pack):
    return build_pack(PACK)


@pytest.fixture(scope="module")
def subject(pack):
    return Subject(Path(pack.__file__).parents[2], pack)


@pytest.fixture(params=[1, 3], ids="{} threads".format)
def threads(request, pack):
    before = pack.get_num_threads()
    pack.set_num_threads(request.param)
    yield
    pack.set_num_threads(before)


def values(shape, dtype="float32", seed=0):
    return (np.random.default_rng(seed).random(shape) * 9).astype(dtype)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("call", CALLS, ids=str)
def test_each_layout_gives_the_same_bits_and_stays_within_its_memory(pack, subject, call):
    name, shapes, dtype, *attributes = call
    function = getattr(pack.ops, name)
    for layout, arrange in LAYOUTS.items():
        views = [arrange(values(shape, dtype, seed)) for seed, shape in enumerate(shapes)]
        for isa in subject.isas:
            with subject.using_isa(isa):
                wanted = function(*(view.copy() for view in views), *attributes).tobytes()
                for side in ("before", "after"):
                    fenced = [fenced_view(view, side) for view in views]
                    assert function(*fenced, *attributes).tobytes() == wanted, (layout, isa)
                assert function(views[0].copy(), *views[1:], *attributes).tobytes() == wanted, (layout, isa)


@pytest.mark.parametrize("shape", [(700, 301), (2, 300_001)])
def test_a_nan_counts_only_where_it_is_an_element(pack, shape):
    x = values(shape)
    x[:, 1::2] = x[1, 100] = np.nan
    np.testing.assert_array_equal(pack.ops.peak(x[:, ::2]), x[:, ::2].max(1))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_strided_indices_are_read_and_checked(pack, dtype):
    table, ids = values(18)[::2], values(200_000, dtype)[::-2]
    np.testing.assert_array_equal(pack.ops.look_up(table, ids), table[ids])
    ids[90_000] = 9
    with pytest.raises(IndexError, match="index 9 is out of range"):
        pack.ops.look_up(table, ids)


ROW_TABLES = """
- op : pick_in_rows
  args : (Tensor tables, Tensor ids)
  output : Tensor(out)
  infer_meta :
    body : |
      assert tables.ndim == 2 and ids.ndim == 2 and ids.shape[0] == tables.shape[0]
      out.shape = ids.shape
  kernel :
    dtypes : [float16, float32]
    index : [ids]
    body : |
      for row in range(ids.shape[0]):
          for i in range(ids.shape[1]):
              out[row, i] = tables[row, ids[row, i]]
"""


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_gather_from_a_small_table_stays_within_it(build_pack, dtype):
    """A table that fits a few vectors is read whole, which the piece of one must not be."""
    rows = build_pack(ROW_TABLES)
    subject = Subject(Path(rows.__file__).parents[2], rows)
    for count, length in itertools.product((1, 2, 5), range(1, 70)):
        ids = np.random.default_rng(length).integers(length, size=(count, 37))
        for arrange, side, isa in itertools.product(
            (np.copy, *LAYOUTS.values()), ("before", "after"), subject.isas
        ):
            tables = fenced_view(arrange(values((count, length), dtype)), side)
            with subject.using_isa(isa):
                assert (rows.ops.pick_in_rows(tables, ids) == np.take_along_axis(tables, ids, 1)).all()


@pytest.mark.parametrize("side", ["before", "after"])
def test_a_table_that_is_read_whole_is_read_no_further(pack, subject, side):
    for length, isa in itertools.product(range(1, 70), subject.isas):
        table, ids = (
            fenced_view(values(length), side),
            np.random.default_rng(length).integers(length, size=37),
        )
        with subject.using_isa(isa):
            np.testing.assert_array_equal(pack.ops.look_up(table, ids), table[ids])


def test_elements_that_are_misaligned_or_no_whole_number_apart_are_copied(pack):
    for fields in ("f4, u1", "u2, f4, u2"):
        records = np.zeros(1000, fields)
        x = records["f0" if fields.startswith("f") else "f1"]
        x[...] = values(1000)
        np.testing.assert_array_equal(pack.ops.squash(x), pack.ops.squash(x.copy()))


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(
    "overlapping",
    [
        lambda memory: memory[:300].T,
        lambda memory: memory[::2],
        lambda memory: memory[449:149:-1],  # it starts beyond the output, and ends inside
        lambda memory: np.broadcast_to(memory[0], (300, 300)),
    ],
)
def test_an_input_that_overlaps_an_output_in_place_gives_its_old_values(pack, overlapping):
    memory = values((600, 300))
    x, y = memory[:300], overlapping(memory)
    wanted = x + y
    np.testing.assert_array_equal(pack.ops.add_to_(x, y), wanted)


def test_a_strided_target_is_updated_from_a_strided_input(pack):
    memory = values((300, 600))
    wanted = memory[:, ::2] + memory[:, 1::2]
    pack.ops.add_to_(memory[:, ::2], memory[:, 1::2])
    np.testing.assert_array_equal(memory[:, ::2], wanted)


def traced(function, *inputs):
    """Its result, and the most memory that NumPy held meanwhile."""
    tracemalloc.start()
    try:
        return function(*inputs), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_view_beside_a_tensor_is_not_copied(pack):
    x, y = values((600, 500)), values((600, 1000))[:, ::2]
    out, peak = traced(pack.ops.product, pack.to_tensor(x), y)
    assert peak < 1.25 * x.nbytes
    np.testing.assert_array_equal(out.numpy(), x * y)


def resident(what):
    return int(re.search(rf"{what}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024


@pytest.mark.skipif(sys.platform != "linux", reason="it resets the peak of resident memory")
@pytest.mark.parametrize("layout", ["part of each row", "every other element", "transposed", "one value"])
@pytest.mark.parametrize("name", ["squash", "product", "total", "peak", "column_sums", "smooth", "add_to"])
def test_no_copy_is_made(pack, name, layout):
    """NumPy's memory is traced, and the C's is seen as resident: a block this large is always mapped anew."""
    x = LAYOUTS[layout](np.ones((4000, 2500), "float32"))
    inputs = [x] * (1 + (name in ("product", "add_to")))
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    out, peak = traced(getattr(pack.ops, name), *inputs)
    assert peak - out.nbytes < x.nbytes / 100
    assert resident("VmHWM") - before - out.nbytes < x.nbytes / 4
