/* Loads and stores of lanes that are masked, or not next to each other. Each touches only its own lanes' elements.
 *
 *   ow_vload_every, ow_vstore_every   the first n lanes, `stride` apart from `at`
 *   ow_vload_where, ow_vstore_where   the same for the lanes of a mask
 *   ow_vgather, ow_vscatter           the lanes of a mask, each at a place of its own
 *   ow_vgather_close                  the same for places that are no wider than the lanes
 *   ow_vlook_up                       the same in a table of `extent` elements. One that fits four vectors is read whole.
 *   ow_vadd_where, ow_vscatter_add    stores that add, and whose lanes may meet
 *
 *   ow_vstore_woven                   several vectors' first n lanes, taking turns
 *
 * A name ends in the stored type. Where the values are not those of one register that the type fits, it goes on with the
 * lanes' width. A load may also read what lies between its lanes' elements. */

OW_INLINE int64_t ow_vlane_int64(ow_v_int64 a, int64_t lane) { return a[lane]; }
OW_INLINE bool ow_vis_uniform_int64(ow_v_int64 a) { return ow_vis_zero(a ^ a[0]); }
OW_INLINE bool ow_vis_uniform_int64_x32(ow_v_int64_x32 a) { return ow_vis_zero((a.low ^ a.low[0]) | (a.high ^ a.low[0])); }

/* ---- What the instruction set can do for elements that fill their lanes. */

#if OW_VECTOR_BYTES == 64
#define OW_MASKED_LOAD(from, mask) _mm512_maskz_loadu_epi32(ow_k32((ow_v_int32)(mask)), from)
#define OW_MASKED_STORE(to, a, mask) _mm512_mask_storeu_epi32(to, ow_k32((ow_v_int32)(mask)), (ow_v_raw)(a))
#define OW_NARROW_LOAD(from, mask) \
  (sizeof *(from) == 1 ? _mm512_maskz_loadu_epi8(ow_k32(mask), from) : _mm512_maskz_loadu_epi16(ow_k32(mask), from))
#define OW_GATHER_64(array, at, mask) _mm512_mask_i64gather_epi64((ow_v_raw){0}, ow_k64(mask), (ow_v_raw)(at), array, 8)
#define OW_GATHER_32(array, at, mask) _mm512_mask_i32gather_epi32((ow_v_raw){0}, ow_k32((ow_v_int32)(mask)), (ow_v_raw)(at), array, 4)
#elif OW_VECTOR_BYTES == 32
#define OW_MASKED_LOAD(from, mask) _mm256_maskload_epi32((const int *)(from), (ow_v_raw)(mask))
#define OW_MASKED_STORE(to, a, mask) _mm256_maskstore_epi32((int *)(to), (ow_v_raw)(mask), (ow_v_raw)(a))
#define OW_GATHER_64(array, at, mask) _mm256_mask_i64gather_epi64((ow_v_raw){0}, (const long long *)(array), (ow_v_raw)(at), (ow_v_raw)(mask), 8)
#define OW_GATHER_32(array, at, mask) _mm256_mask_i32gather_epi32((ow_v_raw){0}, (const int *)(array), (ow_v_raw)(at), (ow_v_raw)(mask), 4)
#endif

/* ---- Integers in 64-bit lanes */

OW_INLINE ow_v_int64 ow_vload_int64_x64(const ow_int64 *from, int64_t n) { return ow_vload_int64(from, n); }
OW_INLINE void ow_vstore_int64_x64(ow_int64 *to, ow_v_int64 a, int64_t n) { ow_vstore_int64(to, a, n); }
OW_INLINE ow_v_int32 ow_vload_boolean(const ow_boolean *from, int64_t n) { return (ow_vload_uint8(from, n) != 0) & 1; }
OW_INLINE ow_v_int32 ow_vtruths(ow_v_int64_x32 a) { return ow_veq_int64_x32(a, ow_vsplat_int64_x32(0)) + 1; }
OW_INLINE void ow_vstore_boolean(ow_boolean *to, ow_v_int32 a, int64_t n) { ow_vstore_uint8(to, (a != 0) & 1, n); }

