#include "worker/leftovers.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/strmap.h"
#include "tree/places.h"

#include <fcntl.h>

/* The clock that dates files lags by up to a tick. */
#define TICK_SECONDS 0.01

struct search {
	int64_t since;
	const char *root;
	struct strvec ignored; /* a set */
	struct strvec own;     /* what the process has made, or would have if it had been missing */
	struct strmap is_own;
};

int leftovers_watch(struct leftovers *leftovers, struct host *host, double failed_at,
		    struct error *err)
{
	char *record = scratch_new_path(&host->scratch);

	if (record_create(&leftovers->reader, record)) {
		error_errno(err, "cannot create %s", record);
		free(record);
		return -1;
	}
	leftovers->rules.record = record;
	leftovers->since =
		file_clock_now() - (int64_t)((host_clock(host) - failed_at + TICK_SECONDS) * 1e9);
	return 0;
}

static void list_ignored(const struct target *target, struct strvec *ignored)
{
	const struct host *host = target->host;
	struct places places;

	places_load(&places, &target->command.env, &(struct strvec){0}, target->setup.root);
	strvec_push_array(ignored, places.system.items);
	strvec_push_array(ignored, places.downloads.items);
	strvec_push_array(ignored, places.package_stores.items);
	strvec_push_array(ignored, places.by_products.items);
	strvec_push(ignored, "*/.git");
	strvec_push_owned(ignored, path_resolved(host->scratch.path));
	if (host->options.folder)
		strvec_push_owned(ignored, path_resolved(host->options.folder));
	places_release(&places);
}

static bool is_foreign(const struct search *search, const char *path)
{
	return strmap_get(&search->is_own, path) < 0 && !path_set_has(&search->ignored, path);
}

/* Outside the checkout, folders such as pytest's temporary one are made on demand. */
static char *new_folder_of(const struct search *search, const char *path)
{
	char *folder = path_parent(path);
	const char *inside = path_below(folder, search->root);
	struct file_state state = file_state_at(AT_FDCWD, folder);

	if (!inside || !*inside || !is_foreign(search, folder) ||
	    (state.born ? state.born : state.changed) < search->since)
		string_replace(&folder, NULL);
	return folder;
}

static char *look_at(struct search *search, const struct access *access)
{
	char *found = NULL;

	if (access->kind > ACCESS_EDITED && access->kind != ACCESS_ENSURED)
		return NULL;
	if (access->kind == ACCESS_MADE || access->kind == ACCESS_ENSURED) {
		if (access->kind == ACCESS_MADE && is_foreign(search, access->path))
			found = new_folder_of(search, access->path);
		strvec_push(&search->own, access->path);
		strmap_set(&search->is_own, *VEC_LAST(&search->own), 0);
	} else if (access->kind != ACCESS_EDITED && S_ISREG(access->file.mode) &&
		   access->file.changed >= search->since && is_foreign(search, access->path)) {
		found = xstrdup(access->path);
	}
	return found;
}

char *leftovers_find(struct leftovers *leftovers, const struct target *target)
{
	struct search search = {leftovers->since, target->setup.root};
	struct access access;
	char *found = NULL;

	list_ignored(target, &search.ignored);
	while (!found && record_next(&leftovers->reader, &access))
		found = look_at(&search, &access);
	if (found)
		string_replace(&found, target_file_name(target, found));
	strmap_release(&search.is_own);
	strvec_release(&search.own);
	strvec_release(&search.ignored);
	return found;
}

void leftovers_release(struct leftovers *leftovers)
{
	if (leftovers->rules.record)
		record_close(&leftovers->reader);
	watch_rules_release(&leftovers->rules);
}
