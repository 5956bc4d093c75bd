/* Checks of the tensors that a caller passes, and memory that kernels need beside them. */
#pragma once
#include <sys/mman.h>

#include "vector.h"

const char *const ow_dtype_names[] = {"bool",    "uint8",    "int8",    "int16",   "int32",     "int64",
                                      "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};

int64_t ow_item_size(ow_dtype dtype) {
  static const int8_t sizes[] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return sizes[dtype];
}

static ow_dtype dtype_named(const char *text) {
  ow_dtype dtype = OW_BOOL;
  while (dtype < OW_COMPLEX128 && !ow_same_text(ow_dtype_names[dtype], text)) dtype++;
  return dtype;
}

int ow_choose_dtype(ow_context *ow_call_, const char *name, const char *text, unsigned dtypes, ow_dtype *dtype) {
  if (!text[0]) return OW_OK;
  *dtype = dtype_named(text);
  OW_CHECK(dtypes & OW_TYPES(*dtype) && ow_same_text(ow_dtype_names[*dtype], text), OW_TYPE_ERROR, "%s cannot be %s", name, text);
  return OW_OK;
}

static void make_dense(ow_descriptor *tensor) {
  int64_t stride = 1;
  for (int axis = (int)ow_min_int64(tensor->rank, OW_MAX_RANK) - 1; axis >= 0; stride *= tensor->shape[axis--])
    tensor->strides[axis] = stride;
  tensor->strided = false;
}

ow_descriptor *ow_describe(ow_descriptor *descriptor, const ow_tensor *tensor) {
  if (!tensor) return NULL;
  /* Field by field, since zeroing the whole would show in the time of a small call. */
  descriptor->data = tensor->data;
  descriptor->dtype = tensor->dtype;
  descriptor->rank = tensor->rank;
  descriptor->device = (ow_device){OW_CPU, 0};
  descriptor->items = NULL;
  descriptor->unwanted = false;
  memcpy(descriptor->shape, tensor->shape, sizeof tensor->shape);
  make_dense(descriptor);
  return descriptor;
}

void ow_publish(ow_tensor *tensor, const ow_descriptor *descriptor) {
  if (!tensor) return;
  tensor->dtype = descriptor->dtype;
  tensor->rank = descriptor->rank;
  memcpy(tensor->shape, descriptor->shape, sizeof tensor->shape);
}

ow_tensor *ow_tensor_of(ow_tensor *tensor, const ow_descriptor *descriptor) {
  if (!descriptor) return NULL;
  ow_publish(tensor, descriptor);
  tensor->data = descriptor->data;
  return tensor;
}

int ow_check_tensor(ow_context *ow_call_, const char *name, const ow_descriptor *tensor, unsigned dtypes, int64_t *size) {
  OW_CHECK(ow_rank(tensor) >= 0, OW_TYPE_ERROR, "%s is required", name);
  OW_CHECK(tensor->rank <= OW_MAX_RANK, OW_VALUE_ERROR, "%s has %d dimensions; the limit is %d", name, tensor->rank, OW_MAX_RANK);
  OW_CHECK((unsigned)tensor->dtype <= OW_COMPLEX128, OW_TYPE_ERROR, "%s has no valid dtype", name);
  OW_CHECK(dtypes & OW_TYPES(tensor->dtype), OW_TYPE_ERROR, "%s cannot have dtype %s", name, ow_dtype_names[tensor->dtype]);
  /* As in NumPy, even an empty array's other axes must multiply without overflow. Kernels rely on it. */
  bool over = false;
  int64_t bytes = ow_item_size(tensor->dtype);
  *size = 1;
  for (int axis = 0; axis < tensor->rank; axis++) {
    OW_CHECK(tensor->shape[axis] >= 0, OW_VALUE_ERROR, "%s cannot have shape %s", name, ow_spell_shape(ow_shape(tensor)).text);
    bytes = ow_exact_mul(&over, bytes, ow_max_int64(tensor->shape[axis], 1));
    *size *= tensor->shape[axis];
  }
  OW_CHECK(!over, OW_NO_MEMORY, "%s is too large, with shape %s", name, ow_spell_shape(ow_shape(tensor)).text);
  return OW_OK;
}

int ow_check_strided(ow_context *ow_call_, const char *name, const ow_descriptor *tensor, int64_t size) {
  if (size == 0) return OW_OK;
  const int64_t alignment = ow_item_size(tensor->dtype) / (tensor->dtype >= OW_COMPLEX64 ? 2 : 1);
  const ow_device_type device = ow_call_->memory ? ow_call_->memory->type : OW_CPU;
  OW_CHECK(tensor->device.type == device, OW_VALUE_ERROR, "%s is not on the %s", name, device == OW_CPU ? "CPU" : "GPU");
  for (int64_t axis = tensor->rank - 1, stride = 1; axis >= 0 && !tensor->strided; stride *= tensor->shape[axis--])
    OW_CHECK(tensor->shape[axis] == 1 || tensor->strides[axis] == stride, OW_VALUE_ERROR, "%s is not dense", name);
  OW_CHECK(tensor->data, OW_VALUE_ERROR, "%s has no data", name);
  OW_CHECK(!((uintptr_t)tensor->data & (uintptr_t)(alignment - 1)), OW_MISALIGNED, "the data of %s is not aligned", name);
  return OW_OK;
}

int ow_check_data(ow_context *ow_call_, const char *name, const ow_descriptor *tensor, int64_t size) {
  OW_CHECK(size == 0 || !tensor->strided, OW_VALUE_ERROR, "%s is not dense", name);
  return ow_check_strided(ow_call_, name, tensor, size);
}

int ow_check_output(ow_context *ow_call_, const char *name, ow_descriptor *output, bool describing, const char *dtype,
                     ow_ints shape, int64_t *size) {
  if (shape.length < 0) {
    if (describing && output) output->rank = -1;
    return OW_OK;
  }
  OW_CHECK(output, OW_TYPE_ERROR, "%s is required", name);
  OW_CHECK(shape.length <= OW_MAX_RANK, OW_VALUE_ERROR, "%s may have at most %d dimensions", name, OW_MAX_RANK);
  if (describing) {
    output->dtype = dtype_named(dtype);
    output->rank = (int32_t)shape.length;
    for (int axis = 0; axis < shape.length; axis++) output->shape[axis] = shape.items[axis];
    make_dense(output);
  }
  OW_TRY(ow_check_tensor(ow_call_, name, output, ~0u, size));
  const char *given = ow_dtype_names[output->dtype];
  OW_CHECK(given == dtype || ow_same_text(given, dtype), OW_TYPE_ERROR, "%s must have dtype %s, got %s", name, dtype, given);
  bool same = output->rank == shape.length;
  for (int axis = 0; same && axis < shape.length; axis++) same = output->shape[axis] == shape.items[axis];
  OW_CHECK(same, OW_VALUE_ERROR, "%s must have shape %s, got %s", name, ow_spell_shape(shape).text,
           ow_spell_shape(ow_shape(output)).text);
  return describing ? OW_OK : ow_check_data(ow_call_, name, output, *size);
}

static int zero_part(const void *data, const ow_span *bytes) {
  memset((char *)data + bytes->first, 0, (size_t)bytes->count);
  return OW_OK;
}

void ow_zero(void *data, int64_t first, int64_t count, int64_t item_size) {
  if (count <= 0) return;
  const ow_loop bytes = {count * item_size, 4096};
  ow_parallel(zero_part, (char *)data + first * item_size, 1, &bytes, (double)bytes.extent / 32);
}

typedef struct { char *to; const char *from; } transfer;

static int copy_part(const void *context, const ow_span *bytes) {
  const transfer *ends = context;
  memcpy(ends->to + bytes->first, ends->from + bytes->first, (size_t)bytes->count);
  return OW_OK;
}

static void copy_bytes(ow_context *call, void *to, const void *from, int64_t bytes) {
  if (call->memory) call->memory->copy(call, to, from, bytes);
  else if (bytes > 0) ow_parallel(copy_part, &(transfer){to, from}, 1, &(ow_loop){bytes, 4096}, (double)bytes / 16);
}

static void zero_bytes(ow_context *call, void *data, int64_t bytes) {
  if (call->memory) call->memory->zero(call, data, bytes);
  else ow_zero(data, 0, bytes, 1);
}

/* A large array asks for huge pages, as NumPy's do. Or faults would take longer than most kernels. calloc may clear a heap
 * that has just grown before we can ask, so it gets only the sizes that it always maps afresh. */
static void *zeroed_memory(size_t bytes) {
#ifdef MADV_HUGEPAGE
  const size_t huge_page = 2 << 20, whole = bytes + -bytes % huge_page;
  if (bytes >= 2 * huge_page) {
    const bool is_fresh = bytes >= 16 * huge_page;
    char *const data = is_fresh ? calloc(1, bytes) : aligned_alloc(huge_page, whole);
    if (!data) return NULL;
    const size_t skipped = -(uintptr_t)data % 4096;
    madvise(data + skipped, (is_fresh ? bytes : whole) - skipped, MADV_HUGEPAGE);
    return is_fresh ? data : memset(data, 0, bytes);
  }
#endif
  return calloc(1, bytes);
}

void *ow_allocate(ow_context *call, int64_t count, size_t item_size) {
  size_t bytes;
  if (__builtin_mul_overflow((size_t)ow_max_int64(count, 1), item_size, &bytes)) return NULL;
  return call->allocator ? call->allocator->allocate(call->allocator->state, bytes, call->stream) : zeroed_memory(bytes);
}

void ow_release(const ow_block *block) {
  const ow_allocator *allocator = block->data ? block->call->allocator : NULL;
  if (allocator) allocator->release(allocator->state, block->data, block->call->stream);
  else free(block->data);
}

void *ow_allocate_data(ow_context *call, int64_t count, size_t item_size) {
  return (call->memory ? call->memory->allocate : ow_allocate)(call, count, item_size);
}

void ow_release_data(const ow_block *block) {
  if (block->data && block->call->memory) block->call->memory->release(block->call, block->data);
  else ow_release(block);
}

int ow_journal_grow(ow_journal *journal, int64_t at) {
  ow_context *const call = journal->notes.call;
  ow_note *notes = ow_allocate(call, 2 * at + 256, sizeof *notes);
  if (!notes) return ow_no_memory(call);
  if (journal->room) memcpy(notes, journal->notes.data, (size_t)journal->room * sizeof *notes);
  ow_release(&journal->notes);
  *journal = (ow_journal){{call, notes}, 2 * at + 256};
  return OW_OK;
}

void ow_journal_rewind(ow_journal *journal, int64_t from, int64_t to) {
  const ow_note *notes = journal->notes.data;
  while (from-- > to)
    if (notes[from].size == sizeof(float)) memcpy(notes[from].place, notes[from].value, sizeof(float));
    else memcpy(notes[from].place, notes[from].value, notes[from].size);
}

static int64_t size_of(const ow_descriptor *tensor) {
  int64_t size = 1;
  for (int axis = 0; axis < tensor->rank; axis++) size *= tensor->shape[axis];
  return size;
}

static int64_t bytes_of(const ow_descriptor *tensor) { return size_of(tensor) * ow_item_size(tensor->dtype); }

typedef struct { uint16_t *halves; float *floats; bool is_float16, widens; } conversion;

static int convert_part(const void *context, const ow_span *part) {
  const conversion job = *(const conversion *)context;
  for (int64_t at = part->first, left = part->count; left > 0; at += OW_LANES_float32, left -= OW_LANES_float32) {
    if (job.widens) ow_vstore_float32(job.floats + at, job.is_float16 ? ow_vload_float16(job.halves + at, left) : ow_vload_bfloat16(job.halves + at, left), left);
    else if (job.is_float16) ow_vstore_float16(job.halves + at, ow_vload_float32(job.floats + at, left), left);
    else ow_vstore_bfloat16(job.halves + at, ow_vload_float32(job.floats + at, left), left);
  }
  return OW_OK;
}

static void convert(const ow_descriptor *narrow, const ow_descriptor *wide, bool widens) {
  const conversion job = {narrow->data, wide->data, narrow->dtype == OW_FLOAT16, widens};
  ow_parallel(convert_part, &job, 1, &(ow_loop){size_of(narrow), 64}, (double)size_of(narrow) / 2);
}

int ow_widen(ow_context *call, const ow_descriptor *tensor, ow_dtype narrow, bool copy, ow_descriptor *wide) {
  *wide = *tensor;
  if (tensor->dtype != narrow) return OW_OK;
  ow_context *const ow_call_ = call;
  OW_ASIDE(dense);
  if (tensor->strided) OW_TRY(ow_set_aside(&dense, &tensor));
  make_dense(wide);
  const int64_t size = size_of(tensor);
  wide->data = ow_allocate_data(call, size, sizeof(float));
  if (!wide->data) return ow_no_memory(call);
  wide->dtype = OW_FLOAT32;
  if (copy && call->memory) call->memory->convert(call, wide, tensor, size);
  else if (copy) convert(tensor, wide, true);
  return OW_OK;
}

void ow_narrow(ow_context *call, const ow_descriptor *tensor, ow_descriptor *wide, bool copy) {
  if (wide->dtype != OW_FLOAT32 || tensor->dtype == OW_FLOAT32) return;
  if (copy && call->memory) call->memory->convert(call, tensor, wide, size_of(tensor));
  else if (copy) convert(tensor, wide, false);
  ow_release_data(&(ow_block){call, wide->data});
}
