/* Cuts a slide into boxes. The cuts depend on its shape alone, so that results do not depend on the threads. */
#include "slide.h"

enum {
  BOX_BYTES = 16 * 1024,
  LONGEST_PADDED = 1024,      /* cells in one window, and between two */
  LONGEST_ROW = 256 * 1024,   /* cells that a buffer will hold */
  MOST_DIVISORS = 32 * 1024,  /* that are kept from one plane for the next */
  FARTHEST_AHEAD = 128 * 1024 /* bytes that will stay in the second-level cache */
};

static int64_t divide_up(int64_t a, int64_t b) { return (a - 1) / b + 1; }

static bool is_modest(int64_t value) { return ow_abs_int64(value) < ((int64_t)1 << 30) && value != INT64_MIN; }

static bool is_unit(const ow_axis *axis) {
  return axis->length == 1 && axis->count == 1 && !axis->cells && axis->offset == 0 && axis->size == 1 && axis->limit >= 1;
}

static bool is_all(const ow_axis *axis) {
  return axis->count == 1 && !axis->cells && axis->step == 1 && axis->limit >= axis->length && axis->length > 0 &&
         ow_window_count(axis->offset, axis->size, axis->length, 1) == axis->length;
}

/* Windows that take whole rows of whole planes are one long window. */
static void merge_whole_axes(ow_slide *slide, int64_t longest) {
  ow_axis *width = &slide->axes[OW_WIDTH];
  for (int along = OW_HEIGHT; along >= OW_DEPTH && slide->inner == 1 && is_all(width); along--) {
    const int64_t length = width->length * slide->axes[along].length;
    if (!is_all(&slide->axes[along]) || length > longest) return;
    *width = (ow_axis){length, 1, length, 1, 0, length, length, NULL};
    slide->axes[along] = (ow_axis)OW_UNIT_AXIS;
  }
}

static int prepare_axis(ow_plan *plan, int along) {
  ow_axis *axis = &plan->slide.axes[along];
  axis->limit = ow_min_int64(axis->limit, axis->length);
  if (axis->step < 1) plan->method = OW_CAREFUL;
  if (axis->cells) {
    ow_span *table = plan->tables[along] = ow_allocate(plan->slide.call, axis->count, sizeof *table);
    if (!table) return ow_no_memory(plan->slide.call);
    for (int64_t at = 0; at < axis->count; at++) {
      const ow_span cells = axis->cells(plan->slide.context, at);
      table[at] = axis->step < 1 ? cells : ow_window(cells.first, cells.count, axis->limit, axis->step);
    }
    return OW_OK;
  }
  if (axis->count == 1) axis->stride = ow_max_int64(axis->size, 1);
  if (axis->size == 1) axis->step = 1;
  if (axis->stride >= 1 && axis->size >= 1 && axis->step >= 1 && is_modest(axis->stride) && is_modest(axis->size) &&
      is_modest(axis->step) && is_modest(axis->offset)) {
    const int64_t room = axis->limit - 1 - (axis->size - 1) * axis->step - axis->offset;
    const int64_t first = axis->offset >= 0 ? 0 : divide_up(-axis->offset, axis->stride);
    const int64_t end = room < 0 ? 0 : ow_min_int64(room / axis->stride + 1, axis->count);
    plan->even[along] = (ow_span){first, ow_max_int64(end - first, 0)};
  }
  return OW_OK;
}

/* Bordered rows pay where neighbouring windows share vectors. */
static bool suits_padding(const ow_plan *plan, ow_abilities abilities) {
  const ow_axis *width = &plan->slide.axes[OW_WIDTH];
  if (width->cells || !ow_within(width->stride - 1, LONGEST_PADDED) || !ow_within(width->size - 1, LONGEST_PADDED) ||
      !ow_within(width->step - 1, LONGEST_PADDED) || !is_modest(width->offset))
    return false;
  if (plan->slide.inner > 1) return width->stride == 1 && !abilities.positions && plan->slide.inner < 4 * abilities.lanes;
  if (width->stride > 4) return false;
  /* Roughly the loads and shuffles that one row takes in each way. */
  const int64_t padded = divide_up(width->count, abilities.lanes) * width->stride * width->size;
  return width->step > 1 || padded <= width->count * (divide_up(width->size, abilities.lanes) + 4);
}

