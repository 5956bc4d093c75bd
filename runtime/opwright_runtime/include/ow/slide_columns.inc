/* The second half of slide_fold.inc: folds each row of the buffer along its length. */

/* `rows` rows of `length` results. Whole vectors may be stored below `room`, and later rows overwrite the excess. */
typedef struct {
  lanes_in_memory memory;
  int64_t pitch, rows, length, room;
} destination;

OW_INLINE cells finished(cells a) { return (cells){a.value, a.at | (places)(a.at == NOWHERE)}; }

OW_INLINE void deliver(destination to, int64_t row, int64_t at, int64_t end, cells a) {
  const int64_t target = row * to.pitch + at;
  store(to.memory, target, finished(a), target + LANES <= to.room ? LANES : end - at);
}

OW_INLINE cells evens(cells a, cells b) {
  return (cells){LANE(ow_vevens)(a.value, b.value), (places)LANE(ow_vevens)((items)a.at, (items)b.at)};
}

OW_INLINE cells load_every(lanes_in_memory from, int64_t at, int stride) {
  if (stride == 1) return load(from, at, LANES);
  const cells low = evens(load(from, at, LANES), load(from, at + LANES, LANES));
  return stride == 2 ? low : evens(low, evens(load(from, at + 2 * LANES, LANES), load(from, at + 3 * LANES, LANES)));
}

OW_INLINE void fold_padded_as(lanes_in_memory from, int64_t pitch, destination to, int stride, int64_t size, int64_t step) {
  for (int64_t row = 0; row < to.rows; row++, from = moved(from, pitch))
    for (int64_t at = 0; at < to.length; at += LANES) {
      cells so_far = load_every(from, at * stride, stride);
#pragma GCC unroll 4
      for (int64_t tap = 1; tap < size; tap++) so_far = with(so_far, load_every(from, at * stride + tap * step, stride));
      deliver(to, row, at, to.length, so_far);
    }
}

static __attribute__((noinline)) void fold_padded(lanes_in_memory from, int64_t pitch, const destination *to, int64_t stride, int64_t size, int64_t step) {
  if (stride == 1 && size == 3) fold_padded_as(from, pitch, *to, 1, 3, step);
  else if (stride == 1 && size == 5) fold_padded_as(from, pitch, *to, 1, 5, step);
  else if (stride == 1) fold_padded_as(from, pitch, *to, 1, size, step);
  else if (stride == 2 && size == 2 && step == 1) fold_padded_as(from, pitch, *to, 2, 2, 1);
  else if (stride == 2 && size == 3 && step == 1) fold_padded_as(from, pitch, *to, 2, 3, 1);
  else if (stride == 2) fold_padded_as(from, pitch, *to, 2, size, step);
  else fold_padded_as(from, pitch, *to, 4, size, step);
}

static bool needs_dense(const ow_plan *plan) {
  const int64_t stride = plan->slide.axes[OW_WIDTH].stride;
  return plan->method == OW_PADDED && stride != 1 && stride != 2 && stride != 4;
}

/* For a stride that no shuffle serves, this folds at every cell and then picks. */
static void fold_dense(const workspace *work, lanes_in_memory from, destination to) {
  const ow_axis *axis = &work->plan->slide.axes[OW_WIDTH];
  const int64_t pitch = work->plan->pitch, stride = axis->stride;
  const destination dense = {work->dense, pitch, to.rows, (to.length - 1) * stride + 1, INT64_MAX};
  fold_padded(from, pitch, &dense, 1, axis->size, axis->step);
  for (int64_t row = 0; row < to.rows; row++) {
    const lanes_in_memory picked = moved(to.memory, row * to.pitch), all = moved(dense.memory, row * pitch);
#pragma GCC unroll 4
    for (int64_t at = 0; at < to.length; at++) {
      picked.values[at] = all.values[at * stride];
      if (OW_POSITIONS) picked.at[at] = all.at[at * stride];
    }
  }
}

/* Folds `count` adjacent cells into lanes. A sum's error grows only with the logarithm of a long run. */
static cells fold_long(lanes_in_memory from, int64_t count, item identity) {
  if (count > 64 * LANES) {
    const int64_t half = count / 2 / LANES * LANES;
    return with(fold_long(from, half, identity), fold_long(moved(from, half), count - half, identity));
  }
  cells a = nothing(identity), b = a;
  int64_t at = 0;
  for (; at + 2 * LANES <= count; at += 2 * LANES) {
    a = with(a, load(from, at, LANES));
    b = with(b, load(from, at + LANES, LANES));
  }
  for (; at < count; at += LANES) a = with(a, chosen(LANE(ow_vfirst)(count - at), load(from, at, count - at), nothing(identity)));
  return with(a, b);
}

