/* Both halves of slide_fold.c at once, for small windows that hardly overlap. A buffer would share little between them, and
 * without it the array is read at an even pace. The folds come in the same order, so the bits are the same. */

enum { MOST_ROWS = 4 };

/* The rows under a run of output rows, which lie at `taps` from the first. `at` is that one's position in its plane. */
typedef struct {
  const item *from;
  lanes_in_memory to;
  loop planes, rows;
  int64_t taps[MOST_ROWS];
  place at, tap_at[MOST_ROWS];
  int count;
  ow_span columns;
  uintptr_t divisors;
} stack;

/* Folds the stack's rows at each of `count` offsets. The positions are those of the winners' rows. */
OW_INLINE void fold_down(const stack *rows, const item *from, const int64_t *offsets, int count, cells *each) {
#pragma GCC unroll 4
  for (int k = 0; k < count; k++) each[k] = (cells){LANE(ow_vload)(from + offsets[k], LANES), {0}};
#pragma GCC unroll 3
  for (int tap = 1; tap < MOST_ROWS; tap++) {
    if (tap >= rows->count) break;
#pragma GCC unroll 4
    for (int k = 0; k < count; k++)
      each[k] = then(each[k], (cells){LANE(ow_vload)(from + rows->taps[tap] + offsets[k], LANES), (places){0} + rows->tap_at[tap]});
  }
}

/* A vector of windows of `size` cells, two apart, from column `first` on. `at` is the position of column 0. */
OW_INLINE cells fold_along_by_twos(const stack *rows, const item *from, place at, int64_t first, int size, int64_t limit, item identity) {
  cells down[3];
  fold_down(rows, from + first, (const int64_t[]){0, LANES, LANES + 1}, size, down);
  cells taps[] = {MOVED_ALIKE(LANE(ow_vevens), down[0], down[1]), MOVED_ALIKE(LANE(ow_vodds), down[0], down[1]), {{0}, {0}}};
  if (size == 3) taps[2] = MOVED_ALIKE(LANE(ow_vmoved_down), taps[0], down[2]);
  const bool is_at_border = first < 0 || first + 2 * LANES + size - 2 > limit;
#pragma GCC unroll 4
  for (int tap = 0; tap < size; tap++) {
    const places columns = 2 * LANE(ow_vcounting)() + (place)(first + tap);
    taps[tap].at += columns + at;
    if (is_at_border) taps[tap] = chosen(LANE(ow_vholds)(columns >= 0) & LANE(ow_vholds)(columns < (place)limit), taps[tap], nothing(identity));
    if (tap) taps[0] = with(taps[0], taps[tap]);
  }
  return taps[0];
}

/* A vector of the inner axes of one window, which has `size` cells from `column` on. */
OW_INLINE cells fold_one_window(const stack *rows, const item *from, place at, int64_t column, int size, int64_t inner) {
  cells taps[3];
  fold_down(rows, from + column * inner, (const int64_t[]){0, inner, 2 * inner}, size, taps);
#pragma GCC unroll 4
  for (int tap = 0; tap < size; tap++) {
    taps[tap].at += (place)(at + column + tap);
    if (tap) taps[0] = with(taps[0], taps[tap]);
  }
  return taps[0];
}

/* `size` is that of windows along the rows, or 0 where there are inner axes. A row ends with a vector that overlaps the one before. */
OW_INLINE void fold_stack_as(workspace *work, const stack *given, int size) {
  const stack rows = *given; /* copies, which the stores cannot be taken to change */
  const ow_axis width = work->plan->slide.axes[OW_WIDTH];
  const int64_t inner = work->plan->slide.inner, step = work->ahead.step, length = size ? rows.columns.count : inner;
  const item identity = work->identity;
  uintptr_t ahead = work->ahead.next;
  for (int64_t plane = 0; plane < rows.planes.count; plane++)
    for (int64_t row = 0; row < rows.rows.count; row++)
      for (int64_t column = 0; column < (size ? 1 : rows.columns.count); column++) {
        const item *const from = rows.from + plane * rows.planes.from + row * rows.rows.from;
        const place at = (place)(rows.at + row * rows.rows.at);
        const ow_span window = size ? (ow_span){width.offset + 2 * rows.columns.first, size} : ow_cells(work->plan, OW_WIDTH, rows.columns.first + column);
        for (int64_t next = 0; next < length; next += LANES) {
          const int64_t done = ow_min_int64(next, length - LANES);
          const lanes_in_memory to = moved(rows.to, plane * rows.planes.to + row * rows.rows.to + column * inner + done);
          ahead = ow_look_ahead(ahead, step, (size ? 4 : 6) * OW_VECTOR_BYTES);
          if (rows.count > 3) ahead = ow_look_ahead(ahead, step, 4 * OW_VECTOR_BYTES);
          ow_fetch_ahead(to.values, RESULTS_AHEAD, sizeof(item));
          cells result = size                ? fold_along_by_twos(&rows, from, at, window.first + 2 * done, size, width.limit, identity)
                         : window.count == 3 ? fold_one_window(&rows, from + done, at, window.first, 3, inner)
                         : window.count == 2 ? fold_one_window(&rows, from + done, at, window.first, 2, inner)
                                             : fold_one_window(&rows, from + done, at, window.first, 1, inner);
          if (FOLD == FOLD_add && rows.divisors) result.value /= LANE(ow_vload)((const item *)((uintptr_t)to.values + rows.divisors), LANES);
          store(to, 0, result, LANES);
        }
      }
  work->ahead.next = ahead;
}

