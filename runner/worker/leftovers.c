#include "worker/leftovers.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/strmap.h"
#include "model/shown.h"
#include "tree/places.h"

#include <fcntl.h>

/* The clock that dates files lags by up to a tick. */
#define TICK_SECONDS 0.01

struct search {
	const struct leftovers *times;
	int64_t test_began; /* in the rerun */
	const char *root;
	const struct listing *listing;
	const char *file;              /* the test's; may be NULL */
	struct strvec ignored, caches; /* sets */
	struct strvec own; /* what the process has made, or would have if it had been missing */
	struct strmap is_own;
	struct strvec seen; /* what it found by asking or listing, and may yet replace */
	char *just_asked;   /* the folder of the access before this one */
	bool importing;     /* the test's own file, rather than looking for tests */
};

static int64_t file_time(const struct host *host, double seconds_into_run)
{
	return file_clock_now() - (int64_t)((host_clock(host) - seconds_into_run) * 1e9);
}

int leftovers_watch(struct leftovers *leftovers, struct host *host, struct first_run first,
		    struct error *err)
{
	char *record = scratch_new_path(&host->scratch);

	if (record_create(&leftovers->reader, record)) {
		error_errno(err, "cannot create %s", record);
		free(record);
		return -1;
	}
	leftovers->rules = (struct watch_rules){
		.record = record, .misses_below = xstrdup("/"), .repeats_questions = true};
	leftovers->opened = file_time(host, first.opened);
	leftovers->began = file_time(host, first.began - TICK_SECONDS);
	leftovers->ended = file_time(host, first.ended);
	leftovers->watched = file_clock_now();
	return 0;
}

static void load_places(struct search *search, const struct target *target)
{
	const struct host *host = target->host;
	struct strvec *ignored = &search->ignored;
	struct places places;

	places_load(&places, &target->command.env, &(struct strvec){0}, target->setup.root);
	strvec_push_array(ignored, places.system.items);
	strvec_push_array(ignored, places.downloads.items);
	strvec_push_array(ignored, places.by_products.items);
	strvec_push(ignored, "*/.git");
	strvec_push_array(&search->caches, places.caches.items);
	strvec_push_owned(ignored, path_resolved(host->scratch.path));
	if (host->options.folder)
		strvec_push_owned(ignored, path_resolved(host->options.folder));
	places_release(&places);
}

static bool is_foreign(const struct search *search, const char *path)
{
	return strmap_get(&search->is_own, path) < 0 && !path_set_has(&search->ignored, path);
}

static void make_own(struct search *search, const char *path)
{
	strvec_push(&search->own, path);
	strmap_set(&search->is_own, *VEC_LAST(&search->own), 0);
}

/* Where the file system does not say, a folder is at least as old as anything in it. */
static int64_t birth_of(const char *path, struct file_state state)
{
	struct strvec names = {0};
	int64_t born = state.born ? state.born : state.changed;

	if (!state.born && S_ISDIR(state.mode))
		dir_list(path, &names);
	VEC_EACH (name, &names) {
		char *entry = path_join(path, *name);
		int64_t changed = file_state_at(AT_FDCWD, entry).changed;

		born = changed ? MIN(born, changed) : born;
		free(entry);
	}
	strvec_release(&names);
	return born;
}

/* Outside the checkout, folders such as pytest's temporary one are made on demand. */
static char *new_folder_of(const struct search *search, const char *path)
{
	char *folder = path_parent(path);
	const char *inside = path_below(folder, search->root);

	if (!inside || !*inside || !is_foreign(search, folder) ||
	    birth_of(folder, file_state_at(AT_FDCWD, folder)) < search->times->began)
		string_replace(&folder, NULL);
	return folder;
}

/* What the failure itself made outside the checkout is a library's setting up, or else a cache. */
static void note_if_new(struct search *search, const char *path, struct file_state state,
			int64_t since)
{
	int64_t born = birth_of(path, state);

	if (!path_below(path, search->root) &&
	    !(S_ISREG(state.mode) && path_set_has(&search->caches, path)))
		since = search->times->ended;
	if (born >= since && born < search->times->watched)
		strvec_push(&search->seen, path);
}

/* Python looks at the date of a folder of modules, and then lists it. */
static bool is_search_for_modules(const struct search *search, const char *folder)
{
	struct strvec modules = {0};
	bool is;

	if (!string_equals(search->just_asked, folder))
		return false;
	files_matching(folder, "*.py", &modules);
	is = modules.len || string_equals(folder, search->root);
	strvec_release(&modules);
	return is;
}

