#include "model/reproduction.h"

// clang-format off
const struct shape reproduction_shape = SHAPE(struct reproduction,
	FIELD(struct reproduction, words, STRINGS),
	FIELD(struct reproduction, assignments, STRINGS),
	FIELD(struct reproduction, directory, STRING),
	FIELD(struct reproduction, whole, BOOL),
	FIELD(struct reproduction, shared, BOOL),
	FIELD(struct reproduction, settings, STRINGS),
	FIELD(struct reproduction, presumed, STRINGS),
	FIELD(struct reproduction, seed, STRING));
// clang-format on