#define OW_DEFINE_NARROW_INTEGER(type, narrow) \
  OW_INLINE ow_v_int64 ow_vload_##type##_x64(const ow_##type *from, int64_t n) { \
    return ow_vint64_x32_of_int32(ow_vload_##type(from, ow_min_int64(n, OW_LANES_int64))).low; \
  } \
  OW_INLINE void ow_vstore_##type##_x64(ow_##type *to, ow_v_int64 a, int64_t n) { \
    ow_vstore_##type(to, narrow((ow_v_int64_x32){a, a}), ow_min_int64(n, OW_LANES_int64)); \
  }

#define OW_DEFINE_WHOLE(type, half, lane) \
  OW_INLINE ow_v_##lane##_x32 ow_vload_##type##_x32(const ow_##type *from, int64_t n) { \
    const int64_t rest = n - OW_LANES_int64; \
    return (ow_v_##lane##_x32){ow_vload_##half(from, n), rest > 0 ? ow_vload_##half(from + OW_LANES_int64, rest) : (ow_v_##lane){0}}; \
  } \
  OW_INLINE void ow_vstore_##type##_x32(ow_##type *to, ow_v_##lane##_x32 a, int64_t n) { \
    ow_vstore_##half(to, a.low, n); \
    if (n > OW_LANES_int64) ow_vstore_##half(to + OW_LANES_int64, a.high, n - OW_LANES_int64); \
  }

OW_DEFINE_NARROW_INTEGER(boolean, ow_vtruths)
OW_DEFINE_NARROW_INTEGER(uint8, ow_vint32_of_int64_x32)
OW_DEFINE_NARROW_INTEGER(int8, ow_vint32_of_int64_x32)
OW_DEFINE_NARROW_INTEGER(int16, ow_vint32_of_int64_x32)
OW_DEFINE_NARROW_INTEGER(int32, ow_vint32_of_int64_x32)
OW_DEFINE_WHOLE(int32, int32_x64, int64)
OW_DEFINE_WHOLE(int64, int64_x64, int64)
OW_DEFINE_WHOLE(float64, float64, float64)

/* ---- Adds to the first n elements. A part of a vector is read in the pieces in which it is written, since a load that
 * spans several recent stores must wait for them all. */

#define OW_ADD_PIECE(type, bytes) \
  if (bytes < OW_VECTOR_BYTES && n & bytes / (int64_t)sizeof(type)) { \
    OW_VECTOR(type, bytes / sizeof(type)) sum, more; \
    memcpy(&sum, to + done, bytes); \
    memcpy(&more, terms + done, bytes); \
    sum += more; \
    memcpy(to + done, &sum, bytes); \
    done += bytes / (int64_t)sizeof(type); \
  }

