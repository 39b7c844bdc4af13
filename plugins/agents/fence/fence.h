/*
 * fence.so is preloaded into every process of a native suite, wrappers included. CULPRIT_FENCE says
 * what to look for:
 *
 *   exit         nothing: check the GPU context when the program exits
 *   gtest:PORT   also GoogleTest's connection to that port on loopback
 *   report:PATH  also Catch2's or doctest's XML report to that file. With CULPRIT_FENCE_LINES it is
 *                a report in lines, and the variable's two lines are the texts by which one ends a
 *                test, and by which one fails it
 *
 * CULPRIT_FENCE_PROGRAM is set when the whole program is one test, and CULPRIT_FENCE_RUNNER when
 * the command is a runner that starts the test programs. CULPRIT_CRASH_DIR is where the stack of a
 * crash goes. A shell whose child fails makes "step" in the folder CULPRIT_FENCE_MARKS; with
 * CULPRIT_FENCE_NEARBY, only when it passes that failure over (excused.c).
 *
 * The process in which that turns up takes charge. It sends what the framework writes through the
 * channel instead, as "RANK BYTES", and checks the GPU context at the end of each test.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

/* fence.c */
extern char **fence_arguments;
void fence_take_charge(void);
/* False in a forked child, whose copy of the framework must not be heard. */
bool fence_in_charge(void);
/* For such a child, at the end of the test that made it: it must not run the later tests too. */
void fence_end_child(bool passed);
void fence_relay(const char *bytes, size_t len);
/*
 * Relays what ends a test or a set-up. After a GPU fault, reports that first and then exits; with a
 * `notice`, the plugin is told as well, by those words and the error's number.
 */
void fence_relay_checked(const char *bytes, size_t len, const char *notice);
/* Waits for the GPUs, and gives a sticky error or 0. Never starts CUDA or HIP. */
int fence_check(void);
/* Changes whenever a library is loaded. */
unsigned long long libraries_loaded(void);

/* cuda.c and hip.c */
bool cuda_loaded(void);
int cuda_check(void);
bool hip_started(void);
int hip_check(void);

/* at_exit.c */
void at_exit_init(void);
/* Tells the plugin when a destructor or an exit handler ends the program with a failure. */
void at_exit_sees_status(int status);

/* lineage.c */
bool lineage_is_the_command(void);
int lineage_parent(int pid);
/* Gives the parent too; `is_keeper` tells whether `pid` is the runner's own process. */
int lineage_describe(int pid, bool *is_keeper);
/* Any other parent is a test, which may have started this process in order to see it fail. */
bool lineage_started_by_wrappers(void);
/* `names` has a space before and after each. */
bool lineage_is_among(const char *names);

/* gtest.c and report.c. The hooks return true when they have dealt with the call. */
struct sockaddr;
void gtest_init(const char *port);
bool gtest_connects(int fd, const struct sockaddr *address);
bool gtest_writes(int fd, const char *bytes, size_t len);
void gtest_prints(const char *format);
void report_init(const char *path);
bool report_writes(int fd, const char *bytes, size_t len);

/* callers.c: gtest_writes for a failed check, with the calls that led to it. */
bool callers_write(int fd, const char *bytes, size_t len);

/* excused.c. `launches`: this is a shell or the like. */
void excused_init(bool launches);
void excused_before_child(void);
/* This process has said that it failed, so nobody need say so for it. */
void excused_step_failed(void);
/* May clear the child's status. */
void excused_reaped(int pid, int *status);

/* script.c */
struct command_line {
	char name[NAME_MAX + 1]; /* of the program */
	char words[400];         /* with a space before each */
};
void command_line_fill(struct command_line *command, char *const argv[]);
char *const *command_past_passers(char *const argv[]);
/* What a shell's script makes of a failure of that command. All false if `shell` is none. */
struct script_fate {
	bool ignored;  /* it discards the status */
	bool skips;    /* it leaves commands out */
	bool may_skip; /* later work lies behind an `exit`, or under a condition */
	bool unknown;  /* no line is like the command */
	bool repeats;  /* it is the condition of a loop */
};
struct script_fate script_fate(int shell, const char *name, const char *words);
/* Whether this shell's script has a check of its own that would end it before later work. */
bool script_has_early_exit(void);
/* Whether it waits for jobs in the background, as for no server, and may have ended or left one. */
bool script_may_drop_jobs(bool any_unfinished);

