#include "git/git.h"

#include "base/files.h"

#include <sys/wait.h>

enum {
	PROGRAM_TIMEOUT = 120,
	POINTER_FILE_LIMIT = 1 << 16
};

/*
 * libgit2 parses every certificate of the host as it starts, and has no option against that.
 * mbedTLS is quick about it. OpenSSL 3 is not, but can be given an empty file.
 */
static void start_without_certificates(void)
{
	char *chosen = xstrdup(getenv("SSL_CERT_FILE"));

	setenv("SSL_CERT_FILE", "/dev/null", 1);
	git_libgit2_init();
	if (chosen)
		setenv("SSL_CERT_FILE", chosen, 1);
	else
		unsetenv("SSL_CERT_FILE");
	free(chosen);
}

void libgit2_start(void)
{
	static const char *harmless_to_readers[] = {"partialclone", "worktreeconfig",
						    "preciousobjects", "relativeworktrees"};
	static bool started;

	if (started)
		return;
	started = true;
	start_without_certificates();
	/* Containers mount another user's checkout, and libgit2 runs nothing that it configures. */
	git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
	git_libgit2_opts(GIT_OPT_SET_EXTENSIONS, harmless_to_readers,
			 COUNT_OF(harmless_to_readers));
	git_libgit2_opts(GIT_OPT_ENABLE_STRICT_HASH_VERIFICATION, 0);
}

int libgit2_error(struct error *err, const char *doing)
{
	const git_error *last = git_error_last();

	return error_set(err, ERR_SYSTEM, "%s: %s", doing, last ? last->message : "unknown error");
}

/* The path that a file such as `.git` or `commondir` holds after `prefix`, or NULL. */
static char *read_pointer_file(const char *dir, const char *name, const char *prefix)
{
	char *file = path_join(dir, name), *target = NULL;
	struct buf text = {0};

	if (file_read(file, POINTER_FILE_LIMIT, &text, NULL) == 0) {
		struct span line = span_trim(buf_span(&text));

		if (span_take(&line, prefix)) {
			target = span_dup(line);
			string_replace(&target, path_join(dir, target));
			string_replace(&target, path_absolute(target));
		}
	}
	buf_release(&text);
	free(file);
	return target;
}

static char *git_dir_of(const char *dir)
{
	char *head = path_join(dir, ".git/HEAD");
	bool plain = file_exists(head);

	free(head);
	return plain ? path_join(dir, ".git") : read_pointer_file(dir, ".git", "gitdir: ");
}

bool checkout_find(struct checkout *checkout, const char *dir)
{
	*checkout = (struct checkout){.root = path_absolute(dir ? dir : ".")};
	while (!(checkout->git_dir = git_dir_of(checkout->root))) {
		if (string_equals(checkout->root, "/")) {
			checkout_release(checkout);
			return false;
		}
		string_replace(&checkout->root, path_parent(checkout->root));
	}
	checkout->common_dir = read_pointer_file(checkout->git_dir, "commondir", "");
	if (!checkout->common_dir)
		checkout->common_dir = xstrdup(checkout->git_dir);
	return true;
}

bool checkout_open(struct checkout *checkout, const char *dir)
{
	if (!checkout_find(checkout, dir))
		return false;
	libgit2_start();
	if (git_repository_open_ext(&checkout->handle, checkout->root,
				    GIT_REPOSITORY_OPEN_NO_SEARCH, NULL) != 0)
		checkout->handle = NULL;
	return true;
}

void checkout_release(struct checkout *checkout)
{
	git_repository_free(checkout->handle);
	free(checkout->root);
	free(checkout->git_dir);
	free(checkout->common_dir);
	*checkout = (struct checkout){0};
}

/* libgit2's own answer is wrong in a linked worktree. */
bool checkout_is_shallow(const struct checkout *checkout)
{
	char *file = path_join(checkout->common_dir, "shallow");
	bool shallow = file_exists(file);

	free(file);
	return shallow;
}

void git_isolate_environment(struct strvec *env)
{
	static const char *const variables[] = {"GIT_DIR",        "GIT_WORK_TREE",
						"GIT_INDEX_FILE", "GIT_COMMON_DIR",
						"GIT_PREFIX",     "GIT_OBJECT_DIRECTORY"};

	for (size_t i = 0; i < COUNT_OF(variables); i++)
		env_unset(env, variables[i]);
	env_set(env, "GIT_TERMINAL_PROMPT", "0");
}

int checkout_run_git(const struct checkout *checkout, const char *const *words, struct buf *output)
{
	struct command_options options = {.timeout = PROGRAM_TIMEOUT, .discard_stderr = true};
	struct command command = {.cwd = xstrdup(checkout->root)};
	struct command_result result;
	struct error ignored;
	int rc;

	/* Naming the folders lets git read a checkout that another user owns. */
	strvec_push_each(&command.argv, "git", "--git-dir", checkout->git_dir, "--work-tree",
			 checkout->root, "--literal-pathspecs", "-c", "core.fsmonitor=");
	strvec_push_array(&command.argv, (char *const *)words);
	env_inherit(&command.env);
	git_isolate_environment(&command.env);
	env_set(&command.env, "GIT_OPTIONAL_LOCKS", "0");
	if (checkout->more_objects)
		env_set(&command.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES", checkout->more_objects);
	rc = command_run(&command, &options, output, &result, &ignored);
	command_release(&command);
	return rc == 0 && WIFEXITED(result.wait_status) ? WEXITSTATUS(result.wait_status) : -1;
}
