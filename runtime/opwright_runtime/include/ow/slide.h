/* What the window pass compiles to: a fold over windows, done one axis at a time, and its transpose.
 *
 * The array is [planes, depth, height, width, inner], and the result has each of the three middle axes replaced by
 * its window positions. It is worked through in boxes that fit the first-level cache.
 *
 * No term of a float32 sum goes through more than OW_MOST_ROUNDINGS additions in float32, however long the window.
 * That keeps a sum within 1e-5 of the exact one, relative to the sum of its terms' magnitudes. */
#ifndef OW_SLIDE_H
#define OW_SLIDE_H

#include "kernel.h"

enum { OW_DEPTH, OW_HEIGHT, OW_WIDTH };

/* Position i of `count` covers `size` cells, `step` apart, from `offset + i * stride` on: those below `limit`.
 * Where windows are uneven, `cells` gives each one's start and size. */
typedef struct {
  int64_t length, count, limit, step, offset, stride, size;
  ow_span (*cells)(const void *context, int64_t position);
} ow_axis;

#define OW_UNIT_AXIS {1, 1, 1, 1, 0, 1, 1, NULL}

/* `along` is the box's part of the planes and of the three axes; `pitch` the strides of `values` along them. */
typedef struct {
  ow_span along[4];
  int64_t pitch[3];
  void *values;
  ow_index positions;
} ow_box;

typedef enum { OW_SPLIT_NONE, OW_SPLIT_PLANES, OW_SPLIT_ALL } ow_split;

/* A fold reads `array`, or has `map` compute the values of a run of its cells. It writes to `out` and
 * `positions`, or hands each box to `visit`. A scatter reads `out`, or has `visit` fill each box, and adds to `array`,
 * each plane of which it first `zeroes`. `divisors` fills a box with what to divide by, the same for every plane.
 * With a `tensor`, which may be strided, a fold reads that as its array, and shows `map` where element 0 would be. */
typedef struct {
  ow_context *call;
  const void *context;
  ow_dtype dtype;
  void *array;
  const ow_descriptor *tensor;
  int64_t planes, inner;
  ow_axis axes[3];
  ow_split split;
  int (*map)(const void *context, const void *array, int64_t first, int64_t count, void *values);
  int (*visit)(const void *context, const ow_box *box);
  int (*divisors)(const void *context, const ow_box *box);
  void *out;
  ow_index positions;
  bool zeroes;
} ow_slide;

typedef int ow_slider(const ow_slide *slide);

/* ---- For the implementations */

enum { OW_MOST_ROUNDINGS = 160 };

typedef enum {
  OW_PADDED,  /* even windows, over rows bordered with the identity */
  OW_CLIPPED, /* each window by itself, cut to the row */
  OW_CAREFUL, /* cell by cell, for what fits no buffer */
} ow_method;

/* A box has up to `planes` whole planes, or `rows` whole rows of one, or `columns` positions of one row.
 * A row of cells takes `pitch` lanes in the buffer. Positions in [even[a].first, +count) have whole windows. */
typedef struct {
  ow_slide slide;
  ow_span *tables[3], even[3];
  ow_method method;
  bool in_place; /* each plane is a single row, which needs no converting */
  bool whole_planes;
  bool is_sparse; /* the windows are small, hardly overlap, and all have cells */
  bool gathers; /* the array is a strided tensor, of which each part is gathered when it is needed */
  int64_t size, plane_size, planes, rows, columns, box_size, pitch, row_blocks, column_blocks, boxes_per_group;
  int64_t part;            /* the cells of a long window that are folded first */
  int64_t divisor_boxes;   /* how many boxes of divisors a task keeps */
  int64_t box_bytes, lead; /* of the array: what a box uses up, and how far beyond that the next one reads */
} ow_plan;

/* What an implementation can do. One that `marks` NaNs needs a buffer for that, even where it reads in place.
 * `in_float64` takes over a scatter that would round too often. */
typedef struct { int lanes, item_size; bool positions, reads_in_place, scatters, marks; ow_slider *in_float64; } ow_abilities;

/* Fetches the next box's part of the array into the cache, a `step` at a time, while this one is computed.
 * The step is set so that the last box's loops would just have got through it. */
typedef struct { uintptr_t start, next; int64_t step; } ow_lookahead;

/* A loop calls this once in each turn, with the most bytes that the turn could use up. */
OW_INLINE uintptr_t ow_look_ahead(uintptr_t next, int64_t step, int bytes) {
#pragma GCC unroll 16
  for (int line = 0; line < bytes; line += 64, next += (uintptr_t)step) __builtin_prefetch((const void *)next, 0, 2);
  return next;
}

/* Plans the slide, and runs `task` with the plan as its context on boxes of {groups of planes, boxes in a group}. */
int ow_slide_run(const ow_slide *slide, ow_abilities abilities, ow_task *task);
void ow_slide_box(const ow_plan *plan, int64_t group, int64_t index, ow_box *box, ow_lookahead *ahead);

/* Where the box starts among all the positions. It is one run of them. */
int64_t ow_slide_first(const ow_slide *slide, const ow_box *box);

/* Finds the box's divisors among the `tables`, or has them computed there. */
int ow_slide_divisors(const ow_plan *plan, const ow_box *box, int64_t index, bool first_group, void *tables, int64_t table_bytes, const void **found);

/* The cells that a run of positions along the width covers. With OW_PADDED they may reach beyond the row. */
ow_span ow_slide_reach(const ow_plan *plan, ow_span columns);

/* A position's cells. Where the step is not positive, some may lie outside the axis. */
OW_INLINE ow_span ow_cells(const ow_plan *plan, int along, int64_t position) {
  const ow_axis *axis = &plan->slide.axes[along];
  if (plan->tables[along]) return plan->tables[along][position];
  const int64_t start = axis->offset + position * axis->stride;
  if ((uint64_t)(position - plan->even[along].first) < (uint64_t)plan->even[along].count) return (ow_span){start, axis->size};
  return axis->step < 1 ? (ow_span){start, axis->size} : ow_window(start, axis->size, axis->limit, axis->step);
}

/* How many of the `positions`, from the one at `at` on, have windows alike. */
OW_INLINE int64_t ow_even_run(const ow_plan *plan, int along, ow_span positions, int64_t at) {
  const ow_span even = plan->even[along];
  const int64_t past = positions.first + at - even.first;
  return ow_within(past, even.count) ? ow_min_int64(even.count - past, positions.count - at) : 1;
}

OW_INLINE int64_t ow_round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

#endif
