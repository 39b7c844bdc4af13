/*
 * Each piece ends with a NUL: the run's id, two outputs, then each folder, its names and "". A
 * folder that comes again replaces the earlier one.
 */
#include "session/file_list.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/inventory.h"
#include "model/folder.h"
#include "tree/places.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

enum {
	UPPER_NAMES = 1000,
	NAMES_PER_SECOND_OF_RUN = 2000, /* which adds well under a hundredth to its time */
	MOST_NAMES = 300000,
	MOST_BYTES = 1 << 28,
};

static const char *const streams[] = {"/proc/self/fd/1", "/proc/self/fd/2"};

char *file_list_path(const struct session *session)
{
	return path_join(session->folder, FILE_LIST_NAME);
}

static char *base_of(const struct session *session)
{
	return path_resolved(session->revision.root ? session->revision.root
						    : session->suites.items[0]->command.cwd);
}

static void put_piece(struct buf *out, const char *text)
{
	buf_puts(out, text ? text : "");
	buf_putc(out, '\0');
}

/* What the run made is left out: a run afresh would make it again. */
static void put_names(struct buf *out, const struct inventory_folder *folder, int64_t began)
{
	struct span rest = buf_span(&folder->names), name;

	while (span_split(&rest, '\0', &name)) {
		char *path = folder->changed >= began ? path_join(folder->path, name.data) : NULL;
		struct file_state file = path ? link_state(path) : (struct file_state){0};

		if ((file.born ? file.born : file.changed) < began)
			put_piece(out, name.data);
		free(path);
	}
	put_piece(out, "");
}

/* A run is worth more than its resumption, so a failure here does not stop it. */
static void replace_file(const char *path, struct span bytes)
{
	int fd;

	unlink(path);
	if ((fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0)
		return;
	fd_write_all(fd, bytes);
	close(fd);
}

static void put_folders(const struct session *session, size_t most, struct buf *out)
{
	int64_t began = file_clock_now() - (int64_t)((clock_now() - session->began) * 1e9);
	struct inventory inventory = {.names_only = true};
	char *base = base_of(session);

	inventory_add(&inventory, base, INT_MAX);
	inventory_fill(&inventory, most);
	VEC_EACH (folder, &inventory.folders) {
		if (folder->changed && !string_ends(folder->path, "/.git")) {
			put_piece(out, path_below(folder->path, base));
			put_names(out, folder, began);
		}
	}
	inventory_release(&inventory);
	free(base);
}

void file_list_describe_all(const void *session, struct buf *out)
{
	put_folders(session, MOST_NAMES, out);
}

void file_list_save(const struct session *session, bool whole)
{
	double affordable = UPPER_NAMES + (clock_now() - session->began) * NAMES_PER_SECOND_OF_RUN;
	struct buf text = {0};
	char *base;

	if (!session->file_list)
		return;
	base = base_of(session);
	put_piece(&text, session->run->facts.id);
	for (size_t i = 0; i < COUNT_OF(streams); i++) {
		char *output = link_read(streams[i]);

		put_piece(&text, output ? path_below(output, base) : NULL);
		free(output);
	}
	put_folders(session, whole ? MOST_NAMES : (size_t)MIN(affordable, MOST_NAMES), &text);
	replace_file(session->file_list, buf_span(&text));
	buf_release(&text);
	free(base);
}

bool file_list_load(struct file_list *list, const struct session *session, const struct run *run)
{
	char *path = file_list_path(session);
	struct span rest, piece;
	bool found;

	*list = (struct file_list){base_of(session)};
	found = S_ISREG(link_state(path).mode) &&
		file_read(path, MOST_BYTES, &list->text, NULL) == 0;
	free(path);
	rest = buf_span(&list->text);
	if (!found || !span_split(&rest, '\0', &piece) || !string_equals(piece.data, run->facts.id))
		return false;
	for (size_t i = 0; i < COUNT_OF(streams); i++) {
		char *output = link_read(streams[i]);

		if (output)
			strvec_push_owned(&list->outputs, output);
		if (span_split(&rest, '\0', &piece) && piece.len)
			strvec_push_owned(&list->outputs, path_join(list->base, piece.data));
	}
	while (span_split(&rest, '\0', &piece)) {
		const char *folder = piece.data;
		int names = (int)(list->text.len - rest.len);

		while (span_split(&rest, '\0', &piece) && piece.len)
			;
		/* One that was cut short has no end. */
		if (!piece.len)
			strmap_set(&list->folders, folder, names);
	}
	return true;
}

const char *file_list_names(const struct file_list *list, const char *folder)
{
	const char *below = path_below(folder, list->base);
	int at = below ? strmap_get(&list->folders, below) : -1;

	return at < 0 ? NULL : list->text.data + at;
}

void file_list_release(struct file_list *list)
{
	strmap_release(&list->folders);
	strvec_release(&list->outputs);
	buf_release(&list->text);
	free(list->base);
}
