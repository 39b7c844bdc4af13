/* From the traces of three runs to a divergence with its names and places. It blocks. */
#pragma once

#include "config/stacks.h"
#include "diagnose/tools.h"
#include "model/diff.h"
#include "model/divergence.h"

struct traced_runs {
	char *failing, *passing[2]; /* their folders */
	enum reference reference;
	const struct hunk_list *guilty; /* in which alone the two sides differ; may be NULL */
	const char *root, *reference_root;
	struct stacks *stacks;
	const struct toolbox *tools;
	const char *memos; /* as for symbols_print_stack */
};

void traces_find_divergence(const struct traced_runs *runs, struct trace_result *result);