static void note_entries(struct search *search, const char *folder)
{
	struct strvec names = {0};

	dir_list(folder, &names);
	VEC_EACH (name, &names) {
		char *entry = path_join(folder, *name);

		note_if_new(search, entry, file_state_at(AT_FDCWD, entry), search->times->began);
		free(entry);
	}
	strvec_release(&names);
}

/* Collecting asks about every file that it walks past, so only the test's own module counts. */
static void see_question(struct search *search, const struct access *access)
{
	bool inside = path_below(access->path, search->root);
	bool lists = access->kind == ACCESS_READ && inside &&
		     !is_search_for_modules(search, access->path);

	if (access->at >= search->test_began) {
		note_if_new(search, access->path, access->file, search->times->began);
		if (lists)
			note_entries(search, access->path);
	} else if (lists) {
		search->importing = false;
	} else if (inside && search->importing && S_ISREG(access->file.mode)) {
		note_if_new(search, access->path, access->file, search->times->opened);
	}
}

/* To make a folder with its parents is to ask for the parent first. */
static char *see_write(struct search *search, const struct access *access)
{
	char *parent = path_parent(access->path), *found = NULL;

	if (string_equals(parent, search->just_asked) && dir_exists(access->path))
		make_own(search, parent);
	if (access->kind != ACCESS_ENSURED && is_foreign(search, access->path))
		found = new_folder_of(search, access->path);
	if (access->kind != ACCESS_EDITED)
		make_own(search, access->path);
	free(parent);
	return found;
}

/* The source of a file of tests, or the bytecode of that. */
static void follow_imports(struct search *search, const char *path)
{
	const char *name = path_name(path), *before = NULL;
	size_t len = strcspn(name, ".") + 1;

	if (!path_below(path, search->root))
		return;
	VEC_EACH (test, &search->listing->tests) {
		if (test->file && test->file != before &&
		    strncmp(name, path_name(test->file), len) == 0) {
			search->importing =
				search->file && strncmp(name, path_name(search->file), len) == 0;
			return;
		}
		before = test->file;
	}
}

static char *look_at(struct search *search, const struct access *access)
{
	enum access_kind kind = access->kind;
	bool is_folder = S_ISDIR(access->file.mode);
	char *found = NULL;

	if (kind == ACCESS_MADE || kind == ACCESS_EDITED || kind == ACCESS_ENSURED) {
		found = see_write(search, access);
	} else if ((kind == ACCESS_ASKED && access->file.mode) ||
		   (kind == ACCESS_READ && is_folder)) {
		see_question(search, access);
	} else if ((kind == ACCESS_READ || kind == ACCESS_RAN) && S_ISREG(access->file.mode)) {
		if (access->at < search->test_began && strstr(path_name(access->path), ".py"))
			follow_imports(search, access->path);
		if (access->file.changed >= search->times->began &&
		    is_foreign(search, access->path))
			found = xstrdup(access->path);
	}
	string_replace(&search->just_asked,
		       kind == ACCESS_ASKED && is_folder ? xstrdup(access->path) : NULL);
	return found;
}

/* Ranks have their tests from the start, and a compiled program collects nothing. */
static int64_t start_of_test(const struct leftovers *leftovers, const struct target *target,
			     const struct attempt *attempt)
{
	if (leftovers->fed || !target->spec->framework->fed)
		return leftovers->fed;
	return file_time(target->host, attempt->started - TICK_SECONDS);
}

/* A link keeps its own name. */
static char *shown_path(const struct search *search, const char *path)
{
	const char *inside = path_below(path, search->root);

	return shown_note(span_of(inside && *inside ? inside : path));
}

char *leftovers_find(struct leftovers *leftovers, const struct target *target,
		     const struct news *ended)
{
	const struct listing *listing = &target->tests.listing;
	struct search search = {leftovers, start_of_test(leftovers, target, &ended->attempt),
				target->setup.root, listing,
				ended->test < 0 ? NULL : listing->tests.items[ended->test].file};
	struct access access;
	char *found = NULL;

	load_places(&search, target);
	while (!found && record_next(&leftovers->reader, &access))
		found = look_at(&search, &access);
	/* What it went on to replace or remove was only in its way. */
	VEC_EACH (path, &search.seen)
		if (!found && is_foreign(&search, *path) && file_state_at(AT_FDCWD, *path).mode)
			found = xstrdup(*path);
	if (found)
		string_replace(&found, shown_path(&search, found));
	strmap_release(&search.is_own);
	strvec_release(&search.own);
	strvec_release(&search.seen);
	strvec_release(&search.caches);
	strvec_release(&search.ignored);
	free(search.just_asked);
	return found;
}

void leftovers_release(struct leftovers *leftovers)
{
	if (leftovers->rules.record)
		record_close(&leftovers->reader);
	watch_rules_release(&leftovers->rules);
}
