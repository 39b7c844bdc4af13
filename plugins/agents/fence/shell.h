/* What a shell script's text says of one of its steps. */
#pragma once

#include "agents/common/programs.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define SHELLS " sh bash dash ash busybox zsh ksh "

/* Whether later work lies behind a way out of the script, or under a condition. */
struct exits {
	char quitters[512];    /* `exit`, and the functions that have one */
	char function[32];     /* the one that is being read */
	int braces;            /* that are open */
	int depth, step_depth; /* in conditions and loops */
	int conditions;        /* that were opened with the step or since, and still are */
	int best;              /* how many of the step's words its line holds */
	bool in_function;      /* the step is */
	bool in_other_branch;  /* than the step's */
	bool unseen_errexit;   /* a trap or a sourced file may do what `set -e` does */
	bool presumed;         /* only that speaks for `found` */
	bool found;            /* a way out since the step */
	bool has_work_after_exit;
	bool skips; /* for that or any other reason */
};

/* What the script says on the lines that are most like the step's command. */
struct reading {
	const char *name, *words; /* the step's program, and its whole command */
	bool guesses;             /* no line has its words, so one that runs a variable may be it */
	bool sources;             /* another file */
	const char *text;
	bool errexit;
	char looped[32]; /* the variable of the latest `for` */
	char holder[32]; /* the variable or parameter that holds the step's program */
	int best;        /* how many of the step's words they hold */
	bool ignored;    /* each discards the status */
	bool fatal;      /* one of them ends the script when it fails */
	bool skips;      /* and then leaves commands out */
	bool chained;    /* the latest command is one of them, and has a check after `&&` */
	struct exits exits;
};

enum {
	MOST_COMMANDS = 128,
	MOST_FAILURES = 16,
};

struct round {
	int command, number; /* from 1; or 0 if there was no room to count */
};

/* How often a shell has run each command, and which of those runs failed. */
struct rounds {
	bool has_slept; /* so a command that fails and is run again may only be a poll */
	int failure_count;
	struct repeated_command {
		uint64_t hash;
		int runs, running;
		bool overlapped; /* so their order is chance */
	} commands[MOST_COMMANDS];
	struct failed_round {
		struct round round;
		char program[32];
		int status;
	} failures[MOST_FAILURES];
};

/* shell_rounds.c */
struct command_line;
struct round rounds_count(struct rounds *rounds, const struct command_line *command);
void rounds_note_end(struct rounds *rounds, struct round round);
void rounds_note_failure(struct rounds *rounds, struct round round, const char *program,
			 int status);
void rounds_report(const struct rounds *rounds);

/* shell_words.c */
bool has_word(const char *line, const char *word, size_t len);
int words_in(const struct reading *reading, const char *line);
bool starts_with_any(const char *line, const char *commands);
bool checks_nothing(const char *command);
bool expands(const char *text, size_t len, const char *variable);
bool runs_variable(const struct reading *reading, const char *line);
bool assigns(const char *command);
const char *bare_command(const char *at);
const char *next_command(const char *at);
bool runs_any(const char *line, const char *commands);

/* shell_exits.c */
bool does_work(const struct exits *exits, const char *line);
void follow_exits(struct reading *reading, const char *line);

/* shell_reading.c */
void read_options(struct reading *reading, const char *line);
void read_script(struct reading *reading, const char *script);