OW_INLINE void fold_window(lanes_in_memory from, int64_t count, int64_t step, item identity, lanes_in_memory to) {
  item values[LANES];
  place positions[LANES];
  if (step == 1 && count > (OW_POSITIONS ? 2 * LANES : 3)) {
    const cells all = count <= LANES ? chosen(LANE(ow_vfirst)(count), load(from, 0, count), nothing(identity))
                                     : fold_long(from, count, identity);
    if (!OW_POSITIONS) {
      *to.values = FOLDED(ow_vfold_)(all.value);
      return;
    }
    from = (lanes_in_memory){values, positions};
    store(from, 0, all, count = LANES);
  }
  item best = identity;
  place where = NOWHERE;
  for (int64_t at = 0; count-- > 0; at += step) {
    const item next = from.values[at];
    if (!OW_POSITIONS) best = folded(best, next);
    else if (beats(next, best) || (from.at[at] < where && !beats(best, next))) best = next, where = from.at[at];
  }
  *to.values = best;
  if (OW_POSITIONS) *to.at = where == NOWHERE ? -1 : where;
}

/* `from` holds the cells from column `origin` on. */
static void fold_clipped(const workspace *work, lanes_in_memory from, int64_t pitch, int64_t origin, ow_span columns, destination to) {
  const int64_t step = work->plan->slide.axes[OW_WIDTH].step;
  const item identity = work->identity;
  for (int64_t column = 0; column < columns.count; column++) {
    const ow_span window = ow_cells(work->plan, OW_WIDTH, columns.first + column);
    const int64_t first = window.count ? window.first - origin : 0;
    for (int64_t row = 0; row < to.rows; row++)
      fold_window(moved(from, row * pitch + first), window.count, step, identity, moved(to.memory, row * to.pitch + column));
  }
}

OW_INLINE cells load_column(lanes_in_memory from, int64_t at, int64_t n, int64_t column) {
  const cells a = load(from, at, n);
  return (cells){a.value, a.at + ((places)(a.at != NOWHERE) & (place)column)};
}

OW_INLINE cells fold_columns_at(lanes_in_memory from, int64_t at, int64_t n, ow_span window, int64_t step, int64_t inner) {
  cells so_far = load_column(from, at, n, window.first);
  for (int64_t tap = 1; tap < window.count; tap++)
    so_far = with(so_far, load_column(from, at + tap * step * inner, n, window.first + tap * step));
  return so_far;
}

/* With inner axes, the vectors lie along those. */
static void fold_across(const workspace *work, lanes_in_memory from, int64_t pitch, int64_t origin, ow_span columns, destination to) {
  const int64_t inner = work->plan->slide.inner, step = work->plan->slide.axes[OW_WIDTH].step;
  for (int64_t row = 0; row < to.rows; row++)
    for (int64_t column = 0; column < columns.count; column++) {
      const ow_span window = ow_cells(work->plan, OW_WIDTH, columns.first + column);
      const int64_t first = row * pitch + (window.first - origin) * inner, here = column * inner;
      int64_t at = 0;
      for (; window.count && at + LANES <= inner; at += LANES)
        store(to.memory, row * to.pitch + here + at, finished(fold_columns_at(from, first + at, LANES, window, step, inner)), LANES);
      for (; at < inner; at += LANES) {
        const int64_t n = work->plan->pitch ? LANES : inner - at; /* only the buffer has room to spare */
        const cells rest = window.count ? fold_columns_at(from, first + at, n, window, step, inner) : nothing(work->identity);
        deliver(to, row, here + at, here + inner, rest);
      }
    }
}

static void fold_both_ways(workspace *work, const ow_box *box, destination to) {
  const ow_plan *plan = work->plan;
  const ow_slide *slide = &plan->slide;
  const ow_axis *axis = &slide->axes[OW_WIDTH];
  const ow_span columns = box->along[1 + OW_WIDTH];
  lanes_in_memory from = work->rows;
  int64_t pitch = plan->pitch, origin = 0;
  if (!pitch && plan->flat && !OW_POSITIONS && !slide->map && slide->dtype == OW_DTYPE) {
    pitch = axis->length * slide->inner;
    from.values = (item *)slide->array + box->along[0].first * pitch;
  } else {
    const ow_span reach = ow_slide_reach(plan, columns);
    origin = ow_max_int64(reach.first, 0);
    const int64_t count = ow_max_int64(ow_min_int64(reach.first + reach.count, axis->limit) - origin, 0);
    fold_rows(work, box, (ow_span){origin, count});
    if (plan->method == OW_PADDED && count) from = moved(from, (reach.first - origin) * slide->inner);
  }
  if (needs_dense(plan)) fold_dense(work, from, to);
  else if (plan->method == OW_PADDED) fold_padded(from, pitch, &to, axis->stride, axis->size, axis->step * slide->inner);
  else if (slide->inner == 1) fold_clipped(work, from, pitch, origin, columns, to);
  else fold_across(work, from, pitch, origin, columns, to);
}
