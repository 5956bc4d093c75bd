/* What generated code calls: failures, scratch memory, threads, and the choice of instruction set. */
#ifndef OW_KERNEL_H
#define OW_KERNEL_H

#include <stdlib.h>

#include "element.h"

/* ---- What a kernel is called with */

typedef enum { OW_CPU, OW_CUDA } ow_device_type;
typedef struct { ow_device_type type; int32_t index; } ow_device;

/* An array on a device, with strides in elements. It must be dense and row-major, unless it is `strided`, which only an
 * input that the kernel reads in pieces may be. An output that is `unwanted` may be left holding anything. */
typedef struct {
  void *data;
  ow_dtype dtype;
  int32_t rank;
  int64_t shape[OW_MAX_RANK], strides[OW_MAX_RANK];
  ow_device device;
  const ow_tensors *items; /* only of a list's `flat` */
  bool strided, unwanted;
} ow_descriptor;

typedef struct ow_context ow_context;

/* How a launcher reaches the elements of tensors that are not in the CPU's memory. A failure is left in the call. */
typedef struct {
  ow_device_type type;
  void *(*allocate)(ow_context *call, int64_t count, size_t item_size);
  void (*release)(ow_context *call, void *data);
  void (*zero)(ow_context *call, void *data, int64_t bytes);
  void (*copy)(ow_context *call, void *to, const void *from, int64_t bytes);
  void (*convert)(ow_context *call, const ow_descriptor *to, const ow_descriptor *from, int64_t count);
} ow_memory;

/* One call. Any of its threads may ask the `allocator` for scratch memory, which must come zeroed. `results` is for
 * the outputs whose size depends on data. NULL means calloc. The CPU has no streams, and only passes one on.
 * Without `memory`, the tensors are the CPU's. */
struct ow_context {
  const char *name;
  ow_error *error;
  const ow_allocator *allocator, *results;
  void *stream;
  int failed;
  const ow_memory *memory;
};

/* Between the public ow_tensor and a descriptor. NULL stays NULL. ow_publish copies the dtype and the shape. */
ow_descriptor *ow_describe(ow_descriptor *descriptor, const ow_tensor *tensor);
ow_tensor *ow_tensor_of(ow_tensor *tensor, const ow_descriptor *descriptor);
void ow_publish(ow_tensor *tensor, const ow_descriptor *descriptor);

/* ---- Failures. The first one of a call keeps its message. */

__attribute__((cold, format(printf, 3, 4))) int ow_fail(ow_context *call, ow_code code, const char *format, ...);
__attribute__((cold)) int ow_overflow(ow_context *call);
__attribute__((cold)) int ow_no_memory(ow_context *call);

/* Values spelled as Python spells them, for a message's "%s". */
typedef struct { char text[160]; } ow_words;
ow_words ow_spell_float(double value, bool single);
ow_words ow_spell_ints(ow_ints list);
ow_words ow_spell_floats(ow_floats list);
ow_words ow_spell_shape(ow_ints shape);

#define OW_TRY(expression) do { const int ow_code_ = (expression); if (OW_UNLIKELY(ow_code_)) return ow_code_; } while (0)
#define OW_CHECK(condition, ...) do { if (OW_UNLIKELY(!(condition))) return ow_fail(ow_call_, __VA_ARGS__); } while (0)
#define OW_CHECK_FITS(arithmetic) do { if (OW_UNLIKELY(!OW_FITS(arithmetic))) return ow_overflow(ow_call_); } while (0)

/* ---- Interruption. Python's main thread runs its signal handlers ten times a second, and one that raises stops the call. */

extern const ow_error *ow_stopped_call __attribute__((visibility("hidden"))); /* atomic; the call is known by its error */

/* `listener` runs the handlers on `thread`, and returns whether one raised. ow_listen calls it when that is due. */
void ow_set_listener(int (*listener)(void), unsigned long thread);
void ow_listen(void);
bool ow_attend(const ow_context *call); /* not `cold`, or gcc would take all that follows a certain poll for cold too */
__attribute__((cold)) int ow_acknowledge(int code);

/* A function attends once for each OW_PATIENCE iterations of its loops. `work` counts those up to the next poll. */
#define OW_PATIENCE (UINT64_C(1) << 18)
#define OW_POLLS uint64_t ow_patience OW_UNUSED = OW_PATIENCE
#define OW_POLL(work) do { \
    if (OW_UNLIKELY(__builtin_sub_overflow(ow_patience, (uint64_t)(work), &ow_patience))) { \
      ow_patience = OW_PATIENCE; \
      if (ow_attend(ow_call_)) return OW_INTERRUPTED; \
    } \
  } while (0)

