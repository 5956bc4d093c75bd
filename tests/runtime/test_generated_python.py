"""Names and text from the YAML pass through the generated Python unharmed."""

import inspect
import json
import math
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pytest

TEXT = 'a "b" \'c\' """ \\n \\ */ %n {{ x }} {% y %} é 池 \u2028 #"'
NAMES = ["np", "ops", "int", "len", "self", "tuple", "math", "locals", "ValueError", "unpack", "inf", "_PACK"]
QUOTED_ARGS = f"(Tensor x, str text = {json.dumps(TEXT, ensure_ascii=False)}, double limit = INFINITY)"

SPEC = f"""
- op : quoted
  args : {json.dumps(QUOTED_ARGS)}
  output : Tensor(out)
  doc : {json.dumps(f"{TEXT}{chr(10)}  second line")}
  infer_meta :
    body : {json.dumps(f"assert text == {TEXT!r}, {TEXT!r}{chr(10)}out.shape = x.shape")}
  kernel :
    python : |
      out = x + len('''a
      b''')

- op : crowded
  args : (Tensor x, {", ".join(f"int {name} = {i}" for i, name in enumerate(NAMES))}, int _call_crowded = 0)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      assert np >= 0, f"np is {{np}}, {{{{not}}}} {{'less' if np < 0 else 'more'}}"
      self += 1
      out.shape = ({" + ".join(NAMES)},)
  kernel :
    python : |
      import numpy
      out = numpy.full({" + ".join(NAMES)}, N, x.dtype)

- op : tuple
  args : (Tensor math, int a = 1, int b)
  output : Tensor(out)
  infer_meta :
    body : |
      out.shape = tuple(size * a * b for size in math.shape if len(math.shape) < inf)
  kernel :
    body : pass

- op : math
  args : (Tensor TensorT, DataType dtype = DataType::UNDEFINED)
  output : Tensor(out)
  infer_meta :
    body : |
      out.shape = TensorT.shape
      if dtype != "":
          out.dtype = dtype
  kernel :
    python : out = TensorT.astype(dtype or TensorT.dtype)
"""


@pytest.fixture(scope="module")
def awkward(build_pack):
    return build_pack(SPEC)


def test_docs_defaults_and_messages_stay_text(awkward):
    quoted = awkward.ops.quoted
    assert inspect.getdoc(quoted).startswith(f"{TEXT}\n  second line\n")
    assert quoted.__defaults__ == (TEXT, math.inf)
    assert quoted(np.zeros(1)).tolist() == [3]
    with pytest.raises(ValueError) as caught:
        quoted(np.zeros(1), "other")
    assert str(caught.value) == f"quoted: {TEXT}"


def test_arguments_may_have_the_names_that_generated_code_uses(awkward):
    assert awkward.ops.crowded(np.zeros(2), self=10).tolist() == [2] * (sum(range(len(NAMES))) + 7)
    with pytest.raises(ValueError, match=r"crowded: np is -1, \{not\} less"):
        awkward.ops.crowded(np.zeros(2), np=-1)


def test_operators_may_have_them_too(awkward):
    assert awkward.ops.tuple(np.zeros(2), 2, 3).shape == (12,)
    assert awkward.ops.math(np.zeros(2)).dtype == "float64"
    assert awkward.ops.math(np.zeros(2), np.int8).dtype == "int8"


def test_a_required_argument_may_follow_a_default(awkward):
    assert awkward.infer_meta.tuple(awkward.Meta([2]), b=3).shape == (6,)
    with pytest.raises(TypeError, match="tuple: b is required"):
        awkward.ops.tuple(np.zeros(2))


def test_wrappers_have_type_hints(pack):
    hints = typing.get_type_hints(pack.ops.scale)
    assert [hints[name] for name in ("factor", "shift", "negate")] == [float, int, bool]
    assert typing.get_type_hints(pack.infer_meta.corner)["return"] is pack.Meta


def test_generated_python_passes_ruff(pack, awkward):
    pytest.importorskip("ruff", reason="ruff comes with the lint extra")
    config = Path(__file__).parents[2] / "pyproject.toml"
    files = [path for package in (pack, awkward) for path in Path(package.__file__).parent.glob("*.py")]
    for command in (["check"], ["format", "--check"]):
        arguments = [sys.executable, "-m", "ruff", *command, "--no-cache", "--config", config, *files]
        result = subprocess.run(arguments, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout
