/* The second half of slide_fold.c, where a vector lies along one window: for uneven windows and long strides. */

enum { LONG_WINDOW = 64 * LANES, CHAINS = 4 };

/* `count` windows of `size` cells. They start `from_gap` apart, and their results go `to_gap` apart. */
typedef struct { int64_t count, size, from_gap, to_gap; } window_set;

OW_INLINE cells load_start(lanes_in_memory from, int64_t at, int64_t n, item identity) {
  const cells start = load(from, at, n);
  return FOLD == FOLD_add ? start : chosen(LANE(ow_vfirst)(n), start, nothing(identity));
}

/* Folds adjacent cells into lanes. A sum's error grows only with the logarithm of a long run. */
static cells fold_long(workspace *work, lanes_in_memory from, int64_t count) {
  if (count > 4 * LONG_WINDOW) {
    const int64_t half = count / 2 / LANES * LANES;
    const cells first = fold_long(work, from, half);
    return with(first, fold_long(work, moved(from, half), count - half));
  }
  const cells none = nothing(work->identity);
  if (work->gathers_late && !(from.values = (item *)elements(work, from.values - (item *)work->plan->slide.array, count))) return none;
  /* A sum's loads are aligned, and its lanes turned back at the end. Each has the same terms in the same order, wherever the run lies. */
  const int64_t head = FOLD == FOLD_add ? ow_min_int64((int64_t)(-(uintptr_t)from.values / sizeof(item) % LANES), count) : 0;
  const places forwards = LANE(ow_vcounting)() + (place)head, backwards = LANE(ow_vcounting)() - (place)head;
  cells chains[CHAINS] = {none, none, none, none};
  if (head) chains[CHAINS - 1].value += LANE(ow_vpermuted)(LANE(ow_vload)(from.values, head), forwards);
  int64_t at = head;
  for (; at + CHAINS * LANES <= count; at += CHAINS * LANES) {
#pragma GCC unroll 4
    for (int chain = 0; chain < CHAINS; chain++) chains[chain] = with(chains[chain], load(from, at + chain * LANES, LANES));
  }
#pragma GCC unroll 4
  for (int chain = 0; chain < CHAINS; chain++, at += LANES)
    if (at < count) chains[chain] = with(chains[chain], load_start(from, at, count - at, work->identity));
  const cells all = with(with(chains[0], chains[2]), with(chains[1], chains[3]));
  return head ? (cells){LANE(ow_vpermuted)(all.value, backwards), all.at} : all;
}

static cells fold_spaced(lanes_in_memory from, int64_t count, int64_t step, item identity) {
  if (SUMS_FLOAT32 && count > SUM_BLOCK * LANES) {
    const cells first = fold_spaced(from, count / 2, step, identity);
    return with(first, fold_spaced(moved(from, count / 2 * step), count - count / 2, step, identity));
  }
  cells so_far = nothing(identity);
  for (int64_t at = 0; at < count; at += LANES) {
    cells taken = nothing(identity);
    for (int lane = 0; lane < LANES && at + lane < count; lane++) {
      taken.value[lane] = from.values[(at + lane) * step];
      if (OW_POSITIONS) taken.at[lane] = from.at[(at + lane) * step];
    }
    so_far = with(so_far, taken);
  }
  return so_far;
}

OW_INLINE void fold_pairs(cells *each, int count) {
#pragma GCC unroll 8
  for (int at = 0; at < count; at++) {
    const cells a = each[2 * at], b = each[2 * at + 1];
    each[at] = count >= OW_VECTOR_BYTES / 16 ? with(MOVED_ALIKE(LANE(ow_vnear_evens), a, b), MOVED_ALIKE(LANE(ow_vnear_odds), a, b))
                                             : with(MOVED_ALIKE(LANE(ow_vfar_evens), a, b), MOVED_ALIKE(LANE(ow_vfar_odds), a, b));
  }
}

