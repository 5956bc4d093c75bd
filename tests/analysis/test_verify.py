"""The verifier rejects each kind of fault that a pass could make."""

from dataclasses import dataclass

import pytest
from opwright._analysis.verify import InvalidIR, verify
from opwright._compiler import compile_pack
from opwright._ir import walk
from opwright._ir.nodes import Check, Const, Field, Function, Let, Load, Op, Stmt, Var
from opwright._ir.parser import parse
from opwright._ir.types import Type
from opwright._spec import load_pack
from opwright._targets.cpu.nodes import NODES
from opwright._targets.cpu.pipeline import PASSES
from opwright._transforms import coalesce

HEAD = """
x: element[float32]
out: element[float32]
ids: index[size]
given(x.size == N and out.size == N and ids.size == N)
"""
ITEM = (
    "xs: descriptor[float32]\nown: element[float32]\nItem(own, xs, xs.starts, 0)\n"
    "n: size = xs.starts[1] - xs.starts[0]\nfor i in range(n):\n v: float32 = own[i:n]"
)
VECTOR = "with VectorLoop(i, lanes, range(N), 32):\n "


@pytest.mark.parametrize(
    ("right", "old", "new", "complaint"),
    [
        ("for i in range(N):\n out[i:N] = x[i:N]", "range(N)", "range(N + 1)", "within"),
        (
            "for i in range(N):\n k: mutable[size] = i\n old: size = k\n k += 1\n k = old\n out[k:N] = 1.0",
            "k = old",
            "k = N",
            "within",
        ),
        (ITEM, "xs.starts, 0", "xs.starts, 1", "n <= own.size"),
        (ITEM, "own[i:n]", "xs[i:n]", "is a list"),
        (ITEM, "xs: descriptor", "xs: element", "types do not agree"),
        (
            "for i in range(N):\n k: size = ids[i:N]\n Check(within(k, N))\n out[k:N] = 1.0",
            "Check(within(k, N))",
            "pass",
            "within",
        ),
        (
            "Check(0 < N)\nout[0:N] = 1.0",
            "Check(0 < N)\nout[0:N] = 1.0",
            "out[0:N] = 1.0\nCheck(0 < N)",
            "within",
        ),
        ("Check(0 < N, when=0 < M)\nif 0 < M:\n out[0:N] = 1.0", "if 0 < M", "if 0 <= M", "within"),
        (
            "Check(C == x.size)\nfor c in range(C):\n v: float32 = x[c:C]",
            "C == x.size",
            "x.size <= C",
            "C <= x.size",
        ),
        ("k: mutable[size] = 0\nCheck(within(k, N))\npass\nout[k:N] = 1.0", "pass", "k += 1", "within"),
        ("Fill(out[0:N], N)", "N], N", "N], N + 1", "not whole axes"),
        (
            "t: float32[float32]\nAllocate(t, N)\nfor i in range(N):\n t[i:N] = 1.0",
            "(t, N)",
            "(t, N - 1)",
            "t.size",
        ),
        ("if 0 < N:\n k: size = 0\n out[k:N] = 1.0", "\n out", "\nout", "`k` is not defined"),
        ("k: size = 0\nj: size = 1", "j:", "k:", "defined twice"),
        ("k: mutable[size] = 0\nk = 1", "mutable[size]", "size", "can change"),
        (
            VECTOR + "v: float32_x32 = x.where(first_lanes[bool_x32](lanes))[ramp[size_x32](i, 1):N]",
            "(i, 1)",
            "(i, 2)",
            "within",
        ),
        (
            VECTOR + "v: float32_x32 = x.where(first_lanes[bool_x32](lanes))[ramp[size_x32](i, 1):N]",
            "](lanes)",
            "](16)",
            "within",
        ),
        (
            VECTOR + "Check(splat[bool_x32](False), 'VALUE', (Hole(x[i + vector.lane:N]),), "
            "first_lanes[bool_x32](lanes))",
            "](lanes)",
            "](16)",
            "within",
        ),
        (  # what the lanes share is checked by the first of them
            VECTOR + "Check(splat[bool_x32](1 < N), 'VALUE', (), first_lanes[bool_x32](lanes))\n"
            " v: float32 = x[1:N]",
            "](lanes)",
            "](lanes - 1)",
            "within",
        ),
        (
            VECTOR + "with EachLane(32):\n  k: size = i + vector.lane\n  if vector.lane < lanes:\n"
            "   out[k:N] = 1.0",
            "vector.lane < lanes",
            "0 < lanes",
            "within",
        ),
    ],
)
def test_one_change_makes_right_code_wrong(right, old, new, complaint):
    verify(parse(HEAD + right, NODES))
    with pytest.raises(InvalidIR, match=complaint):
        verify(parse(HEAD + right.replace(old, new), NODES))


@pytest.mark.parametrize(
    "value",
    [
        Var("n", Type.SIZE),
        Op("add", (Var("v", Type.FLOAT32), Const(1.0, Type.DOUBLE)), Type.FLOAT32),
        Op("sqrt", (Var("n", Type.SIZE),), Type.FLOAT32),
        Op("exp", (Var("v", Type.FLOAT64),), Type.FLOAT32),
        Op("cbrt", (Var("v", Type.FLOAT32),), Type.FLOAT32),
    ],
    ids=["unconverted", "mixed operands", "wrong class", "wrong result", "no such operation"],
)
def test_types_must_agree(value):
    with pytest.raises(InvalidIR, match=r"types do not agree|cannot make"):
        verify(Function((Let(Var("result", Type.FLOAT32), value),)))


def test_a_statement_that_declares_no_effects_is_refused():
    @dataclass(frozen=True)
    class Novel(Stmt):
        pass

    with pytest.raises(NotImplementedError, match="Novel"):
        verify(Function((Novel(),)))


BIAS = """
- op : add_bias
  args : (Tensor x, Tensor b)
  output : Tensor(out)
  infer_meta :
    body : |
      N, C = x.shape
      out.shape = x.shape
  kernel :
    body : |
      for n, c in grid(N, C):
          out[n, c] = x[n, c] + b.reshape(C)[c]
"""


def test_coalescing_that_takes_a_views_length_for_its_tensors_size_is_rejected(spec):
    """The fault of 10b0ca5, where the check of the view came to compare the size with itself."""

    def coalesce_carelessly(block, context):
        flat = (load for load in walk.find(block, Load) if len(load.shape) == 1)
        return walk.substitute(block, {load.shape[0]: Field.of(load.buffer.name, "size") for load in flat})

    pack = load_pack(spec(BIAS))
    compile_pack(pack)
    passes = [coalesce_carelessly if each is coalesce.coalesce else each for each in PASSES]
    with pytest.raises(InvalidIR, match="after coalesce_carelessly, nothing ensures"):
        compile_pack(pack, target=tuple(passes))


def test_a_pass_that_loses_a_check_is_rejected(spec):
    def forget(block, context):
        return walk.transform(block, lambda stmt: () if isinstance(stmt, Check) else None)

    with pytest.raises(InvalidIR, match=r"after forget, nothing ensures that .* <= b\.size"):
        compile_pack(load_pack(spec(BIAS)), target=(forget,))
