/* The body language's numbers. Everything here is total: generated code checks what can go wrong first.
 *
 * The GPU's kernels include it too, as C++, after defining OW_DEVICE. */
#ifndef OW_SCALAR_H
#define OW_SCALAR_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifndef OW_DEVICE
#define OW_DEVICE
#define OW_LINKED /* a function that the runtime defines */
#endif
#define OW_INLINE static OW_DEVICE inline __attribute__((always_inline, unused))
#define OW_UNUSED __attribute__((unused))
#define OW_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define OW_PASTE(a, b) a##b
#define OW_JOIN(a, b) OW_PASTE(a, b)

/* ---- Integers. They wrap, because everything is compiled with -fwrapv. */

OW_INLINE int64_t ow_min_int64(int64_t a, int64_t b) { return b < a ? b : a; }
OW_INLINE int64_t ow_max_int64(int64_t a, int64_t b) { return b > a ? b : a; }
OW_INLINE int64_t ow_abs_int64(int64_t a) { return a < 0 ? -a : a; }
OW_INLINE bool ow_within(int64_t index, int64_t length) { return (uint64_t)index < (uint64_t)(length < 0 ? 0 : length); }

OW_INLINE int64_t ow_floordiv_int64(int64_t a, int64_t b) {
  if (__builtin_constant_p(b) && b > 0 && !(b & (b - 1))) return a >> __builtin_ctzll((uint64_t)b);
  if (b == 0 || b == -1) return a * b;
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

OW_INLINE int64_t ow_mod_int64(int64_t a, int64_t b) { return b ? a - ow_floordiv_int64(a, b) * b : 0; }

OW_INLINE int64_t ow_and(int64_t a, int64_t b) { return a & b; }
OW_INLINE int64_t ow_or(int64_t a, int64_t b) { return a | b; }
OW_INLINE int64_t ow_xor(int64_t a, int64_t b) { return a ^ b; }
OW_INLINE int64_t ow_shl(int64_t a, int64_t b) { return (uint64_t)b < 64 ? (int64_t)((uint64_t)a << b) : 0; }
OW_INLINE int64_t ow_shr(int64_t a, int64_t b) { return a >> ((uint64_t)b < 64 ? b : 63); }

OW_INLINE int64_t ow_exact_shl(bool *over, int64_t a, int64_t b) { *over |= b > 0 && ow_shr(ow_shl(a, b), b) != a; return ow_shl(a, b); }
OW_INLINE int64_t ow_exact_add(bool *over, int64_t a, int64_t b) { *over |= __builtin_add_overflow(a, b, &a); return a; }
OW_INLINE int64_t ow_exact_sub(bool *over, int64_t a, int64_t b) { *over |= __builtin_sub_overflow(a, b, &a); return a; }
OW_INLINE int64_t ow_exact_mul(bool *over, int64_t a, int64_t b) { *over |= __builtin_mul_overflow(a, b, &a); return a; }
OW_INLINE int64_t ow_exact_neg(bool *over, int64_t a) { return ow_exact_sub(over, 0, a); }
OW_INLINE int64_t ow_exact_abs(bool *over, int64_t a) { return a < 0 ? ow_exact_neg(over, a) : a; }

OW_INLINE int64_t ow_exact_floordiv(bool *over, int64_t a, int64_t b) {
  return b == -1 ? ow_exact_neg(over, a) : ow_floordiv_int64(a, b);
}

OW_INLINE int64_t ow_exact_pow(bool *over, int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2) result = ow_exact_mul(over, result, base);
    if (exponent > 1) base = ow_exact_mul(over, base, base);
  }
  return result;
}

OW_INLINE int64_t ow_exact_range_count(bool *over, int64_t start, int64_t stop, int64_t step) {
  if (step == 0 || (step > 0 ? start >= stop : start <= stop)) return 0;
  const uint64_t distance = (uint64_t)(step > 0 ? stop - start : start - stop);
  const int64_t count = (int64_t)((distance - 1) / (uint64_t)ow_abs_int64(step) + 1);
  *over |= count < 0;
  return ow_max_int64(count, 0);
}

OW_INLINE int64_t ow_pow_int64(int64_t base, int64_t exponent) { bool over = false; return ow_exact_pow(&over, base, exponent); }

