#include "model/junit_folder.h"

#include "base/files.h"
#include "model/journal.h"

#include <expat.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static bool holds(const char *folder, const char *name)
{
	char *path = path_join(folder, name);
	struct stat status;
	bool found = lstat(path, &status) == 0;

	free(path);
	return found;
}

bool is_results_folder(const char *path)
{
	return holds(path, JOURNAL_NAME) ||
	       (holds(path, "report.json") && holds(path, "summary.md"));
}

static void note_root(void *context, const char *element, const char **attributes)
{
	char **root = context;

	if (!*root)
		*root = xstrdup(element);
}

/* Only XML that plainly is about something else is left out; the reader refuses the rest by name.
 */
static bool may_hold_results(const char *path)
{
	static const char *const words[] = {"test", "catch", "assembl", "site", "cunit", NULL};
	XML_Parser parser = XML_ParserCreate(NULL);
	FILE *file = fopen(path, "re");
	char head[8192], *root = NULL;
	bool may;

	if (parser && file) {
		XML_SetUserData(parser, &root);
		XML_SetStartElementHandler(parser, note_root);
		XML_Parse(parser, head, (int)fread(head, 1, sizeof(head), file), false);
	}
	may = !root;
	for (const char *const *word = words; !may && *word; word++)
		may = strcasestr(root, *word) != NULL;
	if (file)
		fclose(file);
	XML_ParserFree(parser);
	free(root);
	return may;
}

static bool is_xml(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && strcasecmp(dot, ".xml") == 0;
}

static int list_folder(const char *folder, const struct stat *out, struct strvec *paths,
		       struct error *err);

static int list_entry(const char *path, const struct stat *out, struct strvec *paths,
		      struct error *err)
{
	struct stat status;

	if (lstat(path, &status) != 0)
		return error_errno(err, "cannot read %s", path);
	if (S_ISLNK(status.st_mode) && (is_xml(path) || dir_exists(path)))
		return error_set(err, ERR_USAGE,
				 "%s is a link, and those inside a folder are not followed; name "
				 "the files themselves",
				 path);
	if (status.st_dev == out->st_dev && status.st_ino == out->st_ino)
		return 0;
	if (S_ISDIR(status.st_mode) && !is_results_folder(path))
		return list_folder(path, out, paths, err);
	if (S_ISDIR(status.st_mode) ||
	    (S_ISREG(status.st_mode) && is_xml(path) && may_hold_results(path)))
		strvec_push(paths, path);
	return 0;
}

static int list_folder(const char *folder, const struct stat *out, struct strvec *paths,
		       struct error *err)
{
	struct strvec names = {0};
	int rc = access(folder, R_OK) ? error_errno(err, "cannot read %s", folder) : 0;

	dir_list(folder, &names);
	VEC_EACH (name, &names) {
		char *path = path_join(folder, *name);

		rc = rc ? rc : list_entry(path, out, paths, err);
		free(path);
	}
	strvec_release(&names);
	return rc;
}

int junit_folder_list(const char *folder, const char *out, struct strvec *paths, struct error *err)
{
	size_t before = paths->len;
	struct stat left_out;

	if (stat(out, &left_out) != 0)
		left_out = (struct stat){0};
	if (list_folder(folder, &left_out, paths, err))
		return -1;
	if (paths->len == before)
		return error_set(err, ERR_USAGE,
				 "%s is not a results folder, and holds no JUnit file", folder);
	return 0;
}