/* What a call from Python returns. A handler may have raised though the kernel never noticed. */
OW_INLINE int ow_outcome(int code) {
  return OW_UNLIKELY(__atomic_load_n(&ow_stopped_call, __ATOMIC_RELAXED)) ? ow_acknowledge(code) : code;
}

/* ---- Arguments */

#define OW_TYPES(dtype) (1u << (dtype))

extern const char *const ow_dtype_names[];
int64_t ow_item_size(ow_dtype dtype);

/* Sets `dtype` to the one of `dtypes` that a DataType attribute names, unless that is undefined. */
int ow_choose_dtype(ow_context *call, const char *name, const char *text, unsigned dtypes, ow_dtype *dtype);

/* Refuses a tensor that is absent, not of one of the `dtypes`, or not a possible array. Gives its size. */
int ow_check_tensor(ow_context *call, const char *name, const ow_descriptor *tensor, unsigned dtypes, int64_t *size);
int ow_check_data(ow_context *call, const char *name, const ow_descriptor *tensor, int64_t size);
/* The same as ow_check_data, for an input that may be `strided`. */
int ow_check_strided(ow_context *call, const char *name, const ow_descriptor *tensor, int64_t size);

/* Gives `output` the `wanted` dtype and shape if `describing`, and otherwise refuses one that lacks them. */
int ow_check_output(ow_context *call, const char *name, ow_descriptor *output, bool describing, const char *dtype,
                     ow_ints shape, int64_t *size);

OW_INLINE int64_t ow_rank(const ow_descriptor *tensor) { return tensor ? tensor->rank : -1; }
OW_INLINE ow_ints ow_shape(const ow_descriptor *tensor) { return (ow_ints){tensor->shape, tensor->rank}; }
OW_INLINE ow_index ow_index_of(const ow_descriptor *tensor) { return (ow_index){tensor->data, tensor->dtype == OW_INT64}; }

/* How Python passes an argument. A tensor has `strides` if it is not dense. */
typedef struct { int64_t integer; double real; const void *items; int64_t length; const int64_t *strides; bool unwanted; } ow_slot;

/* Gives a descriptor what its slot says beyond an ow_tensor. */
OW_INLINE ow_descriptor *ow_slot_details(ow_descriptor *tensor, const ow_slot *slots, int place) {
  if (slots && slots[place].unwanted) tensor->unwanted = true;
  if (OW_UNLIKELY(slots && slots[place].strides)) {
    memcpy(tensor->strides, slots[place].strides, sizeof tensor->strides);
    tensor->strided = true;
  }
  return tensor;
}

OW_INLINE ow_tensor *ow_slot_tensor(ow_tensor *tensor, const ow_slot *slot, void *data) {
  tensor->data = data;
  tensor->dtype = (ow_dtype)slot->integer;
  tensor->rank = (int32_t)slot->length;
  for (int axis = 0; axis < slot->length && axis < OW_MAX_RANK; axis++)
    tensor->shape[axis] = ((const int64_t *)slot->items)[axis];
  return tensor;
}

ow_error *ow_thread_error(void);
const char *ow_last_error(void);

/* ---- Memory */

/* Zeroed memory from the call's allocator, or NULL. */
__attribute__((malloc)) void *ow_allocate(ow_context *call, int64_t count, size_t item_size);

typedef struct { ow_context *call; void *data; } ow_block;
void ow_release(const ow_block *block);

/* The same two, for memory on the device of the call's tensors. */
void *ow_allocate_data(ow_context *call, int64_t count, size_t item_size);
void ow_release_data(const ow_block *block);

/* A small array lies on the stack, but for AddressSanitizer, which would not see its end there. */
#if defined(__SANITIZE_ADDRESS__)
enum { OW_STACK_BYTES = 0, OW_ALIGNMENT = 1 };
#else
enum { OW_STACK_BYTES = 4096, OW_ALIGNMENT = 64 };
#endif

/* Zeroed memory that starts a cache line: `room` if that is enough, and else a part of a new `block`. */
OW_INLINE void *ow_scratch(ow_block *block, void *room, int64_t count, int64_t item_size) {
  if (OW_STACK_BYTES > 0 && count <= OW_STACK_BYTES / item_size) return count > 0 ? memset(room, 0, (size_t)(count * item_size)) : room;
  const int64_t spare = (OW_ALIGNMENT - 1 + item_size - 1) / item_size;
  block->data = ow_allocate(block->call, ow_min_int64(ow_max_int64(count, 0), INT64_MAX / 2) + spare, (size_t)item_size);
  return block->data ? (char *)block->data + -(uintptr_t)block->data % OW_ALIGNMENT : NULL;
}

