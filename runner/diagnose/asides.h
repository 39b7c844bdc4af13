/*
 * Text that may say why a log failed, where its findings do not. It is only ever shown: no mark is
 * made of it, so it cannot make two failures look alike.
 */
#pragma once

#include "base/buf.h"

enum aside_kind {
	ASIDE_FAINT,    /* a line that says what is absent, as healthy programs do too */
	ASIDE_POSSIBLE, /* a line that sounds like trouble */
	ASIDE_LIKELY,   /* a line that calls itself an error */
	ASIDE_QUOTED,   /* output inside a string, or a reason in a summary: a log of its own */
	ASIDE_KINDS
};

struct aside {
	enum aside_kind kind;
	uint64_t position; /* in the log */
	struct buf text;
	char *file; /* where its logger says that it was written */
	int line;
};

struct asides {
	VEC(struct aside) list; /* in the log's order */
	size_t held[ASIDE_KINDS], seen[ASIDE_KINDS];
	uint64_t success_at; /* the position of the last line that sounds like success */
};

/* Whether more of that kind are worth looking for. */
bool asides_want(const struct asides *asides, enum aside_kind kind);
/* The result lasts until the next call. Only the first few of a kind, and the last few, are kept.
 */
NEVER_NULL struct aside *asides_add(struct asides *asides, enum aside_kind kind, uint64_t position,
				    struct span text);
/* Adds the text of a string with escaped line ends, if `line` holds one. */
void asides_add_escaped(struct asides *asides, uint64_t position, struct span line);
/* Drops those from `since` on. */
void asides_forgive(struct asides *asides, uint64_t since);
void asides_release(struct asides *asides);
