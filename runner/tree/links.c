#include "tree/links.h"

#include "base/files.h"
#include "base/path_set.h"
#include "tree/settings.h"
#include "tree/shell_text.h"
#include "verdict/inputs.h"

#include <fcntl.h>

#define SEPARATORS " \t\r\"';"

enum {
	MOST_LINKS = 40 /* as in the kernel */
};

void links_list(const char *path, struct strvec *links)
{
	char *reached = xstrdup("/"), *rest = xstrdup(path);

	for (const char *at = rest; *(at += strspn(at, "/")) && links->len < MOST_LINKS;) {
		char *part = xstrndup(at, strcspn(at, "/")), *next = path_join(reached, part);
		char *text = link_read(next);

		at += strlen(part);
		if (text) {
			strvec_push(links, next);
			string_replace(&rest, xasprintf("%s/%s", text, at));
			string_replace(&reached, xstrdup(*text == '/' ? "/" : reached));
			at = rest;
		} else if (string_equals(part, "..")) {
			string_replace(&reached, path_parent(reached));
		} else if (!string_equals(part, ".")) {
			string_replace(&reached, xstrdup(next));
		}
		free(text);
		free(next);
		free(part);
	}
	free(reached);
	free(rest);
}

static bool is_third_partys(struct finder *finder, const char *path, const struct file_state *file)
{
	const unsigned supplied =
		INPUT_SYSTEM | INPUT_SCAFFOLDING | INPUT_SUPPLIED | INPUT_PACKAGED | INPUT_RECORD;
	const struct package *package;

	return finder_facts(finder, path, file, &package) & supplied ||
	       packages_find(&finder->packages, path, true);
}

/* Installers link within an environment, or give a file its short name, as ldconfig does. */
static bool is_installers(struct finder *finder, const char *link, const char *path)
{
	char *target = path_resolved(path), *folder = path_parent(link);
	struct file_state file = file_state_at(AT_FDCWD, target);
	bool found = file_exists_in(folder, "pyvenv.cfg") ||
		     ((path_set_has(&finder->around.places->environments, link) ||
		       strstr(path_name(target), path_name(link)) ||
		       packages_find(&finder->packages, link, true)) &&
		      (!S_ISREG(file.mode) || is_third_partys(finder, target, &file)));

	free(folder);
	free(target);
	return found;
}

/* The checkout, the tree, a toolchain or what is shared is no other for being linked to. */
static bool leads_to_common_place(const struct finder *finder, const char *link)
{
	const struct surroundings *around = &finder->around;
	char *target = path_resolved(link);
	bool found = path_below(around->root, target) || path_below(around->tree, target) ||
		     path_set_has(&around->places->shared, target) ||
		     (dir_exists(target) && (places_are_common(around->places, target) ||
					     places_are_common(around->places, link)));

	free(target);
	return found;
}

static bool has_argument(const char *command, const char *text)
{
	for (const char *at = command; *(at += strspn(at, SEPARATORS));) {
		size_t len = strcspn(at, SEPARATORS);

		if (len == strlen(text) && string_starts(at, text))
			return true;
		at += len;
	}
	return false;
}

/* Trunk's own job spells out where it leads, and knows no other place for a link of that name. */
static bool is_made_by_job(struct finder *finder, const char *link)
{
	char *target = link_read(link);
	struct span rest, each;
	int lines = 0, agreeing = 0;

	if (!finder->job.len) {
		job_text_read(finder->around.places, finder->around.tree, &finder->job);
		buf_putc(&finder->job, '\n');
	}
	for (rest = buf_span(&finder->job); target && span_split(&rest, '\n', &each);) {
		char *line = span_dup(each);
		const char *command = text_find_word(line, "ln");

		if (command && text_find_word(command, path_name(link))) {
			lines++;
			agreeing += has_argument(command, target);
		}
		free(line);
	}
	free(target);
	return lines && agreeing == lines;
}

static bool is_as_on_trunk(const struct finder *finder, const char *link)
{
	const char *inside = path_below(link, finder->around.root);
	char *there = inside ? path_join(finder->around.tree, inside) : NULL;
	char *one = link_read(link), *other = there ? link_read(there) : NULL;
	bool same = other && string_equals(one, other);

	free(other);
	free(one);
	free(there);
	return same;
}

unsigned link_facts(struct finder *finder, const char *link, const char *path)
{
	struct file_state state = link_state(link);
	const struct package *package;
	unsigned facts;

	if (!age_is_recent(&finder->age, link, &state) || is_as_on_trunk(finder, link))
		return 0;
	facts = finder_facts(finder, link, &state, &package);
	if (facts & INPUT_EDITED)
		return facts;
	if (input_standing(facts) == STANDING_CLEAN ||
	    (state.changed < finder->around.times.tested &&
	     (leads_to_common_place(finder, link) || is_installers(finder, link, path) ||
	      is_made_by_job(finder, link))))
		return 0;
	return facts;
}
