/* The transpose of a sum over windows (slide.h): adds each position's value to all the cells of its window.
 *
 * A box's rows are first scatter along their length into a buffer, and each row of that is then added to the
 * array's rows under it. The build defines OW_NAME, and OW_ELEMENT as float32 or float64. */
#include "slide_elements.inc"

typedef struct {
  const ow_plan *plan;
  item *values, *spaced, *buffer;
  int64_t spaced_for; /* the row length for which `spaced` is zero wherever no value goes */
  ow_lookahead ahead;
} workspace;

/* A row ends with a vector that overlaps the one before, and so is summed first. */
static void add_rows(workspace *work, item *to, int64_t to_pitch, const item *from, int64_t from_pitch, int64_t rows, int64_t count) {
  const int64_t last = ow_max_int64(count - LANES, 0), step = work->ahead.step;
  uintptr_t ahead = work->ahead.next;
  for (; rows; rows--, to += to_pitch, from += from_pitch) {
    const items end = LANE(ow_vload)(to + last, count) + LANE(ow_vload)(from + last, count);
    for (int64_t at = 0; at < last; at += LANES) {
      ahead = ow_look_ahead(ahead, step, 2 * OW_VECTOR_BYTES);
      LANE(ow_vstore)(to + at, LANE(ow_vload)(to + at, LANES) + LANE(ow_vload)(from + at, LANES), LANES);
    }
    LANE(ow_vstore)(to + last, end, count);
  }
  work->ahead.next = ahead;
}

/* Adds rows of values to rows `pitch` apart, which hold the cells from column `origin` on. */
static void scatter_clipped(workspace *work, const item *values, int64_t rows, ow_span columns, item *to, int64_t pitch, int64_t origin) {
  const ow_axis *axis = &work->plan->slide.axes[OW_WIDTH];
  const int64_t inner = work->plan->slide.inner, length = columns.count * inner;
  for (int64_t column = 0; column < columns.count; column++, values += inner) {
    const ow_span window = ow_cells(work->plan, OW_WIDTH, columns.first + column);
    if (inner == 1 && axis->step == 1 && window.count >= (pitch ? 1 : LANES)) {
      /* Only a buffer has a pitch, and room for the zeros that fill up a vector. */
      const int64_t last = ow_max_int64(window.count - LANES, 0);
      for (int64_t row = 0; row < rows; row++) {
        item *const start = to + row * pitch + (window.first - origin);
        const items value = LANE(ow_vsplat)(values[row * length]);
        const items end = LANE(ow_vload)(start + last, LANES) + LANE(ow_vselect)(LANE(ow_vfirst)(window.count), value, LANE(ow_vsplat)(0));
        for (int64_t at = 0; at < last; at += LANES) LANE(ow_vstore)(start + at, LANE(ow_vload)(start + at, LANES) + value, LANES);
        LANE(ow_vstore)(start + last, end, LANES);
      }
      continue;
    }
    for (int64_t tap = 0, cell = window.first; tap < window.count; tap++, cell += axis->step)
      if (ow_within(cell, axis->limit)) add_rows(work, to + (cell - origin) * inner, pitch, values, length, rows, inner);
  }
}

OW_INLINE void sum_taps(workspace *work, int64_t count, int64_t size, int64_t step) {
  const item *const spaced = work->spaced;
  item *const buffer = work->buffer;
  for (int64_t at = 0; at < count; at += LANES) {
    items sum = LANE(ow_vload)(spaced + at, LANES);
#pragma GCC unroll 4
    for (int64_t tap = 1; tap < size; tap++) sum += LANE(ow_vload)(spaced + at - tap * step, LANES);
    LANE(ow_vstore)(buffer + at, sum, LANES);
  }
}

/* Even windows: each cell sums the taps that reach it, from rows of values with zeros between and around them. */
static void scatter_padded(workspace *work, const item *values, int64_t rows, int64_t length) {
  const ow_plan *plan = work->plan;
  const ow_axis *axis = &plan->slide.axes[OW_WIDTH];
  const int64_t pitch = plan->pitch, stride = axis->stride, step = axis->step * plan->slide.inner, last = length - LANES;
  if (work->spaced_for != length) memset(work->spaced - pitch, 0, (size_t)((plan->rows + 1) * pitch) * sizeof(item));
  work->spaced_for = length;
  for (int64_t row = 0; row < rows; row++, values += length) {
    item *const to = work->spaced + row * pitch;
    if (stride == 1 && last >= 0) {
      for (int64_t at = 0; at < last; at += LANES) LANE(ow_vstore)(to + at, LANE(ow_vload)(values + at, LANES), LANES);
      LANE(ow_vstore)(to + last, LANE(ow_vload)(values + last, LANES), LANES);
      continue;
    }
#pragma GCC unroll 4
    for (int64_t at = 0; at < length; at++) to[at * stride] = values[at];
  }
  if (axis->size == 2) sum_taps(work, rows * pitch, 2, step);
  else if (axis->size == 3) sum_taps(work, rows * pitch, 3, step);
  else sum_taps(work, rows * pitch, axis->size, step);
}

