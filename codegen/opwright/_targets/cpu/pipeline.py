"""The CPU's passes, in order."""

from __future__ import annotations

from ..._transforms import Pass
from ..._transforms.axes import find_axes
from ..._transforms.borders import box_taps, plain_borders
from ..._transforms.bounds import version_checks
from ..._transforms.coalesce import coalesce
from ..._transforms.common import merge_stores, share_values, speculate_loads
from ..._transforms.contractions import reorder_contractions
from ..._transforms.delays import undo_delays
from ..._transforms.distribution import distribute
from ..._transforms.extremes import fold_extremes
from ..._transforms.factors import hoist_factors
from ..._transforms.formulas import name_formulas
from ..._transforms.forwarding import forward_stores
from ..._transforms.hoisting import hoist_invariants, hoist_lookups, hoist_values, unswitch
from ..._transforms.lookups import gather_operands, name_lookups
from ..._transforms.padding import pad_operands
from ..._transforms.partial_sums import hoist_sums
from ..._transforms.quotients import split_at_quotients, split_whole_runs
from ..._transforms.ranges import share_lengths
from ..._transforms.rows import promote_rows
from ..._transforms.scatters import widen_scatters
from ..._transforms.simplify import simplify
from ..._transforms.sums import block_sums, merge_additions, promote_sums
from ..._transforms.totals import split_totals
from ..._transforms.unrolling import scalarise, unroll_short_axes, unroll_short_loops
from ..._transforms.zeroing import zero_outputs
from .caches import block_tables
from .fission import split_bodies
from .fission.bands import speculate_sums
from .interchange import interchange
from .interrupts import poll_interrupts
from .items import bind_items
from .jam import unroll_and_jam
from .lookahead import prefetch_rows
from .outlining import outline_nests
from .prefetch import prefetch
from .registers import choose_register_tiles
from .reordering import lift_lookups, sink_lookups, sink_taps
from .stages import stage_recurrences
from .strips import strip_mine
from .sweeps import keep_rows
from .threads import parallelise, parallelise_inside
from .triples import unroll_triples
from .turning import turn_arrays
from .unwanted import skip_unwanted
from .vectors.chains import fuse_products, interleave_folds
from .vectors.choose import choose_vector_loops
from .vectors.expand import vectorise
from .vectors.narrowing import narrow_integers
from .vectors.packing import pack_integers
from .vectors.tables import tabulate
from .vectors.transposes import stage_rows, transpose_copies
from .vectors.weaving import weave_stores
from .windows import match_window_folds, match_window_scatters
from .zero_tests import drop_zero_tests

# These run before a gradient is derived.
EARLY_PASSES: tuple[Pass, ...] = (
    share_lengths,
    find_axes,
    undo_delays,
    name_lookups,
    gather_operands,
    plain_borders,
    box_taps,
    split_whole_runs,
    version_checks,
    pad_operands,
    hoist_sums,
    simplify,
    split_totals,
    hoist_factors,
    name_formulas,
)

PASSES: tuple[Pass, ...] = (
    split_whole_runs,  # again, since a gradient stores where its forward kernel loads
    distribute,
    split_bodies,
    reorder_contractions,
    lift_lookups,
    turn_arrays,
    sink_lookups,
    unroll_short_axes,
    merge_additions,
    promote_sums,
    promote_rows,
    zero_outputs,
    unroll_triples,
    split_at_quotients,
    promote_sums,
    scalarise,
    simplify,
    interchange,
    sink_taps,
    match_window_scatters,  # before widen_scatters, since the library keeps its own sums accurate
    widen_scatters,
    match_window_folds,
    fold_extremes,
    coalesce,
    bind_items,
    unroll_short_loops,
    share_values,
    hoist_lookups,
    hoist_values,
    forward_stores,
    merge_stores,
    speculate_loads,
    speculate_sums,
    choose_vector_loops,
    stage_recurrences,
    choose_register_tiles,
    stage_rows,
    parallelise,
    tabulate,
    block_tables,
    parallelise_inside,
    keep_rows,
    hoist_invariants,
    prefetch_rows,
    drop_zero_tests,
    unroll_and_jam,
    vectorise,
    transpose_copies,
    weave_stores,
    pack_integers,
    narrow_integers,
    prefetch,
    interleave_folds,
    block_sums,
    fuse_products,
    unswitch,
    poll_interrupts,
    strip_mine,
    skip_unwanted,
    outline_nests,
)

# For derivatives that every build pays for and few callers use. Without vectors, C is compiled only once.
PLAIN_PASSES: tuple[Pass, ...] = (
    promote_sums,
    zero_outputs,
    simplify,
    widen_scatters,
    parallelise,
    block_sums,
    poll_interrupts,
)
