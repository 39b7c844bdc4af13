#include "session/later_files.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/watch/record.h"
#include "model/folder.h"
#include "session/file_list.h"
#include "tree/places.h"

#include <fcntl.h>
#include <fts.h>

enum {
	MOST_LINKS = 16 /* on the way to one place */
};

static const char *const code_endings[] = {
	".py", ".pth", ".so",  ".sh", ".cmake", ".c",     ".cc",    ".cpp",  ".h",   ".hpp",
	".cu", ".cuh", ".hip", ".cl", ".ptx",   ".cubin", ".hsaco", ".toml", ".ini", ".cfg"};

struct search {
	const struct session *session;
	const struct run *run;
	struct stat stopped, code_stopped;
	struct file_list list;
	bool has_list; /* without it, the run's own tests may have written any data */
	struct strvec no_data, devices; /* sets */
	struct strmap tracked;
};

static int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool is_later(struct timespec time, struct timespec than)
{
	return nanoseconds(time) > nanoseconds(than);
}

/* A copy may keep an old date. Its arrival shows, unless the results too were copied here. */
static bool is_newer(const struct stat *file, const struct stat *stopped)
{
	return is_later(file->st_mtim, stopped->st_mtim) ||
	       (!is_later(stopped->st_ctim, stopped->st_mtim) &&
		is_later(file->st_ctim, stopped->st_mtim));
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

static void load_no_data(struct search *search)
{
	const struct session *session = search->session;
	char *history = session_history_path(session->options, session->revision.root);
	char *results = path_absolute(session->folder);
	struct places places;

	places_load(&places, &session->env, &(struct strvec){0}, session->revision.root);
	strvec_push_array(&search->no_data, places.by_products.items);
	strvec_push_array(&search->no_data, places.not_test_data.items);
	strvec_push_array(&search->devices, places.devices.items);
	/* The results may lie at the top of the checkout. */
	folder_name_results(results, &search->no_data);
	if (history) {
		string_replace(&history, path_absolute(history));
		strvec_push(&search->no_data, history);
		strvec_pushf(&search->no_data, "%s-*", history);
	}
	places_release(&places);
	free(results);
	free(history);
}

static bool is_data(const struct search *search, const char *path)
{
	return !path_set_has(&search->no_data, path) &&
	       !strvec_contains(&search->list.outputs, path);
}

/* Results, and what a tool has marked as its cache. */
static bool holds_no_data(const char *folder)
{
	return file_exists_in(folder, JOURNAL_NAME) || file_exists_in(folder, "CACHEDIR.TAG");
}

/* Tracked files are compared by content, since a new checkout gives them all a new date. */
static char *check_file(const struct search *search, const FTSENT *entry)
{
	bool code = is_code(entry->fts_path, entry->fts_statp);
	char *parent, *path;
	const char *below;

	if (!is_newer(entry->fts_statp, code ? &search->code_stopped : &search->stopped))
		return NULL;
	parent = path_parent(entry->fts_path);
	string_replace(&parent, path_absolute(parent));
	path = path_join(parent, path_name(entry->fts_path));
	below = path_below(path, search->session->revision.root);
	if ((below && strmap_get(&search->tracked, below) >= 0) ||
	    !(code || (entry->fts_parent->fts_number && is_data(search, path))))
		string_replace(&path, NULL);
	free(parent);
	return path;
}

static char *first_lost(const struct search *search, const char *folder, const char *names)
{
	char *path = NULL;

	for (const char *name = names; *name && !path; name += strlen(name) + 1) {
		path = path_join(folder, name);
		if (link_state(path).mode || !is_data(search, path))
			string_replace(&path, NULL);
	}
	return path;
}

static bool holds_name(const char *names, const char *wanted)
{
	for (const char *name = names; name && *name; name += strlen(name) + 1)
		if (string_equals(name, wanted))
			return true;
	return false;
}

/*
 * Sets the entry's pointer to the names that the folder had, or to NULL if they are not known. Then
 * any change may hide a loss. The list of a run that was killed with its janitor still has what its
 * tests removed.
 */
static char *check_folder(const struct search *search, FTSENT *entry)
{
	const char *above = entry->fts_parent->fts_pointer;
	bool newer = is_newer(entry->fts_statp, &search->stopped);
	char *folder = path_absolute(entry->fts_path), *lost = NULL;
	const char *names = file_list_names(&search->list, folder);

	if (!names && above && !holds_name(above, entry->fts_name))
		names = "";
	entry->fts_pointer = (void *)names;
	if (names && (newer || search->run->ended))
		lost = first_lost(search, folder, names);
	else if (!names && newer && is_data(search, folder))
		lost = xstrdup(folder);
	free(folder);
	return lost;
}

static bool stat_nearest_folder(const char *path, struct stat *status)
{
	char *folder = path_parent(path);
	bool found = stat(folder, status) == 0 ||
		     (!string_equals(folder, path) && stat_nearest_folder(folder, status));

	free(folder);
	return found;
}

/* Whether a link or a folder on the way has been put in another's place, as `latest` often is. */
static bool is_rerouted(const struct search *search, const char *path, int links_left)
{
	char *folder = path_parent(path), *target = link_read(path);
	struct stat status;
	bool rerouted =
		lstat(path, &status) == 0 && is_newer(&status, &search->stopped) &&
		(target || (S_ISDIR(status.st_mode) && is_later(status.st_ctim, status.st_mtim)));

	if (!rerouted && target && links_left) {
		string_replace(&target, path_join(folder, target));
		rerouted = is_rerouted(search, target, links_left - 1);
	}
	if (!rerouted && strlen(folder) < strlen(path))
		rerouted = is_rerouted(search, folder, links_left / 2);
	free(target);
	free(folder);
	return rerouted;
}

/* What a link leads to is one more place, or has gone if the folder that held it has changed. */
static char *follow_link(const struct search *search, const char *link, struct strvec *places)
{
	char *text = link_read(link), *folder = path_parent(link);
	char *route = path_join(folder, text ? text : "."), *target = path_resolved(route);
	bool known = false, changed = false;
	struct stat status;

	VEC_EACH (place, places)
		known = known || path_below(target, *place);
	if (is_data(search, link) && !path_set_has(&search->devices, target) &&
	    !holds_no_data(target)) {
		bool exists = stat(target, &status) == 0;

		if (!exists)
			changed = !known && stat_nearest_folder(target, &status) &&
				  is_newer(&status, &search->stopped);
		else if (!path_below(target, search->session->revision.root))
			changed = is_rerouted(search, route, MOST_LINKS);
		if (!known && exists)
			strvec_push(places, target);
	}
	free(target);
	free(route);
	free(folder);
	free(text);
	return changed ? path_absolute(link) : NULL;
}

/* A folder's number says whether data counts in it. Links add to the places. */
static char *walk_place(const struct search *search, char *place, struct strvec *places)
{
	FTS *walk =
		fts_open((char *[]){place, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
	char *found = NULL;
	FTSENT *entry;

	while (walk && !found && (entry = fts_read(walk))) {
		if (entry->fts_level == FTS_ROOTLEVEL)
			entry->fts_parent->fts_number = search->has_list;
		if (string_equals(entry->fts_name, ".git")) {
			fts_set(walk, entry, FTS_SKIP);
		} else if (entry->fts_info == FTS_D) {
			entry->fts_number = entry->fts_parent->fts_number &&
					    (entry->fts_level == FTS_ROOTLEVEL ||
					     !holds_no_data(entry->fts_path));
			found = entry->fts_number ? check_folder(search, entry) : NULL;
		} else if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL) {
			found = check_file(search, entry);
		}
		if (!found && entry->fts_info == FTS_SL && entry->fts_parent->fts_number)
			found = follow_link(search, entry->fts_path, places);
	}
	if (walk)
		fts_close(walk);
	return found;
}

static char *find_in_places(struct search *search)
{
	const struct session *session = search->session;
	struct strvec places = {0}, packages = {0}, files = {0};
	struct stat status;
	char *found = NULL;

	find_places(session, &places, &packages);
	repository_files(session->repository, &files);
	VEC_EACH (file, &files)
		strmap_set(&search->tracked, *file, 1);
	VEC_EACH (place, &places)
		if (!found && !path_below(*place, session->revision.root) &&
		    is_rerouted(search, *place, MOST_LINKS))
			found = xstrdup(*place);
	for (size_t at = 0; at < places.len && !found; at++)
		found = walk_place(search, places.items[at], &places);
	VEC_EACH (folder, &packages)
		if (!found && stat(*folder, &status) == 0 &&
		    is_newer(&status, &search->code_stopped))
			found = path_absolute(*folder);
	strmap_release(&search->tracked);
	strvec_release(&files);
	strvec_release(&places);
	strvec_release(&packages);
	return found;
}

/* Tests write data up to the moment of a kill. Code from around then gets no benefit of doubt. */
static bool load_dates(struct search *search)
{
	char *journal = path_join(search->session->folder, JOURNAL_NAME);
	char *list = file_list_path(search->session);
	bool found = stat(journal, &search->code_stopped) == 0 &&
		     stat(search->has_list ? list : journal, &search->stopped) == 0;
	int64_t surely = nanoseconds(search->stopped.st_mtim) - PULSE_LEAD;

	if (surely > nanoseconds(search->code_stopped.st_mtim)) {
		bool copied = is_later(search->stopped.st_ctim, search->stopped.st_mtim);

		search->code_stopped.st_mtim =
			(struct timespec){surely / 1000000000, surely % 1000000000};
		search->code_stopped.st_ctim =
			copied ? search->stopped.st_ctim : search->code_stopped.st_mtim;
	}
	free(list);
	free(journal);
	return found;
}

char *later_file_find(const struct session *session, const struct run *run)
{
	struct search search = {session, run};
	char *found = NULL;
	const char *below;

	search.has_list = file_list_load(&search.list, session, run);
	load_no_data(&search);
	if (load_dates(&search))
		found = find_in_places(&search);
	if (found && (below = path_below(found, session->revision.root)) && *below)
		string_replace(&found, xstrdup(below));
	strvec_release(&search.no_data);
	strvec_release(&search.devices);
	file_list_release(&search.list);
	return found;
}
