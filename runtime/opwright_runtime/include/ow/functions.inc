/* The functions of floats that need float64 on the way, and every function in two registers. floats.inc has the rest. */

/* sin x, or with a `quarter` turn added cos x. What is left of x by the nearest multiple of pi/2 goes in a Taylor series. */
OW_INLINE ow_v_float64 ow_vsine(ow_v_float64 x, int quarter, int terms) {
  static const double inverse_factorials[] = {
      1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800,
      1. / 479001600, 1. / 6227020800, 1. / 87178291200, 1. / 1307674368000, 1. / 20922789888000, 1. / 355687428096000};
  const ow_v_float64 shifted = x * 0.6366197723675814 + 0x1.8p52, n = shifted - 0x1.8p52;
  /* pi/2 in parts of 33 bits, whose multiples up to 2^20 are exact. */
  const ow_v_float64 r = x - n * 0x1.921fb544p0 - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2e037073p-69, squared = -r * r;
  ow_v_float64 sine = {0}, cosine = {0};
#pragma GCC unroll 16
  for (int term = terms - 1; term >= 0; term--) {
    sine = ow_vfma_float64(sine, squared, ow_vsplat_float64(inverse_factorials[2 * term + 1]));
    cosine = ow_vfma_float64(cosine, squared, ow_vsplat_float64(inverse_factorials[2 * term]));
  }
  const ow_v_int64 turns = (ow_v_int64)shifted + quarter;
  ow_v_float64 result = (ow_v_float64)((ow_v_int64)ow_vselect_float64(-(turns & 1), cosine, sine * r) ^ (turns & 2) << 62);
  /* An infinity, as a lane that is masked off may hold, has given NaN already. */
  const ow_v_float64 size = ow_vabs_float64(x);
  const ow_vmask_float64 far = ow_vholds_float64((ow_vmask_float64)(size > 0x1p20) & (ow_vmask_float64)(size < INFINITY));
  if (OW_UNLIKELY(ow_vany(far))) OW_EACH_LANE(float64) result[ow_l] = !far[ow_l] ? result[ow_l] : quarter ? cos(x[ow_l]) : sin(x[ow_l]);
  return result;
}

OW_APART ow_v_float64 ow_vsin_float64(ow_v_float64 x) { return ow_vsine(x, 0, 9); }
OW_APART ow_v_float64 ow_vcos_float64(ow_v_float64 x) { return ow_vsine(x, 1, 9); }
OW_INLINE ow_v_float64 ow_vtan_float64(ow_v_float64 x) { return ow_vsin_float64(x) / ow_vcos_float64(x); }

OW_APART ow_v_float32 ow_vwide_sine(ow_v_float32 x, int quarter) {
  const ow_v_float64_x32 wide = ow_vfloat64_x32_of_float32(x);
  return ow_vfloat32_of_float64_x32((ow_v_float64_x32){ow_vsine(wide.low, quarter, 6), ow_vsine(wide.high, quarter, 6)});
}

/* Here x loses the nearest of the function's zeros. The first parts of pi have 11 bits, so their multiples below 2^12 are exact. */
OW_INLINE ow_v_float32 ow_vsine_float32(ow_v_float32 x, int quarter) {
  static const float pi[] = {0x1.92p1f, 0x1.fb4p-11f, 0x1.444p-23f, 0x1.68c234p-38f};
  static const float terms[] = {1.f / 6227020800, 1.f / 39916800, 1.f / 362880, 1.f / 5040, 1.f / 120, 1.f / 6};
  const ow_v_float32 shifted = x * 0.31830988f + 0.5f * (float)quarter + 0x1.8p23f, n = shifted - 0x1.8p23f - 0.5f * (float)quarter;
  ow_v_float32 r = x, sum = {0};
#pragma GCC unroll 4
  for (int part = 0; part < 4; part++) r = ow_vfma_float32(n, ow_vsplat_float32(-pi[part]), r);
  const ow_v_float32 squared = -r * r;
#pragma GCC unroll 6
  for (int term = 0; term < 6; term++) sum = ow_vfma_float32(sum, squared, ow_vsplat_float32(terms[term]));
  const ow_v_float32 size = ow_vhasty_float32(false, ow_vsplat_float32(1), ow_vabs_float32(ow_vfma_float32(sum * squared, r, r)));
  const ow_v_float32 near = (ow_v_float32)((ow_v_bits)ow_vcopysign_float32(size, r) ^ (ow_v_bits)shifted << 31);
  const ow_vmask_float32 is_far = (ow_vabs_float32(x) > 1000) & (ow_vabs_float32(x) < INFINITY);
  return OW_UNLIKELY(ow_vany(is_far)) ? ow_vselect_float32(is_far, ow_vwide_sine(x, quarter), near) : near;
}

