/* The parts of the CTest plugin. CTest only lists the entries; the plugin runs them itself. */
#pragma once

#include "frameworks/native/native.h"

#include "base/shape.h"
#include "base/strmap.h"

#include <sys/types.h>
#include <time.h>

/* options.c and preset.c */
enum {
	CTEST_JOBS_UNSET = -1
};

struct ctest_options {
	struct strvec selecting; /* ctest, and the flags that say what to list */
	struct strvec passed_on; /* -- and the words for every test */
	struct strvec env;       /* changes that every test gets */
	struct strvec dashboard; /* -T Test and the flags that go with it */
	bool tests_for_dashboard;
	bool selects; /* some flag leaves entries out */
	bool share_process;
	struct repeat repeat;
	int test_load;
	int kept_of_pass, kept_of_failure; /* bytes of output in the XML files */
	char *preset, *presets_file, *build_dir, *junit, *resource_file;
	int jobs; /* 0: as many as help */
	bool stop_on_failure;
	double timeout;
	struct {
		struct strvec pre_test, post_test, env;
	} custom;
};

int ctest_options_read(struct ctest_options *options, const struct suite_setup *setup,
		       struct error *err);
/* `mode` is as in --repeat MODE:TIMES. */
int ctest_repeat_read(struct ctest_options *options, struct span mode, int times,
		      struct error *err);
/* Fills in what the command line left open. */
int ctest_preset_read(struct ctest_options *options, const struct suite_setup *setup,
		      struct error *err);
/* Runs ctest with the selecting flags and then `more`, a NULL-ended list. */
int ctest_ask(const struct ctest_options *options, const struct suite_setup *setup,
	      const char *const *more, struct buf *output, struct error *err);
/* Such as "3.25.1"; empty if CTest does not say. */
char *ctest_version(const struct ctest_options *options, const struct suite_setup *setup);
void ctest_options_release(struct ctest_options *options);

/* How a wrapper starts its one program. Zeroed: there is no wrapper. */
struct ctest_wrapped {
	char *path;
	struct command program; /* its `env` holds only the wrapper's changes */
	int failure_status;     /* the wrapper's wait status when the program fails */
};

/* A framework's program behind one entry, or GoogleTest's behind many that are one case each. */
struct ctest_program {
	const struct framework *framework;
	struct ctest_wrapped wrapped;
	struct command command;
	struct suite_setup setup;
	void *suite; /* the framework's; NULL when it could not be listed */
	struct listing listing;
	struct intvec outer; /* by its own position: ours, or -1 */
	char *key;
	int group;
	struct {
		int passes;
		double seconds, quickest;
	} alone; /* its entries that passed in a process of their own */
};

struct ctest_extent {
	off_t offset;
	size_t len;
};

struct ctest_entry {
	const char *name;
	int number;         /* CTest's own, from 1 */
	struct strvec argv; /* empty when the program is missing */
	json_t *properties; /* by name */
	const char *file;
	int line;
	struct intvec depends;

	struct ctest_program *program; /* NULL for an entry that is run as it stands */
	bool whole;                    /* each case of the program is a listed test */
	int first, count;              /* its positions in the listing */

	/* The first pass. */
	int unsettled, running;
	bool failed, counted;
	char *not_run;                   /* why, in CTest's words */
	time_t started;                  /* 0: never */
	int started_with;                /* the position of the first test that it ran */
	int wait_status;                 /* of its last process that failed */
	VEC(struct ctest_extent) output; /* in the spool */
	size_t printed;
};

struct ctest_position {
	int entry;
	int inner; /* in the program's listing */
	bool settled;
};

struct ctest_resource {
	char *type, *id;
	int slots, used;
};

struct ctest_suite {
	const struct suite_setup *setup;
	struct ctest_options options;
	json_t *document;
	VEC(struct ctest_entry) entries;
	VEC(struct ctest_position) positions;
	VEC(struct ctest_program *) programs;
	struct intvec fixture_steps; /* the entries that set up or clean up */
	struct strvec held_locks;
	bool has_resources;
	VEC(struct ctest_resource) resources;
	bool zero_timeout_is_none;
	int highest_number;
	int busy; /* processors that the running entries take */
	time_t started;
	int spool; /* a descriptor, or -1 */
	off_t spooled;
	int singles_left; /* entries of one case that have yet to be counted */
};

