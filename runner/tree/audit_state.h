/* What the parts of the audit share. */
#pragma once

#include "tree/audit.h"

enum {
	NOBODY = -1
};
#define ALWAYS INT64_MAX

/* Moments count the entries of the record. */
struct finding {
	struct used_input input;
	int64_t moment;
};

/* What `unit` had used until then passes to the one that holds this. */
struct debt {
	int unit;
	int64_t until, moment;
	const char *via;
};

struct unit {
	uint64_t id;
	int parent;
	int64_t alive_at; /* the last time at which it is known to have run; 0 while it still may */
	VEC(struct finding) findings;
	/* About paths outside the checkout. One is void once the tree has written there itself. */
	VEC(struct finding) questions;
	VEC(struct debt) debts;
	VEC(const struct package *) packages;
};

/* A file, or a socket by its inode. */
struct thing {
	char *key, *name;
	int maker, writer;  /* the units that made it and that wrote to it last */
	bool with_contents; /* a folder that was moved here whole */
	int64_t written;
	int64_t changed_before; /* still its time if the call that was to make it failed */
	int64_t examined;       /* its time when the facts were found; -1 before that */
	int64_t size;
	unsigned facts;
	const struct package *package;
};

struct audit {
	struct finder finder;
	struct record_reader reader;
	int64_t moment;
	VEC(struct unit) units;
	VEC(struct thing) things;
	struct strmap positions; /* of things */
	struct strvec claims;    /* those paths, and the folders above them */
	struct strmap is_claimed;
	struct buf job; /* its workflows and scripts, once they are needed */
	bool found_any, folders_moved;
	bool installs; /* a package manager has run */
};

/* Its position, or NOBODY. */
int audit_find_unit(const struct audit *audit, uint64_t id);
/* Takes in the entries that the record has gained. */
void audit_catch_up(struct audit *audit);
