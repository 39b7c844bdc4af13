#include "agents/common/memo.h"

#include "agents/common/hash.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	WAYS = 8,
	START_ROWS = 256
};

static _Atomic uint64_t (*table)[WAYS];
static size_t rows;
static uint64_t program;

/* By the path that was run. A process's first look into /proc costs several times as much. */
static uint64_t hash_of_program(void)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const char *path = (const char *)getauxval(AT_EXECFN);
	uint64_t hash;
	struct stat file;

	if (!path || syscall(SYS_newfstatat, AT_FDCWD, path, &file, 0) != 0)
		return 0;
	hash = hash_text(HASH_START, path);
	hash = hash_bytes(hash, &file.st_dev, sizeof(file.st_dev));
	hash = hash_bytes(hash, &file.st_ino, sizeof(file.st_ino));
	hash = hash_bytes(hash, &file.st_size, sizeof(file.st_size));
	return hash_bytes(hash, &file.st_ctim, sizeof(file.st_ctim));
}

void memo_share(void *memory, size_t size)
{
	rows = size / sizeof(*table);
	if (rows > START_ROWS)
		table = memory;
	program = hash_of_program();
}

uint64_t memo_hash_of_own(const char *text)
{
	return program ? hash_text(program, text) : 0;
}

static _Atomic uint64_t *row_of(enum memo_part part, uint64_t hash)
{
	size_t place = hash ^ hash >> 32;

	if (!table || !hash)
		return NULL;
	return table[part == MEMO_START ? place % START_ROWS
					: START_ROWS + place % (rows - START_ROWS)];
}

bool memo_has(enum memo_part part, uint64_t hash)
{
	const _Atomic uint64_t *row = row_of(part, hash);

	for (int way = 0; row && way < WAYS; way++)
		if (row[way] == (hash | 1))
			return true;
	return false;
}

void memo_add(enum memo_part part, uint64_t hash)
{
	_Atomic uint64_t *row = row_of(part, hash);
	size_t way = 0;

	if (!row || memo_has(part, hash))
		return;
	while (way < WAYS && row[way])
		way++;
	row[way < WAYS ? way : (hash >> 24 ^ (size_t)getpid()) % WAYS] = hash | 1;
}
