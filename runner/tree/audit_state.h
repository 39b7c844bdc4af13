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

/* What a tree has done at a path outside its own folders. */
enum claim_kind {
	CLAIM_WITHIN = 1 << 0,  /* wrote to it, or to something below it */
	CLAIM_WRITTEN = 1 << 1, /* made it, or would have */
	CLAIM_CREATED = 1 << 2, /* and nothing was there before its first write */
	CLAIM_THINNED = 1 << 3, /* removed something from this folder */
	CLAIM_DENIED = 1 << 4,  /* asked for it, and was told that it is absent */
};

struct claim {
	char *path;
	unsigned kinds;
};

/* About a path outside the checkout. */
struct question {
	struct finding finding;
	unsigned voided_by; /* any of these claims on the path */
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
	VEC(struct question) questions;
	VEC(struct debt) debts;
	VEC(const struct package *) packages;
};

/* A file, or a socket by its inode. */
struct thing {
	char *key, *name;
	int maker, writer;  /* the units that made it and that wrote to it last */
	bool with_contents; /* a folder that was moved here whole */
	int64_t written;
	int64_t created_at;     /* if nothing was there before */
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
	VEC(struct claim) claims;
	struct strmap claim_positions;
	bool found_any; /* apart from questions, which may yet become void */
	bool asked_any, folders_moved;
	bool installs; /* a package manager has run */
};

/* Its position, or NOBODY. */
int audit_find_unit(const struct audit *audit, uint64_t id);
NEVER_NULL struct thing *audit_thing(struct audit *audit, const char *key);
/* One that the tree moved into place with all that it holds, or NULL. */
const struct thing *audit_moved_folder_above(const struct audit *audit, const char *path);
void audit_weigh(struct audit *audit, struct unit *unit, const char *name, unsigned facts);
void audit_owe(struct audit *audit, struct unit *unit, int lender, int64_t until, const char *via);
/* The unit takes on what the writer of `made` had used. That is `used`, or a folder above it. */
void audit_owe_writer(struct audit *audit, struct unit *unit, const struct thing *used,
		      const struct thing *made);
bool audit_has_installed(struct audit *audit);
/* A package manager checks what it takes from its store, so that is not INPUT_UNPROVEN. */
unsigned audit_trust_store(struct audit *audit, const char *path, unsigned facts);

/* audit_questions.c, for the entries that tell of no file's content. */
void audit_claim_write(struct audit *audit, const struct access *access);
void audit_take_question(struct audit *audit, struct unit *unit, const struct access *access);
void audit_take_denial(struct audit *audit, struct unit *unit, const struct access *access);
void audit_take_listing(struct audit *audit, struct unit *unit, const struct access *access);
void audit_take_removal(struct audit *audit, struct unit *unit, const struct access *access);
void audit_take_loss(struct audit *audit, struct unit *unit, const struct access *access);
void audit_take_links(struct audit *audit, struct unit *unit, const struct access *access);
bool audit_question_stands(const struct audit *audit, const struct question *question);

/* audit_entries.c. Takes in the entries that the record has gained. */
void audit_catch_up(struct audit *audit);
