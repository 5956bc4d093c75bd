/* What a kernel's vector loops are made of. `width` is a type that fills a lane. */
#ifndef OW_LOOPS_H
#define OW_LOOPS_H

#include "vector.h"

#define OW_APART static __attribute__((noinline, unused))
#define OW_LIKELY(condition) __builtin_expect(!!(condition), 1)

#define ow_vany(mask) ow_any_bits((ow_v_raw)(mask))
/* Whether no bit is set, in lanes that need not be a mask's. */
#define ow_vis_zero(a) (!ow_vany((ow_v_int32)(a) != 0))
#define ow_vall(mask) (!ow_vany(~(mask)))

#define OW_EACH_LANE(width) for (int ow_l = 0; ow_l < OW_LANES_##width; ow_l++)

/* A vector of `type` whose lane `ow_l` is the value, which is a `scalar`. */
#define OW_PER_LANE(type, scalar, ...) \
  __extension__({ \
    union { type all; scalar each[sizeof(type) / sizeof(scalar)]; } ow_lanes; \
    for (int ow_l = 0; ow_l < (int)(sizeof(type) / sizeof(scalar)); ow_l++) ow_lanes.each[ow_l] = (__VA_ARGS__); \
    ow_lanes.all; \
  })

#include "integers.inc"
#include "packed.inc"
#include "wide.inc"
#include "functions.inc"
#include "moves.inc"
#include "transposes.inc"

/* Runs the body for a vector of iterations at a time: `lanes` of them, from `index` on. */
#define OW_VECTOR_LOOP(width, index, lanes, first, count, ...) \
  for (int64_t index OW_UNUSED = (first), ow_left = (count); ow_left > 0; index += OW_LANES_##width, ow_left -= OW_LANES_##width) { \
    const int64_t lanes OW_UNUSED = ow_min_int64(ow_left, OW_LANES_##width); \
    __VA_ARGS__ \
  }

/* The same, with a second copy of the body for the last vector, so that `lanes` is a constant in the first. */
#define OW_PEELED_LOOP(width, index, lanes, first, count, ...) \
  do { \
    int64_t index OW_UNUSED = (first), ow_left = (count); \
    for (; ow_left >= OW_LANES_##width; index += OW_LANES_##width, ow_left -= OW_LANES_##width) { \
      const int64_t lanes OW_UNUSED = OW_LANES_##width; \
      __VA_ARGS__ \
    } \
    if (ow_left > 0) { \
      const int64_t lanes OW_UNUSED = ow_left & (OW_LANES_##width - 1); \
      __VA_ARGS__ \
    } \
  } while (0)

/* Fails the call at the first of the `failing` lanes, if there is one. */
#define OW_CHECK_LANES(width, failing, ...) \
  do { \
    const ow_vmask_##width ow_failing = (failing); \
    if (OW_UNLIKELY(ow_vany(ow_failing))) OW_EACH_LANE(width) OW_CHECK(!ow_failing[ow_l], __VA_ARGS__); \
  } while (0)

/* A Sort in each of the `lanes`. An item's place is the number of those that come before it. */
#define OW_DEFINE_LANE_SORT(type) \
  OW_APART void ow_vsort_##type(int64_t *order, const ow_##type *keys, int64_t count, int64_t lanes) { \
    for (int64_t first = 0; first < lanes; first += OW_LANES_##type) \
      for (int64_t item = 0; item < count; item++) { \
        const int64_t n = ow_min_int64(lanes - first, OW_LANES_##type); \
        const ow_v_##type key = ow_vload_##type(keys + item * lanes + first, n); \
        const ow_vmask_##type is_number = ~ow_visnan_##type(key); \
        ow_vmask_##type place = {0}; \
        for (int64_t other = 0; other < item; other++) \
          place -= ow_vholds_##type((ow_vmask_##type)(ow_vload_##type(keys + other * lanes + first, n) <= key)) | ~is_number; \
        for (int64_t other = item + 1; other < count; other++) { \
          const ow_v_##type later = ow_vload_##type(keys + other * lanes + first, n); \
          place -= ~ow_vholds_##type((ow_vmask_##type)(key <= later)) & ~ow_visnan_##type(later); \
        } \
        for (int lane = 0; lane < n; lane++) order[place[lane] * lanes + first + lane] = item; \
      } \
  }

OW_DEFINE_LANE_SORT(int64)
OW_DEFINE_LANE_SORT(float32)
OW_DEFINE_LANE_SORT(float64)

/* The first tap from `tap` on at which some lane's window has a cell, or at least no later one. */
OW_INLINE int64_t ow_next_tap(int64_t tap, int64_t start, int64_t slope, int64_t lanes, int64_t size, int64_t limit, int64_t step) {
  if (size <= 256) return tap;
  int64_t next = size;
  for (int64_t lane = 0; lane < lanes; lane++, start += slope) {
    const ow_span cells = ow_window(start, size, limit, step);
    const int64_t skipped = (int64_t)((uint64_t)(cells.first - start) / (uint64_t)step);
    if (cells.count && tap < skipped + cells.count) next = ow_min_int64(next, ow_max_int64(tap, skipped));
  }
  return next;
}

#endif
