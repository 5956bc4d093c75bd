"""Damages a saved program. It must raise ProgramError, or load and then run or raise cleanly."""

import contextlib
import json
from random import Random

import numpy as np
import opwright_ops as ow
from opwright_runtime.static._format import SUFFIX, ProgramError, checksum

from .readers import damaged

VALUES = [None, True, 0, -1, 2, 2**31, 2**63, 10**400, 1.5, "", "x", "os", "a.b", "\0", "\ud800", "int32"]
VALUES += [[], [0], [-1, 2], [[1]], [None], [2**62, 2**62], [1] * 70, {}, {"float": "nan"}, {"float": "x"}]


def _save(prefix):
    ow.enable_static()
    try:
        with ow.static.program_guard(ow.static.Program()):
            x = ow.static.data("x", [None, 2, 6, 6], "float32")
            out, mask = ow.ops.max_pool2d_with_index(x * np.ones((6, 6), "float32"), [2, 2], [2, 2])
            total = ow.ops.pool2d(out, [2, 2], pooling_type="avg").reshape([-1, 8]).sum(1).astype("float64")
            ow.static.save_inference_model(prefix, [x], [total, mask], ow.static.Executor())
    finally:
        ow.disable_static()


def _places(value):
    """Each container within a JSON value, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


def _edit(program, rng):
    places = list(_places(program))
    (container, key), (donor, other) = rng.choice(places), rng.choice(places)
    if rng.random() < 0.2:
        del container[key]
    else:
        container[key] = json.loads(json.dumps(rng.choice([rng.choice(VALUES), donor[other]])))


def fuzz_program(seed, folder):
    rng, prefix, path = Random(seed), folder / "model", folder / f"model{SUFFIX}"
    _save(prefix)
    if rng.random() < 0.2:
        path.write_text(damaged(path.read_text(), ["[", "{", '"', "\\", "NaN", "1e999", "\0", "é"], rng))
    else:
        document = json.loads(path.read_text())
        for _ in range(rng.choice([1, 1, 2])):
            _edit(document["program"], rng)
        # With a checksum that fits, so that the damage reaches what lies behind that check.
        path.write_text(json.dumps({**document, "sha256": checksum(document["program"])}))
    try:
        program, feeds, fetches = ow.static.load_inference_model(prefix, ow.static.Executor())
    except ProgramError:
        return
    str(program)
    with contextlib.suppress(ValueError, TypeError, MemoryError):
        feed = {name: np.ones((1, 2, 6, 6), "float32") for name in feeds}
        ow.static.Executor().run(program, feed=feed, fetch_list=fetches)
