/* Where a failing run first parts from a passing one on the GPU. */
#pragma once

#include "base/shape.h"

enum divergence_kind {
	DIVERGENCE_NONE,
	DIVERGENCE_OUTPUT, /* from the same inputs */
	DIVERGENCE_ARGUMENTS,
	DIVERGENCE_DIMENSIONS,
	DIVERGENCE_ADDED,
	DIVERGENCE_DROPPED,
	DIVERGENCE_REPLACED,
	DIVERGENCE_HOST_DATA,
};
extern const char *const divergence_kind_names[];

/* What the failing run was compared with. */
enum reference {
	REFERENCE_TRUNK,
	REFERENCE_REVERTED, /* the change without its guilty hunks */
	REFERENCE_PASSING_RUN,
};
extern const char *const reference_names[];

struct divergence {
	int test;
	enum divergence_kind kind;
	enum reference reference;
	/* The guilty hunk accounts for it, or in one tree, passing and failing runs part there. */
	bool confirmed;
	bool code_changed;
	bool inputs_equal;  /* to the bit; otherwise they vary anyway, or differ far less than its
			       output */
	bool unseen_inputs; /* the error may have come to it through memory that was not compared */
	bool in_graph;
	char *kernel;   /* NULL for the host's data, and for a graph as a whole */
	char *replaced; /* the kernel that the reference ran in its place */
	int launch;     /* from 1; for a step that is no launch of this run's, the next launch */
	int launches;
	char *file, *host_file; /* in the checkout; may be NULL */
	int line, host_line;
};
extern const struct shape divergence_shape;

/* What came of comparing one set of traces. */
struct trace_result {
	struct divergence divergence;
	bool differs; /* something does, whether or not it could be named */
	bool solid;   /* the neighbours of a buffer in its pool cannot have caused the divergence */
	bool settled; /* and runs without pools would not make it surer */
};
extern const struct shape trace_result_shape;
