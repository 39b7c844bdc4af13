/* What a run outside the change's tree was seen to use. */
#pragma once

#include "base/shape.h"

struct inputs {
	char *foreign; /* a file of the change */
};
extern const struct shape inputs_shape;
