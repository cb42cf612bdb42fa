#include "cpu/jit/code.h"

#include "base/cache.h"
#include "base/profile.h"
#include "cpu/jit/announce.h"
#include "cpu/jit/emit.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static Cache caches[ISA_COUNT] = {
    [ISA_PORTABLE] = {.limits = {LOCK_KERNELS, .max_entries = 4096, .max_bytes = 64 << 20}},
    [ISA_AVX2] = {.limits = {LOCK_KERNELS, .max_entries = 4096, .max_bytes = 64 << 20}},
    [ISA_AVX512] = {.limits = {LOCK_KERNELS, .max_entries = 4096, .max_bytes = 64 << 20}},
    [ISA_NEON] = {.limits = {LOCK_KERNELS, .max_entries = 4096, .max_bytes = 64 << 20}},
};

static const Target *const targets[ISA_COUNT] = {
    [ISA_AVX2] = &bz_target_avx2, [ISA_AVX512] = &bz_target_avx512, [ISA_NEON] = &bz_target_neon};

int64_t bz_vector_bytes(Isa isa) { return targets[isa] ? targets[isa]->vector_bytes : 0; }

static void destroy(Object *object) {
  Code *code = (Code *)object;
  if (code->pages) munmap(code->pages, code->page_bytes);
  bz_arena_free(&code->arena);
  free(code);
}

/* Pages are writable or executable, never both. False where the system refuses executable memory. */
static bool install(Code *code, MachineCode machine) {
  char *pages =
      mmap(NULL, machine.image.size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) return false;
  memcpy(pages, machine.image.data, machine.image.size);
  if (mprotect(pages, machine.image.size, PROT_READ | PROT_EXEC) != 0) {
    munmap(pages, machine.image.size);
    return false;
  }
  __builtin___clear_cache(pages, pages + machine.image.size);
  char *entry = pages + machine.entry;
  memcpy(&code->run, &entry, sizeof entry); /* C has no cast from data to functions. */
  code->pages = pages;
  code->page_bytes = machine.image.size;
  code->workspace_bytes = machine.workspace_bytes;
  code->most_columns = machine.most_columns;
  return true;
}

static void log_kernel(const Code *code, Isa isa) {
  flockfile(stderr);
  if (code->pages)
    fprintf(stderr, "braze: kernel, %zu bytes of %s\n", code->page_bytes, bz_isa_name(isa));
  else
    fputs("braze: kernel, interpreted\n", stderr);
  bz_ir_print(&code->ir, stderr);
  funlockfile(stderr);
}

typedef struct {
  Code *code;
  Isa isa;
  Terms terms;
} BuildRequest;

static void build(void *request) {
  Code *code = ((BuildRequest *)request)->code;
  Isa isa = ((BuildRequest *)request)->isa;
  code->ir = bz_ir(&code->arena);
  code->ir.has_seek = true;
  bz_lower_terms(&code->ir, ((BuildRequest *)request)->terms);
  /* A narrow loop is bound by latency, and AVX-512's mask registers add to that. */
  if (isa == ISA_AVX512 && code->ir.columns) isa = ISA_AVX2;
  if (!targets[isa] || !install(code, bz_emit(targets[isa], &code->ir))) {
    code->run = bz_interpret;
    code->workspace_bytes = bz_interpreter_workspace(&code->ir);
  }
  if (bz_logs(LOG_KERNELS)) log_kernel(code, isa);
}

Code *bz_code_for(Isa isa, Terms terms) {
  _Static_assert(sizeof(Term) == 8 * sizeof(int) + sizeof(void *), "terms are compared bytewise");
  Bytes key = {terms.v, (size_t)terms.n * sizeof(Term)};
  Code *code = bz_cache_find(&caches[isa], key);
  if (code || !(code = calloc(1, sizeof *code))) return code;
  bz_object_init(&code->object, destroy);
  int64_t start = bz_profile_start();
  if (!bz_arena_try(&code->arena, NULL, build, &(BuildRequest){code, isa, terms})) {
    bz_unref(code);
    return NULL;
  }
  if (code->pages) bz_arena_free(&code->arena);
  bz_count(STAT_KERNELS_EMITTED, 1);
  bz_announce_code(code, terms, start);
  size_t mapped = (size_t)bz_round_up((int64_t)code->page_bytes, sysconf(_SC_PAGESIZE)); /* A page may be 64 KB. */
  bz_cache_store(&caches[isa], key, code, mapped + code->arena.bytes);
  return code;
}
