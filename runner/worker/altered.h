/* Whether a rerun depended on a file that the run has removed, moved or given another mode. */
#pragma once

#include "base/inventory.h"

struct altered_path {
	char *path;
	char *listed; /* the folder whose listing showed it, or NULL */
};

/* The caller sets what comes before `found`. Times are those of files. */
struct altered {
	const struct inventory *before;
	const struct strvec *ignored, *caches; /* sets */
	const char *root;
	int64_t began, ended; /* the suite, and the failure */
	int64_t dated;        /* from when a folder's date alone is suspect */
	VEC(struct altered_path) found;
	struct strvec deleted; /* what git tracks and misses, once it has been asked */
	bool asked_git;
	struct strvec kept;    /* the keys of: */
	struct strmap redone;  /* what the rerun has itself removed or made */
	struct strmap checked; /* what is there, and need not be looked at again */
};

enum interest {
	INTEREST_SEARCH,  /* the search for tests, which comes across everything */
	INTEREST_MODULES, /* the listing for an import, before the test */
	INTEREST_CODE,    /* a test, or other code before it */
};

/* Before the suite's first test: lists the checkout, and the upper levels of other places. The
 * suite is the run's `nth`, from 1. */
void altered_take_inventory(struct inventory *inventory, const char *root, const char *cwd,
			    const struct strvec *env, int nth);

/* Nothing at or below the path will count. */
void altered_exempt(struct altered *altered, const char *path);
void altered_see(struct altered *altered, const struct access *access, enum interest interest);
void altered_release(struct altered *altered);
