/*
 * What a test framework's plugin provides. A plugin lists tests, builds commands and turns what a
 * process says into events. Timeouts, crashes, restarts and reruns are the runner's.
 */
#pragma once

#include "base/command.h"
#include "model/run.h"

/* A suite is opened once for each tree. All of this outlives it. */
struct suite_setup {
	const struct framework *framework;
	const struct command *command; /* as the user gave it, less any launcher; cwd is absolute */
	const char *scratch;           /* a private folder */
	const char *agents;            /* holds the unpacked agents, such as fence.so */
	const char *root;              /* the tree that it runs from; NULL outside a repository */
	const char *foreign_root;      /* in another tree: the change's checkout */
	const struct strvec *junit;    /* from culprit.json, for an opaque command */
	const char *rerun;             /* likewise */
	bool share_process;            /* entries of one program may run in one process */
	/* As command_run; during `open`, the rest of the run goes on meanwhile. */
	int (*run)(void *runner, const struct command *command,
		   const struct command_options *options, struct buf *output,
		   struct command_result *result, struct error *err);
	/* Likewise, only during `open`. Its daemons live until the suite is closed. */
	int (*run_set_up)(void *runner, const struct command *command, struct buf *output,
			  struct command_result *result, struct error *err);
	void *runner;
};

/* There may be a million of these, so the members are small and leave no padding. */
struct listed_test {
	char *name;    /* the framework's own id, as raw bytes */
	char *file;    /* absolute, or relative to the command's folder; may be NULL */
	char *skipped; /* set when it is known not to run: the reason */
	int line;
	int group;         /* only tests of one group may share a process; counts up from 0 */
	int slots;         /* worker slots that it takes, if over one; INT_MAX: it runs alone */
	float timeout;     /* the framework's own limit, if any; below 0 for "never" */
	float cost;        /* the framework's own estimate; higher starts first */
	float stop_grace;  /* from `stop_signal` to SIGKILL; 0: the configured grace */
	short stop_signal; /* sent at its timeout, if not SIGTERM */
	unsigned short set_up_prefix; /* bytes of its name that all tests of its set-up share */
	bool leaves_daemons : 1; /* a set-up whose servers must last until the first pass is over */
	bool reruns_alone : 1;   /* it has fixtures or locks, which `admits` guards only at first */
	bool is_opaque : 1;      /* a whole program, so there may be many failures inside */
	bool follows : 1;        /* goes to the process of the test before it */
	bool every_shard : 1; /* a fixture's set-up or clean-up: no filter or shard leaves it out */
	bool name_given_away : 1; /* to the run, which outlives the listing */
};

/* A file in which a listing may lack tests that are there. */
struct blind_spot {
	char *file; /* as reports name it; NULL stands for the tests that have none */
	char *reason;
};
struct blind_spots {
	struct blind_spot *items;
	size_t len, cap;
};
void blind_spots_release(struct blind_spots *spots);

enum repeat_until {
	UNTIL_FAILURE,
	UNTIL_PASS,
	UNTIL_NO_TIMEOUT
};

/* Each process is started up to `times` times, and the last decides. */
struct repeat {
	enum repeat_until until;
	int times;
};

struct listing {
	VEC(struct listed_test) tests; /* in the order in which the native runner would run them */
	int jobs;             /* the parallelism that the command asks for; 0: serial; -1: auto */
	int stop_after;       /* failures after which the command asks to stop; 0: never */
	bool hides_output;    /* natively, what a passing test prints is not shown */
	struct repeat repeat; /* not for a fed framework */
	/* The runner fills these in, for another tree than the change. */
	struct blind_spots blind_spots;
};

enum event_type {
	EVENT_HELLO,   /* an agent is in the process and will fence its tests */
	EVENT_START,   /* `test` */
	EVENT_END,     /* `test`, `ending` (passed, skipped, failed, timed-out, absent), `text` */
	EVENT_UNCLEAR, /* `test` ended, but only a run in a process of its own can tell how */
	EVENT_FAULT, /* the fence saw `gpu_error`; comes before the END of the test that left it */
	EVENT_ENTRY, /* a failure outside any test: `scope`, `name`, `text` */
	EVENT_FOUND, /* a test inside an opaque command: `name`, `file`, `ending`, `text`... */
	EVENT_DEADLINE, /* the running test has `seconds` left from now */
	EVENT_UNSEEN,   /* the process is alive, and may be running tests that have had no START */
	EVENT_OUTPUT,   /* `text` is output that the framework held back from the pipe */
	EVENT_NOTE,     /* `text` is worth telling the user */
	EVENT_DONE, /* the framework ended its run, and its exit status agrees with its events */
};

struct event {
	enum event_type type;
	int rank; /* 0 without a launcher */
	int test; /* position in the listing */
	enum ending ending;
	enum scope scope;
	bool forgiven; /* for END: the framework lets this failure pass, as after a retry */
	bool in_child; /* for END: not the process's status counts, but `wait_status` */
	bool by_step; /* for END: a step of its script failed, or with `excused`, was passed over */
	bool left_steps_out; /* for END: it failed before its last step */
	bool distrusts;      /* for NOTE: tests were left out, so the run cannot be green */
	int wait_status;
	int gpu_error;
	double seconds;   /* for END and FOUND, the duration if the framework measured it */
	double limit;     /* for END, the framework's own, if it timed the test out; 0 if unknown */
	const char *name; /* for ENTRY, the same in every process and tree where it happens again */
	const char *file;
	/* For ENTRY, optional: tests that are still to run. It lapses if one of them then crashes.
	 */
	const struct intvec *suspects;
	struct span text;
	struct span output; /* for FOUND, what the test printed, if its report keeps that */
};

