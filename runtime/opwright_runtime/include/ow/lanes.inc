/* The operations on vectors of OW_LANE_TYPE. vector.h includes this once for each type. */

#define F(name) OW_JOIN(name##_, OW_LANE_TYPE)
#define T F(ow)
#define V F(ow_v)
#define M F(ow_vmask)
#define LANES F(OW_LANES)
#define BITS OW_JOIN(ow_int, OW_LANE_BITS)
#define EACH OW_JOIN(OW_EACH_, OW_LANE_BITS)
#define X86(name) OW_JOIN(OW_X86(name##_), OW_LANE_SUFFIX)
#define NEON(name) OW_JOIN(name##q_, OW_LANE_NEON)

#define SAME(lane) value
#define OWN(lane) lane
#define PICKED(lane) a[places[lane] & (LANES - 1)]
#define LAST_FIRST(lane) LANES - 1 - lane
#define LOW_TWICE(lane) lane / 2
#define HIGH_TWICE(lane) (LANES + lane) / 2
#define OWNER(part) part * 32 / OW_LANE_BITS
#define NEAR (16 / (int)sizeof(T)) /* the lanes in 128 bits, which are cheaper to shuffle among */
#define EVEN(lane) 2 * lane
#define ODD(lane) 2 * lane + 1
#define EVEN_THEN_ODD(lane) 2 * lane + (lane >= LANES / 2)
#define NEXT(lane) lane + 1 + (lane == LANES - 1) * (LANES - 1)
#define NEAR_EVEN(lane) lane / NEAR * NEAR + 2 * lane % NEAR + (lane % NEAR >= NEAR / 2 ? LANES : 0)
#define NEAR_ODD(lane) NEAR_EVEN(lane) + 1
#define FAR_EVEN(lane) 2 * (lane / NEAR) * NEAR + lane % NEAR
#define FAR_ODD(lane) FAR_EVEN(lane) + NEAR
#define THIRD(lane) 3 * lane % LANES
#define THIRD_OF_SECOND(lane) lane + ((LANES + lane) % 3 ? 0 : LANES)
#define THIRD_OF_THIRD(lane) lane + ((2 * LANES + lane) % 3 ? 0 : LANES)
#define ACROSS_8(lane) (lane ^ 8) % LANES
#define ACROSS_4(lane) (lane ^ 4) % LANES
#define ACROSS_2(lane) (lane ^ 2) % LANES
#define ACROSS_1(lane) (lane ^ 1) % LANES

OW_DEFINE_MOVES(F(ow_vload), F(ow_vstore), T, V)

OW_INLINE V F(ow_vsplat)(T value) { return (V){EACH(SAME)}; }
OW_INLINE V F(ow_vreversed)(V a) { return OW_SHUFFLE(M, a, a, EACH(LAST_FIRST)); }
/* Each lane of the low or the high half, twice. */
OW_INLINE V F(ow_vlow_twice)(V a) { return OW_SHUFFLE(M, a, a, EACH(LOW_TWICE)); }
OW_INLINE V F(ow_vhigh_twice)(V a) { return OW_SHUFFLE(M, a, a, EACH(HIGH_TWICE)); }
OW_INLINE M F(ow_vcounting)(void) { return (M){EACH(OWN)}; }
/* Always in 32-bit lanes: SSE2 cannot compare wider ones. */
OW_INLINE M F(ow_vfirst)(int64_t n) { return n >= LANES ? ~(M){0} : (M)((ow_v_int32){OW_EACH_32(OWNER)} < (int32_t)n); }
/* A comparison's result as a mask. With SSE2, gcc 12 crashes where it sees that a 64-bit mask comes from one. */
OW_INLINE M F(ow_vholds)(M mask) {
#if defined(OW_X86) && OW_VECTOR_BYTES == 16 && OW_LANE_BITS == 64
  __asm__("" : "+x"(mask));
#endif
  return mask;
}

OW_INLINE V F(ow_vselect)(M mask, V a, V b) {
#if defined(OW_X86) && OW_VECTOR_BYTES == 32
  return (V)_mm256_blendv_ps((__m256)b, (__m256)a, (__m256)mask);
#else
  mask = F(ow_vholds)(mask);
  return (V)(((M)a & mask) | ((M)b & ~mask));
#endif
}

