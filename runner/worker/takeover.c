#include "worker/takeover.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/proctree.h"
#include "base/secrets.h"
#include "base/text.h"
#include "frameworks/frameworks.h"
#include "frameworks/native/native.h"
#include "frameworks/python.h"
#include "frameworks/summary.h"
#include "worker/script_notes.h"
#include "worker/script_reads.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
	LONGEST_INTRODUCTION = 64 << 20,
	WOULD_HAVE_DIED = 0x80 /* in the status that a driver gets */
};

/* A program that has connected, and is held before its main. */
struct caller {
	struct takeover *takeover;
	int fd;
	struct buf received;
	struct introduction program;
	const struct suite_spec *suite; /* once it is known to be one */
};

struct takeover {
	struct host *host;
	struct started_suites *suites;
	const struct suite_spec *script;
	int order;
	int fd;
	char *name; /* of the socket, and of the folder of notes */
	struct script_notes notes;
	struct strvec added; /* to the script's environment */
	VEC(struct caller *) callers;
	struct intvec
		drivers; /* the process of each Python program; its tag is its place, from 1 */
};

static void hang_up(struct caller *caller)
{
	struct takeover *takeover = caller->takeover;

	for (size_t at = 0; at < takeover->callers.len; at++)
		if (takeover->callers.items[at] == caller)
			takeover->callers.items[at] =
				takeover->callers.items[--takeover->callers.len];
	loop_unwatch(&takeover->host->loop, caller->fd);
	/* A keeper that was forked meanwhile may still hold the descriptor. */
	shutdown(caller->fd, SHUT_RDWR);
	close(caller->fd);
	buf_release(&caller->received);
	introduction_release(&caller->program);
	free(caller);
}

static void lose(struct caller *caller)
{
	if (caller->suite)
		host_post(caller->takeover->host,
			  (struct news){NEWS_SUITE_ABANDONED, .suite = caller->suite});
	hang_up(caller);
}

/* 0 if it is none. A process id may be used again, and a program may replace itself. */
static int tag_of_driver(const struct takeover *takeover, pid_t pid)
{
	size_t tag = takeover->drivers.len;

	while (tag && takeover->drivers.items[tag - 1] != pid)
		tag--;
	return (int)tag;
}

static void take_field(struct caller *caller, char tag, const char *text)
{
	struct introduction *program = &caller->program;
	int pid;

	if (tag == 'a' || tag == 'e')
		strvec_push(tag == 'a' ? &program->command.argv : &program->command.env, text);
	else if (tag == 'w' || tag == 'v')
		strvec_push(tag == 'w' ? &program->words : &program->variables, text);
	else if (tag == 'f' || tag == 'o')
		string_replace(tag == 'f' ? &program->framework : &program->obstacle,
			       xstrdup(text));
	else if (tag == 'd')
		string_replace(&program->command.cwd, xstrdup(text));
	else if (tag == 'p' && string_to_int(text, &pid))
		program->driver = tag_of_driver(caller->takeover, pid);
}

/* Takes in the fields that are whole. True after the last. */
static bool read_fields(struct caller *caller)
{
	const char *field = caller->received.data, *end = field + caller->received.len, *stop;
	bool last = false;

	for (; !last && (stop = memchr(field, '\0', (size_t)(end - field))); field = stop + 1) {
		take_field(caller, *field, field + 1);
		last = *field == '.';
	}
	buf_consume(&caller->received, (size_t)(field - caller->received.data));
	return last;
}

/* A process that multiprocessing has spawned is part of its parent's program. */
static int tag_new_driver(struct takeover *takeover, const struct introduction *program)
{
	struct process_status status;

	VEC_EACH (word, &program->command.argv)
		if (string_starts(*word, "from multiprocessing.") &&
		    process_status_read(program->pid, &status))
			return tag_of_driver(takeover, status.parent);
	VEC_PUSH(&takeover->drivers, program->pid);
	return (int)takeover->drivers.len;
}

