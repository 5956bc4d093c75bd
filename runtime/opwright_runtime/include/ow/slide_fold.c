/* A fold over windows (slide.h), for one lane type and instruction set.
 *
 * First the rows under each output row are folded into one row of a buffer (slide_rows.inc), and then that row is
 * folded along its length (slide_columns.inc, slide_windows.inc), unless slide_direct.inc does both at once. The build defines OW_NAME, OW_ELEMENT as the
 * lane type, OW_FOLD as add, max or min, and OW_POSITIONS as 0 or 1. */
#include "slide_elements.inc"

#include "slide_cells.inc"

#include "slide_descent.inc"

#include "slide_rows.inc"

#include "slide_columns.inc"

#include "slide_windows.inc"

#include "slide_direct.inc"

#define IS_FLOAT (OW_DTYPE > OW_INT64)
#define MAY_LOSE_NAN (IS_FLOAT && FOLD != FOLD_add)

OW_INLINE bool beats(item later, item best) {
  return (FOLD == FOLD_max ? !(later <= best) : !(later >= best)) && !ow_isnan((double)best);
}

static __attribute__((cold)) void fold_one_carefully(const workspace *work, int64_t plane, const int64_t *position, int64_t lane, item *value, int64_t *at) {
  const ow_slide *slide = &work->plan->slide;
  const ow_axis *axes = slide->axes;
  ow_span spans[3];
  for (int along = 0; along < 3; along++) spans[along] = ow_cells(work->plan, along, position[along]);
  double sum = 0;
  *value = work->identity;
  *at = NOWHERE;
  for (int64_t i = 0, d = spans[0].first; i < spans[0].count; i++, d += axes[0].step)
    for (int64_t j = 0, h = spans[1].first; j < spans[1].count; j++, h += axes[1].step)
      for (int64_t k = 0, w = spans[2].first; k < spans[2].count; k++, w += axes[2].step) {
        if (!ow_within(d, axes[0].limit) || !ow_within(h, axes[1].limit) || !ow_within(w, axes[2].limit)) continue;
        const int64_t cell = (d * axes[1].length + h) * axes[2].length + w;
        item next[LANES];
        stage_row(work, (plane * work->plan->plane_size + cell) * slide->inner + lane, 1, next);
        if (FOLD == FOLD_add) *value = (item)(sum += (double)*next);
        else if (*at < 0 || beats(*next, *value)) *value = *next, *at = cell;
      }
}

static __attribute__((cold)) void fold_carefully(const workspace *work, const ow_box *box) {
  const int64_t inner = work->plan->slide.inner;
  for (int64_t at = 0; at < box->along[0].count * box->pitch[0]; at++) {
    const int64_t position[] = {box->along[1].first + at % box->pitch[0] / box->pitch[1],
                                box->along[2].first + at % box->pitch[1] / box->pitch[2],
                                box->along[3].first + at % box->pitch[2] / inner};
    int64_t winner;
    fold_one_carefully(work, box->along[0].first + at / box->pitch[0], position, at % inner, (item *)box->values + at, &winner);
    if (OW_POSITIONS) ow_index_put(box->positions, at, winner);
  }
}

/* Whether the second half can read the array's own rows. Even windows read a few vectors past theirs. */
static bool can_skip_rows(const workspace *work, const ow_box *box, ow_span reach) {
  const ow_plan *plan = work->plan;
  const int64_t row = plan->plane_size * plan->slide.inner, last = box->along[0].first + box->along[0].count - 1;
  if (!plan->pitch || !plan->in_place) return plan->in_place;
  return !work->marking && plan->part == 1 && reach.first >= 0 && reach.first + reach.count <= plan->slide.axes[OW_WIDTH].limit &&
         last * row + (reach.first + reach.count) * plan->slide.inner + 4 * LANES <= plan->size;
}

