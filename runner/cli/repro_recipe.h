/* What it takes to make a test fail again: from the command line, or from a results folder. */
#pragma once

#include "cli/suites.h"

struct recipe {
	struct strvec command;
	char *suite, *framework;
	char *directory; /* below the repository root, or absolute */
	struct strvec env;
	struct strvec after;
	double timeout;
	struct method method;
	int repeat;
	bool share_process;
	char *gpu; /* the model that it failed on */
};

/* Fills a zeroed recipe. Warns when `here` is not the commit that was tested. */
int recipe_from_results(struct recipe *recipe, const char *folder, const char *test_name,
			const struct strvec *suites, const struct revision *here,
			struct error *err);
void recipe_release(struct recipe *recipe);