/* The lanes of `a` that `places` names, modulo their number. */
OW_INLINE V F(ow_vpermuted)(V a, M places) {
#if OW_VECTOR_BYTES == 64
  return (V)OW_JOIN(_mm512_permutexvar_epi, OW_LANE_BITS)((ow_v_raw)places, (ow_v_raw)a);
#elif OW_VECTOR_BYTES == 32
  const ow_v_int64 low = ((ow_v_int64)places & 3) << 1, halves = low | (low + 1) << 32;
  return (V)_mm256_permutevar8x32_epi32((ow_v_raw)a, OW_LANE_BITS == 32 ? (ow_v_raw)places : (ow_v_raw)halves);
#else
  return (V){EACH(PICKED)};
#endif
}

/* Every second lane of a and b within each 128 bits, and every second 128 bits. */
OW_INLINE V F(ow_vnear_evens)(V a, V b) { return OW_SHUFFLE(M, a, b, EACH(NEAR_EVEN)); }
OW_INLINE V F(ow_vnear_odds)(V a, V b) { return OW_SHUFFLE(M, a, b, EACH(NEAR_ODD)); }
OW_INLINE V F(ow_vfar_evens)(V a, V b) { return OW_SHUFFLE(M, a, b, EACH(FAR_EVEN)); }
OW_INLINE V F(ow_vfar_odds)(V a, V b) { return OW_SHUFFLE(M, a, b, EACH(FAR_ODD)); }

#if defined(OW_X86) && OW_VECTOR_BYTES == 32
OW_INLINE V F(ow_vevens)(V a, V b) { return (V)_mm256_permute4x64_pd((__m256d)F(ow_vnear_evens)(a, b), 0xd8); }
OW_INLINE V F(ow_vodds)(V a, V b) { return (V)_mm256_permute4x64_pd((__m256d)F(ow_vnear_odds)(a, b), 0xd8); }
#else
OW_INLINE V F(ow_vevens)(V a, V b) { return OW_SHUFFLE(M, a, b, EACH(EVEN)); }
OW_INLINE V F(ow_vodds)(V a, V b) { return OW_SHUFFLE(M, a, b, EACH(ODD)); }
#endif

/* The even lanes of a, and the odd ones of b. */
OW_INLINE V F(ow_vevens_then_odds)(V a, V b) { return OW_SHUFFLE(M, a, b, EACH(EVEN_THEN_ODD)); }
/* The lanes of a but its first, and then the last of b. */
OW_INLINE V F(ow_vmoved_down)(V a, V b) { return OW_SHUFFLE(M, a, b, EACH(NEXT)); }

/* Every third lane of a, b and c. No two of those have the same place, so they are blended first. */
OW_INLINE V F(ow_vthirds)(V a, V b, V c) {
  const V blend = OW_SHUFFLE(M, OW_SHUFFLE(M, a, b, EACH(THIRD_OF_SECOND)), c, EACH(THIRD_OF_THIRD));
  return OW_SHUFFLE(M, blend, blend, EACH(THIRD));
}

/* Max and min pass NaN on. x86's give their second operand if either is NaN, so only the first needs care. */
#if defined(OW_LANE_SUFFIX) && OW_VECTOR_BYTES == 64
OW_INLINE V F(ow_vmax)(V a, V b) { return X86(mask_max)(a, OW_JOIN(X86(cmp), _mask)(a, a, _CMP_ORD_Q), a, b); }
OW_INLINE V F(ow_vmin)(V a, V b) { return X86(mask_min)(a, OW_JOIN(X86(cmp), _mask)(a, a, _CMP_ORD_Q), a, b); }
#elif defined(OW_LANE_SUFFIX) && defined(OW_X86)
OW_INLINE V F(ow_vmax)(V a, V b) { return X86(or)(X86(max)(a, b), (V)(a != a)); }
OW_INLINE V F(ow_vmin)(V a, V b) { return X86(or)(X86(min)(a, b), (V)(a != a)); }
#elif defined(OW_LANE_SUFFIX) && defined(__aarch64__)
OW_INLINE V F(ow_vmax)(V a, V b) { return NEON(vmax)(a, b); }
OW_INLINE V F(ow_vmin)(V a, V b) { return NEON(vmin)(a, b); }
#elif defined(OW_LANE_SUFFIX)
OW_INLINE V F(ow_vmax)(V a, V b) { return F(ow_vselect)((M)(b > a) | (M)(b != b), b, a); }
OW_INLINE V F(ow_vmin)(V a, V b) { return F(ow_vselect)((M)(b < a) | (M)(b != b), b, a); }
#elif OW_VECTOR_BYTES == 64 || (OW_VECTOR_BYTES == 32 && OW_LANE_BITS == 32)
OW_INLINE V F(ow_vmax)(V a, V b) { return (V)OW_JOIN(OW_X86(max_epi), OW_LANE_BITS)((ow_v_raw)a, (ow_v_raw)b); }
OW_INLINE V F(ow_vmin)(V a, V b) { return (V)OW_JOIN(OW_X86(min_epi), OW_LANE_BITS)((ow_v_raw)a, (ow_v_raw)b); }
#else
OW_INLINE V F(ow_vmax)(V a, V b) { return F(ow_vselect)((M)(b > a), b, a); }
OW_INLINE V F(ow_vmin)(V a, V b) { return F(ow_vselect)((M)(b < a), b, a); }
#endif