OW_INLINE int64_t ow_range_count(int64_t start, int64_t stop, int64_t step) {
  bool over = false;
  return ow_exact_range_count(&over, start, stop, step);
}

/* Whether `arithmetic`, written with ow_exact_… or ow_interval_… and `&over`, stays within int64. */
#define OW_FITS(arithmetic) __extension__({ bool ow_over = false; (void)(arithmetic); !ow_over; })

/* ---- Intervals: the least and the greatest value that a size takes over a loop nest. */

typedef struct { int64_t low, high; } ow_interval;

OW_INLINE ow_interval ow_point(int64_t value) { return (ow_interval){value, value}; }
OW_LINKED ow_interval ow_interval_between(bool *over, ow_interval a, ow_interval b);
OW_LINKED ow_interval ow_interval_add(bool *over, ow_interval a, ow_interval b);
OW_LINKED ow_interval ow_interval_sub(bool *over, ow_interval a, ow_interval b);
OW_LINKED ow_interval ow_interval_mul(bool *over, ow_interval a, ow_interval b);
OW_LINKED ow_interval ow_interval_floordiv(bool *over, ow_interval a, ow_interval b);
OW_LINKED ow_interval ow_interval_mod(bool *over, ow_interval a, ow_interval b);
OW_LINKED ow_interval ow_interval_min(bool *over, ow_interval a, ow_interval b);
OW_LINKED ow_interval ow_interval_max(bool *over, ow_interval a, ow_interval b);
OW_LINKED ow_interval ow_interval_neg(bool *over, ow_interval a);
OW_LINKED ow_interval ow_interval_abs(bool *over, ow_interval a);

/* ---- Windows: those of `start + k * step`, for k below `size`, that lie in [0, limit). */

typedef struct { int64_t first, count; } ow_span;

OW_INLINE int64_t ow_window_first(int64_t start, int64_t step) {
  return start >= 0 ? start : step <= 1 ? 0 : ow_mod_int64(start, step);
}

OW_INLINE int64_t ow_window_count(int64_t start, int64_t size, int64_t limit, int64_t step) {
  const int64_t first = ow_window_first(start, step);
  if (size <= 0 || first >= limit) return 0;
  const uint64_t gap = (uint64_t)(first - start), skipped = step <= 1 ? gap : gap / (uint64_t)step;
  const int64_t room = step <= 1 ? limit - first : (limit - first - 1) / step + 1;
  return skipped >= (uint64_t)size ? 0 : ow_min_int64(size - (int64_t)skipped, room);
}

OW_INLINE ow_span ow_window(int64_t start, int64_t size, int64_t limit, int64_t step) {
  return (ow_span){ow_window_first(start, step), ow_window_count(start, size, limit, step)};
}

/* ---- Floats */

/* Derivative number `order` + 1 of lgamma, above 0: moved up by its recurrence, then from its asymptotic series. */
static OW_DEVICE inline OW_UNUSED double ow_positive_polygamma(double x, int64_t order) {
  const double bernoulli[] = {1 / 6., -1 / 30., 1 / 42., -1 / 30., 5 / 66., -691 / 2730., 7 / 6.};
  const double n = (double)order, sign = order % 2 ? 1 : -1;
  double sum = 0;
  for (; x < 16; x++) sum += tgamma(n + 1) / pow(x, n + 1);
  sum += (order ? tgamma(n) / pow(x, n) : -log(x)) + tgamma(n + 1) / (2 * pow(x, n + 1));
  double term = tgamma(n + 2) / (2 * pow(x, n + 2));
  for (int k = 2; k <= 14; term *= (k + n) * (k + n + 1) / ((k + 1) * (k + 2) * x * x), k += 2) sum += bernoulli[k / 2 - 1] * term;
  return sign * sum;
}

/* The same anywhere, by reflection. */
static OW_DEVICE inline OW_UNUSED double ow_polygamma(double x, int64_t order) {
  if (!(x <= 0)) return ow_positive_polygamma(x, order);
  const double sign = order % 2 ? 1 : -1, pi = 3.141592653589793;
  const double rest = x - rint(x), cotangent = 1 / tan(pi * rest), squared = 1 + cotangent * cotangent;
  const double slopes[] = {cotangent, -pi * squared, 2 * pi * pi * cotangent * squared};
  return rest == 0 || order > 2 ? NAN : -sign * ow_positive_polygamma(1 - x, order) - pi * slopes[order];
}

