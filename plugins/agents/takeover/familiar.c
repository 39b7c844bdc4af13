/* Programs that the runner has called no framework, and that need not wait for it again. */
#include "agents/takeover/takeover.h"

#include "agents/common/hash.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MOST_DECIDING_WORDS = 2
};

/* 0 if it cannot be told. A program that is built again is another. */
static uint64_t hash_of_file(void)
{
	uint64_t hash = HASH_START;
	struct stat file;

	if (syscall(SYS_newfstatat, AT_FDCWD, "/proc/self/exe", &file, 0) != 0)
		return 0;
	hash = hash_bytes(hash, &file.st_dev, sizeof(file.st_dev));
	hash = hash_bytes(hash, &file.st_ino, sizeof(file.st_ino));
	hash = hash_bytes(hash, &file.st_size, sizeof(file.st_size));
	return hash_bytes(hash, &file.st_ctim, sizeof(file.st_ctim));
}

static uint64_t hash_with(uint64_t hash, const char *text)
{
	return hash_bytes(hash, text, strlen(text) + 1);
}

/* They may hold secrets, which the runner must know before it stores the program's output. */
static bool tell_new_variables(void)
{
	for (char **entry = environ; *entry; entry++) {
		uint64_t hash = hash_with(HASH_START, *entry);
		char note[PIPE_BUF];

		if (notes_are_told(TOPIC_START, hash))
			continue;
		*note = 'e';
		if (!memccpy(note + 1, *entry, '\0', sizeof(note) - 1) || !notes_send(note))
			return false;
		notes_mark_told(TOPIC_START, hash);
	}
	return true;
}

bool familiar_passes(char *const *argv)
{
	uint64_t hash = hash_of_file();

	for (int at = 0; hash && at < MOST_DECIDING_WORDS && argv[at]; at++)
		if (notes_are_told(TOPIC_START, hash = hash_with(hash, argv[at])))
			return tell_new_variables();
	return false;
}

void familiar_add(char *const *argv, int deciding_words)
{
	uint64_t hash = hash_of_file();

	if (!hash)
		return;
	for (int at = 0; at < deciding_words && argv[at]; at++)
		hash = hash_with(hash, argv[at]);
	notes_mark_told(TOPIC_START, hash);
	for (char **entry = environ; *entry; entry++)
		notes_mark_told(TOPIC_START, hash_with(HASH_START, *entry));
}
