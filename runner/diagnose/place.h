/* The place of a failure whose format gives none, from what its words say. */
#pragma once

#include "diagnose/finding.h"

/* Leaves alone a cause that has a place, or a frame of the user's to take one from. */
void place_from_words(struct cause *cause, const struct finding *finding, struct stacks *stacks);