#define OW_DEFINE_ADDITION(type) \
  OW_INLINE void ow_vadd_to_##type(ow_##type *to, ow_v_##type a, int64_t n) { \
    if (n >= OW_LANES_##type) return ow_vstore_##type(to, ow_vload_##type(to, n) + a, n); \
    ow_##type terms[OW_LANES_##type]; \
    memcpy(terms, &a, sizeof a); \
    int64_t done = 0; \
    OW_ADD_PIECE(ow_##type, 32) \
    OW_ADD_PIECE(ow_##type, 16) \
    if (sizeof *to < 8) OW_ADD_PIECE(ow_##type, 8) \
    if (n & 1) to[done] += terms[done]; \
  }

OW_DEFINE_ADDITION(float32)
OW_DEFINE_ADDITION(float64)

OW_INLINE void ow_vadd_to_float64_x32(ow_float64 *to, ow_v_float64_x32 a, int64_t n) {
  ow_vadd_to_float64(to, a.low, n);
  if (n > OW_LANES_float64) ow_vadd_to_float64(to + OW_LANES_float64, a.high, n - OW_LANES_float64);
}

/* ---- The moves of one register. `lane` is the type of its lanes, and `places` that of a vector of subscripts. */

#ifdef OW_MASKED_LOAD
#define OW_FILLS(type, lane) (sizeof(ow_##type) == sizeof(ow_##lane))
#else
#define OW_FILLS(type, lane) false
#define OW_MASKED_LOAD(from, mask) (mask)
#define OW_MASKED_STORE(to, a, mask) (void)0
#endif
#ifdef OW_NARROW_LOAD
#define OW_IS_NARROW(type, bits) (sizeof(ow_##type) < 4 && bits == 32)
#else
#define OW_IS_NARROW(type, bits) false
#define OW_NARROW_LOAD(from, mask) (ow_v_raw)(mask)
#endif
#ifdef OW_GATHER_32
#define OW_GATHERS(type, lane) OW_FILLS(type, lane)
#else
#define OW_GATHERS(type, lane) false
#define OW_GATHER_32(array, at, mask) (mask)
#define OW_GATHER_64(array, at, mask) (mask)
#endif

#define OW_WIDENED_32 ow_vint64_x32_of_int32
#define OW_WIDENED_64
#define OW_FAR_32(name) ow_vgather_each_##name
#define OW_FAR_64(name) ow_vgather_close_##name

#define OW_ADD_AT(type, at, term) (array[at] = ow_put_##type(ow_get_##type(array[at]) + (term)))
#define OW_STRIDED(l) (first[l * stride])
#define OW_STRIDED_OR_LAST(l) (first[ow_min_int64(l, n - 1) * stride])
/* Up to this stride, it is quicker to load whole vectors and pick lanes from them. */
#define OW_NEAR (OW_VECTOR_BYTES > 16 ? OW_VECTOR_BYTES / 8 : 0)

#define OW_DEFINE_SPARSE(name, type, lane, bits, places) \
  OW_APART ow_v_##lane ow_vgather_each_##name(const ow_##type *array, ow_v_##places at, ow_vmask_##lane mask) { \
    return OW_PER_LANE(ow_v_##lane, ow_##lane, mask[ow_l] ? ow_get_##type(array[ow_vlane_##places(at, ow_l)]) : 0); \
  } \
  OW_INLINE ow_v_##lane ow_vpicked_##name(const ow_##type *first, int64_t count, int64_t most, ow_vmask_##lane at) { \
    ow_v_##lane lanes = ow_vpermuted_##lane(ow_vload_##name(first, count), at); \
    _Pragma("GCC unroll 8") for (int64_t part = 1; part < most; part++) { \
      const int64_t done = part * OW_LANES_##lane; \
      if (done >= count) break; \
      const int64_t from = ow_min_int64(done, count - OW_LANES_##lane); /* a last part overlaps, to be whole */ \
      const ow_v_##lane more = ow_vpermuted_##lane(ow_vload_##name(first + from, OW_LANES_##lane), at - (ow_int##bits)from); \
      lanes = ow_vselect_##lane((ow_vmask_##lane)(at >= (ow_int##bits)done), more, lanes); \
    } \
    return lanes; \
  } \
  OW_INLINE ow_v_##lane ow_vgather_close_##name(const ow_##type *array, ow_vmask_##lane at, ow_vmask_##lane mask) { \
    const ow_vmask_##lane beyond = at - at[0]; \
    const ow_int##bits span = beyond[OW_LANES_##lane - 1]; \
    if (OW_NEAR && ow_within(span, OW_LANES_##lane) && !ow_vany(~mask | (beyond | (span - beyond)) >> (bits - 1))) \
      return ow_vpicked_##name(array + at[0], span + 1, 1, beyond); \
    if (OW_GATHERS(type, lane)) return (ow_v_##lane)OW_GATHER_##bits(array, at, mask); \
    return ow_vgather_each_##name(array, OW_WIDENED_##bits(at), mask); \
  } \
  OW_INLINE ow_v_##lane ow_vlook_up_##name(const ow_##type *array, int64_t extent, ow_vmask_##lane at, ow_vmask_##lane mask) { \
    if (!OW_NEAR || extent > 4 * OW_LANES_##lane || !ow_vany(mask)) return ow_vgather_close_##name(array, at, mask); \
    return (ow_v_##lane)((ow_vmask_##lane)ow_vpicked_##name(array, extent, 4, at) & mask); \
  } \
  OW_INLINE ow_v_##lane ow_vgather_##name(const ow_##type *array, ow_v_##places at, ow_vmask_##lane mask) { \
    return OW_FAR_##bits(name)(array, at, mask); \
  } \
  OW_INLINE ow_v_##lane ow_vload_near_##name(const ow_##type *first, int64_t stride, int64_t n) { \
    return ow_vpicked_##name(first, (n - 1) * stride + 1, OW_NEAR, ow_vcounting_##lane() * (ow_int##bits)stride); \
  } \
  OW_APART ow_v_##lane ow_vload_apart_##name(const ow_##type *array, int64_t at, int64_t stride, ow_vmask_##lane mask) { \
    if (!ow_vall(mask) && OW_GATHERS(type, lane) && ow_within(stride, 1 << 24)) \
      return (ow_v_##lane)OW_GATHER_##bits(OW_LOOSE(array, at), ow_vcounting_##lane() * (ow_int##bits)stride, mask); \
    if (!ow_vall(mask)) return ow_vgather_each_##name(array, ow_vramp_##places(at, stride), mask); \
    const ow_##type *const first = array + at; \
    if (stride == -1) return ow_vreversed_##lane(ow_vload_##name(first - (OW_LANES_##lane - 1), OW_LANES_##lane)); \
    if (0 < stride && stride <= OW_NEAR) return ow_vload_near_##name(first, stride, OW_LANES_##lane); \
    return (ow_v_##lane){OW_EACH_##bits(ow_get_##type OW_STRIDED)}; \
  } \
  OW_APART ow_v_##lane ow_vload_few_##name(const ow_##type *first, int64_t stride, int64_t n) { \
    return (ow_v_##lane)((ow_vmask_##lane)(ow_v_##lane){OW_EACH_##bits(ow_get_##type OW_STRIDED_OR_LAST)} & ow_vfirst_##lane(n)); \
  } \
  OW_INLINE ow_v_##lane ow_vload_every_##name(const ow_##type *array, int64_t at, int64_t stride, int64_t n) { \
    if (OW_LIKELY(stride == 1)) return ow_vload_##name(array + at, n); \
    if (stride == 0) return ow_vsplat_##lane(ow_get_##type(array[at])); \
    if (__builtin_constant_p(stride) && __builtin_constant_p(n) && 2 < stride && stride <= OW_NEAR) \
      return ow_vload_near_##name(array + at, stride, n); \
    if (stride != 2 && n < OW_LANES_##lane) return ow_vload_few_##name(array + at, stride, n); \
    if (stride != 2) return ow_vload_apart_##name(array, at, stride, ow_vfirst_##lane(n)); \
    if (n == OW_LANES_##lane) return ow_vevens_then_odds_##lane(ow_vload_##name(array + at, n), ow_vload_##name(array + at + n - 1, n)); \
    const int64_t beyond = 2 * n - 1 - OW_LANES_##lane; \
    const ow_v_##lane low = ow_vload_##name(array + at, 2 * n - 1); \
    return ow_vevens_##lane(low, beyond > 0 ? ow_vload_##name(array + at + OW_LANES_##lane, beyond) : low); \
  } \
  OW_INLINE ow_v_##lane ow_vload_where_##name(const ow_##type *array, int64_t at, int64_t stride, ow_vmask_##lane mask) { \
    if (OW_FILLS(type, lane) && OW_LIKELY(stride == 1)) { \
      ow_fetch_past(OW_LOOSE(array, at)); \
      return (ow_v_##lane)OW_MASKED_LOAD(OW_LOOSE(array, at), mask); \
    } \
    if (OW_IS_NARROW(type, bits) && OW_LIKELY(stride == 1)) { \
      const ow_v_raw elements = OW_NARROW_LOAD(OW_LOOSE(array, at), (ow_v_int32)mask); \
      return ow_vload_##name((const ow_##type *)&elements, OW_LANES_##lane); \
    } \
    if (ow_vall(mask)) return ow_vload_every_##name(array, at, stride, OW_LANES_##lane); \
    return ow_vload_apart_##name(array, at, stride, mask); \
  } \
  OW_INLINE void ow_vstore_woven_##name(ow_##type *first, int ways, const ow_v_##lane *parts, int64_t n, bool adds) { \
    _Pragma("GCC unroll 4") for (int64_t done = 0; done < ways * OW_LANES_##lane; done += OW_LANES_##lane) { \
      if (done >= n * ways) break; \
      const ow_vmask_##lane at = ow_vcounting_##lane() + (ow_int##bits)done; \
      ow_v_##lane lanes = ow_vpermuted_##lane(parts[0], at / ways); \
      _Pragma("GCC unroll 4") for (int way = 1; way < ways; way++) \
        lanes = ow_vselect_##lane((ow_vmask_##lane)(at % ways == way), ow_vpermuted_##lane(parts[way], at / ways), lanes); \
      ow_vstore_##name(first + done, adds ? ow_vload_##name(first + done, n * ways - done) + lanes : lanes, n * ways - done); \
    } \
  } \
  OW_APART void ow_vscatter_##name(ow_##type *array, ow_v_##places at, ow_v_##lane a, ow_vmask_##lane mask) { \
    OW_EACH_LANE(lane) if (mask[ow_l]) array[ow_vlane_##places(at, ow_l)] = ow_put_##type(a[ow_l]); \
  } \
  OW_APART void ow_vstore_apart_##name(ow_##type *array, int64_t at, int64_t stride, ow_v_##lane a, ow_vmask_##lane mask, bool adds) { \
    const bool is_whole = ow_vall(mask); \
    _Pragma("GCC unroll 16") OW_EACH_LANE(lane) { \
      ow_##type *const place = OW_LOOSE(array, at + ow_l * stride); \
      if (is_whole || mask[ow_l]) *place = ow_put_##type(adds ? ow_get_##type(*place) + a[ow_l] : a[ow_l]); \
    } \
  } \
  OW_INLINE void ow_vstore_where_##name(ow_##type *array, int64_t at, int64_t stride, ow_v_##lane a, ow_vmask_##lane mask) { \
    const ow_vmask_##lane evens = (ow_vcounting_##lane() & 1) - 1; \
    if (stride == 1 && (OW_VECTOR_BYTES < 64 || !OW_FILLS(type, lane)) && ow_vall(mask)) { \
      ow_vstore_##name(array + at, a, OW_LANES_##lane); \
    } else if (OW_FILLS(type, lane) && stride == 1) { \
      OW_MASKED_STORE(OW_LOOSE(array, at), a, mask); \
    } else if (OW_FILLS(type, lane) && stride == 2) { \
      OW_MASKED_STORE(OW_LOOSE(array, at), ow_vlow_twice_##lane(a), ow_vlow_twice_int##bits(mask) & evens); \
      OW_MASKED_STORE(OW_LOOSE(array, at + OW_LANES_##lane), ow_vhigh_twice_##lane(a), ow_vhigh_twice_int##bits(mask) & evens); \
    } else { \
      ow_vstore_apart_##name(array, at, stride, a, mask, false); \
    } \
    (void)evens; \
  } \
  OW_INLINE void ow_vstore_every_##name(ow_##type *array, int64_t at, int64_t stride, ow_v_##lane a, int64_t n) { \
    if (stride == 1) ow_vstore_##name(array + at, a, n); \
    else ow_vstore_where_##name(array, at, stride, a, ow_vfirst_##lane(n)); \
  } \
  OW_APART void ow_vscatter_add_each_##name(ow_##type *array, ow_v_##places at, ow_v_##lane a, ow_vmask_##lane mask) { \
    if (ow_vany(mask) && ow_vis_uniform_##places(at)) \
      OW_ADD_AT(type, ow_vlane_##places(at, 0), ow_vfold_add_##lane((ow_v_##lane)((ow_vmask_##lane)a & mask))); \
    else OW_EACH_LANE(lane) if (mask[ow_l]) OW_ADD_AT(type, ow_vlane_##places(at, ow_l), a[ow_l]); \
  } \
  OW_INLINE void ow_vscatter_add_##name(ow_##type *array, ow_v_##places at, ow_v_##lane a, ow_vmask_##lane mask) { \
    if (OW_UNLIKELY(!ow_vall(mask) || ow_vlane_##places(at, 0) == ow_vlane_##places(at, OW_LANES_##lane - 1))) \
      return ow_vscatter_add_each_##name(array, at, a, mask); \
    _Pragma("GCC unroll 16") OW_EACH_LANE(lane) OW_ADD_AT(type, ow_vlane_##places(at, ow_l), a[ow_l]); \
  } \
  OW_APART void ow_vadd_to_evens_##name(ow_##type *array, int64_t at, ow_v_##lane a, ow_vmask_##lane mask) { \
    const ow_vmask_##lane evens = (ow_vcounting_##lane() & 1) - 1; \
    const ow_vmask_##lane low = ow_vlow_twice_int##bits(mask) & evens, high = ow_vhigh_twice_int##bits(mask) & evens; \
    const ow_v_##lane first = ow_vload_where_##name(array, at, 1, low), second = ow_vload_where_##name(array, at + OW_LANES_##lane, 1, high); \
    ow_vstore_where_##name(array, at, 1, first + ow_vlow_twice_##lane(a), low); \
    ow_vstore_where_##name(array, at + OW_LANES_##lane, 1, second + ow_vhigh_twice_##lane(a), high); \
  } \
  OW_INLINE void ow_vadd_where_##name(ow_##type *array, int64_t at, int64_t stride, ow_v_##lane a, ow_vmask_##lane mask) { \
    if (stride == 1) ow_vstore_where_##name(array, at, 1, ow_vload_where_##name(array, at, 1, mask) + a, mask); \
    else if (OW_FILLS(type, lane) && stride == 2) ow_vadd_to_evens_##name(array, at, a, mask); \
    else if (stride) ow_vstore_apart_##name(array, at, stride, a, mask, true); \
    else ow_vscatter_add_each_##name(array, ow_vsplat_##places(at), a, mask); \
  }

OW_DEFINE_SPARSE(float16, float16, float32, 32, int64_x32)
OW_DEFINE_SPARSE(bfloat16, bfloat16, float32, 32, int64_x32)
OW_DEFINE_SPARSE(float32, float32, float32, 32, int64_x32)
OW_DEFINE_SPARSE(float64, float64, float64, 64, int64)

#define OW_DEFINE_NARROW_SPARSE(type) OW_DEFINE_SPARSE(type, type, int32, 32, int64_x32) OW_DEFINE_SPARSE(type##_x64, type, int64, 64, int64)

OW_DEFINE_NARROW_SPARSE(boolean)
OW_DEFINE_NARROW_SPARSE(uint8)
OW_DEFINE_NARROW_SPARSE(int8)
OW_DEFINE_NARROW_SPARSE(int16)
OW_DEFINE_NARROW_SPARSE(int32)
OW_DEFINE_SPARSE(int64_x64, int64, int64, 64, int64)

/* ---- The moves of two registers, as those of each. */

#define OW_LATER(at, stride) (at) + (stride) * OW_LANES_int64

#define OW_DEFINE_WIDE_SPARSE(type, half, lane) \
  OW_INLINE ow_v_##lane##_x32 ow_vgather_##type##_x32(const ow_##type *array, ow_v_int64_x32 at, ow_vmask_int32 mask) { \
    return (ow_v_##lane##_x32){ow_vgather_##half(array, at.low, ow_vlow_mask(mask)), ow_vgather_##half(array, at.high, ow_vhigh_mask(mask))}; \
  } \
  OW_INLINE ow_v_##lane##_x32 ow_vload_where_##type##_x32(const ow_##type *array, int64_t at, int64_t stride, ow_vmask_int32 mask) { \
    if (stride == 1 && ow_vall(mask)) return ow_vload_##type##_x32(array + at, OW_LANES_int32); \
    return (ow_v_##lane##_x32){ow_vload_where_##half(array, at, stride, ow_vlow_mask(mask)), \
                               ow_vload_where_##half(array, OW_LATER(at, stride), stride, ow_vhigh_mask(mask))}; \
  } \
  OW_INLINE ow_v_##lane##_x32 ow_vload_every_##type##_x32(const ow_##type *array, int64_t at, int64_t stride, int64_t n) { \
    if (OW_LIKELY(stride == 1)) return ow_vload_##type##_x32(array + at, n); \
    if (stride == 0) return ow_vsplat_##lane##_x32(ow_get_##type(array[at])); \
    return (ow_v_##lane##_x32){ow_vload_apart_##half(array, at, stride, ow_vfirst_int64(n)), \
                               ow_vload_apart_##half(array, OW_LATER(at, stride), stride, ow_vfirst_int64(n - OW_LANES_int64))}; \
  } \
  OW_INLINE void ow_vscatter_##type##_x32(ow_##type *array, ow_v_int64_x32 at, ow_v_##lane##_x32 a, ow_vmask_int32 mask) { \
    ow_vscatter_##half(array, at.low, a.low, ow_vlow_mask(mask)); \
    ow_vscatter_##half(array, at.high, a.high, ow_vhigh_mask(mask)); \
  } \
  OW_INLINE void ow_vscatter_add_##type##_x32(ow_##type *array, ow_v_int64_x32 at, ow_v_##lane##_x32 a, ow_vmask_int32 mask) { \
    ow_vscatter_add_##half(array, at.low, a.low, ow_vlow_mask(mask)); \
    ow_vscatter_add_##half(array, at.high, a.high, ow_vhigh_mask(mask)); \
  } \
  OW_INLINE void ow_vstore_where_##type##_x32(ow_##type *array, int64_t at, int64_t stride, ow_v_##lane##_x32 a, ow_vmask_int32 mask) { \
    ow_vstore_where_##half(array, at, stride, a.low, ow_vlow_mask(mask)); \
    ow_vstore_where_##half(array, OW_LATER(at, stride), stride, a.high, ow_vhigh_mask(mask)); \
  } \
  OW_INLINE void ow_vadd_where_##type##_x32(ow_##type *array, int64_t at, int64_t stride, ow_v_##lane##_x32 a, ow_vmask_int32 mask) { \
    ow_vadd_where_##half(array, at, stride, a.low, ow_vlow_mask(mask)); \
    ow_vadd_where_##half(array, OW_LATER(at, stride), stride, a.high, ow_vhigh_mask(mask)); \
  } \
  OW_INLINE void ow_vstore_every_##type##_x32(ow_##type *array, int64_t at, int64_t stride, ow_v_##lane##_x32 a, int64_t n) { \
    if (stride == 1) ow_vstore_##type##_x32(array + at, a, n); \
    else ow_vstore_where_##type##_x32(array, at, stride, a, ow_vfirst_int32(n)); \
  }

OW_DEFINE_WIDE_SPARSE(float64, float64, float64)
OW_DEFINE_WIDE_SPARSE(int32, int32_x64, int64)
OW_DEFINE_WIDE_SPARSE(int64, int64_x64, int64)

/* An index tensor is int32 or int64, as its caller likes. */
#define OW_INDEX_MOVE(move, width, array, ...) \
  ((array).wide ? move##_int64_##width((array).data, __VA_ARGS__) : move##_int32_##width((array).data, __VA_ARGS__))

/* A gather whose places lie within `extent`, and are given in two widths. Only those that it uses are worked out. */
#define OW_GATHER(type, array, extent, close, far, mask) \
  (OW_LIKELY((extent) <= INT32_MAX) ? ow_vgather_close_##type(array, close, mask) : ow_vgather_##type(array, far, mask))
/* The same where all `extent` elements exist, and so may be read. */
#define OW_LOOK_UP(type, array, extent, close, far, mask) \
  (OW_LIKELY((extent) <= INT32_MAX) ? ow_vlook_up_##type(array, extent, close, mask) : ow_vgather_##type(array, far, mask))