/* Adds `run` rows of the buffer, whose windows are alike, to the rows of a slice that lie under them. */
static void add_under(workspace *work, item *slice, ow_span window, const item *from, int64_t run, int64_t count) {
  const ow_axis *axes = work->plan->slide.axes, *height = &axes[OW_HEIGHT];
  const int64_t row_size = axes[OW_WIDTH].length * work->plan->slide.inner, pitch = work->plan->pitch;
  if (run < window.count) {
    for (int64_t row = 0; row < run; row++)
      add_rows(work, slice + (window.first + row * height->stride) * row_size, height->step * row_size, from + row * pitch, 0, window.count, count);
  } else {
    for (int64_t tap = 0; tap < window.count; tap++)
      add_rows(work, slice + (window.first + tap * height->step) * row_size, run > 1 ? height->stride * row_size : 0, from, pitch, run, count);
  }
}

/* With no buffer, a row of values is scatter over each row under it in turn. */
static void scatter_under(workspace *work, item *slice, ow_span window, const item *values, ow_span columns) {
  const ow_axis *axes = work->plan->slide.axes;
  for (int64_t tap = 0, row = window.first; tap < window.count; tap++, row += axes[OW_HEIGHT].step)
    if (ow_within(row, axes[OW_HEIGHT].limit))
      scatter_clipped(work, values, 1, columns, slice + row * axes[OW_WIDTH].length * work->plan->slide.inner, 0, 0);
}

static void scatter_box(workspace *work, const ow_box *box, const item *values, bool zeroes) {
  const ow_plan *plan = work->plan;
  const ow_axis *axes = plan->slide.axes;
  const ow_span *along = box->along, columns = along[1 + OW_WIDTH];
  const int64_t inner = plan->slide.inner, pitch = plan->pitch, length = box->pitch[2], plane_size = plan->plane_size * inner;
  const int64_t rows = along[0].count * along[1].count * along[2].count;
  const ow_span reach = pitch ? ow_slide_reach(plan, columns) : (ow_span){0, 0};
  const int64_t origin = ow_max_int64(reach.first, 0), count = ow_min_int64(reach.first + reach.count, axes[OW_WIDTH].limit) - origin;
  if (plan->method == OW_PADDED) {
    scatter_padded(work, values, rows, length);
  } else if (pitch) {
    memset(work->buffer, 0, (size_t)(rows * pitch + LANES) * sizeof(item));
    scatter_clipped(work, values, rows, columns, work->buffer, pitch, origin);
  }
  /* Planes are zeroed a few thousand elements at a time, to be in the cache when they are added to. */
  const int64_t at_once = 2048 / (plane_size + 1) + 1;
  int64_t row = 0;
  for (int64_t plane = 0; plane < along[0].count; plane++) {
    item *const array = (item *)plan->slide.array + (along[0].first + plane) * plane_size;
    if (zeroes && plane % at_once == 0) ow_zero(array, 0, ow_min_int64(at_once, along[0].count - plane) * plane_size, sizeof(item));
    for (int64_t d = along[1].first; d < along[1].first + along[1].count; d++)
      for (int64_t h = 0, run; h < along[2].count; h += run, row += run) {
        const ow_span deep = ow_cells(plan, OW_DEPTH, d), high = ow_cells(plan, OW_HEIGHT, along[2].first + h);
        run = pitch ? ow_even_run(plan, OW_HEIGHT, along[2], h) : 1;
        for (int64_t tap = 0, z = deep.first; tap < deep.count; tap++, z += axes[OW_DEPTH].step) {
          if (!ow_within(z, axes[OW_DEPTH].limit)) continue;
          item *const slice = array + z * axes[OW_HEIGHT].length * axes[OW_WIDTH].length * inner;
          if (!pitch) scatter_under(work, slice, high, values + row * length, columns);
          else if (count > 0) add_under(work, slice + origin * inner, high, work->buffer + row * pitch + (origin - reach.first) * inner, run, count * inner);
        }
      }
  }
}

