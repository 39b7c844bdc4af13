/*
 * What a folder outside the checkout tells a process that asks for it or lists it. A folder has no
 * content to compare and no owner on record, so it is judged by the files in it.
 */
#pragma once

#include "tree/facts.h"

/* Every run leaves one, so that it is there says nothing. What it holds does. */
bool file_is_test_report(const char *path, const struct file_state *file);
/* An empty one, such as a lock, that an earlier run on trunk made and that was left in place. */
bool file_is_trunks_leftover(const struct finder *finder, const char *path,
			     const struct file_state *file);
/* Whether it was altered after the change came, and is no place that every job alters. */
bool folder_is_telling(struct finder *finder, const char *path, const struct file_state *state);
/* Whether it came after the change, and holds nothing that would be there without it. */
bool folder_is_unexplained(struct finder *finder, const char *path, const struct file_state *state);
/* Appends what in it came after the change and is not clean. */
void folder_list_newcomers(struct finder *finder, const char *path, const struct file_state *state,
			   struct strvec *found);
