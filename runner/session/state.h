/* What the parts of a session share. */
#pragma once

#include "git/repository.h"
#include "model/journal.h"
#include "session/session.h"
#include "session/trunk_history.h"
#include "worker/executor.h"

struct session {
	const struct session_options *options;
	double began;
	struct strvec job_env, env; /* without the configuration's variables, and with them */
	struct stacks *stacks;
	struct repository *repository;
	struct revision revision;
	VEC(struct suite_spec *) suites;

	const char *folder; /* NULL when nothing is stored */
	char *file_list;    /* its path there; NULL if the run cannot be resumed */
	struct run *run;
	struct journal journal;
	struct trunk_history history;
	struct plan *plan;
	struct executor *executor;
	struct repeat_options repeat;
	struct strvec near_filter; /* of each suite, the names that --filter may have meant */
};

struct host_options session_host_options(const struct session *session);
/* Seconds into the run at which the deadline stops it; 0 without one. */
double session_stops_at(const struct session *session);
/* Joins the plan, the executor and the journal until the plan is finished. */
void session_loop(struct session *session);
