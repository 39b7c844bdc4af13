#include "frameworks/detect/project.h"

#include "base/encoding.h"
#include "base/files.h"

#include <sys/stat.h>

enum {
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

bool project_has_program(const struct project *project, const char *folder, const char *name)
{
	mode_t mode = mode_of(project, folder, name, lstat);

	return S_ISREG(mode) && (mode & S_IXUSR);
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
