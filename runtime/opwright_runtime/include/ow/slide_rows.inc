/* The first half of slide_fold.inc: folds the array's rows under each output row into one row of the buffer. */

enum { MOST_TAPS = 5, PREFETCH_BYTES = 2048 };

/* The element types that this lane type holds, with the names of their moves. */
#define STORED_AS_float32(f) f(OW_FLOAT16, float16) f(OW_BFLOAT16, bfloat16) f(OW_FLOAT32, float32)
#define STORED_AS_float64(f) f(OW_FLOAT64, float64)
#define STORED_AS_int32(f) f(OW_UINT8, uint8) f(OW_INT8, int8) f(OW_INT16, int16) f(OW_INT32, int32)
#define STORED_AS_int64(f) f(OW_INT64, int64)
#define EACH_STORED LANE(STORED_AS)

#define IS(dtype, code) \
  (((OW_DTYPES) & (OW_TYPES(code) | (code == OW_UINT8 ? OW_TYPES(OW_BOOL) : 0)) || code == OW_DTYPE) && \
   (dtype == code || (code == OW_UINT8 && dtype == OW_BOOL)))

OW_INLINE items load_stored(ow_dtype dtype, const char *from, int64_t at, int64_t n) {
#define LOAD(code, name) if (IS(dtype, code)) return ow_vload_##name((const ow_##name *)from + at, n);
  EACH_STORED(LOAD)
  __builtin_unreachable();
}

OW_INLINE int64_t stored_size(ow_dtype dtype) {
#define SIZE(code, name) if (IS(dtype, code)) return sizeof(ow_##name);
  EACH_STORED(SIZE)
  __builtin_unreachable();
}

static void convert_in(ow_dtype dtype, const void *array, int64_t at, item *value) {
#define GET(code, name) if (IS(dtype, code)) *value = (item)ow_get_##name(((const ow_##name *)array)[at]);
  EACH_STORED(GET)
}

static void convert_out(ow_dtype dtype, void *array, int64_t first, const item *values, int64_t count) {
#define PUT(code, name) \
  for (int64_t at = 0; IS(dtype, code) && at < count; at += LANES) \
    ow_vstore_##name((ow_##name *)array + first + at, LANE(ow_vload)(values + at, LANES), count - at);
  EACH_STORED(PUT)
}

/* `planes` × `rows` rows of `width` lanes. Each folds the rows at `taps` from its own place in the array. */
typedef struct {
  const char *from, *end;
  int64_t from_plane, from_row, taps[MOST_TAPS]; /* in elements */
  lanes_in_memory to;
  int64_t to_plane, to_row;
  int64_t planes, rows, width;
  int tap_count;
  bool continues; /* the buffer holds the fold of earlier taps */
  item identity;
  place tap_at[MOST_TAPS], row_at, lane_at; /* positions: of each tap, and from row to row and lane to lane */
} row_run;

OW_INLINE cells fold_taps(const row_run *run, ow_dtype dtype, int taps, const char *from, lanes_in_memory to, int64_t at, places here, int64_t n) {
  cells so_far = {load_stored(dtype, from, run->taps[0] + at, n), here + run->tap_at[0]};
  if (OW_UNLIKELY(run->continues)) so_far = then(load(to, at, LANES), so_far);
#pragma GCC unroll 8
  for (int tap = 1; tap < taps; tap++)
    so_far = then(so_far, (cells){load_stored(dtype, from, run->taps[tap] + at, n), here + run->tap_at[tap]});
  return so_far;
}

OW_INLINE void fold_run_as(const row_run *given, ow_dtype dtype, int taps) {
  const row_run run = *given; /* a copy, which the stores cannot be taken to change */
  const int64_t size = stored_size(dtype), whole = (run.width - 1) / LANES * LANES, rest = run.width - whole;
  const places kept = LANE(ow_vfirst)(rest), across = LANE(ow_vcounting)() * run.lane_at;
  for (int64_t plane = 0; plane < run.planes; plane++)
    for (int64_t row = 0; row < run.rows; row++) {
      const char *from = run.from + (plane * run.from_plane + row * run.from_row) * size;
      const lanes_in_memory to = moved(run.to, plane * run.to_plane + row * run.to_row);
      places here = across + (place)row * run.row_at;
      for (int64_t at = 0; at < whole; at += LANES, here += (place)LANES * run.lane_at)
        store(to, at, fold_taps(&run, dtype, taps, from, to, at, here, LANES), LANES);
      /* The last vector runs on into the next row, where there is one, and those lanes become border. */
      const bool roomy = run.end - from >= (run.taps[taps - 1] + whole + LANES) * size;
      const cells last = OW_UNLIKELY(!roomy) ? fold_taps(&run, dtype, taps, from, to, whole, here, rest)
                                            : fold_taps(&run, dtype, taps, from, to, whole, here, LANES);
      store(to, whole, chosen(kept, last, nothing(run.identity)), LANES);
    }
}

