/* A fold over windows (slide.h), for one lane type and instruction set.
 *
 * First the rows under each output row are folded into one row of a buffer (slide_rows.inc), and then that row
 * is folded along its length (slide_columns.inc). The includer defines OW_NAME, OW_ELEMENT as the lane type,
 * OW_FOLD as add, max or min, OW_POSITIONS as 0 or 1, and OW_DTYPES as the set of element types to support. */
#include "slide.h"
#include "vector.h"

#define LANE(name) OW_JOIN(name##_, OW_ELEMENT)
#define LANES OW_FOR_ELEMENT(OW_LANES)
#define FOLDED(name) OW_JOIN(name, OW_JOIN(OW_FOLD, OW_JOIN(_, OW_ELEMENT)))

enum { FOLD_add, FOLD_max, FOLD_min, FOLD = OW_JOIN(FOLD_, OW_FOLD) };

typedef ow_element item;
typedef LANE(ow_v) items;
typedef LANE(ow_vmask) places;
typedef __typeof__((places){0}[0]) place;

/* Larger than any position, so that a real cell wins a tie with the border. */
#define NOWHERE ((place)(sizeof(place) == 4 ? INT32_MAX : INT64_MAX))

/* Values with their positions in the plane, and memory that holds them. Unused positions compile away. */
typedef struct { items value; places at; } cells;
typedef struct { item *values; place *at; } lanes_in_memory;

typedef struct {
  const ow_plan *plan;
  item identity;
  const char *end; /* of the array */
  lanes_in_memory rows, dense, results;
  item *mapped;
  int64_t bordered; /* the row width for which the borders hold the identity */
} workspace;

OW_INLINE lanes_in_memory moved(lanes_in_memory memory, int64_t by) {
  return (lanes_in_memory){memory.values + by, OW_POSITIONS ? memory.at + by : NULL};
}

OW_INLINE cells nothing(item identity) { return (cells){LANE(ow_vsplat)(identity), (places){0} + NOWHERE}; }

OW_INLINE cells chosen(places mask, cells a, cells b) {
  return (cells){LANE(ow_vselect)(mask, a.value, b.value), (a.at & mask) | (b.at & ~mask)};
}

OW_INLINE cells load(lanes_in_memory from, int64_t at, int64_t n) {
  return (cells){LANE(ow_vload)(from.values + at, n), OW_POSITIONS ? (places)LANE(ow_vload)((item *)from.at + at, n) : (places){0}};
}

OW_INLINE void store(lanes_in_memory to, int64_t at, cells a, int64_t n) {
  LANE(ow_vstore)(to.values + at, a.value, n);
  if (OW_POSITIONS) LANE(ow_vstore)((item *)to.at + at, (items)a.at, n);
}

/* Folds in cells that come later in the plane. */
OW_INLINE cells then(cells a, cells later) {
  if (OW_POSITIONS) return chosen(LANE(ow_vbeats)(FOLD == FOLD_max, later.value, a.value), later, a);
  return (cells){FOLDED(ow_v)(a.value, later.value), a.at};
}

/* Folds in cells from anywhere in the plane. */
OW_INLINE cells with(cells a, cells b) {
  if (!OW_POSITIONS) return then(a, b);
  const items best = FOLDED(ow_v)(a.value, b.value);
  const places a_ties = (places)(a.value == best) | (places)(a.value != a.value);
  const places b_ties = (places)(b.value == best) | (places)(b.value != b.value);
  return chosen(b_ties & (~a_ties | (places)(b.at < a.at)), b, a);
}

OW_INLINE bool beats(item later, item best) {
  return (FOLD == FOLD_max ? !(later <= best) : !(later >= best)) && !ow_isnan((double)best);
}

OW_INLINE item folded(item a, item b) { return FOLD == FOLD_add ? a + b : beats(b, a) ? b : a; }

#include "slide_rows.inc"

#include "slide_columns.inc"

static item cell_value(const ow_slide *slide, int64_t at) {
  item value[LANES];
  if (slide->map) slide->map(slide->context, at, 1, value);
  else convert_in(slide->dtype, slide->array, at, value);
  return value[0];
}

static void fold_one_carefully(const workspace *work, int64_t plane, const int64_t *position, int64_t lane, item *value, int64_t *at) {
  const ow_slide *slide = &work->plan->slide;
  const ow_axis *axes = slide->axes;
  ow_span spans[3];
  for (int along = 0; along < 3; along++) spans[along] = ow_cells(work->plan, along, position[along]);
  double sum = 0;
  *value = work->identity;
  *at = -1;
  for (int64_t i = 0, d = spans[0].first; i < spans[0].count; i++, d += axes[0].step)
    for (int64_t j = 0, h = spans[1].first; j < spans[1].count; j++, h += axes[1].step)
      for (int64_t k = 0, w = spans[2].first; k < spans[2].count; k++, w += axes[2].step) {
        if (!ow_within(d, axes[0].limit) || !ow_within(h, axes[1].limit) || !ow_within(w, axes[2].limit)) continue;
        const int64_t cell = (d * axes[1].length + h) * axes[2].length + w;
        const item next = cell_value(slide, (plane * work->plan->plane_size + cell) * slide->inner + lane);
        if (FOLD == FOLD_add) *value = (item)(sum += (double)next);
        else if (*at < 0 || beats(next, *value)) *value = next, *at = cell;
      }
}