/* The quickest max or min. See OW_HASTY_DROPS_NAN. */
#if defined(OW_LANE_SUFFIX) && defined(OW_X86)
OW_INLINE V F(ow_vhasty)(bool most, V a, V b) { return most ? X86(max)(a, b) : X86(min)(a, b); }
#else
OW_INLINE V F(ow_vhasty)(bool most, V a, V b) { return most ? F(ow_vmax)(a, b) : F(ow_vmin)(a, b); }
#endif

/* The first of the mask's lanes, or LANES if it has none. */
OW_INLINE int64_t F(ow_vfind)(M mask) {
#ifdef OW_X86
  return __builtin_ctz(ow_lane_bits((ow_v_raw)mask) | 1u << OW_LANES_int32) / (OW_LANE_BITS / 32);
#else
  int lane = 0;
  while (lane < LANES && !mask[lane]) lane++;
  return lane;
#endif
}

OW_INLINE V F(ow_vadd)(V a, V b) { return a + b; }
OW_INLINE V F(ow_vmul)(V a, V b) { return a * b; }

#define FOLD(name, step) \
  OW_INLINE T name(V a) { \
    if (LANES > 8) a = step(a, OW_SHUFFLE(M, a, a, EACH(ACROSS_8))); \
    if (LANES > 4) a = step(a, OW_SHUFFLE(M, a, a, EACH(ACROSS_4))); \
    if (LANES > 2) a = step(a, OW_SHUFFLE(M, a, a, EACH(ACROSS_2))); \
    return step(a, OW_SHUFFLE(M, a, a, EACH(ACROSS_1)))[0]; \
  }
FOLD(F(ow_vfold_add), F(ow_vadd))
FOLD(F(ow_vfold_mul), F(ow_vmul))
FOLD(F(ow_vfold_max), F(ow_vmax))
FOLD(F(ow_vfold_min), F(ow_vmin))

#ifdef OW_LANE_SUFFIX
OW_INLINE M F(ow_visnan)(V a) { return F(ow_vholds)((M)(a != a)); }
#else
OW_INLINE M F(ow_visnan)(V a OW_UNUSED) { return (M){0}; }
#endif

/* The lanes in which `later` displaces `best`: the first NaN wins, and then the first best. */
OW_INLINE M F(ow_vbeats)(bool most, V later, V best) {
#ifdef OW_LANE_SUFFIX
  return ~(most ? (M)(later <= best) : (M)(later >= best)) & (M)(best == best);
#else
  return most ? (M)(later > best) : (M)(later < best);
#endif
}

#ifdef OW_LANE_SUFFIX
#include "floats.inc"
#endif

#undef F
#undef T
#undef V
#undef M
#undef LANES
#undef BITS
#undef EACH
#undef X86
#undef NEON
#undef SAME
#undef OWN
#undef PICKED
#undef LAST_FIRST
#undef LOW_TWICE
#undef HIGH_TWICE
#undef OWNER
#undef NEAR
#undef EVEN
#undef ODD
#undef EVEN_THEN_ODD
#undef NEXT
#undef NEAR_EVEN
#undef NEAR_ODD
#undef FAR_EVEN
#undef FAR_ODD
#undef THIRD
#undef THIRD_OF_SECOND
#undef THIRD_OF_THIRD
#undef ACROSS_8
#undef ACROSS_4
#undef ACROSS_2
#undef ACROSS_1
#undef FOLD
#undef OW_LANE_TYPE
#undef OW_LANE_BITS
#undef OW_LANE_SUFFIX
#undef OW_LANE_NEON
