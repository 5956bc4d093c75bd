"""An offset loses its gradient only where it cancels out of the results."""

from textwrap import indent

import pytest
from opwright._autodiff.offsets import without_offsets
from opwright._ir.parser import parse

KERNEL = """
x: element[float32]
out: element[float32]
row: float32[float32]
given(x.size == N * D)
given(out.size == N * D)
for n in range(N):
    Allocate(row, D)
    top: mutable[float32] = x[n:N, 0:D]
    total: mutable[float32] = 0.0
"""
X, OUT, ROW = "x[n:N, d:D]", "out[n:N, d:D]", "row[d:D]"
SHIFTED = f"exp({X} - top)"
SUM, SCALE = f"total += {SHIFTED}", f"{OUT} = {SHIFTED} / total"
RUNNING = f"new: float32 = max(top, {X})\ntotal = total * {{}} + exp({X} - new)\ntop = new"


def over(*steps, span="D"):
    return "".join(f"for d in range({span}):\n{indent(step, '    ')}\n" for step in steps)


def is_stopped(loops):
    body = parse(KERNEL + indent(loops, "    ")).body
    return without_offsets(body) != body


@pytest.mark.parametrize(
    "loops",
    [
        over(SUM, SCALE),
        over(SUM, f"{OUT} = {X} - top - log(total)"),
        over(f"total += exp(({X} - top) * float32(N))", f"{OUT} = top + log(total) / float32(N)"),
        over(f"total += exp(-({X} - top))", f"{OUT} = top - log(total)"),
        over(f"{ROW} = {X}", f"{ROW} = exp({ROW} - top)\ntotal += {ROW}", f"{OUT} = {ROW} / total"),
        over(f"if 0 < d:\n    {ROW} = {SHIFTED}\n    total += {ROW}", f"{OUT} = {ROW} / total"),
        over(f"{SUM}\n{OUT} += {SHIFTED} * {X}", f"{OUT} = {OUT} / total"),
        over(RUNNING.format("exp(top - new)"), SCALE),
    ],
)
def test_one_that_cancels_is_stopped(loops):
    assert is_stopped(loops)


@pytest.mark.parametrize(
    "loops",
    [
        over(f"{OUT} = {SHIFTED}"),
        over(SUM, f"{OUT} = {SHIFTED} / (total + 1.0)"),
        over(SUM, f"{OUT} = {SHIFTED} / total / total"),
        over(SUM, f"{OUT} = {SHIFTED} / sqrt(total)"),
        over(SUM, f"{OUT} = log(total) - top"),
        over(SUM, f"{SCALE} + top"),
        over(SUM, f"{OUT} = {SHIFTED} / stop_gradient(total)"),
        over(f"total += exp(({X} - top) * float32(N))", f"{OUT} = top + log(total) / float32(D)"),
        over(f"total += exp(({X} - top) * {X})", f"{OUT} = top + log(total) / {X}"),
        over(f"total += exp(({X} - top) * float32(d))", f"{OUT} = top + log(total) / float32(d)"),
        over(SUM) + "top = top + 1.0\n" + over(SCALE),
        over(f"top = max(top, {X})\n{SUM}", SCALE),
        over(RUNNING.format("1.0"), SCALE),
        over(f"if 0 < d:\n    {SUM}\nelse:\n    total += {X}", SCALE),
        over(f"{SUM}\n{OUT} = {SHIFTED}") + over(f"{OUT} = {OUT} / total", span="D - 1"),
        over(f"{SUM}\n{OUT} = {SHIFTED}", f"if 0 < d:\n    {OUT} = {OUT} / total"),
        over(f"{SUM}\n{OUT} = {SHIFTED}", "out[n:N, 0:D] = out[n:N, 0:D] / total"),
        over(f"{SUM}\n{OUT} = {SHIFTED}", f"for again in range(2):\n    {OUT} = {OUT} / total"),
        over(f"{SUM}\n{ROW} = {SHIFTED}", f"{ROW} = row[0:D] / total\n{OUT} = {ROW}"),
    ],
)
def test_one_that_does_not_keeps_its_gradient(loops):
    assert not is_stopped(loops)


GROUPS = """
x: element[float32]
ids: index[size]
out: element[float32]
peak: float32[float32]
total: float32[float32]
Allocate(peak, G)
Allocate(total, G)
for e in range(E):
    peak[ids[e:E]:G] = max(peak[ids[e:E]:G], x[e:E])
for e_2 in range(E):
    own: size = ids[e_2:E]
    out[e_2:E] = exp(x[e_2:E] - peak[{subtracted}:G])
    total[{summed}:G] += out[e_2:E]
    {then}
for e_3 in range(E):
    out[e_3:E] = out[e_3:E] / total[{divided}:G]
"""
SOFTMAX = {"subtracted": "own", "summed": "own", "then": "", "divided": "ids[e_3:E]"}


@pytest.mark.parametrize(
    ("changes", "cancels"),
    [
        ({}, True),
        ({"subtracted": "0"}, True),
        ({"subtracted": "e_2 % G"}, False),
        ({"summed": "e_2 % G"}, False),
        ({"divided": "e_3 % G"}, False),
        ({"divided": "ids[E - 1 - e_3:E]"}, False),
        ({"then": "peak[own:G] += 1.0"}, False),
        ({"then": "ids[e_2:E] = 0"}, False),
    ],
)
def test_an_array_of_offsets_must_cancel_element_by_element(changes, cancels):
    body = parse(GROUPS.format(**SOFTMAX | changes)).body
    assert (without_offsets(body) != body) is cancels
