/* Planning the run of trunk in the order of the first pass, which order_proof.h asks for. */
#pragma once

#include "verdict/triage_state.h"

/* About how long the run of trunk takes that ends with this failure. */
double suite_order_seconds(const struct triage *triage, const struct failure *failure);
/* Whether there is time for that run. */
bool suite_order_fits(const struct triage *triage, const struct failure *failure);
/* The tests to run before it. */
struct intvec suite_order_before(const struct triage *triage, const struct failure *failure);
/* The positions of the failures that one such run serves, itself included, in their order. */
struct intvec suite_order_party(const struct triage *triage, const struct failure *failure);
