#include "cli/cli.h"

#include <stdio.h>

enum {
	HELP_WIDTH = 96,
	HELP_COLUMN = 26
};

/* Prints `text` from column `indent`, where the cursor already is. */
static void print_wrapped(const char *text, int indent)
{
	struct span lines = span_of(text), line, word;

	while (span_split(&lines, '\n', &line)) {
		int column = indent;

		while (span_split(&line, ' ', &word)) {
			if (column > indent && column + 1 + (int)word.len > HELP_WIDTH)
				column = printf("\n%*s", indent, "") - 1;
			column += printf("%s%.*s", column > indent ? " " : "", SPAN_ARGS(word));
		}
		printf("\n%*s", lines.len ? indent : 0, "");
	}
}

static void print_entry(const char *term, const char *text, int column)
{
	if ((int)strlen(term) + 4 > column)
		printf("  %s\n%*s", term, column, "");
	else
		printf("  %-*s", column - 2, term);
	print_wrapped(text, column);
}

static void print_option(const struct cli_option *option)
{
	struct buf term = {0};

	if (option->letter)
		buf_printf(&term, "-%c, ", option->letter);
	buf_printf(&term, "--%s", option->name);
	if (option->value)
		buf_printf(&term, " %s", option->value);
	print_entry(term.data, option->help, HELP_COLUMN);
	buf_release(&term);
}

static void print_group(const struct cli_option *options, const char *group)
{
	struct span rest = span_of(group), title, name;

	span_split(&rest, ':', &title);
	printf("\n%.*s:\n", SPAN_ARGS(title));
	while (span_split(&rest, ' ', &name))
		for (const struct cli_option *option = options; option->name; option++)
			if (span_equals(name, option->name))
				print_option(option);
}

static void print_options(const struct cli_command *command)
{
	for (const char *const *group = command->option_groups; group && *group; group++)
		print_group(command->options, *group);
	if (!command->option_groups) {
		printf("\nOptions:\n");
		for (const struct cli_option *option = command->options; option && option->name;
		     option++)
			if (option->help)
				print_option(option);
	}
	print_entry("-h, --help", "show this help", HELP_COLUMN);
}

void cli_print_help(const struct cli_command *command, const char *full_name)
{
	struct span examples = span_of(command->examples), line;

	printf("Usage: %s %s\n\n", full_name, command->usage ? command->usage : "");
	print_wrapped(command->description ? command->description : command->summary, 0);
	if (command->subcommands)
		printf("\nCommands:\n");
	for (const struct cli_command *const *sub = command->subcommands; sub && *sub; sub++)
		if ((*sub)->summary)
			print_entry((*sub)->name, (*sub)->summary, HELP_COLUMN / 2 + 1);
	print_options(command);
	if (examples.len)
		printf("\nExamples:\n");
	while (span_split(&examples, '\n', &line))
		printf("  %.*s\n", SPAN_ARGS(line));
}
