/* What a shell script's text says of one of its steps. */
#pragma once

#include "agents/common/programs.h"

#include <stdbool.h>
#include <stdio.h>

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
	char looped[32];   /* the variable of the latest `for` */
	char holder[32];   /* the variable or parameter that holds the step's program */
	int best;          /* how many of the step's words they hold */
	bool ignored;      /* each discards the status */
	bool fatal;        /* one of them ends the script when it fails */
	bool skips;        /* and then leaves commands out */
	bool repeats;      /* it is the condition of a loop */
	bool in_condition; /* the latest command is, or lies in, an `if` on one of them */
	bool chained;      /* the latest command is one of them, and has a check after `&&` */
	char killed[256];  /* the `kill` commands since the latest work, or end of a block */
	bool waits, kills; /* anywhere; the first for a job */
	bool notes_jobs;   /* it reads `$!` */
	struct exits exits;
};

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
