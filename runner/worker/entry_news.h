/* Making news of a failure outside any test. */
#pragma once

#include "worker/target.h"

/* The name of a process's death, or of a GPU fault, between tests. */
#define DEATH_NAME "(outside any test)"

/* Takes over `attempt`. `name` and `file` are as the framework gave them. */
struct news entry_news(const struct target *target, enum scope scope, const char *name,
		       const char *file, struct attempt attempt);
/* For an ENTRY or a FAULT. The output is only looked at, as it may be a running test's too. */
struct news entry_of_event(const struct target *target, const struct event *event,
			   const struct capture *capture);
/* For a step of the suite's that failed, such as listing its tests. */
struct news entry_of_step(const struct target *target, enum scope scope, const char *name,
			  const char *problem, struct span output);
/* Gives the attempt the output since the last cut. */
void attempt_take_log(struct attempt *attempt, struct capture *capture);
void attempt_set_log(struct attempt *attempt, const struct excerpt *excerpt);
