#include "exec/process.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/proctree.h"
#include "exec/strays.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	CHANNEL_CAPACITY = 256 << 10,
	MOST_UNCLAIMED = 4096
};
/* How long after SIGKILL we still wait to be told of the end. */
#define GIVE_UP_SECONDS 2.0

static size_t read_channel(struct process *process)
{
	char chunk[65536];
	ssize_t got = read(process->channel, chunk, sizeof(chunk));

	if (got <= 0)
		return 0;
	if (!process->ended)
		deframer_feed(&process->deframer, (struct span){chunk, (size_t)got});
	return (size_t)got;
}

static void on_channel(void *context, int fd)
{
	read_channel(context);
}

/* Opened for writing too, so that it has no end for a descendant to delay or bring early. */
static int make_pipe(const char *path, struct error *err)
{
	int fd = mkfifo(path, 0600) == 0 ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;

	return fd < 0 ? error_errno(err, "cannot make the pipe %s", path) : fd;
}

int process_new(struct process **out, struct loop *loop, const char *dir, bool launched,
		struct channel_listener listener, struct error *err)
{
	struct process *process = xcalloc(1, sizeof(*process));

	*process = (struct process){.dir = xstrdup(dir),
				    .channel_path = path_join(dir, "channel"),
				    .control_path = path_join(dir, "control"),
				    .deframer.listener = listener,
				    .wait_status = KILLED_WAIT_STATUS,
				    .loop = loop,
				    .channel = -1,
				    .control = -1};
	snprintf(process->deframer.stamp, sizeof(process->deframer.stamp), "%016" PRIx64,
		 random_bits());
	if (dir_create(dir, err) ||
	    (process->channel = make_pipe(process->channel_path, err)) < 0 ||
	    (!launched && (process->control = make_pipe(process->control_path, err)) < 0)) {
		process_free(process);
		return -1;
	}
	fcntl(process->channel, F_SETPIPE_SZ, CHANNEL_CAPACITY);
	loop_watch(loop, (struct watcher){process->channel, on_channel, process});
	*out = process;
	return 0;
}

static void leave_server(struct process *process)
{
	struct process *server = process->server;

	for (size_t i = 0; server && i < server->forks.len; i++)
		if (server->forks.items[i] == process)
			server->forks.items[i] = server->forks.items[--server->forks.len];
	process->server = NULL;
}

static void mark_ended(struct process *process)
{
	int waiting = 0;
	size_t got = 1;

	/* Only what is there now: a daemon of a fork may write for ever. */
	ioctl(process->channel, FIONREAD, &waiting);
	for (; waiting > 0 && got; waiting -= (int)got)
		got = read_channel(process);
	deframer_end(&process->deframer);
	if (!process->lingers)
		loop_unwatch(process->loop, process->channel);
	leave_server(process);
	process->ended = true;
}

static void end_keeper(struct process *process)
{
	loop_unwatch(process->loop, process->keeper.reports);
	if (!keeper_end(&process->keeper)) {
		process->lost_parent = true;
		strays_kill();
	}
	while (process->forks.len) {
		process->forks.items[0]->lost_parent = true;
		mark_ended(process->forks.items[0]);
	}
}

static void claim_reports(struct process *fork)
{
	VEC_EACH (report, &fork->server->unclaimed) {
		if (report->pid != fork->pid || !fork->pid)
			continue;
		fork->wait_status = report->wait_status;
		report->pid = 0;
		kill(-fork->pid, SIGKILL);
		mark_ended(fork);
		return;
	}
}

