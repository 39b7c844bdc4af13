/* Failures that belong to no test: each is an entry of its own, with its own verdict. */
#pragma once

#include "session/worker.h"

/* For an ENTRY or a FAULT in the first pass. `attempt` says which process it came from. */
void entry_from_event(struct suite_run *suite, const struct event *event, struct capture *capture,
		      struct attempt attempt);
void entry_from_worker(struct worker *worker, const struct event *event);
void entry_from_death(struct worker *worker, int wait_status);
/* For a fork server that failed as it ended: the exit handlers of imported modules run there. */
void entry_from_server(struct server *server);
/* For a step of the suite's that failed, such as listing its tests. */
void entry_from_step(struct suite_run *suite, enum scope scope, const char *name,
		     const char *problem, struct span output);
/* Whether a failure of the worker outside its tests would be reported. */
bool entry_could_come_from(const struct worker *worker);
/* Makes the attempt of a worker that reran an entry. */
void entry_conclude_rerun(struct worker *worker, bool died_in_a_test);
/* Whether running the suite's processes again could make the entry recur. */
bool entry_can_recur(const struct suite_run *suite, const struct test *entry);

/* A death that one of the worker's live tests should turn out to own, when each is run alone. */
void entry_suspect(struct worker *worker, int wait_status);
/* After the first pass: each such death that none of them owned becomes an entry. */
void entries_resolve_suspicions(struct session *session);
