"""The conformance tests of one operator: which checks run on which calls."""

from __future__ import annotations

import itertools
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..._spec.model import Operator
from . import checks, gradients
from .cases import Case, Cases, main_dtype
from .compare import TOLERANCES
from .devices import check_order
from .independent import check_independent
from .reference import OverBudget
from .shrink import shrink, snippet
from .subject import Call, Mismatch, Subject
from .values import Flavour

CHECKS: dict[str, checks.Check] = {
    "values": checks.check_values,
    "shapes": checks.check_shapes,
    "layouts": checks.check_layouts,
    "in place": checks.check_in_place,
    "static": checks.check_static,
    "independent": check_independent,
    "threads": checks.check_threads,
    "order": check_order,
    "gradient": gradients.check_gradient,
    "narrow gradient": gradients.check_narrow_gradient,
}
VARIATIONS = 12
_FLAVOURS: tuple[Flavour, ...] = ("special", "ties", "distinct", "positive")


@dataclass
class Report:
    """`passed` counts, by check, the calls that it had something to compare on."""

    operator: str
    passed: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def run_suite(subject: Subject, name: str, seed: int = 0, variations: int = VARIATIONS) -> Report:
    """Tests an operator of ops.yaml, with its backward entries."""
    entry = subject.pack.operators[name]
    if reason := subject.unavailable(entry):
        return Report(name, notes=[f"it was NOT tested: {reason}"])
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    return _Suite(subject, entry, Cases(subject, entry, rng)).run(variations)


