/* Threads for loops that share sums. Such loops are cut into blocks, by their sizes alone. The first block adds to
 * the sums themselves. Each other adds to zeroed copies, which then join the sums in the blocks' order. Blocks run a
 * wave at a time, so that large sums need no more copies than there are threads. */
#include "kernel.h"

/* The nanoseconds of work that repay a block, and a byte of its copy. One thread then loses about a twentieth.
 * AddressSanitizer is to see copies in the smallest calls. */
#if defined(__SANITIZE_ADDRESS__)
static const double WORK_PER_BLOCK = 1e-3, WORK_PER_BYTE = 1e-6;
#else
static const double WORK_PER_BLOCK = 4 * LEAST_WORK_PER_THREAD, WORK_PER_BYTE = 2;
#endif

enum { WAVE_BYTES = 1 << 18 }; /* of copies, which any number of threads may have */

typedef struct {
  ow_task *task;
  const void *context;
  int rank, count;
  const ow_loop *loops;
  const ow_sum *sums;
  int64_t pieces[OW_MAX_LOOPS];  /* of each loop; 0 for one that shares no sum */
  int64_t starts[OW_MAX_SUMS + 1]; /* of each sum in a block's copy, in bytes */
  char *copies;
  ow_span wave;
} summing;

/* Lays out a block's copy for a cut of those loops. Gives its bytes, or -1 if some sum cannot have one. */
static int64_t lay_out_copy(summing *job, unsigned cut) {
  for (int at = 0; at < job->count; at++) {
    const ow_sum sum = job->sums[at];
    const int64_t bytes = sum.loops & cut && sum.count > 0 ? sum.count * ow_item_size(sum.dtype) : 0;
    if (bytes && ow_item_size(sum.dtype) < 4) return -1;
    job->starts[at + 1] = job->starts[at] + (bytes + 63) / 64 * 64;
  }
  return job->starts[job->count];
}

/* Cuts the outer loops first. The loops that share nothing count towards `most`. */
static int64_t plan_blocks(summing *job, double work, int64_t most) {
  unsigned shared = 0, cut = 0;
  for (int at = 0; at < job->count; at++) shared |= job->sums[at].count > 0 ? job->sums[at].loops : 0;
  for (int axis = 0; axis < job->rank; axis++) {
    job->pieces[axis] = shared >> axis & 1;
    if (job->loops[axis].extent <= 0) most = 0;
    else if (!job->pieces[axis] && most > 1) most /= grains_of(job->loops[axis]);
  }
  int64_t blocks = 1;
  for (int axis = 0; axis < job->rank && most > 1 && work >= 2 * WORK_PER_BLOCK; axis++) {
    const int64_t bytes = job->pieces[axis] ? lay_out_copy(job, cut | 1u << axis) : -1;
    if (bytes <= 0) continue;
    const double worth = fmin((double)most, fmin(work / WORK_PER_BLOCK, 1 + work / WORK_PER_BYTE / (double)bytes));
    int64_t pieces = 1;
    while ((double)(2 * pieces * blocks) <= worth) pieces *= 2;
    blocks *= job->pieces[axis] = ow_min_int64(pieces, grains_of(job->loops[axis]));
    cut |= (unsigned)(job->pieces[axis] > 1) << axis;
  }
  lay_out_copy(job, cut);
  return blocks;
}

static char *copy_of(const summing *job, int64_t block, int sum) {
  return job->copies + (block - ow_max_int64(job->wave.first, 1)) * job->starts[job->count] + job->starts[sum];
}

/* `part` has some of the wave's blocks, and then a span for each loop that shares no sum. */
static int run_blocks(const void *context, const ow_span *part) {
  const summing *const job = context;
  ow_span box[OW_MAX_LOOPS + OW_MAX_SUMS];
  for (int64_t turn = 0; turn < part->count; turn++) {
    const int64_t block = job->wave.first + part->first + turn;
    int64_t rest = block, free = 1;
    for (int axis = 0; axis < job->rank; axis++) {
      const int64_t pieces = job->pieces[axis];
      box[axis] = pieces > 1 ? piece_of(job->loops[axis], pieces, rest % pieces)
                  : pieces   ? (ow_span){0, job->loops[axis].extent}
                             : part[free++];
      if (pieces > 1) rest /= pieces;
    }
    for (int at = 0; at < job->count; at++) {
      const bool is_copied = block && job->starts[at] < job->starts[at + 1];
      box[job->rank + at].first = is_copied ? (int64_t)((uintptr_t)copy_of(job, block, at) - (uintptr_t)job->sums[at].data) : 0;
    }
    OW_TRY(job->task(job->context, box));
  }
  return OW_OK;
}

