/* Making a suite of a program that a script has started, if it is a framework that we know. */
#pragma once

#include "base/inheritance.h"
#include "worker/host.h"

struct started_suite {
	struct suite_spec spec;
	struct suite_config config; /* the script's, but for its name, command and variables */
	struct inheritance inheritance;
};

struct started_suites {
	struct started_suite **items;
	size_t len, cap;
	VEC(struct buf *) reads; /* of each script, since its suites outlive it */
};

/* What the program said of itself. */
struct introduction {
	pid_t pid;
	struct command command; /* with what we added to the script's environment */
	bool is_framework;      /* although it may run as it is */

	/* For a call of a framework inside a Python program, whose command that is. */
	char *framework;
	int driver;              /* the tag of that program's reads */
	struct strvec words;     /* for the suite's name */
	struct strvec variables; /* that the driver has set */
	char *obstacle;          /* why the driver would notice that its tests ran elsewhere */
};

void introduction_release(struct introduction *program);

/* NULL when the program is to run as it is. The suite stays in `suites` until the run ends. */
struct started_suite *started_suites_add(struct started_suites *suites, struct host *host,
					 const struct suite_spec *script,
					 const struct strvec *added, struct introduction *program);
void started_suites_release(struct started_suites *suites);
