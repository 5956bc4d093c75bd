/* Vectors as wide as the instruction set being compiled. */
#ifndef OW_VECTOR_H
#define OW_VECTOR_H

#include "kernel.h"

#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#include "x86.h"
#define OW_VECTOR_BYTES 64
#define OW_X86(name) _mm512_##name
#elif defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#include "x86.h"
#define OW_VECTOR_BYTES 32
#define OW_X86(name) _mm256_##name
#elif defined(__SSE2__)
#include <emmintrin.h>
#define OW_VECTOR_BYTES 16
#define OW_X86(name) _mm_##name
#else
#ifdef __aarch64__
#include <arm_neon.h>
#endif
#define OW_VECTOR_BYTES 16
#endif

#define OW_VECTOR(type, lanes) type __attribute__((vector_size(sizeof(type) * (lanes))))

enum {
  OW_LANES_float32 = OW_VECTOR_BYTES / 4, OW_LANES_int32 = OW_VECTOR_BYTES / 4,
  OW_LANES_float64 = OW_VECTOR_BYTES / 8, OW_LANES_int64 = OW_VECTOR_BYTES / 8,
};

typedef OW_VECTOR(float, OW_LANES_float32) ow_v_float32;
typedef OW_VECTOR(double, OW_LANES_float64) ow_v_float64;
typedef OW_VECTOR(int32_t, OW_LANES_int32) ow_v_int32;
typedef OW_VECTOR(int64_t, OW_LANES_int64) ow_v_int64;

typedef OW_VECTOR(uint32_t, OW_LANES_int32) ow_v_bits;
typedef OW_VECTOR(uint16_t, OW_LANES_int32) ow_v_halves;
typedef OW_VECTOR(long long, OW_LANES_int64) ow_v_raw; /* what x86's integer intrinsics take */

/* A mask has integers as wide as the values, with all bits set or none. */
typedef ow_v_int32 ow_vmask_float32, ow_vmask_int32;
typedef ow_v_int64 ow_vmask_float64, ow_vmask_int64;

#if OW_VECTOR_BYTES == 64
#define OW_EACH_32(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#define OW_EACH_64(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#elif OW_VECTOR_BYTES == 32
#define OW_EACH_32(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#define OW_EACH_64(f) f(0), f(1), f(2), f(3)
#else
#define OW_EACH_32(f) f(0), f(1), f(2), f(3)
#define OW_EACH_64(f) f(0), f(1)
#endif

#ifdef __clang__
#define OW_SHUFFLE(mask_type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define OW_SHUFFLE(mask_type, a, b, ...) __builtin_shuffle(a, b, (mask_type){__VA_ARGS__})
#endif

/* ---- Whole and partial vectors of bytes. `count` bytes are touched, and the rest of a load is zero. */

OW_INLINE void ow_copy_short(void *to, const void *from, int64_t count) {
  int64_t done = 0;
#pragma GCC unroll 8
  for (int64_t part = OW_VECTOR_BYTES / 2; part; part /= 2)
    if (count & part) {
      memcpy((char *)to + done, (const char *)from + done, (size_t)part);
      done += part;
    }
}

/* Some cores see no stream in masked loads. */
OW_INLINE void ow_fetch_past(const void *place) { __builtin_prefetch((const void *)((uintptr_t)place + 1024)); }

/* Half a vector is moved as such. It then straddles fewer lines of the cache, and a store can feed a load. */
OW_INLINE ow_v_raw ow_load_bytes(const void *from, int64_t count, int item_size OW_UNUSED) {
#if OW_VECTOR_BYTES == 64
  if (count == 32) return _mm512_zextsi256_si512(_mm256_loadu_si256(from));
  ow_fetch_past(from);
  if (count < 32 && item_size >= 4) return _mm512_zextsi256_si512(_mm256_maskz_loadu_epi32((__mmask8)((1u << count / 4) - 1), from));
  return _mm512_maskz_loadu_epi8(((uint64_t)1 << count) - 1, from);
#else
#if OW_VECTOR_BYTES == 32
  ow_fetch_past(from);
  if (item_size >= 4) return _mm256_maskload_epi32(from, (ow_v_raw)((ow_v_int32){0, 4, 8, 12, 16, 20, 24, 28} < (int)count));
#endif
  ow_v_raw bytes = {0};
  ow_copy_short(&bytes, from, count);
  return bytes;
#endif
}

OW_INLINE void ow_store_bytes(void *to, ow_v_raw bytes, int64_t count) {
#if OW_VECTOR_BYTES == 64
  if (count == 32) _mm256_storeu_si256(to, _mm512_castsi512_si256(bytes));
  else if (count < 32 && count % 4 == 0) _mm256_mask_storeu_epi32(to, (__mmask8)((1u << count / 4) - 1), _mm512_castsi512_si256(bytes));
  else _mm512_mask_storeu_epi8(to, ((uint64_t)1 << count) - 1, bytes);
#else
  ow_copy_short(to, &bytes, count);
#endif
}

