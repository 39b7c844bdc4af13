#include "cli/cli.h"

#include "base/files.h"
#include "base/secrets.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

struct parse {
	const struct cli_command *command;
	struct buf name; /* such as "culprit history push" */
	char **words;
	char *options;
	struct operands operands;
	bool wants_help;
};

static int unknown_word(const struct parse *parse, const char *what, const char *typed,
			const struct strvec *known, struct error *err)
{
	const char *nearest =
		known->len ? nearest_word(typed, (const char *const *)known->items) : NULL;

	if (nearest)
		return error_set(err, ERR_USAGE, "unknown %s %s; did you mean %s?", what, typed,
				 nearest);
	return error_set(err, ERR_USAGE, "unknown %s %s; see %s --help", what, typed,
			 parse->name.data);
}

/* `command` is NULL-ended, and `options` are those that came before it. */
static int suggest_dashes(const char *name, char **options, char **command, struct error *err)
{
	struct buf line = {0};

	for (char **word = options; *word; word++) {
		buf_puts(&line, word == command ? " -- " : " ");
		shell_quote(&line, *word);
	}
	error_format(err, ERR_USAGE, "put -- before the command: %s%s", name, line.data);
	buf_release(&line);
	return -1;
}

static bool is_program(const char *word)
{
	char *program = program_find(word, NULL, NULL);
	bool found = program != NULL;

	free(program);
	return found;
}

static int enter_subcommand(struct parse *parse, struct error *err)
{
	const char *word = *parse->words++;
	struct strvec known = {0};

	for (const struct cli_command *const *sub = parse->command->subcommands; *sub; sub++) {
		if (strcmp((*sub)->name, word) == 0) {
			parse->command = *sub;
			buf_printf(&parse->name, " %s", word);
			strvec_release(&known);
			return 0;
		}
		strvec_push(&known, (*sub)->name);
	}
	if (parse->command == parse->operands.root && is_program(word))
		suggest_dashes("culprit run", parse->words - 1, parse->words - 1, err);
	else
		unknown_word(parse, "command", word, &known, err);
	strvec_release(&known);
	return -1;
}

static bool parse_seconds(const char *text, double *seconds)
{
	static const char *const units[] = {"", "s", "m", "h", NULL};
	static const double lengths[] = {1, 1, 60, 3600};
	char *unit;
	double amount = strtod(text, &unit);
	int position = string_index(units, unit);

	*seconds = position < 0 ? 0 : amount * lengths[position];
	return *seconds > 0 && *seconds < 1e9;
}

static int check_choice(const struct cli_option *option, const char *value, struct error *err)
{
	struct strvec choices = {0};
	struct buf listed = {0};

	if (!option->choices || option->takes_others || string_index(option->choices, value) >= 0)
		return 0;
	strvec_push_array(&choices, (char *const *)option->choices);
	strvec_join(&choices, ", ", &listed);
	error_format(err, ERR_USAGE, "--%s is '%s', expected one of %s", option->name, value,
		     buf_string(&listed));
	strvec_release(&choices);
	buf_release(&listed);
	return -1;
}

static int store_value(const struct cli_option *option, const char *value, void *slot,
		       struct error *err)
{
	if (check_choice(option, value, err))
		return -1;
	if (option->type == OPTION_COUNT && (!string_to_int(value, slot) || *(int *)slot < 1))
		return error_set(err, ERR_USAGE, "--%s is '%s', expected a whole number above 0",
				 option->name, value);
	if (option->type == OPTION_SECONDS && !parse_seconds(value, slot))
		return error_set(
			err, ERR_USAGE,
			"--%s is '%s', expected seconds above 0, or a time such as 90s, 5m "
			"or 2h",
			option->name, value);
	if (option->type == OPTION_LIST)
		strvec_push(slot, value);
	if (option->type == OPTION_TEXT)
		*(const char **)slot = value;
	return 0;
}

static const struct cli_option *find_option(const struct parse *parse, const char *typed,
					    struct error *err)
{
	const struct cli_option *option = parse->command->options;
	struct strvec known = {0};

