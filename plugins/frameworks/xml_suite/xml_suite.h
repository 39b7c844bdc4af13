/*
 * What Catch2 and doctest share: each writes an XML report as its tests run, in nearly the same
 * words. The fence relays that report; without the fence it comes through a named pipe.
 */
#pragma once

#include "frameworks/native/native.h"
#include "frameworks/native/xml.h"

#include "base/strmap.h"

struct xml_case {
	char *name, *file;
	int line;
	char *tags;  /* Catch2's */
	char *group; /* Catch2's class or doctest's suite; may be NULL */
	int number;  /* doctest's, for --first and --last */
	bool skipped;
	int next_twin; /* the next case of the same name, or -1 */
	bool has_twin;
	char *element;  /* from the first pass, when the command asks for result files */
	char *failures; /* likewise */
};

struct xml_result_file {
	char *format, *path;
};

enum xml_dialect {
	DIALECT_CATCH2_V2,
	DIALECT_CATCH2_V3,
	DIALECT_DOCTEST
};

struct xml_suite {
	const struct suite_setup *setup;
	enum xml_dialect dialect;
	struct strvec argv;         /* less the flags that the plugin provides itself */
	struct strvec selection;    /* the user's words that choose tests */
	VEC(struct xml_case) cases; /* as in the listing */
	struct strmap by_name;
	VEC(struct xml_result_file) result_files;
};

/* suite.c */
/* Takes over what the case owns. */
void xml_suite_add(struct xml_suite *suite, struct xml_case item);
void xml_suite_make_listing(struct xml_suite *suite, struct listing *listing);
/* Gives the command the suite's `argv`. */
void xml_suite_command(const struct xml_suite *suite, struct command *command);
/* Where the framework's own program stands in the command; 0 when a wrapper hides it. */
size_t xml_suite_program_at(const struct command *command);
void xml_suite_close(void *data);

/* result_files.c. A NULL `path` means standard output. */
int xml_suite_ask_for_file(struct xml_suite *suite, const char *format, const char *path,
			   struct error *err);
int xml_suite_conclude(void *data, const struct first_result *results,
		       struct conclusion *conclusion, struct error *err);

/* follow.c. On success, `report` is the path to which the reporter must write. */
int xml_follow_start(void **out, struct xml_suite *suite, const struct batch *batch,
		     struct command *command, struct sink *sink, const char **report,
		     struct error *err);
void xml_follow_message(void *data, const struct message *message);
void xml_follow_readable(void *data, int fd);
void xml_follow_finish(void *data, int wait_status, bool stopped);

/* report.c: one process's report, turned into events. */
struct xml_report {
	struct xml_reader reader;
	struct xml_suite *suite;
	struct sink *sink;
	int pid, rank;
	bool keeps_details;
	bool *seen; /* by case */

	int depth;
	size_t started; /* count of listed tests */
	bool closed, in_test, crashed, any_failed, any_passed;
	char *name; /* of the running test; NULL between tests */
	int test;   /* its position, or -1 */
	enum ending ending;
	struct buf failures, context, skip_reason, printed, element;

	/* The check or message whose element is open. */
	struct {
		int depth; /* 0 when there is none */
		char *type, *file, *line;
		struct buf text;
	} check;
};

/* Set `suite`, `sink` and `rank` first, and do not move the report afterwards. */
void xml_report_feed(struct xml_report *report, struct span bytes);
/* The process is gone: shows the checks that had failed in a test that never ended. */
void xml_report_finish(struct xml_report *report);
void xml_report_release(struct xml_report *report);
