#include "cli/commands.h"

#include "base/secrets.h"
#include "base/text.h"
#include "config/config.h"
#include "diagnose/explain.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct explain_options {
	bool json;
	bool all_frames;
};

static void put_null_if(struct buf *out, const char *key, bool absent)
{
	if (!absent)
		return;
	json_put_key(out, key);
	buf_puts(out, "null");
}

static void write_json(struct buf *out, const struct cause *cause)
{
	buf_puts(out, cause->kind ? "{" : "{\"kind\":\"none\"");
	shape_write_members(&cause_shape, cause, out);
	put_null_if(out, "message", !cause->message);
	put_null_if(out, "file", !cause->file);
	put_null_if(out, "line", !cause->line);
	put_null_if(out, "kernel", !cause->kernel);
	buf_puts(out, "}\n");
}

static void put_place(struct buf *out, const char *file, int line)
{
	buf_puts(out, file);
	if (line)
		buf_printf(out, ":%d", line);
}

static void write_frame(struct buf *out, const struct frame *frame)
{
	buf_puts(out, frame->language == FRAME_DEVICE ? "  [GPU] " : "  ");
	if (frame->function || !frame->file) {
		buf_puts(out, frame->function ? frame->function : "?");
		if (frame->file || frame->module)
			buf_putc(out, ' ');
	}
	if (frame->file || frame->module) {
		buf_puts(out, frame->file ? "at " : "in ");
		put_place(out, frame->file ? frame->file : frame->module, frame->line);
	}
	buf_putc(out, '\n');
	if (frame->source)
		buf_printf(out, "      %s\n", frame->source);
}

static void write_frames(struct buf *out, const struct cause *cause, bool all)
{
	size_t folded = 0;

	if (cause->frames.len)
		buf_puts(out, "\nStack, innermost first:\n");
	for (size_t i = 0; i <= cause->frames.len; i++) {
		const struct frame *frame = i < cause->frames.len ? &cause->frames.items[i] : NULL;

		if (frame && frame->framework && !all) {
			folded++;
			continue;
		}
		if (folded)
			buf_printf(out, "  ... %zu framework frame%s\n", folded, plural(folded));
		folded = 0;
		if (frame)
			write_frame(out, frame);
	}
}

static void write_facts(struct buf *out, const struct cause *cause)
{
	if (cause->file) {
		buf_puts(out, "Place:  ");
		put_place(out, cause->file, cause->line);
		if (cause->other_file) {
			buf_puts(out, " and ");
			put_place(out, cause->other_file, cause->other_line);
		}
		buf_putc(out, '\n');
	}
	if (cause->kernel)
		buf_printf(out, "Kernel: %s\n", cause->kernel);
	if (cause->block && cause->thread)
		buf_printf(out, "Thread: (%s) in block (%s)\n", cause->thread, cause->block);
	if (cause->rank)
		buf_printf(out, "Rank:   %s\n", cause->rank);
	if (cause->other_errors)
		buf_printf(out, "Also:   %d more error%s in the same message\n",
			   cause->other_errors, plural((size_t)cause->other_errors));
	if (cause->guess)
		buf_puts(out, "Note:   this is a guess: the log has no error in a known format\n");
	if (cause->masked)
		buf_puts(out,
			 "Note:   the stack may show where the error was noticed, not where it "
			 "happened; culprit run reruns the test to find out\n");
}

static void write_text(struct buf *out, const struct cause *cause, bool all_frames)
{
	struct buf text = {0}, facts = {0};

	if (!cause->kind) {
		buf_puts(out, "none: the log shows no failure\n");
		return;
	}
	write_facts(&facts, cause);
	buf_printf(&text, "%s: %s\n%s%s", cause_kind_names[cause->kind], cause->message,
		   facts.len ? "\n" : "", buf_string(&facts));
	write_frames(&text, cause, all_frames);
	text_disarm_for_ci(out, buf_span(&text));
	buf_release(&text);
	buf_release(&facts);
}

static int explain_file(struct cause **cause, struct stacks *stacks, const char *path,
			struct error *err)
{
	bool is_input = strcmp(path, "-") == 0;
	int fd = is_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_set(err, ERR_USAGE, "cannot read %s: %s", path, strerror(errno));
	return log_explain(cause, stacks, fd, is_input ? "standard input" : path, NULL, err);
}

static int explain(struct cause **cause, const char *path, struct error *err)
{
	struct stacks *stacks = NULL;
	struct config config = {0};
	struct strvec env = {0};
	int rc = config_load(&config, NULL, err);

	env_inherit(&env);
	secrets_learn(&env);
	if (rc == 0)
		rc = stacks_load(&stacks, config.stacks, err);
	if (rc == 0)
		rc = explain_file(cause, stacks, path, err);
	stacks_free(stacks);
	config_release(&config);
	strvec_release(&env);
	return rc;
}

static int explain_main(const void *parsed, const struct operands *operands, struct error *err)
{
	const struct explain_options *options = parsed;
	const struct strvec *logs = operands->words.len ? &operands->words : &operands->command;
	struct cause *cause = NULL;
	struct buf out = {0};

	if (operands->words.len + operands->command.len > 1)
		return error_set(err, ERR_USAGE, "explain reads one log at a time");
	if (!logs->len && isatty(STDIN_FILENO))
		return error_set(err, ERR_USAGE,
				 "explain needs a log: a file, or - for standard input");
	if (explain(&cause, logs->len ? logs->items[0] : "-", err))
		return -1;
	if (options->json)
		write_json(&out, cause);
	else
		write_text(&out, cause, options->all_frames);
	fputs(buf_string(&out), stdout);
	buf_release(&out);
	cause_free(cause);
	return 0;
}

const struct cli_command explain_command = {
	.name = "explain",
	.summary = "find the root error in any log",
	.usage = "[OPTIONS] LOG",
	.description =
		"Reads a log of any size, from a file or from standard input (-), and prints the\n"
		"kind of failure, its root message, its place, its kernel and its stack.\n"
		"The exit status is 0 whether or not the log shows a failure.",
	.examples = "culprit explain job.log\n"
		    "./unit_tests 2>&1 | culprit explain --json -",
	.options =
		(const struct cli_option[]){{.name = "json",
					     .type = OPTION_FLAG,
					     .offset = offsetof(struct explain_options, json),
					     .help = "print the cause as a JSON object"},
					    {.name = "all-frames",
					     .type = OPTION_FLAG,
					     .offset = offsetof(struct explain_options, all_frames),
					     .help = "show the frames of frameworks too"},
					    {0}},
	.options_size = sizeof(struct explain_options),
	.main = explain_main,
};
