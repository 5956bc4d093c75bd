"""What must hold for any one call. A check raises Mismatch, or says whether it compared anything."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from opwright_runtime._shapes.unknown import UndecidedError

from .compare import distant, kind, unequal, widened
from .nesting import flat_outputs, mapped, owner
from .reference import NoReference, OverBudget
from .refusals import different_refusal
from .subject import REFUSALS, Call, Mismatch, Outcome, Subject

Check = Callable[[Subject, Call], bool]

# Loop iterations of the reference for one call: a few seconds.
BUDGET = 400_000
_THREAD_COUNTS = (2, 3, 8)
# This wakes the pool too. Time counts because the work may grow much faster than the input.
_ENOUGH_SECONDS = 0.004
# A gradient's work may grow faster still, as where the forward call does once what its body repeats.
_MOST_SECONDS = 0.1


def affordable(subject: Subject, call: Call) -> bool:
    """Whether the outputs are small enough to make. A refused call makes none."""
    try:
        outputs = subject.reference.infer(call.entry.name, call.arguments, BUDGET)
        return sum(output.size for output in outputs if output is not None) <= 2**26
    except OverBudget:
        return False
    except (KeyError, NoReference, *REFUSALS):
        return True


def ends(subject: Subject, call: Call) -> bool:
    """Whether a kernel with a `while` is seen to finish, by the reference."""
    try:
        if subject.uses(call.entry, "While"):
            expected(subject, call)
    except OverBudget:
        return False
    except Exception:  # a fault of the reference, for the checks to report
        return True
    return True


def expected(subject: Subject, call: Call) -> Outcome:
    try:
        return subject.reference.run(call.entry.name, call.arguments, BUDGET)
    except REFUSALS as error:
        return error


def check_values(subject: Subject, call: Call) -> bool:
    """Each instruction set agrees with the reference or, for a derived kernel, with the baseline.

    Any other kernel exists only once, so it is run but compared with nothing.
    """
    has_body = subject.has_body(call.entry)

    def recompute(other: Call) -> Outcome:
        if has_body:
            return expected(subject, other)
        with subject.using_isa("baseline"):
            return subject.outcome(other)

    wanted = recompute(call)
    if not (has_body or subject.is_derived(call.entry)) or _hides_a_wrong_rank(subject, call, wanted):
        return False
    isas = [isa for isa in subject.isas if has_body or isa != "baseline"]
    for isa in isas:
        with subject.using_isa(isa):
            actual = subject.outcome(call)
        if isinstance(actual, Exception) or isinstance(wanted, Exception):
            problem = different_refusal(subject, call, actual, wanted)
        else:
            problem = distant(call, actual, wanted, recompute)
        if problem:
            raise Mismatch(call, f"{isa} against the {'reference' if has_body else 'baseline'}: {problem}")
    return bool(isas) and not isinstance(wanted, Exception)


def _hides_a_wrong_rank(subject: Subject, call: Call, wanted: Outcome) -> bool:
    """The compiler knows a rank from a subscript, which CPython never meets if no element is read."""
    names = subject.of_wrong_rank(call)
    if not names or isinstance(wanted, Exception):
        return False
    others = {name: np.asarray(call.tensors[name] != 1).astype(call.tensors[name].dtype) for name in names}
    return not unequal(call, expected(subject, call.changing(others)), wanted)


def check_shapes(subject: Subject, call: Call) -> bool:
    """`infer_meta` foretells the outputs, and with unknown dimensions says nothing false."""
    actual = subject.outcome(call)
    if isinstance(actual, Exception):
        return False
    sizes = {size for array in call.tensors.values() for size in array.shape}
    produced = subject.produced(call.entry)
    for unknown in [set(), *({size} for size in sorted(sizes)), sizes]:
        metas = {
            name: subject.package.Meta(
                tuple(None if size in unknown else size for size in array.shape), array.dtype.name
            )
            for name, array in call.tensors.items()
        }
        try:
            inferred = subject.run(call.changing(metas), infer=True)
        except UndecidedError:  # as the length of a list may be
            if unknown:
                continue
            raise
        for output, meta, array in zip(call.entry.outputs, inferred, actual, strict=True):
            if not _foretells(meta, array, may_be_unknown=bool(unknown) or output.name in produced):
                given = ", ".join(f"{name} = {kind(meta)}" for name, meta in metas.items())
                raise Mismatch(
                    call, f"for {given}, infer_meta gives {output.name} = {kind(meta)}, not {kind(array)}"
                )
    return True


def _foretells(meta: Any, array: Any, *, may_be_unknown: bool) -> bool:
    if meta is None or array is None:
        return meta is array
    if isinstance(array, list):
        pairs = zip(meta, array, strict=False)
        return len(meta) == len(array) and all(
            _foretells(*pair, may_be_unknown=may_be_unknown) for pair in pairs
        )
    if str(meta.dtype) != array.dtype.name or len(meta.shape) != array.ndim:
        return False
    return all(
        size == real or (may_be_unknown and size is None)
        for size, real in zip(meta.shape, array.shape, strict=True)
    )


def check_layouts(subject: Subject, call: Call) -> bool:
    """How an input lies in memory changes nothing, and no input is written."""
    wanted = subject.outcome(call.changing({name: array.copy() for name, array in call.tensors.items()}))
    for layout, arrange in _LAYOUTS.items():
        arranged = {name: arrange(array) for name, array in call.tensors.items()}
        before = {name: array.tobytes() for name, array in arranged.items()}
        actual = subject.outcome(call.changing(arranged))
        problem = unequal(call, actual, wanted)
        # A library gets the array as it lies, and may round differently for each layout.
        if (
            problem
            and subject.calls_library(call.entry)
            and not isinstance(actual, Exception)
            and not isinstance(wanted, Exception)
        ):
            problem = distant(call, actual, wanted, subject.outcome)
        if problem:
            raise Mismatch(call, f"with {layout} inputs, {problem}")
        for name, array in arranged.items():
            if array.tobytes() != before[name]:
                raise Mismatch(call, f"the input {name} was written")
    return bool(call.tensors) and not isinstance(wanted, Exception)


def check_in_place(subject: Subject, call: Call) -> bool:
    """The form that works in place leaves each output in its input, and writes no other."""
    entry = call.entry
    if not entry.in_place_name or isinstance(outputs := subject.outcome(call), Exception):
        return False
    results, sources = (
        flat_outputs(entry, outputs),
        {result.text: source.text for source, result in entry.inplace},
    )
    wanted = {
        sources[owner(name)] + name.removeprefix(owner(name)): array
        for name, array in results.items()
        if owner(name) in sources and array is not None
    }
    given = call.tensors
    if any(
        name not in given or (given[name].size, given[name].dtype) != (array.size, array.dtype)
        for name, array in wanted.items()
    ):
        return False
    if any(owner(name) in sources.values() for name in given.keys() - wanted.keys()):
        return False
    for layout in ("contiguous", "strided", "Fortran-ordered"):
        arranged = call.changing({name: _LAYOUTS[layout](array) for name, array in given.items()})
        with np.errstate(all="ignore"):
            subject.update(arranged)
        for name, array in arranged.tensors.items():
            ours, theirs = widened(array).ravel(), widened(wanted.get(name, given[name])).ravel()
            if not np.array_equal(ours, theirs, equal_nan=True):
                fault = "does not hold its output" if name in wanted else "was written"
                raise Mismatch(call, f"in place, the {layout} input {name} {fault}")
    return True


def _strided(array: NDArray[Any]) -> NDArray[Any]:
    return np.stack([array, np.zeros_like(array)], axis=-1)[..., 0]


def _misaligned(array: NDArray[Any]) -> NDArray[Any]:
    return np.ndarray(array.shape, array.dtype, bytearray(b"\0" + array.tobytes()), offset=1)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    return np.ndarray(array.shape, array.dtype, array.tobytes())


def _byte_swapped(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(array.dtype if array.dtype.name == "bfloat16" else array.dtype.newbyteorder())


_LAYOUTS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "contiguous": np.copy,
    "strided": _strided,
    "Fortran-ordered": lambda array: array.copy("F"),
    "misaligned": _misaligned,
    "read-only": _read_only,
    "byte-swapped": _byte_swapped,
}


def check_threads(subject: Subject, call: Call) -> bool:
    """Any number of threads gives the same bits."""
    if subject.calls_library(call.entry):
        return False
    with subject.using_threads(1):
        wanted = subject.outcome(call)
    for count in _THREAD_COUNTS:
        with subject.using_threads(count):
            if problem := unequal(call, subject.outcome(call), wanted):
                raise Mismatch(call, f"on {count} threads against one, {problem}")
    return not isinstance(wanted, Exception)


def enlargements(subject: Subject, call: Call, gradients: Callable[[Call], Iterable[Call]]) -> Iterator[Call]:
    """The call repeated along its first axes, and along its last, until it would wake the thread pool.

    It grows no further once the calls of its `gradients` are slow.
    """
    shapes = [array.shape for array in call.tensors.values() if array.size and array.ndim]
    for size in dict.fromkeys([shapes[0][0], shapes[0][-1]] if shapes else []):
        grown = call
        while sum(array.size for array in grown.tensors.values()) < subject.enough_elements:
            larger = grown.changing(
                {
                    name: np.tile(grown.tensors[name], [3 if length == size else 1 for length in array.shape])
                    for name, array in call.tensors.items()
                }
            )
            if not affordable(subject, larger):
                break
            seconds, outcome = _timed(subject, larger)
            if isinstance(outcome, Exception):
                break
            grown = larger
            if seconds > _ENOUGH_SECONDS or _any_is_slow(subject, gradients(larger)):
                break
        if grown is not call:
            yield grown


def _any_is_slow(subject: Subject, calls: Iterable[Call]) -> bool:
    try:
        return any(_timed(subject, call)[0] > _MOST_SECONDS for call in calls)
    except Exception:  # a fault of a backward entry, for the checks to report
        return False


def _timed(subject: Subject, call: Call) -> tuple[float, Outcome]:
    started = time.thread_time()
    with subject.using_threads(1):
        outcome = subject.outcome(call)
    return time.thread_time() - started, outcome


def check_static(subject: Subject, call: Call) -> bool:
    """A static program, whose first dimensions are unknown, gives the bits of the eager call."""
    wanted = subject.outcome(call)
    if isinstance(wanted, Exception) or not call.tensors:
        return False
    package, static = subject.package, subject.package.static
    program = static.Program()
    package.enable_static()
    try:
        with static.program_guard(program):
            variables = {
                name: static.data(name, [None, *array.shape[1:]][: array.ndim], array.dtype.name)
                for name, array in call.tensors.items()
            }
            outputs = subject.run(call.changing(variables))
        present = [output for output in flat_outputs(call.entry, outputs).values() if output is not None]
        with np.errstate(all="ignore"):
            fetched = iter(static.Executor().run(program, feed=call.tensors, fetch_list=present))
    except UndecidedError:
        return False
    finally:
        package.disable_static()
    if problem := unequal(call, mapped(lambda _: next(fetched), outputs), wanted):
        raise Mismatch(call, f"in a static program, {problem}")
    return True
