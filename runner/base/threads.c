#include "base/threads.h"

#include "base/files.h"
#include "base/proctree.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <math.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
	PROC_FILE_LIMIT = 16 << 20,
	ARGUMENTS = 6
};

enum limit_form {
	LIMIT_NONE,
	LIMIT_MILLISECONDS,
	LIMIT_STRUCT /* a pointer to seconds and their fraction */
};

enum awaited {
	AWAITS_NOTHING_OUTSIDE,
	AWAITS_ANY_DESCRIPTOR,
	AWAITS_FIRST_ARGUMENT,
	AWAITS_OUTSIDE
};

static const struct call {
	long number;
	enum awaited awaited;
	enum limit_form form;
	int argument;
} calls[] = {
	{SYS_futex, AWAITS_NOTHING_OUTSIDE, LIMIT_STRUCT, 3},
	{SYS_clock_nanosleep, AWAITS_NOTHING_OUTSIDE, LIMIT_STRUCT, 2},
	{SYS_nanosleep, AWAITS_NOTHING_OUTSIDE, LIMIT_STRUCT, 0},
	{SYS_rt_sigtimedwait, AWAITS_NOTHING_OUTSIDE, LIMIT_STRUCT, 2},
	{SYS_rt_sigsuspend},
	{SYS_wait4},
	{SYS_waitid},
	{SYS_accept},
	{SYS_accept4},
	{SYS_ppoll, AWAITS_ANY_DESCRIPTOR, LIMIT_STRUCT, 2},
	{SYS_pselect6, AWAITS_ANY_DESCRIPTOR, LIMIT_STRUCT, 4},
	{SYS_epoll_pwait, AWAITS_ANY_DESCRIPTOR, LIMIT_MILLISECONDS, 3},
	{SYS_read, AWAITS_FIRST_ARGUMENT},
	{SYS_write, AWAITS_FIRST_ARGUMENT},
	{SYS_recvfrom, AWAITS_FIRST_ARGUMENT},
	{SYS_recvmsg, AWAITS_FIRST_ARGUMENT},
	{SYS_sendto, AWAITS_FIRST_ARGUMENT},
	{SYS_sendmsg, AWAITS_FIRST_ARGUMENT},
	{SYS_connect, AWAITS_OUTSIDE},
	{SYS_flock, AWAITS_OUTSIDE},
	{SYS_fcntl, AWAITS_OUTSIDE},
#ifdef __x86_64__
	{SYS_pause},
	{SYS_poll, AWAITS_ANY_DESCRIPTOR, LIMIT_MILLISECONDS, 2},
	{SYS_select, AWAITS_ANY_DESCRIPTOR, LIMIT_STRUCT, 4},
	{SYS_epoll_wait, AWAITS_ANY_DESCRIPTOR, LIMIT_MILLISECONDS, 3},
#endif
};

struct subject {
	pid_t pid;
	int memory;
	int hears_outside; /* -1 until it is needed */
	struct buf text;
};

static const char *read_proc(struct subject *subject, pid_t thread, const char *name)
{
	char *path = xasprintf("/proc/%d/task/%d/%s", subject->pid, thread, name);

	buf_truncate(&subject->text, 0);
	file_read(path, PROC_FILE_LIMIT, &subject->text, NULL);
	free(path);
	return buf_string(&subject->text);
}

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* Such as "socket:[123]"; empty for one that is not open. */
static void describe_descriptor(pid_t pid, const char *fd, char *name, size_t size)
{
	char *link = xasprintf("/proc/%d/fd/%s", pid, fd);
	ssize_t len = readlink(link, name, size - 1);

	name[MAX(len, 0)] = '\0';
	free(link);
}

static bool holds(const struct intvec *inodes, unsigned inode)
{
	VEC_EACH (each, inodes)
		if ((unsigned)*each == inode)
			return true;
	return false;
}

/* The two ends of a socket pair, with which event loops wake themselves, are numbered in a row. */
static bool any_is_connected(struct subject *subject, const struct intvec *sockets)
{
	static const char *const tables[] = {"net/tcp", "net/tcp6", "net/unix"};
	enum {
		TCP_LISTENING = 10,
		UNIX_CONNECTED = 3
	};

	for (size_t i = 0; sockets->len && i < COUNT_OF(tables); i++) {
		struct span rest = span_of(read_proc(subject, subject->pid, tables[i])), row;
		bool local = string_ends(tables[i], "unix");

		while (span_split(&rest, '\n', &row)) {
			char line[256];
			unsigned state, inode;

			snprintf(line, sizeof(line), "%.*s", SPAN_ARGS(row));
			if (sscanf(line,
				   local ? "%*s %*s %*s %*s %*s %x %u"
					 : "%*s %*s %*s %x %*s %*s %*s %*s %*s %u",
				   &state, &inode) != 2 ||
			    !holds(sockets, inode))
				continue;
			if (local ? state == UNIX_CONNECTED && !holds(sockets, inode - 1) &&
					    !holds(sockets, inode + 1)
				  : state != TCP_LISTENING)
				return true;
		}
	}
	return false;
}

