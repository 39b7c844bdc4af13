/*
 * The list, in the results folder, of the files that a run found and did not remove. Its date says
 * until when the run's own processes may have written.
 */
#pragma once

#include "base/strmap.h"
#include "session/state.h"

struct file_list {
	char *base; /* what its folders are relative to */
	struct buf text;
	struct strvec outputs; /* where the run's own output went */
	struct strmap folders; /* to the offset of their names, which end with an empty one */
};

/* Unless `whole`, only of as many upper folders as a run of this length has time for. */
void file_list_save(const struct session *session, bool whole);
/* Appends what brings a session's list up to date. */
void file_list_describe_all(const void *session, struct buf *out);
NEVER_NULL char *file_list_path(const struct session *session);
/* False if that run left none. Release it either way. */
bool file_list_load(struct file_list *list, const struct session *session, const struct run *run);
/* The first of the folder's names; NULL if it is not in the list. */
const char *file_list_names(const struct file_list *list, const char *folder);
void file_list_release(struct file_list *list);
