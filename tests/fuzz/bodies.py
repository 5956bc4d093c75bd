"""Compiles random operators, many to a pack, and gives each the conformance tests."""

import importlib
import re
import sys
from random import Random

import yaml
from opwright._build import Project, build
from opwright._tools.conformance.subject import Subject
from opwright._tools.conformance.suite import run_suite

from .bands import band_operator
from .derivatives import disagreements
from .exits import exit_operator
from .factors import factor_operator
from .groups import group_operator
from .habits import habit_operator
from .layouts import layout_operator
from .lookups import lookup_operator
from .loops import nest_operator, rows_operator
from .offsets import offset_operator
from .products import product_operator
from .ragged import ragged_operator
from .recurrences import recurrence_operator, search_operator
from .samples import sampling_operator
from .schedules import scheduled_operator
from .stages import staged_operator
from .tiles import byte_operator, tile_operator
from .traps import tied_window_operator, trap_operator
from .windows import window_operator

# A random example may be refused: the values check holds that to the reference.
_REFUSED = re.compile(r"\w+: example \d+ raises")
FAMILIES = (nest_operator, rows_operator, window_operator)
# Tests name seeds below these for faults that they once found, so those keep their meaning.
FIRST_TRAP, FIRST_EXIT, FIRST_RECURRENCE, FIRST_SCHEDULE = 10_000, 20_000, 30_000, 40_000
FIRST_LAYOUT, FIRST_TILE, FIRST_STAGE, FIRST_BAND = 50_000, 60_000, 70_000, 80_000
FIRST_RAGGED, FIRST_GROUP, FIRST_OFFSET, FIRST_PRODUCT = 90_000, 100_000, 110_000, 120_000
FIRST_LOOKUP, FIRST_FACTOR, FIRST_HABIT = 130_000, 140_000, 150_000
_TRAPS = (trap_operator, trap_operator, trap_operator, tied_window_operator)


def random_operator(seed):
    """An entry of ops.yaml, which its seed alone decides."""
    rng = Random(seed)
    dtypes = rng.choice(
        [["float32"]] * 4
        + [["float64"]] * 3
        + [["float16"], ["bfloat16"], [rng.choice(["uint8", "int8"])], [rng.choice(["int32", "int64"])]]
    )
    families = FAMILIES if seed < FIRST_TRAP else (*FAMILIES, *_TRAPS)
    families += (exit_operator,) * 3 if seed >= FIRST_EXIT else ()
    families += (recurrence_operator, search_operator) * 5 if seed >= FIRST_RECURRENCE else ()
    families += (scheduled_operator,) * 20 if seed >= FIRST_SCHEDULE else ()
    families += (layout_operator,) * 20 if seed >= FIRST_LAYOUT else ()
    families += (
        (tile_operator, tile_operator, tile_operator, byte_operator) * 10 if seed >= FIRST_TILE else ()
    )
    families += (staged_operator,) * 19 if seed >= FIRST_STAGE else ()
    families += (band_operator, band_operator, sampling_operator) * 11 if seed >= FIRST_BAND else ()
    families += (ragged_operator,) * 16 if seed >= FIRST_RAGGED else ()
    families += (group_operator,) * 30 if seed >= FIRST_GROUP else ()
    families += (offset_operator,) * 30 if seed >= FIRST_OFFSET else ()
    families += (product_operator,) * 30 if seed >= FIRST_PRODUCT else ()
    families += (lookup_operator,) * 30 if seed >= FIRST_LOOKUP else ()
    families += (factor_operator,) * 30 if seed >= FIRST_FACTOR else ()
    families += (habit_operator,) * 60 if seed >= FIRST_HABIT else ()
    family = families[seed % len(families)]
    if family is byte_operator:
        dtypes = rng.choice([["uint8"], ["uint8"], ["int8"], ["int16"], ["uint8", "int8"]])
    integral = "int" in dtypes[0]
    entry = {"op": f"body_{seed}", **family(rng, integral)}
    entry["kernel"]["dtypes"] = dtypes
    return entry if integral else {**entry, "backward": "auto"}


class _Dumper(yaml.SafeDumper):
    def represent_text(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(entries):
    return yaml.dump(entries, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=200)


def build_random_pack(seeds, folder, options=None):
    """The Subject for a pack of those operators."""
    (folder / "ops.yaml").write_text(as_yaml([random_operator(seed) for seed in seeds]))
    project = Project.find(folder, f"bodies_{seeds[0]}_{len(seeds)}")
    build(project, options)
    sys.path.append(str(project.root))
    return Subject(folder, importlib.import_module(project.package))


def findings(subject, seed):
    """What is wrong with one operator, with its YAML. One that refuses every call has tested nothing."""
    report = run_suite(subject, f"body_{seed}", seed, variations=6)
    return [
        f"{failure}\n\n{as_yaml([random_operator(seed)])}"
        for failure in (*report.failures, *disagreements(subject, f"body_{seed}", seed))
        if not _REFUSED.match(failure)
    ]
