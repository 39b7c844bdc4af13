/* What makes a description wrong although each value is of the right kind. */
#pragma once

#include "config/description.h"

int description_check(const struct reader *reader, const struct node *node,
		      const struct description *description);
