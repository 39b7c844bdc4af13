#include "session/fingerprint.h"

#include "base/files.h"
#include "base/secrets.h"
#include "model/shown.h"

#include <fts.h>
#include <inttypes.h>
#include <sys/stat.h>

static const char *const code_endings[] = {
	".py", ".pth", ".so",  ".sh", ".cmake", ".c",     ".cc",    ".cpp",  ".h",   ".hpp",
	".cu", ".cuh", ".hip", ".cl", ".ptx",   ".cubin", ".hsaco", ".toml", ".ini", ".cfg"};

/* Only 16 bits, so that a password inside a value cannot be guessed from them. */
static void add_variables(const struct session *session, const struct strvec *env, const char *salt,
			  struct strvec *out)
{
	VEC_EACH (entry, env) {
		char *name = xstrndup(*entry, strcspn(*entry, "=")), *shown = shown_name(name);
		uint64_t hash = hash_bytes(hash_bytes(HASH_START, span_of(salt)), span_of(*entry));

		if (!secret_name(name) && !stacks_is_incidental(session->stacks, name))
			strvec_pushf(out, "%s=%04x", shown,
				     (unsigned)((hash ^ hash >> 32) & 0xffff));
		free(shown);
		free(name);
	}
}

static void describe(const struct session *session, const char *id, char **edits,
		     struct strvec *variables)
{
	*edits = xasprintf("%" PRIx64, repository_edits(session->repository));
	add_variables(session, &session->env, id, variables);
	VEC_EACH (suite, &session->suites)
		add_variables(session, &(*suite)->config->env, id, variables);
}

void fingerprint_take(const struct session *session, struct run_facts *facts)
{
	describe(session, facts->id, &facts->edits, &facts->variables);
}

static const char *first_missing(const struct strvec *wanted, const struct strvec *from)
{
	VEC_EACH (entry, wanted)
		if (!strvec_contains(from, *entry))
			return *entry;
	return NULL;
}

static char *compare_facts(const struct session *session, const struct run_facts *facts)
{
	struct strvec variables = {0};
	char *edits, *change = NULL;
	const char *variable;

	describe(session, facts->id, &edits, &variables);
	variable = first_missing(&variables, &facts->variables);
	if (!variable)
		variable = first_missing(&facts->variables, &variables);
	if (!string_equals(edits, facts->edits))
		change = xstrdup("the content of the checkout");
	else if (variable)
		change = xasprintf("the variable %.*s", (int)strcspn(variable, "="), variable);
	strvec_release(&variables);
	free(edits);
	return change;
}

static bool is_later(struct timespec time, struct timespec than)
{
	return time.tv_sec != than.tv_sec ? time.tv_sec > than.tv_sec : time.tv_nsec > than.tv_nsec;
}

/* A copy may keep an old date. Its arrival shows, unless the journal too was copied here. */
static bool is_newer(const struct stat *file, const struct stat *journal)
{
	return is_later(file->st_mtim, journal->st_mtim) ||
	       (!is_later(journal->st_ctim, journal->st_mtim) &&
		is_later(file->st_ctim, journal->st_mtim));
}

static bool is_code(const char *path, const struct stat *status)
{
	bool code = status->st_mode & S_IXUSR || strstr(path_name(path), ".so.");

	for (size_t i = 0; i < COUNT_OF(code_endings); i++)
		code |= string_ends(path, code_endings[i]);
	return code && S_ISREG(status->st_mode);
}

static void add_search_path(const struct command *command, const char *variable,
			    struct strvec *places)
{
	struct span rest = span_of(env_get(&command->env, variable)), entry;

	while (span_split(&rest, ':', &entry)) {
		char *folder = span_dup(entry), *path = path_join(command->cwd, folder);

		strvec_push_unique(places, path);
		free(path);
		free(folder);
	}
}

/*
 * The checkout, each suite's folder and search paths, and the files and CTest folders that its
 * command names.
 */
static void find_places(const struct session *session, struct strvec *places,
			struct strvec *packages)
{
	if (session->revision.root)
		strvec_push(places, session->revision.root);
	VEC_EACH (suite, &session->suites) {
		const struct command *command = &(*suite)->command;
		char *program = command_find_program(command, &(struct error){0});
		char *folder = program ? path_parent(program) : NULL;

		if (!path_below(command->cwd, session->revision.root))
			strvec_push_unique(places, command->cwd);
		add_search_path(command, "PYTHONPATH", places);
		add_search_path(command, "LD_LIBRARY_PATH", places);
		if (program) {
			strvec_push_owned(places, program);
			files_matching(folder, "../lib/python*/site-packages", packages);
		}
		VEC_EACH (word, &command->argv) {
			char *ctest = path_join(*word, "CTestTestfile.cmake");

			if (**word == '/' && (!dir_exists(*word) || file_exists(ctest)))
				strvec_push_unique(places, *word);
			free(ctest);
		}
		free(folder);
	}
}

/* Tracked files are compared by content, since a new checkout gives them all a new date. */
static char *find_newer_code(const struct session *session, const struct strvec *places,
			     const struct stat *stopped)
{
	FTS *walk = fts_open(places->items, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	struct strvec files = {0};
	struct strmap tracked = {0};
	char *found = NULL;
	FTSENT *entry;

	repository_files(session->repository, &files);
	VEC_EACH (file, &files)
		strmap_set(&tracked, *file, 1);
	while (walk && !found && (entry = fts_read(walk))) {
		if (entry->fts_info == FTS_D && string_equals(entry->fts_name, ".git")) {
			fts_set(walk, entry, FTS_SKIP);
		} else if (entry->fts_info == FTS_F && is_newer(entry->fts_statp, stopped) &&
			   is_code(entry->fts_path, entry->fts_statp)) {
			char *path = path_absolute(entry->fts_path);
			const char *below = path_below(path, session->revision.root);

			if (!below || strmap_get(&tracked, below) < 0)
				found = xstrdup(below ? below : path);
			free(path);
		}
	}
	if (walk)
		fts_close(walk);
	strmap_release(&tracked);
	strvec_release(&files);
	return found;
}

/* What was built, installed or written since the journal last grew. */
static char *find_later_file(const struct session *session)
{
	char *journal = path_join(session->folder, JOURNAL_NAME), *found = NULL;
	struct strvec places = {0}, packages = {0};
	struct stat stopped, status;

	find_places(session, &places, &packages);
	if (stat(journal, &stopped) == 0) {
		found = find_newer_code(session, &places, &stopped);
		VEC_EACH (folder, &packages)
			if (!found && stat(*folder, &status) == 0 && is_newer(&status, &stopped))
				found = path_absolute(*folder);
	}
	strvec_release(&places);
	strvec_release(&packages);
	free(journal);
	return found;
}

int fingerprint_check(const struct session *session, const struct run *run, struct error *err)
{
	/* A journal of the first format has no fingerprint. */
	char *change = run->facts.edits ? compare_facts(session, &run->facts) : NULL;

	if (!change)
		change = find_later_file(session);
	if (!change)
		return 0;
	error_format(err, ERR_USAGE, "cannot resume: %s has changed since the run in %s", change,
		     session->folder);
	free(change);
	return -1;
}
