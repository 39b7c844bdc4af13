#include "diagnose/explain.h"

#include "base/binary.h"
#include "base/encoding.h"
#include "base/text.h"
#include "diagnose/conclusion.h"
#include "diagnose/frames.h"
#include "diagnose/log_reader.h"
#include "diagnose/reason.h"
#include "diagnose/root.h"
#include "diagnose/symbolise.h"

#include <errno.h>
#include <zlib.h>

enum {
	PIECE = 256 * 1024,
	LONGEST_OUTCOME = 300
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

/* An exception's type says more than its words, unless memory ran out. */
static void narrow_kind(struct finding *root, struct stacks *stacks)
{
	enum cause_kind kind = root->cause.kind == KIND_EXCEPTION
				       ? reason_kind_in(stacks, finding_headline(root))
				       : root->cause.kind;

	if (!root->cause.type || kind == KIND_GPU_OOM || kind == KIND_HOST_OOM)
		root->cause.kind = kind;
}

/* An exception that gave way still says where the program was. */
static void take_from_wrapper(struct finding *root, const struct finding *wrapper, bool is_guess)
{
	struct buf words = {0};
	struct span rest, line;

	if (wrapper->role == ROLE_HINT)
		return;
	if (!root->cause.frames.len && wrapper->role == ROLE_FATAL &&
	    (!is_guess || !wrapper->in_python)) {
		frames_copy(&root->cause, &wrapper->cause, FRAME_NATIVE);
		frames_copy(&root->cause, &wrapper->cause, FRAME_PYTHON);
	}
	finding_show(&words, wrapper);
	rest = buf_span(&words);
	if (span_split(&rest, '\n', &line) && !span_find(line, "\\n") &&
	    !span_holds(line, finding_headline(root)))
		buf_printf(&root->shown.outcome, "\nwhich led to %.*s",
			   SPAN_ARGS(utf8_head(line, LONGEST_OUTCOME)));
	buf_release(&words);
}

static struct cause *cause_of(struct findings *findings, bool may_block)
{
	struct reason reason = reason_find(findings, root_choose(findings, false));
	const struct findings *others = reason.is_own ? findings : &reason.quoted;
	struct finding *root = reason.finding;
	struct cause *cause;

	if (root) {
		root_complete(root, others);
		narrow_kind(root, findings->context.stacks);
		if (reason.wrapper)
			take_from_wrapper(root, reason.wrapper, reason.is_guess);
		if (may_block && frames_symbolise(&root->cause, findings->context.stacks))
			frames_settle(&root->cause, &findings->context);
	}
	cause = root ? conclude(root, others) : xcalloc(1, sizeof(*cause));
	cause->guess = reason.is_guess;
	cause->vague |= reason.is_guess || (root && !reason.is_own);
	reason_release(&reason);
	return cause;
}

struct cause *text_explain(struct stacks *stacks, struct span text, const char *root)
{
	struct findings findings = {.context = {stacks, root, root, true, true}};
	struct cause *cause;

	log_read(&findings, text, false);
	cause = cause_of(&findings, false);
	findings_release(&findings);
	return cause;
}

int log_explain(struct cause **out, struct stacks *stacks, int fd, const char *name,
		const char *root, struct error *err)
{
	struct findings findings = {.context = {stacks, root, root, true, true}};
	gzFile file = gzdopen(fd, "rb");
	int rc = file ? read_log(&findings, file, name, err)
		      : error_set(err, ERR_SYSTEM, "no memory to read %s", name);

	gzclose(file);
	*out = rc ? NULL : cause_of(&findings, true);
	findings_release(&findings);
	return rc;
}
