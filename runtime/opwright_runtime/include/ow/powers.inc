/* The part of floats.inc that needs a logarithm to more bits than a float has. Such a value is the sum of a float and its `tail`. */

/* What rounding took from `product`, which is a * b. */
OW_INLINE V F(ow_vproduct_tail)(V a, V b, V product) {
#if OW_VECTOR_BYTES > 16 || defined(__aarch64__)
  return F(ow_vfma)(a, b, -product);
#else
  const M top = ~(M){0} << (FRACTION / 2 + 1);
  const V a_high = (V)((M)a & top), b_high = (V)((M)b & top), a_low = a - a_high, b_low = b - b_high;
  return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
#endif
}

/* log x, for a positive and finite x. */
OW_INLINE V F(ow_vlong_log)(V x, V *tail) {
  V whole;
  const V m = F(ow_vnear_one)(x, &whole), below = m - 1, above = m + 1, inverse = 1 / above, s = below * inverse, back = s * above;
  const V s_tail = (below - back - F(ow_vproduct_tail)(s, above, back) - s * (m - (above - 1))) * inverse, squared = s * s;
  V sum = SPLAT(0);
#pragma GCC unroll 16
  for (int odd = (int)PICK(11, 25); odd > 1; odd -= 2) sum = F(ow_vfma)(sum, squared, SPLAT((T)2 / (T)odd));
  const V large = whole * LOG2_HIGH, high = large + (s + s);
  const V small = F(ow_vfma)(whole, SPLAT(LOG2_LOW), s + s - (high - large) + 2 * F(ow_vfma)(s_tail, squared, s_tail));
  const V low = F(ow_vfma)(sum * s, squared, small), result = high + low;
  *tail = low - (result - high);
  return result;
}

/* log x times a constant in two parts. A power of the base then comes out whole. */
OW_INLINE V F(ow_vscaled_log)(V x, T factor, T factor_tail) {
  V tail;
  const V natural = F(ow_vlong_log)(x, &tail), product = natural * factor;
  const V rest = F(ow_vproduct_tail)(natural, SPLAT(factor), product) + F(ow_vfma)(natural, SPLAT(factor_tail), tail * factor);
  return F(ow_vlog_at_the_ends)(x, product + rest);
}

OW_INLINE V F(ow_vlog2)(V x) { return F(ow_vscaled_log)(x, (T)1.4426950408889634, PICK(1.925963e-8, 2.0355273740931033e-17)); }
OW_INLINE V F(ow_vlog10)(V x) { return F(ow_vscaled_log)(x, (T)0.4342944819032518, PICK(-1.010305e-8, 1.098319650216765e-17)); }

/* libm has the cases in which an operand is not finite. */
static __attribute__((noinline, unused)) V F(ow_vany_power)(V x, V y) {
  M n;
  V tail;
  const V size = F(ow_vabs)(x), logarithm = F(ow_vlong_log)(size, &tail), exponent = y * logarithm, inside = F(ow_vexp_domain)(exponent);
  const V rest = F(ow_vfma)(y, tail, F(ow_vproduct_tail)(y, logarithm, exponent));
  const V near = F(ow_vexp_of_sum)(inside, F(ow_vselect)((M)(inside == exponent), rest, SPLAT(0)), &n);
  V result = F(ow_vscaled)(near, n);
  const M is_finite = (M)(size < INFINITY) & (M)(F(ow_vabs)(y) < INFINITY);
  if (!ow_any_bits((ow_v_raw)~(is_finite & (M)(x > 0)))) return result;
  result = F(ow_vselect)((M)(x == 0) & (M)(y != 0), F(ow_vselect)((M)(y < 0), SPLAT(INFINITY), SPLAT(0)), result);
  const M is_whole = (M)(F(ow_vround)(y) == y), is_odd = is_whole & (M)(2 * F(ow_vround)(y / 2) != y);
  result = F(ow_vselect)((M)(x < 0) & ~is_whole, SPLAT(NAN), F(ow_vselect)(is_odd, F(ow_vcopysign)(result, x), result));
  if (OW_UNLIKELY(ow_any_bits((ow_v_raw)~is_finite)))
    for (int lane = 0; lane < LANES; lane++) result[lane] = is_finite[lane] ? result[lane] : F(ow_pow)(x[lane], y[lane]);
  return result;
}

/* A power whose exponent is 1, 2 or 3 in every lane is a product. */
OW_INLINE V F(ow_vpow)(V x, V y) {
  const bool is_small = !ow_any_bits((ow_v_raw)(y != y[0])) && (y[0] == 1 || y[0] == 2 || y[0] == 3);
  return !is_small ? F(ow_vany_power)(x, y) : y[0] == 1 ? x : y[0] == 2 ? x * x : x * x * x;
}
