/* The part of lanes.inc that is for floats only: masks, argmax, and the functions of the body language. */

OW_INLINE M F(ow_vtruth)(bool value) { return (M){0} - (BITS)value; }

/* The lanes for which `first + lane * slope` is below `bound`. */
OW_INLINE M F(ow_vbelow)(int64_t first, int64_t slope, int64_t bound) {
  int64_t room;
  const bool is_far = __builtin_sub_overflow(bound, first, &room) || room != (int32_t)room;
  if (OW_UNLIKELY(is_far || (uint64_t)(slope + (1 << 24)) >> 25)) {
    M mask = {0};
    for (int lane = 0; lane < LANES; lane++) mask[lane] = -(first + (__int128)lane * slope < bound);
    return mask;
  }
  return (M)(F(ow_vcounting)() * (BITS)slope < (BITS)room);
}

/* The iteration that won a max or a min, or -1. Each lane has its `best` value, from the round `rounds`, counted from 1. */
OW_INLINE int64_t F(ow_vfirst_best)(bool most, V best, M rounds) {
  const V padded = F(ow_vselect)((M)(rounds == 0), F(ow_vsplat)(most ? -INFINITY : INFINITY), best);
  const T top = most ? F(ow_vfold_max)(padded) : F(ow_vfold_min)(padded);
  const M tied = ((M)(padded == top) | (M)(padded != padded)) & (M)(rounds != 0);
  if (!ow_any_bits((ow_v_raw)tied)) return -1;
  const BITS round = OW_JOIN(ow_vfold_min_int, OW_LANE_BITS)((rounds | ~tied) & OW_JOIN(OW_JOIN(INT, OW_LANE_BITS), _MAX));
  return (int64_t)(round - 1) * LANES + F(ow_vfind)(tied & (M)(rounds == round));
}

OW_INLINE int64_t F(ow_vfirst_max)(V best, M rounds) { return F(ow_vfirst_best)(true, best, rounds); }
OW_INLINE int64_t F(ow_vfirst_min)(V best, M rounds) { return F(ow_vfirst_best)(false, best, rounds); }

#if OW_LANE_BITS == 32
#define FRACTION 23
#define BIAS 127
#define PICK(single, double_) ((T)(single))
#else
#define FRACTION 52
#define BIAS 1023
#define PICK(single, double_) ((T)(double_))
#endif
#define SPLAT F(ow_vsplat)

OW_INLINE V F(ow_vcopysign)(V a, V b) { return (V)((M)a ^ (((M)a ^ (M)b) & (M)SPLAT((T)-0.0))); }
OW_INLINE V F(ow_vsquare)(V a) { return a * a; }
OW_INLINE V F(ow_vabs)(V a) { return (V)((M)a & ~(M)SPLAT((T)-0.0)); }

#if defined(OW_X86)
OW_INLINE V F(ow_vsqrt)(V a) { return X86(sqrt)(a); }
#elif defined(__aarch64__)
OW_INLINE V F(ow_vsqrt)(V a) { return NEON(vsqrt)(a); }
#else
OW_INLINE V F(ow_vsqrt)(V a) {
  for (int lane = 0; lane < LANES; lane++) a[lane] = (T)sqrt(a[lane]);
  return a;
}
#endif

#if OW_VECTOR_BYTES > 16
OW_INLINE V F(ow_vfma)(V a, V b, V c) { return X86(fmadd)(a, b, c); }
#elif defined(__aarch64__)
OW_INLINE V F(ow_vfma)(V a, V b, V c) { return NEON(vfma)(c, a, b); }
#else
OW_INLINE V F(ow_vfma)(V a, V b, V c) { return a * b + c; }
#endif

/* The same in the mask's lanes, and `c` in the others. */
OW_INLINE V F(ow_vfma_where)(M mask, V a, V b, V c) {
#if OW_VECTOR_BYTES == 64
  return X86(mask3_fmadd)(a, b, c, OW_JOIN(ow_k, OW_LANE_BITS)(mask));
#else
  return F(ow_vselect)(mask, F(ow_vfma)(a, b, c), c);
#endif
}

