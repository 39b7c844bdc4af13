#include "tree/passes.h"

#include "base/files.h"
#include "tree/slot.h"

#include <inttypes.h>
#include <unistd.h>

/* Each line is one of these, and a key. */
#define ONCE '1'
#define REPEATED '2'
#define LIMIT ((size_t)1 << 30)

static char *file_in(const char *slot)
{
	return path_join(slot, SLOT_HOOKS "/passes");
}

static char *key_of(const char *test)
{
	return xasprintf("%016" PRIx64, hash_bytes(HASH_START, span_of(test)));
}

static struct pass *find(const struct passes *passes, const char *test)
{
	char *key = key_of(test);
	int at = strmap_get(&passes->positions, key);

	free(key);
	return at < 0 ? NULL : &passes->tests.items[at];
}

static void add(struct passes *passes, struct pass pass)
{
	strmap_set(&passes->positions, pass.key, (int)passes->tests.len);
	VEC_PUSH(&passes->tests, pass);
}

void passes_read(struct passes *passes, const char *slot)
{
	char *path = file_in(slot);
	struct buf text = {0};
	struct span rest, line;

	file_read(path, LIMIT, &text, NULL);
	for (rest = buf_span(&text); span_split(&rest, '\n', &line);)
		if (line.len)
			add(passes, (struct pass){xstrndup(line.data + 1, line.len - 1), -1, true,
						  *line.data == REPEATED});
	buf_release(&text);
	free(path);
}

bool passes_write(const struct passes *passes, const char *slot)
{
	char *path = file_in(slot);
	struct buf text = {0};
	bool written;

	VEC_EACH (pass, &passes->tests)
		buf_printf(&text, "%c%s\n", pass->is_repeated ? REPEATED : ONCE, pass->key);
	written = file_write(path, buf_span(&text), NULL) == 0;
	buf_release(&text);
	free(path);
	return written;
}

void passes_forget(const char *slot)
{
	char *path = file_in(slot);

	unlink(path);
	free(path);
}

void passes_release(struct passes *passes)
{
	VEC_EACH (pass, &passes->tests)
		free(pass->key);
	VEC_RELEASE(&passes->tests);
	strmap_release(&passes->positions);
}

void passes_add(struct passes *passes, const char *test, double started, double ended)
{
	struct pass *pass = find(passes, test);

	if (!pass) {
		add(passes, (struct pass){key_of(test), ended});
		return;
	}
	pass->is_repeated |= pass->is_inherited || started >= pass->ended;
	if (pass->ended < 0)
		pass->ended = ended;
}

bool passes_have_from_this_run(const struct passes *passes, const char *test)
{
	const struct pass *pass = find(passes, test);

	return pass && pass->ended >= 0;
}

bool passes_doubt(const struct passes *passes, const char *test)
{
	const struct pass *pass = find(passes, test);

	return pass && pass->is_inherited && !pass->is_repeated;
}
