/* What stress and repro share: running one test repeatedly, and reading the result. */
#pragma once

#include "cli/suites.h"
#include "model/folder.h"

struct repeated {
	struct folder folder;
	struct results results;
	const struct test *test; /* judged; NULL when it never ran */
	struct tally tally;
	const struct attempt *last;
};

/* The test's name, from --test or as the one operand. */
int repeated_test_name(const char *option, const struct operands *operands, const char **name,
		       struct error *err);
/* Writes the reports into `out`. Release `repeated` whatever the result. */
int repeated_run(struct repeated *repeated, struct invocation *invocation, const char *out,
		 struct error *err);
/* Prints each distinct cause, with its count when there were several runs. */
void repeated_print_causes(const struct repeated *repeated);
/* 1 when it failed, 0 when it passed, and 3 when it did neither. */
int repeated_exit_status(const struct repeated *repeated);
void repeated_release(struct repeated *repeated);
