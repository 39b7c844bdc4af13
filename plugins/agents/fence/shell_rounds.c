/*
 * A loop may run one command under several values of a variable, and only the count then tells
 * which round failed. Shells reap in signal handlers, so nothing here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/hash.h"
#include "agents/fence/shell.h"

#include <string.h>

struct round rounds_count(struct rounds *rounds, const struct command_line *command)
{
	uint64_t hash = hash_text(HASH_START, command->words);

	rounds->has_slept |= strcmp(command->name, "sleep") == 0;
	for (int at = 0; at < MOST_COMMANDS; at++) {
		struct repeated_command *known = &rounds->commands[at];

		if (!__sync_bool_compare_and_swap(&known->hash, 0, hash) && known->hash != hash)
			continue;
		if (__sync_fetch_and_add(&known->running, 1))
			known->overlapped = true;
		return (struct round){at, __sync_add_and_fetch(&known->runs, 1)};
	}
	return (struct round){0};
}

void rounds_note_end(struct rounds *rounds, struct round round)
{
	if (round.number)
		__sync_fetch_and_sub(&rounds->commands[round.command].running, 1);
}

void rounds_note_failure(struct rounds *rounds, struct round round, const char *program)
{
	int at = round.number ? __sync_fetch_and_add(&rounds->failure_count, 1) : MOST_FAILURES;

	if (at >= MOST_FAILURES)
		return;
	rounds->failures[at].round = round;
	memcpy(rounds->failures[at].program, program,
	       strnlen(program, sizeof(rounds->failures[at].program) - 1));
}

void rounds_report(const struct rounds *rounds)
{
	for (int at = 0; at < rounds->failure_count && at < MOST_FAILURES; at++) {
		const struct failed_round *failure = &rounds->failures[at];
		const struct repeated_command *command = &rounds->commands[failure->round.command];
		bool is_poll = rounds->has_slept && failure->round.number < command->runs;

		if (command->runs > 1 && !command->overlapped && !is_poll)
			step_report_round(failure->program, failure->round.number);
	}
}
