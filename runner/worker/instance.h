/* One process of a suite: its command, its plugin's decoder, and one stream of events out of both.
 */
#pragma once

#include "worker/exit_watch.h"
#include "worker/takeover.h"
#include "worker/target.h"

struct instance_listener {
	void (*output)(void *context, struct span bytes);
	void (*event)(void *context, const struct event *event);
	/* A fed agent's events that are not about tests, such as `want`. */
	void (*fed)(void *context, const char *type, const json_t *json);
	void *context;
};

enum {
	UNSEEDED = -1 /* a sample of what else the import could have drawn */
};

struct launch {
	struct target *target;
	struct method method;         /* all that applies, the run's own included */
	struct intvec gpus;           /* when it must not see the others */
	struct strvec env;            /* further changes */
	struct intvec tests;          /* for a framework that takes batches */
	const struct strvec *excused; /* borrowed, as in a batch; may be NULL */
	bool first_pass;
	bool may_preload; /* it need not import just as the native process does */
	bool preloads;    /* it imports the installed libraries, and only forks */
	int draw; /* of the random generators: 0 for the run's own, its order's, or UNSEEDED */
	const struct watch_rules *watch; /* borrowed; in place of its tree's. May be NULL */
	struct takeover *takeover;       /* borrowed; for a script whose suites become ours */
};
void launch_release(struct launch *launch);

struct instance {
	struct sink sink;
	struct instance_listener listener; /* may be replaced at any time */
	struct target *target;
	struct process *process;
	char *tool_dir; /* where its caches and dumps go; a fork shares its server's */
	void *decoder;
	bool decoding;
	struct batch batch;
	struct intvec tests;
	struct intvec agents; /* ids of the processes that said hello */
	struct exit_signs exit;
};

/* The instance is made before anything starts, as a plugin may emit events at once. */
NEVER_NULL struct instance *instance_new(struct target *target, struct instance_listener listener);
/* A fed process under a launcher reads `script` instead of a pipe. */
int instance_start(struct instance *instance, const struct launch *launch, struct span script,
		   struct error *err);
/* Asks `server` for the fork. Its `forked` event will carry `id`. `tool` is the fork's alone. */
int instance_fork(struct instance *instance, struct instance *server, int id,
		  const struct strvec *env, enum tool tool, struct error *err);
/* Moves its launch trace to `path`, where it outlasts the process. False if it has none. */
bool instance_keep_trace(const struct instance *instance, const char *path);
/* Once the process has ended: how the program that may have crashed did. */
int instance_crash_status(const struct instance *instance);
/* The process has ended: the plugin emits what is left. */
void instance_finish(struct instance *instance, bool stopped);
void instance_free(struct instance *instance);
/* Applies a method's switches and tool. `dir` must exist. */
int method_apply(struct host *host, struct method method, const char *dir, struct command *command,
		 struct error *err);