static bool is_sparse(const ow_plan *plan, ow_abilities abilities) {
  const ow_axis *axes = plan->slide.axes, *width = &axes[OW_WIDTH];
  for (int along = 0; along < 3; along++) {
    const ow_axis *axis = &axes[along];
    if (!plan->even[along].count || axis->step != 1 || axis->size > ow_min_int64(axis->stride + 1, 3) || !is_modest(axis->length)) return false;
    if (axis->offset <= -axis->size || (axis->limit - 1 - axis->offset) / axis->stride < axis->count - 1) return false;
  }
  const bool fills_lanes = plan->slide.inner > 1 ? plan->method == OW_CLIPPED && plan->slide.inner >= abilities.lanes && width->stride > 1
                                                 : plan->method == OW_PADDED && width->stride == 2 && width->size > 1;
  return fills_lanes && axes[OW_DEPTH].size * axes[OW_HEIGHT].size <= 4 && axes[OW_HEIGHT].stride >= ow_min_int64(axes[OW_HEIGHT].size, 2);
}

ow_span ow_slide_reach(const ow_plan *plan, ow_span columns) {
  const ow_axis *width = &plan->slide.axes[OW_WIDTH];
  if (plan->method == OW_PADDED) {
    const int64_t count = (columns.count - 1) * width->stride + (width->size - 1) * width->step + 1;
    return (ow_span){width->offset + columns.first * width->stride, count};
  }
  int64_t low = INT64_MAX, high = 0;
  for (int64_t at = columns.first; at < columns.first + columns.count; at++) {
    const ow_span cells = ow_cells(plan, OW_WIDTH, at);
    if (cells.count <= 0) continue;
    low = ow_min_int64(low, cells.first);
    high = ow_max_int64(high, cells.first + (cells.count - 1) * width->step + 1);
  }
  return high ? (ow_span){low, high - low} : (ow_span){0, 0};
}

static ow_span block_of(int64_t index, int64_t size, int64_t count) {
  return (ow_span){index * size, ow_min_int64(size, count - index * size)};
}

static void choose_boxes(ow_plan *plan, ow_abilities abilities) {
  const ow_axis *axes = plan->slide.axes, *width = &axes[OW_WIDTH];
  const int64_t inner = plan->slide.inner, room = BOX_BYTES / abilities.item_size / (abilities.positions ? 2 : 1);
  const int64_t apart = ow_max_int64(plan->method == OW_PADDED ? width->stride : width->length / width->count, 1);
  /* Windows at the edge of a box fold their cells again, so a box has several windows even if they are wide. */
  const int64_t fewest = inner > 1 && !width->cells ? 4 * ow_min_int64(ow_max_int64(width->size, 1), 16) : 1;
  const int64_t fitting = room / inner / apart;
  plan->columns = ow_min_int64(width->count, ow_max_int64(fitting > 64 ? fitting / 64 * 64 : fitting, fewest));
  plan->column_blocks = divide_up(width->count, plan->columns);
  if (inner > 1) plan->columns = divide_up(width->count, plan->column_blocks); /* the lookahead takes boxes to be alike */
  int64_t cells = 0;
  for (int64_t block = 0; plan->method != OW_CAREFUL && block < (plan->method == OW_PADDED ? 1 : plan->column_blocks); block++)
    cells = ow_max_int64(cells, ow_slide_reach(plan, block_of(block, plan->columns, width->count)).count);
  if (plan->method == OW_PADDED && plan->column_blocks == 1 && !abilities.scatters && width->offset < 0) {
    /* The border after one row is also the border before the next. */
    const int64_t before = -width->offset, after = cells - before - width->limit;
    cells -= ow_max_int64(ow_min_int64(before, after), 0);
  }
  const bool unbuffered = plan->in_place && plan->method == OW_CLIPPED && (inner == 1 || inner >= abilities.lanes);
  if (unbuffered && (!abilities.marks || cells * inner > room)) cells = 0;
  if (cells > LONGEST_ROW) plan->method = OW_CAREFUL;
  plan->pitch = plan->method == OW_CAREFUL ? 0 : ow_round_up(cells * inner, abilities.lanes);
  const int64_t busy = ow_max_int64(ow_max_int64(unbuffered ? 0 : plan->pitch, plan->columns * inner), 8);
  const int64_t rows = plan->column_blocks > 1 ? 1 : ow_max_int64(ow_min_int64(room / busy, 8 * room / ow_max_int64(plan->pitch, 1)), 1);
  const int64_t plane_rows = axes[OW_DEPTH].count * axes[OW_HEIGHT].count;
  plan->whole_planes = plan->column_blocks == 1 && plane_rows <= rows;
  plan->planes = plan->whole_planes ? ow_min_int64(rows / plane_rows, divide_up(LONGEST_ROW / 4, plan->plane_size * inner + 1)) : 1;
  plan->planes = ow_min_int64(plan->planes, plan->slide.planes);
  plan->row_blocks = divide_up(axes[OW_HEIGHT].count, rows);
  plan->rows = plan->whole_planes ? plan->planes * plane_rows : divide_up(axes[OW_HEIGHT].count, plan->row_blocks);
  plan->row_blocks = divide_up(axes[OW_HEIGHT].count, plan->rows);
  plan->boxes_per_group = plan->whole_planes ? 1 : axes[OW_DEPTH].count * plan->row_blocks * plan->column_blocks;
  plan->box_size = plan->rows * plan->columns * inner;
}