/* Has a Python program load the agent, which asks again if it calls a framework. */
static void follow_inside(struct caller *caller)
{
	struct command *command = &caller->program.command;
	struct buf reply = {0};

	python_load_driver_agent(caller->takeover->host->scratch.agents, &command->env);
	buf_printf(&reply, "%c%c%d %s", 0, 0, tag_new_driver(caller->takeover, &caller->program),
		   env_get(&command->env, "PYTHONPATH"));
	fd_write_all(caller->fd, buf_span(&reply));
	buf_release(&reply);
}

/* Lets later starts of the same program skip the question, if their other words cannot matter. */
static void let_pass(struct caller *caller)
{
	int words = framework_deciding_words(&caller->takeover->script->common->runners,
					     &caller->program.command);

	if (words)
		send(caller->fd, (char[]){(char)words, '-'}, 2, MSG_NOSIGNAL);
}

/* As early as can be, since the script's own output is stored too. */
static void learn_secrets(const struct takeover *takeover, const struct introduction *program)
{
	struct strvec changes = {0};

	env_difference(&takeover->script->command.env, &program->command.env, &changes);
	secrets_learn(&changes);
	secrets_learn(&program->variables);
	strvec_release(&changes);
}

static void consider(struct caller *caller)
{
	struct takeover *takeover = caller->takeover;
	const struct command *command = &caller->program.command;
	struct started_suite *suite = NULL;

	learn_secrets(takeover, &caller->program);
	if (command->argv.len && command->cwd)
		suite = started_suites_add(takeover->suites, takeover->host, takeover->script,
					   &takeover->added, &caller->program);
	if (!suite) {
		bool is_other = command->argv.len && command->cwd && !caller->program.is_framework;

		if (is_other && python_may_drive(command))
			follow_inside(caller);
		else if (is_other && !caller->program.framework)
			let_pass(caller);
		hang_up(caller);
		return;
	}
	script_reads_mark_suite(takeover->notes.uses, &suite->spec, caller->program.pid);
	/* It calls the framework inside itself, or has replaced itself with it. */
	suite->spec.lineage.has_interpreter |= tag_of_driver(takeover, caller->program.pid) > 0;
	caller->suite = &suite->spec;
	host_post(takeover->host,
		  (struct news){NEWS_SUITE_FOUND, takeover->order, .suite = caller->suite});
}

static void on_caller(void *context, int fd)
{
	struct caller *caller = context;
	char chunk[65536];
	ssize_t got = read(fd, chunk, sizeof(chunk));

	if (got < 0 && errno == EAGAIN)
		return;
	if (got <= 0 || caller->suite || caller->received.len > LONGEST_INTRODUCTION) {
		lose(caller);
		return;
	}
	buf_append(&caller->received, chunk, (size_t)got);
	if (read_fields(caller))
		consider(caller);
}

/* Anyone can connect to a socket that has no file, and we run what a caller names. */
static void on_connection(void *context, int fd)
{
	struct takeover *takeover = context;
	int accepted = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred peer;
	struct caller *caller;

	script_notes_read(&takeover->notes);
	if (accepted < 0)
		return;
	if (getsockopt(accepted, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) != 0 ||
	    peer.uid != geteuid()) {
		close(accepted);
		return;
	}
	caller = xcalloc(1, sizeof(*caller));
	*caller = (struct caller){takeover, accepted, .program.pid = peer.pid};
	VEC_PUSH(&takeover->callers, caller);
	loop_watch(&takeover->host->loop, (struct watcher){accepted, on_caller, caller});
}

int takeover_open(struct takeover **out, struct host *host, struct started_suites *suites,
		  const struct order *order, struct error *err)
{
	struct takeover *takeover = *out = xcalloc(1, sizeof(*takeover));
	struct sockaddr_un address = {AF_UNIX};
	socklen_t len;

	*takeover =
		(struct takeover){host,
				  suites,
				  order->suite,
				  order->id,
				  socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
				  xasprintf("culprit-%016" PRIx64, random_bits())};
	takeover->notes = (struct script_notes){path_join(host->scratch.agents, takeover->name), -1,
						.uses = xcalloc(1, sizeof(struct buf)),
						.told = &order->suite->command.env};
	VEC_PUSH(&suites->reads, takeover->notes.uses);
	len = (socklen_t)(stpcpy(address.sun_path + 1, takeover->name) - (char *)&address);
	if (takeover->fd < 0 || bind(takeover->fd, (struct sockaddr *)&address, len) != 0 ||
	    listen(takeover->fd, SOMAXCONN) != 0)
		return error_errno(err, "cannot listen for the suites of %s",
				   order->suite->config->name);
	loop_watch(&host->loop, (struct watcher){takeover->fd, on_connection, takeover});
	return script_notes_open(&takeover->notes, err);
}

