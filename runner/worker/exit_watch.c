#include "worker/exit_watch.h"

#define BLOCKED_SECONDS 3.0
#define CIRCLING_SECONDS 6.0
/* Also the longest sleep that is sat out. */
#define IDLE_SECONDS 120.0
/* Of one core. Polling takes less. */
#define WORKING_SHARE 0.05

enum {
	WAKES_OF_A_LOOP = 2,
	BULK_BYTES = 4096
};

void exit_signs_forget_answers(struct exit_signs *signs)
{
	VEC_EACH (answer, &signs->answers) {
		VEC_RELEASE(&answer->awaited);
		VEC_RELEASE(&answer->endless);
		free(answer->stacks);
	}
	VEC_RELEASE(&signs->answers);
}

void exit_signs_release(struct exit_signs *signs)
{
	exit_signs_forget_answers(signs);
	VEC_RELEASE(&signs->testers);
	VEC_RELEASE(&signs->leaving);
}

static bool has_same_threads(const struct exit_watch *watch, const struct threads *sample)
{
	bool same = watch->threads.len == sample->len;

	for (size_t i = 0; same && i < sample->len; i++)
		same = watch->threads.items[i].latest.id == sample->items[i].id;
	return same;
}

/* Gives whether any of them has worked since the last sample. */
static bool compare(struct exit_watch *watch, const struct threads *sample, double now)
{
	uint64_t transfers = 0, bytes = 0;
	double elapsed = now - watch->sampled_at, cpu = 0;

	for (size_t i = 0; i < sample->len; i++) {
		struct quiet_thread *known = &watch->threads.items[i];
		struct thread before = known->latest, after = sample->items[i];

		known->latest = after;
		/* A main thread that was asked has woken, and worked, in order to answer. */
		if (after.of_driver || (watch->awaits_answer && after.id == after.process))
			continue;
		known->wakes += after.waits - before.waits;
		known->asleep_for = after.waits == before.waits ? known->asleep_for + elapsed : 0;
		cpu += after.cpu - before.cpu;
		transfers += after.transfers - before.transfers;
		bytes += after.bytes - before.bytes;
	}
	if (bytes >= BULK_BYTES)
		watch->moved_data_at = now;
	return transfers || cpu > WORKING_SHARE * elapsed;
}

void exit_watch_add(struct exit_watch *watch, const struct threads *sample, double now)
{
	if (!has_same_threads(watch, sample) || compare(watch, sample, now) || !sample->len) {
		watch->worked_at = now;
		watch->threads.len = 0;
		VEC_EACH (thread, sample)
			VEC_PUSH(&watch->threads, (struct quiet_thread){*thread});
	}
	watch->sampled_at = now;
}

static bool is_among(const struct intvec *ids, pid_t id)
{
	VEC_EACH (each, ids)
		if (*each == id)
			return true;
	return false;
}

static bool is_at_rest(const struct quiet_thread *thread)
{
	return thread->latest.wait == WAIT_WITHIN && thread->latest.limit > IDLE_SECONDS &&
	       thread->asleep_for >= BLOCKED_SECONDS && !thread->latest.of_driver;
}

/* In a wait that will end, and that it has not been seen to repeat. */
static bool is_due_to_wake(const struct quiet_thread *thread)
{
	return thread->latest.wait == WAIT_WITHIN && thread->latest.limit <= IDLE_SECONDS &&
	       thread->wakes < WAKES_OF_A_LOOP && !thread->latest.of_driver;
}

/* From outside, a loop that counts or reads the clock looks like one that never ends. */
static bool is_circling(const struct quiet_thread *thread, const struct exit_signs *signs)
{
	const struct thread *latest = &thread->latest;

	VEC_EACH (answer, &signs->answers)
		if (answer->process == latest->process && !latest->of_driver)
			return is_among(&answer->endless, latest->id) ||
			       (thread->wakes >= WAKES_OF_A_LOOP &&
				!is_among(&answer->awaited, latest->id));
	return latest->of_driver;
}

enum exit_state exit_watch_state(const struct exit_watch *watch, const struct exit_signs *signs)
{
	double quiet = watch->sampled_at - watch->worked_at;
	bool blocked = true, circling = true, due = false, main_is_due = false;

	VEC_EACH (thread, &watch->threads) {
		if (thread->latest.wait == WAIT_OUTSIDE && !thread->latest.of_driver)
			return EXIT_GOES_ON;
		blocked &= is_at_rest(thread);
		circling &= is_at_rest(thread) || is_circling(thread, signs);
		due |= is_due_to_wake(thread);
		main_is_due |= thread->latest.id == thread->latest.process &&
			       (is_due_to_wake(thread) || thread->latest.wait == WAIT_UNKNOWN);
	}
	if (blocked && quiet >= BLOCKED_SECONDS)
		return EXIT_BLOCKED;
	if (circling && quiet >= CIRCLING_SECONDS)
		return EXIT_CIRCLING;
	if (!due && quiet >= IDLE_SECONDS)
		return EXIT_IDLE;
	/* The question is a signal, which would cut a native sleep short. */
	return quiet >= CIRCLING_SECONDS && !main_is_due ? EXIT_IN_DOUBT : EXIT_GOES_ON;
}

void exit_watch_release(struct exit_watch *watch)
{
	VEC_RELEASE(&watch->threads);
	*watch = (struct exit_watch){0};
}
