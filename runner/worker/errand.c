#include "worker/errand.h"

#include "base/files.h"
#include "base/interrupt.h"
#include "base/proctree.h"

#include <poll.h>
#include <unistd.h>

struct work_item {
	void (*work)(void *argument, struct errand_answer *answer);
	void *argument;
};

/* Paths are raw bytes, so the reply is not JSON: each member ends in a NUL, and may be empty. */
static void put_member(struct buf *reply, const char *value)
{
	buf_add(reply, span_of(value));
	buf_putc(reply, '\0');
}

static int work_and_wait(void *context)
{
	const struct work_item *item = context;
	struct errand_answer answer = {0};
	struct buf reply = {0};

	interrupt_watch();
	item->work(item->argument, &answer);
	put_member(&reply, answer.problem);
	put_member(&reply, answer.text);
	put_member(&reply, answer.name);
	fd_write_all(STDOUT_FILENO, buf_span(&reply));
	poll(&(struct pollfd){interrupt_fd(), POLLIN, 0}, 1, -1);
	return 0;
}

static void on_output(void *context, struct span bytes)
{
	struct errand *errand = context;
	char **members[] = {&errand->answer.problem, &errand->answer.text, &errand->answer.name};

	for (size_t at = 0; at < bytes.len && !errand->answered; at++) {
		if (bytes.data[at]) {
			buf_putc(&errand->member, bytes.data[at]);
			continue;
		}
		*members[errand->members++] =
			errand->member.len ? buf_detach(&errand->member) : NULL;
		errand->answered = errand->members == COUNT_OF(members);
	}
}

struct errand *errand_start(struct host *host,
			    void (*work)(void *argument, struct errand_answer *answer),
			    void *argument)
{
	struct errand *errand = xcalloc(1, sizeof(*errand));
	struct keeper_job job = {.function = work_and_wait,
				 .argument = &(struct work_item){work, argument},
				 .discard_stderr = true};
	struct error err;

	if (host_new_process(host, &errand->process, true,
			     (struct channel_listener){on_output, NULL, errand}, &err) ||
	    process_start(errand->process, job, &err)) {
		errand->answer.problem = xstrdup(err.message);
		errand->answered = true;
	}
	return errand;
}

bool errand_tick(struct errand *errand)
{
	struct buf problem = {0};

	if (errand->answered)
		return true;
	process_tick(errand->process);
	if (!errand->answered && errand->process->ended) {
		buf_puts(&problem, "a helper process ended with ");
		wait_status_describe(&problem, errand->process->wait_status);
		string_replace(&errand->answer.problem, buf_detach(&problem));
		errand->answered = true;
	}
	return errand->answered;
}

void errand_free(struct errand *errand)
{
	if (!errand)
		return;
	process_free(errand->process);
	buf_release(&errand->member);
	free(errand->answer.problem);
	free(errand->answer.text);
	free(errand->answer.name);
	free(errand);
}
