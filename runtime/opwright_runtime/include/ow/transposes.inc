/* Copies between `n` rows of `count` elements, `stride` apart, and the first n lanes of `count` vectors, `pitch` apart. */

#define OW_ZIP_LOW_32(lane) lane / 2 + lane % 2 * OW_LANES_int32
#define OW_ZIP_LOW_64(lane) lane / 2 + lane % 2 * OW_LANES_int64
#define OW_ZIP_HIGH_32(lane) OW_ZIP_LOW_32(lane) + OW_LANES_int32 / 2
#define OW_ZIP_HIGH_64(lane) OW_ZIP_LOW_64(lane) + OW_LANES_int64 / 2
#define OW_UNROLLED _Pragma("GCC unroll 16")

/* A square is transposed by shuffling its two halves together perfectly, once for each bit of its side. */
#define OW_DEFINE_TRANSPOSE(lane, bits) \
  OW_INLINE void ow_vtranspose_##lane(ow_v_##lane *square) { \
    enum { SIDE = OW_LANES_##lane }; \
    OW_UNROLLED for (int bit = 1; bit < SIDE; bit *= 2) { \
      ow_v_##lane mixed[SIDE]; \
      OW_UNROLLED for (int row = 0; row < SIDE / 2; row++) { \
        mixed[2 * row] = OW_SHUFFLE(ow_vmask_##lane, square[row], square[row + SIDE / 2], OW_EACH_##bits(OW_ZIP_LOW_##bits)); \
        mixed[2 * row + 1] = OW_SHUFFLE(ow_vmask_##lane, square[row], square[row + SIDE / 2], OW_EACH_##bits(OW_ZIP_HIGH_##bits)); \
      } \
      OW_UNROLLED for (int row = 0; row < SIDE; row++) square[row] = mixed[row]; \
    } \
  }

/* The hardware does not follow so many rows. The next stretch of one lies that many `bytes` on, or back. */
OW_INLINE void ow_fetch_around(const void *place, int64_t bytes) {
  __builtin_prefetch((const void *)((uintptr_t)place + (uintptr_t)bytes), 0, 2);
  __builtin_prefetch((const void *)((uintptr_t)place - (uintptr_t)bytes), 0, 2);
}

/* A few columns, or those of a few rows, go one vector at a time. */
#define OW_FILLS_A_SQUARE(lane) (ow_min_int64(n, count - at) > (OW_VECTOR_BYTES > 16 ? OW_LANES_##lane / 4 : OW_LANES_##lane - 1))

/* A square of the whole `width` has code of its own. */
#define OW_EACH_SQUARE(lane, move, ...) \
  for (; OW_FILLS_A_SQUARE(lane); at += OW_LANES_##lane) \
    if (count - at >= OW_LANES_##lane) move(OW_UNROLLED, OW_LANES_##lane, __VA_ARGS__) \
    else move(, (count - at), __VA_ARGS__)

#define OW_READ_SQUARE(unrolled, width, type, lane) { \
    ow_v_##lane square[OW_LANES_##lane]; \
    unrolled OW_EACH_LANE(lane) square[ow_l] = ow_vload_##type(rows + ow_min_int64(ow_l, n - 1) * stride + at, width); \
    for (int row = 0; row < n && width == OW_LANES_##lane; row++) ow_fetch_around(rows + row * stride + at, count * (int64_t)sizeof *rows); \
    ow_vtranspose_##lane(square); \
    unrolled for (int column = 0; column < width; column++) ow_vstore_##lane(columns + (at + column) * pitch, square[column], n); \
  }

#define OW_PUT_SQUARE(unrolled, width, type, lane) { \
    ow_v_##lane square[OW_LANES_##lane]; \
    unrolled OW_EACH_LANE(lane) square[ow_l] = ow_vload_##lane(columns + (at + ow_min_int64(ow_l, width - 1)) * pitch, n); \
    ow_vtranspose_##lane(square); \
    if (adds) { unrolled OW_EACH_LANE(lane) if (ow_l < n) square[ow_l] += ow_vload_##type(rows + ow_l * stride + at, width); } \
    unrolled OW_EACH_LANE(lane) if (ow_l < n) ow_vstore_##type(rows + ow_l * stride + at, square[ow_l], width); \
  }

/* Rows of two, three or four that lie end to end need only a few shuffles. */
#define OW_IF_NARROW(lane, move, ...) \
  if (OW_NEAR && stride == count && n == OW_LANES_##lane) switch (count) { \
    case 2: move(2, __VA_ARGS__) return; \
    case 3: move(3, __VA_ARGS__) return; \
    case 4: move(4, __VA_ARGS__) return; \
  }

#define OW_READ_NARROW(ways, type, lane) \
  OW_UNROLLED for (int way = 0; way < ways; way++) \
    ow_vstore_##lane(columns + way * pitch, ow_vload_near_##type(rows + way, ways, OW_LANES_##lane), OW_LANES_##lane);

#define OW_PUT_NARROW(ways, type, lane) { \
    ow_v_##lane parts[ways]; \
    OW_UNROLLED for (int way = 0; way < ways; way++) parts[way] = ow_vload_##lane(columns + way * pitch, OW_LANES_##lane); \
    ow_vstore_woven_##type(rows, ways, parts, OW_LANES_##lane, adds); \
  }

#define OW_DEFINE_ROWS(type, lane) \
  OW_APART void ow_vread_rows_##type(const ow_##type *rows, ow_##lane *columns, int64_t stride, int64_t pitch, int64_t n, int64_t count) { \
    OW_IF_NARROW(lane, OW_READ_NARROW, type, lane) \
    int64_t at = 0; \
    OW_EACH_SQUARE(lane, OW_READ_SQUARE, type, lane) \
    for (; at < count; at++) ow_vstore_##lane(columns + at * pitch, ow_vload_apart_##type(rows, at, stride, ow_vfirst_##lane(n)), n); \
  } \
  OW_APART void ow_vput_rows_##type(ow_##type *rows, const ow_##lane *columns, int64_t stride, int64_t pitch, int64_t n, int64_t count, \
                                    bool adds) { \
    OW_IF_NARROW(lane, OW_PUT_NARROW, type, lane) \
    int64_t at = 0; \
    OW_EACH_SQUARE(lane, OW_PUT_SQUARE, type, lane) \
    for (; at < count; at++) ow_vstore_apart_##type(rows, at, stride, ow_vload_##lane(columns + at * pitch, n), ow_vfirst_##lane(n), adds); \
  }

OW_DEFINE_TRANSPOSE(float32, 32)
OW_DEFINE_TRANSPOSE(float64, 64)
OW_DEFINE_ROWS(float16, float32)
OW_DEFINE_ROWS(bfloat16, float32)
OW_DEFINE_ROWS(float32, float32)
OW_DEFINE_ROWS(float64, float64)
