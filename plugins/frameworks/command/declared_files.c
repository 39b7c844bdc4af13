#include "frameworks/command/declared_files.h"

#include "base/files.h"
#include "frameworks/native/xml.h"

#include <fcntl.h>
#include <limits.h>

bool declares_junit(const struct suite_setup *setup)
{
	return setup->junit && setup->junit->len > 0;
}

static void find_junit_files(const struct suite_setup *setup, struct strvec *paths)
{
	if (declares_junit(setup))
		VEC_EACH (pattern, setup->junit)
			files_matching(setup->command->cwd, *pattern, paths);
}

static int copy_file(const char *from, const char *to, struct error *err)
{
	struct buf bytes = {0};
	int rc = file_read(from, INT_MAX, &bytes, err);

	if (rc == 0)
		rc = result_file_write(to, buf_span(&bytes), err);
	buf_release(&bytes);
	return rc;
}

int declared_files_remember(struct declared_files *files, const struct suite_setup *setup,
			    const struct batch *batch, struct error *err)
{
	struct strvec paths = {0};
	int rc = 0;

	*files = (struct declared_files){setup, batch->first_pass};
	find_junit_files(setup, &paths);
	for (size_t i = 0; rc == 0 && i < paths.len; i++) {
		struct earlier_file file = {0};

		if (stat(paths.items[i], &file.status) != 0)
			continue;
		file.path = xstrdup(paths.items[i]);
		if (!files->first_pass) {
			file.copy = xasprintf("%s/junit-%zu", batch->scratch, i);
			rc = copy_file(file.path, file.copy, err);
		}
		VEC_PUSH(&files->earlier, file);
	}
	strvec_release(&paths);
	return rc;
}

/* The fence knows no braces, so for those it gets the files that the first pass wrote. */
void declared_files_name(const struct suite_setup *setup, struct command *command)
{
	struct buf lines = {0};

	VEC_EACH (pattern, setup->junit) {
		struct strvec paths = {0};

		if (strchr(*pattern, '{'))
			files_matching(setup->command->cwd, *pattern, &paths);
		else
			buf_printf(&lines, "%s\t%s\n", **pattern == '/' ? "" : setup->command->cwd,
				   *pattern);
		VEC_EACH (path, &paths) {
			char *folder = path_parent(*path);

			buf_printf(&lines, "%s\t%s\n", folder, path_name(*path));
			free(folder);
		}
		strvec_release(&paths);
	}
	env_set(&command->env, "CULPRIT_FENCE_RESULTS", buf_string(&lines));
	buf_release(&lines);
}

/* A script may move its runner's file into place from one of these folders. */
void declared_files_name_folders(const struct suite_setup *setup, struct command *command)
{
	const char *temporary = env_get(&command->env, "TMPDIR");
	struct strvec paths = {0}, folders = {0};
	struct buf lines = {0};

	strvec_push_each(&folders, setup->command->cwd, temporary ? temporary : "/tmp");
	find_junit_files(setup, &paths);
	VEC_EACH (path, &paths) {
		char *folder = path_parent(*path);

		strvec_push_unique(&folders, folder);
		free(folder);
	}
	VEC_EACH (folder, &folders)
		buf_printf(&lines, "%s\t*\n", *folder);
	env_set(&command->env, "CULPRIT_FENCE_NEARBY", buf_string(&lines));
	buf_release(&lines);
	strvec_release(&folders);
	strvec_release(&paths);
}

static const struct earlier_file *earlier_at(const struct declared_files *files, const char *path)
{
	VEC_EACH (file, &files->earlier)
		if (strcmp(file->path, path) == 0)
			return file;
	return NULL;
}

static bool is_stale(const struct earlier_file *file)
{
	struct stat now;

	return file && stat(file->path, &now) == 0 && now.st_ino == file->status.st_ino &&
	       now.st_size == file->status.st_size &&
	       memcmp(&now.st_mtim, &file->status.st_mtim, sizeof(now.st_mtim)) == 0 &&
	       memcmp(&now.st_ctim, &file->status.st_ctim, sizeof(now.st_ctim)) == 0;
}

struct reading {
	void (*found)(void *, const struct junit_case *);
	void *context;
	bool has_failure;
};

static void pass_on(void *context, const struct junit_case *test)
{
	struct reading *reading = context;

	reading->has_failure |= ending_is_failure(test->ending);
	reading->found(reading->context, test);
}

struct files_read declared_files_read(const struct declared_files *files,
				      void (*found)(void *, const struct junit_case *),
				      void *context, struct buf *problems)
{
	struct files_read read = {0};
	struct strvec paths = {0};
	struct error err;

	find_junit_files(files->setup, &paths);
	VEC_EACH (path, &paths) {
		const struct earlier_file *earlier = earlier_at(files, *path);
		struct reading reading = {found, context};

		if (is_stale(earlier))
			continue;
		if (junit_read(*path, pass_on, &reading, &err) != 0)
			buf_printf(problems, "%s\n", err.message);
		read.written++;
		read.with_failures += reading.has_failure;
		if (!files->first_pass && !earlier)
			remove(*path);
	}
	strvec_release(&paths);
	return read;
}

static int64_t modified_at(const char *path)
{
	struct stat file;

	return stat(path, &file) ? -1 : file.st_mtim.tv_sec * 1000000000LL + file.st_mtim.tv_nsec;
}

bool declared_files_precede(const struct declared_files *files, const char *mark)
{
	int64_t marked_at = modified_at(mark);
	struct strvec paths = {0};
	bool found = false;

	if (marked_at >= 0)
		find_junit_files(files->setup, &paths);
	VEC_EACH (path, &paths)
		found |= !is_stale(earlier_at(files, *path)) && modified_at(*path) <= marked_at;
	strvec_release(&paths);
	return found;
}

/* A script that stops at a failure, even an excused one, leaves its later tests unrun. */
void declared_files_name_unwritten(const struct declared_files *files, bool failed,
				   struct sink *sink, struct buf *problems)
{
	struct buf names = {0};

	VEC_EACH (pattern, files->setup->junit) {
		struct strvec paths = {0};
		bool written = false;

		files_matching(files->setup->command->cwd, *pattern, &paths);
		VEC_EACH (path, &paths)
			written |= !is_stale(earlier_at(files, *path));
		if (!written)
			buf_printf(&names, "%s%s", names.len ? ", " : "the command wrote no ",
				   *pattern);
		strvec_release(&paths);
	}
	if (names.len && failed)
		buf_printf(problems, "%s, so some of its tests may not have run\n", names.data);
	if (names.len && !failed) {
		buf_puts(&names, "; that will block any run in which it fails");
		sink->emit(sink, &(struct event){.type = EVENT_NOTE, .text = buf_span(&names)});
	}
	buf_release(&names);
}

void declared_files_restore(const struct declared_files *files, struct sink *sink)
{
	struct error err;

	VEC_EACH (file, &files->earlier) {
		const struct timespec times[] = {file->status.st_atim, file->status.st_mtim};

		if (!file->copy || is_stale(file))
			continue;
		if (copy_file(file->copy, file->path, &err) == 0)
			utimensat(AT_FDCWD, file->path, times, 0);
		else
			sink->emit(sink, &(struct event){.type = EVENT_NOTE,
							 .text = span_of(err.message)});
	}
}

void declared_files_release(struct declared_files *files)
{
	VEC_EACH (file, &files->earlier) {
		free(file->path);
		free(file->copy);
	}
	VEC_RELEASE(&files->earlier);
}
