/* The results folder: which files in it are ours, and who may write there. */
#pragma once

#include "model/journal.h"

#define FILE_LIST_NAME ".culprit-files"

struct folder {
	char *path;
	int lock;
	char *aside; /* where the earlier results wait, or NULL */
};

/*
 * Makes the folder if need be and locks it; an ERR_USAGE error when another run holds it. Unless
 * `keep` is set, removes the results of earlier runs, and nothing else.
 */
int folder_claim(struct folder *folder, const char *path, bool keep, struct error *err);
void folder_release(struct folder *folder);
bool folder_has_reports(const char *folder);
/* Of a folder that is claimed. The journal and the logs stay. */
void folder_remove_reports(const char *folder);
/* Clears a claimed folder, in a way that can be undone until it is released. */
void folder_set_aside(struct folder *folder);
/* Replaces the results with those that were set aside, if there are any. */
bool folder_bring_back(struct folder *folder);
/* Appends the paths that we write there. */
void folder_name_results(const char *folder, struct strvec *paths);
int64_t folder_journal_size(const char *folder);
NEVER_NULL char *folder_log_path(const char *folder, int log);
void folder_list_logs(const char *folder, struct intvec *numbers);
/* A log number that the folder does not use yet; those above it are free too. */
int folder_next_log(const char *folder);

/* Reading never follows a link inside the folder, which may come from a stranger. */
int folder_load(const char *folder, struct results *results, struct error *err);
/* A descriptor of the log, or -1. */
int folder_open_log(const char *folder, int log);
/* Appends an attempt's raw output: past `limit` bytes, its head and tail around a notice. */
void folder_read_output(const char *folder, const struct attempt *attempt, size_t limit,
			struct buf *out);
