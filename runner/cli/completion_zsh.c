#include "cli/completion.h"

#include "base/text.h"

#include <stdio.h>

static const char opening[] = "#compdef culprit\n"
			      "# Completion of culprit for zsh; made by: culprit completion zsh\n";

/* The last lines tell a file that zsh found on fpath from one that was sourced. */
static const char closing[] = "\n_culprit() {\n"
			      "\tlocal dashes=${words[(i)--]}\n"
			      "\tif ((dashes < CURRENT)); then\n"
			      "\t\tshift $dashes words\n"
			      "\t\t((CURRENT -= dashes))\n"
			      "\t\t_normal\n"
			      "\telse\n"
			      "\t\t_in_culprit\n"
			      "\tfi\n"
			      "}\n"
			      "\n"
			      "if [[ $funcstack[1] == _culprit && -n $compstate ]]; then\n"
			      "\t_culprit \"$@\"\n"
			      "else\n"
			      "\tcompdef _culprit culprit\n"
			      "fi\n";

static void add_escaped(struct buf *spec, const char *text)
{
	for (; *text; text++) {
		if (strchr("[]:\\$`", *text))
			buf_putc(spec, '\\');
		buf_putc(spec, *text);
	}
}

/* Empties `words`. */
static void add_action(struct buf *spec, enum completion_kind kind, struct buf *words)
{
	if (kind == COMPLETE_WORDS)
		buf_printf(spec, ":(%s)", buf_string(words));
	else if (kind == COMPLETE_NOTHING)
		buf_puts(spec, ": ");
	else
		buf_puts(spec, kind == COMPLETE_FILES ? ":_files" : ":_files -/");
	buf_release(words);
}

/* Continues a command on a new line, and empties `word`. */
static void print_word(struct buf *word)
{
	struct buf quoted = {0};

	shell_quote(&quoted, buf_string(word));
	printf(" \\\n\t\t%s", buf_string(&quoted));
	buf_release(&quoted);
	buf_release(word);
}

static void print_option(const struct cli_option *option, bool by_letter)
{
	struct buf spec = {0}, words = {0};
	bool valued = option->type != OPTION_FLAG;

	buf_puts(&spec, option->type == OPTION_LIST ? "*" : "");
	if (by_letter)
		buf_printf(&spec, "-%c%s[", option->letter, valued ? "+" : "");
	else
		buf_printf(&spec, "--%s%s[", option->name, valued ? "=" : "");
	add_escaped(&spec, option->help);
	buf_putc(&spec, ']');
	if (valued) {
		buf_putc(&spec, ':');
		add_escaped(&spec, option->value);
		add_action(&spec, complete_value(option, &words), &words);
	}
	print_word(&spec);
}

static void print_subcommands(const struct indexed_command *entry, const char *function)
{
	struct buf item = {0};

	printf("\tlocal -a choices\n\tchoices=(");
	VEC_EACH (sub, &entry->subcommands) {
		buf_printf(&item, "%s:%s", (*sub)->name, (*sub)->summary);
		print_word(&item);
	}
	printf(")\n"
	       "\tif ((CURRENT > 2 && $+functions[%s_$words[2]])); then\n"
	       "\t\tshift words\n"
	       "\t\t((CURRENT--))\n"
	       "\t\t%s_$words[1]\n"
	       "\t\treturn\n"
	       "\telif [[ $PREFIX != -* ]]; then\n"
	       "\t\t_describe command choices\n"
	       "\t\treturn\n"
	       "\tfi\n",
	       function, function);
}

static void print_command(const struct indexed_command *entry)
{
	char *function = xasprintf("_in_%s", entry->name);
	struct buf spec = {0}, words = {0};

	for (char *space = strchr(function, ' '); space; space = strchr(space, ' '))
		*space = '_';
	printf("\n%s() {\n", function);
	if (entry->subcommands.len)
		print_subcommands(entry, function);
	printf("\t_arguments '--help[show the help]'");
	VEC_EACH (option, &entry->options) {
		print_option(*option, false);
		if ((*option)->letter)
			print_option(*option, true);
	}
	buf_puts(&spec, "*:argument");
	add_action(&spec, complete_operand(entry, &words), &words);
	print_word(&spec);
	printf("\n}\n");
	free(function);
}

void print_zsh_completion(const struct command_index *index)
{
	fputs(opening, stdout);
	VEC_EACH (entry, index)
		print_command(entry);
	fputs(closing, stdout);
}
