#include "worker/leftovers.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/strmap.h"
#include "model/shown.h"
#include "tree/places.h"
#include "worker/altered.h"

#include <fcntl.h>

/* The clock that dates files lags by up to a tick. */
#define TICK_SECONDS 0.01

enum {
	LONGEST_LOG = 256 << 20,
	NINJA_OUTPUT_FIELD = 4,
};

struct search {
	const struct leftovers *times;
	int64_t test_began; /* in the rerun */
	int64_t opened;     /* the suite's code first ran */
	const char *root;
	const struct target *target;
	struct strvec ignored, caches; /* sets */
	struct strvec own; /* what the process has made, or would have if it had been missing */
	struct strmap is_own;
	struct strvec logs; /* what it has added to outside the checkout, and so may ask about */
	struct strvec seen; /* what it found by asking or listing, and may yet replace */
	struct strvec doubtful;  /* what it may only have come across */
	struct strvec earlier;   /* what it used of that which was made before the failure */
	char *just_asked;        /* the folder of the access before this one */
	struct strvec announced; /* folders that pytest is about to search for tests */
	char *agents;            /* the folder of ours, which are not the code under test */
	char *blind;             /* why something could not be watched */
	struct altered altered;
	bool walking; /* it has listed such a folder, and imported nothing since */
};

static int64_t file_time(const struct host *host, double seconds_into_run)
{
	/* First, so that a pause between the two clocks makes it earlier and hides nothing. */
	int64_t now = file_clock_now();

	return now - (int64_t)((host_clock(host) - seconds_into_run) * 1e9);
}

static int hide(struct leftovers *leftovers, struct host *host, struct error *err)
{
	bool any = false;

	VEC_EACH (each, &host->doubtful) {
		if (each->test != leftovers->test)
			continue;
		if (aside_move(&leftovers->aside, &host->scratch, each->path, host->options.folder,
			       err))
			return -1;
		any = true;
	}
	return any ? 0
		   : error_set(err, ERR_USAGE, "its files were found before the run was resumed");
}

int leftovers_watch(struct leftovers *leftovers, struct host *host, const struct order *order,
		    struct error *err)
{
	struct first_run first = order->first;
	char *record;

	leftovers->test = first.test;
	if (order->hides_leftovers && hide(leftovers, host, err))
		return -1;
	record = scratch_new_path(&host->scratch);
	if (record_create(&leftovers->reader, record)) {
		error_errno(err, "cannot create %s", record);
		free(record);
		return -1;
	}
	leftovers->rules = (struct watch_rules){.record = record,
						.misses_below = xstrdup("/"),
						.repeats_questions = true,
						.notes_absence = true};
	leftovers->began = file_time(host, first.began - TICK_SECONDS);
	leftovers->watched = file_clock_now();
	leftovers->resumes = first.is_old ? host->options.resumes : 0;
	leftovers->ended = leftovers->resumes ? leftovers->watched : file_time(host, first.ended);
	return 0;
}

static void load_places(struct search *search, const struct target *target)
{
	const struct host *host = target->host;
	struct strvec *ignored = &search->ignored;
	struct places places;

	places_load(&places, &target->command.env, &(struct strvec){0}, target->setup.root);
	strvec_push_array(ignored, places.kept_by_git.items);
	strvec_push_array(ignored, places.system.items);
	strvec_push_array(ignored, places.downloads.items);
	strvec_push_array(ignored, places.by_products.items);
	strvec_push_array(ignored, places.kept_by_tests.items);
	strvec_push_array(&search->caches, places.caches.items);
	strvec_push_owned(ignored, path_resolved(host->scratch.path));
	/* Reruns look for them, as every run does. */
	VEC_EACH (pattern, target->setup.junit)
		strvec_push_owned(ignored, path_join(target->command.cwd, *pattern));
	search->agents = path_resolved(host->scratch.agents);
	if (host->options.folder)
		strvec_push_owned(ignored, path_resolved(host->options.folder));
	places_release(&places);
}

static bool is_foreign(const struct search *search, const char *path)
{
	return strmap_get(&search->is_own, path) < 0 && !path_set_has(&search->ignored, path);
}

