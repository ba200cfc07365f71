/*
 * Cuts each epoch's sequence into splits that yield equally much. A filter may keep whole shards
 * and leave others out, so splits of equal records could differ without bound in their rows.
 */
#ifndef HR_ENGINE_ORDER_BALANCE_H
#define HR_ENGINE_ORDER_BALANCE_H

#include "engine/order/plan.h"

/* Yields are known for grains of so many records, and taken to be even inside each. */
uint64_t hr_balance_grain(uint64_t records);

/*
 * yield_starts has what the grains before each yield, and then the total. It is taken over, even
 * when this fails for want of memory and returns NULL.
 */
struct hr_balance *hr_balance_create(uint64_t *yield_starts, uint64_t records, uint64_t splits);

/* Accepts NULL. */
void hr_balance_destroy(struct hr_balance *balance);

/*
 * As hr_plan_part_start(), for the plan of that epoch, which has a balance. Any thread may call it.
 * An epoch's first call walks its whole sequence, and other calls wait for that.
 */
uint64_t hr_balance_part_start(const struct hr_plan *plan, struct hr_part part);

#endif
