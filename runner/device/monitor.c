#include "device/monitor.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "device/scout.h"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#define DEFAULT_DEADLINE_SECONDS 30.0
#define FIRST_CHECK_DELAY_SECONDS 1.0
#define FORGET_PROCESS_SECONDS 60.0

struct check {
	struct scout scout;
	bool wanted;    /* one is to start, when the one under way has ended */
	double asked;   /* when the last one was asked for */
	double started; /* when the last one started */
};

struct usage {
	pid_t pid;
	int mib, peak_mib;
	double seen;
};

struct monitor {
	struct devices devices;
	struct strvec env;
	int poller;
	double deadline; /* seconds that the driver gets for one answer */
	double started, checks_from;
	struct scout watcher;
	double watched_until;
	struct check *checks; /* one for each GPU */
	VEC(struct usage) usages;
};

static void finish_discovery(struct monitor *monitor)
{
	struct devices *devices = &monitor->devices;

	devices->known = true;
	devices_name_platform(devices);
	monitor->checks = xcalloc(devices->gpus.len + 1, sizeof(*monitor->checks));
	for (size_t i = 0; i < devices->gpus.len; i++)
		monitor->checks[i].wanted = true;
	if (!devices->gpus.len)
		scout_dismiss(&monitor->watcher, monitor->poller);
}

int monitor_start(struct monitor **out, const struct strvec *env, struct error *err)
{
	struct monitor *monitor = xcalloc(1, sizeof(*monitor));
	const char *deadline = env_get(env, "CULPRIT_GPU_DEADLINE");
	int rc = 0;

	monitor->poller = -1;
	monitor->deadline = DEFAULT_DEADLINE_SECONDS;
	monitor->started = clock_now();
	monitor->checks_from = monitor->started + FIRST_CHECK_DELAY_SECONDS;
	monitor->devices.vendor = vendor_find(env);
	if (deadline && (!string_to_double(deadline, &monitor->deadline) || monitor->deadline <= 0))
		rc = error_set(err, ERR_USAGE,
			       "CULPRIT_GPU_DEADLINE is \"%s\", expected a number of seconds",
			       deadline);
	else if (!monitor->devices.vendor)
		finish_discovery(monitor);
	else if ((monitor->poller = epoll_create1(EPOLL_CLOEXEC)) < 0)
		rc = error_errno(err, "cannot start the GPU monitor");
	else
		rc = scout_watch(&monitor->watcher, monitor->devices.vendor, env, monitor->poller,
				 err);
	if (rc != 0) {
		monitor_free(monitor);
		return rc;
	}
	strvec_push_array(&monitor->env, env->items);
	*out = monitor;
	return 0;
}

void monitor_free(struct monitor *monitor)
{
	if (!monitor)
		return;
	scout_dismiss(&monitor->watcher, monitor->poller);
	for (size_t i = 0; i < monitor->devices.gpus.len; i++)
		scout_dismiss(&monitor->checks[i].scout, monitor->poller);
	scouts_reap();
	if (monitor->poller >= 0)
		close(monitor->poller);
	devices_release(&monitor->devices);
	strvec_release(&monitor->env);
	VEC_RELEASE(&monitor->usages);
	free(monitor->checks);
	free(monitor);
}

int monitor_fd(const struct monitor *monitor)
{
	return monitor->devices.known && !monitor->devices.gpus.len ? -1 : monitor->poller;
}

static struct usage *find_usage(struct monitor *monitor, pid_t pid)
{
	VEC_EACH (usage, &monitor->usages)
		if (usage->pid == pid)
			return usage;
	return NULL;
}

static void note_usage(struct monitor *monitor, const struct sample *sample)
{
	double now = clock_now();

	for (size_t i = monitor->usages.len; i-- > 0;) {
		monitor->usages.items[i].mib = 0;
		if (now - monitor->usages.items[i].seen > FORGET_PROCESS_SECONDS)
			monitor->usages.items[i] = monitor->usages.items[--monitor->usages.len];
	}
	VEC_EACH (holding, &sample->holdings) {
		struct usage *usage = find_usage(monitor, holding->pid);

		if (!usage) {
			VEC_PUSH(&monitor->usages, (struct usage){.pid = holding->pid});
			usage = VEC_LAST(&monitor->usages);
		}
		usage->mib = holding->mib;
		usage->peak_mib = MAX(usage->peak_mib, holding->mib);
		usage->seen = now;
	}
}

