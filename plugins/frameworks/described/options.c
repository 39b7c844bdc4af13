#include "frameworks/described/described.h"

#include "base/files.h"

struct parser {
	const struct description *description;
	struct described_options *options;
	struct strvec words;
	size_t at;
	bool after_dashes;
	struct error *err;
};

static bool is_program(const struct description *description, const char *word)
{
	return strvec_contains(&description->programs, path_name(word));
}

static bool is_interpreter(const char *word)
{
	const char *name = path_name(word);

	return word_is_among((struct span){name, strcspn(name, "0123456789")},
			     " python pypy sh bash dash zsh perl ruby node ");
}

/* Where the runner's own program stands, directly or as an interpreter's script or module; or -1.
 */
static int program_at(const struct description *description, const struct command *command)
{
	const struct strvec *words = &command->argv;

	if (words->len && is_program(description, words->items[0]))
		return 0;
	if (!words->len || !is_interpreter(words->items[0]))
		return -1;
	for (size_t i = 1; i < words->len && strcmp(words->items[i], "-c") != 0; i++)
		if (words->items[i][0] != '-')
			return is_program(description, words->items[i]) ? (int)i : -1;
	return -1;
}

static const struct flag_rule *flag_named(const struct description *description, struct span name,
					  const char *value)
{
	struct match match;

	VEC_EACH (flag, &description->flags)
		VEC_EACH (known, &flag->names)
			if (span_equals(name, *known) &&
			    (!value || !flag->match.source ||
			     regex_match(&flag->match, span_of(value), &match)))
				return flag;
	return NULL;
}

/* The place of the first word that is the runner's to read, or -1 if this is not its command. */
static int arguments_at(const struct description *description, const struct command *command)
{
	int at = program_at(description, command);

	if (at < 0 || !description->subcommands.len)
		return at < 0 ? -1 : at + 1;
	for (at++; (size_t)at < command->argv.len; at++) {
		const char *word = command->argv.items[at];
		const struct flag_rule *flag = flag_named(description, span_of(word), NULL);

		if (word[0] != '-' && word[0] != '+')
			return strvec_contains(&description->subcommands, word) ? at + 1 : -1;
		at += flag && flag->value;
	}
	return -1;
}

bool described_recognises(const struct description *description, const struct command *command)
{
	if (arguments_at(description, command) >= 0)
		return true;
	VEC_EACH (mark, &description->marks)
		if (command_holds(command, mark->section, mark->text, mark->cxx))
			return true;
	return false;
}

int described_deciding_words(const struct description *description, const struct command *command)
{
	char *const *words = command->argv.items;

	if (program_at(description, command) >= 0)
		return 0;
	if (!is_interpreter(words[0]))
		return 1;
	return words[1] && (words[1][0] != '-' || strcmp(words[1], "-c") == 0) ? 2 : 0;
}

static void keep(struct parser *parser, const char *text, enum flag_use use)
{
	VEC_PUSH(&parser->options->words,
		 (struct described_word){xstrdup(text), use, parser->after_dashes});
}

static int add_filter(struct parser *parser, const struct flag_rule *flag, const char *value)
{
	struct name_filter filter = {{xasprintf("%s%s", flag->any_case ? "(?i)" : "", value)},
				     flag->use == FLAG_EXCLUDES};
	struct described_options *options = parser->options;
	struct error problem;

	/* As with any flag that takes one value, the last wins. */
	VEC_EACH (earlier, &options->filters)
		if (earlier->excludes == filter.excludes) {
			regex_forget(&earlier->regex);
			string_replace(&earlier->regex.source, NULL);
		}
	VEC_PUSH(&options->filters, filter);
	if (regex_compile(&VEC_LAST(&options->filters)->regex, &problem) != 0)
		return refuse_flag(parser->err, flag->names.items[0], problem.message);
	return 0;
}

/* `origin` is how the user wrote it. */
static int apply(struct parser *parser, const struct flag_rule *flag, const char *origin,
		 const char *value)
{
	struct described_options *options = parser->options;

	if (flag->use == FLAG_REFUSED)
		return refuse_flag(parser->err, origin,
				   flag->reason ? flag->reason : "it runs no tests");
	if (flag->as)
		env_set(&options->values, flag->as, value ? value : "1");
	options->narrowed |= flag->use == FLAG_NARROWS;
	options->wants_files |= flag->use == FLAG_RESULT_FILE || flag->as;
	if (flag->use == FLAG_STOPS && !string_to_int(value, &options->stop_after))
		return refuse_flag(parser->err, origin, "its value is not a number");
	if (flag->use == FLAG_INCLUDES || flag->use == FLAG_EXCLUDES)
		return add_filter(parser, flag, value);
	return 0;
}

