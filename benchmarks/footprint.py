"""What needs a fresh process to be measured: the time to import, and peak memory."""

from __future__ import annotations

import re
import statistics
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import opwright_ops as ow

from .measure import arrays, floor, take_turns
from .peers import pool
from .workloads import Pooling

IMPORTS = {
    "import": "import opwright_ops",
    "first-call": "import opwright_ops; opwright_ops.nn.functional.max_pool2d(numpy.ones((1, 1, 4, 4)), 2)",
}


@dataclass(frozen=True)
class Usage:
    """`extra_bytes` is how far the call raised the process's peak memory, less its outputs."""

    seconds: float
    floor_seconds: float
    output_bytes: int
    extra_bytes: int


def import_seconds(statement: str, rounds: int) -> float:
    """The median time of `statement` in a Python that has just imported NumPy."""
    program = f"import time, numpy; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
    samples = [float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(rounds + 1)]
    return statistics.median(samples[1:])  # the first run may have had to write bytecode


def usage(workload: Pooling, scale: int, rounds: int) -> Usage:
    """With all threads, on `scale` times the batch, or the height if there is one plane."""
    axis = 0 if workload.shape[0] > 1 else 2
    shape = tuple(size * scale if index == axis else size for index, size in enumerate(workload.shape))
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_usage, replace(workload, shape=shape), rounds).result()


def _usage(workload: Pooling, rounds: int) -> Usage:
    small = replace(workload, shape=(1, 1, *(min(size, 64) for size in workload.shape[2:])))
    pool(ow, small, *small.inputs())()  # loads the code, which is not the call's memory
    inputs = workload.inputs()
    call = pool(ow, workload, *inputs)
    Path("/proc/self/clear_refs").write_text("5")  # Linux then counts the peak from here
    before = _peak_bytes()
    outputs = arrays(call())
    growth = _peak_bytes() - before
    output_bytes = sum(output.nbytes for output in outputs)
    seconds, floor_seconds = take_turns([call, floor(inputs, outputs)], rounds)
    return Usage(seconds, floor_seconds, output_bytes, max(growth - output_bytes, 0))


def _peak_bytes() -> int:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
