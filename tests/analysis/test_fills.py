"""What the verifier asks of the count of a `Fill`."""

import pytest
from opwright._analysis.verify import is_valid
from opwright._ir.parser import parse

FILL = """\
out: element[float32]
given(out.size == N * D)
given(%s)
Fill(out[0:N, 0:D], count)
"""


@pytest.mark.parametrize(("fact", "is_whole"), [("count == N * D", True), ("count == N * D - 1", False)])
def test_a_count_may_be_known_to_be_that_of_whole_axes(fact, is_whole):
    function = parse(FILL % fact)
    assert is_valid(function.body, function.given) is is_whole
