/* Loads and stores that convert narrow elements to 32-bit lanes. */

typedef OW_VECTOR(uint8_t, OW_LANES_int32) ow_v_octets;

OW_DEFINE_MOVES(ow_load_halves, ow_store_halves, uint16_t, ow_v_halves)
OW_DEFINE_MOVES(ow_load_octets, ow_store_octets, uint8_t, ow_v_octets)

#if OW_VECTOR_BYTES == 64
#define OW_HALVES(lanes) ((__m256i)(lanes))
#define OW_OCTETS(lanes) ((__m128i)(lanes))
#elif OW_VECTOR_BYTES == 32
#define OW_HALVES(lanes) ((__m128i)(lanes))
#define OW_OCTETS(lanes) _mm_cvtsi64_si128((long long)(lanes))
#endif

#if OW_VECTOR_BYTES > 16
OW_INLINE ow_v_bits ow_widen_halves(ow_v_halves a) { return (ow_v_bits)OW_X86(cvtepu16_epi32)(OW_HALVES(a)); }
OW_INLINE ow_v_int32 ow_widen_octets(ow_v_octets a) { return (ow_v_int32)OW_X86(cvtepu8_epi32)(OW_OCTETS(a)); }
OW_INLINE ow_v_float32 ow_from_float16(ow_v_halves a) { return OW_X86(cvtph_ps)(OW_HALVES(a)); }
OW_INLINE ow_v_halves ow_to_float16(ow_v_float32 a) { return (ow_v_halves)OW_X86(cvtps_ph)(a, _MM_FROUND_TO_NEAREST_INT); }
#else
OW_INLINE ow_v_bits ow_widen_halves(ow_v_halves a) { return __builtin_convertvector(a, ow_v_bits); }
OW_INLINE ow_v_int32 ow_widen_octets(ow_v_octets a) { return (ow_v_int32)ow_widen_halves(__builtin_convertvector(a, ow_v_halves)); }
#ifdef __aarch64__
OW_INLINE ow_v_float32 ow_from_float16(ow_v_halves a) { return vcvt_f32_f16((float16x4_t)a); }
OW_INLINE ow_v_halves ow_to_float16(ow_v_float32 a) { return (ow_v_halves)vcvt_f16_f32(a); }
#else
/* These are element.h's conversions, on all lanes at once. */
OW_INLINE ow_v_float32 ow_from_float16(ow_v_halves a) {
  const ow_v_int32 bits = (ow_v_int32)ow_widen_halves(a), magnitude = bits & 0x7fff;
  const ow_v_int32 small = (ow_v_int32)(__builtin_convertvector(magnitude, ow_v_float32) * 0x1p-24f);
  const ow_v_int32 finite = ow_vselect_int32(magnitude < 0x400, small, (magnitude << 13) + 0x38000000);
  return (ow_v_float32)(finite | ((magnitude >= 0x7c00) & 0x7f800000) | (bits & 0x8000) << 16);
}

OW_INLINE ow_v_halves ow_to_float16(ow_v_float32 a) {
  const ow_v_int32 magnitude = (ow_v_int32)a & 0x7fffffff;
  const ow_v_int32 small = (ow_v_int32)((ow_v_float32)magnitude + 0.5f) - 0x3f000000;
  const ow_v_int32 normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const ow_v_int32 finite = ow_vselect_int32(magnitude < 0x38800000, small, normal);
  const ow_v_int32 bits = ow_vselect_int32(magnitude >= 0x47800000, 0x7c00 | ((a != a) & 0x200), finite);
  return __builtin_convertvector(bits | ((ow_v_int32)a >> 16 & 0x8000), ow_v_halves);
}
#endif
#endif

OW_INLINE ow_v_float32 ow_vload_float16(const ow_float16 *from, int64_t n) { return ow_from_float16(ow_load_halves(from, n)); }
OW_INLINE void ow_vstore_float16(ow_float16 *to, ow_v_float32 a, int64_t n) { ow_store_halves(to, ow_to_float16(a), n); }

OW_INLINE ow_v_float32 ow_vload_bfloat16(const ow_bfloat16 *from, int64_t n) {
  return (ow_v_float32)(ow_widen_halves(ow_load_halves(from, n)) << 16);
}

OW_INLINE void ow_vstore_bfloat16(ow_bfloat16 *to, ow_v_float32 a, int64_t n) {
  const ow_v_int32 bits = (ow_v_int32)a, rounded = ow_vselect_int32(a != a, bits | 0x400000, bits + 0x7fff + (bits >> 16 & 1));
  ow_store_halves(to, __builtin_convertvector((ow_v_bits)rounded >> 16, ow_v_halves), n);
}

OW_INLINE ow_v_int32 ow_vload_uint8(const ow_uint8 *from, int64_t n) { return ow_widen_octets(ow_load_octets(from, n)); }
OW_INLINE ow_v_int32 ow_vload_int8(const ow_int8 *from, int64_t n) { return ow_vload_uint8((const ow_uint8 *)from, n) << 24 >> 24; }

OW_INLINE ow_v_int32 ow_vload_int16(const ow_int16 *from, int64_t n) {
  return (ow_v_int32)ow_widen_halves(ow_load_halves((const uint16_t *)from, n)) << 16 >> 16;
}

OW_INLINE void ow_vstore_int16(ow_int16 *to, ow_v_int32 a, int64_t n) {
  ow_store_halves((uint16_t *)to, __builtin_convertvector(a, ow_v_halves), n);
}

OW_INLINE void ow_vstore_uint8(ow_uint8 *to, ow_v_int32 a, int64_t n) {
#if OW_VECTOR_BYTES == 64
  ow_store_octets(to, (ow_v_octets)_mm512_cvtepi32_epi8((ow_v_raw)a), n);
#elif OW_VECTOR_BYTES == 32
  const ow_v_raw low = _mm256_shuffle_epi8((ow_v_raw)a, _mm256_set1_epi32(0x0c080400));
  ow_store_octets(to, (ow_v_octets)_mm_unpacklo_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1))[0], n);
#else
  ow_store_octets(to, __builtin_convertvector(__builtin_convertvector(a, ow_v_halves), ow_v_octets), n);
#endif
}

OW_INLINE void ow_vstore_int8(ow_int8 *to, ow_v_int32 a, int64_t n) { ow_vstore_uint8((ow_uint8 *)to, a, n); }
