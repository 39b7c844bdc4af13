/* Where another tree's listing may lack tests that the tree has, so that none is called absent. */
#pragma once

#include "worker/target.h"

/* Takes in a collection error of the target's listing. `file` may be NULL. */
void blind_spots_hear_error(struct target *target, const char *file, struct span text);
/* Fills in the spots once the listing is complete. `collector` is its fed process's unit, or NULL.
 */
void blind_spots_find(struct target *target, const char *collector);
