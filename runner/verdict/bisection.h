/* Finding which of its predecessors break a test, from the replays made so far. */
#pragma once

#include "verdict/dossier.h"

enum bisection_state {
	BISECTION_UNNEEDED, /* the failure does not follow steadily from the order */
	BISECTION_GOING,    /* `tests` is the sequence to try next */
	BISECTION_STUCK,
	BISECTION_DONE, /* `tests` are the polluters */
};

struct bisection {
	enum bisection_state state;
	struct intvec tests; /* owned */
	/* The earlier test whose GPU fault, which no fence caught, merely surfaced in this one. */
	const struct test *owner;
};

void bisection_read(struct bisection *bisection, const struct dossier *dossier);
