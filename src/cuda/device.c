/* The GPU as the planner sees it: which steps it takes, and how it wants kernels divided. */
#include "base/lock.h"
#include "base/settings.h"
#include "cuda/codegen/loop.h"
#include "cuda/driver/loading.h"
#include "cuda/driver/replays.h"

enum { SPARE_ALIGNMENT = 256, MOST_UNSHARED_BYTES = 16 << 20 };

Place bz_take_spare(Job *job, Dtype dtype, Ints shape) {
  int64_t *strides = ARENA_NEW(job->offer->scratch, int64_t, shape.n), offset = job->offload->spare_end;
  bz_dense_strides(shape, strides);
  job->offload->spare_end += bz_round_up(bz_product(shape) * bz_itemsize(dtype), SPARE_ALIGNMENT);
  return (Place){job->offer->spare_slot, dtype, offset, shape, strides};
}

bool bz_is_aligned_slot(const Job *job, int slot) {
  return slot == BLOCK_SLOT || (slot >= 0 && job->offer->plan->slots.v[slot].aligned);
}

static void add_commands(Job *job, const Step *step) {
  static RoutineAdder *const routines[ROUTINE_COUNT] = {
      [ROUTINE_COPY] = bz_add_dense_copy,
      [ROUTINE_SEQUENCE] = bz_add_sequence,
      [ROUTINE_THREEFRY] = bz_add_threefry,
      [ROUTINE_CONCATENATE] = bz_add_concatenate,
      [ROUTINE_SLICE_UPDATE] = bz_add_slice_update,
      [ROUTINE_GATHER] = bz_add_gather,
      [ROUTINE_SCATTER] = bz_add_scatter,
      [ROUTINE_ARG_REDUCE] = bz_add_arg_reduce,
      [ROUTINE_MATMUL] = bz_add_matmul,
      [ROUTINE_GENERAL_MATMUL] = bz_add_general_matmul,
      [ROUTINE_ATTENTION] = bz_add_attention,
  };
  if (step->kernel)
    bz_add_kernel(job, step->kernel);
  else if (step->core && routines[step->core->routine])
    routines[step->core->routine](job, step->core);
  else
    bz_refuse(job, "it has no GPU kernel");
}

static void destroy(Object *offload) { bz_free_replays(((Offload *)offload)->replays); }

static const char *prepare(const Device *self, const Offer *offer) {
  Job job = {offer, ARENA_NEW(&offer->plan->arena, Offload, 1), .refusal = NULL};
  /* Steps that share no memory can overlap, so each has its own for as long as that is little. */
  Slot *spare = &offer->plan->slots.v[offer->spare_slot];
  job.offload->spare_start = job.offload->spare_end = spare->bytes < MOST_UNSHARED_BYTES ? spare->bytes : 0;
  add_commands(&job, offer->step);
  if (job.refusal) return job.refusal;
  spare->bytes = MAX(spare->bytes, job.offload->spare_end);
  bz_object_init(&job.offload->object, destroy);
  offer->step->prepared = *bz_hold(&job) = &job.offload->object;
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
  gpu.most_block_bytes = bz_card()->most_shared / 3; /* The rest is for what its loops reduce. */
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