static void fold_both_ways(workspace *work, const ow_box *box, lanes_in_memory results, const item *divisors) {
  const ow_plan *plan = work->plan;
  const ow_slide *slide = &plan->slide;
  const ow_span columns = box->along[1 + OW_WIDTH], reach = ow_slide_reach(plan, columns);
  const destination to = {results, box->pitch[2], box->along[0].count * box->along[1].count * box->along[2].count, box->pitch[2],
                          divisors ? (uintptr_t)divisors - (uintptr_t)results.values : 0};
  if (can_fold_directly(work, box, reach)) return fold_directly(work, box, to);
  lanes_in_memory from = work->rows;
  int64_t pitch = plan->pitch, origin = ow_max_int64(reach.first, 0);
  if (can_skip_rows(work, box, reach)) {
    pitch = plan->plane_size * slide->inner;
    const int64_t first = box->along[0].first * pitch + origin * slide->inner;
    const int64_t count = (box->along[0].count - 1) * pitch + reach.count * slide->inner + (plan->pitch ? 4 * LANES : 0);
    const bool is_one_window = plan->method == OW_CLIPPED && columns.count * slide->inner == 1 && slide->axes[OW_WIDTH].step == 1;
    work->gathers_late = plan->gathers && is_one_window && reach.count > LONG_WINDOW;
    from.values = work->gathers_late ? (item *)slide->array + first : (item *)elements(work, first, count);
    if (!from.values && count) return;
  } else {
    work->gathers_late = false;
    const int64_t count = ow_max_int64(ow_min_int64(reach.first + reach.count, slide->axes[OW_WIDTH].limit) - origin, 0);
    fold_rows(work, box, (ow_span){origin, count});
    if (plan->method == OW_PADDED && count) from = moved(from, (reach.first - origin) * slide->inner);
  }
  if (plan->method == OW_PADDED) fold_padded(work, from, pitch, to);
  else if (slide->inner == 1) fold_clipped(work, from, pitch, origin, columns, to);
  else fold_across(work, from, pitch, origin, columns, to);
}

/* Folds again, with a mark for each NaN and the identity for all else. The marks that win show where NaN must. */
static __attribute__((cold)) void mend_nans(workspace *work, const ow_box *box, lanes_in_memory results, int64_t count) {
  if (!work->plan->pitch) return fold_carefully(work, box);
  work->marking = true;
  fold_both_ways(work, box, work->marks, NULL);
  work->marking = false;
  const double nan = NAN;
  for (int64_t at = 0; at < count; at += LANES) {
    const cells marks = load(work->marks, at, LANES), nans = {LANE(ow_vsplat)((item)nan), marks.at};
    store(results, at, chosen((places)(marks.value != work->identity), nans, load(results, at, count - at)), count - at);
  }
}

/* Where max and min pass NaN on by themselves, only its position needs mending. */
static bool needs_mending(const item *results, int64_t count) {
  bool found = ow_nan_was_dropped();
  for (int64_t at = 0; !OW_HASTY_DROPS_NAN && OW_POSITIONS && at < count; at++) found |= ow_isnan((double)results[at]);
  return found;
}

static int fold_box(workspace *work, ow_box *box, const item *divisors) {
  const ow_plan *plan = work->plan;
  const ow_slide *slide = &plan->slide;
  const int64_t count = box->along[0].count * box->pitch[0], first = ow_slide_first(slide, box);
  const bool careful = plan->method == OW_CAREFUL, own_type = slide->dtype == OW_DTYPE;
  const int64_t shortest = plan->method == OW_PADDED ? box->pitch[2] : slide->inner > 1 ? slide->inner : LANES;
  const item *const early = plan->method == OW_PADDED ? divisors : NULL, *const late = early ? NULL : divisors;
  const bool direct = !slide->visit && !careful && own_type && shortest >= LANES &&
                      (!OW_POSITIONS || slide->positions.wide == (sizeof(place) == 8));
  const lanes_in_memory results = direct ? moved((lanes_in_memory){slide->out, slide->positions.data}, first) : work->results;
  box->values = results.values;
  box->positions = (ow_index){results.at, careful || sizeof(place) == 8};
  if (careful) {
    fold_carefully(work, box);
  } else {
    if (MAY_LOSE_NAN) ow_watch_for_nan();
    fold_both_ways(work, box, results, early);
    if (MAY_LOSE_NAN && needs_mending(results.values, count)) mend_nans(work, box, results, count);
  }
  if (plan->gathers) OW_TRY(__atomic_load_n(&slide->call->failed, __ATOMIC_RELAXED));
  if (slide->visit) return slide->visit(slide->context, box);
  if (FOLD == FOLD_add && late) divide(results.values, results.values, late, count, &work->ahead);
  if (direct) return OW_OK;
  convert_out(slide->dtype, slide->out, first, results.values, count);
  if (OW_POSITIONS && slide->positions.wide == box->positions.wide) {
    const size_t size = box->positions.wide ? 8 : 4;
    memcpy((char *)slide->positions.data + (size_t)first * size, results.at, (size_t)count * size);
  } else {
    for (int64_t at = 0; OW_POSITIONS && at < count; at++) ow_index_put(slide->positions, first + at, ow_index_get(box->positions, at));
  }
  return OW_OK;
}

