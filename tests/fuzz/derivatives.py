"""Holds the ways to a derivative to each other, at ties too, where finite differences cannot tell."""

import numpy as np
from opwright._tools.conformance.cases import Cases
from opwright._tools.conformance.gradients import autograd, backward_call, cotangents_for

_TOLERANCES = {"float32": 1e-3, "float64": 1e-9}


def disagreements(subject, name, seed):
    entry = subject.pack.operators[name]
    cases = Cases(subject, entry, np.random.default_rng(seed))
    for dtype in (each for each in subject.dtypes(entry) if each in _TOLERANCES and entry.backward):
        for case in cases.examples():
            for flavour in ("distinct", "ties"):
                call = cases.call(case, dtype, flavour)
                if backward := backward_call(subject, call):
                    yield from (
                        f"{name}, on {flavour} values: {text}" for text in _of(subject, call, backward)
                    )


def _of(subject, call, backward):
    gradients = dict(zip((x.name for x in backward.entry.outputs), subject.run(backward), strict=True))
    yield from _of_forward_mode(subject, call, gradients)
    yield from _of_each_alone(subject, call)
    for name, found in autograd(subject, call, cotangents_for(subject.run(call))).items():
        wanted = gradients[f"{name}_grad"]
        scale = _TOLERANCES[call.dtype] * (1 + np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        if not np.allclose(found, wanted, rtol=0, atol=scale, equal_nan=True):
            yield f"autograd gives {name} the gradient\n{found}\nand {backward.entry.name} gives\n{wanted}"


def _of_each_alone(subject, call):
    """A gradient has the same bits whether or not the others are wanted."""
    package = subject.package
    tensors = {
        name: package.to_tensor(x, stop_gradient=x.dtype.kind != "f") for name, x in call.tensors.items()
    }
    inputs = {name: x for name, x in tensors.items() if not x.stop_gradient}
    outputs = [x for x in subject.run(call.changing(tensors)) if x is not None and not x.stop_gradient]
    seeds = cotangents_for(tuple(x.numpy() for x in outputs))

    def gradients(wanted):
        found = package.grad(outputs, wanted, seeds, retain_graph=True, allow_unused=True)
        return [np.nan if x is None else x.numpy() for x in found]

    for (name, x), among_all in zip(inputs.items(), gradients(list(inputs.values())), strict=True):
        if not np.array_equal(alone := gradients([x])[0], among_all, equal_nan=True):
            yield f"{name} has the gradient\n{alone}\nalone, and\n{among_all}\namong all"


def _of_forward_mode(subject, call, gradients):
    """A tangent pushed forward meets a seed as it meets the seed pulled back."""
    operator, rng = subject.package._operators.PACK.operators[call.entry.name], np.random.default_rng(0)
    inputs, attributes = operator.split([call.value(arg) for arg in call.entry.args])
    outputs = operator.apply(inputs, attributes)
    pulled = [gradients.get(f"{arg.name}_grad") for arg in operator.inputs]
    tangents = tuple(None if x is None else rng.normal(size=x.shape).astype(x.dtype) for x in pulled)
    pushed = operator.tangents.apply(inputs, outputs, attributes, tangents, zeros=None)
    there, here = (
        np.concatenate([(x.astype(float) * y).ravel() for x, y in zip(*pair, strict=True) if x is not None])
        for pair in ((pushed, cotangents_for(outputs)), (pulled, tangents))
    )
    scale = np.abs(there).sum() + np.abs(here).sum() + 1
    if np.isfinite(scale) and abs(there.sum() - here.sum()) > _TOLERANCES[call.dtype] * scale:
        yield f"forward mode gives {there.sum()} and reverse mode {here.sum()}"