#if OW_VECTOR_BYTES == 64
OW_INLINE V F(ow_vround)(V x) { return X86(roundscale)(x, _MM_FROUND_TO_NEAREST_INT); }
OW_INLINE V F(ow_vfloor)(V x) { return X86(roundscale)(x, _MM_FROUND_TO_NEG_INF); }
#elif OW_VECTOR_BYTES == 32
OW_INLINE V F(ow_vround)(V x) { return X86(round)(x, _MM_FROUND_TO_NEAREST_INT); }
OW_INLINE V F(ow_vfloor)(V x) { return X86(round)(x, _MM_FROUND_TO_NEG_INF); }
#else
/* Below 2^FRACTION, adding that much rounds to an integer. Above, a float is one already. */
OW_INLINE V F(ow_vround)(V x) {
  const V size = F(ow_vabs)(x), whole = SPLAT(PICK(0x1p23, 0x1p52));
  return F(ow_vselect)((M)(size < whole), F(ow_vcopysign)(size + whole - whole, x), x);
}

OW_INLINE V F(ow_vfloor)(V x) {
  const V near = F(ow_vround)(x);
  return F(ow_vselect)((M)(near > x), near - 1, near);
}
#endif

OW_INLINE V F(ow_vceil)(V x) { return -F(ow_vfloor)(-x); }

/* log 2 in two parts, of which the first has few enough bits for its multiples to be exact. */
#define LOG2_HIGH PICK(0x1.62e4p-1, 0x1.62e42feep-1)
#define LOG2_LOW PICK(0x1.7f7d1cp-20, 0x1.a39ef35793c76p-33)
/* Adding this rounds to an integer, and leaves in the low bits that integer and two exponents' biases. */
#define ROUNDER (PICK(0x1.8p23, 0x1.8p52) + 2 * BIAS)

/* Splits x, with a far smaller `tail` added, into n log 2 + r, and gives exp(r) - 1, by a fitted polynomial or in float64 by its Taylor series.
 * `n` has the bits of n + ROUNDER. Terms go in pairs, which need not wait for each other. */
