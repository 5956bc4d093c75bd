"""A little of what `make fuzz` does to the readers."""

import copy

import pytest
import yaml
from fuzz import programs, readers
from opwright._spec import keys

SPEC = yaml.safe_load("""
ops.yaml:
  op : f
  args : (Tensor x, int k=1)
  output : Tensor(out)
  infer_meta : {func : UnchangedInferMeta, param : [x]}
  kernel : {dtypes : [float64], body : "out[0] = g(x[0])"}
  backward : f_grad
backward.yaml:
  backward_op : f_grad
  forward : f (Tensor x, int k=1) -> Tensor(out)
  args : (Tensor out_grad)
  output : Tensor(x_grad)
  infer_meta : {func : UnchangedInferMeta}
  kernel : {body : pass}
functions.yaml: {func : g, args : (a), body : return a}
op_version.yaml:
  op : f
  version : [{checkpoint : Adds k., action : [{add_attr : k, default : 1}]}]
""")
# The way to each mapping of the spec, and the keys that it may have.
MAPPINGS = {
    ("ops.yaml",): keys.OPERATOR,
    ("ops.yaml", "infer_meta"): keys.INFER_META,
    ("ops.yaml", "kernel"): keys.KERNEL,
    ("backward.yaml",): keys.BACKWARD,
    ("functions.yaml",): keys.FUNCTION,
    ("op_version.yaml",): keys.HISTORY,
    ("op_version.yaml", "version", 0): keys.CHECKPOINT,
    ("op_version.yaml", "version", 0, "action", 0): keys.ACTION,
}


@pytest.mark.parametrize(
    "fuzz", [readers.fuzz_signature, readers.fuzz_body, readers.fuzz_file, programs.fuzz_program]
)
def test_damaged_input_is_read_or_refused(fuzz, tmp_path):
    for seed in range(100):
        fuzz(seed, tmp_path)


def files_of(spec):
    return {name: yaml.safe_dump([entry]).encode() for name, entry in spec.items()}


@pytest.mark.parametrize("path", MAPPINGS, ids=str)
def test_a_blank_value_or_a_stray_comma_is_read_or_refused(path, tmp_path):
    assert readers.read(files_of(SPEC), tmp_path)
    for key in MAPPINGS[path]:
        spec = mapping = copy.deepcopy(SPEC)
        for step in path:
            mapping = mapping[step]
        for value in ("", ",", [""], f"{mapping.get(key, 'x')},"):
            mapping[key] = value
            readers.read(files_of(spec), tmp_path)
