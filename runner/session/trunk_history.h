/* What a run asks of the repository and of trunk's history, and what it tells them. */
#pragma once

#include "git/repository.h"
#include "history/history.h"
#include "model/journal.h"
#include "session/session.h"

struct suite_history {
	const struct listed_suite *tests; /* of the change; NULL until they are listed */
	struct history_view *view;
	bool tried;
	bool drift_sought;
};

/* The first three members are borrowed. */
struct trunk_history {
	const struct session_options *options;
	struct repository *repository;
	struct journal *journal;
	struct history *database; /* NULL without one */
	char *path;
	bool lacks_quarantine; /* the clone does not have the baseline's list */
	struct strvec ancestors;
	VEC(struct suite_history) suites;
};

/* A history that cannot be read is noted, and then counts as empty. */
void trunk_history_open(struct trunk_history *history);
/* Fills a forecast for each name; all zero without history. Keeps `tests`, to tell what vanished.
 */
void trunk_history_forecast(struct trunk_history *history, const struct listed_suite *tests,
			    const char *const *names, size_t count,
			    struct test_forecast *forecasts);
/* Moves a trunk run's baseline back to the last commit that was tested, and settles the quarantine
 * list. The platform must be known. */
void trunk_history_choose_base(struct trunk_history *history, struct revision *revision);
/* Gives a failed test its evidence. The platform must be known. */
void trunk_history_add_evidence(struct trunk_history *history, struct test *test);
/* Whether a recording run should repeat a test that has passed, to see if its flake is mended. */
bool trunk_history_doubts_pass(struct trunk_history *history, const struct test *test);
/* After a rerun has found a mark of the failure: notes whether the change can be behind that. */
void trunk_history_weigh_mark(struct trunk_history *history, struct test *test);
/* After the last attempt: what else differs from trunk, and with --record, storing the run. */
void trunk_history_conclude(struct trunk_history *history, const struct plan_status *status);
void trunk_history_release(struct trunk_history *history);
