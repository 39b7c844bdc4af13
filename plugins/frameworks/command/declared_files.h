/* The JUnit files that a command is declared to write, and which of them one process wrote. */
#pragma once

#include "exec/framework.h"
#include "model/junit.h"

#include <sys/stat.h>

/* A JUnit file as it was before the process started. */
struct earlier_file {
	char *path;
	struct stat status;
	char *copy; /* during a rerun: where its bytes are kept */
};

struct declared_files {
	const struct suite_setup *setup;
	bool first_pass;
	VEC(struct earlier_file) earlier;
};

struct files_read {
	size_t written, with_failures;
};

bool declares_junit(const struct suite_setup *setup);
/* These tell the agent in the command where the results go, and where they may come from. */
void declared_files_name(const struct suite_setup *setup, struct command *command);
void declared_files_name_folders(const struct suite_setup *setup, struct command *command);

/* Before the process starts. `files` needs releasing even after a failure. */
int declared_files_remember(struct declared_files *files, const struct suite_setup *setup,
			    const struct batch *batch, struct error *err);
/* Reads those that the process wrote. What cannot be read is a line in `problems`. */
struct files_read declared_files_read(const struct declared_files *files,
				      void (*found)(void *, const struct junit_case *),
				      void *context, struct buf *problems);
/* Whether the process wrote one no later than `mark`. False if there is no such file. */
bool declared_files_precede(const struct declared_files *files, const char *mark);
void declared_files_name_unwritten(const struct declared_files *files, bool failed,
				   struct sink *sink, struct buf *problems);
/* After a rerun, the first pass's files are put back. */
void declared_files_restore(const struct declared_files *files, struct sink *sink);
void declared_files_release(struct declared_files *files);
