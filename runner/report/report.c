#include "report/report.h"

#include "base/files.h"
#include "report/formats.h"
#include "report/safe_text.h"

enum {
	SUMMARY_BYTES = 65000
};

static void summary_write(const struct digest *digest, FILE *stream)
{
	struct buf text = {0};

	markdown_write(digest, SUMMARY_BYTES, &text);
	stream_finish(stream, &text);
}

static const struct format {
	const char *name;
	void (*write)(const struct digest *digest, FILE *stream);
} formats[] = {
	{"summary.md", summary_write},
	{"report.json", json_write},
	{"junit.xml", junit_write},
	{"report.html", html_write},
};

static int write_file(const struct digest *digest, const struct format *format, struct error *err)
{
	char *path = path_join(digest->report->folder, format->name);
	struct new_file file;
	int rc;

	/* An older report must not outlive a failure to write this one, nor a pipe block us. */
	remove(path);
	rc = new_file_open(&file, path, err);
	if (rc == 0) {
		format->write(digest, file.stream);
		rc = new_file_commit(&file, err);
	}
	free(path);
	return rc;
}

int report_write_files(const struct report *report, struct error *err)
{
	struct digest digest;
	int rc = 0;

	digest_init(&digest, report);
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (write_file(&digest, &formats[i], rc ? NULL : err))
			rc = -1;
	digest_release(&digest);
	return rc;
}

void report_markdown(const struct report *report, size_t limit, struct buf *out)
{
	struct digest digest;

	digest_init(&digest, report);
	markdown_write(&digest, limit, out);
	digest_release(&digest);
}