static void on_report(void *context, int fd)
{
	struct process *process = context;
	struct exit_report report;
	bool awaited = false;

	if (!keeper_read_report(&process->keeper, &report)) {
		end_keeper(process);
		mark_ended(process);
		return;
	}
	if (report.pid == process->pid) {
		process->wait_status = report.wait_status;
		VEC_EACH (fork, &process->forks)
			(*fork)->lost_parent = true;
		if (process->lingers)
			mark_ended(process);
	}
	VEC_PUSH(&process->unclaimed, report);
	for (size_t i = process->forks.len; i-- > 0;) {
		awaited |= !process->forks.items[i]->pid;
		claim_reports(process->forks.items[i]);
	}
	/* Process ids are reused, so an old report must not be taken for a new fork's. */
	if (!awaited || process->unclaimed.len > MOST_UNCLAIMED)
		process->unclaimed.len = 0;
}

int process_start(struct process *process, struct keeper_job job, struct error *err)
{
	int rc;

	job.lingers = process->lingers;
	job.output = open(process->channel_path, O_WRONLY | O_CLOEXEC);
	if (job.output < 0)
		return error_errno(err, "cannot open %s", process->channel_path);
	rc = keeper_start(&process->keeper, &job, err);
	close(job.output);
	if (rc)
		return -1;
	process->pid = process->keeper.child;
	loop_watch(process->loop, (struct watcher){process->keeper.reports, on_report, process});
	return 0;
}

void process_expect_fork(struct process *process, struct process *server, int fork_id)
{
	process->server = server;
	process->fork_id = fork_id;
	VEC_PUSH(&server->forks, process);
}

void process_forked(struct process *server, int fork_id, pid_t pid)
{
	struct process *process = NULL;

	VEC_EACH (fork, &server->forks)
		if ((*fork)->fork_id == fork_id)
			process = *fork;
	if (!process || process->pid)
		return;
	process->pid = MAX(pid, 0);
	if (process->pid)
		claim_reports(process);
	else
		mark_ended(process);
}

void process_abandon(struct process *process, int wait_status)
{
	process->wait_status = wait_status;
	mark_ended(process);
}

static void send_unsent(struct process *process)
{
	ssize_t written = write(process->control, process->unsent.data, process->unsent.len);

	buf_consume(&process->unsent, (size_t)MAX(written, 0));
}

void process_send(struct process *process, struct span line)
{
	buf_add(&process->unsent, line);
	send_unsent(process);
}

void process_stop(struct process *process, double grace)
{
	if (process->ended || process->stopped)
		return;
	process->stopped = true;
	process->kill_at = clock_now() + grace;
	proctree_signal(process->pid, grace <= 0             ? SIGKILL
				      : process->stop_signal ? process->stop_signal
							     : SIGTERM);
	proctree_signal(process->pid, SIGCONT);
}

void process_forsake(struct process *process)
{
	struct process *kept = process->server ? process->server : process;

	if (process->ended)
		return;
	proctree_signal(process->pid, SIGKILL);
	if (kept->keeper.pid) {
		loop_unwatch(kept->loop, kept->keeper.reports);
		close(kept->keeper.reports);
		kept->keeper = (struct keeper){.reports = -1};
	}
	mark_ended(process);
}

void process_tick(struct process *process)
{
	if (process->ended)
		return;
	if (process->unsent.len)
		send_unsent(process);
	if (!process->stopped || clock_now() < process->kill_at)
		return;
	proctree_signal(process->pid, SIGKILL);
	if (clock_now() < process->kill_at + GIVE_UP_SECONDS)
		return;
	if (process->keeper.pid)
		end_keeper(process);
	mark_ended(process);
}

void process_free(struct process *process)
{
	if (!process)
		return;
	if (process->keeper.pid)
		end_keeper(process);
	else if (!process->ended)
		proctree_signal(process->pid, SIGKILL);
	leave_server(process);
	if (process->channel >= 0) {
		loop_unwatch(process->loop, process->channel);
		close(process->channel);
	}
	if (process->control >= 0)
		close(process->control);
	tree_remove(process->dir);
	deframer_release(&process->deframer);
	buf_release(&process->unsent);
	VEC_RELEASE(&process->forks);
	VEC_RELEASE(&process->unclaimed);
	free(process->dir);
	free(process->channel_path);
	free(process->control_path);
	free(process);
}
