/* What the repository and trunk's history say, as it is kept in the journal. */
#pragma once

#include "model/cause.h"

/* As `missing_head`, where the CI system names only the pull request. */
#define UNKNOWN_HEAD "unknown"

/* Where a run stands in its repository. Zeroed outside one. */
struct revision {
	char *root;          /* absolute path of the checkout */
	char *commit;        /* what is checked out */
	char *head;          /* the pull request's head; differs under a synthetic merge */
	char *missing_head;  /* the head that the job is about, if it is not in what is checked out
			      */
	char *parent;        /* of a trunk commit, whose `base` may lie further back */
	char *trunk;         /* trunk's name, such as origin/main */
	char *refused_trunk; /* the user's name for it, if that could be the change's own doing */
	char *base;          /* the commit to compare with */
	char *base_problem;  /* why there is none, and how to fix it */
	bool dirty;
};
extern const struct shape revision_shape;

/* How a test fared in the recorded runs of the baseline commit. */
enum recorded {
	RECORDED_NOTHING, /* no run of this suite, variant and platform is known to cover it */
	RECORDED_ABSENT,  /* the same selection was run there, without this test */
	RECORDED_SKIPPED,
	RECORDED_RAN,
};

struct recorded_failure {
	struct cause *cause;
	int on_base;      /* unchanged attempts that failed this way on the baseline */
	int on_ancestors; /* and in the window of commits before it */
};

/* Gathered for each failed test. */
struct trunk_evidence {
	enum recorded recorded;
	char *commit; /* the baseline: the merge base, or by choice its nearest recorded ancestor */
	int distance; /* commits from the merge base to it */
	int base_attempts;
	int ancestor_attempts;
	int passes_alone; /* beside those attempts: in new processes, since it last failed */
	VEC(struct recorded_failure) failures;
	char *timeline; /* a letter a recorded commit, oldest first: p, f, i (both) or s */

	bool may_undo_a_fix; /* the change edits a file that trunk has, since the test's last record
			      */
	bool only_prose_edited;     /* by the change; found out only if a rerun met a mark */
	bool file_edited;           /* the change edits the test's file */
	bool cause_on_changed_line; /* the reported cause lies on a line that the change touches */
};
extern const struct shape trunk_evidence_shape;

enum difference_kind {
	DIFFERENCE_FIXED,
	DIFFERENCE_VANISHED,
	DIFFERENCE_NOW_SKIPPED,
	DIFFERENCE_BECAME_STABLE
};

/* Something other than a failure that differs from trunk. */
struct difference {
	enum difference_kind kind;
	char *suite;
	char *name;
};
extern const struct shape difference_shape;

/* How one suite of a run falls short of the tests that passed on the baseline. */
struct shortfall {
	int passed; /* there, of those that this run answers for */
	int lost;   /* of them: now skipped, or vanished with no new test in their place */
	/* What a shard sees vanish from the whole listing is no one shard's, and is kept apart. */
	int suite_vanished, suite_lost;
};
extern const struct shape shortfall_shape;

enum quarantine_state {
	QUARANTINE_ACTIVE,
	QUARANTINE_EXPIRED,
	QUARANTINE_ADDED, /* by this change, so it excuses nothing yet */
};

struct quarantine_entry {
	char *suite; /* wildcards; NULL for any */
	char *test;  /* likewise */
	char *reason;
	char *expires; /* YYYY-MM-DD, the last day on which it applies */
	enum quarantine_state state;
};
extern const struct shape quarantine_entry_shape;
struct quarantine_list {
	struct quarantine_entry *items;
	size_t len, cap;
};
bool quarantine_covers(const struct quarantine_entry *entry, const char *suite, const char *test);
/* Active or expired, by the date in UTC. */
enum quarantine_state quarantine_state_today(const struct quarantine_entry *entry);