static bool is_in_git(const char *path)
{
	return strstr(path, "/.git/") || string_ends(path, "/.git");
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
static char *new_folder_of(struct search *search, const char *path)
{
	char *folder = path_parent(path);
	const char *inside = path_below(folder, search->root);
	int64_t born = inside && *inside && is_foreign(search, folder)
			       ? birth_of(folder, file_state_at(AT_FDCWD, folder))
			       : 0;

	if (born >= search->times->began)
		return folder;
	if (born >= search->opened)
		strvec_push(&search->earlier, folder);
	free(folder);
	return NULL;
}

/*
 * An import, a set-up or an earlier test may have prepared the failure, and some runners name a
 * test only at its end. But most of what is older than the failure is as harmless as a cache.
 */
static void note_if_new(struct search *search, const char *path, struct file_state state,
			struct strvec *found)
{
	int64_t born = birth_of(path, state);

	if (born >= search->opened && born < search->times->watched && is_foreign(search, path) &&
	    !strvec_contains(&search->logs, path))
		strvec_push(born < search->times->began ? &search->earlier : found, path);
}

static bool holds_modules(const struct search *search, const char *folder)
{
	struct strvec modules = {0};
	bool holds;

	files_matching(folder, "*.py", &modules);
	holds = modules.len || string_equals(folder, search->root);
	strvec_release(&modules);
	return holds;
}

static bool leads_to_tests(const struct search *search, const char *folder)
{
	const char *before = NULL;
	bool leads = false;

	VEC_EACH (test, &search->target->tests.listing.tests) {
		if (!leads && test->file && !string_equals(test->file, before)) {
			char *name = target_file_name(search->target, test->file);
			char *path = path_join(search->root, name);

			leads = path_below(path, folder);
			free(path);
			free(name);
		}
		before = test->file;
	}
	return leads;
}

/* pytest asks for a folder's conftest.py, and then lists it once. */
static bool is_search_for_tests(struct search *search, const char *folder)
{
	VEC_EACH (announced, &search->announced) {
		if (string_equals(*announced, folder)) {
			strvec_remove(&search->announced,
				      (size_t)(announced - search->announced.items));
			return true;
		}
	}
	return holds_modules(search, folder) || leads_to_tests(search, folder);
}

static void note_entries(struct search *search, const char *folder, struct strvec *found)
{
	struct strvec names = {0};

	dir_list(folder, &names);
	VEC_EACH (name, &names) {
		char *entry = path_join(folder, *name);

		note_if_new(search, entry, file_state_at(AT_FDCWD, entry), found);
		free(entry);
	}
	strvec_release(&names);
}

/* Python looks at the date of a folder of modules, and then lists it. */
static bool lists_for_import(const struct search *search, const struct access *access)
{
	return access->kind == ACCESS_READ && string_equals(search->just_asked, access->path) &&
	       holds_modules(search, access->path);
}

static void see_question(struct search *search, const struct access *access)
{
	const char *path = access->path;
	bool collecting = access->at < search->test_began;
	bool lists = access->kind == ACCESS_READ && path_below(path, search->root);
	bool imports = lists && lists_for_import(search, access);
	struct strvec *found = &search->seen;

	/* Some plugins call git as pytest starts. */
	if (collecting && lists && !imports && !is_in_git(path))
		search->walking = is_search_for_tests(search, path);
	/* That search asks about every file that it walks past. */
	if (collecting && search->walking)
		found = &search->doubtful;
	note_if_new(search, path, access->file, found);
	if (lists)
		note_entries(search, path, imports ? &search->doubtful : found);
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
	else if (!path_below(access->path, search->root) &&
		 !path_set_has(&search->caches, access->path))
		strvec_push_unique(&search->logs, access->path);
	free(parent);
	return found;
}

/* `meson test` builds first. That is no test's work, and Ninja reads its log before the rest. */
static void own_build_products(struct search *search, const char *log)
{
	char *folder = path_parent(log);
	struct buf text = {0};
	struct span rest, line, name;

	if (file_exists_in(folder, "meson-info")) {
		buf_puts(&text, "\t\t\t.ninja_log\n\t\t\t.ninja_deps\n");
		file_read_text(log, LONGEST_LOG, &text);
	}
	for (rest = buf_span(&text); span_split(&rest, '\n', &line);) {
		char *path;
		int field = 0;

		while (field < NINJA_OUTPUT_FIELD && span_split(&line, '\t', &name))
			field++;
		if (field < NINJA_OUTPUT_FIELD)
			continue;
		path = xasprintf("%s/%.*s", folder, SPAN_ARGS(name));
		make_own(search, path);
		altered_exempt(&search->altered, path);
		free(path);
	}
	buf_release(&text);
	free(folder);
}

static char *see_read(struct search *search, const struct access *access)
{
	if (access->file.changed < search->opened || !is_foreign(search, access->path))
		return NULL;
	/* An older file cannot be had as it was. */
	if (access->file.changed >= search->times->began ||
	    birth_of(access->path, access->file) < search->opened)
		return xstrdup(access->path);
	strvec_push(&search->earlier, access->path);
	return NULL;
}

/* Tells the search for tests from the code that it imports. */
static void follow_collection(struct search *search, const struct access *access)
{
	const char *name = path_name(access->path);

	if (access->kind == ACCESS_ASKED && string_equals(name, "conftest.py")) {
		strvec_push_owned(&search->announced, path_parent(access->path));
		search->walking = true;
	} else if (access->kind == ACCESS_READ && strstr(name, ".py") &&
		   !strstr(access->path, "/lib/python3") &&
		   !path_below(access->path, search->agents)) {
		search->walking = false;
	}
}

static enum interest interest_of(const struct search *search, const struct access *access)
{
	if (access->at >= search->test_began)
		return INTEREST_CODE;
	if (lists_for_import(search, access))
		return INTEREST_MODULES;
	return search->walking ? INTEREST_SEARCH : INTEREST_CODE;
}

static char *look_at(struct search *search, const struct access *access)
{
	enum access_kind kind = access->kind;
	bool is_folder = S_ISDIR(access->file.mode);
	char *found = NULL;

	if (access->at < search->test_began)
		follow_collection(search, access);
	if (string_ends(access->path, "/.ninja_log") && is_foreign(search, access->path))
		own_build_products(search, access->path);
	if (kind == ACCESS_BLIND && !search->blind) {
		search->blind = shown_note(span_of(access->path));
	} else if (kind == ACCESS_MADE || kind == ACCESS_EDITED || kind == ACCESS_ENSURED) {
		found = see_write(search, access);
	} else if ((kind == ACCESS_ASKED && access->file.mode) ||
		   (kind == ACCESS_READ && is_folder)) {
		see_question(search, access);
	} else if ((kind == ACCESS_READ || kind == ACCESS_RAN) && S_ISREG(access->file.mode)) {
		found = see_read(search, access);
	}
	altered_see(&search->altered, access, interest_of(search, access));
	if (kind != ACCESS_MISSED)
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

static bool is_mark(const struct search *search, const char *path)
{
	struct file_state state = file_state_at(AT_FDCWD, path);
	int64_t born = birth_of(path, state);

	return !path_below(path, search->root) && !path_set_has(&search->caches, path) &&
	       born >= search->times->began && born < search->times->ended;
}

/* Gives the first, unless that is only a mark and another is more. */
static const char *choose(const struct search *search, const struct strvec *paths)
{
	const char *chosen = NULL;

	VEC_EACH (path, paths)
		if (!chosen || is_mark(search, chosen))
			chosen = *path;
	return chosen;
}

/*
 * Without such a file a set-up starts over, and may overwrite what the run has put beside it. So
 * that goes aside too. One that a rerun finds only once others are aside may stand in for them.
 */
static void sort_earlier(struct search *search)
{
	struct strvec used = search->earlier, folders = {0};
	bool hides = search->times->aside.paths.len;

	search->earlier = (struct strvec){0};
	VEC_EACH (path, &used) {
		char *folder = path_parent(*path);

		if (dir_exists(*path) ? is_foreign(search, *path) : link_state(*path).mode) {
			strvec_push(hides ? &search->seen : &search->doubtful, *path);
			if (!hides && path_below(folder, search->root) && !is_in_git(folder))
				strvec_push_unique(&folders, folder);
		}
		free(folder);
	}
	VEC_EACH (folder, &folders)
		note_entries(search, *folder, &search->earlier);
	strvec_push_array(&search->doubtful, search->earlier.items);
	strvec_release(&folders);
	strvec_release(&used);
}

/* What it went on to replace or add to may only have been in its way. What it removed was. */
static void sort_seen(struct search *search)
{
	struct strvec seen = search->seen, listed = search->doubtful;

	search->seen = search->doubtful = (struct strvec){0};
	VEC_EACH (path, &seen)
		if (file_state_at(AT_FDCWD, *path).mode)
			strvec_push(is_foreign(search, *path) &&
						    !strvec_contains(&search->logs, *path)
					    ? &search->seen
					    : &search->doubtful,
				    *path);
	/* They come last, as they are less likely to be the ones to name. */
	VEC_EACH (path, &listed)
		strvec_push(&search->doubtful, *path);
	sort_earlier(search);
	/* Nothing is ever moved out of the user's repository. */
	VEC_EACH (path, &search->doubtful)
		if (is_in_git(*path))
			strvec_push(&search->seen, *path);
	strvec_release(&listed);
	strvec_release(&seen);
}

static void remember_doubts(const struct search *search, struct host *host)
{
	struct strmap known = {0};

	VEC_EACH (each, &host->doubtful)
		if (each->test == search->times->test)
			strmap_set(&known, each->path, 0);
	VEC_EACH (path, &search->doubtful) {
		if (strmap_get(&known, *path) < 0)
			VEC_PUSH(&host->doubtful,
				 (struct doubtful_path){search->times->test, xstrdup(*path)});
		strmap_set(&known, *path, 0);
	}
	strmap_release(&known);
}

static void name_leftover(struct search *search, const char *used, struct attempt_details *details)
{
	const char *seen, *doubtful, *path = used;

	if (!used && search->altered.found.len) {
		details->leftover = shown_path(search, search->altered.found.items[0].path);
		details->altered = true;
		return;
	}
	sort_seen(search);
	seen = choose(search, &search->seen);
	doubtful = choose(search, &search->doubtful);
	/* A rerun without the doubtful ones has answered for them. */
	if (search->times->aside.paths.len)
		doubtful = NULL;
	path = path ? path : seen ? seen : doubtful;
	if (!path)
		return;
	details->leftover = shown_path(search, path);
	details->altered = used && birth_of(used, file_state_at(AT_FDCWD, used)) < search->opened &&
			   file_exists(used);
	details->only_a_mark = !used && is_mark(search, path);
	details->doubtful = !used && !seen;
	if (details->doubtful)
		remember_doubts(search, search->target->host);
}

void leftovers_find(struct leftovers *leftovers, const struct target *target,
		    struct attempt *attempt)
{
	int64_t resumes = leftovers->resumes;
	/* A compiled suite may be built as it is listed, but Python's is imported then. */
	int64_t opened = target->spec->framework->fed ? target->before->taken : target->tests_began;
	/* The list of names that a resumed run takes already lacks what was lost. */
	struct inventory unknown = {.taken = resumes};
	struct search search = {leftovers,
				start_of_test(leftovers, target, attempt),
				resumes ? resumes : MIN(opened, leftovers->began),
				target->setup.root,
				target,
				.walking = true};
	struct access access;
	char *found = NULL;

	load_places(&search, target);
	inventory_stop(target->before);
	search.altered = (struct altered){resumes ? &unknown : target->before,
					  &search.ignored,
					  &search.caches,
					  search.root,
					  search.opened,
					  leftovers->ended,
					  search.opened};
	/* Python's imports date many folders, and its agent says when each test begins. */
	if (target->spec->framework->fed && !resumes)
		search.altered.dated = leftovers->began;
	VEC_EACH (path, &leftovers->aside.paths)
		altered_exempt(&search.altered, *path);
	while (!found && record_next(&leftovers->reader, &access))
		found = look_at(&search, &access);
	name_leftover(&search, found, attempt_details(attempt));
	if (!search.blind && !record_is_whole(&leftovers->reader))
		search.blind = xstrdup("the record of its files could not be written");
	attempt_details(attempt)->unwatched = search.blind;
	altered_release(&search.altered);
	strvec_release(&search.announced);
	strmap_release(&search.is_own);
	strvec_release(&search.own);
	strvec_release(&search.seen);
	strvec_release(&search.doubtful);
	strvec_release(&search.earlier);
	strvec_release(&search.logs);
	strvec_release(&search.caches);
	strvec_release(&search.ignored);
	free(search.agents);
	free(search.just_asked);
	free(found);
}

void leftovers_put_back(struct leftovers *leftovers)
{
	aside_put_back(&leftovers->aside, leftovers->rules.record ? &leftovers->reader : NULL);
}

void leftovers_release(struct leftovers *leftovers)
{
	leftovers_put_back(leftovers);
	if (leftovers->rules.record)
		record_close(&leftovers->reader);
	watch_rules_release(&leftovers->rules);
}
