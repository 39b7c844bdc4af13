#include "worker/script_reads.h"

#include "agents/common/names.h"
#include "base/files.h"
#include "base/text.h"
#include "tree/project.h"

/* Trunk has its own copy of a driver, which reads trunk's files for itself. */
static void list_uses(struct span notes, char kind, int except_of_driver, struct strvec *paths)
{
	for (size_t at = 0; at < notes.len; at += strlen(notes.data + at) + 1) {
		const char *note = notes.data + at, *space = strchr(note, ' ');
		long tag = strtol(note + 1, NULL, 10);

		if (*note == kind && space && (!tag || tag != except_of_driver))
			strvec_push(paths, space + 1);
	}
}

/* Python reads only a module's bytecode when that is fresh. */
static char *source_of(const char *path)
{
	const char *cache = strstr(path, "/__pycache__/"), *name = path_name(path);

	return cache ? xasprintf("%.*s/%.*s.py", (int)(cache - path), path, (int)strcspn(name, "."),
				 name)
		     : xstrdup(path);
}

/* The change may edit a link, or what it leads to. */
static void resolve(struct strvec *paths)
{
	for (size_t at = 0, count = paths->len; at < count; at++) {
		char *source = source_of(paths->items[at]), *folder = path_parent(source);
		char *real_folder = path_absolute(folder), *real = path_absolute(source);

		string_replace(&paths->items[at], path_join(real_folder, path_name(source)));
		if (!string_equals(real, paths->items[at]))
			strvec_push(paths, real);
		free(real);
		free(real_folder);
		free(folder);
		free(source);
	}
}

/* Each link on the way to `path`, a folder's too. Only a new one is followed, so a loop ends. */
// NOLINTNEXTLINE(misc-no-recursion): a link may lead through others.
static void add_links(const char *path, struct strvec *links)
{
	char *above = xstrdup(path);

	for (char *end = above + strlen(above); end && end > above; end = strrchr(above, '/')) {
		char *folder, *link, *target;

		*end = '\0';
		if (!(target = link_read(above)))
			continue;
		folder = path_parent(above);
		string_replace(&folder, path_absolute(folder));
		link = path_join(folder, path_name(above));
		if (!strvec_contains(links, link)) {
			strvec_push(links, link);
			string_replace(&link, path_join(folder, target));
			add_links(link, links);
		}
		free(link);
		free(folder);
		free(target);
	}
	free(above);
}

static void count_links_as_probed(struct script_use *use)
{
	const struct strvec *lists[] = {&use->read, &use->probed, &use->listed};
	struct strvec links = {0};

	for (size_t i = 0; i < COUNT_OF(lists); i++)
		VEC_EACH (path, lists[i])
			add_links(*path, &links);
	strvec_push_array(&use->probed, links.items);
	strvec_release(&links);
}

void script_reads_mark_suite(struct buf *reads, struct suite_spec *suite, pid_t pid)
{
	char *program = command_find_program(&suite->command, NULL);

	if (program)
		buf_printf(reads, "f %s%c", program, '\0');
	suite->reads = reads;
	suite->reads_before = reads->len;
	lineage_read(&suite->lineage, pid);
	/* Trunk's copy of a driver loads its own. */
	if (suite->driver)
		strvec_release(&suite->lineage.libraries);
	free(program);
}

static void list_sourced(struct span notes, const struct lineage *lineage, struct strvec *paths)
{
	for (size_t at = 0; at < notes.len; at += strlen(notes.data + at) + 1) {
		const char *note = notes.data + at;

		VEC_EACH (pid, &lineage->pids)
			if (*note == 's' && strtol(note + 1, NULL, 10) == *pid && strchr(note, ' '))
				strvec_push(paths, strchr(note, ' ') + 1);
	}
}

static void list_older(struct span notes, int64_t began, struct strvec *paths)
{
	for (size_t at = 0; at < notes.len; at += strlen(notes.data + at) + 1) {
		const char *note = notes.data + at;

		if (*note == 'd' && strtoll(note + 1, NULL, 10) < began / 1000000 &&
		    strchr(note, ' '))
			strvec_push(paths, strchr(note, ' ') + 1);
	}
}

static void list_git_calls(struct span notes, char kind, struct strvec *calls)
{
	list_uses(notes, kind, 0, calls);
	VEC_EACH (call, calls)
		string_replace(call, xstrdup(*call + (**call == '/')));
}

/* The script only seemed to run those: we did, and trunk has its own. */
static void drop_suites_programs(const struct buf *reads, struct strvec *paths)
{
	struct strvec programs = {0};

	list_uses(buf_span(reads), 'f', 0, &programs);
	resolve(&programs);
	for (size_t at = paths->len; at-- > 0;)
		if (strvec_contains(&programs, paths->items[at]) &&
		    file_is_compiled(paths->items[at]))
			strvec_remove(paths, at);
	strvec_release(&programs);
}

void script_reads_before(const struct suite_spec *suite, int64_t began, struct script_use *use)
{
	char *script = command_find_program(&suite->started_by->command, NULL);
	struct span notes = {suite->reads->data, suite->reads_before};

	*use = (struct script_use){.script = &suite->started_by->command,
				   .suite = &suite->command,
				   .choices = &suite->choices,
				   .lineage = &suite->lineage,
				   .began = began,
				   .follows_a_suite = suite->follows_a_suite};
	list_uses(notes, 'r', suite->driver, &use->read);
	list_uses(notes, 'x', suite->driver, &use->started);
	list_uses(notes, 'p', suite->driver, &use->probed);
	list_uses(notes, 'l', suite->driver, &use->listed);
	list_uses(notes, 'c', suite->driver, &use->captured);
	list_older(notes, began, &use->older);
	list_sourced(notes, &suite->lineage, &use->sourced);
	list_git_calls(notes, 'g', &use->git);
	list_git_calls(notes, 'G', &use->captured_git);
	strvec_push_array(&use->read, suite->lineage.libraries.items);
	if (script)
		strvec_push_owned(&use->read, script);
	/* It may hold the script's arguments and variables. */
	if (suite->common->path)
		strvec_push(&use->read, suite->common->path);
	count_links_as_probed(use);
	resolve(&use->read);
	resolve(&use->started);
	resolve(&use->older);
	resolve(&use->probed);
	resolve(&use->listed);
	resolve(&use->captured);
	resolve(&use->sourced);
	drop_suites_programs(suite->reads, &use->read);
	drop_suites_programs(suite->reads, &use->captured);
}

char *script_reads_find_remote(const struct buf *reads, const struct command *script)
{
	struct strvec paths = {0};
	char *found = NULL;

	strvec_push(&paths, script->argv.items[0]);
	list_uses(buf_span(reads), 'r', 0, &paths);
	VEC_EACH (path, &paths)
		if (!found && name_is_among(*path, REMOTE_RUNNERS "srun "))
			found = xstrdup(path_name(*path));
	strvec_release(&paths);
	return found;
}
