#include "device/scout.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SAMPLE_SECONDS 0.2

enum {
	LARGEST_STAT = 4096,
	DEEPEST_TREE = 64
};

// clang-format off
static const struct shape holding_shape = SHAPE(struct holding,
	FIELD(struct holding, pid, INT),
	FIELD(struct holding, mib, INT));

static const struct shape sample_shape = SHAPE(struct sample,
	FIELD_OF(struct sample, holdings, LIST, &holding_shape));

const struct shape scout_report_shape = SHAPE(struct scout_report,
	FIELD_OF(struct scout_report, devices, OBJECT, &devices_shape),
	FIELD_OF(struct scout_report, sample, OBJECT, &sample_shape),
	FIELD(struct scout_report, since, DOUBLE),
	FIELD(struct scout_report, problem, STRING));
// clang-format on

static struct intvec dismissed;

static void send_report(int fd, const struct scout_report *report)
{
	struct buf line = {0};

	shape_write(&scout_report_shape, report, &line);
	buf_putc(&line, '\n');
	if (fd_write_all(fd, buf_span(&line)) != 0)
		_exit(0);
	buf_release(&line);
}

static int parent_of(int pid)
{
	char *path = xasprintf("/proc/%d/stat", pid);
	struct buf stat = {0};
	const char *after_name;
	int parent = 0;

	file_read(path, LARGEST_STAT, &stat, NULL);
	after_name = strrchr(buf_string(&stat), ')'); /* ") S 1234" */
	if (after_name && strlen(after_name) > 4)
		parent = (int)strtol(after_name + 4, NULL, 10);
	buf_release(&stat);
	free(path);
	return parent;
}

static void add_holding(struct sample *sample, int pid, int mib)
{
	VEC_EACH (holding, &sample->holdings)
		if (holding->pid == pid) {
			holding->mib += mib;
			return;
		}
	VEC_PUSH(&sample->holdings, (struct holding){pid, mib});
}

/* Leaves out what is not below the runner, such as the host's process ids in a container. */
static void credit_ancestors(const struct holding *holding, pid_t runner, struct sample *sample)
{
	int line[DEEPEST_TREE], depth = 0, pid = holding->pid;

	for (; pid > 0 && pid != runner && depth < DEEPEST_TREE; pid = parent_of(pid))
		line[depth++] = pid;
	while (pid == runner && depth > 0)
		add_holding(sample, line[--depth], holding->mib);
}

static void watch(const struct vendor *vendor, const struct strvec *env, int fd)
{
	struct scout_report report = {.devices.vendor = vendor};

	vendor->discover(&report.devices, env);
	send_report(fd, &report);
	while (report.devices.gpus.len) {
		struct sample seen = {0};
		double started = clock_now();

		vendor->sample(&report.devices, SAMPLE_SECONDS, &seen);
		/* An event would have ended the wait early. */
		report.since = MIN(clock_now(), started + SAMPLE_SECONDS);
		report.sample.holdings.len = 0;
		VEC_EACH (holding, &seen.holdings)
			credit_ancestors(holding, getppid(), &report.sample);
		send_report(fd, &report);
		VEC_RELEASE(&seen.holdings);
	}
}

static _Noreturn void become_scout(const struct vendor *vendor, const char *id,
				   const struct strvec *env, pid_t runner, int output)
{
	int fd = fcntl(output, F_DUPFD, 16), nothing;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != runner)
		_exit(0);
	prctl(PR_SET_NAME, "culprit-gpu");
	setsid();
	interrupt_reset();
	/* It may linger in the driver, and must not keep a reader of our output waiting. */
	close_descriptors_except(fd);
	nothing = open("/dev/null", O_RDWR);
	for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
		dup2(nothing, standard);
	environ = env->items;
	if (id)
		send_report(fd, &(struct scout_report){.problem = vendor->check(id, env)});
	else
		watch(vendor, env, fd);
	_exit(0);
}

static int start(struct scout *scout, const struct vendor *vendor, const char *id,
		 const struct strvec *env, int poller, struct error *err)
{
	struct epoll_event readable = {.events = EPOLLIN};
	pid_t runner = getpid(), pid;
	int ends[2], rc = 0;

	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno(err, "cannot start the GPU monitor");
	pid = fork();
	if (pid == 0)
		become_scout(vendor, id, env, runner, ends[1]);
	if (pid < 0) {
		rc = error_errno(err, "cannot start the GPU monitor");
		close(ends[0]);
	} else {
		*scout = (struct scout){.pid = pid, .output = ends[0]};
		fcntl(ends[0], F_SETFL, O_NONBLOCK);
		epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &readable);
	}
	close(ends[1]);
	return rc;
}

int scout_watch(struct scout *scout, const struct vendor *vendor, const struct strvec *env,
		int poller, struct error *err)
{
	return start(scout, vendor, NULL, env, poller, err);
}

int scout_check(struct scout *scout, const struct vendor *vendor, const char *id,
		const struct strvec *env, int poller)
{
	return start(scout, vendor, id, env, poller, NULL);
}

bool scout_read(struct scout *scout, int poller, struct scout_report *report)
{
	const char *end = NULL;
	json_t *json;

	while (scout->pid && !(end = strchr(buf_string(&scout->unread), '\n'))) {
		char chunk[4096];
		ssize_t got = read(scout->output, chunk, sizeof(chunk));

		if (got > 0)
			buf_append(&scout->unread, chunk, (size_t)got);
		else if (got < 0 && errno == EAGAIN)
			return false;
		else if (got == 0 || errno != EINTR)
			scout_dismiss(scout, poller);
	}
	if (!end)
		return false;
	json = json_loadb(scout->unread.data, (size_t)(end - scout->unread.data), 0, NULL);
	shape_read(&scout_report_shape, report, json);
	json_decref(json);
	buf_consume(&scout->unread, (size_t)(end + 1 - scout->unread.data));
	return true;
}

void scout_dismiss(struct scout *scout, int poller)
{
	if (!scout->pid)
		return;
	/* Unless it is still our child, its number may be someone else's by now. */
	if (waitpid(scout->pid, NULL, WNOHANG) == 0) {
		kill(scout->pid, SIGKILL);
		VEC_PUSH(&dismissed, scout->pid);
	}
	epoll_ctl(poller, EPOLL_CTL_DEL, scout->output, NULL);
	close(scout->output);
	buf_release(&scout->unread);
	*scout = (struct scout){0};
}

void scouts_reap(void)
{
	for (size_t i = dismissed.len; i-- > 0;)
		if (waitpid(dismissed.items[i], NULL, WNOHANG) != 0)
			dismissed.items[i] = dismissed.items[--dismissed.len];
	if (!dismissed.len)
		VEC_RELEASE(&dismissed);
}
