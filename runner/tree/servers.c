#include "tree/servers.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/sockets.h"
#include "base/text.h"
#include "tree/hosts.h"
#include "tree/identity.h"
#include "verdict/inputs.h"

#include <fcntl.h>
#include <unistd.h>

enum {
	PROC_FILE_LIMIT = 16 << 20,
	SHOWN_BYTES = 100
};

static void read_about(int pid, const char *name, struct buf *out)
{
	char *path = xasprintf("/proc/%d/%s", pid, name);

	file_read(path, PROC_FILE_LIMIT, out, NULL);
	free(path);
}

/* Gives 1 or 0, or -1 if its descriptors are another user's. */
static int holds_socket(int pid, uint64_t inode)
{
	char *folder = xasprintf("/proc/%d/fd", pid);
	struct strvec fds = {0};
	int found = access(folder, R_OK) == 0 ? 0 : -1;

	dir_list(folder, &fds);
	VEC_EACH (fd, &fds) {
		char *link = path_join(folder, *fd);

		if (inode && socket_inode(link) == inode)
			found = 1;
		free(link);
	}
	strvec_release(&fds);
	free(folder);
	return found;
}

static int owner_of(int pid)
{
	char *path = xasprintf("/proc/%d", pid);
	struct file_state state = file_state_at(AT_FDCWD, path);

	free(path);
	return state.mode ? state.owner : -1;
}

/* Those that hold the socket; failing that, all of its owner's whose descriptors are hidden. */
static void find_processes(const struct access *connection, struct intvec *pids)
{
	struct intvec hidden = {0};
	struct strvec names = {0};
	int pid;

	dir_list("/proc", &names);
	VEC_EACH (name, &names) {
		int holds = string_to_int(*name, &pid) ? holds_socket(pid, connection->other) : 0;

		if (holds > 0)
			VEC_PUSH(pids, pid);
		else if (holds < 0 && connection->other && connection->file.owner > 0 &&
			 owner_of(pid) == connection->file.owner)
			VEC_PUSH(&hidden, pid);
	}
	if (!pids->len)
		VEC_EACH (each, &hidden)
			VEC_PUSH(pids, *each);
	VEC_RELEASE(&hidden);
	strvec_release(&names);
}

/* A server's data and libraries may be newer than it is, so only whose the file is counts. */
static bool is_of_change(struct finder *finder, const char *path)
{
	char *real = realpath(path, NULL);
	struct file_state state = file_state_at(AT_FDCWD, path);
	const struct package *package;
	unsigned facts =
		real && S_ISREG(state.mode) ? finder_facts(finder, real, &state, &package) : 0;

	free(real);
	/* The same script as trunk's imports the change's other files. */
	if (facts & INPUT_IN_CHECKOUT)
		facts &= ~(unsigned)INPUT_AS_ON_TRUNK;
	return input_standing(facts & ~(unsigned)(INPUT_RECENT | INPUT_IN_CACHE)) != STANDING_CLEAN;
}

static bool maps_change(struct finder *finder, int pid)
{
	struct buf maps = {0};
	struct span rest, line;
	bool found = false;

	read_about(pid, "maps", &maps);
	for (rest = buf_span(&maps); !found && span_split(&rest, '\n', &line);) {
		const char *slash = span_find(line, " r-xp ") ? span_find(line, "/") : NULL;
		char *path = slash ? span_dup(span_from(line, (size_t)(slash - line.data))) : NULL;

		found = path && is_of_change(finder, path);
		free(path);
	}
	buf_release(&maps);
	return found;
}

/* An interpreter keeps none of its sources open, which leaves its arguments and its folder. */
static bool runs_change(struct finder *finder, int pid, struct span command_line)
{
	char *link = xasprintf("/proc/%d/cwd", pid), *cwd = realpath(link, NULL);
	bool found = maps_change(finder, pid), takes_module = false;
	struct span word;

	while (!found && span_split(&command_line, '\0', &word)) {
		char *text = span_dup(word), *path = path_join(link, text);
		bool names_module = takes_module || strchr(text, ':') || strstr(text, "/bin/");
		const char *name = path_name(text);
		char *top = xstrndup(name, strcspn(name, ".:"));

		found = (*text && is_of_change(finder, path)) ||
			(names_module && finder_knows_name(finder, top)) ||
			((takes_module || strchr(text, ':')) && cwd &&
			 path_below(cwd, finder->around.root));
		takes_module = string_equals(text, "-m") || string_equals(text, "-c");
		free(top);
		free(path);
		free(text);
	}
	free(cwd);
	free(link);
	return found;
}

/* It passes its calls on, or is in a container, where its paths name other files than ours. */
static bool hides_its_code(const struct places *places, int pid, const char *program)
{
	char *root = xasprintf("/proc/%d/root", pid);
	struct stat theirs, ours;
	bool apart = stat(root, &theirs) == 0 && stat("/", &ours) == 0 &&
		     (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);

	free(root);
	return apart || path_set_has(&places->relays, path_name(program));
}

static char *describe(const char *address, struct buf *command_line)
{
	for (size_t i = 0; i < command_line->len; i++)
		if (!command_line->data[i])
			command_line->data[i] = ' ';
	return xasprintf("%s (%.*s)", address,
			 SPAN_ARGS(utf8_head(span_trim(buf_span(command_line)), SHOWN_BYTES)));
}

unsigned server_facts(struct finder *finder, const struct access *connection, char **name)
{
	const struct places *places = finder->around.places;
	unsigned facts = INPUT_SERVER;
	struct intvec pids = {0};

	*name = xstrdup(connection->path);
	if (path_set_has(&places->shared, connection->path))
		return facts | INPUT_SHARED;
	if (path_set_has(&places->system, connection->path))
		return facts | INPUT_SYSTEM;
	if (path_set_has(finder->around.own, connection->path))
		return facts | INPUT_OWN;
	if (server_is_elsewhere(connection->path))
		return facts |
		       (host_is_common(places, connection->path) ? INPUT_SHARED : INPUT_UNSEEN);
	if (!path_set_has(&places->remote_programs, connection->path))
		find_processes(connection, &pids);
	VEC_EACH (pid, &pids) {
		int64_t started = process_start_time(*pid);
		struct buf command_line = {0};

		read_about(*pid, "cmdline", &command_line);
		if (!started || started >= finder->around.times.arrived)
			facts |= started ? INPUT_RECENT : INPUT_UNSEEN;
		if (hides_its_code(places, *pid, buf_string(&command_line)))
			facts |= INPUT_UNSEEN;
		if (runs_change(finder, *pid, buf_span(&command_line)))
			facts |= INPUT_OF_PROJECT;
		if (pid == pids.items)
			string_replace(name, describe(connection->path, &command_line));
		buf_release(&command_line);
	}
	facts |= pids.len ? 0 : INPUT_UNSEEN;
	VEC_RELEASE(&pids);
	return facts;
}
