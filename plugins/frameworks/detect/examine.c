/* Goes through a project's folders for its suites. */
#include "frameworks/detect/project.h"

#include "base/files.h"
#include "frameworks/frameworks.h"
#include "model/folder_names.h"

enum {
	DEEPEST_FOLDER = 4,
	MOST_FOLDERS = 20000,
};

/* Other people's tests, such as a submodule's or a virtual environment's, are not ours to run. */
static bool is_foreign(const struct project *project, const char *folder)
{
	static const char *const names[] = {
		"third_party",   "third-party", "thirdparty",  "3rdparty",   "external",
		"extern",        "vendor",      "_deps",       "CMakeFiles", USUAL_RESULTS_FOLDER,
		"site-packages", "conda-meta",  "__pycache__", NULL};

	return path_name(folder)[0] == '.' || string_index(names, path_name(folder)) >= 0 ||
	       project_has_file(project, folder, ".git") ||
	       project_has_folder(project, folder, ".git") ||
	       project_is_environment(project, folder);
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
	VEC_EACH (name, &names)
		if (project_has_program(project, folder, *name) && !string_ends(*name, ".so") &&
		    !strstr(*name, ".so."))
			consider_program(project, folder, *name);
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