OW_INLINE ow_v_float32 ow_vsin_float32(ow_v_float32 x) { return ow_vselect_float32(x == 0, x, ow_vsine_float32(x, 0)); }
OW_INLINE ow_v_float32 ow_vcos_float32(ow_v_float32 x) { return ow_vselect_float32(x == 0, x + 1, ow_vsine_float32(x, 1)); }
OW_INLINE ow_v_float32 ow_vtan_float32(ow_v_float32 x) { return ow_vsin_float32(x) / ow_vcos_float32(x); }

#define OW_WIDE_FUNCTION(name) OW_WIDE_1(float64, name, ow_v##name##_float64)
OW_WIDE_FUNCTION(square) OW_WIDE_FUNCTION(sqrt) OW_WIDE_FUNCTION(floor) OW_WIDE_FUNCTION(ceil) OW_WIDE_FUNCTION(round)
OW_WIDE_FUNCTION(exp) OW_WIDE_FUNCTION(exp2) OW_WIDE_FUNCTION(expm1) OW_WIDE_FUNCTION(log) OW_WIDE_FUNCTION(log1p)
OW_WIDE_FUNCTION(log2) OW_WIDE_FUNCTION(log10)
OW_WIDE_FUNCTION(sinh) OW_WIDE_FUNCTION(cosh) OW_WIDE_FUNCTION(tanh) OW_WIDE_FUNCTION(sigmoid) OW_WIDE_FUNCTION(softplus)
OW_WIDE_FUNCTION(sin) OW_WIDE_FUNCTION(cos) OW_WIDE_FUNCTION(tan) OW_WIDE_FUNCTION(asin) OW_WIDE_FUNCTION(acos) OW_WIDE_FUNCTION(atan)
OW_WIDE_2(float64, pow) OW_WIDE_2(float64, logaddexp) OW_WIDE_2(float64, copysign) OW_WIDE_2(float64, atan2)

/* Near 0, erf is x times a polynomial in x^2. Further out, log erfc is a polynomial in x. Both are Chebyshev fits. */
OW_INLINE ow_v_float32 ow_verf_float32(ow_v_float32 x) {
  static const float near[] = {7.8825e-05f, -0.0008018859f, 0.0051893126f, -0.026854329f, 0.11283597f, -0.37612626f, 1.1283791f};
  static const float far[] = {0.00012841563f, -0.001576009f, 0.009517958f, -0.041268148f, -0.84317756f, -2.6389618f, -1.8496056f};
  const ow_v_float32 size = ow_vhasty_float32(false, ow_vsplat_float32(4), ow_vabs_float32(x));
  ow_v_float32 ratio = {0}, logarithm = {0};
#pragma GCC unroll 8
  for (int term = 0; term < 7; term++) {
    ratio = ow_vfma_float32(ratio, x * x, ow_vsplat_float32(near[term]));
    logarithm = ow_vfma_float32(logarithm, size - 1, ow_vsplat_float32(far[term]));
  }
  return ow_vselect_float32(size < 1, ratio * x, ow_vcopysign_float32(1 - ow_vexp_float32(logarithm), x));
}

OW_APART ow_v_float64 ow_verf_float64(ow_v_float64 x) { return OW_PER_LANE(ow_v_float64, double, erf(x[ow_l])); }
OW_WIDE_FUNCTION(erf)
