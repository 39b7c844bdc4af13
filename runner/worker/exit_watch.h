/*
 * Tells a process that hangs after its last test from one that is slow to exit. It looks only at
 * the samples that it is given. Whatever it cannot show to be stuck is left to the time limit.
 */
#pragma once

#include "base/threads.h"

/* Nearly every exit is over before the first sample. */
#define EXIT_SAMPLE_SECONDS 0.5

/* What a Python agent says of its threads, by their ids. */
struct exit_answer {
	pid_t process;
	struct intvec awaited; /* the exit may depend on these, and they may be getting somewhere */
	struct intvec endless; /* in a loop that only another thread could end */
	char *stacks; /* of what the exit waits for; NULL if that is none of the user's code */
};

/* What the agents of a process tree have said of its end. */
struct exit_signs {
	struct intvec testers; /* the processes that run its tests */
	struct intvec leaving; /* native programs that have reached their exit handlers */
	VEC(struct exit_answer) answers;
	bool counts; /* for a server: some clean-up was left to it, so it matters how that ends */
};
void exit_signs_forget_answers(struct exit_signs *signs);
void exit_signs_release(struct exit_signs *signs);

struct quiet_thread {
	struct thread latest;
	uint64_t wakes; /* since the tree last worked */
	double asleep_for;
};

struct exit_watch {
	VEC(struct quiet_thread) threads;
	double began, sampled_at, worked_at, moved_data_at;
	double asked_at;
	bool awaits_answer;
};

enum exit_state {
	EXIT_GOES_ON,
	EXIT_IN_DOUBT, /* Python's agents could tell */
	EXIT_BLOCKED,  /* no thread will ever wake */
	EXIT_CIRCLING, /* those that wake go round a loop that none of them will end */
	EXIT_IDLE,     /* it has done nothing for very long */
};

void exit_watch_add(struct exit_watch *watch, const struct threads *sample, double now);
enum exit_state exit_watch_state(const struct exit_watch *watch, const struct exit_signs *signs);
void exit_watch_release(struct exit_watch *watch);
