/* Integers in lanes of 8 and 16 bits. A move's name ends in the stored type and the lanes' width. */

enum { OW_LANES_uint8 = OW_VECTOR_BYTES, OW_LANES_int16 = OW_VECTOR_BYTES / 2 };

typedef OW_VECTOR(uint8_t, OW_LANES_uint8) ow_v_uint8;
typedef OW_VECTOR(int16_t, OW_LANES_int16) ow_v_int16;
typedef OW_VECTOR(uint8_t, OW_LANES_int16) ow_v_uint8_x16;
typedef ow_v_uint8 ow_vmask_uint8;
typedef ow_v_int16 ow_vmask_int16;

#ifdef OW_X86
#define OW_EXTREME(name, suffix, type, a, b, test) (ow_v_##type)OW_X86(name##_##suffix)((ow_v_raw)a, (ow_v_raw)b)
#else
#define OW_EXTREME(name, suffix, type, a, b, test) ow_vselect_##type((ow_vmask_##type)(test), a, b)
#endif

/* A divisor is a positive constant. */
#define OW_DEFINE_PACKED(type, bits, suffix) \
  OW_DEFINE_MOVES(ow_vload_##type##_x##bits, ow_vstore_##type##_x##bits, ow_##type, ow_v_##type) \
  OW_DEFINE_BITS(type) \
  OW_INLINE ow_v_##type ow_vsplat_##type(int64_t value) { return (ow_v_##type){0} + (ow_##type)value; } \
  OW_INLINE ow_vmask_##type ow_vtruth_##type(bool value) { return ow_vsplat_##type(-(int64_t)value); } \
  OW_INLINE ow_vmask_##type ow_vholds_##type(ow_vmask_##type mask) { return mask; } \
  OW_INLINE ow_v_##type ow_vselect_##type(ow_vmask_##type mask, ow_v_##type a, ow_v_##type b) { return (a & mask) | (b & ~mask); } \
  OW_INLINE ow_v_##type ow_vmax_##type(ow_v_##type a, ow_v_##type b) { return OW_EXTREME(max, suffix, type, a, b, a > b); } \
  OW_INLINE ow_v_##type ow_vmin_##type(ow_v_##type a, ow_v_##type b) { return OW_EXTREME(min, suffix, type, a, b, a < b); } \
  OW_INLINE ow_v_##type ow_vfloordiv_##type(ow_v_##type a, ow_v_##type b) { \
    const ow_v_##type sign = bits == 16 ? a >> (bits - 1) : (ow_v_##type){0}; \
    return b[0] & (b[0] - 1) ? (a ^ sign) / b[0] ^ sign : a >> __builtin_ctz((unsigned)b[0]); \
  } \
  OW_INLINE ow_v_##type ow_vmod_##type(ow_v_##type a, ow_v_##type b) { return a - ow_vfloordiv_##type(a, b) * b; }

OW_DEFINE_PACKED(uint8, 8, epu8)
OW_DEFINE_PACKED(int16, 16, epi16)

OW_INLINE ow_v_uint8 ow_vabs_uint8(ow_v_uint8 a) { return a; }
OW_INLINE ow_v_int16 ow_vabs_int16(ow_v_int16 a) { return ow_vmax_int16(a, -a); }

/* ---- Bytes in 16-bit lanes */

OW_DEFINE_MOVES(ow_load_half_of_bytes, ow_store_half_of_bytes, uint8_t, ow_v_uint8_x16)

OW_INLINE ow_v_int16 ow_vload_uint8_x16(const ow_uint8 *from, int64_t n) {
#if OW_VECTOR_BYTES > 16
  return (ow_v_int16)OW_X86(cvtepu8_epi16)(OW_HALVES(ow_load_half_of_bytes(from, n)));
#else
  return __builtin_convertvector(ow_load_half_of_bytes(from, n), ow_v_int16);
#endif
}

OW_INLINE void ow_vstore_uint8_x16(ow_uint8 *to, ow_v_int16 a, int64_t n) {
  ow_store_half_of_bytes(to, __builtin_convertvector(a, ow_v_uint8_x16), n);
}

OW_INLINE ow_v_int16 ow_vload_int8_x16(const ow_int8 *from, int64_t n) { return (ow_vload_uint8_x16((const ow_uint8 *)from, n) ^ 128) - 128; }
OW_INLINE void ow_vstore_int8_x16(ow_int8 *to, ow_v_int16 a, int64_t n) { ow_vstore_uint8_x16((ow_uint8 *)to, a, n); }

/* ---- Truths */

#define OW_DEFINE_PACKED_TRUTHS(type, bits) \
  OW_INLINE ow_v_##type ow_vload_boolean_x##bits(const ow_boolean *from, int64_t n) { \
    return (ow_v_##type)(ow_vload_uint8_x##bits(from, n) != 0) & 1; \
  } \
  OW_INLINE void ow_vstore_boolean_x##bits(ow_boolean *to, ow_v_##type a, int64_t n) { ow_vstore_uint8_x##bits(to, (ow_v_##type)(a != 0) & 1, n); }

OW_DEFINE_PACKED_TRUTHS(uint8, 8)
OW_DEFINE_PACKED_TRUTHS(int16, 16)
