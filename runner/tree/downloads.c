#include "tree/downloads.h"

#include "base/digest.h"
#include "base/files.h"
#include "base/path_set.h"
#include "base/strmap.h"
#include "git/git.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#define HEX_DIGITS "0123456789abcdef"

enum {
	SHORTEST_HASH = 8,
	GIT_HASH = 40,
	LONGEST_NOTE = 65
};

/* As in HASH, sha256-HASH and resnet18-HASH.pth; NULL if there is none. */
static char *hash_in_name(const char *name)
{
	for (const char *at = name; at; at = strchr(at, '-')) {
		size_t len = strspn(at += *at == '-', HEX_DIGITS);

		if (len >= SHORTEST_HASH && (!at[len] || at[len] == '.'))
			return xstrndup(at, len);
	}
	return NULL;
}

static bool has_git_hash(const char *path, const char *hash)
{
	git_oid id;

	libgit2_start();
	return git_odb_hashfile(&id, path, GIT_OBJECT_BLOB) == 0 && git_oid_streq(&id, hash) == 0;
}

static bool has_sha256(const char *path, const char *start)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = (size_t)file_state_at(fd, "").size;
	char *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0), *hash;
	bool found;

	close(fd);
	if (bytes == MAP_FAILED)
		return false;
	hash = sha256_hex((struct span){bytes, size});
	found = string_starts(hash, start);
	free(hash);
	munmap(bytes, size);
	return found;
}

static bool has_hash(const char *scratch, const char *path, const struct file_state *file,
		     const char *hash)
{
	char *mark = xasprintf("%s/proven-%016" PRIx64 "-%" PRIx64, scratch,
			       hash_bytes(HASH_START, span_of(path)), file->changed);
	bool found = file_exists(mark);

	if (!found) {
		found = strlen(hash) == GIT_HASH ? has_git_hash(path, hash)
						 : has_sha256(path, hash);
		if (found)
			file_write(mark, span_of(""), NULL);
	}
	free(mark);
	return found;
}

/* It says which revision a name stands for, or by being empty that a hub has no such file. */
static bool is_note(const char *path)
{
	struct buf text = {0};
	bool found = file_read(path, LONGEST_NOTE, &text, NULL) == 0 &&
		     strspn(buf_string(&text), HEX_DIGITS "\n") == text.len;

	buf_release(&text);
	return found;
}

bool download_is_proven(const struct places *places, const struct age *age, const char *scratch,
			const char *path, const struct file_state *file)
{
	char *hash;
	bool proven;

	if (!age_is_recent(age, path, file) || age_is_restored(age, file, age->times.committed))
		return true;
	if (path_set_has(&places->download_notes, path))
		return is_note(path);
	hash = path_set_has(&places->named_by_hash, path) ? hash_in_name(path_name(path)) : NULL;
	/* Hashing tells whether this job has written over it. */
	proven = hash && (age_is_restored(age, file, age->times.arrived) ||
			  has_hash(scratch, path, file, hash));
	free(hash);
	return proven;
}