	for (; option && option->name; option++) {
		if (typed[1] == '-' ? strcmp(typed + 2, option->name) == 0
				    : typed[1] == option->letter)
			break;
		if (option->help && typed[1] == '-')
			strvec_pushf(&known, "--%s", option->name);
	}
	if (!option || !option->name) {
		unknown_word(parse, "option", typed, &known, err);
		option = NULL;
	}
	strvec_release(&known);
	return option;
}

static int parse_option(struct parse *parse, struct error *err)
{
	const char *word = *parse->words++;
	size_t name_len = word[1] == '-' ? strcspn(word, "=") : 2;
	const char *value = word[name_len] ? word + name_len + (word[name_len] == '=') : NULL;
	char *typed = xstrndup(word, name_len);
	const struct cli_option *option = find_option(parse, typed, err);

	free(typed);
	if (!option)
		return -1;
	if (option->type == OPTION_FLAG) {
		*(bool *)(parse->options + option->offset) = true;
		return value ? error_set(err, ERR_USAGE, "--%s takes no value", option->name) : 0;
	}
	if (!value && *parse->words && strcmp(*parse->words, "--") != 0)
		value = *parse->words++;
	if (!value || !*value)
		return error_set(err, ERR_USAGE, "--%s needs a value: %s", option->name,
				 option->value);
	return store_value(option, value, parse->options + option->offset, err);
}

static int parse_words(struct parse *parse, struct error *err)
{
	struct error later;
	char **options;
	int rc = 0;

	while (parse->command->subcommands && *parse->words && **parse->words != '-') {
		if (strcmp(*parse->words, "help") == 0) {
			parse->wants_help = true;
			parse->words++;
		} else if (enter_subcommand(parse, err)) {
			return -1;
		}
	}
	parse->options = xcalloc(1, parse->command->options_size);
	for (options = parse->words; *parse->words && strcmp(*parse->words, "--") != 0;) {
		const char *word = *parse->words;
		bool is_operand = word[0] != '-' || word[1] == '\0';

		if (rc == 0 && (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)) {
			parse->wants_help = true;
			return 0;
		}
		if (rc == 0 && is_operand && parse->command->takes_only_command)
			rc = suggest_dashes(parse->name.data, options, parse->words, err);
		if (is_operand)
			strvec_push(&parse->operands.words, *parse->words++);
		else if (parse_option(parse, rc ? &later : err))
			rc = -1;
	}
	if (*parse->words)
		strvec_push_array(&parse->operands.command, parse->words + 1);
	if (rc && parse->command->refused)
		parse->command->refused(parse->options, &parse->operands, err);
	return rc;
}

static void parse_release(struct parse *parse)
{
	for (const struct cli_option *option = parse->command->options;
	     parse->options && option && option->name; option++)
		if (option->type == OPTION_LIST)
			strvec_release((struct strvec *)(parse->options + option->offset));
	free(parse->options);
	strvec_release(&parse->operands.words);
	strvec_release(&parse->operands.command);
	buf_release(&parse->name);
}

int cli_dispatch(const struct cli_command *root, char **words)
{
	struct parse parse = {.command = root, .words = words, .operands.root = root};
	struct error err = {.kind = ERR_SYSTEM};
	int status;

	buf_puts(&parse.name, root->name);
	status = parse_words(&parse, &err);
	if (status == 0 && (parse.wants_help || !parse.command->main)) {
		cli_print_help(parse.command, parse.name.data);
		status = parse.wants_help ? 0 : ERR_USAGE;
	} else if (status == 0) {
		status = parse.command->main(parse.options, &parse.operands, &err);
	}
	if (status < 0) {
		console_warn("%s", err.message);
		status = (int)err.kind;
	}
	if (fflush(stdout) != 0 || ferror(stdout)) {
		console_warn("cannot write to standard output");
		status = status ? status : ERR_SYSTEM;
	}
	parse_release(&parse);
	return status;
}
