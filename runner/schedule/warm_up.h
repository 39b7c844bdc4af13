/* Getting ready for the reruns while other work goes on, where there are cores to spare. */
#pragma once

#include "schedule/plan_state.h"

/* False when it has ordered nothing. */
bool warm_up_next(struct plan *plan);
/* Lets a process of its own for the job collect while the jobs before it run. */
void warm_up_for(struct plan *plan, const struct job *job);