static int scatter_boxes(const void *context, const ow_span *tile) {
  const ow_plan *plan = context;
  const ow_slide *slide = &plan->slide;
  ow_context *const ow_call_ = slide->call;
  const int64_t row_lanes = (plan->rows + 1) * plan->pitch + LANES, box_lanes = ow_round_up(plan->box_size, LANES);
  OW_SCRATCH(item, memory, 2 * row_lanes + (1 + plan->divisor_boxes) * box_lanes + LANES);
  item *const aligned = memory + -(uintptr_t)memory % OW_VECTOR_BYTES / sizeof(item);
  workspace work = {plan, aligned + 2 * row_lanes, aligned + plan->pitch, aligned + row_lanes, -1, {0}};
  for (int64_t group = tile[0].first; group < tile[0].first + tile[0].count; group++)
    for (int64_t index = tile[1].first; index < tile[1].first + tile[1].count; index++) {
      ow_box box = {.values = work.values};
      ow_slide_box(plan, group, index, &box, &work.ahead);
      const item *values = slide->visit ? work.values : (const item *)slide->out + ow_slide_first(slide, &box);
      if (slide->visit) OW_TRY(slide->visit(slide->context, &box));
      if (slide->divisors) {
        const void *divisors;
        OW_TRY(ow_slide_divisors(plan, &box, index, group == tile[0].first, work.values + box_lanes, box_lanes * (int64_t)sizeof(item), &divisors));
        divide(work.values, values, divisors, box.along[0].count * box.pitch[0], &work.ahead);
        values = work.values;
      }
      scatter_box(&work, &box, values, slide->zeroes && index == 0);
    }
  return OW_OK;
}

/* ---- A float32 scatter whose windows overlap deeply is done by the float64 one, on a copy of the array. */

ow_slider OW_FOR_ISA(OW_NAME), OW_FOR_ISA(ow_scatter_float64);

/* Turns the floats that fill the first half of a box into doubles, from the last on. */
static void widen_box(const ow_box *box) {
  for (int64_t at = box->along[0].count * box->pitch[0]; at--;) {
    float narrow;
    memcpy(&narrow, (float *)box->values + at, sizeof narrow);
    memcpy((double *)box->values + at, &(double){narrow}, sizeof(double));
  }
}

static int wide_values(const void *context, const ow_box *box) {
  const ow_slide *slide = context;
  if (slide->visit) OW_TRY(slide->visit(slide->context, box));
  else memcpy(box->values, (float *)slide->out + ow_slide_first(slide, box), (size_t)(box->along[0].count * box->pitch[0]) * sizeof(float));
  widen_box(box);
  return OW_OK;
}

static int wide_divisors(const void *context, const ow_box *box) {
  const ow_slide *slide = context;
  OW_TRY(slide->divisors(slide->context, box));
  widen_box(box);
  return OW_OK;
}

#define PASS_WINDOWS(along) \
  static ow_span windows_##along(const void *context, int64_t position) { \
    const ow_slide *slide = context; \
    return slide->axes[along].cells(slide->context, position); \
  }
PASS_WINDOWS(0) PASS_WINDOWS(1) PASS_WINDOWS(2)

static int scatter_in_float64(const ow_slide *slide) {
  ow_context *const ow_call_ = slide->call;
  const int64_t size = slide->planes * slide->axes[0].length * slide->axes[1].length * slide->axes[2].length * slide->inner;
  OW_SCRATCH(double, sums, size);
  ow_slide wide = *slide;
  wide.context = slide, wide.dtype = OW_FLOAT64, wide.array = sums, wide.zeroes = false, wide.visit = wide_values;
  if (slide->divisors) wide.divisors = wide_divisors;
  if (slide->axes[0].cells) wide.axes[0].cells = windows_0;
  if (slide->axes[1].cells) wide.axes[1].cells = windows_1;
  if (slide->axes[2].cells) wide.axes[2].cells = windows_2;
  OW_TRY(OW_FOR_ISA(ow_scatter_float64)(&wide));
  float *const array = slide->array;
  for (int64_t at = 0; at < size; at++) array[at] = (float)(slide->zeroes ? sums[at] : sums[at] + array[at]);
  return OW_OK;
}

int OW_FOR_ISA(OW_NAME)(const ow_slide *slide) {
  ow_slider *const in_float64 = OW_DTYPE == OW_FLOAT32 ? scatter_in_float64 : NULL;
  return ow_slide_run(slide, (ow_abilities){LANES, sizeof(item), false, true, true, false, in_float64}, scatter_boxes);
}
