#include "model/divergence.h"

const char *const divergence_kind_names[] = {"none",       "output",    "arguments",
					     "dimensions", "added",     "dropped",
					     "replaced",   "host-data", NULL};
const char *const reference_names[] = {"trunk", "reverted", "passing-run", NULL};

// clang-format off
const struct shape divergence_shape = SHAPE(struct divergence,
	FIELD(struct divergence, test, INT),
	FIELD_OF(struct divergence, kind, ENUM, divergence_kind_names),
	FIELD_OF(struct divergence, reference, ENUM, reference_names),
	FIELD(struct divergence, confirmed, BOOL),
	FIELD(struct divergence, code_changed, BOOL),
	FIELD(struct divergence, inputs_equal, BOOL),
	FIELD(struct divergence, unseen_inputs, BOOL),
	FIELD(struct divergence, in_graph, BOOL),
	FIELD(struct divergence, kernel, STRING),
	FIELD(struct divergence, replaced, STRING),
	FIELD(struct divergence, launch, INT),
	FIELD(struct divergence, launches, INT),
	FIELD(struct divergence, file, STRING),
	FIELD(struct divergence, line, INT),
	FIELD(struct divergence, host_file, STRING),
	FIELD(struct divergence, host_line, INT));

const struct shape trace_result_shape = SHAPE(struct trace_result,
	FIELD_OF(struct trace_result, divergence, OBJECT, &divergence_shape),
	FIELD(struct trace_result, differs, BOOL),
	FIELD(struct trace_result, solid, BOOL),
	FIELD(struct trace_result, settled, BOOL));
// clang-format on
