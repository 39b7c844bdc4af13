#include "diagnose/explain.h"

#include "base/encoding.h"
#include "diagnose/conclusion.h"
#include "diagnose/frames.h"
#include "diagnose/log_reader.h"
#include "diagnose/root.h"
#include "diagnose/symbolise.h"

#include <errno.h>
#include <unistd.h>

enum {
	PIECE = 256 * 1024
};

/* Gives 0, or the error number. */
static int read_log(struct findings *findings, int fd)
{
	struct log_reader *reader = log_reader_new(findings, false);
	struct text_decoder decoder = {0};
	char *piece = xcalloc(1, PIECE);
	ssize_t len;
	int problem;

	do {
		len = read(fd, piece, PIECE);
		problem = len < 0 ? errno : 0;
		if (len >= 0)
			log_reader_feed(
				reader,
				text_decoder_feed(&decoder, (struct span){piece, (size_t)len}));
	} while (len > 0 || problem == EINTR);
	log_reader_finish(reader);
	text_decoder_release(&decoder);
	free(piece);
	return problem;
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
	int problem = read_log(&findings, fd);

	*out = problem ? NULL : cause_of(&findings);
	findings_release(&findings);
	return problem ? error_set(err, ERR_USAGE, "cannot read %s: %s", name, strerror(problem))
		       : 0;
}