static void choose_extras(ow_plan *plan, ow_abilities abilities) {
  const ow_slide *slide = &plan->slide;
  const ow_axis *axes = slide->axes;
  const bool shares_parts = plan->method == OW_PADDED && !abilities.scatters && axes[OW_WIDTH].size > 6;
  plan->part = shares_parts ? (int64_t)(sqrt((double)axes[OW_WIDTH].size) + 0.5) : 1;
  const bool keeps_all = slide->planes > plan->planes && plan->boxes_per_group <= MOST_DIVISORS / plan->box_size;
  plan->divisor_boxes = !slide->divisors ? 0 : keeps_all ? plan->boxes_per_group : 1;
  if (slide->map || plan->gathers || plan->size < FARTHEST_AHEAD / 4) return;
  const int64_t item_size = ow_item_size(slide->dtype), row_bytes = axes[OW_WIDTH].length * slide->inner * item_size;
  const int64_t deep = ow_min_int64(ow_max_int64(axes[OW_DEPTH].size, 1), axes[OW_DEPTH].length);
  const int64_t high = ow_min_int64(ow_max_int64(axes[OW_HEIGHT].size, 1), axes[OW_HEIGHT].length);
  plan->box_bytes = plan->planes * plan->plane_size * slide->inner * item_size / plan->boxes_per_group;
  plan->lead = plan->whole_planes ? 0 : ((deep - 1) * axes[OW_HEIGHT].length + high - 1) * row_bytes;
  if (abilities.scatters && !plan->whole_planes) plan->lead = (plan->boxes_per_group - 1) * plan->box_bytes;
}

static void aim(const ow_plan *plan, int64_t group, int64_t index, ow_lookahead *ahead) {
  const int64_t turns = ahead->step ? (int64_t)(ahead->next - ahead->start) / ahead->step : 0;
  ahead->step = turns ? ow_min_int64(divide_up(plan->box_bytes, turns), 64) : 32;
  const int64_t group_bytes = plan->planes * plan->plane_size * plan->slide.inner * ow_item_size(plan->slide.dtype);
  const int64_t lead = ow_min_int64(plan->box_bytes + plan->lead, FARTHEST_AHEAD);
  ahead->start = ahead->next = (uintptr_t)plan->slide.array + (uintptr_t)(group * group_bytes + index * plan->box_bytes + lead);
}

void ow_slide_box(const ow_plan *plan, int64_t group, int64_t index, ow_box *box, ow_lookahead *ahead) {
  const ow_axis *axes = plan->slide.axes;
  if (plan->box_bytes) aim(plan, group, index, ahead);
  else ahead->next = (uintptr_t)plan;
  box->along[0] = block_of(group, plan->planes, plan->slide.planes);
  if (plan->whole_planes) {
    for (int along = 0; along < 3; along++) box->along[1 + along] = (ow_span){0, axes[along].count};
  } else {
    box->along[1 + OW_WIDTH] = block_of(index % plan->column_blocks, plan->columns, axes[OW_WIDTH].count);
    index /= plan->column_blocks;
    box->along[1 + OW_HEIGHT] = block_of(index % plan->row_blocks, plan->rows, axes[OW_HEIGHT].count);
    box->along[1 + OW_DEPTH] = (ow_span){index / plan->row_blocks, 1};
  }
  box->pitch[2] = box->along[3].count * plan->slide.inner;
  box->pitch[1] = box->along[2].count * box->pitch[2];
  box->pitch[0] = box->along[1].count * box->pitch[1];
}

int64_t ow_slide_first(const ow_slide *slide, const ow_box *box) {
  int64_t first = box->along[0].first;
  for (int along = 0; along < 3; along++) first = first * slide->axes[along].count + box->along[1 + along].first;
  return first * slide->inner;
}

int ow_slide_divisors(const ow_plan *plan, const ow_box *box, int64_t index, bool first_group, void *tables, int64_t table_bytes, const void **found) {
  const bool kept = plan->divisor_boxes == plan->boxes_per_group;
  ow_box table = *box;
  *found = table.values = (char *)tables + (kept ? index * table_bytes : 0);
  return kept && !first_group ? OW_OK : plan->slide.divisors(plan->slide.context, &table);
}

