/* Which variables a process and its children have read, from the record that the agents keep. */
#pragma once

#include "worker/target.h"

struct variable_reads {
	struct strvec by_anyone, by_project; /* names */
	unsigned switches;                   /* the classes that the Python agent applied itself */
	bool unseen;                         /* something may have read others */
};

/* Whether processes under these switches are watched with all that they start. */
bool variables_are_watched(const struct target *target, unsigned switches);
/* Has the command watched so, or not at all. The record goes into `folder`. */
void variables_watch(const struct target *target, unsigned switches, const char *folder,
		     struct strvec *env);
/*
 * `fork` is the process's id if it shares its server's record, and otherwise 0. `candidates` are
 * the names to look for where only a script's text tells what it reads.
 */
void variable_reads_load(struct variable_reads *reads, const struct target *target,
			 const char *folder, long fork, const struct strvec *candidates);
void variable_reads_release(struct variable_reads *reads);
