#include "base/cpus.h"

#include "base/files.h"

#include <math.h>
#include <sched.h>

enum {
	SMALL_FILE = 1 << 16
};

/* The files hold a quota and then a period; "max" or -1 is no quota. */
static double read_quota(const char *quota_path, const char *period_path)
{
	struct buf text = {0};
	double quota, period;
	char *rest;

	file_read(quota_path, SMALL_FILE, &text, NULL);
	if (period_path)
		file_read(period_path, SMALL_FILE, &text, NULL);
	quota = strtod(buf_string(&text), &rest);
	period = strtod(rest, NULL);
	buf_release(&text);
	return quota > 0 && period > 0 ? quota / period : INFINITY;
}

static double cgroup_quota(void)
{
	double least = read_quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us",
				  "/sys/fs/cgroup/cpu/cpu.cfs_period_us");
	struct buf groups = {0};
	struct span rest, line;

	file_read("/proc/self/cgroup", SMALL_FILE, &groups, NULL);
	for (rest = buf_span(&groups); span_split(&rest, '\n', &line);) {
		if (!span_take(&line, "0::"))
			continue;
		/* Each group above ours can set a limit too. */
		for (size_t end = 0; end <= line.len; end++) {
			char *path;

			if (end < line.len && line.data[end] != '/')
				continue;
			path = xasprintf("/sys/fs/cgroup%.*s/cpu.max", (int)end, line.data);
			least = fmin(least, read_quota(path, NULL));
			free(path);
		}
	}
	buf_release(&groups);
	return least;
}

int usable_cpus(void)
{
	cpu_set_t allowed;
	int count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;

	return (int)fmax(fmin(count, ceil(cgroup_quota())), 1);
}