static void fold_carefully(const workspace *work, ow_box *box) {
  const int64_t inner = work->plan->slide.inner;
  box->positions.wide = true;
  for (int64_t at = 0; at < box->along[0].count * box->pitch[0]; at++) {
    const int64_t position[] = {box->along[1].first + at % box->pitch[0] / box->pitch[1],
                                box->along[2].first + at % box->pitch[1] / box->pitch[2],
                                box->along[3].first + at % box->pitch[2] / inner};
    int64_t winner;
    fold_one_carefully(work, box->along[0].first + at / box->pitch[0], position, at % inner, work->results.values + at, &winner);
    if (OW_POSITIONS) ow_index_put(box->positions, at, winner);
  }
}

static int fold_box(workspace *work, ow_box *box) {
  const ow_plan *plan = work->plan;
  const ow_slide *slide = &plan->slide;
  const ow_axis *axes = slide->axes;
  const ow_span *along = box->along;
  const int64_t rows = along[0].count * along[1].count * along[2].count, length = box->pitch[2];
  const int64_t out_pitch = axes[OW_WIDTH].count * slide->inner;
  const int64_t out_first = ((along[0].first * axes[0].count + along[1].first) * axes[1].count + along[2].first) * out_pitch +
                            along[3].first * slide->inner;
  box->values = work->results.values;
  box->positions = (ow_index){work->results.at, sizeof(place) == 8};
  if (plan->method == OW_CAREFUL) {
    fold_carefully(work, box);
  } else if (!slide->visit && slide->dtype == OW_DTYPE && (!OW_POSITIONS || slide->positions.wide == box->positions.wide)) {
    const lanes_in_memory out = moved((lanes_in_memory){slide->out, slide->positions.data}, out_first);
    fold_both_ways(work, box, (destination){out, out_pitch, rows, length, length == out_pitch ? rows * length : 0});
    return OW_OK;
  } else {
    fold_both_ways(work, box, (destination){work->results, length, rows, length, INT64_MAX});
  }
  if (slide->visit) return slide->visit(slide->context, box);
  const int64_t runs = length == out_pitch ? 1 : rows, run = rows / runs * length;
  for (int64_t row = 0; row < runs; row++) {
    convert_out(slide->dtype, slide->out, out_first + row * out_pitch, work->results.values + row * run, run);
    for (int64_t at = 0; OW_POSITIONS && at < run; at++)
      ow_index_put(slide->positions, out_first + row * out_pitch + at, ow_index_get(box->positions, row * run + at));
  }
  return OW_OK;
}

static item identity_for(ow_dtype dtype) {
  static const int64_t ranges[][2] = {{0, 1}, {0, UINT8_MAX}, {INT8_MIN, INT8_MAX}, {INT16_MIN, INT16_MAX},
                                      {INT32_MIN, INT32_MAX}, {INT64_MIN, INT64_MAX}};
  if (FOLD == FOLD_add) return 0;
  if (OW_DTYPE <= OW_INT64) return (item)ranges[dtype][FOLD == FOLD_min];
  const double endless = FOLD == FOLD_max ? -INFINITY : INFINITY;
  return (item)endless;
}

static lanes_in_memory carve(items **memory, int64_t count) {
  const lanes_in_memory part = {(item *)*memory, (place *)(*memory + count / LANES)};
  *memory += count / LANES * (OW_POSITIONS ? 3 : 1);
  return part;
}

static int fold_boxes(const void *context, const ow_span *share) {
  const ow_plan *plan = context;
  const ow_slide *slide = &plan->slide;
  /* Loads may run a few vectors past a row, and a bordered row starts up to a pitch before its cells. */
  const int64_t slack = 8 * LANES, row_lanes = (plan->rows + 2) * plan->pitch + slack;
  const int64_t dense_lanes = needs_dense(plan) ? row_lanes : 0, mapped_lanes = slide->map ? row_lanes : 0;
  const int64_t result_lanes = ow_round_up(plan->rows * plan->columns * slide->inner, LANES) + slack;
  const size_t bytes = (size_t)(row_lanes + dense_lanes + result_lanes + mapped_lanes) * sizeof(item) * (OW_POSITIONS ? 3 : 1);
  items small[4096 / sizeof(items)];
  void *large __attribute__((cleanup(ow_release))) = NULL;
  if (bytes > sizeof small && !(large = malloc(bytes + 64))) return ow_no_memory(slide->call);
  items *memory = large ? (items *)((char *)large + -(uintptr_t)large % 64) : small;
  workspace work = {.plan = plan, .identity = identity_for(slide->dtype), .bordered = -1};
  work.end = (const char *)slide->array + (slide->map ? 0 : slide->planes * plan->plane_size * slide->inner * ow_item_size(slide->dtype));
  work.rows = carve(&memory, row_lanes);
  work.dense = carve(&memory, dense_lanes);
  work.results = carve(&memory, result_lanes);
  work.mapped = carve(&memory, mapped_lanes).values;
  for (int64_t at = 0; at < plan->pitch; at += LANES) store(work.rows, at, nothing(work.identity), LANES);
  work.rows = moved(work.rows, plan->pitch);
  for (int64_t group = share[0].first; group < share[0].first + share[0].count; group++)
    for (int64_t index = share[1].first; index < share[1].first + share[1].count; index++) {
      ow_box box;
      ow_slide_box(plan, group, index, &box);
      OW_TRY(fold_box(&work, &box));
    }
  return OW_OK;
}

ow_slider OW_FOR_ISA(OW_NAME);

int OW_FOR_ISA(OW_NAME)(const ow_slide *slide) {
  const bool in_place = !OW_POSITIONS && !slide->map && slide->dtype == OW_DTYPE;
  return ow_slide_run(slide, (ow_abilities){LANES, sizeof(item), OW_POSITIONS, in_place}, fold_boxes);
}