static void take_watcher_report(struct monitor *monitor, const struct scout_report *report)
{
	struct devices *devices = &monitor->devices;

	if (!devices->known) {
		shape_copy(&devices_shape, devices, &report->devices);
		finish_discovery(monitor);
	}
	for (size_t i = 0; i < MIN(devices->gpus.len, report->devices.gpus.len); i++) {
		devices->gpus.items[i].free_mib = report->devices.gpus.items[i].free_mib;
		gpu_retire(&devices->gpus.items[i], xstrdup(report->devices.gpus.items[i].problem));
	}
	note_usage(monitor, &report->sample);
	monitor->watched_until = report->since;
}

static void follow_watcher(struct monitor *monitor)
{
	struct scout_report report = {0};

	while (scout_read(&monitor->watcher, monitor->poller, &report)) {
		take_watcher_report(monitor, &report);
		shape_release(&scout_report_shape, &report);
	}
	if (monitor->devices.known ||
	    (monitor->watcher.pid && clock_now() - monitor->started < monitor->deadline))
		return;
	monitor->devices.problem =
		monitor->watcher.pid
			? xasprintf("the GPU driver did not answer within %g s", monitor->deadline)
			: xstrdup("the GPU driver crashed the process that asked it");
	finish_discovery(monitor);
}

/* A check that could not start or was killed shows nothing, so the GPU stays in use. */
static void follow_check(struct monitor *monitor, struct gpu *gpu, struct check *check)
{
	struct scout_report report = {0};
	bool answered = scout_read(&check->scout, monitor->poller, &report);
	double now = clock_now();
	bool overdue = now - check->started > monitor->deadline;

	gpu_retire(gpu, report.problem);
	if (!answered && check->scout.pid && overdue)
		gpu_retire(gpu, xasprintf("a test kernel did not finish within %g s",
					  monitor->deadline));
	if (answered || gpu->health == GPU_BAD)
		scout_dismiss(&check->scout, monitor->poller);
	if (gpu->health != GPU_CHECKING || check->scout.pid)
		return;
	if (check->wanted && now >= monitor->checks_from) {
		check->wanted = false;
		check->started = now;
		scout_check(&check->scout, monitor->devices.vendor, gpu->id, &monitor->env,
			    monitor->poller);
	} else if (!check->wanted &&
		   (monitor->watched_until >= check->asked || !monitor->watcher.pid || overdue)) {
		/* Only now has the watcher seen any Xid that came with the fault. */
		gpu->health = GPU_HEALTHY;
	}
}

void monitor_update(struct monitor *monitor)
{
	follow_watcher(monitor);
	for (size_t i = 0; i < monitor->devices.gpus.len; i++)
		follow_check(monitor, &monitor->devices.gpus.items[i], &monitor->checks[i]);
	scouts_reap();
}

static bool is_settled(const struct devices *devices, bool health)
{
	VEC_EACH (gpu, &devices->gpus)
		if (health && gpu->health == GPU_CHECKING)
			return false;
	return devices->known;
}

void monitor_wait(struct monitor *monitor, bool health)
{
	struct pollfd sources[] = {{monitor->poller, POLLIN, 0}, {interrupt_fd(), POLLIN, 0}};

	if (health)
		monitor->checks_from = 0;
	for (monitor_update(monitor); !is_settled(&monitor->devices, health);
	     monitor_update(monitor)) {
		if (!interrupt_signal()) {
			poll(sources, COUNT_OF(sources), 100);
		} else if (monitor->devices.known) {
			return;
		} else {
			monitor->devices.problem =
				xstrdup("interrupted before the driver answered");
			finish_discovery(monitor);
		}
	}
}

const struct devices *monitor_devices(const struct monitor *monitor)
{
	return &monitor->devices;
}

void monitor_check(struct monitor *monitor, size_t gpu)
{
	if (gpu >= monitor->devices.gpus.len || monitor->devices.gpus.items[gpu].health == GPU_BAD)
		return;
	monitor->devices.gpus.items[gpu].health = GPU_CHECKING;
	monitor->checks[gpu].wanted = true;
	monitor->checks[gpu].asked = clock_now();
	monitor->checks_from = 0;
	follow_check(monitor, &monitor->devices.gpus.items[gpu], &monitor->checks[gpu]);
}

int monitor_take_peak_mib(struct monitor *monitor, pid_t pid)
{
	struct usage *usage = find_usage(monitor, pid);
	int peak = usage ? usage->peak_mib : 0;

	if (usage)
		usage->peak_mib = usage->mib;
	return peak;
}
