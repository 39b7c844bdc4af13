#include "frameworks/detect/project.h"

#include "base/files.h"
#include "base/text.h"

struct test_files {
	size_t count;
	bool all_unittest;
};

/* The file in `folder` that configures pytest, or NULL. */
static const char *find_settings(const struct project *project, const char *folder,
				 bool *names_paths)
{
	static const struct {
		const char *name, *section;
	} places[] = {
		{"pytest.toml", NULL},   {"pytest.ini", NULL},
		{".pytest.ini", NULL},   {"pyproject.toml", "[tool.pytest"},
		{"tox.ini", "[pytest]"}, {"setup.cfg", "[tool:pytest]"},
	};
	const char *found = NULL;

	for (size_t i = 0; i < COUNT_OF(places) && !found; i++) {
		struct buf text = {0};

		if (project_read(project, folder, places[i].name, &text) &&
		    (!places[i].section || strstr(buf_string(&text), places[i].section))) {
			found = places[i].name;
			*names_paths = strstr(buf_string(&text), "testpaths") != NULL;
		}
		buf_release(&text);
	}
	return found;
}

static void count_in_folder(const struct project *project, const char *folder, bool top,
			    struct test_files *files)
{
	bool importable = top || project_has_file(project, folder, "__init__.py");
	struct strvec names = {0};

	project_list(project, folder, &names);
	VEC_EACH (name, &names) {
		struct buf text = {0};

		files->all_unittest &= !string_equals(*name, "conftest.py");
		if (!wildcard_matches("test_*.py", *name) && !string_ends(*name, "_test.py"))
			continue;
		files->count++;
		files->all_unittest = files->all_unittest && importable &&
				      string_starts(*name, "test") &&
				      project_read(project, folder, *name, &text) &&
				      strstr(buf_string(&text), "TestCase") &&
				      !strstr(buf_string(&text), "pytest") &&
				      !strstr(buf_string(&text), "\ndef test");
		buf_release(&text);
	}
	strvec_release(&names);
}

/* unittest is chosen only where it would find every test that pytest does. */
static struct test_files count_test_files(const struct project *project, const char *top)
{
	struct test_files files = {.all_unittest = !project_has_file(project, ".", "conftest.py")};

	VEC_EACH (folder, &project->folders)
		if (string_equals(top, ".") || path_below(*folder, top))
			count_in_folder(project, *folder, string_equals(*folder, top), &files);
	return files;
}

/* The usual folder below `base`, if it holds tests; otherwise NULL. */
static const char *find_tests_folder(const struct project *project, const char *base)
{
	static const char *const usual[] = {"tests", "test"};
	const char *found = NULL;

	for (size_t i = 0; i < COUNT_OF(usual) && !found; i++) {
		char *folder = project_path(base, usual[i]);

		found = count_test_files(project, folder).count ? usual[i] : NULL;
		free(folder);
	}
	return found;
}

static struct found_suite *add_python_suite(struct project *project, const char *name,
					    const char *module, char *reason)
{
	struct found_suite *suite = project_add_suite(project, name, reason);
	char *python = program_find("python", NULL, NULL);

	if (project_has_file(project, ".", "uv.lock"))
		strvec_push_each(&suite->command, "uv", "run", "python");
	else
		strvec_push(&suite->command, python ? "python" : "python3");
	strvec_push_each(&suite->command, "-m", module);
	free(python);
	return suite;
}

static bool add_configured(struct project *project, const char *folder)
{
	bool names_paths = false, at_root = string_equals(folder, ".");
	const char *file = find_settings(project, folder, &names_paths);
	const char *tests = file && !names_paths ? find_tests_folder(project, folder) : NULL;
	struct found_suite *suite;

	if (!file)
		return false;
	suite = add_python_suite(project, at_root ? "pytest" : path_name(folder), "pytest",
				 xasprintf("pytest is configured in %s/%s.", folder, file));
	suite->directory = at_root ? NULL : xstrdup(folder);
	if (tests)
		strvec_push(&suite->command, tests);
	return true;
}

static void add_unconfigured(struct project *project)
{
	const char *usual = find_tests_folder(project, "."), *folder = usual ? usual : ".";
	struct test_files files = count_test_files(project, folder);
	const char *module = files.all_unittest ? "unittest" : "pytest";
	struct found_suite *suite;

	if (!files.count)
		return;
	suite = add_python_suite(project, module, module,
				 xasprintf("%s/ holds %zu file%s of Python tests.", folder,
					   files.count, plural(files.count)));
	if (files.all_unittest)
		strvec_push_each(&suite->command, "discover", "-s");
	strvec_push(&suite->command, folder);
	if (files.all_unittest && usual && project_has_file(project, usual, "__init__.py"))
		strvec_push_each(&suite->command, "-t", ".");
}

static bool is_within(const char *folder, const struct strvec *others)
{
	VEC_EACH (other, others)
		if (string_equals(*other, ".") || path_below(folder, *other))
			return true;
	return false;
}

void project_find_python(struct project *project)
{
	struct strvec covered = {0};
	bool configured = false;

	VEC_EACH (folder, &project->folders) {
		bool built = !string_equals(*folder, ".") &&
			     project_has_file(project, *folder, "CMakeCache.txt");

		if (is_within(*folder, &covered) || (!built && !add_configured(project, *folder)))
			continue;
		configured |= !built;
		strvec_push(&covered, *folder);
	}
	if (!configured)
		add_unconfigured(project);
	strvec_release(&covered);
}
