/* Trials that look for the guilty hunks, once all is judged. No I/O. */
#pragma once

#include "schedule/plan_state.h"

/* Whether a failure might call for it. This needs no judgement. */
bool blaming_may_follow(struct plan *plan);
/* Once the run is judged. False if no failure calls for it, or it has been done. */
bool blaming_begin(struct plan *plan);
/* Takes one step. False when it must wait for news. */
bool blaming_advance(struct plan *plan);
/* From its beginning until its last record is in the run. */
bool blaming_goes_on(const struct plan *plan);
/* `diff` is lent for the rest of the run, and NULL if it could not be read. */
void blaming_take_diff(struct plan *plan, const struct diff *diff);
/* The change without those guilty hunks, which is ordered if need be; -1 for an earlier try's. */
int blaming_tree_without(struct plan *plan, const struct blame *blame);
void blaming_free(struct blaming *blaming);