/* Gives `name(from, n)` and `name(to, vector, n)`: the first n lanes, or all if n is more. */
#define OW_DEFINE_MOVES(load, store, type, vector) \
  OW_INLINE vector load(const type *from, int64_t n) { \
    vector lanes; \
    if (n >= (int64_t)(sizeof lanes / sizeof(type))) { \
      memcpy(&lanes, from, sizeof lanes); \
    } else { \
      const ow_v_raw bytes = ow_load_bytes(from, n * (int64_t)sizeof(type), sizeof(type)); \
      memcpy(&lanes, &bytes, sizeof lanes); \
    } \
    return lanes; \
  } \
  OW_INLINE void store(type *to, vector lanes, int64_t n) { \
    if (n >= (int64_t)(sizeof lanes / sizeof(type))) { \
      memcpy(to, &lanes, sizeof lanes); \
    } else { \
      ow_v_raw bytes = {0}; \
      memcpy(&bytes, &lanes, sizeof lanes); \
      ow_store_bytes(to, bytes, n * (int64_t)sizeof(type)); \
    } \
  }

#if OW_VECTOR_BYTES == 64
/* A mask in one of AVX-512's own registers. */
OW_INLINE __mmask16 ow_k32(ow_v_int32 mask) { return _mm512_movepi32_mask((ow_v_raw)mask); }
OW_INLINE __mmask8 ow_k64(ow_v_int64 mask) { return _mm512_movepi64_mask((ow_v_raw)mask); }
OW_INLINE unsigned ow_lane_bits(ow_v_raw mask) { return ow_k32((ow_v_int32)mask); }
#elif defined(OW_X86)
OW_INLINE unsigned ow_lane_bits(ow_v_raw mask) { return (unsigned)OW_X86(movemask_ps)((ow_v_float32)mask); }
#endif

OW_INLINE bool ow_any_bits(ow_v_raw bits) {
#if OW_VECTOR_BYTES == 64
  return _mm512_test_epi32_mask(bits, bits) != 0;
#elif OW_VECTOR_BYTES == 32
  return !_mm256_testz_si256(bits, bits);
#elif defined(OW_X86)
  return _mm_movemask_epi8(bits) != 0;
#else
  return (bits[0] | bits[1]) != 0;
#endif
}

OW_INLINE ow_v_bits ow_vmin_bits(ow_v_bits a, ow_v_bits b) {
#if OW_VECTOR_BYTES > 16
  return (ow_v_bits)OW_X86(min_epu32)((ow_v_raw)a, (ow_v_raw)b);
#elif defined(__aarch64__)
  return (ow_v_bits)vminq_u32((uint32x4_t)a, (uint32x4_t)b);
#else
  return a ^ ((a ^ b) & (ow_v_bits)(b < a));
#endif
}

/* ---- x86's own max and min may drop a NaN, but raise the invalid flag when they meet one. So a loop can use them
 * and look afterwards, at no cost. Some emulators keep no flags: there the answer is always yes. */

#ifdef OW_X86
#define OW_HASTY_DROPS_NAN true

OW_INLINE unsigned ow_float_flags(void) {
  unsigned flags;
  __asm__ volatile("stmxcsr %0" : "=m"(flags) : : "memory");
  return flags;
}

OW_INLINE void ow_set_float_flags(unsigned flags) { __asm__ volatile("ldmxcsr %0" : : "m"(flags) : "memory"); }
OW_INLINE void ow_restore_flags(const unsigned *flags) { if (ow_float_flags() != *flags) ow_set_float_flags(ow_float_flags() | *flags); }

OW_INLINE void ow_watch_for_nan(void) {
  const unsigned flags = ow_float_flags();
  if (flags & _MM_EXCEPT_INVALID) ow_set_float_flags(flags & ~(unsigned)_MM_EXCEPT_INVALID);
}

OW_INLINE bool ow_nan_was_dropped(void) {
  static int keeps_flags; /* atomic; 0 until it is tried */
  const bool raised = ow_float_flags() & _MM_EXCEPT_INVALID;
  if (OW_UNLIKELY(!__atomic_load_n(&keeps_flags, __ATOMIC_RELAXED))) {
    __m128 nan = _mm_set1_ps(NAN);
    __asm__ volatile("maxps %0, %0" : "+x"(nan));
    __atomic_store_n(&keeps_flags, ow_float_flags() & _MM_EXCEPT_INVALID ? 1 : -1, __ATOMIC_RELAXED);
  }
  return raised || __atomic_load_n(&keeps_flags, __ATOMIC_RELAXED) < 0;
}
#else
#define OW_HASTY_DROPS_NAN false
OW_INLINE unsigned ow_float_flags(void) { return 0; }
OW_INLINE void ow_restore_flags(const unsigned *flags OW_UNUSED) {}
OW_INLINE void ow_watch_for_nan(void) {}
OW_INLINE bool ow_nan_was_dropped(void) { return false; }
#endif

/* ---- What each lane type can do */

#define OW_LANE_TYPE int32
#define OW_LANE_BITS 32
#include "lanes.inc"
#define OW_LANE_TYPE int64
#define OW_LANE_BITS 64
#include "lanes.inc"
#define OW_LANE_TYPE float32
#define OW_LANE_BITS 32
#define OW_LANE_SUFFIX ps
#define OW_LANE_NEON f32
#include "lanes.inc"
#define OW_LANE_TYPE float64
#define OW_LANE_BITS 64
#define OW_LANE_SUFFIX pd
#define OW_LANE_NEON f64
#include "lanes.inc"

#include "narrow.inc"

#endif