static item identity_for(ow_dtype dtype) {
  static const int64_t ranges[][2] = {{0, 1}, {0, UINT8_MAX}, {INT8_MIN, INT8_MAX}, {INT16_MIN, INT16_MAX},
                                      {INT32_MIN, INT32_MAX}, {INT64_MIN, INT64_MAX}};
  if (FOLD == FOLD_add) return 0;
  if (!IS_FLOAT) return (item)ranges[dtype][FOLD == FOLD_min];
  const double endless = FOLD == FOLD_max ? -INFINITY : INFINITY;
  return (item)endless;
}

static lanes_in_memory carve(lanes_in_memory *memory, int64_t count) {
  const lanes_in_memory part = *memory;
  *memory = moved(part, count);
  return part;
}

static int fold_boxes(const void *context, const ow_span *tile) {
  const ow_plan *plan = context;
  const ow_slide *slide = &plan->slide;
  /* Loads may run a few vectors past a row, and a bordered row starts up to a pitch before its cells. */
  const int64_t slack = 8 * LANES, row_lanes = (plan->rows + 2) * plan->pitch + slack;
  const int64_t partial_lanes = plan->part > 1 ? row_lanes : 0, column_lanes = OW_POSITIONS && slide->inner > 1 ? plan->pitch : 0;
  const int64_t result_lanes = ow_round_up(plan->box_size, LANES) + LANES, mark_lanes = MAY_LOSE_NAN ? result_lanes : 0;
  const int64_t divisor_lanes = plan->divisor_boxes * result_lanes;
  const int64_t total_lanes = SUMS_FLOAT32 && has_tall_windows(plan) ? 2 * row_lanes : 0;
  const int64_t lanes = 2 * row_lanes + partial_lanes + total_lanes + column_lanes + result_lanes + mark_lanes + divisor_lanes;
  /* The careful method's positions are 64-bit. */
  const size_t bytes = (size_t)(lanes + OW_POSITIONS * (lanes + result_lanes)) * sizeof(item);
  items small[4096 / sizeof(items)];
  void *const large = bytes > sizeof small ? ow_allocate(slide->call, (int64_t)bytes + 64, 1) : NULL;
  const ow_block held __attribute__((cleanup(ow_release), unused)) = {slide->call, large};
  if (bytes > sizeof small && !large) return ow_no_memory(slide->call);
  item *const start = large ? (item *)((char *)large + -(uintptr_t)large % 64) : (item *)small;
  lanes_in_memory memory = {start, (place *)start + lanes};
  ow_context *const ow_call_ = slide->call;
  OW_ROOM(room);
  workspace work = {.plan = plan, .identity = identity_for(slide->dtype), .room = &room};
  /* For the borders, and so that no stray NaN is folded in an unused lane. A vector along one window has neither. */
  if (plan->method == OW_PADDED || slide->inner > 1) clear(memory, row_lanes + partial_lanes, work.identity);
  work.rows = moved(carve(&memory, row_lanes), plan->pitch);
  work.partial = carve(&memory, partial_lanes);
  work.staged = carve(&memory, row_lanes).values;
  work.totals = carve(&memory, total_lanes).values;
  work.columns = carve(&memory, column_lanes).at;
  work.marks = carve(&memory, mark_lanes);
  item *const tables = carve(&memory, divisor_lanes).values;
  work.results = memory;
  for (int64_t at = 0; at < column_lanes; at++) work.columns[at] = (place)(at / slide->inner);
  const unsigned flags __attribute__((unused, cleanup(ow_restore_flags))) = ow_float_flags();
  for (int64_t group = tile[0].first; group < tile[0].first + tile[0].count; group++)
    for (int64_t index = tile[1].first; index < tile[1].first + tile[1].count; index++) {
      ow_box box;
      const void *divisors = NULL;
      ow_slide_box(plan, group, index, &box, &work.ahead);
      if (FOLD == FOLD_add && slide->divisors) OW_TRY(ow_slide_divisors(plan, &box, index, group == tile[0].first, tables, result_lanes * (int64_t)sizeof(item), &divisors));
      OW_TRY(fold_box(&work, &box, divisors));
    }
  return OW_OK;
}

ow_slider OW_FOR_ISA(OW_NAME);

int OW_FOR_ISA(OW_NAME)(const ow_slide *slide) {
  const bool in_place = !OW_POSITIONS && !slide->map && slide->dtype == OW_DTYPE;
  return ow_slide_run(slide, (ow_abilities){LANES, sizeof(item), OW_POSITIONS, in_place, false, MAY_LOSE_NAN, NULL}, fold_boxes);
}