class _Suite:
    def __init__(self, subject: Subject, entry: Operator, cases: Cases) -> None:
        self._subject, self._entry, self._cases = subject, entry, cases
        self._dtypes = subject.dtypes(entry)
        self._report = Report(entry.name)
        self._checks = subject.checks or CHECKS.keys() - {"order"}
        self._chain = [entry]
        while (backward := subject.backward(self._chain[-1])) and backward not in self._chain:
            if reason := subject.unavailable(backward):
                self._report.notes.append(f"{backward.name} was NOT tested: {reason}")
                break
            self._chain.append(backward)
        self._failed: set[tuple[str, int]] = set()
        self._ran: set[tuple[str, int, str]] = set()

    def run(self, variations: int) -> Report:
        seeds = self._cases.examples() or self._cases.guessed()
        if not seeds:
            self._report.failures.append(
                f"{self._entry.name}: found no call that it accepts; add one under `examples`"
            )
            return self._report
        for number, case in enumerate(seeds):
            self._test_example(number, case)
        for case, dtypes in self._specialisations(seeds):
            self._test_case(case, dtypes)
        in_turn = itertools.cycle(self._dtypes)
        for case in self._cases.variations(seeds, variations):
            self._test_case(case, [next(in_turn)])
        for case in self._cases.extremes(seeds[0]):
            self._apply("values", self._cases.call(case, next(in_turn)))
        self._report_gaps()
        return self._report

    def _test_example(self, number: int, case: Case) -> None:
        """The first example gets every check in every type. The others get them in one."""
        main = main_dtype(self._dtypes)
        calls = [self._cases.call(case, dtype) for dtype in (self._dtypes if number == 0 else [main])]
        outcomes = [self._subject.outcome(call) for call in calls if checks.ends(self._subject, call)]
        if self._entry.examples and outcomes and all(isinstance(outcome, Exception) for outcome in outcomes):
            self._report.failures.append(f"{self._entry.name}: example {number + 1} raises {outcomes[0]!r}")
        self._apply("values", self._cases.call(case, main, "nan"), backward=False)
        for call in calls:
            for check in ("shapes", "layouts", "in place", "static", "independent", "order"):
                self._apply(check, call)
        for dtype in dict.fromkeys([main, self._dtypes[number % len(self._dtypes)]]):
            small = self._cases.call(case, dtype)
            larger = checks.enlargements(self._subject, small, self._backward_calls)
            for call in larger if checks.ends(self._subject, small) else ():
                self._apply("threads", call)
                self._apply("order", call)
        self._test_case(case, self._dtypes)

    def _backward_calls(self, call: Call) -> Iterator[Call]:
        for _ in self._chain[1:]:
            if (deeper := gradients.backward_call(self._subject, call)) is None:
                return
            yield (call := deeper)

    def _specialisations(self, seeds: list[Case]) -> Iterator[tuple[Case, tuple[str, ...]]]:
        kernel = self._entry.kernel
        for variant in kernel.specialize if kernel else ():
            found = self._cases.specialised(dict(variant.values), seeds)
            if not found:
                self._report.notes.append(f"found no call for the specialisation at {variant.position}")
            yield from ((case, variant.dtypes or self._dtypes) for case in found)

    def _test_case(self, case: Case, dtypes: tuple[str, ...] | list[str]) -> None:
        for dtype in dtypes:
            flavour = _FLAVOURS[self._cases.rng.integers(len(_FLAVOURS))]
            call = self._cases.call(case, dtype, flavour, any_types=True)
            self._apply("values", call, backward=flavour != "special")
            if dtype in TOLERANCES and dtype != main_dtype(self._dtypes):
                self._apply("narrow gradient", self._cases.call(case, dtype, any_types=True))
        self._apply("shapes", self._cases.call(case, dtypes[0]))
        for dtype in self._gradient_dtypes():
            # A root or a logarithm needs positive inputs.
            if not self._apply("gradient", self._cases.call(case, dtype)):
                self._apply("gradient", self._cases.call(case, dtype, "positive"))

    def _gradient_dtypes(self) -> list[str]:
        """The widest real type and the widest complex one."""
        families = (("float64", "float32", "float16", "bfloat16"), ("complex128", "complex64"))
        widest = [next((dtype for dtype in family if dtype in self._dtypes), None) for family in families]
        return [dtype for dtype in widest if dtype and len(self._chain) > 1]

    def _apply(self, check: str, call: Call, *, backward: bool = True) -> bool:
        """Checks the call, then those of its backward entries. Says whether the first had a result."""
        passed = []
        if check not in self._checks or not self._ends(check, call):
            return False
        for depth in range(len(self._chain) if backward else 1):
            if (check, depth) in self._failed:
                break
            try:
                passed.append(self._attempt(check, depth, call))
            except OverBudget:
                break  # the C could take as long, so it is not run either
            except Mismatch as failure:
                self._record(check, depth, call, failure)
                break
            if passed[-1]:
                self._report.passed[check] += 1
                self._ran.add((check, depth, call.dtype))
        return any(passed[:1])

    def _ends(self, check: str, call: Call) -> bool:
        """`values` runs the reference first anyway, and `threads` gets repeats of a call that has ended."""
        return check in ("values", "threads") or checks.ends(self._subject, call)

    def _attempt(self, check: str, depth: int, call: Call) -> bool:
        if not checks.affordable(self._subject, call):
            raise OverBudget
        try:
            for _ in range(depth):
                deeper = gradients.backward_call(self._subject, call)
                if deeper is None:
                    return False
                call = deeper
            return CHECKS[check](self._subject, call)
        except (Mismatch, OverBudget):
            raise
        except Exception as error:
            raise Mismatch(call, f"it raises {error!r}") from error

    def _record(self, check: str, depth: int, call: Call, failure: Mismatch) -> None:
        def fails(candidate: Call) -> Mismatch | None:
            try:
                if check == "threads" or checks.ends(self._subject, candidate):
                    self._attempt(check, depth, candidate)
            except OverBudget:
                return None
            except Mismatch as found:
                return found if type(found.__cause__) is type(failure.__cause__) else None
            return None

        self._failed.add((check, depth))
        small = shrink(call, failure, fails)
        code = snippet(self._subject.package.__name__, small).replace("\n", "\n    ")
        self._report.failures.append(
            f"{small.call.entry.name}, {check}, {small.call.dtype}: {small}\n\n    {code}"
        )

    def _report_gaps(self) -> None:
        """What went untested is said, so that silence always means a pass."""
        report, ran = self._report, {(check, depth) for check, depth, _ in self._ran} | self._failed
        has_body = self._subject.has_body(self._entry)
        basic = "values" if has_body else "shapes"
        if (basic, 0) not in ran:
            report.failures.append(
                f"{self._entry.name}: no call could be checked; add a small one under `examples`"
            )
        elif not self._failed and (
            idle := [dtype for dtype in self._dtypes if (basic, 0, dtype) not in self._ran]
        ):
            report.notes.append(f"no call ran in {', '.join(idle)}")
        if not has_body:
            report.notes.append(
                "it has no kernel.body, so its values were NOT checked: compare them in a test of your own"
            )
        for depth, backward in enumerate(self._chain[1:]):
            if "gradient" in self._checks and ("gradient", depth) not in ran:
                report.notes.append(f"{backward.name} could not be held to finite differences")
