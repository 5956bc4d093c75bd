/* The operations on integer lanes that lanes.inc and C's operators leave out. */

typedef OW_VECTOR(uint64_t, OW_LANES_int64) ow_v_words;

#define OW_DEFINE_BITS(type) \
  OW_INLINE ow_v_##type ow_vbitand_##type(ow_v_##type a, ow_v_##type b) { return a & b; } \
  OW_INLINE ow_v_##type ow_vbitor_##type(ow_v_##type a, ow_v_##type b) { return a | b; } \
  OW_INLINE ow_v_##type ow_vbitxor_##type(ow_v_##type a, ow_v_##type b) { return a ^ b; }

OW_DEFINE_BITS(int32)
OW_DEFINE_BITS(int64)

OW_INLINE ow_v_int32 ow_vabs_int32(ow_v_int32 a) { return ow_vmax_int32(a, -a); }
OW_INLINE ow_v_int64 ow_vabs_int64(ow_v_int64 a) { return ow_vmax_int64(a, -a); }

OW_INLINE ow_v_int64 ow_vramp_int64(int64_t first, int64_t slope) { return first + slope * ow_vcounting_int64(); }

OW_INLINE ow_vmask_int64 ow_vwithin_int64(ow_v_int64 index, ow_v_int64 length) {
  return ow_vholds_int64((ow_vmask_int64)(index < length)) & ~(index >> 63);
}

OW_INLINE ow_v_int64 ow_vshl_int64(ow_v_int64 a, ow_v_int64 b) {
  return (ow_v_int64)((ow_v_words)a << (ow_v_words)(b & 63)) & ow_vwithin_int64(b, ow_vsplat_int64(64));
}

OW_INLINE ow_v_int64 ow_vshr_int64(ow_v_int64 a, ow_v_int64 b) { return a >> ((b | ~ow_vwithin_int64(b, ow_vsplat_int64(64))) & 63); }

/* ---- Division by a number that all lanes share. In 32-bit lanes it is a positive constant. */

OW_INLINE ow_v_int32 ow_vfloordiv_int32(ow_v_int32 a, ow_v_int32 b) {
  if (!(b[0] & (b[0] - 1))) return a >> __builtin_ctz((unsigned)b[0]);
  return (ow_v_int32)((ow_v_bits)(a ^ a >> 31) / (uint32_t)b[0]) ^ a >> 31;
}

OW_APART ow_v_int64 ow_vfloordiv_each(ow_v_int64 a, int64_t b) { return OW_PER_LANE(ow_v_int64, int64_t, ow_floordiv_int64(a[ow_l], b)); }

/* Up to 2^50, a quotient in float64 has the right floor. Adding `whole` moves such an integer into a float's low bits. */
OW_INLINE ow_v_int64 ow_vfloordiv_int64(ow_v_int64 a, ow_v_int64 divisor) {
  const int64_t b = divisor[0];
  if (b > 0 && !(b & (b - 1))) return a >> __builtin_ctzll((uint64_t)b);
  if (OW_UNLIKELY(b <= 0 || b >> 50 || !ow_vis_zero((ow_v_words)(a + (INT64_C(1) << 50)) >> 51))) return ow_vfloordiv_each(a, b);
  const ow_v_float64 whole = ow_vsplat_float64(0x1.8p52), value = (ow_v_float64)(a + (ow_v_int64)whole) - whole;
  return (ow_v_int64)(ow_vfloor_float64(value / (double)b) + whole) - (ow_v_int64)whole;
}

OW_INLINE ow_v_int32 ow_vmod_int32(ow_v_int32 a, ow_v_int32 b) { return a - ow_vfloordiv_int32(a, b) * b; }

OW_INLINE ow_v_int64 ow_vmod_int64(ow_v_int64 a, ow_v_int64 divisor) {
  const int64_t b = divisor[0];
  if (b > 0 && !(b & (b - 1))) return a & (b - 1);
  return b ? a - ow_vfloordiv_int64(a, divisor) * b : divisor;
}

/* ---- Conversions */

OW_INLINE ow_vmask_float64 ow_vconvertible_float64(ow_v_float64 a) {
  return ow_vholds_float64((ow_vmask_float64)(a >= -0x1p63) & (ow_vmask_float64)(a < 0x1p63));
}

OW_INLINE ow_vmask_float32 ow_vconvertible_float32(ow_v_float32 a) { return (a >= -0x1p63f) & (a < 0x1p63f); }
OW_INLINE ow_v_float32 ow_vfloat32_of_int32(ow_v_int32 a) { return __builtin_convertvector(a, ow_v_float32); }

/* Before AVX-512, x86 has neither of these. Each half of an integer is exact in the low bits of a float. */
OW_INLINE ow_v_float64 ow_vfloat64_of_int64(ow_v_int64 a) {
  if (OW_VECTOR_BYTES != 32) return __builtin_convertvector(a, ow_v_float64);
  const ow_v_words low = ((ow_v_words)a & UINT32_MAX) | (ow_v_words)ow_vsplat_float64(0x1p52);
  const ow_v_words high = (ow_v_words)a >> 32 ^ (ow_v_words)ow_vsplat_float64(0x1p84 + 0x1p63);
  return (ow_v_float64)high - (0x1p84 + 0x1p63 + 0x1p52) + (ow_v_float64)low;
}

OW_INLINE ow_v_int64 ow_vint64_of_float64(ow_v_float64 a) {
#if OW_VECTOR_BYTES == 32
  if (OW_LIKELY(ow_vall(ow_vabs_float64(a) < 0x1p31))) return (ow_v_int64)_mm256_cvtepi32_epi64(_mm256_cvttpd_epi32(a));
#endif
  return __builtin_convertvector((ow_v_float64)((ow_v_int64)a & ow_vconvertible_float64(a)), ow_v_int64);
}

OW_INLINE ow_v_float64 ow_vrandom_float64(ow_v_int64 seed, ow_v_int64 counter) {
  ow_v_words bits;
  OW_SPLITMIX(bits, (ow_v_words)seed, (ow_v_words)counter);
  return (ow_v_float64)(bits >> 40 << 28 | (ow_v_words)ow_vsplat_float64(1)) - 1;
}
