/* slide_rows.inc for windows that move down one row at a time: each row is loaded once, and stays in a register. */

/* A strip of one vector's width, in each of `planes`. Its first window starts at row `top`. */
typedef struct {
  const item *from;
  item *to;
  loop planes, deep;
  int64_t top, rows, kept;
  bool continues;
} descent;

OW_INLINE items row_at(const item *from, int64_t row, int64_t limit, int64_t row_size, bool has_depth, loop deep, items border) {
  if (OW_UNLIKELY((uint64_t)row >= (uint64_t)limit)) return border;
  items so_far = LANE(ow_vload)(from += row * row_size, LANES);
  if (!has_depth) return so_far;
  so_far = best_of(so_far, LANE(ow_vload)(from + deep.from, LANES));
  for (int64_t slice = 2; slice < deep.count; slice++) so_far = best_of(so_far, LANE(ow_vload)(from + slice * deep.from, LANES));
  return so_far;
}

OW_INLINE void descend_as(workspace *work, const descent *given, int taps, bool has_depth) {
  const descent strip = *given; /* a copy, which the stores cannot be taken to change */
  const ow_slide *slide = &work->plan->slide;
  const int64_t pitch = work->plan->pitch, limit = ow_max_int64(slide->axes[OW_HEIGHT].limit, 0), step = work->ahead.step;
  const int64_t row_size = slide->axes[OW_WIDTH].length * slide->inner;
  const items border = LANE(ow_vsplat)(work->identity);
  const places kept = LANE(ow_vfirst)(strip.kept);
  uintptr_t ahead = work->ahead.next;
  for (int64_t plane = 0; plane < strip.planes.count; plane++) {
    const item *from = strip.from + plane * strip.planes.from;
    item *to = strip.to + plane * strip.planes.to;
    items held[MOST_TAPS];
#pragma GCC unroll 8
    for (int tap = 1; tap < taps; tap++) held[tap] = row_at(from, strip.top + tap - 1, limit, row_size, has_depth, strip.deep, border);
    for (int64_t row = strip.top + taps - 1, end = row + strip.rows; row < end; row++, to += pitch) {
      ahead = ow_look_ahead(ahead, step, OW_VECTOR_BYTES);
#pragma GCC unroll 8
      for (int tap = 1; tap < taps; tap++) held[tap - 1] = held[tap];
      held[taps - 1] = row_at(from, row, limit, row_size, has_depth, strip.deep, border);
      items so_far = held[0];
#pragma GCC unroll 8
      for (int tap = 1; tap < taps; tap++) so_far = best_of(held[tap], so_far);
      if (OW_UNLIKELY(strip.continues)) so_far = best_of(so_far, LANE(ow_vload)(to, LANES));
      LANE(ow_vstore)(to, LANE(ow_vselect)(kept, so_far, border), LANES);
    }
  }
  work->ahead.next = ahead;
}

OW_INLINE void descend_with(workspace *work, const descent *strip, int64_t taps, bool has_depth) {
  if (taps == 2) descend_as(work, strip, 2, has_depth);
  else if (taps == 3) descend_as(work, strip, 3, has_depth);
  else if (taps == 4) descend_as(work, strip, 4, has_depth);
  else descend_as(work, strip, MOST_TAPS, has_depth);
}

static __attribute__((noinline)) void descend(workspace *work, const descent *strip, int64_t taps) {
  if (strip->deep.count > 1) descend_with(work, strip, taps, true);
  else descend_with(work, strip, taps, false);
}

static bool can_descend(const workspace *work, const ow_box *box, int64_t first, int64_t width) {
  const ow_plan *plan = work->plan;
  const ow_slide *slide = &plan->slide;
  const ow_axis *height = &slide->axes[OW_HEIGHT];
  const ow_span high = box->along[1 + OW_HEIGHT];
  if (OW_POSITIONS || slide->map || work->marking || slide->dtype != OW_DTYPE || !plan->even[OW_HEIGHT].count ||
      height->stride != 1 || height->step != 1 || height->size < 2 || high.count < ow_min_int64(2 * height->size, ow_max_int64(height->count, 4)))
    return false;
  const int64_t rows_after = ow_max_int64(height->length - (height->offset + high.first + high.count + height->size - 1), 0);
  const int64_t last = first + (box->along[0].count * plan->plane_size - (rows_after + 1) * slide->axes[OW_WIDTH].length) * slide->inner;
  return last + ow_round_up(width, LANES) <= plan->size;
}

/* Folds the box's rows at one depth, whose window is `deep`, into `to`. */
static void fold_descending(workspace *work, const ow_box *box, int64_t first, int64_t width, ow_span deep, loop planes, item *to) {
  const ow_slide *slide = &work->plan->slide;
  const ow_axis *height = &slide->axes[OW_HEIGHT];
  const ow_span high = box->along[1 + OW_HEIGHT];
  const int64_t slice = height->length * slide->axes[OW_WIDTH].length * slide->inner;
  descent strip = {.planes = planes, .deep = {deep.count, slide->axes[OW_DEPTH].step * slice, 0, 0}, .rows = high.count};
  for (int64_t done = 0, taps; done < height->size; done += taps, strip.continues = true) {
    taps = height->size - done == MOST_TAPS + 1 ? 3 : ow_min_int64(height->size - done, MOST_TAPS);
    strip.top = height->offset + high.first + done;
    for (int64_t at = 0; at < width; at += LANES) {
      strip.from = (const item *)slide->array + first + deep.first * slice + at;
      strip.to = to + at;
      strip.kept = width - at;
      descend(work, &strip, taps);
    }
  }
}