/* children.c. Only a shell or an interpreter follows its children. */
struct child;
void children_init(void);
bool children_are_followed(void);
enum output {
	OUTPUT_NOT_KEPT, /* or unknown */
	OUTPUT_TO_PIPE,
	OUTPUT_TO_FILE,
};
void children_add(int pid, char *const argv[], char *const env[], enum output output);
/* NULL if that process has not ended, or started no program. */
struct child *children_note_end(int pid, int status);
void children_note_failure(struct child *child);
/* One of them writes its output to a file. */
bool children_keep_log(void);
/* So that some have gone unnoted. */
bool children_are_too_many(void);
bool children_any_failed(void);
/* Also one that was ended, that started no program, or that is a fork's. */
bool children_any_ended_badly(void);
bool children_any_unfinished(void);
/* Each failure once. `only_rounds`: of the steps that ran several times. */
void children_report(bool only_rounds);

/* shell_children.c. False if this is no shell. */
bool shell_init(void);
/* False if the script discards that status. */
bool shell_weigh_failure(struct child *child);
void shell_note_helpers_end(int status);
/* For a shell that is ending: whether a failure may have kept it from later work. */
bool shell_gave_up(int status);

/* step.c */
void step_init(int argc, char **argv);
/* For a runner that gave no notice itself, such as a shell script. */
void step_report_runner(int status);
void step_report_child(const struct child *child, const char *label);
/* Where no driver's own end could tell that steps may be left out after a child, if known. */
void step_report_stop(int status, const struct child *child, bool is_heeded);
/* Before the program starts, in this process or in its fork. */
void step_starts_child(char *const argv[], char *const env[]);
/* Before it does; -1 is no change. */
void step_changes_user(unsigned user);
/* For a process that leaves without its exit handlers. */
void step_leaves(int status);
/* Before a program takes the place of this one, or of a fork of it. Allocates nothing. */
void step_gives_way(char *const argv[], char *const env[]);

/* cmake_script.c: whether it had nothing left to do once it had started that many programs. */
bool cmake_script_is_through(const char *path, int children);

/* driver.c */
void driver_init(char **argv);
void driver_reaped(int pid, int status);
/* This is the command, or a fork of it, and starts the test programs. */
bool driver_starts_tests(void);
enum driving {
	DRIVES_NOTHING,
	DRIVER_GAVE_UP,
	DRIVER_UNHEEDED, /* nothing reads its status or its output, so it may be a mere helper */
};
/* What one of pytest's tests starts is part of that test. Any other parent may be a launcher. */
bool driver_is_outside_tests(void);
/* For a process that is ending: whether it is a driver that may have left steps out. */
enum driving driver_ending(int status);

/* wrapped.c: may end or replace the process. */
void wrapped_init(void);

/* hooks.c: finds libc's functions ahead of need, as a signal handler could not. */
void hooks_init(void);
/* May clear the status, and gives `pid`. */
int child_reaped(int pid, int *status);

/* starts.c: likewise, as a child of vfork could not. */
void starts_init(void);
/* Does nothing here; takeover.so has its own. */
void program_starts(const char *program);

/* carried.c. Once the others have read their variables: it may take them out of the environment. */
void carried_init(void);
/* Before that: leaves the variable that starts so where it is. */
void carried_spare(const char *start);
/* Before that: whether we added this entry of `environ`. */
bool carried_was_added(char *const *entry);
/* After that, in place of getenv and unsetenv for our own variables. */
const char *carried_get(const char *name);
void carried_unset(const char *name);
/* From now on, children are left alone. */
void carried_stop(void);
/* The bytes that carried_add needs for its copy of `env`, or 0 if that will do as it is. */
size_t carried_room(char *const env[]);
char **carried_add(char **room, char *const env[]);
/* For system and popen: a line to run instead, or NULL. The caller frees it. */
char *carried_command(const char *command);
