#include "worker/exiting.h"

#include "base/clock.h"
#include "base/proctree.h"
#include "worker/entry_news.h"
#include "worker/interruption.h"
#include "worker/servers.h"

#define BETWEEN_QUESTIONS_SECONDS 5.0

static bool any_lives(const struct intvec *pids, const struct threads *sample)
{
	VEC_EACH (pid, pids)
		VEC_EACH (thread, sample)
			if (thread->process == *pid)
				return true;
	return false;
}

/* A wrapper whose program has gone is at steps of its own. */
static void take_sample(struct exit_watch *watch, const struct instance *instance, bool tests_over)
{
	const struct exit_signs *signs = &instance->exit;
	struct threads sample = {0};

	threads_read(instance->process->pid, &sample);
	if (!any_lives(&signs->leaving, &sample) &&
	    !(tests_over && (!signs->testers.len || any_lives(&signs->testers, &sample))))
		sample.len = 0;
	exit_watch_add(watch, &sample, clock_now());
	VEC_RELEASE(&sample);
}

static void ask(struct exit_watch *watch, struct instance *instance)
{
	watch->asked_at = clock_now();
	VEC_EACH (pid, &instance->agents)
		watch->awaits_answer |= process_ask(*pid, EXIT_QUESTION_SIGNAL);
}

bool exit_hangs(struct exit_watch *watch, struct instance *instance, bool tests_over)
{
	static const char *const reasons[] = {
		[EXIT_BLOCKED] = "all its threads wait, and nothing will wake them",
		[EXIT_CIRCLING] = "its threads only wait, in a loop that nothing will end",
		[EXIT_IDLE] = "it has done nothing for two minutes"};
	enum exit_state state;
	char *line;

	if (!tests_over && !instance->exit.leaving.len)
		return false;
	if (watch->began == 0)
		watch->began = watch->sampled_at = clock_now();
	if (clock_now() < watch->sampled_at + EXIT_SAMPLE_SECONDS)
		return false;
	take_sample(watch, instance, tests_over);
	watch->awaits_answer &= !instance->exit.answers.len &&
				clock_now() < watch->asked_at + BETWEEN_QUESTIONS_SECONDS;
	state = exit_watch_state(watch, &instance->exit);
	if (!reasons[state]) {
		exit_signs_forget_answers(&instance->exit);
		if (state == EXIT_IN_DOUBT &&
		    clock_now() >= watch->asked_at + BETWEEN_QUESTIONS_SECONDS)
			ask(watch, instance);
		return false;
	}
	line = xasprintf("\nculprit: hang: the process did not exit after its last test: %s\n",
			 reasons[state]);
	instance->listener.output(instance->listener.context, span_of(line));
	free(line);
	return true;
}

static void report_hang(struct server *server)
{
	struct target *target = server->target;
	struct attempt attempt = {.seen = ENDING_TIMED_OUT};

	attempt.cause =
		target_cause(target, (struct failure){.ending = attempt.seen,
						      .output = capture_latest(&server->capture),
						      .outside_tests = true});
	server->capture.log = host_log(target->host, 0);
	attempt_take_log(&attempt, &server->capture);
	host_post(target->host, entry_news(target, SCOPE_PROCESS, DEATH_NAME, NULL, attempt));
}

bool farewell_goes_on(struct server *server)
{
	struct instance *instance = server->instance;
	struct farewell *farewell = &server->farewell;

	if (!instance || !instance->exit.counts || !(server->dismissed || farewell->hung))
		return false;
	if (!farewell->hung && !instance->process->ended &&
	    (exit_hangs(&farewell->watch, instance, true) ||
	     clock_now() > farewell->watch.began +
				   MAX(server->target->spec->timeout, DEFAULT_TIMEOUT_SECONDS))) {
		farewell->hung = true;
		/* The status that it gets from us is no failure of its own. */
		server->dismissed = false;
		server->users++;
		inspection_begin_at_exit(&farewell->inspection, instance);
	}
	if (!farewell->hung)
		return !instance->process->ended;
	if (!inspection_is_over(&farewell->inspection))
		return true;
	report_hang(server);
	farewell->hung = false;
	server->users--;
	server->retired = true;
	return false;
}

void farewell_interrupt(struct server *server)
{
	const struct target *target = server->target;

	if (server->farewell.watch.began > 0 && server->instance &&
	    !server->instance->process->ended)
		interruption_add(
			target->host,
			xasprintf("a process of %s was still exiting", target->spec->config->name),
			clock_now() - server->farewell.watch.began, NULL, true);
}
