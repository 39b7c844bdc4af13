#include "diagnose/explain.h"

#include "base/binary.h"
#include "base/encoding.h"
#include "diagnose/conclusion.h"
#include "diagnose/frames.h"
#include "diagnose/log_reader.h"
#include "diagnose/root.h"
#include "diagnose/symbolise.h"

#include <errno.h>
#include <zlib.h>

enum {
	PIECE = 256 * 1024
};

static int refuse(const char *name, const char *format, bool in_gzip, struct error *err)
{
	bool packed = strstr(format, "archive") || strstr(format, "compressed");

	return error_set(err, ERR_USAGE, "%s is %s%s, not a log%s", name, format,
			 in_gzip ? " inside gzip" : "", packed ? "; unpack it first" : "");
}

static int check_ending(gzFile file, const char *name, struct error *err)
{
	int problem = errno, code;

	gzerror(file, &code);
	if (code == Z_OK)
		return 0;
	return error_set(err, ERR_USAGE, "cannot read %s: %s", name,
			 code == Z_ERRNO       ? strerror(problem)
			 : code == Z_BUF_ERROR ? "its gzip data is cut short"
					       : "its gzip data is damaged");
}

/* zlib passes on what is not gzip as it is. */
static int read_log(struct findings *findings, gzFile file, const char *name, struct error *err)
{
	struct log_reader *reader = log_reader_new(findings, false);
	struct text_decoder decoder = {0};
	char *piece = xcalloc(1, PIECE);
	int len = 1, rc = 0;

	for (bool is_first = true; len > 0 && rc == 0; is_first = false) {
		struct span bytes, text;
		const char *format;

		len = gzread(file, piece, PIECE);
		rc = len > 0 ? 0 : check_ending(file, name, err);
		bytes = (struct span){piece, (size_t)MAX(len, 0)};
		text = text_decoder_feed(&decoder, bytes);
		format = is_first ? binary_format(bytes) : NULL;
		if (format || (is_first && looks_binary(text)))
			rc = refuse(name, format ? format : "binary data", !gzdirect(file), err);
		else
			log_reader_feed(reader, text);
	}
	log_reader_finish(reader);
	text_decoder_release(&decoder);
	free(piece);
	return rc;
}

static struct cause *cause_of(struct findings *findings)
{
	struct finding *root = root_choose(findings, false);

	if (!root)
		return xcalloc(1, sizeof(struct cause));
	root_complete(root, findings);
	if (frames_symbolise(&root->cause, findings->context.stacks))
		frames_settle(&root->cause, &findings->context);
	return conclude(root, findings);
}

int log_explain(struct cause **out, struct stacks *stacks, int fd, const char *name,
		const char *root, struct error *err)
{
	struct findings findings = {.context = {stacks, root, root, true}};
	gzFile file = gzdopen(fd, "rb");
	int rc = file ? read_log(&findings, file, name, err)
		      : error_set(err, ERR_SYSTEM, "no memory to read %s", name);

	gzclose(file);
	*out = rc ? NULL : cause_of(&findings);
	findings_release(&findings);
	return rc;
}