OW_INLINE void ow_release_scratch(const ow_block *block) { if (block->data) ow_release(block); }

/* Such memory, released however its scope is left. */
#define OW_SCRATCH(type, name, count) \
  _Alignas(64) type ow_room_##name[OW_STACK_BYTES / sizeof(type) + 1]; \
  ow_block ow_block_##name __attribute__((cleanup(ow_release_scratch))) = {ow_call_, NULL}; \
  type *const name = ow_scratch(&ow_block_##name, ow_room_##name, count, sizeof(type)); \
  if (OW_UNLIKELY(!name)) return ow_no_memory(ow_call_)

void ow_zero(void *data, int64_t first, int64_t count, int64_t item_size);

/* The address of an element that may lie outside its array: for a hint, or for lanes that are masked off. */
#define OW_LOOSE(array, at) ((__typeof__(array))((uintptr_t)(array) + (uintptr_t)(at) * sizeof *(array)))

/* Fetches the first lines of a row. The hardware sees the rest coming. */
OW_INLINE void ow_fetch_row(const void *row, int64_t count, size_t item_size) {
  for (size_t at = 0; at < (size_t)ow_min_int64(count, 2048 / (int64_t)item_size) * item_size + 48; at += 64)
    __builtin_prefetch((const void *)((uintptr_t)row + at));
}

/* Fetches the element `count` on from `place`, if all that lies between could stay in the cache. */
OW_INLINE void ow_fetch_ahead(const void *place, int64_t count, size_t item_size) {
  __builtin_prefetch((const void *)((uintptr_t)place + (count <= 128 * 1024 / (int64_t)item_size ? (size_t)count * item_size : 0)), 1, 2);
}

/* The elements that a gradient has overwritten while it replayed the forward kernel. */
typedef struct { void *place; size_t size; unsigned char value[16]; } ow_note;
typedef struct { ow_block notes; int64_t room; } ow_journal;

OW_INLINE void ow_journal_release(ow_journal *journal) { ow_release(&journal->notes); }
#define OW_JOURNAL(name) ow_journal name __attribute__((cleanup(ow_journal_release), unused)) = {{ow_call_, NULL}, 0}

__attribute__((cold)) int ow_journal_grow(ow_journal *journal, int64_t at);

OW_INLINE int ow_journal_note(ow_journal *journal, int64_t at, void *place, size_t size) {
  if (OW_UNLIKELY(at >= journal->room)) OW_TRY(ow_journal_grow(journal, at));
  ow_note *const note = (ow_note *)journal->notes.data + at;
  note->place = place;
  note->size = size;
  memcpy(note->value, place, size);
  return OW_OK;
}

void ow_journal_rewind(ow_journal *journal, int64_t from, int64_t to);

/* A float32 stand-in for a 16-bit tensor, for a kernel that comes back to what it has written. */
int ow_widen(ow_context *call, const ow_descriptor *tensor, ow_dtype narrow, bool copy, ow_descriptor *wide);
void ow_narrow(ow_context *call, const ow_descriptor *tensor, ow_descriptor *wide, bool copy);

/* ---- Outputs whose size depends on data. Until one is produced, it has no data, and such a length is -1. */

/* ow_check_output for one of these. `late` has a bit for each axis that the kernel sets. With none, it is produced here. */
int ow_expect_output(ow_context *call, const char *name, ow_descriptor *output, bool describing, const char *dtype,
                     ow_ints shape, unsigned late, int64_t *size);

/* Gives the output its shape, and zeroed memory. */
int ow_produce(ow_context *call, const char *name, const ow_descriptor *output, ow_ints shape);
#define OW_PRODUCE(type, name, label, output, rank, ...) \
  OW_TRY(ow_produce(ow_call_, label, output, (ow_ints){(const int64_t[]){__VA_ARGS__}, rank})); \
  type *const name OW_UNUSED = (output)->data
int ow_check_produced(ow_context *call, const char *name, const ow_descriptor *output);

/* A hand-written kernel makes the tensor itself. ow_adopt takes it over, and returns the call's code. */
const ow_allocator *ow_results_of(const ow_context *call);
int ow_adopt(ow_context *call, const char *name, ow_descriptor *output, const ow_tensor *made, int code);

/* ow_describe for one of these, and its return to the caller, or after a failure to the allocator. */
ow_descriptor *ow_describe_unmade(ow_descriptor *descriptor, const ow_tensor *tensor);
void ow_deliver(ow_context *call, int code, ow_tensor *tensor, const ow_descriptor *descriptor);
void ow_free_result(ow_tensor *tensor);

/* ---- Lists. A kernel sees the items end to end in `flat`, or else takes them one at a time, packed there or not. */

/* `rank` is that of all the items: 0 if there are none, -2 if they differ, and -1 if the list is absent. */
typedef struct {
  ow_context *call;
  const char *name;
  const ow_tensors *given;
  ow_descriptor flat;
  int64_t rank, count, room;
  int64_t *starts, *ranks, *lengths; /* for each item 1, 1 and OW_MAX_RANK numbers, and one more start */
  ow_tensors views;
} ow_list;

void ow_release_list(ow_list *list);
#define OW_LIST(list, label, tensors) \
  ow_list list __attribute__((cleanup(ow_release_list))) = {.call = ow_call_, .name = label, .given = tensors, .flat.rank = -1, .rank = -1}

OW_INLINE bool ow_is_given(const ow_tensors *tensors) { return tensors && tensors->length >= 0; }
OW_INLINE bool ow_has_items(const ow_tensors *tensors) { return tensors && tensors->length > 0 && tensors->items; }
OW_INLINE ow_ints ow_starts(const ow_list *list) { return (ow_ints){list->starts, list->starts ? list->count + 1 : 0}; }
OW_INLINE ow_ints ow_ranks(const ow_list *list) { return (ow_ints){list->ranks, list->count}; }
OW_INLINE ow_ints ow_lengths(const ow_list *list) { return (ow_ints){list->lengths, list->count * OW_MAX_RANK}; }

/* Checks an input's items, with their data if that is `read`. An empty list has the dtype `otherwise`. */
int ow_check_list(ow_list *list, unsigned dtypes, ow_dtype otherwise, bool read, int64_t *size);

/* An output gets its shapes item by item, or else from the list that it is `like`. */
int ow_add_item(ow_context *call, ow_list *list, int64_t rank, const int64_t *lengths);
int ow_check_output_list(ow_list *list, const ow_list *like, bool describing, const char *dtype, int64_t *size);

/* Makes `flat`, from the items of `source` that fit, and zeros. ow_unpack copies it, if made, to the caller's items. */
int ow_pack(ow_list *list, const ow_list *source);
void ow_unpack(const ow_list *list);

/* Gives those same values to the caller's own items, for an output that is not packed. */
void ow_start_items(const ow_list *list, const ow_list *source);

/* Where an item's elements lie: in `flat` if that was made, and else with the caller. NULL if there is no such item. */
OW_INLINE void *ow_item_data(const ow_descriptor *flat, ow_ints starts, int64_t at) {
  if (!flat->items || !ow_within(at, flat->items->length)) return NULL;
  return flat->data ? (char *)flat->data + ow_item_sizes(starts, at) * ow_item_size(flat->dtype) : flat->items->items[at].data;
}

/* Makes `views`, whose items lie in `flat`, for a hand-written kernel. */
int ow_view_list(ow_list *list);

/* ---- In place */

/* A tensor or a list. An input list that is not read, and only gives an output its first values, `feeds` that. */
typedef struct { const char *name; const ow_descriptor *tensor; const ow_list *list, *feeds; } ow_argument;

/* Refuses outputs that share memory. */
int ow_check_apart(ow_context *call, int count, const ow_argument *outputs);

/* Sets `tangled` if an input overlaps an output and either is an item of a list, unless it is the item that it feeds. */
int ow_find_tangle(ow_context *call, int input_count, const ow_argument *inputs, int output_count, const ow_argument *outputs,
                   bool *tangled);

bool ow_overlap(const ow_descriptor *first, const ow_descriptor *second);

OW_INLINE bool ow_is_same(const ow_descriptor *input, const ow_descriptor *output) { return input->data == output->data && !input->strided; }

/* Points `tensor` at a dense copy, which lasts as long as the scope. */
typedef struct { ow_block block; ow_descriptor copy; } ow_aside;
OW_INLINE void ow_release_aside(ow_aside *aside) { ow_release_data(&aside->block); }
#define OW_ASIDE(name) ow_aside name __attribute__((cleanup(ow_release_aside))); name.block = (ow_block){ow_call_, NULL}
int ow_set_aside(ow_aside *aside, const ow_descriptor **tensor);

/* Gives `output` the elements of `input`, or zeros if that is absent or differs in size or dtype. */
void ow_start_from(ow_context *call, const ow_descriptor *output, const ow_descriptor *input);

/* ---- Threads */

#define OW_MAX_LOOPS 8

/* A loop to cut into tiles, and the number of iterations that are not worth splitting. */
typedef struct { int64_t extent, grain; } ow_loop;
typedef int ow_task(const void *context, const ow_span *box);

/* Runs `task` on boxes that together cover the loops. `work` is a guess at the whole time, in nanoseconds. */
int ow_parallel(ow_task *task, const void *context, int rank, const ow_loop *loops, double work);

#define OW_MAX_SUMS 16

/* Elements that different iterations of some loops may all add to. `loops` has a bit for each of those. */
typedef struct { void *data; int64_t count; ow_dtype dtype; unsigned loops; } ow_sum;

/* The same, for loops that share `sums`. After the loops' spans, a box has one for each sum, for OW_COPY_OF. */
int ow_parallel_sums(ow_context *call, ow_task *task, const void *context, int rank, const ow_loop *loops, double work,
                     int64_t most_blocks, int count, const ow_sum *sums);

/* The array that a task adds to in place of this one. */
#define OW_COPY_OF(array, span) ((__typeof__(array))((uintptr_t)(array) + (uintptr_t)(span).first))

void *ow_own_pool(void);
void ow_use_pool(void *pool);

/* ---- Strided inputs. A nest runs a strip of its outer loops at a time, and reads a piece of each input in it. */

/* On an axis of `length`, iteration k of `loop` reads within `span` of `first + k * slope`. */
typedef struct { int64_t length, first, span, slope, loop; } ow_reach;

/* Where a kernel finds a piece: element 0 would be at `data`. The `block` holds what is gathered: of a flat
 * piece, the elements `held`. */
typedef struct { void *data; int64_t pitches[OW_MAX_RANK], bytes; ow_block block; ow_span held; } ow_room;
OW_INLINE void ow_release_room(ow_room *room) { ow_release_scratch(&room->block); }
#define OW_ROOM(name) ow_room name __attribute__((cleanup(ow_release_room))); name.block = (ow_block){ow_call_, NULL}

/* The room's memory, grown to that size. It is NULL if the call has failed for want of it. */
void *ow_grow_room(ow_room *room, int64_t bytes);

/* A run of a tensor's elements, counted in row-major order. ow_find_run gathers them in the room only if they do not
 * lie one after another. */
void ow_gather(void *to, const ow_descriptor *tensor, ow_span run);
const void *ow_find_run(ow_room *room, const ow_descriptor *tensor, ow_span run);

/* A tensor as the kernel shapes it. The first `pitched` axes may have any strides, and the others must be row-major. */
typedef struct { const ow_descriptor *tensor; ow_room *room; int rank, pitched; const ow_reach *axes; } ow_piece;

typedef struct { ow_span strip[OW_MAX_LOOPS]; int64_t counts[OW_MAX_LOOPS]; bool more; } ow_strips;

/* Takes the next strip if there was `more`, and else the first. The rooms start as for dense tensors. Each gets pitches
 * for its tensor's own memory if there are such, and else the strip's elements. A grain is a power of two. */
int ow_take_strip(ow_strips *strips, int depth, const ow_loop *loops, int count, const ow_piece *pieces);

/* ---- Instruction sets. OW_BEST(f) is the version of f that runs: f_baseline, f_avx2 or f_avx512. */

enum { OW_BASELINE, OW_AVX2, OW_AVX512 };
int ow_isa(void);

#ifdef OW_HAVE_AVX512
#define OW_IF_AVX512(name) ow_isa() == OW_AVX512 ? OW_JOIN(name, _avx512) :
#else
#define OW_IF_AVX512(name)
#endif
#ifdef OW_HAVE_AVX2
#define OW_IF_AVX2(name) ow_isa() == OW_AVX2 ? OW_JOIN(name, _avx2) :
#else
#define OW_IF_AVX2(name)
#endif

#ifdef OW_ISA
#define OW_FOR_ISA(name) OW_JOIN(name, OW_JOIN(_, OW_ISA))
#define OW_BEST(name) OW_FOR_ISA(name)
#else
#define OW_BEST(name) (OW_IF_AVX512(name) OW_IF_AVX2(name) OW_JOIN(name, _baseline))
#endif
#define OW_DECLARE_EVERY_ISA(result, name, ...) \
  result OW_JOIN(name, _baseline)(__VA_ARGS__), OW_JOIN(name, _avx2)(__VA_ARGS__), OW_JOIN(name, _avx512)(__VA_ARGS__)

#endif
