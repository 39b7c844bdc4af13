#include "report/progress.h"

#include "base/clock.h"
#include "base/text.h"
#include "report/console.h"
#include "report/safe_text.h"
#include "report/wording.h"

#include <stdarg.h>
#include <sys/ioctl.h>

enum {
	TAG_WIDTH = 10,
	MOST_FAILURE_LINES = 50,
	LONGEST_NAME = 300,
	USUAL_COLUMNS = 80
};
static const double redraw_seconds = 0.1, heartbeat_seconds = 30, slow_seconds = 5;

struct progress {
	struct console console;
	bool verbose;
	bool live_line_shown;
	double started, last_shown;
	size_t failures;
};

struct progress *progress_new(FILE *stream, bool verbose)
{
	struct progress *progress = xcalloc(1, sizeof(*progress));

	progress->console = console_on(stream);
	progress->verbose = verbose;
	progress->started = progress->last_shown = clock_now();
	return progress;
}

static void clear_live_line(struct progress *progress)
{
	if (progress->live_line_shown)
		fputs("\r\033[K", progress->console.stream);
	progress->live_line_shown = false;
}

void progress_free(struct progress *progress)
{
	if (!progress)
		return;
	clear_live_line(progress);
	fflush(progress->console.stream);
	free(progress);
}

static void print_line(struct progress *progress, enum colour colour, const char *tag,
		       const char *text)
{
	clear_live_line(progress);
	console_print(&progress->console, colour, tag, *tag ? TAG_WIDTH : 0, text);
	fflush(progress->console.stream);
	/* In a log, any line is a sign of life; on a terminal, the live line should come back. */
	progress->last_shown = progress->console.terminal ? 0 : clock_now();
}

static void describe_state(struct buf *out, const struct progress_state *state, double elapsed)
{
	buf_printf(out, "[%d:%02d] ", (int)elapsed / 60, (int)elapsed % 60);
	safe_line(out, state->activity, LONGEST_NAME);
	if (state->total)
		buf_printf(out, ": %zu/%zu", state->done, state->total);
	if (state->failed)
		buf_printf(out, ", %zu failed", state->failed);
	if (state->workers > 1)
		buf_printf(out, ", %d workers", state->workers);
	if (state->slowest && state->slowest_seconds >= slow_seconds) {
		buf_puts(out, "; ");
		text_duration(out, state->slowest_seconds);
		buf_puts(out, " in ");
		safe_line(out, state->slowest, LONGEST_NAME);
	}
}

/* No character is wider than its bytes, so a line cut by bytes never wraps. */
static void draw_live_line(struct progress *progress, struct span text)
{
	struct winsize size = {0};
	struct buf line = {0};

	if (ioctl(fileno(progress->console.stream), TIOCGWINSZ, &size) != 0 || !size.ws_col)
		size.ws_col = USUAL_COLUMNS;
	text_disarm_for_ci(&line, text);
	fprintf(progress->console.stream, "\r%.*s\033[K",
		SPAN_ARGS(utf8_head(buf_span(&line), size.ws_col - 1U)));
	fflush(progress->console.stream);
	progress->live_line_shown = true;
	buf_release(&line);
}

void progress_update(struct progress *progress, const struct progress_state *state)
{
	double now = clock_now();
	struct buf text = {0};

	if (now - progress->last_shown <
	    (progress->console.terminal ? redraw_seconds : heartbeat_seconds))
		return;
	describe_state(&text, state, now - progress->started);
	if (progress->console.terminal)
		draw_live_line(progress, buf_span(&text));
	else
		print_line(progress, COLOUR_NONE, "", text.data);
	progress->last_shown = now;
	buf_release(&text);
}

static void print_attempt(struct progress *progress, const struct test *test,
			  const struct attempt *attempt)
{
	static const char *const tags[] = {
		[ENDING_UNFINISHED] = "STOPPED",  [ENDING_PASSED] = "pass",
		[ENDING_SKIPPED] = "skip",        [ENDING_FAILED] = "FAIL",
		[ENDING_CRASHED] = "CRASH",       [ENDING_TIMED_OUT] = "TIMEOUT",
		[ENDING_GPU_FAULT] = "GPU FAULT", [ENDING_ABSENT] = "absent",
		[ENDING_UNUSABLE] = "unusable"};
	bool failed = ending_is_failure(attempt->ending) && !attempt->displaced;
	struct buf text = {0};

	safe_line(&text, test->name, LONGEST_NAME);
	buf_puts(&text, " (");
	text_duration(&text, attempt->duration);
	buf_putc(&text, ')');
	if (attempt->purpose != PURPOSE_FIRST || attempt->conditions.tree != TREE_CHANGE)
		buf_printf(&text, "  %s", attempt_title(attempt));
	if (attempt->purpose == PURPOSE_DIAGNOSE) {
		buf_puts(&text, " with ");
		method_describe(&text, attempt->conditions.method);
	}
	buf_puts(&text, attempt->note ? ": " : "");
	safe_line(&text, attempt->note, LONGEST_NAME);
	print_line(progress,
		   failed                             ? COLOUR_RED
		   : attempt->ending == ENDING_PASSED ? COLOUR_GREEN
						      : COLOUR_YELLOW,
		   attempt->displaced ? "again" : tags[attempt->ending], text.data);
	buf_release(&text);
}

void progress_attempt(struct progress *progress, const struct run *run,
		      const struct attempt *attempt)
{
	bool failure = attempt->purpose == PURPOSE_FIRST &&
		       attempt->conditions.tree == TREE_CHANGE &&
		       ending_is_failure(attempt->ending) && !attempt->displaced;

	progress->failures += failure;
	if (progress->verbose || (failure && progress->failures <= MOST_FAILURE_LINES))
		print_attempt(progress, run->tests.items[attempt->test], attempt);
	else if (failure && progress->failures == MOST_FAILURE_LINES + 1)
		progress_say(progress, "More tests fail; the report will group them by cause.");
}

void progress_say(struct progress *progress, const char *format, ...)
{
	char *text;
	va_list args;
	int len;

	va_start(args, format);
	len = vasprintf(&text, format, args);
	va_end(args);
	if (len < 0)
		return;
	print_line(progress, COLOUR_NONE, "", text);
	free(text);
}
