/* GitHub Actions' step summary and annotations. */
#include "forges/publish/publish.h"

#include "base/files.h"
#include "base/text.h"
#include "report/blame.h"
#include "report/excerpt.h"
#include "report/place.h"
#include "report/safe_text.h"
#include "report/wording.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	MOST_STEP_SUMMARY_BYTES = 1 << 20, /* a larger one is dropped whole */
	OUR_SUMMARY_BYTES = 200000,        /* leaves room for other commands of the step */
	LEAST_SUMMARY_BYTES = 1000,
	MOST_ANNOTATIONS = 10, /* GitHub keeps no more errors of one step */
	MESSAGE_BYTES = 3000,
	TITLE_BYTES = 200,
};

static void write_step_summary(const struct report *report, const char *path)
{
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
	off_t room = fd < 0 ? 0 : MOST_STEP_SUMMARY_BYTES - lseek(fd, 0, SEEK_END) - 2;
	struct buf text = {0};

	if (room >= LEAST_SUMMARY_BYTES) {
		report_markdown(report, (size_t)MIN(room, OUR_SUMMARY_BYTES), &text);
		buf_putc(&text, '\n');
	}
	if (fd < 0 || fd_write_all(fd, buf_span(&text)))
		console_warn("cannot write the step summary to %s: %s", path, strerror(errno));
	if (fd >= 0)
		close(fd);
	buf_release(&text);
}

/* Takes safe text. */
static void put_escaped(struct buf *out, struct span text, const char *special)
{
	struct buf disarmed = {0};

	text_disarm_for_ci(&disarmed, text);
	for (const char *at = buf_string(&disarmed); *at; at++) {
		if (strchr(special, *at))
			buf_printf(out, "%%%02X", (unsigned char)*at);
		else
			buf_putc(out, *at);
	}
	buf_release(&disarmed);
}

static void put_property(struct buf *out, const char *name, const char *raw, size_t limit)
{
	struct buf safe = {0};

	safe_line(&safe, raw, limit);
	buf_printf(out, "%s=", name);
	put_escaped(out, buf_span(&safe), "%\r\n:,");
	buf_release(&safe);
}

static bool put_place(struct buf *out, const char *file, int line)
{
	if (!file || strchr("/<", *file) || string_starts(file, "../"))
		return false;
	put_property(out, "file", file, MESSAGE_BYTES);
	buf_printf(out, ",line=%d,", MAX(line, 1));
	return true;
}

static void put_message(struct buf *out, const struct problem *problem, const char *folder)
{
	const struct judgement *judgement = problem->shown.test->judgement;
	struct buf text = {0};

	failure_excerpt(&text, problem->shown.test);
	if (failure_needs_output(problem->shown.test))
		failure_output(&text, problem->shown.test, folder);
	buf_truncate(&text, utf8_head(buf_span(&text), MESSAGE_BYTES).len);
	if (text.len && text.data[text.len - 1] != '\n')
		buf_putc(&text, '\n');
	buf_printf(&text, "%s%s", verdict_words(judgement->verdict),
		   judgement->evidence ? ": " : "");
	safe_line(&text, judgement->evidence, TITLE_BYTES);
	put_escaped(out, buf_span(&text), "%\r\n");
	buf_release(&text);
}

static void annotate(const struct problem *problem, const char *folder)
{
	const struct test *test = problem->shown.test;
	const struct cause *cause = test->judgement->cause;
	struct place place = place_of_failure(test);
	struct buf line = {0}, title = {0};

	buf_puts(&line, "::error ");
	if (!put_place(&line, place.file, place.line))
		put_place(&line, test->file, test->line);
	buf_printf(&title, "%s in %s", kind_title(cause->kind), test->name);
	if (problem->members.len > 1)
		buf_printf(&title, " and %zu more", problem->members.len - 1);
	put_property(&line, "title", title.data, TITLE_BYTES);
	buf_puts(&line, "::");
	put_message(&line, problem, folder);
	puts(line.data);
	buf_release(&line);
	buf_release(&title);
}

/* Gives how many it wrote. */
static size_t annotate_hunks(struct blamed blamed, size_t room)
{
	size_t count = blamed.blame ? MIN(blamed.blame->hunks.len, room) : 0;

	for (size_t i = 0; i < count; i++) {
		const struct hunk *hunk = &blamed.blame->hunks.items[i];
		size_t others = blamed.blame->hunks.len - 1;
		struct buf line = {0}, text = {0};

		buf_puts(&line, "::error ");
		if (put_place(&line, hunk->file, hunk->first_line))
			buf_printf(&line, "endLine=%d,", hunk->last_line);
		buf_puts(&line, "title=Guilty hunk::Reverting this ");
		if (others)
			buf_printf(&text, "and %zu other hunk%s ", others, plural(others));
		buf_puts(&text, "makes ");
		safe_line(&text, blamed.member.test->name, TITLE_BYTES);
		put_escaped(&line, buf_span(&text), "%\r\n");
		printf("%s pass\n", line.data);
		buf_release(&line);
		buf_release(&text);
	}
	return count;
}

static void write_annotations(const struct report *report)
{
	struct digest digest;
	size_t room = MOST_ANNOTATIONS;

	digest_init(&digest, report);
	VEC_EACH (problem, &digest.problems) {
		if (problem->weight != WEIGHT_BLOCKING || !room)
			continue;
		annotate(problem, report->folder);
		room--;
	}
	VEC_EACH (problem, &digest.problems)
		room -= annotate_hunks(problem_blame(&digest, problem), room);
	digest_release(&digest);
}

void publish_to_ci_log(const struct report *report, const struct ci *ci)
{
	char *source_url = publish_source_url(&(struct post_options){0}, ci);
	struct report linked = *report;

	if (!linked.source_url)
		linked.source_url = source_url;
	if (ci->step_summary)
		write_step_summary(&linked, ci->step_summary);
	/* Under workflow_run they would land on trunk's files. */
	if (ci->annotations && !ci->reports_other_run)
		write_annotations(report);
	free(source_url);
}
