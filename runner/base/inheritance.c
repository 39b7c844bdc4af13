#include "base/inheritance.h"

#include "base/files.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
	STATUS_LIMIT = 1 << 16
};

/* What neither process has, as under a sandbox's /proc, is alike too. */
static bool shares_with_us(pid_t pid, const char *name)
{
	char *theirs = xasprintf("/proc/%d/%s", pid, name),
	     *ours = xasprintf("/proc/self/%s", name);
	struct stat one = {0}, other = {0};

	stat(theirs, &one);
	stat(ours, &other);
	free(theirs);
	free(ours);
	return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static long status_number(const struct buf *status, const char *label, int base, long otherwise)
{
	const char *at = strstr(buf_string(status), label);

	return at ? strtol(at + strlen(label), NULL, base) : otherwise;
}

bool inheritance_read(pid_t pid, struct inheritance *out)
{
	static const char *const shared[] = {"root", "ns/mnt", "ns/user", "ns/pid", "ns/ipc"};
	char *path = xasprintf("/proc/%d/status", pid);
	struct buf status = {0};
	mode_t own_umask = umask(0);
	bool alike = file_read(path, STATUS_LIMIT, &status, NULL) == 0 &&
		     status_number(&status, "\nTracerPid:", 10, 0) == 0 &&
		     status_number(&status, "\nUid:", 10, -1) == (long)getuid() &&
		     sched_getaffinity(pid, sizeof(out->processors), &out->processors) == 0;

	umask(own_umask);
	for (size_t i = 0; i < COUNT_OF(shared); i++)
		alike = alike && shares_with_us(pid, shared[i]);
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		alike = alike && prlimit(pid, resource, NULL, &out->limits[resource]) == 0;
	out->niceness = getpriority(PRIO_PROCESS, (id_t)pid);
	out->umask = (mode_t)status_number(&status, "\nUmask:", 8, own_umask);
	buf_release(&status);
	free(path);
	return alike;
}

void inheritance_apply(const struct inheritance *inheritance)
{
	for (int resource = 0; resource < RLIM_NLIMITS; resource++)
		setrlimit(resource, &inheritance->limits[resource]);
	sched_setaffinity(0, sizeof(inheritance->processors), &inheritance->processors);
	setpriority(PRIO_PROCESS, 0, inheritance->niceness);
	umask(inheritance->umask);
}
