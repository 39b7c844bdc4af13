/* One turn of the event loop, and the services that every part of a session uses. */
#include "session/state.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "model/folder.h"
#include "session/gpus.h"
#include "session/reruns.h"

#include <math.h>

#define LONGEST_WAIT_SECONDS 0.1
#define SYNC_SECONDS 1.0
/* Waking us costs a quick test more than its own run, so their events are taken in handfuls. */
#define GATHER_SECONDS 0.001

double session_clock(const struct session *session)
{
	return clock_now() - session->began;
}

void session_fail(struct session *session, const struct error *err)
{
	if (!session->failed_itself)
		session->error = *err;
	session->failed_itself = session->stopping = true;
}

const struct toolbox *session_tools(struct session *session)
{
	if (!session->tools_found)
		toolbox_find(&session->tools, &session->suites.items[0]->command.env);
	session->tools_found = true;
	return &session->tools;
}

struct log_file *session_log(struct session *session, int slot)
{
	struct error err;

	while (session->folder && session->logs.len <= (size_t)slot) {
		struct log_file *log = xcalloc(1, sizeof(*log));

		if (log_open(log, session->folder, folder_next_log(session->folder), &err)) {
			free(log);
			session_fail(session, &err);
			return NULL;
		}
		VEC_PUSH(&session->logs, log);
	}
	return session->folder ? session->logs.items[slot] : NULL;
}

double session_seconds_left(const struct session *session)
{
	double deadline = session->options->deadline;
	double reserve =
		MIN(deadline / 2, session->options->config->grace + 1 + MIN(deadline / 50, 30));

	return deadline > 0 ? deadline - reserve - session_clock(session) : INFINITY;
}

bool session_is_stopping(struct session *session)
{
	session->stopping |= interrupt_signal() || session_seconds_left(session) <= 0;
	return session->stopping;
}

static void show_progress(struct session *session, const char *activity)
{
	struct progress_state state = {activity, session->done, session->total, session->failed,
				       (int)session->workers.len};

	if (!session->options->progress)
		return;
	VEC_EACH (worker, &session->workers) {
		const struct live_test *live = (*worker)->live.items;

		if ((*worker)->live.len && clock_now() - live->started > state.slowest_seconds) {
			state.slowest = (*worker)->target->listing.tests.items[live->listed].name;
			state.slowest_seconds = clock_now() - live->started;
		}
	}
	progress_update(session->options->progress, &state);
}

static void beat(void *context, struct span output)
{
	struct heartbeat *heartbeat = context;

	show_progress(heartbeat->session, heartbeat->activity);
}

struct command_options session_heartbeat(struct heartbeat *heartbeat)
{
	double left = session_seconds_left(heartbeat->session);

	session_flush(heartbeat->session);
	return (struct command_options){.timeout = isinf(left) ? 0 : MAX(left, 0.01),
					.on_output = beat,
					.context = heartbeat};
}

/* Logs first: the journal points into them. */
void session_flush(struct session *session)
{
	struct error err;

	if (clock_now() > session->synced_at + SYNC_SECONDS) {
		session->synced_at = clock_now();
		VEC_EACH (worker, &session->workers)
			capture_sync(&(*worker)->capture);
	}
	VEC_EACH (log, &session->logs)
		if (log_flush(*log, &err))
			session_fail(session, &err);
	if (journal_flush(&session->journal, &err))
		session_fail(session, &err);
}

static void tick_workers(struct session *session)
{
	size_t kept = 0;

	VEC_EACH (worker, &session->workers) {
		if (session->stopping)
			worker_cancel(*worker);
		worker_tick(*worker);
	}
	VEC_EACH (worker, &session->workers) {
		if ((*worker)->phase == WORKER_FINISHED)
			worker_free(*worker);
		else
			session->workers.items[kept++] = *worker;
	}
	session->workers.len = kept;
}

static void wait_for_news(struct session *session)
{
	int wakers[] = {session->stopping ? -1 : interrupt_fd(), monitor_fd(session->monitor)};
	double now = clock_now(), until = now + LONGEST_WAIT_SECONDS;
	size_t done = session->done;

	VEC_EACH (worker, &session->workers)
		until = fmin(until, worker_next_deadline(*worker));
	if (!session->workers.len && !session->held.len && !session->servers.len)
		until = now;
	loop_wait(&session->loop, until - now, wakers, COUNT_OF(wakers));
	if (session->done > done && session->current && !session->current->framework->fed &&
	    clock_now() - now < GATHER_SECONDS)
		clock_sleep(GATHER_SECONDS);
}

void session_step(struct session *session)
{
	session_flush(session);
	wait_for_news(session);
	session_is_stopping(session);
	gpus_tick(session);
	reruns_tick(session);
	tick_workers(session);
	servers_tick(session);
	if (session->current || session->repeats)
		show_progress(session, "running");
	else
		show_progress(session, session->first_pass_ended > 0 ? "diagnosing" : "collecting");
}
