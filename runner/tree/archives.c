#include "tree/archives.h"

#include "base/files.h"
#include "base/path_set.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

enum {
	LARGEST_MEMBER = 16 << 20,
	/* A tar file has no index, and may be a data set. */
	MOST_UNPACKED = 32 << 20,
	TAR_BLOCK = 512,
	TAR_SIZE_AT = 124,
	TAR_MAGIC_AT = 257,
	ZIP_ENTRY = 46,
	ZIP_END = 22,
};

/* A third party's archive may well hold a licence or a data file that the change adds too. */
static bool may_be(const struct finder *finder, const struct original *original, int64_t size,
		   const char *name)
{
	bool named_alike = string_equals(path_name(original->path), path_name(name));

	return size && size <= LARGEST_MEMBER && original->size == size &&
	       (size >= LEAST_TELLING_SIZE || (named_alike && original->is_edit)) &&
	       (original->is_edit ||
		path_set_has(&finder->around.places->code_files, original->path));
}

static uLong checksum(uLong sum, const void *bytes, size_t len)
{
	return crc32(sum, bytes, (uInt)len);
}

static bool is_original(const struct finder *finder, int64_t size, const char *name, uLong sum)
{
	bool found = false;

	VEC_EACH (original, &finder->originals) {
		struct buf bytes = {0};

		found = found || (may_be(finder, original, size, name) &&
				  file_read(original->path, LARGEST_MEMBER, &bytes, NULL) == 0 &&
				  checksum(0, bytes.data, bytes.len) == sum);
		buf_release(&bytes);
	}
	return found;
}

static size_t little_endian(const char *bytes, int count)
{
	size_t number = 0;

	while (count--)
		number = number << 8 | (unsigned char)bytes[count];
	return number;
}

/* Its index has each member's size and checksum, so nothing is unpacked. */
static bool zip_holds(const struct finder *finder, struct span zip)
{
	size_t end = zip.len - ZIP_END, at;
	bool found = false;

	while (end && zip.len - end < ZIP_END + UINT16_MAX &&
	       memcmp(zip.data + end, "PK\5\6", 4) != 0)
		end--;
	at = little_endian(zip.data + end + 16, 4);
	while (!found && at + ZIP_ENTRY <= end && memcmp(zip.data + at, "PK\1\2", 4) == 0) {
		const char *entry = zip.data + at;
		size_t len = little_endian(entry + 28, 2);
		char *name = xstrndup(entry + ZIP_ENTRY, MIN(len, end - at - ZIP_ENTRY));

		found = is_original(finder, (int64_t)little_endian(entry + 24, 4), name,
				    little_endian(entry + 16, 4));
		at += ZIP_ENTRY + len + little_endian(entry + 30, 2) + little_endian(entry + 32, 2);
		free(name);
	}
	return found;
}

/* With gzip around it or not. */
static bool tar_holds(const struct finder *finder, const char *path)
{
	gzFile tar = gzopen(path, "rbe");
	char head[TAR_BLOCK + 1] = "", block[TAR_BLOCK];
	bool found = false;

	while (tar && !found && gzread(tar, head, TAR_BLOCK) == TAR_BLOCK &&
	       string_starts(head + TAR_MAGIC_AT, "ustar")) {
		int64_t size = strtoll(head + TAR_SIZE_AT, NULL, 8);
		uLong sum = 0;

		if (size < 0 || size > MOST_UNPACKED - gztell(tar))
			break;
		for (int64_t left = size; left > 0 && gzread(tar, block, TAR_BLOCK) == TAR_BLOCK;
		     left -= TAR_BLOCK)
			sum = checksum(sum, block, (size_t)MIN(left, TAR_BLOCK));
		found = is_original(finder, size, head, sum);
	}
	gzclose(tar);
	return found;
}

bool archive_holds_change(const struct finder *finder, const char *path,
			  const struct file_state *file)
{
	int fd = file->size > ZIP_END ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	char head[TAR_BLOCK + 1] = "", *bytes = MAP_FAILED;
	size_t size;
	bool found;

	if (fd < 0)
		return false;
	size = (size_t)file_state_at(fd, "").size;
	if (read(fd, head, TAR_BLOCK) > ZIP_END && size > ZIP_END && string_starts(head, "PK\3\4"))
		bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (bytes == MAP_FAILED)
		return (string_starts(head, "\x1f\x8b") ||
			string_starts(head + TAR_MAGIC_AT, "ustar")) &&
		       tar_holds(finder, path);
	found = zip_holds(finder, (struct span){bytes, size});
	munmap(bytes, size);
	return found;
}
