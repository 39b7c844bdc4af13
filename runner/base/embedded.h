/* Files compiled into the binary: configs/, web/ and the agents (under "agents/"). */
#pragma once

#include "base/span.h"

struct embedded_file {
	const char *path; /* such as "configs/stacks/cuda.json" or "agents/fence.so" */
	const char *data; /* a NUL follows */
	const char *end;
};

/* Ends at a NULL path. The files of a folder come in the order of their names. */
extern const struct embedded_file embedded_files[];

struct span embedded_bytes(const struct embedded_file *file);
/* The data is NULL when this build has no such file. */
struct span embedded_find(const char *path);
