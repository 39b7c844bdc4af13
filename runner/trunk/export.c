#include "trunk/export.h"

#include "base/files.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "base/text.h"

enum {
	QUOTED_BYTES = 1200,
	SHALLOW_FILE_LIMIT = 64 << 20
};

struct export_job {
	struct checkout source;
	const char *commit;
	const char *target;
	const struct command_options *options;
	struct strvec env;
	struct buf output; /* of the last git command */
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

static int run_git(struct export_job *job, const char *const *words, struct error *err)
{
	struct command command = {.cwd = xstrdup(job->target)};
	struct command_options options = {.timeout = job->options->timeout};
	struct command_result result;
	int rc;

	strvec_push_each(&command.argv, "git", "-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0");
	strvec_push_array(&command.argv, (char *const *)words);
	strvec_push_array(&command.env, job->env.items);
	buf_truncate(&job->output, 0);
	rc = command_run(&command, &options, &job->output, &result, err);
	if (rc == 0 && !command_succeeded(&result)) {
		struct buf quote = {0};

		quote_output_end(&quote, &job->output);
		rc = error_set(err, ERR_SYSTEM, "git %s failed%s", words[0], buf_string(&quote));
		buf_release(&quote);
	}
	command_release(&command);
	return rc;
}
#define RUN_GIT(job, err, ...) run_git((job), (const char *const[]){__VA_ARGS__, NULL}, (err))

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
static void lend_settings(struct export_job *job)
{
	char *lfs_objects = path_join(job->source.common_dir, "lfs");
	struct buf settings = {0};
	struct span rest, entry, key;

	env_inherit(&job->env);
	git_isolate_environment(&job->env);
	if (dir_exists(lfs_objects))
		add_setting(&job->env, span_of("lfs.storage"), span_of(lfs_objects));
	CHECKOUT_GIT(&job->source, &settings, "config", "--local", "--includes", "--null",
		     "--get-regexp",
		     "^((http|url|credential|filter|lfs)\\.|remote\\.origin\\.url$|"
		     "core\\.(sshcommand|autocrlf|eol)$)");
	rest = buf_span(&settings);
	while (span_split(&rest, '\0', &entry))
		if (span_split(&entry, '\n', &key))
			add_setting(&job->env, key, entry);
	buf_release(&settings);
	free(lfs_objects);
}

static int start_empty(struct export_job *job, struct error *err)
{
	tree_remove(job->target);
	if (dir_create(job->target, err) != 0)
		return -1;
	if (strlen(job->commit) > GIT_OID_HEXSZ)
		return RUN_GIT(job, err, "init", "--quiet",
			       "--template=", "--object-format=sha256");
	return RUN_GIT(job, err, "init", "--quiet", "--template=");
}

static int write_git_file(const struct export_job *job, const char *name, const struct buf *text,
			  struct error *err)
{
	char *path = xasprintf("%s/.git/%s", job->target, name);
	int rc = text->len ? file_write(path, buf_span(text), err) : 0;

	free(path);
	return rc;
}

/* The tags come too, because builds take their version number from `git describe`. */
static int borrow_objects(struct export_job *job, struct error *err)
{
	char *shallow_file = path_join(job->source.common_dir, "shallow");
	struct buf objects = {0}, shallow = {0}, tags = {0};
	int rc;

	buf_printf(&objects, "%s/objects\n", job->source.common_dir);
	file_read(shallow_file, SHALLOW_FILE_LIMIT, &shallow, NULL);
	CHECKOUT_GIT(&job->source, &tags, "show-ref", "--tags");
	rc = write_git_file(job, "objects/info/alternates", &objects, err) ||
	     write_git_file(job, "shallow", &shallow, err) ||
	     write_git_file(job, "packed-refs", &tags, err);
	buf_release(&objects);
	buf_release(&shallow);
	buf_release(&tags);
	free(shallow_file);
	return rc ? -1 : 0;
}

static int check_out(struct export_job *job, struct error *err)
{
	/* Some versions of git only complain of a file that they cannot read, and exit 0. */
	if (RUN_GIT(job, err, "checkout", "--quiet", "--detach", job->commit) != 0 ||
	    RUN_GIT(job, err, "ls-files", "--deleted") != 0)
		return -1;
	return job->output.len ? error_set(err, ERR_SYSTEM, "some of its files are missing") : 0;
}

static int write_files(struct export_job *job, struct error *err)
{
	if (start_empty(job, err) != 0 || borrow_objects(job, err) != 0)
		return -1;
	if (check_out(job, err) == 0)
		return 0;
	if (interrupt_signal() || start_empty(job, err) != 0)
		return -1;
	if (RUN_GIT(job, err, "fetch", "--quiet", "--depth=1", "origin", job->commit) != 0)
		return error_context(err, "this clone lacks its files");
	return check_out(job, err);
}

static int export_submodule(struct export_job *job, const char *path, const char *commit,
			    struct error *err)
{
	char *source = path_join(job->source.root, path), *target = path_join(job->target, path);
	char *marker = path_join(source, ".git");
	int rc = 0;

	/* One that the user left empty stays so; one that the change removed must be fetched. */
	if (file_exists(marker))
		rc = export_commit(source, commit, target, job->options, err);
	else if (!dir_exists(source))
		rc = RUN_GIT(job, err, "submodule", "update", "--init", "--recursive", "--", path);
	free(marker);
	free(target);
	free(source);
	return rc == 0 ? 0 : error_context(err, "submodule %s", path);
}

static int export_submodules(struct export_job *job, struct error *err)
{
	int rc = RUN_GIT(job, err, "ls-files", "--stage", "-z");
	struct buf listing = job->output;
	struct span rest = buf_span(&listing), entry, id, stage;

	job->output = (struct buf){0};
	while (rc == 0 && span_split(&rest, '\0', &entry)) {
		if (span_take(&entry, "160000 ") && span_split(&entry, ' ', &id) &&
		    span_split(&entry, '\t', &stage)) {
			char *path = span_dup(entry), *commit = span_dup(id);

			rc = export_submodule(job, path, commit, err);
			free(commit);
			free(path);
		}
	}
	buf_release(&listing);
	return rc;
}

int export_commit(const char *root, const char *commit, const char *target,
		  const struct command_options *options, struct error *err)
{
	struct export_job job = {.commit = commit, .target = target, .options = options};
	int rc;

	if (!checkout_find(&job.source, root))
		return error_set(err, ERR_SYSTEM, "%s is not a git repository", root);
	lend_settings(&job);
	rc = write_files(&job, err);
	if (rc == 0)
		rc = export_submodules(&job, err);
	buf_release(&job.output);
	strvec_release(&job.env);
	checkout_release(&job.source);
	return rc;
}
