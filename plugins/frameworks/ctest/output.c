/* What the entries print in the first pass, kept in one file until the result files want it. */
#include "frameworks/ctest/ctest.h"

#include "base/files.h"
#include "base/text.h"

#include <fcntl.h>
#include <unistd.h>

enum {
	MOST_KEPT_OF_ENTRY = 16 << 20
};

static int open_spool(const struct ctest_suite *suite)
{
	char *path = path_join(suite->setup->scratch, "ctest-output");
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	free(path);
	return fd;
}

void ctest_output_keep(struct ctest_suite *suite, struct ctest_entry *entry, struct span bytes)
{
	struct ctest_extent *last = entry->output.len ? VEC_LAST(&entry->output) : NULL;

	if (suite->spool < 0)
		suite->spool = open_spool(suite);
	if (entry->printed > MOST_KEPT_OF_ENTRY ||
	    pwrite(suite->spool, bytes.data, bytes.len, suite->spooled) != (ssize_t)bytes.len)
		return;
	if (last && last->offset + (off_t)last->len == suite->spooled)
		last->len += bytes.len;
	else
		VEC_PUSH(&entry->output, (struct ctest_extent){suite->spooled, bytes.len});
	suite->spooled += (off_t)bytes.len;
	entry->printed += bytes.len;
}

void ctest_output_read(const struct ctest_suite *suite, const struct ctest_entry *entry,
		       struct buf *out)
{
	/* The process that concludes has none of the runner's descriptors. */
	int fd = open_spool(suite);

	VEC_EACH (extent, &entry->output) {
		char *bytes = xcalloc(extent->len + 1, 1);
		ssize_t got = pread(fd, bytes, extent->len, extent->offset);

		buf_append(out, bytes, (size_t)MAX(got, 0));
		free(bytes);
	}
	close(fd);
}

void ctest_output_shorten(const struct ctest_options *options, bool passed, struct buf *output)
{
	int limit = passed ? options->kept_of_pass : options->kept_of_failure;

	if (limit <= 0 || output->len <= (size_t)limit ||
	    span_find(buf_span(output), "CTEST_FULL_OUTPUT"))
		return;
	buf_truncate(output, utf8_head(buf_span(output), (size_t)limit).len);
	buf_printf(output,
		   "...\n[This part of the test output was removed since it exceeds the threshold "
		   "of %d bytes.]\n",
		   limit);
}
