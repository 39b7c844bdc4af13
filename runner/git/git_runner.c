#include "git/git_runner.h"

#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"
#include "config/ci.h"

enum {
	QUOTED_BYTES = 1200
};

void quote_output_end(struct buf *out, const struct buf *output)
{
	struct buf clean = {0};
	struct span tail, cut_line;

	text_clean(&clean, utf8_tail(buf_span(output), (size_t)QUOTED_BYTES * 8));
	secrets_redact(&clean);
	tail = span_trim(utf8_tail(buf_span(&clean), QUOTED_BYTES));
	if (clean.len > QUOTED_BYTES && memchr(tail.data, '\n', tail.len))
		span_split(&tail, '\n', &cut_line);
	if (tail.len)
		buf_printf(out, ":\n%.*s", SPAN_ARGS(tail));
	buf_release(&clean);
}

static void add_setting(struct strvec *env, struct span key, struct span value)
{
	const char *known = env_get(env, "GIT_CONFIG_COUNT");
	int count = 0;

	if (known)
		string_to_int(known, &count);
	strvec_pushf(env, "GIT_CONFIG_KEY_%d=%.*s", count, SPAN_ARGS(key));
	strvec_pushf(env, "GIT_CONFIG_VALUE_%d=%.*s", count, SPAN_ARGS(value));
	env_unset(env, "GIT_CONFIG_COUNT");
	strvec_pushf(env, "GIT_CONFIG_COUNT=%d", count + 1);
}

/* Through the environment, so that the source's credentials are never written into the copy. */
static void lend_settings(const struct checkout *source, struct strvec *env)
{
	char *lfs_objects = path_join(source->common_dir, "lfs");
	struct buf settings = {0};
	struct span rest, entry, key;

	if (dir_exists(lfs_objects))
		add_setting(env, span_of("lfs.storage"), span_of(lfs_objects));
	CHECKOUT_GIT(source, &settings, "config", "--local", "--includes", "--null", "--get-regexp",
		     ("^((http|url|credential|filter|lfs)\\.|remote\\.origin\\.url$|"
		      "core\\.(sshcommand|autocrlf|eol)$)"));
	rest = buf_span(&settings);
	while (span_split(&rest, '\0', &entry))
		if (span_split(&entry, '\n', &key))
			add_setting(env, key, entry);
	buf_release(&settings);
	free(lfs_objects);
}

void git_runner_init(struct git_runner *git, const char *dir, const struct checkout *source,
		     double timeout)
{
	*git = (struct git_runner){.dir = dir, .timeout = timeout};
	env_inherit(&git->env);
	ci_remove_tokens(&git->env);
	git_isolate_environment(&git->env);
	if (source)
		lend_settings(source, &git->env);
}

void git_runner_configure(struct git_runner *git, const char *key, const char *value)
{
	add_setting(&git->env, span_of(key), span_of(value));
}

void git_runner_release(struct git_runner *git)
{
	strvec_release(&git->env);
	buf_release(&git->output);
}

int git_runner_run(struct git_runner *git, const char *const *words, struct error *err)
{
	struct command command = {.cwd = xstrdup(git->dir)};
	struct command_options options = {.timeout = git->timeout};
	struct command_result result;
	int rc;

	strvec_push_each(&command.argv, "git", "-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0");
	strvec_push_array(&command.argv, (char *const *)words);
	strvec_push_array(&command.env, git->env.items);
	buf_truncate(&git->output, 0);
	rc = command_run(&command, &options, &git->output, &result, err);
	if (rc == 0 && !command_succeeded(&result)) {
		struct buf quote = {0};

		quote_output_end(&quote, &git->output);
		rc = error_set(err, ERR_SYSTEM, "git %s failed%s", words[0], buf_string(&quote));
		buf_release(&quote);
	}
	command_release(&command);
	return rc;
}
