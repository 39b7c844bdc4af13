#include "tree/notes.h"

#include "base/files.h"
#include "tree/slot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

/* Each is "KIND TIME NAME", and ends in NUL. */
#define NOTES ".notes"
#define ARRIVAL "a "

enum {
	MOST_NOTES = 2000,
	LIMIT = 16 << 20
};

static void read_from(const char *folder, struct strvec *notes)
{
	char *path = xasprintf("%s" NOTES, folder);
	struct file_state file = link_state(path);
	struct buf text = {0};
	struct span rest, note;

	/* It may lie in /tmp. */
	if (S_ISREG(file.mode) && file.owner == (int)geteuid())
		file_read(path, LIMIT, &text, NULL);
	for (rest = buf_span(&text); span_split(&rest, '\0', &note);)
		if (note.len)
			strvec_push_owned(notes, span_dup(note));
	buf_release(&text);
	free(path);
}

void notes_read(const char *root, struct strvec *notes)
{
	char *folder = slots_folder(root, NULL);

	if (folder)
		read_from(folder, notes);
	free(folder);
}

static void add_in(const char *folder, const struct strvec *added)
{
	char *path = xasprintf("%s" NOTES, folder);
	struct strvec notes = {0};
	struct buf text = {0};

	read_from(folder, &notes);
	VEC_EACH (note, added)
		strvec_push_unique(&notes, *note);
	for (size_t i = notes.len - MIN(notes.len, MOST_NOTES); i < notes.len; i++)
		buf_append(&text, notes.items[i], strlen(notes.items[i]) + 1);
	file_write(path, buf_span(&text), NULL);
	buf_release(&text);
	strvec_release(&notes);
	free(path);
}

void notes_add(const char *root, const struct strvec *added)
{
	char *folder = added->len ? slots_folder(root, NULL) : NULL;
	int lock = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (lock >= 0) {
		flock(lock, LOCK_EX);
		add_in(folder, added);
		close(lock);
	}
	free(folder);
}

static char *leftover_text(enum leftover kind, const char *path, const struct file_state *file)
{
	int64_t time = file->born && kind != LEFTOVER_TIDIED ? file->born : file->changed;

	return xasprintf("%c %" PRId64 " %s", kind, time, path);
}

void note_leftover(struct strvec *notes, enum leftover kind, const char *path)
{
	struct file_state file = file_state_at(AT_FDCWD, path);
	char *note = leftover_text(kind, path, &file);

	if (file.mode && notes->len < MOST_NOTES / 2)
		strvec_push_unique(notes, note);
	free(note);
}

bool notes_have_leftover(const struct strvec *notes, enum leftover kind, const char *path,
			 const struct file_state *file)
{
	char *note = leftover_text(kind, path, file);
	bool found = strvec_contains(notes, note);

	free(note);
	return found;
}

void note_arrival(struct strvec *notes, const char *commit, int64_t time)
{
	strvec_pushf(notes, ARRIVAL "%" PRId64 " %s", time, commit);
}

int64_t notes_first_arrival(const struct strvec *notes, const char *commits)
{
	int64_t first = INT64_MAX;

	VEC_EACH (note, notes) {
		const char *rest = string_after(*note, ARRIVAL);
		char *commit = NULL;
		int64_t time = rest ? strtoll(rest, &commit, 10) : 0;

		if (time && *commit && strstr(commits, commit + 1))
			first = MIN(first, time);
	}
	return first;
}
