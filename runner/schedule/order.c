#include "schedule/order.h"

int order_subject(const struct order *order)
{
	return order->goal == GOAL_TEST || order->goal == GOAL_INNER ? *VEC_LAST(&order->tests)
								     : UNLISTED;
}

bool order_counts_each(const struct order *order)
{
	return order->goal == GOAL_SUITE || order->goal == GOAL_EACH;
}

void order_release(struct order *order)
{
	conditions_release(&order->conditions);
	VEC_RELEASE(&order->tests);
	VEC_RELEASE(&order->gpus);
	VEC_RELEASE(&order->hunks);
	VEC_RELEASE(&order->traces);
	strvec_release(&order->excused);
	strvec_release(&order->failing);
	free(order->results);
	order->results = NULL;
}