/* Lane i of the result is the fold of all the lanes of `each[i]`. */
OW_INLINE cells fold_each(cells *each) {
  fold_pairs(each, LANES / 2);
  fold_pairs(each, LANES / 4);
  fold_pairs(each, LANES / 8);
  fold_pairs(each, LANES / 16);
  return each[0];
}

/* A vector's worth of windows side by side. */
OW_INLINE cells fold_abreast(workspace *work, lanes_in_memory from, int64_t gap, int64_t size) {
  const int64_t rest = (size - 1) % LANES + 1, step = work->ahead.step;
  const item identity = work->identity;
  cells each[LANES];
  uintptr_t ahead = work->ahead.next;
  if (size >= LANES) {
    const places kept = LANE(ow_vfirst)(rest);
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++) each[lane] = chosen(kept, load(from, lane * gap, LANES), nothing(identity));
  } else {
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++) each[lane] = load_start(from, lane * gap, size, identity);
  }
  ahead = ow_look_ahead(ahead, step, LANES * OW_VECTOR_BYTES);
  for (int64_t at = rest; at < size; at += LANES) {
    ahead = ow_look_ahead(ahead, step, LANES * OW_VECTOR_BYTES);
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++) each[lane] = with(each[lane], load(from, lane * gap + at, LANES));
  }
  work->ahead.next = ahead;
  return fold_each(each);
}

static cells fold_in_turn(workspace *work, lanes_in_memory from, int64_t gap, int64_t count, int64_t size, int64_t step) {
  cells each[LANES];
  for (int lane = 0; lane < LANES; lane++)
    each[lane] = lane >= count ? nothing(work->identity)
                 : step == 1   ? fold_long(work, moved(from, lane * gap), size)
                               : fold_spaced(moved(from, lane * gap), size, step, work->identity);
  return fold_each(each);
}

static __attribute__((noinline)) void fold_set(workspace *work, lanes_in_memory from, lanes_in_memory to, window_set set, int64_t step) {
  const bool abreast = step == 1 && ow_within(set.size - 1, LONG_WINDOW);
  /* The last vector of windows overlaps the one before. A few windows are each folded in all lanes, to round alike. */
  const int64_t taken = set.count >= LANES || !abreast ? ow_min_int64(set.count, LANES) : 1;
  for (int64_t next = 0; next < set.count; next += taken) {
    const int64_t first = abreast ? ow_min_int64(next, set.count - taken) : next, count = ow_min_int64(taken, set.count - first);
    const lanes_in_memory start = moved(from, first * set.from_gap), target = moved(to, first * set.to_gap);
    const cells results = abreast ? fold_abreast(work, start, taken > 1 ? set.from_gap : 0, set.size)
                                  : fold_in_turn(work, start, set.from_gap, count, set.size, step);
    if (set.to_gap == 1 && count == LANES) {
      store(target, 0, results, LANES);
      continue;
    }
    for (int lane = 0; lane < count; lane++) {
      target.values[lane * set.to_gap] = results.value[lane];
      if (OW_POSITIONS) target.at[lane * set.to_gap] = results.at[lane];
    }
  }
}

/* `from` holds the cells from column `origin` on. */
static void fold_clipped(workspace *work, lanes_in_memory from, int64_t pitch, int64_t origin, ow_span columns, destination to) {
  const ow_axis *axis = &work->plan->slide.axes[OW_WIDTH];
  for (int64_t column = 0, run; column < columns.count; column += run) {
    const ow_span window = ow_cells(work->plan, OW_WIDTH, columns.first + column);
    const lanes_in_memory start = moved(from, window.count ? window.first - origin : 0), target = moved(to.memory, column);
    run = ow_even_run(work->plan, OW_WIDTH, columns, column);
    if (run < ow_min_int64(to.rows + 1, LANES)) {
      fold_set(work, start, target, (window_set){to.rows, window.count, pitch, to.pitch}, axis->step);
      run = 1;
      continue;
    }
    for (int64_t row = 0; row < to.rows; row++)
      fold_set(work, moved(start, row * pitch), moved(target, row * to.pitch), (window_set){run, window.count, axis->stride, 1}, axis->step);
  }
}
