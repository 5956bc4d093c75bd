"""The checks of `opwright test`, on the built-in pack, the shared packs and the tests' own."""

from pathlib import Path

import numpy as np
import opwright_ops
import pytest
from opwright._spec import load_pack
from opwright._tools.conformance import checks
from opwright._tools.conformance.subject import Call, Subject
from opwright._tools.conformance.suite import run_suite

ROOT = Path(__file__).parents[2]
# The traps have no examples, and many are meant to raise. test_traps.py gives them their calls.
OWN = sorted(path.parent for path in ROOT.glob("tests/packs/*/ops.yaml") if path.parent.name != "traps")


def subject_of(package):
    return Subject(Path(package.__file__).parents[2], package)


def conforms(subject, name):
    report = run_suite(subject, name)
    assert not report.failures, "\n\n".join(report.failures)
    return report


@pytest.fixture(scope="module")
def built_in():
    return Subject(ROOT, opwright_ops)


@pytest.mark.slow
@pytest.mark.parametrize("name", load_pack(ROOT).operators)
def test_the_built_in_pack(built_in, name):
    report = conforms(built_in, name)
    assert report.passed["static"] and report.passed["gradient"]
    assert not [note for note in report.notes if "finite differences" in note or "specialisation" in note]


@pytest.mark.parametrize("name", ["box_max", "rms_norm", "segment_sum"])
def test_the_shared_packs(build_pack, shared, name):
    report = conforms(subject_of(build_pack(shared / "packs" / name)), name)
    assert len(report.passed) == 7 and not report.notes


def test_a_call_grows_no_further_once_its_gradient_is_slow(build_pack, shared, monkeypatch):
    subject = subject_of(build_pack(shared / "packs" / "rms_norm"))
    entry = subject.pack.operators["rms_norm"]
    x, weight = (arg.name for arg in entry.inputs)
    call = Call(entry, "float32", {x: np.ones((2, 5), "float32"), weight: np.ones(5, "float32")})
    monkeypatch.setattr(checks, "_timed", lambda _, each: (float(each is call), ()))
    assert next(checks.enlargements(subject, call, lambda _: [])).tensors[x].size > 10_000
    assert next(checks.enlargements(subject, call, lambda _: [call])).tensors[x].shape == (6, 5)


@pytest.mark.slow
@pytest.mark.parametrize("folder", OWN, ids=lambda folder: folder.name)
def test_the_packs_of_other_tests(build_pack, folder):
    subject = subject_of(build_pack(folder))
    failures = [failure for name in subject.pack.operators for failure in run_suite(subject, name).failures]
    assert not failures, "\n\n".join(failures)
