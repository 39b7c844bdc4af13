#include "frameworks/detect/project.h"

#include "base/encoding.h"
#include "base/files.h"
#include "frameworks/frameworks.h"

#include <sys/stat.h>

enum {
	DEEPEST_FOLDER = 4,
	MOST_FOLDERS = 20000,
	LARGEST_FILE = 16 << 20
};

static bool name_is_taken(const struct project *project, const char *name)
{
	VEC_EACH (suite, &project->suites)
		if (string_equals(suite->name, name))
			return true;
	return false;
}

struct found_suite *project_add_suite(struct project *project, const char *name, char *reason)
{
	struct found_suite suite = {.name = xstrdup(name)};

	suite.reason = reason;
	for (int number = 2; name_is_taken(project, suite.name); number++)
		string_replace(&suite.name, xasprintf("%s-%d", name, number));
	VEC_PUSH(&project->suites, suite);
	return VEC_LAST(&project->suites);
}

char *project_path(const char *folder, const char *name)
{
	return path_join(string_equals(folder, ".") ? NULL : folder, name);
}

static char *full_path(const struct project *project, const char *folder, const char *name)
{
	return xasprintf("%s/%s/%s", project->root, folder, name);
}

/* 0 when it is missing. */
static mode_t mode_of(const struct project *project, const char *folder, const char *name,
		      int (*examine)(const char *, struct stat *))
{
	char *path = full_path(project, folder, name);
	struct stat status;
	mode_t mode = examine(path, &status) == 0 ? status.st_mode : 0;

	free(path);
	return mode;
}

bool project_has_file(const struct project *project, const char *folder, const char *name)
{
	return S_ISREG(mode_of(project, folder, name, stat));
}

bool project_has_folder(const struct project *project, const char *folder, const char *name)
{
	return S_ISDIR(mode_of(project, folder, name, lstat));
}

bool project_is_environment(const struct project *project, const char *folder)
{
	return string_equals(path_name(folder), "node_modules") ||
	       mode_of(project, folder, "pyvenv.cfg", lstat) ||
	       mode_of(project, folder, "conda-meta", lstat);
}

bool project_read(const struct project *project, const char *folder, const char *name,
		  struct buf *text)
{
	char *path = full_path(project, folder, name);
	bool read = project_has_file(project, folder, name) &&
		    text_file_read(path, LARGEST_FILE, text, NULL) == 0;

	free(path);
	return read;
}

void project_list(const struct project *project, const char *folder, struct strvec *names)
{
	char *path = full_path(project, folder, ".");

	dir_list(path, names);
	free(path);
}

/* Other people's tests, such as a submodule's or a virtual environment's, are not ours to run. */
static bool is_foreign(const struct project *project, const char *folder)
{
	static const char *const names[] = {
		"third_party",   "third-party", "thirdparty",  "3rdparty",   "external",
		"extern",        "vendor",      "_deps",       "CMakeFiles", "culprit-out",
		"site-packages", "conda-meta",  "__pycache__", NULL};

	return path_name(folder)[0] == '.' || string_index(names, path_name(folder)) >= 0 ||
	       mode_of(project, folder, ".git", lstat) || project_is_environment(project, folder);
}

static void add_subfolders(struct project *project, const char *folder)
{
	struct strvec names = {0};

	project_list(project, folder, &names);
	VEC_EACH (name, &names) {
		char *path = project_path(folder, *name);

		if (project_has_folder(project, folder, *name) && !is_foreign(project, path))
			strvec_push(&project->folders, path);
		free(path);
	}
	strvec_release(&names);
}

static void list_folders(struct project *project)
{
	size_t next = 0;

	strvec_push(&project->folders, ".");
	for (int depth = 0; depth < DEEPEST_FOLDER; depth++)
		for (size_t end = MIN(project->folders.len, MOST_FOLDERS); next < end; next++)
			add_subfolders(project, project->folders.items[next]);
}

static void consider_program(struct project *project, const char *folder, const char *name)
{
	struct command command = {.cwd = xstrdup(project->root)};
	const struct framework *framework;

	strvec_push_owned(&command.argv, path_join(folder, name));
	framework = framework_choose(NULL, NULL, &command, NULL);
	if (framework == &gtest_framework || framework == &catch2_framework ||
	    framework == &doctest_framework) {
		char *reason = xasprintf("A program that is built with %s.", framework->name);

		strvec_push(&project_add_suite(project, name, reason)->command,
			    command.argv.items[0]);
	}
	command_release(&command);
}

static void find_programs(struct project *project, const char *folder)
{
	struct strvec names = {0};

	project_list(project, folder, &names);
	VEC_EACH (name, &names) {
		mode_t mode = mode_of(project, folder, *name, lstat);

		if (S_ISREG(mode) && (mode & S_IXUSR) && !string_ends(*name, ".so") &&
		    !strstr(*name, ".so."))
			consider_program(project, folder, *name);
	}
	strvec_release(&names);
}

void project_examine(struct project *project, const char *root)
{
	project->root = root;
	list_folders(project);
	/* CTest would run the same programs again. */
	if (!project_find_ctest(project))
		VEC_EACH (folder, &project->folders)
			find_programs(project, *folder);
	project_find_python(project);
}

void project_release(struct project *project)
{
	VEC_EACH (suite, &project->suites) {
		free(suite->name);
		strvec_release(&suite->command);
		free(suite->directory);
		free(suite->reason);
	}
	VEC_RELEASE(&project->suites);
	strvec_release(&project->folders);
	free(project->build);
	strvec_release(&project->secret_options);
	strvec_release(&project->unclear_options);
}
