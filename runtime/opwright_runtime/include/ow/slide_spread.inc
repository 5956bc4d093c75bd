/* The transpose of a sum over windows (slide.h): adds each position's value to all the cells of its window.
 *
 * A box's rows are first spread along their length into a buffer, and each row of that is then added to the
 * array's rows under it. The includer defines OW_NAME, and OW_ELEMENT as float32 or float64. */
#include "slide.h"
#include "vector.h"

typedef ow_element item;

OW_INLINE void add_run(item *to, const item *from, int64_t count) {
  OW_VECTOR_LOOP(at, 0, count, { ow_vstore(to + at, ow_vload(to + at, ow_n) + ow_vload(from + at, ow_n), ow_n); });
}

OW_INLINE void add_to_run(item *to, item value, int64_t count) {
  OW_VECTOR_LOOP(at, 0, count, { ow_vstore(to + at, ow_vload(to + at, ow_n) + value, ow_n); });
}

/* Adds one row of values to `row`, which holds the cells from column `origin` on. */
static void spread_clipped(const ow_plan *plan, const item *values, ow_span columns, item *row, int64_t origin) {
  const ow_axis *axis = &plan->slide.axes[OW_WIDTH];
  const int64_t inner = plan->slide.inner;
  for (int64_t column = 0; column < columns.count; column++) {
    const ow_span window = ow_cells(plan, OW_WIDTH, columns.first + column);
    if (inner == 1 && axis->step == 1 && window.count > 2 * OW_LANES) {
      add_to_run(row + (window.first - origin), values[column], window.count);
      continue;
    }
    for (int64_t tap = 0, cell = window.first; tap < window.count; tap++, cell += axis->step) {
      if (!ow_within(cell, axis->limit)) continue;
      if (inner == 1) row[cell - origin] += values[column];
      else add_run(row + (cell - origin) * inner, values + column * inner, inner);
    }
  }
}

/* Even windows: each cell sums the taps that reach it, from rows of values with zeros between and around them. */
static void spread_padded(const ow_plan *plan, const item *values, int64_t rows, int64_t length, item *spaced, item *buffer) {
  const ow_axis *axis = &plan->slide.axes[OW_WIDTH];
  const int64_t pitch = plan->pitch, stride = axis->stride, size = axis->size, step = axis->step * plan->slide.inner;
  for (int64_t row = 0; row < rows; row++, values += length) {
    item *to = spaced + row * pitch;
    if (stride == 1) {
      OW_VECTOR_LOOP(at, 0, length, { ow_vstore(to + at, ow_vselect(ow_vfirst(ow_n), ow_vload(values + at, OW_LANES), ow_vsplat(0)), OW_LANES); });
      continue;
    }
#pragma GCC unroll 4
    for (int64_t at = 0; at < length; at++) to[at * stride] = values[at];
  }
  for (int64_t at = 0; at < rows * pitch; at += OW_LANES) {
    ow_vreal sum = ow_vload(spaced + at, OW_LANES);
    for (int64_t tap = 1; tap < size; tap++) sum += ow_vload(spaced + at - tap * step, OW_LANES);
    ow_vstore(buffer + at, sum, OW_LANES);
  }
}

typedef struct {
  const ow_plan *plan;
  item *values, *spaced, *buffer;
  int64_t spaced_for; /* the row length for which `spaced` is zero wherever no value goes */
} workspace;

static void spread_box(workspace *work, const ow_box *box) {
  const ow_plan *plan = work->plan;
  const ow_axis *axes = plan->slide.axes;
  const ow_span *along = box->along, columns = along[1 + OW_WIDTH];
  const int64_t inner = plan->slide.inner, pitch = plan->pitch, length = box->pitch[2];
  const int64_t rows = along[0].count * along[1].count * along[2].count;
  const ow_span reach = plan->method == OW_CAREFUL ? (ow_span){0, 0} : ow_slide_reach(plan, columns);
  const int64_t origin = ow_max_int64(reach.first, 0), count = ow_min_int64(reach.first + reach.count, axes[OW_WIDTH].limit) - origin;
  if (plan->method == OW_PADDED) {
    if (work->spaced_for != length) memset(work->spaced - pitch, 0, (size_t)((plan->rows + 1) * pitch) * sizeof(item));
    work->spaced_for = length;
    spread_padded(plan, work->values, rows, length, work->spaced, work->buffer);
  } else if (pitch) {
    memset(work->buffer, 0, (size_t)(rows * pitch) * sizeof(item));
    for (int64_t row = 0; row < rows; row++) spread_clipped(plan, work->values + row * length, columns, work->buffer + row * pitch, origin);
  }
  int64_t row = 0;
  for (int64_t plane = along[0].first; plane < along[0].first + along[0].count; plane++)
    for (int64_t d = along[1].first; d < along[1].first + along[1].count; d++)
      for (int64_t h = along[2].first; h < along[2].first + along[2].count; h++, row++) {
        const ow_span deep = ow_cells(plan, OW_DEPTH, d), high = ow_cells(plan, OW_HEIGHT, h);
        for (int64_t i = 0, z = deep.first; i < deep.count; i++, z += axes[0].step)
          for (int64_t j = 0, y = high.first; j < high.count; j++, y += axes[1].step) {
            if (!ow_within(z, axes[0].limit) || !ow_within(y, axes[1].limit)) continue;
            item *target = (item *)plan->slide.array + (plane * plan->plane_size + (z * axes[1].length + y) * axes[2].length) * inner;
            if (!pitch) spread_clipped(plan, work->values + row * length, columns, target, 0);
            else if (count > 0) add_run(target + origin * inner, work->buffer + row * pitch + (origin - reach.first) * inner, count * inner);
          }
      }
}

static int spread_boxes(const void *context, const ow_span *share) {
  const ow_plan *plan = context;
  ow_call *const ow_call_ = plan->slide.call;
  const int64_t row_lanes = (plan->rows + 1) * plan->pitch;
  OW_SCRATCH(item, memory, 2 * row_lanes + plan->rows * plan->columns * plan->slide.inner + 2 * OW_LANES);
  item *aligned = memory + -(uintptr_t)memory % OW_VECTOR_BYTES / sizeof(item);
  workspace work = {plan, aligned + 2 * row_lanes, aligned + plan->pitch, aligned + row_lanes, -1};
  for (int64_t group = share[0].first; group < share[0].first + share[0].count; group++)
    for (int64_t index = share[1].first; index < share[1].first + share[1].count; index++) {
      ow_box box = {.values = work.values};
      ow_slide_box(plan, group, index, &box);
      OW_TRY(plan->slide.visit(plan->slide.context, &box));
      spread_box(&work, &box);
    }
  return OW_OK;
}

ow_slider OW_FOR_ISA(OW_NAME);

int OW_FOR_ISA(OW_NAME)(const ow_slide *slide) {
  return ow_slide_run(slide, (ow_abilities){OW_LANES, sizeof(item), false, true}, spread_boxes);
}