static __attribute__((noinline)) void fold_stack(workspace *work, const stack *rows) {
  const ow_slide *slide = &work->plan->slide;
  if (slide->inner > 1) fold_stack_as(work, rows, 0);
  else if (slide->axes[OW_WIDTH].size == 2) fold_stack_as(work, rows, 2);
  else fold_stack_as(work, rows, 3);
}

/* Along the rows, vectors read past the windows that are cut short. At the array's own ends, they may not. */
static bool can_fold_directly(const workspace *work, const ow_box *box, ow_span reach) {
  const ow_plan *plan = work->plan;
  const ow_slide *slide = &plan->slide;
  if (!plan->is_sparse || slide->map || plan->gathers || work->marking || slide->dtype != OW_DTYPE) return false;
  if (slide->inner > 1 || box->pitch[2] < LANES) return slide->inner > 1;
  int64_t first = box->along[0].first, last = first + box->along[0].count - 1;
  for (int along = OW_DEPTH; along < OW_WIDTH; along++) {
    const ow_span positions = box->along[1 + along], end = ow_cells(plan, along, positions.first + positions.count - 1);
    first = first * slide->axes[along].length + ow_cells(plan, along, positions.first).first;
    last = last * slide->axes[along].length + end.first + end.count - 1;
  }
  const int64_t length = slide->axes[OW_WIDTH].length;
  return first * length + reach.first >= 0 && last * length + reach.first + reach.count <= plan->size;
}

static void fold_directly(workspace *work, const ow_box *box, destination to) {
  const ow_plan *plan = work->plan;
  const ow_slide *slide = &plan->slide;
  const ow_axis *height = &slide->axes[OW_HEIGHT];
  const ow_span deep = box->along[1 + OW_DEPTH], high = box->along[1 + OW_HEIGHT];
  const int64_t length = slide->axes[OW_WIDTH].length, row_cells = plan->even[OW_HEIGHT].count > 1 ? height->stride * length : 0;
  stack rows = {.planes = {box->along[0].count, plan->plane_size * slide->inner, box->pitch[0], 0},
                .rows = {0, row_cells * slide->inner, to.pitch, (place)row_cells},
                .columns = box->along[1 + OW_WIDTH], .divisors = to.divisors};
  for (int64_t d = 0; d < deep.count; d++)
    for (int64_t h = 0; h < high.count; h += rows.rows.count) {
      const ow_span slices = ow_cells(plan, OW_DEPTH, deep.first + d), lines = ow_cells(plan, OW_HEIGHT, high.first + h);
      const int64_t start = (slices.first * height->length + lines.first) * length;
      rows.count = 0;
      for (int64_t i = 0; i < slices.count; i++)
        for (int64_t j = 0; j < lines.count; j++, rows.count++) {
          rows.taps[rows.count] = (i * height->length + j) * length * slide->inner;
          rows.tap_at[rows.count] = (place)((i * height->length + j) * length);
        }
      rows.from = (const item *)slide->array + (box->along[0].first * plan->plane_size + start) * slide->inner;
      rows.at = (place)start;
      rows.to = moved(to.memory, d * box->pitch[1] + h * to.pitch);
      rows.rows.count = ow_even_run(plan, OW_HEIGHT, high, h);
      fold_stack(work, &rows);
    }
}
