#include "tree/export.h"

#include "base/files.h"
#include "base/interrupt.h"

enum {
	SHALLOW_FILE_LIMIT = 64 << 20
};

struct export_job {
	struct checkout source;
	const char *commit;
	const char *target;
	const struct command_options *options;
	struct git_runner git;
};

static int start_empty(struct export_job *job, struct error *err)
{
	tree_remove(job->target);
	if (dir_create(job->target, err) != 0)
		return -1;
	/* Whatever the host's defaults: the objects are borrowed, and the tags go to packed-refs.
	 */
	env_set(&job->git.env, "GIT_DEFAULT_HASH",
		strlen(job->commit) > GIT_OID_HEXSZ ? "sha256" : "sha1");
	env_set(&job->git.env, "GIT_DEFAULT_REF_FORMAT", "files");
	return GIT_RUN(&job->git, err, "init", "--quiet", "--template=");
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
	if (GIT_RUN(&job->git, err, "checkout", "--quiet", "--detach", job->commit) != 0 ||
	    GIT_RUN(&job->git, err, "ls-files", "--deleted") != 0)
		return -1;
	return job->git.output.len ? error_set(err, ERR_SYSTEM, "some of its files are missing")
				   : 0;
}

static int write_files(struct export_job *job, struct error *err)
{
	if (start_empty(job, err) != 0 || borrow_objects(job, err) != 0)
		return -1;
	if (check_out(job, err) == 0)
		return 0;
	if (interrupt_signal() || start_empty(job, err) != 0)
		return -1;
	if (GIT_RUN(&job->git, err, "fetch", "--quiet", "--depth=1", "origin", job->commit) != 0)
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
		rc = GIT_RUN(&job->git, err, "submodule", "update", "--init", "--recursive", "--",
			     path);
	free(marker);
	free(target);
	free(source);
	return rc == 0 ? 0 : error_context(err, "submodule %s", path);
}

static int export_submodules(struct export_job *job, struct error *err)
{
	int rc = GIT_RUN(&job->git, err, "ls-files", "--stage", "-z");
	struct buf listing = job->git.output;
	struct span rest = buf_span(&listing), entry, id, stage;

	job->git.output = (struct buf){0};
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
	git_runner_init(&job.git, target, &job.source, options->timeout);
	rc = write_files(&job, err);
	if (rc == 0)
		rc = export_submodules(&job, err);
	git_runner_release(&job.git);
	checkout_release(&job.source);
	return rc;
}

int export_once(const char *root, const char *commit, const char *target, struct error *err)
{
	if (dir_exists(target) ||
	    export_commit(root, commit, target, &(struct command_options){0}, err) == 0)
		return 0;
	tree_remove(target);
	return -1;
}
