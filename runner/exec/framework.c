#include "exec/framework.h"

void listing_add(struct listing *listing, struct listed_test test)
{
	if (listing->tests.len)
		string_share(&test.file, VEC_LAST(&listing->tests)->file);
	VEC_PUSH(&listing->tests, test);
}

void blind_spots_release(struct blind_spots *spots)
{
	VEC_EACH (spot, spots) {
		free(spot->file);
		free(spot->reason);
	}
	VEC_RELEASE(spots);
}

void listing_release(struct listing *listing)
{
	blind_spots_release(&listing->blind_spots);
	VEC_EACH (test, &listing->tests) {
		if (!test->name_given_away)
			free(test->name);
		if (test == VEC_LAST(&listing->tests) || test[1].file != test->file)
			free(test->file);
		free(test->skipped);
	}
	VEC_RELEASE(&listing->tests);
}