static bool hears_outside(struct subject *subject)
{
	struct strvec fds = {0};
	struct intvec sockets = {0};
	char name[64];

	if (subject->hears_outside >= 0)
		return subject->hears_outside;
	subject->hears_outside = false;
	snprintf(name, sizeof(name), "/proc/%d/fd", subject->pid);
	dir_list(name, &fds);
	VEC_EACH (fd, &fds) {
		describe_descriptor(subject->pid, *fd, name, sizeof(name));
		subject->hears_outside |= strstr(name, "[timerfd]") || strstr(name, "inotify");
		if (string_starts(name, "socket:["))
			VEC_PUSH(&sockets, (int)number_after(name, "["));
	}
	subject->hears_outside |= any_is_connected(subject, &sockets);
	VEC_RELEASE(&sockets);
	strvec_release(&fds);
	return subject->hears_outside;
}

static enum thread_wait wait_of(struct subject *subject, enum awaited awaited, uint64_t first)
{
	char fd[24], name[64];

	if (awaited == AWAITS_FIRST_ARGUMENT) {
		snprintf(fd, sizeof(fd), "%d", (int)first);
		describe_descriptor(subject->pid, fd, name, sizeof(name));
		if (string_starts(name, "pipe:[") || strstr(name, "[eventfd]"))
			return WAIT_WITHIN;
		if (!string_starts(name, "socket:["))
			return WAIT_OUTSIDE;
	}
	/* With no descriptors, select and poll are ways to sleep. */
	if (awaited == AWAITS_NOTHING_OUTSIDE || (awaited == AWAITS_ANY_DESCRIPTOR && !first))
		return WAIT_WITHIN;
	return awaited == AWAITS_OUTSIDE || hears_outside(subject) ? WAIT_OUTSIDE : WAIT_WITHIN;
}

/* Whether the call's limit is a time on that clock, and no duration. */
static bool is_absolute(long number, const uint64_t *arguments, clockid_t *clock)
{
	if (number == SYS_clock_nanosleep) {
		*clock = (clockid_t)arguments[0];
		return arguments[1] & TIMER_ABSTIME;
	}
	*clock = arguments[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
	return number == SYS_futex && ((int)arguments[1] & FUTEX_CMD_MASK) != FUTEX_WAIT;
}

/* To within a second; 0 if it cannot be read. */
static double limit_of(const struct subject *subject, const struct call *call,
		       const uint64_t *arguments)
{
	uint64_t given = arguments[call->argument];
	struct timespec now = {0};
	clockid_t clock;
	time_t seconds;

	if (call->form == LIMIT_MILLISECONDS)
		return (int)given < 0 ? INFINITY : (int)given / 1000.0;
	if (call->form == LIMIT_NONE || !given)
		return INFINITY;
	if (pread(subject->memory, &seconds, sizeof(seconds), (off_t)given) != sizeof(seconds))
		return 0;
	if (is_absolute(call->number, arguments, &clock))
		clock_gettime(clock, &now);
	return (double)seconds - (double)now.tv_sec;
}

static void read_wait(struct subject *subject, struct thread *thread)
{
	const char *text = read_proc(subject, thread->id, "syscall");
	uint64_t arguments[ARGUMENTS];
	char *rest;
	long number = strtol(text, &rest, 10);

	if (rest == text)
		return;
	for (size_t i = 0; i < ARGUMENTS; i++)
		arguments[i] = strtoull(rest, &rest, 16);
	for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++) {
		if (call->number == number) {
			thread->limit = limit_of(subject, call, arguments);
			thread->wait = wait_of(subject, call->awaited, arguments[0]);
		}
	}
}

/* False for one that has ended. */
static bool read_thread(struct subject *subject, struct thread *thread)
{
	const char *text = read_proc(subject, thread->id, "stat"), *after = strrchr(text, ')');
	double user, system;
	char state;

	if (!after ||
	    sscanf(after, ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %lf %lf", &state, &user,
		   &system) != 3 ||
	    state == 'Z')
		return false;
	thread->of_driver = thread->id != subject->pid && strstr(text, " (cuda");
	thread->cpu = (user + system) / (double)sysconf(_SC_CLK_TCK);
	thread->waits = number_after(read_proc(subject, thread->id, "status"),
				     "\nvoluntary_ctxt_switches:");
	text = read_proc(subject, thread->id, "io");
	thread->transfers = number_after(text, "syscr:") + number_after(text, "syscw:");
	thread->bytes = number_after(text, "rchar:") + number_after(text, "wchar:");
	if (state == 'S')
		read_wait(subject, thread);
	else if (state == 'D')
		thread->wait = WAIT_OUTSIDE;
	return true;
}

static void read_process(pid_t pid, struct threads *threads)
{
	struct subject subject = {pid, .hears_outside = -1};
	struct strvec names = {0};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	subject.memory = open(path, O_RDONLY | O_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	dir_list(path, &names);
	VEC_EACH (name, &names) {
		struct thread thread = {pid};

		if (string_to_int(*name, &thread.id) && read_thread(&subject, &thread))
			VEC_PUSH(threads, thread);
	}
	if (subject.memory >= 0)
		close(subject.memory);
	strvec_release(&names);
	buf_release(&subject.text);
}

void threads_read(pid_t root, struct threads *threads)
{
	struct intvec pids = {0};

	VEC_PUSH(&pids, root);
	proctree_descendants(root, &pids);
	VEC_EACH (pid, &pids)
		read_process(*pid, threads);
	VEC_RELEASE(&pids);
}
