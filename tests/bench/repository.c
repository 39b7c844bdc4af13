/* What finding the baseline adds to the start of a run: bench_repository CHECKOUT. */
#include "git/repository.h"
#include "base/clock.h"

#include <stdio.h>

int main(int argc, char **argv)
{
	struct revision revision = {0};
	struct repository *repository;
	struct strvec ancestors = {0};
	double start = clock_now();
	struct error err;

	if (repository_open(&repository, argv[argc > 0], &(struct baseline_query){0}, &revision,
			    &err)) {
		fprintf(stderr, "%s\n", err.message);
		return 1;
	}
	repository_ancestors(repository, 101, &ancestors);
	printf("the baseline and its ancestors, %zu commits, in %.1f ms\n", ancestors.len,
	       1000 * (clock_now() - start));
	strvec_release(&ancestors);
	shape_release(&revision_shape, &revision);
	repository_free(repository);
	return 0;
}