void takeover_prepare(struct takeover *takeover, struct command *command)
{
	fence_load_from(command, takeover->host->scratch.agents, "takeover.so");
	env_set(&command->env, "CULPRIT_TAKEOVER", takeover->name);
	env_difference(&takeover->script->command.env, &command->env, &takeover->added);
}

void takeover_catch_up(struct takeover *takeover)
{
	if (takeover)
		script_notes_read(&takeover->notes);
}

bool takeover_is_awaited(const struct takeover *takeover)
{
	VEC_EACH (caller, &takeover->callers)
		if ((*caller)->suite)
			return true;
	return false;
}

static int status_of(const struct order *order)
{
	int status = summary_failure_status(&order->suite->framework->summary, &order->totals);

	for (size_t at = 0; python_is_call(&order->suite->command) && at < order->totals.failed;
	     at++)
		if (order->results[at].ending == ENDING_CRASHED ||
		    order->results[at].ending == ENDING_TIMED_OUT)
			status |= WOULD_HAVE_DIED;
	return order->answer == ANSWER_PASSED ? 0 : status;
}

/* A script that pipes or saves a suite's output may search it, as for a report of a leak. */
static void leave_output(const struct caller *caller, struct span output, struct buf *printed)
{
	char *link = xasprintf("/proc/%d/fd/1", (int)caller->program.pid),
	     *stream = realpath(link, NULL);
	char *path =
		xasprintf("%s/output.%d", caller->takeover->notes.folder, (int)caller->program.pid);
	struct error err;

	if (output.len && !(stream && path_below(stream, caller->takeover->host->scratch.path) &&
			    string_ends(stream, "/channel"))) {
		buf_add(printed, output);
		if (file_write(path, output, &err))
			host_post_breakdown(caller->takeover->host, &err);
	}
	free(stream);
	free(link);
	free(path);
}

void takeover_answer(struct takeover *takeover, const struct order *order, struct span output,
		     struct buf *printed)
{
	struct caller *caller = NULL;
	struct buf reply = {0};

	VEC_EACH (each, &takeover->callers)
		if ((*each)->suite == order->suite)
			caller = *each;
	if (!caller)
		return;
	if (order->answer != ANSWER_RUN_AS_IT_IS) {
		const struct summary_form *form = &order->suite->framework->summary;

		leave_output(caller, output, printed);
		buf_putc(&reply, (char)status_of(order));
		buf_putc(&reply, form->on_stderr ? STDERR_FILENO : STDOUT_FILENO);
		summary_write(&reply, form, &order->totals);
		buf_add(printed, span_from(buf_span(&reply), 2));
		fd_write_all(caller->fd, buf_span(&reply));
	}
	buf_release(&reply);
	hang_up(caller);
}

void takeover_close(struct takeover *takeover)
{
	char *elsewhere;

	if (!takeover)
		return;
	for (size_t left = takeover->callers.len; left > 0; left--)
		lose(takeover->callers.items[left - 1]);
	script_notes_read(&takeover->notes);
	elsewhere = script_reads_find_remote(takeover->notes.uses, &takeover->script->command);
	if (elsewhere)
		host_post_note(takeover->host, NOTE_WARNING,
			       xasprintf("%s runs %s, where culprit cannot follow: tests in there "
					 "have no results "
					 "of their own unless culprit runs there too",
					 takeover->script->config->name, elsewhere));
	if (takeover->fd >= 0) {
		loop_unwatch(&takeover->host->loop, takeover->fd);
		close(takeover->fd);
	}
	VEC_RELEASE(&takeover->callers);
	VEC_RELEASE(&takeover->drivers);
	strvec_release(&takeover->added);
	free(elsewhere);
	free(takeover->name);
	script_notes_close(&takeover->notes);
	free(takeover);
}
