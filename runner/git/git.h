/*
 * Reading a git repository. libgit2 does the work; the git program stands in for a repository that
 * libgit2 cannot open (SHA-256, reftable) and for objects that a partial clone has yet to fetch.
 */
#pragma once

#include "base/command.h"

#include <git2.h>

/* Starts libgit2, without certificates: a caller that goes to the network must load them. */
void libgit2_start(void);
/* An ERR_SYSTEM error that ends in libgit2's own message. Gives -1. */
int libgit2_error(struct error *err, const char *doing);

struct checkout {
	char *root;
	char *git_dir;
	char *common_dir; /* holds the objects; differs from git_dir in a linked worktree */
	const char
		*more_objects;  /* borrowed; a folder in which the git program looks too, or NULL */
	git_repository *handle; /* NULL when libgit2 cannot open it */
};

/* Finds the checkout around `dir`, without opening it. */
bool checkout_find(struct checkout *checkout, const char *dir);
bool checkout_open(struct checkout *checkout, const char *dir);
void checkout_release(struct checkout *checkout);
bool checkout_is_shallow(const struct checkout *checkout);

/* Each of these gives NULL when there is no such thing. */
char *checkout_resolve(const struct checkout *checkout, const char *revision);
/* The full name of the ref that a symbolic ref points to. */
char *checkout_follow(const struct checkout *checkout, const char *ref);
char *checkout_setting(const struct checkout *checkout, const char *key);
char *checkout_merge_base(const struct checkout *checkout, const char *head, const char *trunk);

/* Appends the commit as it is stored. False when the clone lacks it. */
bool checkout_read_commit(const struct checkout *checkout, const char *commit, struct buf *out);
/* Appends the ids of its parents, even those beyond the edge of a shallow clone. */
bool checkout_parents(const struct checkout *checkout, const char *commit, struct strvec *parents);
/* Appends `commit` and its first-parent ancestors, up to `limit` in all. */
void checkout_lineage(const struct checkout *checkout, const char *commit, size_t limit,
		      struct strvec *commits);

enum file_lookup {
	FILE_FOUND,
	FILE_ABSENT,
	FILE_UNREADABLE
};
enum file_lookup checkout_read_file(const struct checkout *checkout, const char *commit,
				    const char *path, struct buf *out);
/* Appends the tracked files that differ between two commits; `to` is NULL for the checkout. False
 * when the clone cannot tell. */
bool checkout_changed_files(const struct checkout *checkout, const char *from, const char *to,
			    struct strvec *files);
/* Whether a tracked file differs from HEAD. */
bool checkout_is_dirty(const struct checkout *checkout);

/* Keeps git from prompting, and from following a calling hook's variables to another repository. */
void git_isolate_environment(struct strvec *env);
/* Runs git on the checkout with NULL-ended `words`. Gives its exit status, or -1. */
int checkout_run_git(const struct checkout *checkout, const char *const *words, struct buf *output);
#define CHECKOUT_GIT(checkout, output, ...)                                                        \
	checkout_run_git((checkout), (const char *const[]){__VA_ARGS__, NULL}, (output))
