"""Reverse mode, against golden files. In each, `g` is the gradient of `out`, and `x_grad` is wanted."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import pytest
from opwright._autodiff.derivation import Derivation, Result
from opwright._autodiff.gradient import differentiate
from opwright._autodiff.offsets import without_offsets
from opwright._autodiff.weighted_sums import with_weighted_sums
from opwright._ir import walk
from opwright._ir.nodes import Buffer, Field, Stmt, UnknownNode
from opwright._ir.parser import parse
from opwright._ir.types import Type
from opwright._spec.diagnostics import Position
from opwright._transforms import Context


def gradient(body, context=None, saves=False, is_last=True):
    """With `saves`, each output has a saved copy. An output of integers is called `at`."""
    out, g, x_grad = (Buffer(name, "element", Type.FLOAT32) for name in ("out", "g", "x_grad"))
    seeds = {out: g} | {each: None for each in walk.written(body) if each.name == "at"}
    results = tuple(
        Result(
            each,
            Field.of(each.name, "size"),
            seed,
            replace(each, name=f"{each.name}_saved") if saves else None,
        )
        for each, seed in seeds.items()
    )
    # The forward outputs are the gradient's own, so their sizes are those of what stands for them.
    sizes = {result.size: Field.of((result.saved or g).name, "size") for result in results}
    derivation = Derivation((("x", x_grad),), walk.substitute(results, sizes), is_last)
    return differentiate(body, derivation, context or Context(walk.Names()), Position("ops.yaml", 1, 1))


PASSES = {
    "with_weighted_sums": lambda body, context: with_weighted_sums(body, context.given, context.names),
    "without_offsets": lambda body, context: without_offsets(body),
    "differentiate": gradient,
    "differentiate_with_outputs": partial(gradient, saves=True),
    "differentiate_smoothly": partial(gradient, is_last=False),
}


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("golden/*.ir")), ids=lambda path: path.stem
)
def test_a_gradient_is_its_golden_file(golden_case, path):
    golden_case(path, PASSES)


def test_a_statement_without_a_rule_is_not_passed_over():
    @dataclass(frozen=True)
    class Novel(Stmt):
        def operands(self):
            return ()

    with pytest.raises(UnknownNode, match="Novel"):
        gradient((Novel(),), None)


@pytest.mark.parametrize("step", ["max({}, x[{}:N])", "sin({}) * x[{}:N]"])
def test_a_gradient_grows_in_proportion_to_its_expression(step):
    def size(count):
        value = reduce(step.format, range(1, count), "x[0:N]")
        forward = parse(f"x: element[float32]\nout: element[float32]\nout[0:1] = {value}")
        return sum(1 for _ in walk.nodes(gradient(forward.body, None)))

    assert size(48) < 5 * size(12)