#ifndef __cplusplus
/* Unlike lgamma, these write no global sign. Strict C does not declare them. */
double lgamma_r(double, int *);
float lgammaf_r(float, int *);
#endif

#define OW_DEFINE_FLOATS(name, type, f) \
  OW_INLINE type ow_max_##name(type a, type b) { return b > a || b != b ? b : a; } \
  OW_INLINE type ow_min_##name(type a, type b) { return b < a || b != b ? b : a; } \
  OW_INLINE type ow_square_##name(type a) { return a * a; } \
  OW_INLINE type ow_abs_##name(type a) { return fabs##f(a); } \
  /* gcc would vectorise a power of 0.5 as a bare square root, which is wrong at -inf and -0. */ \
  OW_INLINE type ow_pow_##name(type a, type b) { \
    return b != (type)0.5 ? pow##f(a, b) : a == -INFINITY ? INFINITY : fabs##f(sqrt##f(a)); \
  } \
  /* Without `volatile`, gcc 12 drops the rounding when it vectorises this. */ \
  OW_INLINE type ow_round_to_float32_##name(type a) { const volatile float rounded = (float)a; return rounded; } \
  OW_INLINE type ow_lgamma_##name(type a) { int sign; return lgamma##f##_r(a, &sign); } \
  OW_INLINE type ow_polygamma_##name(type a, int64_t order) { return (type)ow_polygamma(a, order); } \
  OW_INLINE type ow_sigmoid_##name(type a) { \
    const type small = exp##f(-fabs##f(a)); \
    return (a < 0 ? small : 1) / (1 + small); \
  } \
  OW_INLINE type ow_logaddexp_##name(type a, type b) { \
    return ow_max_##name(a, b) + log1p##f(a == b ? 1 : exp##f(-fabs##f(a - b))); \
  } \
  OW_INLINE type ow_softplus_##name(type a) { return ow_logaddexp_##name(a, 0); } \
  OW_INLINE type ow_mod_##name(type a, type b) { \
    const type rest = fmod##f(a, b); \
    return rest == 0 ? copysign##f((type)0, b) : (rest < 0) != (b < 0) ? rest + b : rest; \
  } \
  OW_INLINE type ow_floordiv_##name(type a, type b) { \
    if (b == 0) return a / b; \
    const type rest = fmod##f(a, b); \
    return rint##f((a - rest) / b - (type)(rest != 0 && (rest < 0) != (b < 0))); \
  }

OW_DEFINE_FLOATS(float32, float, f)
OW_DEFINE_FLOATS(float64, double, )

#ifndef __cplusplus
typedef float _Complex ow_complex64;
typedef double _Complex ow_complex128;
OW_INLINE ow_complex64 ow_complex_float32(float real, float imag) { return __builtin_complex(real, imag); }
OW_INLINE ow_complex128 ow_complex_float64(double real, double imag) { return __builtin_complex(real, imag); }
#endif
OW_INLINE ow_complex64 ow_square_complex64(ow_complex64 z) { return z * z; }
OW_INLINE ow_complex128 ow_square_complex128(ow_complex128 z) { return z * z; }

OW_INLINE bool ow_isnan(double a) { return a != a; }
OW_INLINE bool ow_convertible(double a) { return (a >= -0x1p63) & (a < 0x1p63); }
OW_INLINE int64_t ow_truncate(double a) { return ow_convertible(a) ? (int64_t)a : 0; }

/* SplitMix64 (Steele, Lea and Flood, 2014), on words or on vectors of them. Its last step changes none of the top 24 bits. */
#define OW_SPLITMIX(bits, seed, counter) \
  (bits = (seed) + ((counter) + 1) * UINT64_C(0x9E3779B97F4A7C15), \
   bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9), bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB))

OW_INLINE double ow_random(int64_t seed, int64_t counter) {
  uint64_t bits;
  OW_SPLITMIX(bits, (uint64_t)seed, (uint64_t)counter);
  return (double)(int64_t)(bits >> 40) * 0x1p-24;
}

/* ---- Strings */

typedef const char *ow_text;

OW_INLINE bool ow_same_text(const char *a, const char *b) { return a[0] == b[0] && strcmp(a, b) == 0; }
OW_INLINE bool ow_substring(const char *part, const char *whole) { return strstr(whole, part) != NULL; }

#endif
