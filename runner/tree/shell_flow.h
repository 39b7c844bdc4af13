/*
 * Whether something that a shell script or a Makefile finds out can decide its suite's variables or
 * options. It is followed through variables, files, functions and branches, in no particular order.
 */
#pragma once

#include "base/command.h"

struct flow_query {
	bool (*is_source)(const char *statement, const void *context);
	const void *context;
	/* What it gives are the names of tests, so passing those on decides nothing. */
	bool names_tests;
	const struct command *suite;
};

bool shell_flow_reaches_suite(const char *text, const struct flow_query *query);
