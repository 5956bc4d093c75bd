/* Which of the compiled instruction sets runs. */
#include "kernel.h"

static const char *const isa_names[] = {"baseline", "avx2", "avx512"};
static int chosen_isa = -1;

static bool can_run(int isa) {
#ifdef OW_HAVE_AVX2
  /* Every processor with AVX2 and FMA has F16C too, which not every compiler can ask about. */
  if (isa == OW_AVX2) return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
#ifdef OW_HAVE_AVX512
  if (isa == OW_AVX512)
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#endif
  return isa == OW_BASELINE;
}

static int isa_named(const char *name) {
  int isa = OW_AVX512;
  while (isa >= 0 && strcmp(name, isa_names[isa]) != 0) isa--;
  return isa;
}

int ow_isa(void) {
  int isa = __atomic_load_n(&chosen_isa, __ATOMIC_RELAXED);
  if (OW_UNLIKELY(isa < 0)) {
    const char *cap = getenv("OPWRIGHT_ISA");
    isa = cap && isa_named(cap) >= 0 ? isa_named(cap) : OW_AVX512;
    while (!can_run(isa)) isa--;
    __atomic_store_n(&chosen_isa, isa, __ATOMIC_RELAXED);
  }
  return isa;
}

bool ow_set_isa(const char *name) {
  const int isa = isa_named(name);
  if (!can_run(isa)) return false;
  __atomic_store_n(&chosen_isa, isa, __ATOMIC_RELAXED);
  return true;
}

const char *ow_get_isa(void) { return isa_names[ow_isa()]; }
