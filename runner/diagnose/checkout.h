/* Finds the places of a cause in the checkout, for reports to point at. No verdict reads them. */
#pragma once

#include "diagnose/failure.h"

/* Gives the cause and each frame the project's own file, also for an installed or moved copy. */
void checkout_place(struct cause *cause, const struct stacks *stacks,
		    const struct failure *failure);
/* Places a cause in generated code where a file on its stack holds `code`, if just one line does.
 */
void checkout_find_code(struct cause *cause, struct span code, const struct failure *failure);
/* Whether a script or a library, by its absolute path, is the project's or made from it. */
bool checkout_owns(const char *path, struct stacks *stacks, const char *root);
