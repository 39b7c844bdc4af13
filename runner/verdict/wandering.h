/*
 * A crash that lands in another function each time, as after memory was spoiled. Trunk cannot show
 * every place, so the share of its crashes in places seen only once says how many are still unseen.
 */
#pragma once

#include "verdict/reruns.h"

enum wandering {
	WANDERING_NONE,  /* crashes are compared by their places */
	WANDERING_OPEN,  /* trunk lacks some places that are seen here, which may be chance */
	WANDERING_SHOWN, /* it has them all, or its own crashes land in new places as often */
};

enum wandering wandering_of(const struct reruns *reruns);
/* A crash on the host that is known by its stack alone. */
bool cause_may_wander(const struct cause *cause);
