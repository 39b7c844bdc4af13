#include "worker/interruption.h"

#include "base/proctree.h"
#include "base/secrets.h"
#include "base/text.h"

enum {
	MOST_FRAMES_NAMED = 6,
	LONGEST_FUNCTION = 100,
	LONGEST_COMMAND = 200,
	MOST_TOLD = 8
};

static bool matters(const struct frame *frame, bool any_own)
{
	bool named = frame->file || (frame->function && strcmp(frame->function, "main") != 0);

	return named && (!frame->framework || !any_own);
}

static size_t count_frames(const struct cause *cause, bool own_only)
{
	size_t count = 0;

	VEC_EACH (frame, &cause->frames)
		count += matters(frame, own_only);
	return count;
}

static void put_frame(struct buf *out, const struct frame *frame)
{
	if (frame->file && frame->line > 0)
		buf_printf(out, "`%s:%d`", frame->file, frame->line);
	else if (frame->file)
		buf_printf(out, "`%s`", frame->file);
	if (frame->function)
		buf_printf(out, "%s`%.*s`", frame->file ? " in " : "",
			   SPAN_ARGS(utf8_head(span_of(frame->function), LONGEST_FUNCTION)));
	buf_puts(out, frame->language == FRAME_DEVICE ? " on the GPU" : "");
}

/* The innermost frames of the user's code, and the outermost, which is the test's own line. */
static void put_frames(struct buf *out, const struct cause *cause)
{
	bool any_own = count_frames(cause, true);
	size_t total = count_frames(cause, any_own), seen = 0;

	VEC_EACH (frame, &cause->frames) {
		if (!matters(frame, any_own) ||
		    (++seen >= MOST_FRAMES_NAMED && (seen < total || !any_own)))
			continue;
		buf_puts(out, seen == 1                  ? "at "
			      : seen > MOST_FRAMES_NAMED ? ", … from "
							 : ", from ");
		put_frame(out, frame);
	}
}

static struct span after_last_mark(struct span output)
{
	for (const char *mark; (mark = span_find(output, INTERRUPTION_MARK));)
		output = span_from(output, (size_t)(mark - output.data) + 1);
	return output;
}

char *interruption_place(const struct target *target, struct span output)
{
	struct failure failure = {.ending = ENDING_TIMED_OUT, .output = after_last_mark(output)};
	struct cause *stacks = target_cause(target, failure), *thrown;
	struct span rest = span_of(stacks->message), line;
	struct buf place = {0};

	failure.ending = ENDING_FAILED;
	thrown = target_cause(target, failure);
	put_frames(&place,
		   string_equals(thrown->type, "KeyboardInterrupt") && count_frames(thrown, true)
			   ? thrown
			   : stacks);
	/* The first line says "timed out"; the others, whether the GPU or a compiler was busy. */
	span_split(&rest, '\n', &line);
	while (place.len && span_split(&rest, '\n', &line))
		if (!span_starts(line, "before that"))
			buf_printf(&place, "; %.*s", SPAN_ARGS(line));
	cause_free(stacks);
	cause_free(thrown);
	return place.data;
}

char *interruption_program(pid_t root)
{
	struct intvec pids = {0};
	struct strvec words = {0};
	struct buf command = {0};
	char *text = NULL;

	if (root > 0)
		proctree_descendants(root, &pids);
	for (size_t at = pids.len; at-- > 0 && !words.len;)
		process_words(pids.items[at], &words);
	shell_join(&command, &words);
	/* Before it is cut, which could leave a part of a secret. */
	secrets_redact(&command);
	if (words.len)
		text = xasprintf("waiting for `%.*s`",
				 SPAN_ARGS(utf8_head(buf_span(&command), LONGEST_COMMAND)));
	buf_release(&command);
	strvec_release(&words);
	VEC_RELEASE(&pids);
	return text;
}

void interruption_add(struct host *host, char *what, double seconds, const char *place, bool counts)
{
	struct buf raw = {0}, text = {0};

	buf_printf(&raw, "%s after ", what);
	text_duration(&raw, seconds);
	buf_printf(&raw, "%s%s", place ? ", " : "", place ? place : "");
	text_clean(&text, buf_span(&raw));
	VEC_PUSH(&host->interruptions, (struct interruption){buf_detach(&text), seconds, counts});
	buf_release(&raw);
	free(what);
}

static int compare_interruptions(const void *left, const void *right)
{
	const struct interruption *a = left, *b = right;

	if (a->counts != b->counts)
		return b->counts - a->counts;
	return (a->seconds < b->seconds) - (a->seconds > b->seconds);
}

void interruptions_tell(struct host *host, struct run *run)
{
	struct interruption *all = host->interruptions.items;
	size_t count = host->interruptions.len;

	if (count)
		qsort(all, count, sizeof(*all), compare_interruptions);
	for (size_t i = 0; i < MIN(count, MOST_TOLD); i++)
		if (all[i].counts)
			run_add_passing_note(run, "%s", all[i].text);
		else
			run_add_note(run, NOTE_WARNING, "%s", all[i].text);
	if (count > MOST_TOLD && all[MOST_TOLD].counts)
		run_add_passing_note(run, "%zu more had been running for less time",
				     count - MOST_TOLD);
}
