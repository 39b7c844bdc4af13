#include "model/inputs.h"

static const char *const fact_names[] = {"own",
					 "shared",
					 "server",
					 "system",
					 "scaffolding",
					 "record",
					 "supplied",
					 "packaged",
					 "altered",
					 "of-project",
					 "edited",
					 "as-on-trunk",
					 "in-checkout",
					 "in-cache",
					 "recent",
					 "unseen",
					 "refused",
					 "by-build",
					 "defines-environment",
					 "not-built",
					 "lacking",
					 "of-script",
					 "unproven",
					 "of-job",
					 "asked",
					 "gone",
					 "build-option",
					 NULL};

_Static_assert(1 << (COUNT_OF(fact_names) - 2) == INPUT_LAST_FACT, "a fact without a name is lost");

// clang-format off
const struct shape input_shape = SHAPE(struct used_input,
	FIELD(struct used_input, name, STRING),
	FIELD_OF(struct used_input, facts, FLAGS, fact_names),
	FIELD(struct used_input, via, STRING));

const struct shape inputs_shape = SHAPE(struct inputs,
	FIELD(struct inputs, watched, BOOL),
	FIELD(struct inputs, inherits, BOOL),
	FIELD_OF(struct inputs, notable, LIST, &input_shape),
	FIELD(struct inputs, packages, STRINGS));
// clang-format on

void input_list_add(struct input_list *list, struct used_input input)
{
	VEC_EACH (known, list)
		if (string_equals(known->name, input.name))
			return;
	if (list->len < MOST_NOTABLE)
		VEC_PUSH(list,
			 (struct used_input){xstrdup(input.name), input.facts, xstrdup(input.via)});
}
