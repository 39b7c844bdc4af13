/*
 * Watching what a keeper's descendants use, without privileges. A seccomp filter stops each call
 * that opens, runs, connects or alters a file; the keeper appends it to a record (record.h), and
 * lets it go on or refuses it. The stop is a seccomp notification, or else one of ptrace.
 *
 * Processes are recorded by unit. The child starts one, and so does any descendant that opens a
 * marked file, as a fork server's worker does; all others belong to their parent's.
 */
#pragma once

#include "base/strvec.h"
#include "base/watch/record.h"

#include <sys/types.h>

/* With only `record` set, it looks on and changes nothing. The lists are sets (path_set.h). */
struct watch_rules {
	char *record;           /* must exist; several keepers may share it */
	char *unit_marks;       /* a wildcard for the paths that start a unit, and name it */
	char *misses_below;     /* what is missing is recorded only in here */
	bool repeats_questions; /* asking and listing are recorded each time, and of a link too */
	bool notes_absence; /* so are removals, and other calls that depend on a name being free */
	struct strvec writable;
	struct strvec guarded; /* writes are refused, unless `writable` has the path */
	struct strvec lent; /* a writable link to one of these becomes a copy when it is written */
	/* Writes anywhere else: */
	char *undo;          /* are noted in this folder (undo.h) */
	bool only_new_files; /* may append to the files that are there, but not alter them */

	/* With this time, links, removals and what is missing from folders are recorded too. */
	int64_t changed_since;
	struct strvec
		copiers; /* programs that come to the same whether their target exists or not */
	/* Called in the keeper. Whether a file is to seem absent (withheld.h); needs `undo`. */
	bool (*withholds)(void *context, const char *path, const struct file_state *file);
	void *context;
};
void watch_rules_release(struct watch_rules *rules);

struct watch;

/* For the keeper, before it forks. `unit` names the child's. */
NEVER_NULL struct watch *watch_new(const struct watch_rules *rules, const char *unit);
/* The child and the keeper each call theirs after the fork. A failure goes into the record. */
void watch_enter(struct watch *watch);
void watch_attach(struct watch *watch, pid_t child);
/* The descriptors that the keeper must leave open. */
void watch_descriptors(const struct watch *watch, struct intvec *fds);
/* Readable when watch_serve has work; -1 if it never has. */
int watch_fd(const struct watch *watch);
void watch_serve(struct watch *watch, short poll_events);
/* Takes a status from waitpid. True if it was only a stop, which has been dealt with. */
bool watch_take_stop(struct watch *watch, pid_t pid, int wait_status);
