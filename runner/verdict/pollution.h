/* Finding which of its predecessors break a test, from the replays made so far. */
#pragma once

#include "verdict/reruns.h"

enum pollution_state {
	POLLUTION_UNNEEDED, /* the failure does not follow steadily from the order */
	POLLUTION_GOING,    /* `tests` is the sequence to try next */
	POLLUTION_STUCK,
	POLLUTION_DONE, /* `tests` are the polluters */
};

struct pollution {
	enum pollution_state state;
	struct intvec tests; /* owned */
	/* The earlier test whose GPU fault, which no fence caught, merely surfaced in this one. */
	const struct test *owner;
};

void pollution_read(struct pollution *pollution, const struct reruns *reruns);