/* Adds `bytes` of a copy to the sum, and leaves zeros. */
#define DEFINE_JOIN(type) \
  static void join_##type(void *sum, void *copy, int64_t bytes) { \
    typedef type lanes __attribute__((vector_size(16), aligned(4), may_alias)); \
    for (int64_t at = 0; at < bytes / 16; at++) ((lanes *)sum)[at] += ((lanes *)copy)[at]; \
    for (int64_t at = bytes / 16 * 16 / (int64_t)sizeof(type); at < bytes / (int64_t)sizeof(type); at++) \
      ((type *)sum)[at] += ((type *)copy)[at]; \
    memset(copy, 0, (size_t)bytes); \
  }

DEFINE_JOIN(float)
DEFINE_JOIN(double)
DEFINE_JOIN(uint32_t)
DEFINE_JOIN(uint64_t)

static void join(ow_dtype dtype, void *sum, void *copy, int64_t bytes) {
  if (dtype == OW_FLOAT32 || dtype == OW_COMPLEX64) join_float(sum, copy, bytes);
  else if (dtype == OW_FLOAT64 || dtype == OW_COMPLEX128) join_double(sum, copy, bytes);
  else (ow_item_size(dtype) == 4 ? join_uint32_t : join_uint64_t)(sum, copy, bytes);
}

/* Empties those bytes of each of the wave's copies into the sums, a page at a time. */
static int join_copies(const void *context, const ow_span *bytes) {
  const summing *const job = context;
  for (int at = 0; at < job->count; at++) {
    const ow_sum sum = job->sums[at];
    if (job->starts[at] == job->starts[at + 1]) continue;
    const int64_t end = ow_min_int64(bytes->first + bytes->count - job->starts[at], sum.count * ow_item_size(sum.dtype));
    for (int64_t page = ow_max_int64(bytes->first - job->starts[at], 0); page < end; page += 4096)
      for (int64_t block = ow_max_int64(job->wave.first, 1); block < job->wave.first + job->wave.count; block++)
        join(sum.dtype, (char *)sum.data + page, copy_of(job, block, at) + page, ow_min_int64(end - page, 4096));
  }
  return OW_OK;
}

int ow_parallel_sums(ow_context *ow_call_, ow_task *task, const void *context, int rank, const ow_loop *loops, double work,
                     int64_t most_blocks, int count, const ow_sum *sums) {
  summing job = {.task = task, .context = context, .rank = rank, .count = count, .loops = loops, .sums = sums, .wave = {0, 1}};
  const int64_t blocks = plan_blocks(&job, work, most_blocks), bytes = job.starts[count];
  ow_loop shares[OW_MAX_LOOPS + 1] = {{1, 1}};
  int free = 1;
  for (int axis = 0; axis < rank; axis++)
    if (!job.pieces[axis]) shares[free++] = loops[axis];
  if (blocks == 1) return ow_parallel(run_blocks, &job, free, shares, work);
  const int64_t threads = ow_get_num_threads(), each = threads * ow_max_int64(WAVE_BYTES / bytes / threads, 1);
  OW_SCRATCH(char, copies, ow_min_int64(each, blocks - 1) * bytes);
  job.copies = copies;
  for (; job.wave.first < blocks; job.wave.first += each) {
    shares[0].extent = job.wave.count = ow_min_int64(each, blocks - job.wave.first);
    OW_TRY(ow_parallel(run_blocks, &job, free, shares, work / (double)blocks * (double)job.wave.count));
    ow_parallel(join_copies, &job, 1, &(ow_loop){bytes, 4096}, (double)(bytes * job.wave.count) / 8);
  }
  return OW_OK;
}
