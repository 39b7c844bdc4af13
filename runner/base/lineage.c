#include "base/lineage.h"

#include "base/files.h"
#include "base/proctree.h"
#include "base/text.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
	TEXT_LIMIT = 4 << 20,
	MOST_ANCESTORS = 64
};

static bool is_interpreter(const char *name)
{
	static const char *const names[] = {"python*", "pypy*", "perl*", "ruby*", "node"};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (wildcard_matches(names[i], name))
			return true;
	return false;
}

static void add_shell_text(struct buf *text, pid_t pid)
{
	/* Where bash and dash keep their script open. */
	static const int descriptors[] = {255, 10};
	struct strvec words = {0};

	process_words(pid, &words);
	strvec_join(&words, "\n", text);
	for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
		char *link = xasprintf("/proc/%d/fd/%d", pid, descriptors[i]);
		struct stat status;

		buf_putc(text, '\n');
		if (stat(link, &status) == 0 && S_ISREG(status.st_mode) &&
		    lstat(link, &status) == 0 && !(status.st_mode & S_IWUSR))
			file_read_text(link, TEXT_LIMIT, text);
		free(link);
	}
	strvec_release(&words);
}

static void add_libraries(struct strvec *libraries, pid_t pid)
{
	char *path = xasprintf("/proc/%d/maps", pid);
	struct buf maps = {0};
	struct span rest, line;

	file_read(path, TEXT_LIMIT, &maps, NULL);
	for (rest = buf_span(&maps); span_split(&rest, '\n', &line);) {
		const char *slash = span_find(line, " r-xp ") ? span_find(line, "/") : NULL;

		if (slash)
			strvec_push_owned(libraries,
					  span_dup(span_from(line, (size_t)(slash - line.data))));
	}
	buf_release(&maps);
	free(path);
}

void lineage_read(struct lineage *lineage, pid_t pid)
{
	struct process_status status;

	*lineage = (struct lineage){0};
	VEC_PUSH(&lineage->pids, pid);
	while (lineage->pids.len < MOST_ANCESTORS && process_status_read(pid, &status) &&
	       (pid = status.parent) > 0 && pid != getpid()) {
		char *link = xasprintf("/proc/%d/exe", pid), *program = path_absolute(link);

		VEC_PUSH(&lineage->pids, pid);
		if (string_ends(program, "sh") || string_ends(program, "/busybox"))
			add_shell_text(&lineage->shell_text, pid);
		if (is_interpreter(path_name(program))) {
			lineage->has_interpreter = true;
			add_libraries(&lineage->libraries, pid);
		}
		free(program);
		free(link);
	}
}

void lineage_release(struct lineage *lineage)
{
	VEC_RELEASE(&lineage->pids);
	buf_release(&lineage->shell_text);
	strvec_release(&lineage->libraries);
}
