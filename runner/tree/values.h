/* Variables and arguments that the job took from a file of the change, as with $(cat flags). */
#pragma once

#include "base/command.h"
#include "model/inputs.h"
#include "tree/places.h"

/* Adds the edited files whose text is found in the command. `tree` has trunk's versions. */
void values_find_sources(const struct places *places, const char *root, const char *tree,
			 const struct strvec *edited, const struct command *command,
			 struct input_list *found);
