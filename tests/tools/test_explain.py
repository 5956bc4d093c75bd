"""`opwright explain`, and through it what the passes make of common bodies."""

import re
import textwrap
from pathlib import Path

import pytest
from opwright._cli import main
from opwright._compiler.flow import FIRST_PASSES
from opwright._ir import walk
from opwright._ir.parser import parse
from opwright._targets.cpu.nodes import NODES, VectorLoop
from opwright._targets.cpu.pipeline import EARLY_PASSES, PASSES

OPS = """\
- op : f
  args : (Tensor x, Tensor w, Tensor ids, int k = 3, int s = 1)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      assert w.shape == (k,) and ids.shape == (N,) and s >= 1, "bad arguments"
      out.shape = (N, D)
  kernel :
    index : [ids]
    specialize :
      - {k: 3}
    body : |
%s
  backward : auto
"""
EACH = "for n, d in grid(N, D):\n    "


@pytest.fixture
def explain(write_pack, capsys):
    def run(body, operator="f", status=0):
        folder = write_pack(OPS % textwrap.indent(body, " " * 6))
        assert main(["explain", str(folder), operator]) == status
        printed = capsys.readouterr()
        return [" ".join(line.split()) for line in (printed.out + printed.err).splitlines()]

    return run


def test_with_ir_it_prints_the_kernel_after_each_pass(write_pack, opwright):
    folder = write_pack(OPS % textwrap.indent(EACH + "out[n, d] = 2 * x[n, d]", " " * 6))
    _, float32, *others = opwright("explain", folder, "f_grad", "--ir").out.split("# ==== ")
    heading, *steps = float32.split("# ---- after ")
    assert heading == "float32, where x.ndim == 2 and w.ndim == 1 and ids.ndim == 1 and k == 3\n"
    assert len(others) == 3
    names = [step.partition("\n")[0].removesuffix(": no change") for step in steps]
    passes = ["lower", *(each.__name__ for each in (*FIRST_PASSES, *EARLY_PASSES)), "differentiate"]
    assert names == [*passes, *(each.__name__ for each in PASSES)]
    last = next(step for step in reversed(steps) if "no change" not in step)
    assert walk.contains(parse(last.partition("\n")[2], NODES).body, VectorLoop)


def test_a_users_window_is_separated_in_each_variant(explain):
    lines = explain(EACH + "out[n, d] = min(x[n, j] for j in window(d * s - 1, k, D))")
    assert {"variant 1, if k == 3", "variant 2, otherwise"} <= set(lines)
    assert lines.count("separated: the min over windows of `x`, along `d` (ops.yaml:14)") == 2
    assert lines.count("checked: no bounds check remains; every subscript is proven in range") == 2


def test_a_derived_gradient_gets_the_same_passes(explain):
    lines = explain(EACH + "out[n, d] = sum(x[n, j] for j in window(d - 1, k, D)) / k", "f_grad")
    assert "Derived from the body of `f`." in lines
    assert "separated: the scatter over windows of `x_grad`, along `d` (ops.yaml:14)" in lines


def test_16_bit_types_round_each_row_and_copy_no_whole_tensor(capsys):
    assert main(["explain", str(Path(__file__).parents[1] / "packs" / "schedules"), "centre"]) == 0
    printed = capsys.readouterr().out
    assert "variant 1, if dtype == 'float16'" in printed
    assert "float32 copies" not in printed


def test_the_gradient_of_a_max_finds_its_winners_in_the_window_library(explain):
    lines = explain(EACH + "out[n, d] = max(x[n, j] for j in window(d * s - 1, k, D))", "f_grad")
    assert (
        lines.count("separated: the max over windows of `x`, along `d` (ops.yaml:14)")
        == sum(line.startswith("variant") for line in lines)
        > 0
    )


def test_a_dilated_convolution_is_vectorised_with_no_check(explain):
    lines = explain(EACH + "out[n, d] = sum(x[n, j] * w[(j - (d - 1)) // s] for j in window(d - 1, k, D, s))")
    assert "vectorised: the loop over `d` (ops.yaml:14)" in lines
    assert "threaded: over `n`, `d` (ops.yaml:14)" in lines
    assert lines.count("checked: no bounds check remains; every subscript is proven in range") == 2


def test_a_scatter_says_what_it_checks_and_why_it_is_not_threaded(explain):
    lines = explain(EACH + "out[ids[n], d] = x[n, d]")
    assert "checked: axis 0 of out: in the loop over `n` (ops.yaml:15)" in lines
    reason = "different iterations may touch the same element of `out`"
    assert f"not threaded: the loop over `n`: {reason} (ops.yaml:14)" in lines


def test_a_loop_that_is_threaded_by_blocks_is_not_also_called_serial(explain):
    body = "for n in range(N):\n    m = sum(x[n, d] for d in range(D))\n    for d in range(D):\n"
    lines = explain(body + "        out[n, d] = m * x[n, d] * w[0]", "f_grad")
    assert any(line.startswith("threaded: over `n`, in blocks with sums of their own") for line in lines)
    assert not any(line.startswith("not threaded: the loop over `n`") for line in lines)


def test_a_recurrence_with_a_function_between_its_rows_runs_in_stages(explain):
    body = "t = 0.0\nfor n in range(N):\n    t = t * exp(sum(x[n, d] for d in range(D))) + 1\n"
    lines = explain(body + "    for d in range(D):\n        out[n, d] = t * x[n, d]")
    assert any(line.startswith("reordered: the loop over `n` runs in 4 stages") for line in lines)


def test_a_scan_says_why_it_is_not_vectorised(explain):
    lines = explain("t = 0.0\n" + EACH + "t += x[n, d]\n    out[n, d] = t")
    assert any(line.startswith("not vectorised: the loop over `n`: `t` is carried from") for line in lines)


def test_a_recurrence_along_each_row_is_vectorised_across_the_rows(explain):
    body = (
        "for n in range(N):\n    t = 0.0\n    for d in range(D):\n        out[n, d] = t = tanh(t + x[n, d])"
    )
    assert any(line.startswith("vectorised: the loop over `n`") for line in explain(body))


def test_it_names_the_inputs_that_are_read_where_they_lie(explain):
    lines = explain(EACH + "out[n, d] = x[n, d] * w[ids[n]]")
    assert [line for line in lines if line.startswith("Read where")] == [
        "Read where they lie, whatever their strides: `x`, `ids`."
    ]


def test_it_speaks_in_the_bodys_own_names(explain):
    rows = "for n in range(N):\n    t = sum(x[n, d] for d in range(D))\n"
    lines = explain(rows + "    for d in range(D):\n        out[n, d] = x[n, d] * t * w[0]", "f_grad")
    named = set(re.findall(r"`(\w+)`", "\n".join(lines)))
    assert {"n", "d"} <= named <= {"f", "n", "d", "t", "x", "t_grad", "x_grad", "w_grad", "out_grad"}


def test_it_makes_up_no_name_for_a_while_or_for_a_loop_over_items(explain):
    rows = "for n in range(N):\n    t, d = sum(v for v in x[n, :]), 0\n"
    text = "\n".join(explain(rows + "    while d < D:\n        out[n, d] = x[n, d] * t\n        d += 1"))
    assert "the loop over the items" in text
    assert "vectorised: the loop over `d`" in text
    assert set(re.findall(r"`(\w+)`", text)) <= {"n", "d", "x", "out"}


def test_an_unknown_operator(explain):
    (line,) = explain(EACH + "out[n, d] = x[n, d]", "ff", status=2)
    assert line == "opwright: error: the pack has no `ff`; did you mean `f`?"
