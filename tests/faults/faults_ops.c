/* Every op in the catalogue, alone and under each transform, while memory is refused.
 * They share most of their requests, so each chain of callers is refused once. BRAZE_TEST_FAULTS=all refuses all. */
#include "support/catalogue.h"
#include "support/exported.h"
#include "survive.h"

static void survive_use(const Use *use, mlx_closure f, Arrays inputs) {
  const char *setting = getenv("BRAZE_TEST_FAULTS");
  bool refuses_all = setting && strcmp(setting, "all") == 0;
  survive_refusals(use->name, f, inputs, refuses_all ? REFUSE_ONE : REFUSE_A_NEW_CALLER);
}

static Arrays pushed_forward(Arrays x, void *f) { return jvp((mlx_closure){f}, x, x).derivatives; }

static Arrays pulled_back(Arrays x, void *f) {
  return vjp((mlx_closure){f}, x, apply((mlx_closure){f}, x)).derivatives;
}

static Arrays exported(Arrays x, void *f) { return apply(round_trip((mlx_closure){f}, x, true), x); }

#define FOR_EVERY_OP(name, transformed)                \
  static void check_##name(const Use *use) {           \
    mlx_closure f = closure(use->formula);             \
    survive_use(use, transformed, sample_inputs(use)); \
  }                                                    \
  TEST(name) { for_each_use(check_##name); }

FOR_EVERY_OP(every_op, f)
FOR_EVERY_OP(every_jvp, closure_with(pushed_forward, f.ctx))
FOR_EVERY_OP(every_vjp, closure_with(pulled_back, f.ctx))
FOR_EVERY_OP(every_op_shapeless, shapeless(f))
FOR_EVERY_OP(every_op_exported, closure_with(exported, f.ctx))

static void check_batched(const Use *use) {
  Arrays x = sample_inputs(use);
  for (int i = 0; i < x.count; i++) x.at[i] = evaluated(OP(mlx_stack, VECTOR(x.at[i], x.at[i])));
  survive_use(use, batched(closure(use->formula)), x);
}

TEST(every_op_batched) { for_each_use(check_batched); }