/* custom.c */
bool ctest_has_custom_file(const char *folder);
int ctest_custom_read(struct ctest_options *options, const struct suite_setup *setup,
		      struct buf *output, struct error *err);
int ctest_run_pre_test(const struct ctest_suite *suite, struct buf *output, struct error *err);
/* Blocks. Runs them once, and only after the pre-test commands have succeeded. */
int ctest_run_post_test(const struct ctest_suite *suite, struct buf *output, struct error *err);

/* names.c: the entry's name, less what differs from build to build. */
char *ctest_stable_name(const struct ctest_entry *entry);

/* entries.c */
int ctest_entries_read(struct ctest_suite *suite, struct buf *output, struct error *err);
/* Asks CTest again for a program that an earlier test may have built. */
void ctest_entry_find_program(struct ctest_suite *suite, struct ctest_entry *entry);
json_t *ctest_property(const struct ctest_entry *entry, const char *name);
bool ctest_lists_overlap(const json_t *first, const json_t *second);
int ctest_processors(const struct ctest_entry *entry);
double ctest_timeout(const struct ctest_suite *suite, const struct ctest_entry *entry);
/* Gives the command the entry's words, folder and variables. False for a bad modification. */
bool ctest_entry_command(const struct ctest_suite *suite, const struct ctest_entry *entry,
			 struct command *command);

/* programs.c: makes the listing, with the cases of the frameworks' programs. */
int ctest_listing_make(struct ctest_suite *suite, struct listing *listing, struct error *err);
/* The value of the entry's last --gtest_FLAG=, or NULL. */
const char *ctest_gtest_flag(const struct ctest_entry *entry, const char *prefix);
void ctest_program_free(struct ctest_program *program);

/* scripts.c */
bool ctest_shell_only_wraps(const char *text);
bool ctest_cmake_only_wraps(const char *text);

/* wrappers.c */
/* The framework of a compiled program whose cases can be followed inside an entry, or NULL. */
const struct framework *ctest_framework_of(const char *path);
/* Whether the command is worth a trial, and harmless in one. */
bool ctest_may_only_wrap(const struct command *command);
/* For a shell or cmake, whether its script only wraps. The script is added to `text`. */
bool ctest_helper_only_wraps(char *const *words, const char *cwd, struct buf *text);
/* Whether it is a GoogleTest program behind tools such as valgrind, and so gets added words. */
bool ctest_tool_passes_words_on(const struct command *command);

/* wrapped.c */
/* Gives whether the wrapper starts one program and ends as that does. */
bool ctest_unwrap(const struct ctest_suite *suite, const struct ctest_entry *entry,
		  const struct command *wrapper, struct ctest_wrapped *wrapped);
/* Turns the wrapper's command into its program's. */
void ctest_wrapped_command(const struct ctest_wrapped *wrapped, struct command *command);
/* Makes the wrapper's program start as `program`, which its framework has edited. */
int ctest_wrapped_orders(const struct ctest_wrapped *wrapped, const struct suite_setup *setup,
			 const char *scratch, const struct command *program,
			 struct command *wrapper, struct error *err);
/* What the wrapper itself printed, for when its program never spoke. */
void ctest_wrapper_show_log(const char *scratch, struct sink *sink);
void ctest_wrapped_release(struct ctest_wrapped *wrapped);

/* resources.c */
struct ctest_claim {
	int group, resource, slots;
	const char *type;
};
struct ctest_claims {
	struct ctest_claim *items;
	size_t len, cap;
};

int ctest_resources_read(struct ctest_suite *suite, const char *path, struct error *err);
/* Chooses devices from what is free, or with `of_all` from the whole file. Takes nothing. */
bool ctest_resources_fit(const struct ctest_suite *suite, const struct ctest_entry *entry,
			 bool of_all, struct ctest_claims *claims);
/* `sign` is 1 to take them and -1 to give them back. */
void ctest_resources_use(struct ctest_suite *suite, const struct ctest_claims *claims, int sign);
void ctest_resources_export(const struct ctest_suite *suite, const struct ctest_entry *entry,
			    const struct ctest_claims *claims, struct strvec *env);
