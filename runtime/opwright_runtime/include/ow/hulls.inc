/* Interval arithmetic, by which one check ahead of a loop nest rules out overflow anywhere in it. */
#include "scalar.h"

static ow_hull spanning(int64_t a, int64_t b) { return (ow_hull){ow_min_int64(a, b), ow_max_int64(a, b)}; }

ow_hull ow_hull_between(bool *over OW_UNUSED, ow_hull a, ow_hull b) {
  return (ow_hull){ow_min_int64(a.low, b.low), ow_max_int64(a.high, b.high)};
}

ow_hull ow_hull_add(bool *over, ow_hull a, ow_hull b) {
  return (ow_hull){ow_exact_add(over, a.low, b.low), ow_exact_add(over, a.high, b.high)};
}

ow_hull ow_hull_sub(bool *over, ow_hull a, ow_hull b) {
  return (ow_hull){ow_exact_sub(over, a.low, b.high), ow_exact_sub(over, a.high, b.low)};
}

ow_hull ow_hull_mul(bool *over, ow_hull a, ow_hull b) {
  return ow_hull_between(over, spanning(ow_exact_mul(over, a.low, b.low), ow_exact_mul(over, a.low, b.high)),
                         spanning(ow_exact_mul(over, a.high, b.low), ow_exact_mul(over, a.high, b.high)));
}

ow_hull ow_hull_neg(bool *over, ow_hull a) { return ow_hull_sub(over, ow_hull_of(0), a); }

ow_hull ow_hull_min(bool *over OW_UNUSED, ow_hull a, ow_hull b) {
  return (ow_hull){ow_min_int64(a.low, b.low), ow_min_int64(a.high, b.high)};
}

ow_hull ow_hull_max(bool *over OW_UNUSED, ow_hull a, ow_hull b) {
  return (ow_hull){ow_max_int64(a.low, b.low), ow_max_int64(a.high, b.high)};
}

ow_hull ow_hull_abs(bool *over, ow_hull a) {
  return ow_hull_max(over, ow_hull_max(over, a, ow_hull_neg(over, a)), ow_hull_of(0));
}

ow_hull ow_hull_floordiv(bool *over, ow_hull a, ow_hull b) {
  if (b.low < 0) return ow_hull_between(over, a, ow_hull_neg(over, a));
  const int64_t least = ow_max_int64(b.low, 1), most = ow_max_int64(b.high, 1);
  return ow_hull_between(over, spanning(ow_floordiv_int64(a.low, least), ow_floordiv_int64(a.low, most)),
                         spanning(ow_floordiv_int64(a.high, least), ow_floordiv_int64(a.high, most)));
}

ow_hull ow_hull_mod(bool *over OW_UNUSED, ow_hull a, ow_hull b) {
  if (a.low >= 0 && b.low >= 0) return (ow_hull){0, ow_min_int64(a.high, ow_max_int64(b.high, 1) - 1)};
  return (ow_hull){ow_min_int64(b.low, -1) + 1, ow_max_int64(b.high, 1) - 1};
}
