/* Files and paths. Returned strings belong to the caller unless they are const. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

#include <stdio.h>

/* Appends the file's bytes; a file of more than `limit` bytes is an ERR_USAGE error. */
int file_read(const char *path, size_t limit, struct buf *out, struct error *err);
/* Appends the text and a line end; nothing for a file that is missing, binary or too long. */
void file_read_text(const char *path, size_t limit, struct buf *out);
/* Replaces the file in one step, so that a reader never sees half of it. */
int file_write(const char *path, struct span bytes, struct error *err);
bool file_exists(const char *path);
bool file_exists_in(const char *folder, const char *name);
/* Whether both paths lead to one file or folder, which exists. */
bool same_file(const char *a, const char *b);
/* The text of a symbolic link; NULL for anything else. */
char *link_read(const char *path);
/* Returns 0, or -1 with errno set. */
int fd_write_all(int fd, struct span bytes);

/* The streamed form of file_write. */
struct new_file {
	FILE *stream;
	char *path, *temporary;
};
int new_file_open(struct new_file *file, const char *path, struct error *err);
/* Puts the file in place, or removes it and reports the write that failed. */
int new_file_commit(struct new_file *file, struct error *err);

bool dir_exists(const char *path);
/* Creates the missing parents too. */
int dir_create(const char *path, struct error *err);
/* Sorted entry names; nothing if the folder cannot be read. */
void dir_list(const char *path, struct strvec *names);
/* Appends the files that a glob matches, in order. A relative one starts from `dir`, which is
 * literal. */
void files_matching(const char *dir, const char *pattern, struct strvec *paths);
/* Removes a file or a tree without following links, as far as it can. */
void tree_remove(const char *path);

/* An absolute `name` or a NULL `dir` gives `name`. */
NEVER_NULL char *path_join(const char *dir, const char *name);
/* Resolves links where the path exists, and `.` and `..` where it does not. */
NEVER_NULL char *path_absolute(const char *path);
NEVER_NULL char *path_parent(const char *path);
const char *path_name(const char *path);
/* The part of `path` below `dir` ("" for `dir` itself), or NULL. Compares text only. */
const char *path_below(const char *path, const char *dir);
/* Finds a program as the shell would from `cwd` (NULL: here) with `search_path` (NULL: ours). */
char *program_find(const char *name, const char *search_path, const char *cwd);
