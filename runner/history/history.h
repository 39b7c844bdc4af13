/* Trunk's results, in SQLite. */
#pragma once

#include "base/error.h"
#include "model/run.h"

struct history;

/*
 * A missing file is an empty history, created only when `writable`. A corrupt or newer one is an
 * error, and is never changed.
 */
int history_open(struct history **out, const char *path, bool writable, struct error *err);
/* The same, with `label` in place of the path in messages. */
int history_open_as(struct history **out, const char *path, const char *label, bool writable,
		    struct error *err);
void history_close(struct history *history);
/* Where the history is kept when nothing names a file: below `root`, in a folder that git ignores.
 */
NEVER_NULL char *history_default_path(const char *root);

/* Stores a judged trunk run, in one transaction, and prunes old ones. */
int history_record(struct history *history, const struct run *run, struct error *err);
/* Adds the runs that `to` lacks, all or none, and counts them. `from` may come from a stranger. */
int history_merge(struct history *to, struct history *from, size_t *added, struct error *err);
/*
 * For a clone that lacks the baseline's files: lets the entries apply that a recorded run of
 * `commit` (NULL: the last one recorded) had too. False when there is no such run.
 */
bool history_confirm_quarantine(struct history *history, const char *commit,
				struct quarantine_list *list);

struct trunk_line {
	const struct strvec *commits; /* the parent, then its ancestors */
	bool is_cut;                  /* by the edge of a shallow clone */
	const char *pushed_onto; /* where the CI system says that trunk was before; may be NULL */
	bool partial_counts;     /* the run is filtered, so those before it may have been too */
};

/* The last commit before a trunk run on which its suites were tested, or NULL. */
char *history_last_tested(struct history *history, const struct run *run,
			  const struct trunk_line *line);

/* What one suite of a run can learn, for that run's variant, matrix leg and platform. */
struct history_view;

/* What the run's own tests do not show of a suite. Zeroed: they are all of it. */
struct history_listing {
	/* Appends the names that the suite lists, for a run that holds only some. */
	void (*add_names)(void *context, int suite, struct strvec *names);
	/* Whether the filters would take a test of this name. */
	bool (*wanted)(void *context, const char *name);
	void *context;
	bool follows_suites; /* those that its command starts join the run */
	/* Whether it is trunk's doing since the commit `older` that a script no longer makes a
	 * call. */
	bool (*trunk_dropped)(void *context, int script, const char *older, const char *call);
};

struct history_scope {
	const struct strvec *commits; /* the baseline, then its ancestors, as far as known */
	int window;
	bool nearest_ancestor;
	struct history_listing listing;
};

struct test_forecast {
	double duration; /* seconds; 0 when unknown */
	int gpu_memory_mib;
	bool failed_recently;
};

int history_view_open(struct history_view **out, struct history *history, const struct run *run,
		      int suite, const struct history_scope *scope, struct error *err);
void history_view_free(struct history_view *view);
/* Fills the part of `evidence` that comes from history. */
int history_evidence(struct history_view *view, const struct test *test,
		     struct trunk_evidence *evidence, struct error *err);
/* The last commit that has a result of the test, or NULL. Borrowed. */
const char *history_last_recorded(struct history_view *view, const struct test *test);
/* Whether a test of this name has flaked, and no long series of passes has been recorded since. */
bool history_has_open_flake(struct history_view *view, const char *name);
/* Appends the versions that the baseline was last recorded with. Call history_evidence first. */
void history_versions(const struct history_view *view, struct strvec *versions);
/* Whether the suite's recorded runs, on whatever platform, normally had a GPU. */
bool history_used_gpu(struct history_view *view);
/* Adds the judged run's tests that were fixed, vanished, now skip or have become stable, and
 * fills in the suite's shortfall. */
void history_add_differences(struct history_view *view, struct run *judged);

/* Fills one forecast for each name, whatever the platform and the commit. */
int history_forecast(struct history *history, const char *suite, const char *const *names,
		     size_t count, struct test_forecast *forecasts, struct error *err);
