#include "model/inputs.h"

const struct shape inputs_shape = SHAPE(struct inputs, FIELD(struct inputs, foreign, STRING));
