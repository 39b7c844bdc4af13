#include "model/trace.h"

const char *const step_kind_names[] = {"kernel", "graph", "copy", "upload", "download", NULL};

void step_release(struct step *step)
{
	VEC_EACH (call, &step->calls)
		VEC_RELEASE(&call->arguments);
	VEC_RELEASE(&step->calls);
	VEC_RELEASE(&step->regions);
}

void trace_release(struct trace *trace)
{
	VEC_EACH (step, &trace->steps)
		step_release(step);
	VEC_EACH (kernel, &trace->kernels) {
		free((*kernel)->name);
		free((*kernel)->file);
		free(*kernel);
	}
	VEC_RELEASE(&trace->steps);
	VEC_RELEASE(&trace->kernels);
}

int trace_launches(const struct trace *trace, size_t steps)
{
	int count = 0;

	for (size_t at = 0; at < MIN(steps, trace->steps.len); at++)
		count += trace->steps.items[at].kind <= STEP_GRAPH;
	return count;
}
