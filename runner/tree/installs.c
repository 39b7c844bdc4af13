#include "tree/installs.h"

#include "base/files.h"
#include "tree/worktree.h"

#include <regex.h>

/* From an environment's bin folder: the files in which installers say where a package came from. */
#define RECORDS "../lib/python*/{site,dist}-packages/{*.dist-info/direct_url.json,*.pth,*.egg-link}"

enum {
	LARGEST_RECORD = 1 << 20
};

bool build_installs_into_shared_python(const char *build)
{
	static const char pattern[] = "setup\\.py[^;&|]* (develop|install)|"
				      "pip[0-9.]* +install[^;&|]* [\"']?(-e|--editable|\\.)";
	regex_t installs;
	bool found;

	if (strstr(build, "-m venv") || strstr(build, "uv venv") || strstr(build, "virtualenv") ||
	    strstr(build, "--target") || regcomp(&installs, pattern, REG_EXTENDED | REG_NOSUB) != 0)
		return false;
	found = regexec(&installs, build, 0, NULL, 0) == 0;
	regfree(&installs);
	return found;
}

static bool names_a_worktree(const char *path)
{
	struct buf text = {0};
	bool found = file_read(path, LARGEST_RECORD, &text, NULL) == 0 &&
		     span_find(buf_span(&text), "/" WORKTREES_FOLDER);

	buf_release(&text);
	return found;
}

static void list_program_folders(const struct command *command, struct strvec *folders)
{
	struct span rest = span_of(env_get(&command->env, "PATH")), folder;
	const char *home = env_get(&command->env, "HOME");

	if (command->argv.len && strchr(command->argv.items[0], '/'))
		strvec_push_owned(folders, path_parent(command->argv.items[0]));
	while (span_split(&rest, ':', &folder))
		strvec_push_owned(folders, span_dup(folder));
	if (home)
		strvec_pushf(folders, "%s/.local/lib", home);
}

char *trunk_install_find(const struct command *command)
{
	struct strvec folders = {0}, records = {0};
	char *found = NULL;

	list_program_folders(command, &folders);
	VEC_EACH (folder, &folders) {
		char *path = path_join(command->cwd, *folder);

		files_matching(path, RECORDS, &records);
		free(path);
	}
	VEC_EACH (record, &records)
		if (!found && names_a_worktree(*record))
			found = path_absolute(*record);
	strvec_release(&folders);
	strvec_release(&records);
	return found;
}
