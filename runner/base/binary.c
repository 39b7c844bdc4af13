#include "base/binary.h"

#define MAGIC(offset, bytes, name)                                                                 \
	{                                                                                          \
		offset, {bytes, sizeof(bytes) - 1}, name                                           \
	}

/* In random bytes one in eleven is such a control, and in text next to none. */
enum {
	ONE_CONTROL_IN = 20,
	FEW_CONTROLS = 3
};

static const struct {
	size_t offset;
	struct span bytes;
	const char *name;
} formats[] = {
	MAGIC(0, "PK\3\4", "a zip archive"),
	MAGIC(0, "PK\5\6", "a zip archive"),
	MAGIC(257, "ustar\0", "a tar archive"),
	MAGIC(257, "ustar  \0", "a tar archive"),
	MAGIC(0, "7z\xbc\xaf\x27\x1c", "a 7z archive"),
	MAGIC(0, "Rar!\x1a\x07", "a RAR archive"),
	MAGIC(0, "!<arch>\n", "an ar archive"),
	MAGIC(0, "\x1f\x8b\x08", "compressed with gzip"),
	MAGIC(0, "\3757zXZ\0", "compressed with xz"),
	MAGIC(0, "\x28\xb5\x2f\xfd", "compressed with zstd"),
	MAGIC(4, "1AY&SY", "compressed with bzip2"),
	MAGIC(0, "\x04\x22\x4d\x18", "compressed with lz4"),
	MAGIC(0, "\177ELF", "an ELF program, library or core dump"),
	MAGIC(0, "SQLite format 3\0", "an SQLite database"),
	MAGIC(0, "%PDF-", "a PDF document"),
	MAGIC(0, "\x89PNG\r\n", "a PNG image"),
	MAGIC(0, "\xff\xd8\xff", "a JPEG image"),
};

const char *binary_format(struct span head)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (head.len >= formats[i].offset + formats[i].bytes.len &&
		    memcmp(head.data + formats[i].offset, formats[i].bytes.data,
			   formats[i].bytes.len) == 0)
			return formats[i].name;
	return NULL;
}

bool looks_binary(struct span text)
{
	size_t shown = 0, controls = 0;

	for (size_t i = 0; i < text.len; i++) {
		unsigned char byte = (unsigned char)text.data[i];

		shown += byte != 0;
		controls += byte && byte < ' ' && !strchr("\a\b\t\n\v\f\r\x0f\x1b", byte);
	}
	return controls > FEW_CONTROLS && controls * ONE_CONTROL_IN > shown;
}
