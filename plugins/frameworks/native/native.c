#include "frameworks/native/native.h"

#include "base/files.h"
#include "base/proctree.h"

enum {
	FAILURE_TEXT_LIMIT = 256 << 10,
	LISTING_SECONDS = 600,
	RANK_LIMIT = 1 << 16,
};

void fence_load_from(struct command *command, const char *agents, const char *library)
{
	struct span rest = span_of(env_get(&command->env, "LD_PRELOAD")), entry;
	struct buf list = {0};

	/* The user's libraries stay first, less the fence of a run that this one is part of. */
	while (span_split(&rest, ':', &entry))
		if (entry.len > 0 && !span_find(entry, "/fence.so") &&
		    !span_find(entry, "/takeover.so"))
			buf_printf(&list, "%.*s:", SPAN_ARGS(entry));
	buf_printf(&list, "%s/%s", agents, library);
	env_set(&command->env, "LD_PRELOAD", buf_string(&list));
	buf_release(&list);
}

void fence_preload(struct command *command, const char *agents, const char *mode)
{
	fence_load_from(command, agents, "fence.so");
	env_add_path(&command->env, "ASAN_OPTIONS", "verify_asan_link_order=0", false);
	env_set(&command->env, "CULPRIT_FENCE", mode);
	env_unset(&command->env, "CULPRIT_FENCE_PROGRAM");
	env_unset(&command->env, "CULPRIT_FENCE_RUNNER");
}

void fence_whole_program(struct command *command)
{
	env_set(&command->env, "CULPRIT_FENCE_PROGRAM", "1");
}

bool fence_unwrap(const struct message *message, int *rank, struct span *bytes)
{
	struct span digits;

	*bytes = message->bytes;
	*rank = 0;
	if (!span_split(bytes, ' ', &digits))
		return false;
	for (size_t i = 0; i < digits.len; i++) {
		if (digits.data[i] < '0' || digits.data[i] > '9' || *rank >= RANK_LIMIT)
			return false;
		*rank = *rank * 10 + (digits.data[i] - '0');
	}
	return digits.len > 0;
}

int listing_run(const struct suite_setup *setup, const struct command *command, struct buf *output,
		int *wait_status, struct error *err)
{
	return listing_run_within(setup, command, (struct command_options){0}, output, wait_status,
				  err);
}

int listing_run_within(const struct suite_setup *setup, const struct command *command,
		       struct command_options options, struct buf *output, int *wait_status,
		       struct error *err)
{
	struct command_result result;

	options.timeout = options.timeout > 0 ? options.timeout : LISTING_SECONDS;
	if (setup->run(setup->runner, command, &options, output, &result, err) != 0)
		return -1;
	if (result.timed_out)
		return error_set(err, ERR_SYSTEM, "%s did not list its tests within %g seconds",
				 path_name(command->argv.items[0]), options.timeout);
	*wait_status = result.wait_status;
	return 0;
}

int listing_failed(const struct command *command, int wait_status, struct error *err)
{
	struct buf how = {0};

	wait_status_describe(&how, wait_status);
	error_format(err, ERR_SYSTEM, "%s ended with %s when asked to list its tests",
		     path_name(command->argv.items[0]), buf_string(&how));
	buf_release(&how);
	return -1;
}

bool honours_shard(const struct suite_setup *setup)
{
	return !setup->foreign_root;
}

bool word_is_among(struct span word, const char *words)
{
	char *spaced = xasprintf(" %.*s ", SPAN_ARGS(word));
	bool found = !span_find(word, " ") && strstr(words, spaced);

	free(spaced);
	return found;
}

void split_quoted(const char *text, struct strvec *words)
{
	while (text && *(text += strspn(text, " \t\n"))) {
		struct buf word = {0};

		for (char quote = 0; *text && (quote || !strchr(" \t\n", *text)); text++) {
			if (quote ? *text == quote : *text == '"' || *text == '\'') {
				quote = (char)(quote ? 0 : *text);
				continue;
			}
			text += *text == '\\' && text[1] &&
				(!quote || (quote == '"' && strchr("\"\\", text[1])));
			buf_putc(&word, *text);
		}
		strvec_push_owned(words, buf_detach(&word));
	}
}

int refuse_flag(struct error *err, const char *flag, const char *reason)
{
	return error_set(err, ERR_USAGE, "cannot honour %s: %s", flag, reason);
}

void failure_add(struct buf *text, struct span file, struct span line, struct span message)
{
	if (text->len >= FAILURE_TEXT_LIMIT)
		return;
	if (file.len == 0)
		buf_puts(text, "unknown file");
	else
		buf_printf(text, "%.*s:%.*s", SPAN_ARGS(file), SPAN_ARGS(line));
	buf_puts(text, ": Failure\n");
	message.len = MIN(message.len, FAILURE_TEXT_LIMIT);
	buf_add(text, message);
	if (message.len == 0 || message.data[message.len - 1] != '\n')
		buf_putc(text, '\n');
}

void emit_unrun(struct sink *sink, int rank, int test, enum ending ending, struct span reason)
{
	struct event event = {.type = EVENT_START, .rank = rank, .test = test};

	sink->emit(sink, &event);
	event.type = EVENT_END;
	event.ending = ending;
	event.text = reason;
	sink->emit(sink, &event);
}
