/* Turns the calls that the filter stopped into the record, and decides which may go on. */
#pragma once

#include "base/strmap.h"
#include "base/watch/calls.h"
#include "base/watch/record.h"
#include "base/watch/units.h"
#include "base/watch/watch.h"

/* It lasts as long as its keeper, and is never released. */
struct observer {
	const struct watch_rules *rules;
	int record;
	struct units units;
	struct strmap said; /* what need not be recorded again */
};

/* Opens the record, and notes that the first unit has begun. */
void observer_start(struct observer *observer, const struct watch_rules *rules, uint64_t unit);
void observer_note_blind(struct observer *observer, const char *reason);
enum {
	CALL_IS_DONE = -1 /* it succeeds without being made */
};
/* Gives 0 to let the call go on, the error with which it fails, or that. */
int observer_see(struct observer *observer, const struct call *call);