OW_INLINE void fold_run_of(const row_run *run, ow_dtype dtype) {
  switch (run->tap_count) {
    case 1: fold_run_as(run, dtype, 1); break;
    case 2: fold_run_as(run, dtype, 2); break;
    case 3: fold_run_as(run, dtype, 3); break;
    case 4: fold_run_as(run, dtype, 4); break;
    default: fold_run_as(run, dtype, MOST_TAPS);
  }
}

static __attribute__((noinline)) void fold_run(const row_run *run, ow_dtype dtype) {
#define RUN(code, name) if (IS(dtype, code)) fold_run_of(run, code);
  EACH_STORED(RUN)
}

/* Computes the values of one tap at a time, and folds those. */
static void fold_mapped_run(const workspace *work, const row_run *run, int64_t first) {
  const ow_slide *slide = &work->plan->slide;
  const int64_t pitch = work->plan->pitch;
  for (int tap = 0; tap < run->tap_count; tap++) {
    for (int64_t plane = 0; plane < run->planes; plane++)
      for (int64_t row = 0; row < run->rows; row++)
        slide->map(slide->context, first + run->taps[tap] + plane * run->from_plane + row * run->from_row, run->width,
                   work->mapped + (plane * run->rows + row) * pitch);
    row_run one = *run;
    one.from = (const char *)work->mapped;
    one.end = (const char *)(work->mapped + run->planes * run->rows * pitch);
    one.from_plane = run->rows * pitch;
    one.from_row = pitch;
    one.taps[0] = 0;
    one.tap_at[0] = run->tap_at[tap];
    one.tap_count = 1;
    one.continues |= tap > 0;
    fold_run(&one, OW_DTYPE);
  }
}

/* Fills in the run's taps from the windows `deep` and `high`, a few at a time, and folds them. */
static void fold_windows(const workspace *work, row_run *run, int64_t first, place column, ow_span deep, ow_span high) {
  const ow_slide *slide = &work->plan->slide;
  const ow_axis *axes = slide->axes;
  int64_t left = deep.count * high.count;
  for (int64_t plane = 0; !left && plane < run->planes; plane++)
    for (int64_t row = 0; row < run->rows; row++)
      for (int64_t at = 0; at < run->width; at += LANES)
        store(run->to, plane * run->to_plane + row * run->to_row + at, nothing(run->identity), LANES);
  run->continues = false;
  run->tap_count = 0;
  for (int64_t i = 0; left && i < deep.count; i++)
    for (int64_t j = 0; j < high.count; j++) {
      const int64_t row = (deep.first + i * axes[0].step) * axes[1].length + high.first + j * axes[1].step;
      run->taps[run->tap_count] = row * axes[2].length * slide->inner;
      run->tap_at[run->tap_count++] = (place)(row * axes[2].length) + column;
      if (--left && run->tap_count < (left == 1 ? MOST_TAPS : MOST_TAPS - 1)) continue;
      if (slide->map) fold_mapped_run(work, run, first);
      else fold_run(run, slide->dtype);
      run->continues = true;
      run->tap_count = 0;
    }
}

/* Leaves the cells `columns` of the box's rows in the buffer, a pitch apart, with the identity between them. */
static void fold_rows(workspace *work, const ow_box *box, ow_span columns) {
  const ow_plan *plan = work->plan;
  const ow_slide *slide = &plan->slide;
  const ow_span deep = box->along[1 + OW_DEPTH], high = box->along[1 + OW_HEIGHT], even = plan->even[OW_HEIGHT];
  const int64_t width = columns.count * slide->inner, filled = ow_round_up(width, LANES);
  if (plan->method == OW_PADDED && work->bordered != filled) {
    for (int64_t row = 0; row < plan->rows; row++)
      for (int64_t at = filled; at < plan->pitch; at += LANES) store(work->rows, row * plan->pitch + at, nothing(work->identity), LANES);
    work->bordered = filled;
  }
  if (!width) return;
  const int64_t first = (box->along[0].first * plan->plane_size + columns.first) * slide->inner;
  const int64_t row_cells = slide->axes[OW_HEIGHT].stride * slide->axes[OW_WIDTH].length;
  row_run run;
  run.from = slide->map ? NULL : (const char *)slide->array + first * stored_size(slide->dtype);
  run.end = work->end;
  run.from_plane = plan->plane_size * slide->inner;
  run.from_row = row_cells * slide->inner;
  run.to_plane = deep.count * high.count * plan->pitch;
  run.to_row = plan->pitch;
  run.planes = box->along[0].count;
  run.width = width;
  run.identity = work->identity;
  run.row_at = (place)row_cells;
  run.lane_at = slide->inner == 1; /* With inner axes, the column is added to a position later. */
  for (int64_t d = 0; d < deep.count; d++)
    for (int64_t h = 0; h < high.count; h += run.rows) {
      const int64_t row = high.first + h;
      run.rows = ow_within(row - even.first, even.count) ? ow_min_int64(even.first + even.count - row, high.count - h) : 1;
      run.to = moved(work->rows, (d * high.count + h) * plan->pitch);
      fold_windows(work, &run, first, (place)columns.first * run.lane_at, ow_cells(plan, OW_DEPTH, deep.first + d),
                   ow_cells(plan, OW_HEIGHT, row));
    }
}
