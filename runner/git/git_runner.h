/* Running the git program in a repository of our own. */
#pragma once

#include "git/git.h"

struct git_runner {
	const char *dir;
	double timeout;
	struct strvec env;
	struct buf output; /* of the last command */
};

/* It gets the origin, credentials and filters of `source`, which may be NULL, but no forge token.
 */
void git_runner_init(struct git_runner *git, const char *dir, const struct checkout *source,
		     double timeout);
void git_runner_configure(struct git_runner *git, const char *key, const char *value);
void git_runner_release(struct git_runner *git);
/* `words` is NULL-ended. Anything but exit status 0 is an error. */
int git_runner_run(struct git_runner *git, const char *const *words, struct error *err);
#define GIT_RUN(git, err, ...)                                                                     \
	git_runner_run((git), (const char *const[]){__VA_ARGS__, NULL}, (err))

/* Appends a colon and the last lines of a program's output, cleaned, for an error message. */
void quote_output_end(struct buf *out, const struct buf *output);
