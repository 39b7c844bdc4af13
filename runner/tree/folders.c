#include "tree/folders.h"

#include "base/files.h"
#include "base/path_set.h"
#include "tree/notes.h"
#include "verdict/inputs.h"

#include <fcntl.h>
#include <unistd.h>

enum {
	MOST_VISITS = 200,
	REPORT_HEAD = 128
};

bool file_is_test_report(const char *path, const struct file_state *file)
{
	int fd = S_ISREG(file->mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	char head[REPORT_HEAD + 1] = "";
	bool found;

	if (fd < 0)
		return false;
	found = read(fd, head, REPORT_HEAD) > 0 && *head == '<' && strstr(head, "<testsuite");
	close(fd);
	return found;
}

bool file_is_trunks_leftover(const struct finder *finder, const char *path,
			     const struct file_state *file)
{
	return !file->size &&
	       notes_have_leftover(finder->around.notes, LEFTOVER_OF_TRUNK, path, file);
}

static bool lies_above_one_of(const struct strvec *paths, const char *folder)
{
	VEC_EACH (path, paths)
		if (path_below(*path, folder))
			return true;
	return false;
}

/* Loaders, imports and builds go through these for whatever they seek, and open what they find. */
static bool is_searched(const struct finder *finder, const char *path)
{
	const struct strvec *names = &finder->around.places->search_folders;
	bool found = path_set_has(names, path_name(path)) ||
		     lies_above_one_of(finder->around.searched, path);

	VEC_EACH (name, names)
		found = found || file_exists_in(path, *name);
	return found;
}

/* It is the machine's, or lies on the way to something that any run needs. */
static bool says_nothing(struct finder *finder, const char *path, const struct file_state *state)
{
	const struct surroundings *around = &finder->around;
	const struct package *package;

	return !age_is_recent(&finder->age, path, state) || state->mode & S_ISVTX ||
	       input_standing(finder_facts(finder, path, state, &package)) == STANDING_CLEAN ||
	       path_below(around->root, path) || lies_above_one_of(around->own, path) ||
	       lies_above_one_of(&around->places->linked, path) ||
	       path_set_has(&around->places->by_products, path) ||
	       (state->born < around->times.tested && is_searched(finder, path));
}

bool folder_is_telling(struct finder *finder, const char *path, const struct file_state *state)
{
	return !says_nothing(finder, path, state) &&
	       !path_set_has(&finder->around.places->environments, path);
}

/* Where no birth is on record, making it has at least altered the folder above. */
static bool may_be_new(const struct finder *finder, const char *path,
		       const struct file_state *state)
{
	char *parent = path_parent(path);
	int64_t born = state->born ? state->born : file_state_at(AT_FDCWD, parent).changed;

	free(parent);
	return born >= finder->around.times.arrived;
}

static bool is_clean(struct finder *finder, const char *path, const struct file_state *file)
{
	char *real = path_resolved(path);
	const struct package *package;
	unsigned facts = finder_facts(finder, real, file, &package);

	free(real);
	return input_standing(facts) == STANDING_CLEAN || file_is_test_report(path, file) ||
	       file_is_trunks_leftover(finder, path, file);
}

bool folder_is_unexplained(struct finder *finder, const char *path, const struct file_state *state)
{
	struct strvec queue = {0};
	bool explained = says_nothing(finder, path, state) || !may_be_new(finder, path, state) ||
			 lies_above_one_of(&finder->age.mounts, path);
	bool has_files = false;

	strvec_push(&queue, path);
	for (size_t at = 0; !explained && at < MIN(queue.len, MOST_VISITS); at++) {
		const char *each = queue.items[at];
		struct file_state file = file_state_at(AT_FDCWD, each);
		struct strvec names = {0};

		has_files |= S_ISREG(file.mode);
		explained = S_ISREG(file.mode) && is_clean(finder, each, &file);
		if (queue.len < MOST_VISITS)
			dir_list(each, &names);
		VEC_EACH (name, &names)
			strvec_push_owned(&queue, path_join(each, *name));
		strvec_release(&names);
	}
	strvec_release(&queue);
	/* Packages bring empty ones. */
	return !explained &&
	       (has_files || !path_set_has(&finder->around.places->environments, path));
}

/* In a folder that everybody uses, only the user's files from the time of the tests count. */
static bool is_newcomer(struct finder *finder, const char *path, bool in_common)
{
	const struct change_times *times = &finder->around.times;
	struct file_state file = file_state_at(AT_FDCWD, path);
	int64_t born = file.born ? file.born : file.changed;

	if (S_ISDIR(file.mode))
		return !in_common && folder_is_unexplained(finder, path, &file);
	return S_ISREG(file.mode) &&
	       (in_common ? file.owner == (int)geteuid() && born >= times->tested
			  : born >= times->arrived && age_is_recent(&finder->age, path, &file)) &&
	       !is_clean(finder, path, &file);
}

void folder_list_newcomers(struct finder *finder, const char *path, const struct file_state *state,
			   struct strvec *found)
{
	bool is_common = state->mode & S_ISVTX;
	struct strvec names = {0};

	if (is_common || folder_is_telling(finder, path, state))
		dir_list(path, &names);
	for (size_t at = 0; at < names.len && found->len < MOST_VISITS; at++) {
		char *entry = path_join(path, names.items[at]);

		if (is_newcomer(finder, entry, is_common))
			strvec_push(found, entry);
		free(entry);
	}
	strvec_release(&names);
}
