#include "exec/framework.h"

void listing_release(struct listing *listing)
{
	VEC_EACH (test, &listing->tests) {
		free(test->name);
		free(test->file);
		free(test->skipped);
	}
	VEC_RELEASE(&listing->tests);
}
