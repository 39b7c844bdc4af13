/* The command line: each command is a table, from which parsing, help and completion all come. */
#pragma once

#include "base/error.h"
#include "base/strvec.h"
#include "report/console.h"

enum option_type {
	OPTION_FLAG,    /* bool */
	OPTION_TEXT,    /* const char * */
	OPTION_COUNT,   /* int, 1 or more */
	OPTION_SECONDS, /* double, above 0; also 90s, 5m or 2h */
	OPTION_LIST,    /* struct strvec; may be repeated */
};

struct cli_option {
	const char *name; /* "out" for --out */
	char letter;      /* 'j' for -j, or 0 */
	enum option_type type;
	size_t offset;              /* in the command's struct of options */
	const char *value;          /* the value's name in help, such as "DIR" */
	const char *help;           /* NULL hides it */
	const char *const *choices; /* if set, the NULL-ended values that it may take */
	bool takes_others;          /* those are only what the shell suggests */
};

struct operands {
	struct strvec words;            /* before any -- */
	struct strvec command;          /* after it */
	const struct cli_command *root; /* `culprit` itself, with the commands below it */
};

struct cli_command {
	const char *name;
	const char *summary; /* one line */
	const char *usage;   /* what follows the name, such as "[OPTIONS] LOG" */
	const char *description;
	const char *examples;             /* lines */
	const struct cli_option *options; /* ends at a NULL name; may be NULL */
	/* For help, each as "Title: name name"; NULL-ended. May be NULL. */
	const char *const *option_groups;
	bool takes_only_command;                      /* and no word before the -- */
	size_t options_size;                          /* the struct comes zeroed */
	const struct cli_command *const *subcommands; /* NULL-ended; may be NULL */
	/* Gives the exit status, or -1 with `err` set, whose kind is then the status. */
	int (*main)(const void *options, const struct operands *operands, struct error *err);
	/* If set, is called in place of `main` when an option is bad, with all that could be read.
	 */
	void (*refused)(const void *options, const struct operands *operands,
			const struct error *why);
};

/* Parses the words after the program's name and runs the command. Gives the exit status. */
int cli_dispatch(const struct cli_command *root, char **words);
void cli_print_help(const struct cli_command *command, const char *full_name);