/* As in -sv. Gives false, and takes nothing, unless each letter is a flag without a value. */
static bool split_letters(struct parser *parser, const char *word)
{
	if (word[1] == '-' || strlen(word) < 3)
		return false;
	for (const char *at = word + 1; *at; at++) {
		const struct flag_rule *flag =
			flag_named(parser->description, span_of((char[]){'-', *at, '\0'}), NULL);

		if (!flag || flag->value)
			return false;
	}
	for (size_t i = 1; word[i]; i++)
		strvec_insert(&parser->words, parser->at + i, (char[]){'-', word[i], '\0'});
	return true;
}

static int read_unknown_flag(struct parser *parser, const char *word)
{
	if (split_letters(parser, word))
		return 0;
	if (parser->description->operands_select && !strchr(word, '='))
		return refuse_flag(parser->err, word,
				   "the runner's description lacks it, so its value cannot be told "
				   "from a test's name; `--framework command` runs it as one test");
	keep(parser, word, FLAG_KEPT);
	return 0;
}

/* Reads --name, --name=value, --name value, -x value or -xvalue. */
static int read_flag(struct parser *parser, const char *word)
{
	struct span name = {word, strcspn(word, "=")};
	const struct flag_rule *flag = flag_named(parser->description, name, NULL);
	const char *value = word[name.len] ? word + name.len + 1 : NULL, *next = NULL;

	if (!flag && word[1] != '-') {
		name.len = 2;
		flag = flag_named(parser->description, name, NULL);
		flag = flag && flag->value ? flag : NULL;
		value = word + 2;
	}
	if (!flag)
		return read_unknown_flag(parser, word);
	if (flag->value && !value && !(value = next = parser->words.items[++parser->at]))
		return refuse_flag(parser->err, word, "it needs a value");
	flag = flag_named(parser->description, name, value);
	keep(parser, word, flag ? flag->use : FLAG_KEPT);
	if (next)
		keep(parser, next, flag ? flag->use : FLAG_KEPT);
	return flag ? apply(parser, flag, word, value) : 0;
}

static int read_word(struct parser *parser)
{
	const char *word = parser->words.items[parser->at];
	bool selects = parser->description->operands_select;

	/* After --, the words are still the runner's only where they may name tests. */
	if (strcmp(word, "--") == 0 && !parser->after_dashes)
		parser->after_dashes = parser->options->has_dashes = true;
	else if (word[0] == '-' && word[1] && (selects || !parser->after_dashes))
		return read_flag(parser, word);
	else
		keep(parser, word, selects ? FLAG_SELECTS : FLAG_KEPT);
	return 0;
}

static bool is_given(const struct parser *parser, const struct flag_rule *flag)
{
	VEC_EACH (word, &parser->words)
		VEC_EACH (name, &flag->names)
			if (span_equals((struct span){*word, strcspn(*word, "=")}, *name))
				return true;
	return false;
}

/* Each variable becomes its flag, so that there is one way to leave it out. */
static void add_variables(struct parser *parser, const struct strvec *env)
{
	const struct description *description = parser->description;

	if (description->options_variable)
		split_quoted(env_get(env, description->options_variable), &parser->words);
	VEC_EACH (flag, &description->flags) {
		const char *value = flag->variable ? env_get(env, flag->variable) : NULL;
		char *word;

		if (flag->fallback && flag->as)
			env_set(&parser->options->values, flag->as, flag->fallback);
		if (!value || !*value || is_given(parser, flag))
			continue;
		word = xasprintf("%s%s%s", flag->names.items[0], flag->value ? "=" : "",
				 flag->value ? value : "");
		strvec_insert(&parser->words, 0, word);
		free(word);
	}
}

static int check_refusals(const struct parser *parser)
{
	VEC_EACH (refusal, &parser->description->refusals) {
		char *filled = template_fill(refusal->when, &parser->options->values);
		int rc = filled ? refuse_flag(parser->err, filled, refusal->reason) : 0;

		free(filled);
		if (rc != 0)
			return -1;
	}
	return 0;
}

int described_options_read(struct described_options *options, const struct description *description,
			   const struct suite_setup *setup, struct error *err)
{
	const struct command *command = setup->command;
	struct parser parser = {description, options, .err = err};
	int first = arguments_at(description, command), rc = 0;

	/* A program that is known by its marks, or a wrapper that --framework vouches for. */
	for (first = MAX(first, 1); parser.at < (size_t)first; parser.at++)
		keep(&parser, command->argv.items[parser.at], FLAG_KEPT);
	strvec_push_array(&parser.words, command->argv.items + first);
	add_variables(&parser, &command->env);
	for (parser.at = 0; rc == 0 && parser.at < parser.words.len; parser.at++)
		rc = read_word(&parser);
	strvec_release(&parser.words);
	return rc == 0 ? check_refusals(&parser) : -1;
}

void described_options_release(struct described_options *options)
{
	VEC_EACH (word, &options->words)
		free(word->text);
	VEC_EACH (filter, &options->filters) {
		regex_forget(&filter->regex);
		free(filter->regex.source);
	}
	VEC_RELEASE(&options->words);
	VEC_RELEASE(&options->filters);
	strvec_release(&options->values);
}
