#include "base/proctree.h"

#include "base/files.h"

#include <ctype.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PROC_FILE_LIMIT = 1 << 20
};

static void read_proc_file(char *path, struct buf *out)
{
	buf_truncate(out, 0);
	file_read(path, PROC_FILE_LIMIT, out, NULL);
	free(path);
}

bool process_status_read(pid_t pid, struct process_status *status)
{
	struct buf stat = {0};
	const char *after_name;
	bool found;

	read_proc_file(xasprintf("/proc/%d/stat", pid), &stat);
	after_name = strrchr(buf_string(&stat), ')');
	found = after_name && sscanf(after_name,
				     ") %*s %d %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s "
				     "%*s %*s %*s %*s %lf",
				     &status->parent, &status->group, &status->started) == 3;
	if (found)
		status->started /= (double)sysconf(_SC_CLK_TCK);
	buf_release(&stat);
	return found;
}

pid_t process_of_thread(pid_t thread)
{
	struct buf status = {0};
	const char *line;
	pid_t process;

	read_proc_file(xasprintf("/proc/%d/status", thread), &status);
	line = strstr(buf_string(&status), "\nTgid:");
	process = line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : 0;
	buf_release(&status);
	return process > 0 ? process : thread;
}

static bool process_catches(pid_t pid, int number)
{
	struct buf status = {0};
	const char *line;
	bool catches;

	read_proc_file(xasprintf("/proc/%d/status", pid), &status);
	line = strstr(buf_string(&status), "\nSigCgt:");
	catches = line && strtoull(line + strlen("\nSigCgt:"), NULL, 16) >> (number - 1) & 1;
	buf_release(&status);
	return catches;
}

bool process_ask(pid_t pid, int number)
{
	return pid > 1 && process_catches(pid, number) &&
	       syscall(SYS_tgkill, pid, pid, number) == 0 && kill(pid, SIGCONT) == 0;
}

void process_words(pid_t pid, struct strvec *words)
{
	struct buf text = {0};
	struct span rest, word;

	read_proc_file(xasprintf("/proc/%d/cmdline", pid), &text);
	for (rest = buf_span(&text); span_split(&rest, '\0', &word);)
		strvec_push_owned(words, span_dup(word));
	buf_release(&text);
}

static void children_from_lists(pid_t parent, struct intvec *pids)
{
	char *tasks = xasprintf("/proc/%d/task", parent);
	struct strvec threads = {0};
	struct buf list = {0};

	dir_list(tasks, &threads);
	VEC_EACH (thread, &threads) {
		struct span rest, word;

		read_proc_file(xasprintf("%s/%s/children", tasks, *thread), &list);
		for (rest = buf_span(&list); span_split(&rest, ' ', &word);)
			if (word.len && isdigit((unsigned char)word.data[0]))
				VEC_PUSH(pids, (int)strtol(word.data, NULL, 10));
	}
	buf_release(&list);
	strvec_release(&threads);
	free(tasks);
}

static void children_from_scan(pid_t parent, struct intvec *pids)
{
	struct strvec names = {0};
	struct process_status status;
	int pid;

	dir_list("/proc", &names);
	VEC_EACH (name, &names)
		if (string_to_int(*name, &pid) && process_status_read(pid, &status) &&
		    status.parent == parent)
			VEC_PUSH(pids, pid);
	strvec_release(&names);
}

void proctree_children(pid_t parent, struct intvec *pids)
{
	/* The kernel's lists of children are an option that it may be built without. */
	if (file_exists("/proc/thread-self/children"))
		children_from_lists(parent, pids);
	else
		children_from_scan(parent, pids);
}

void proctree_descendants(pid_t root, struct intvec *pids)
{
	size_t next = pids->len;

	proctree_children(root, pids);
	while (next < pids->len)
		proctree_children(pids->items[next++], pids);
}

void proctree_signal(pid_t root, int number)
{
	struct intvec pids = {0};

	if (root <= 1)
		return;
	VEC_PUSH(&pids, root);
	proctree_descendants(root, &pids);
	kill(-root, number);
	VEC_EACH (pid, &pids)
		kill(*pid, number);
	VEC_RELEASE(&pids);
}

void wait_status_describe(struct buf *out, int wait_status)
{
	static const char *const names[] = {
		[SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGQUIT] = "SIGQUIT",
		[SIGILL] = "SIGILL",   [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT",
		[SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",   [SIGKILL] = "SIGKILL",
		[SIGSEGV] = "SIGSEGV", [SIGPIPE] = "SIGPIPE", [SIGALRM] = "SIGALRM",
		[SIGTERM] = "SIGTERM", [SIGXCPU] = "SIGXCPU", [SIGXFSZ] = "SIGXFSZ",
	};
	size_t number = (size_t)WTERMSIG(wait_status);

	if (!WIFSIGNALED(wait_status))
		buf_printf(out, "exit status %d", WEXITSTATUS(wait_status));
	else if (number < COUNT_OF(names) && names[number])
		buf_printf(out, "signal %zu (%s)", number, names[number]);
	else
		buf_printf(out, "signal %zu", number);
}
