/* The GPU's Device: which steps it can run, and how it wants kernels divided. */
#include "base/lock.h"
#include "base/settings.h"
#include "cuda/codegen/loop.h"
#include "cuda/driver/compile.h"
#include "cuda/driver/graph_cache.h"

enum { SCRATCH_ALIGNMENT = 256, MOST_UNSHARED_BYTES = 16 << 20 };

Place bz_take_scratch(OffloadBuilder *builder, Dtype dtype, Ints shape) {
  int64_t *strides = ARENA_NEW(builder->offer->scratch, int64_t, shape.n), offset = builder->offload->scratch_end;
  bz_dense_strides(shape, strides);
  builder->offload->scratch_end += bz_round_up(bz_product(shape) * bz_itemsize(dtype), SCRATCH_ALIGNMENT);
  return (Place){builder->offer->scratch_slot, dtype, offset, shape, strides};
}

bool bz_is_aligned_slot(const OffloadBuilder *builder, int slot) {
  return slot == BLOCK_SLOT || (slot >= 0 && builder->offer->plan->slots.v[slot].aligned);
}

static void add_commands(OffloadBuilder *builder, const Step *step) {
  static CoreAdder *const adders[ROUTINE_COUNT] = {
      [ROUTINE_COPY] = bz_add_dense_copy,     [ROUTINE_SLICE_UPDATE] = bz_add_slice_update,
      [ROUTINE_SCATTER] = bz_add_scatter,     [ROUTINE_ARG_REDUCE] = bz_add_arg_reduce,
      [ROUTINE_MATMUL] = bz_add_matmul,       [ROUTINE_GENERAL_MATMUL] = bz_add_general_matmul,
      [ROUTINE_ATTENTION] = bz_add_attention,
  };
  if (step->kernel)
    bz_add_kernel(builder, step->kernel);
  else if (step->core && adders[step->core->routine])
    adders[step->core->routine](builder, step->core);
  else
    bz_unsupported(builder, "it has no GPU kernel");
}

static void destroy(Object *offload) { bz_free_graphs(((Offload *)offload)->graphs); }

static const char *prepare(const Device *self, const Offer *offer) {
  OffloadBuilder builder = {offer, ARENA_NEW(&offer->plan->arena, Offload, 1), .unsupported = NULL};
  /* Steps that share no memory can run concurrently, so each gets its own scratch memory while the total is small. */
  Slot *scratch = &offer->plan->slots.v[offer->scratch_slot];
  builder.offload->scratch_start = builder.offload->scratch_end =
      scratch->bytes < MOST_UNSHARED_BYTES ? scratch->bytes : 0;
  add_commands(&builder, offer->step);
  if (builder.unsupported) return builder.unsupported;
  scratch->bytes = MAX(scratch->bytes, builder.offload->scratch_end);
  bz_object_init(&builder.offload->object, destroy);
  offer->step->prepared = *bz_hold(&builder) = &builder.offload->object;
  return NULL;
}

static Device gpu = {bz_block_elements,
                     .threads_per_block = MOST_BLOCK_THREADS,
                     .unshared_bytes = MOST_UNSHARED_BYTES,
                     .prepare = prepare,
                     .load = bz_load_offloads,
                     .run = bz_run_offloads};

static const char *absence;

static void start(void) {
  absence = bz_find_gpu();
  if (bz_logs(LOG_DEVICE))
    fprintf(stderr, absence ? "braze: no GPU: %s\n" : "braze: the GPU is %s\n", absence ? absence : bz_card()->name);
  if (absence) return;
  gpu.most_block_bytes = bz_card()->most_shared / 3; /* The rest is for the tiles of reductions. */
  bz_gpu_memory = &bz_cuda_memory;
}

const Device *bz_cuda(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
  return bz_gpu_memory && !bz_driver_is_inherited() ? &gpu : NULL;
}

const char *bz_gpu_absence(void) {
  if (bz_cuda()) return NULL;
  return absence ? absence : "the child of a fork cannot use its parent's driver";
}