/* No cell of the axis is covered more often than this. */
static double most_overlap(const ow_plan *plan, int along) {
  const ow_axis *axis = &plan->slide.axes[along];
  const ow_span *table = plan->tables[along];
  const double count = (double)axis->count, size = (double)axis->size;
  if (axis->step == 0) return INFINITY;
  if (!table && axis->stride == 0) return count;
  if (!table) return fmin(fmin(count, size), floor((size - 1) * fabs((double)axis->step / (double)axis->stride)) + 1);
  int64_t most = 1;
  for (int64_t at = 1, oldest = 0; at < axis->count; at++) {
    if (axis->step < 0 || table[at].first < table[at - 1].first) return count;
    while (oldest < at && table[oldest].first + (table[oldest].count - 1) * axis->step < table[at].first) oldest++;
    most = ow_max_int64(most, at - oldest + 1);
  }
  return (double)most;
}

/* The additions that a scatter's term may go through: along a row of the buffer, and then in the array. */
static double scatter_roundings(const ow_plan *plan) {
  const double rows = most_overlap(plan, OW_DEPTH) * most_overlap(plan, OW_HEIGHT), columns = most_overlap(plan, OW_WIDTH);
  if (!plan->pitch) return rows * columns;
  /* Each block of columns adds to the array by itself. Windows with gaps can cover a cell from far apart. */
  const ow_axis *width = &plan->slide.axes[OW_WIDTH];
  const double blocks = width->step == 1 && !width->cells ? ceil(columns / (double)plan->columns) + 1 : columns;
  return columns + rows * fmin(blocks, (double)plan->column_blocks);
}

static int run_plan(ow_plan *plan, ow_abilities abilities, ow_task *task) {
  const ow_slide *slide = &plan->slide;
  double positions = (double)slide->planes * (double)slide->inner, taps = 0;
  for (int along = 0; along < 3; along++) {
    OW_TRY(prepare_axis(plan, along));
    positions *= (double)slide->axes[along].count;
    taps += (double)ow_max_int64(ow_min_int64(slide->axes[along].size, slide->axes[along].length), 1);
  }
  if (abilities.positions && plan->plane_size >= INT32_MAX) plan->method = OW_CAREFUL;
  if (plan->method != OW_CAREFUL && suits_padding(plan, abilities)) plan->method = OW_PADDED;
  choose_boxes(plan, abilities);
  plan->is_sparse = is_sparse(plan, abilities);
  if (abilities.in_float64 && scatter_roundings(plan) > OW_MOST_ROUNDINGS) return abilities.in_float64(slide);
  /* Windows that overlap would gather their cells again and again. */
  ow_context *const ow_call_ = slide->call;
  OW_ASIDE(dense);
  if (slide->tensor) {
    const bool is_strided = slide->tensor->strided && plan->size > 0;
    plan->gathers = is_strided && most_overlap(plan, OW_DEPTH) * most_overlap(plan, OW_HEIGHT) * most_overlap(plan, OW_WIDTH) == 1;
    if (is_strided && !plan->gathers) OW_TRY(ow_set_aside(&dense, &plan->slide.tensor));
    plan->slide.array = slide->tensor->data;
  }
  choose_extras(plan, abilities);
  const int64_t groups = divide_up(slide->planes, plan->planes);
  const ow_loop loops[] = {{groups, slide->split == OW_SPLIT_NONE ? groups : 1},
                             {plan->boxes_per_group, slide->split == OW_SPLIT_ALL ? 1 : plan->boxes_per_group}};
  return ow_parallel(task, plan, 2, loops, (double)plan->size / 16 + positions * taps / (abilities.positions ? 16 : 48));
}

int ow_slide_run(const ow_slide *slide, ow_abilities abilities, ow_task *task) {
  ow_plan plan = {.slide = *slide, .method = OW_CLIPPED};
  const ow_axis *axes = plan.slide.axes;
  if (slide->planes <= 0 || slide->inner <= 0) return OW_OK;
  plan.plane_size = axes[0].length * axes[1].length * axes[2].length;
  plan.size = slide->planes * plan.plane_size * slide->inner;
  if (axes[0].count <= 0 || axes[1].count <= 0 || axes[2].count <= 0) {
    if (slide->zeroes) ow_zero(slide->array, 0, plan.size, abilities.item_size);
    return OW_OK;
  }
  merge_whole_axes(&plan.slide, abilities.reads_in_place ? INT64_MAX : LONGEST_ROW / 16);
  plan.in_place = abilities.reads_in_place && is_unit(&axes[OW_DEPTH]) && is_unit(&axes[OW_HEIGHT]);
  const int code = run_plan(&plan, abilities, task);
  for (int along = 0; along < 3; along++) ow_release(&(ow_block){slide->call, plan.tables[along]});
  return code;
}
