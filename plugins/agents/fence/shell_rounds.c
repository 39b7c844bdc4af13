/*
 * Which of a shell's children failed. One that is static or crashes cannot say so itself, and in a
 * loop that only changes a variable, nothing but the count tells the rounds apart. Shells reap in
 * signal handlers, so nothing here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/hash.h"
#include "agents/fence/shell.h"

#include <string.h>
#include <sys/wait.h>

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

void rounds_note_failure(struct rounds *rounds, struct round round, const char *program, int status)
{
	int at = __sync_fetch_and_add(&rounds->failure_count, 1);

	if (at >= MOST_FAILURES)
		return;
	rounds->failures[at].round = round;
	rounds->failures[at].status =
		WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	memcpy(rounds->failures[at].program, program,
	       strnlen(program, sizeof(rounds->failures[at].program) - 1));
}

void rounds_report(const struct rounds *rounds)
{
	for (int at = 0; at < rounds->failure_count && at < MOST_FAILURES; at++) {
		const struct failed_round *failure = &rounds->failures[at];
		const struct repeated_command *command = &rounds->commands[failure->round.command];
		int round = failure->round.number;

		if (!round || command->overlapped)
			step_report_round(failure->program, 0, failure->status);
		else if (!rounds->has_slept || round == command->runs)
			step_report_round(failure->program, round, failure->status);
	}
}