OW_INLINE V F(ow_vexp_of_sum)(V x, V tail, M *n) {
#if OW_LANE_BITS == 32
  static const T terms[] = {0.5f, 0.16666543f, 0.041666366f, 0.008366577f, 0.0013940346f};
#else
  static const T terms[] = {1. / 2,     1. / 6,      1. / 24,      1. / 120,      1. / 720,       1. / 5040,
                            1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
#endif
  const int count = sizeof terms / sizeof *terms;
  const V shifted = F(ow_vfma)(x, SPLAT((T)1.4426950408889634), SPLAT(ROUNDER)), whole = shifted - ROUNDER;
  const V r = F(ow_vfma)(whole, SPLAT(-LOG2_LOW), F(ow_vfma)(whole, SPLAT(-LOG2_HIGH), x)) + tail, squared = r * r;
  V sum = count % 2 ? SPLAT(terms[count - 1]) : F(ow_vfma)(SPLAT(terms[count - 1]), r, SPLAT(terms[count - 2]));
#pragma GCC unroll 8
  for (int term = (count - 3) / 2 * 2; term >= 0; term -= 2)
    sum = F(ow_vfma)(sum, squared, F(ow_vfma)(SPLAT(terms[term + 1]), r, SPLAT(terms[term])));
  *n = (M)shifted;
  return F(ow_vfma)(sum, squared, r);
}

OW_INLINE V F(ow_vexp_parts)(V x, M *n) { return F(ow_vexp_of_sum)(x, SPLAT((T)-0.0), n); }
OW_INLINE V F(ow_vpower_of_two)(M n) { return (V)((n - BIAS) << FRACTION); }

/* x within the range in which exp is neither 0 nor infinite, or just outside it. x86's max passes on a NaN that comes second. */
OW_INLINE V F(ow_vexp_domain)(V x) {
  return F(ow_vhasty)(false, SPLAT(PICK(89, 710)), F(ow_vhasty)(true, SPLAT(PICK(-104, -746)), x));
}

/* (1 + a) 2^n, for an n whose own power may be out of range. */
OW_INLINE V F(ow_vscaled)(V a, M n) {
#if OW_VECTOR_BYTES == 64
  return X86(scalef)(a + 1, (V)n - ROUNDER);
#else
  const M half = (M)((OW_VECTOR(OW_JOIN(OW_JOIN(uint, OW_LANE_BITS), _t), LANES))n >> 1);
  const V first = (V)(half << FRACTION);
  return F(ow_vfma)(a, first, first) * (V)((n - half) << FRACTION);
#endif
}

OW_INLINE V F(ow_vexp)(V x) {
  M n;
  const V near = F(ow_vexp_parts)(F(ow_vexp_domain)(x), &n);
  return F(ow_vscaled)(near, n);
}

OW_INLINE V F(ow_vexpm1)(V x) {
  M n;
  const V near = F(ow_vexp_parts)(F(ow_vexp_domain)(x), &n);
  return F(ow_vselect)((M)(F(ow_vabs)(x) < (T)0.34), F(ow_vcopysign)(near, x), F(ow_vscaled)(near, n) - 1);
}

OW_INLINE V F(ow_vexp2)(V x) {
  M n;
  const V inside = F(ow_vhasty)(false, SPLAT(PICK(129, 1025)), F(ow_vhasty)(true, SPLAT(PICK(-151, -1076)), x));
  const V shifted = inside + ROUNDER, near = F(ow_vexp_parts)((inside - (shifted - ROUNDER)) * (T)0.6931471805599453, &n);
  return F(ow_vscaled)(near, n + (M)shifted - (M)SPLAT(ROUNDER));
}

/* Half of exp is taken as a square, which overflows only where the result does. */
OW_INLINE V F(ow_vcosh)(V x) {
  const V root = F(ow_vexp)(F(ow_vabs)(x) / 2), half = root / 2 * root;
  return half + (T)0.25 / half;
}

OW_INLINE V F(ow_vsinh)(V x) {
  const V grown = F(ow_vexpm1)(F(ow_vabs)(x) / 2), root = grown + 1, half = (grown + grown / root) / 2;
  return F(ow_vcopysign)(F(ow_vselect)((M)(root == INFINITY), root, half * (root + 1 / root)), x);
}

OW_INLINE V F(ow_vtanh)(V x) {
  M n;
  const V size = F(ow_vmin)(SPLAT(PICK(10, 20)), F(ow_vabs)(x)), near = F(ow_vexp_parts)(size + size, &n);
  const V scale = F(ow_vpower_of_two)(n), grown = F(ow_vfma)(near, scale, scale - 1);
  return (V)((M)(grown / (grown + 2)) | ((M)x & (M)SPLAT((T)-0.0)));
}

/* The m near 1 for which x is m 2^`whole`. */
OW_INLINE V F(ow_vnear_one)(V x, V *whole) {
  const M subnormal = (M)(x < PICK(0x1p-126, 0x1p-1022));
  const M bits = (M)F(ow_vselect)(subnormal, x * (T)0x1p64, x);
  const M n = (bits - (M)SPLAT((T)0.7071067811865476)) >> FRACTION;
  *whole = (V)(n - (subnormal & 64) + (M)SPLAT(ROUNDER)) - ROUNDER;
  return (V)(bits - (n << FRACTION));
}

/* A logarithm of x, given what it is where x is positive and finite. */
OW_INLINE V F(ow_vlog_at_the_ends)(V x, V inside) {
  const V special = F(ow_vselect)((M)(x == 0), SPLAT(-INFINITY), F(ow_vselect)((M)(x < 0), SPLAT(NAN), x));
  return F(ow_vselect)((M)(x > 0) & (M)(x < INFINITY), inside, special);
}

/* log m is 2 atanh s for s = (m - 1) / (m + 1). */
OW_INLINE V F(ow_vlog)(V x) {
  V whole;
  const V m = F(ow_vnear_one)(x, &whole), s = (m - 1) / (m + 1);
  V sum = SPLAT(0);
#pragma GCC unroll 16
  for (int odd = (int)PICK(9, 21); odd > 1; odd -= 2) sum = F(ow_vfma)(sum, s * s, SPLAT((T)2 / (T)odd));
  const V near = F(ow_vfma)(sum * s, s * s, s + s);
  return F(ow_vlog_at_the_ends)(x, F(ow_vfma)(whole, SPLAT(LOG2_HIGH), F(ow_vfma)(whole, SPLAT(LOG2_LOW), near)));
}

#include "powers.inc"

/* The quotient makes up for the rounding of 1 + x. */
OW_INLINE V F(ow_vlog1p)(V x) {
  const V sum = x + 1;
  return F(ow_vselect)((M)(sum == 1) | (M)(x == INFINITY), x, F(ow_vlog)(sum) * (x / (sum - 1)));
}

/* The angle of (b, a), from the lesser of the two over the greater. Past tan(pi/8), an eighth of a turn is taken out. */
OW_INLINE V F(ow_vatan2)(V a, V b) {
  const V up = F(ow_vabs)(a), across = F(ow_vabs)(b);
  const V ratio = F(ow_vselect)((M)(up == across), F(ow_vselect)((M)(up == 0), up, SPLAT(1)), F(ow_vmin)(up, across) / F(ow_vmax)(up, across));
  const M is_steep = (M)(ratio > (T)0.41421356237309503);
  const V t = F(ow_vselect)(is_steep, (ratio - 1) / (ratio + 1), ratio), squared = -t * t;
  V sum = SPLAT(0);
#pragma GCC unroll 32
  for (int odd = (int)PICK(17, 41); odd > 1; odd -= 2) sum = F(ow_vfma)(sum, squared, SPLAT((T)1 / (T)odd));
  V angle = F(ow_vfma)(sum * squared, t, t) + (V)((M)SPLAT((T)0.7853981633974483) & F(ow_vholds)(is_steep));
  angle = F(ow_vselect)((M)(up > across), (T)1.5707963267948966 - angle, angle);
  angle = F(ow_vselect)((M)b >> (OW_LANE_BITS - 1), (T)3.141592653589793 - angle, angle);
  return F(ow_vcopysign)(angle, a);
}

OW_INLINE V F(ow_vatan)(V x) { return F(ow_vatan2)(x, SPLAT(1)); }
OW_INLINE V F(ow_vasin)(V x) { return F(ow_vatan2)(x, F(ow_vsqrt)((1 - x) * (1 + x))); }
OW_INLINE V F(ow_vacos)(V x) { return F(ow_vatan2)(F(ow_vsqrt)((1 - x) * (1 + x)), x); }

OW_INLINE V F(ow_vsigmoid)(V x) {
  const V small = F(ow_vexp)(-F(ow_vabs)(x));
  return F(ow_vselect)((M)(x < 0), small, SPLAT(1)) / (small + 1);
}

/* log(1 + exp(-size)), which is 2 atanh s for an s of at most a third. */
OW_INLINE V F(ow_vsoft_part)(V size) {
  const V small = F(ow_vexp)(-size), s = small / (small + 2);
  V sum = SPLAT(0);
#pragma GCC unroll 16
  for (int odd = (int)PICK(13, 31); odd > 1; odd -= 2) sum = F(ow_vfma)(sum, s * s, SPLAT((T)2 / (T)odd));
  return F(ow_vfma)(sum * s, s * s, small - small * s);
}

OW_INLINE V F(ow_vlogaddexp)(V a, V b) { return F(ow_vmax)(a, b) + F(ow_vsoft_part)(F(ow_vselect)((M)(a == b), SPLAT(0), F(ow_vabs)(a - b))); }
/* Its exp is the sigmoid's too, so the compiler can share it. */
OW_INLINE V F(ow_vsoftplus)(V x) { return F(ow_vhasty)(true, SPLAT(0), x) + F(ow_vsoft_part)(F(ow_vabs)(x)); }

#undef FRACTION
#undef BIAS
#undef PICK
#undef SPLAT
#undef LOG2_HIGH
#undef LOG2_LOW
#undef ROUNDER
