/* Bad indices. A loop takes one as 0 and records it, so that the other arrays that the loop computes are still right.
 */
#include "runtime/steps.h"

#include <stdio.h>

Error *bz_index_error(const IndexCheck *check, uint64_t index) {
  bool negative = bz_is_signed(check->dtype) && (int64_t)index < 0;
  char range[96];
  if (check->axis == BATCH_AXES)
    snprintf(range, sizeof range, "a batch of %lld matrices", (long long)check->extent);
  else
    snprintf(range, sizeof range,
             check->block == 1 ? "axis %d, which has extent %lld" : "axis %d, which has extent %lld, and blocks of %d",
             check->axis, (long long)check->extent, check->block);
  return bz_error_of(ERROR_INDEX, check->op, "index %s%llu is out of range for %s", negative ? "-" : "",
                     (unsigned long long)(negative ? -index : index), range);
}

static const uint64_t *records_of(const Plan *plan, char *const *slots) {
  return (const uint64_t *)slots[plan->fault_slot];
}

void bz_clear_faults(const Plan *plan, char *const *slots) {
  if (plan->fault_slot != NO_SLOT) memset(slots[plan->fault_slot], 0, (size_t)plan->checks.n * sizeof(uint64_t));
}

void bz_note_faults(Run *run, const Plan *plan, const Step *step) {
  for (int k = step->first_check; k < step->first_check + step->check_count; k++) {
    uint64_t index = records_of(plan, run->data)[k];
    if (index) bz_note_failure(run, plan->checks.v[k].entry, bz_index_error(&plan->checks.v[k], index));
  }
}

Error *bz_first_fault(const Plan *plan, char *const *slots, int first, int count) {
  for (int k = first; k < first + count; k++)
    if (records_of(plan, slots)[k]) return bz_index_error(&plan->checks.v[k], records_of(plan, slots)[k]);
  return NULL;
}
