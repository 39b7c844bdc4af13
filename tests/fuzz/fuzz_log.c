/* Any bytes, as a test's output and as its framework's report, must give a complete cause. */
#include "diagnose/failure.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const enum ending endings[] = {ENDING_FAILED, ENDING_FAILED, ENDING_CRASHED,
					      ENDING_TIMED_OUT};
	static struct stacks *stacks;
	/* The length picks the circumstances, so that any log serves as a seed. */
	struct failure failure = {.ending = endings[size % 4],
				  .wait_status = size & 4 ? 6 : 0,
				  .gpu_error = size % 7 == 0 ? 700 : 0,
				  .opaque = size % 3 == 0,
				  .report = {(const char *)data, size % 5 < 2 ? size : 0},
				  .output = {(const char *)data, size},
				  .root = "/ci/src"};
	struct cause *cause;

	if (!stacks && stacks_load(&stacks, NULL, NULL))
		abort();
	cause = failure_cause(stacks, &failure);
	if (!cause->kind || !cause->message || !cause->marks.len ||
	    (!cause->vague && !cause_excused_by(cause, cause)))
		abort();
	cause_free(cause);
	return 0;
}