void ctest_resources_release(struct ctest_suite *suite);

/* verdict.c: CTest's rules, applied to one process's output and status. */
struct ctest_watch {
	const struct ctest_entry *entry;
	struct buf window; /* the end of the output */
	bool cut;          /* the start is gone */
	bool pass_found, deadline_set, unsearchable;
	const char *fail_found, *skip_found;
};

/* Gives the new time limit when this output sets one, and otherwise 0. */
double ctest_watch_output(struct ctest_watch *watch, struct span bytes);
/* For a process that exited. `reason` gets the text of its END. */
enum ending ctest_watch_verdict(struct ctest_watch *watch, int exit_status, struct buf *reason);
void ctest_watch_release(struct ctest_watch *watch);

/* fixtures.c */
/* The set-up that failed in the first pass and keeps this entry from running, or NULL. */
const struct ctest_entry *ctest_failed_set_up(const struct ctest_suite *suite,
					      const struct ctest_entry *entry);
/* The entries to run before and after this one when it runs by itself. */
void ctest_fixture_steps(const struct ctest_suite *suite, const struct ctest_entry *entry,
			 struct intvec *set_ups, struct intvec *clean_ups);
/*
 * Makes `command` run the set-ups first, each from `base`. With `report`, a message "set-up STATUS"
 * follows each.
 */
void ctest_prepend_set_ups(const struct ctest_suite *suite, const struct intvec *set_ups,
			   const struct command *base, bool report, struct command *command);
/* Blocks. */
void ctest_run_clean_ups(const struct ctest_suite *suite, const struct intvec *clean_ups,
			 const struct command *base);

/* cases.c: the GoogleTest cases that turn up inside an entry that is run as it stands. */
struct ctest_cases;
struct ctest_cases *ctest_cases_watch(const struct ctest_entry *entry, const struct batch *batch,
				      struct command *command, const char *agents,
				      struct sink *sink);
void ctest_cases_message(struct ctest_cases *cases, const struct message *message);
void ctest_cases_readable(struct ctest_cases *cases);
/* Emits them, unless the entry's ending is UNFINISHED or contradicts them. Frees `cases`. */
void ctest_cases_finish(struct ctest_cases *cases, int test, enum ending entry_ending);

/* single.c */
struct ctest_single {
	enum ending ending;
	struct buf text;
	bool reported, done;
};

/* False for an event of the GoogleTest plugin that is to be passed on. */
bool ctest_single_absorbs(struct ctest_single *single, const struct event *event);
/* The process is gone. Emits the entry's result, and releases `single`. */
void ctest_single_finish(struct ctest_single *single, int test, struct sink *sink);
/* After the first pass's last such entry, tells `sink` (optional) what sharing would save. */
void ctest_single_count(struct ctest_suite *suite, struct ctest_entry *entry, bool passed,
			double seconds, struct sink *sink);

/* process.c */
int ctest_start(void **out, void *data, const struct batch *batch, struct command *command,
		struct sink *sink, struct error *err);
void ctest_output(void *data, struct span bytes);
void ctest_message(void *data, const struct message *message);
void ctest_readable(void *data, int fd);
void ctest_finish(void *data, int wait_status, bool stopped);

/* output.c */
void ctest_output_keep(struct ctest_suite *suite, struct ctest_entry *entry, struct span bytes);
void ctest_output_read(const struct ctest_suite *suite, const struct ctest_entry *entry,
		       struct buf *out);
/* To what CTest puts in its XML files. */
void ctest_output_shorten(const struct ctest_options *options, bool passed, struct buf *output);

/* records.c. `tag` is the dashboard's, or NULL. */
int ctest_write_records(const struct ctest_suite *suite, const struct first_result *results,
			const char *tag, struct error *err);
void ctest_put_date(struct buf *out, time_t when);

/* dashboard.c: gives the tag that CTest chose. */
int ctest_write_dashboard(const struct ctest_suite *suite, const struct first_result *results,
			  struct buf *tag, struct error *err);

/* results.c */
/* The worst of an entry's tests, with the time of them all. */
struct first_result ctest_entry_result(const struct ctest_entry *entry,
				       const struct first_result *results);
int ctest_conclude(void *data, const struct first_result *results, struct conclusion *conclusion,
		   struct error *err);
