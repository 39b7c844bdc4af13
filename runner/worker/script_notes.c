#include "worker/script_notes.h"

#include "base/files.h"
#include "base/secrets.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	TABLE_BYTES = 512 << 10
};

int script_notes_open(struct script_notes *notes, struct error *err)
{
	char *pipe = path_join(notes->folder, "notes"), *table = path_join(notes->folder, "told");
	/* Written out, since filling a hole on a full disk would kill a program with SIGBUS. */
	char *zeros = xcalloc(1, TABLE_BYTES);
	int rc = dir_create(notes->folder, err) ||
		 file_write(table, (struct span){zeros, TABLE_BYTES}, err);

	if (rc == 0 && (mkfifo(pipe, 0600) != 0 ||
			(notes->pipe = open(pipe, O_RDWR | O_NONBLOCK | O_CLOEXEC)) < 0))
		rc = error_errno(err, "cannot make the pipe %s", pipe);
	free(zeros);
	free(table);
	free(pipe);
	return rc ? -1 : 0;
}

static void take_whole_notes(struct script_notes *notes)
{
	const char *note = notes->partial.data, *end = note + notes->partial.len, *stop;
	struct strvec variables = {0};

	for (; (stop = memchr(note, '\0', (size_t)(end - note))); note = stop + 1)
		if (*note != 'e')
			buf_append(notes->uses, note, (size_t)(stop + 1 - note));
		else if (!strvec_contains(notes->told, note + 1))
			strvec_push(&variables, note + 1);
	buf_consume(&notes->partial, (size_t)(note - notes->partial.data));
	secrets_learn(&variables);
	strvec_release(&variables);
}

void script_notes_read(struct script_notes *notes)
{
	char chunk[65536];
	ssize_t got = sizeof(chunk);

	while (got == sizeof(chunk) && (got = read(notes->pipe, chunk, sizeof(chunk))) > 0) {
		buf_append(&notes->partial, chunk, (size_t)got);
		take_whole_notes(notes);
	}
}

void script_notes_close(struct script_notes *notes)
{
	char *table = path_join(notes->folder, "told");

	/* What a daemon starts from now on is not followed. */
	unlink(table);
	free(table);
	if (notes->pipe >= 0)
		close(notes->pipe);
	buf_release(&notes->partial);
	free(notes->folder);
}