struct sink {
	void (*emit)(struct sink *sink, const struct event *event);
	/* Asks for `readable` to be called for the descriptor, or no longer. The plugin closes it.
	 */
	void (*watch)(struct sink *sink, int fd, bool wanted);
};

/* The tests of one process. It outlives the process. */
struct batch {
	const int *tests; /* positions in the listing; none for a fed framework */
	size_t count;
	bool first_pass;     /* otherwise a rerun, which must leave the user's result files alone */
	bool launched;       /* under mpirun or torchrun: each rank sends its own messages */
	const char *scratch; /* a private folder */
	/* Tests inside it that failed, and must not fail it this time. Mostly NULL. */
	const struct strvec *excused;
};

/* What an agent sent; see docs/contributing/agents.md. */
struct message {
	int pid;
	struct span bytes;
};

/* How a listed test fared in the first pass. */
struct first_result {
	enum ending ending; /* ENDING_UNFINISHED when it was not run */
	double duration;
	const char *text; /* the cause, or why it was skipped; may be NULL */
	const char *name; /* only for a script's answer */
};

struct conclusion {
	struct buf output; /* what the user should see */
	/* With an error: the name of the check that the native runner would have failed on. */
	const char *failed_check;
};

struct suite_totals {
	size_t passed, failed, skipped;
	size_t uncollected; /* of the failures */
	double seconds;
};

/*
 * How the native runner ends. In the lines, {passed}, {failed}, {skipped}, {total}, {percent} and
 * {seconds} are filled in, and a part in <> is left out if a count in it is zero.
 */
struct summary_form {
	const char *passed, *failed; /* `failed` may be NULL if it is the same */
	bool on_stderr;
	int failure_status;    /* if not 1 */
	int collection_status; /* if not that */
};

struct framework {
	const char *name;
	struct summary_form summary;
	/*
	 * A fed framework's agent lists the tests from inside a process and is then given them one
	 * by one; `open` leaves the listing empty, and the agent sends the events itself.
	 */
	bool fed;
	const char *seed;  /* the variable from which culprit seeds its tests, if it does */
	bool in_own_main;  /* its tests run in a program whose main the project may have written */
	bool sorts_output; /* of what is printed, only what comes back as EVENT_OUTPUT counts */
	/* From the words and the files that they name; runs nothing. NULL for a described runner.
	 */
	bool (*recognises)(const struct command *command);

	/*
	 * Starts programs only through the setup. Refuses a flag that cannot be honoured with
	 * ERR_USAGE. ERR_SYSTEM means that the suite died before it could list its tests; `output`
	 * then holds what it printed.
	 */
	int (*open)(void **suite, const struct suite_setup *setup, struct listing *listing,
		    struct buf *output, struct error *err);
	void (*close)(void *suite);

	/*
	 * `command` comes as a copy of the setup's, with the attempt's environment; the plugin
	 * edits it. If it empties argv, nothing is started and its events so far are all there is.
	 */
	int (*start)(void **process, void *suite, const struct batch *batch,
		     struct command *command, struct sink *sink, struct error *err);
	/* Output and messages come in the order in which they were written. Each may be NULL. */
	void (*output)(void *process, struct span bytes);
	void (*message)(void *process, const struct message *message);
	void (*readable)(void *process, int fd);
	/* Optional, before `finish`: the status of a child whose crash is the one to look into. */
	int (*crash_status)(void *process, int wait_status);
	/* The process is gone; `stopped` if we ended it. Emits what is left and frees `process`. */
	void (*finish)(void *process, int wait_status, bool stopped);

	/* Optional, for the first pass: whether dependencies, locks and resources let it start now.
	 */
	bool (*admits)(void *suite, int test);
	/* Optional: the test has its first result, or (ENDING_UNFINISHED) is left out of this run.
	 */
	void (*settled)(void *suite, int test, enum ending ending);
	/*
	 * Optional; called in a child process. Writes the result and coverage files that the
	 * command asked for, from one result for each listed test. Fails where the native runner
	 * would have.
	 */
	int (*conclude)(void *suite, const struct first_result *results,
			struct conclusion *conclusion, struct error *err);
	/*
	 * Optional. Edits a copy of the setup's command into one that runs just these tests with no
	 * help from culprit, for a debugger or for pasting into a shell.
	 */
	void (*plain_command)(void *suite, const struct listing *listing,
			      const struct intvec *tests, struct command *command);
	/*
	 * Optional, and for reports in place of that: the command that a person would type. `part`
	 * is NULL, or names a test inside the last of them.
	 */
	void (*own_command)(void *suite, const struct listing *listing, const struct intvec *tests,
			    const char *part, struct command *command);
};

/* Takes over the test's strings. Neighbours in one file share its name. */
void listing_add(struct listing *listing, struct listed_test test);
void listing_release(struct listing *listing);
