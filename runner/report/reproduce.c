#include "report/reproduce.h"

#include "base/secrets.h"
#include "base/text.h"
#include "model/settings.h"
#include "report/safe_text.h"
#include "report/wording.h"

#include <ctype.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

enum {
	LONGEST_COMMAND = 1500,
	LONG_TEST_SECONDS = 60,
	FEWEST_REPEATS = 10,
	MOST_REPEATS = 1000
};

static bool is_top(const char *directory)
{
	return !directory || !*directory || strcmp(directory, ".") == 0;
}

/* Moves *rest, the text after the checkout's root, to be relative to `directory`. */
static void put_way_from(struct buf *out, const char *directory, const char **rest)
{
	struct span parts = span_of(is_top(directory) ? "" : directory), part;
	size_t start = out->len;

	while (span_split(&parts, '/', &part)) {
		const char *next = *rest + (**rest == '/');

		if (!part.len || span_equals(part, "."))
			continue;
		if (out->len == start && **rest == '/' && strncmp(next, part.data, part.len) == 0 &&
		    strchr("/:", next[part.len]))
			*rest = next + part.len;
		else
			buf_puts(out, out->len > start ? "/.." : "..");
	}
	buf_puts(out, out->len > start ? "" : ".");
}

/* A path may be a whole word, an option's value, an item of a list or part of a shell line. */
static char *without_root(const char *word, const char *root, const char *directory)
{
	struct buf out = {0};
	bool at_start = true;

	if (!root || strlen(root) < 2 || (directory && *directory == '/'))
		return xstrdup(word);
	while (*word) {
		const char *rest = at_start ? string_after(word, root) : NULL;

		if (rest && strchr("/:, \"'", *rest)) {
			put_way_from(&out, directory, &rest);
			word = rest;
			at_start = false;
		} else {
			at_start = strchr("=:, \"'", *word);
			buf_putc(&out, *word++);
		}
	}
	return buf_detach(&out);
}

/* A command as its words, and as the text that a shell reads. */
struct line {
	const char *root, *directory;
	struct buf plain, quoted;
};

/* A # is always in quotes. Parting ## there lets the line into a CI log as it is. */
static void put_quoted(struct line *line, const char *text)
{
	struct buf quoted = {0};

	buf_puts(&line->plain, text);
	shell_quote(&quoted, text);
	for (const char *c = quoted.data; *c; c++) {
		buf_putc(&line->quoted, *c);
		buf_puts(&line->quoted, c[0] == '#' && c[1] == '#' ? "''" : "");
	}
	buf_release(&quoted);
}

static void begin_word(struct line *line)
{
	buf_puts(&line->plain, line->plain.len ? " " : "");
	buf_puts(&line->quoted, line->quoted.len ? " " : "");
}

static void add_word(struct line *line, const char *word)
{
	begin_word(line);
	put_quoted(line, word);
}

static void add_words(struct line *line, const struct strvec *words)
{
	VEC_EACH (word, words) {
		char *moved = without_root(*word, line->root, line->directory);

		add_word(line, moved);
		free(moved);
	}
}

/* Which devices CI had is a fact about its machine, not about the failure. */
static bool travels(const char *setting)
{
	size_t len = strspn(setting, NAME_LETTERS);

	return len && !isdigit((unsigned char)*setting) && strchr("=", setting[len]) &&
	       !strstr(setting, "_VISIBLE_DEVICES=") && !strstr(setting, REDACTED);
}

/* One without a value takes the reader's own. */
static void add_setting(struct line *line, const char *setting)
{
	int len = (int)strcspn(setting, "=");
	char *value =
		setting[len] ? without_root(setting + len + 1, line->root, line->directory) : NULL;

	begin_word(line);
	buf_printf(&line->plain, "%.*s=", len, setting);
	buf_printf(&line->quoted, "%.*s=", len, setting);
	if (value)
		put_quoted(line, value);
	else
		buf_printf(&line->quoted, "\"$%s\"", setting);
	free(value);
}

/* NULL if showing the words would change them: a secret, a line end or a stray byte. */
static char *finish_line(struct line *line, size_t longest)
{
	struct buf shown = {0};
	char *text = NULL;

	safe_line(&shown, line->plain.data, longest);
	if (string_equals(line->plain.data, shown.data))
		text = buf_detach(&line->quoted);
	buf_release(&shown);
	buf_release(&line->plain);
	buf_release(&line->quoted);
	return text;
}

/* Three times the expected wait shows the failure 19 times in 20. 0 for a steady failure. */
static int repeats(const struct judgement *judgement)
{
	struct tally here = judgement->here;
	bool intermittent = judgement->verdict == VERDICT_FLAKY ||
			    judgement->verdict == VERDICT_NEW_FLAKY || here.failures < here.runs;
	int64_t count = 3 * ((int64_t)here.runs + 1) / MAX(here.failures, 1);

	if (!intermittent)
		return 0;
	return (int)MIN(MAX((count + 9) / 10 * 10, FEWEST_REPEATS), MOST_REPEATS);
}

static enum tool sanitizer_of(const struct run *run, const struct judgement *judgement)
{
	if (tool_is_sanitizer(judgement->method.tool))
		return judgement->method.tool;
	return tool_is_sanitizer(run->facts.method.tool) ? run->facts.method.tool : TOOL_NONE;
}

static void add_conditions(struct strvec *words, const struct run *run, const struct test *test)
{
	const struct judgement *judgement = test->judgement;
	const struct attempt *first = test_first_attempt(test);
	double timeout = run->suites.items[test->suite].timeout;

	VEC_EACH (earlier, &judgement->after)
		strvec_pushf(words, "--after=%s", run->tests.items[*earlier]->name);
	if (timeout > 0 && (judgement->cause->kind == KIND_TIMEOUT ||
			    (first && first->duration > LONG_TEST_SECONDS))) {
		strvec_push(words, "--timeout");
		strvec_pushf(words, "%g", timeout);
	}
	if ((judgement->method.switches | run->facts.method.switches) & SWITCH_NO_CACHE)
		strvec_push(words, "--cold-cache");
	if (sanitizer_of(run, judgement))
		strvec_push_each(words, "--sanitize", tool_names[sanitizer_of(run, judgement)]);
	if (repeats(judgement)) {
		strvec_push(words, "--repeat");
		strvec_pushf(words, "%d", repeats(judgement));
	}
}

/* Of an attempt that came after the tests that the failure needs, or else of the first. */
static const struct reproduction *best_reproduction(const struct test *test)
{
	const struct intvec *needed = &test->judgement->after;
	const struct reproduction *best = NULL;

	EACH_ATTEMPT (attempt, test) {
		const struct intvec *after = &attempt->conditions.after;

		if (reproduction_in(attempt) &&
		    (!best ||
		     (needed->len && after->len == needed->len &&
		      memcmp(after->items, needed->items, needed->len * sizeof(int)) == 0)))
			best = reproduction_in(attempt);
	}
	return best;
}

static char *own_command(const struct run *run, const struct reproduction *known,
			 const struct strvec *settings)
{
	struct line line = {run->facts.revision.root, known->directory};
	char *text;

	if (!is_top(known->directory)) {
		buf_puts(&line.quoted, "(cd");
		add_word(&line, known->directory);
		buf_puts(&line.quoted, " &&");
	}
	VEC_EACH (setting, settings)
		if (travels(*setting) && !string_starts(*setting, "CULPRIT_") &&
		    !env_get(&known->assignments, *setting))
			add_setting(&line, *setting);
	VEC_EACH (setting, &known->assignments)
		if (travels(*setting))
			add_setting(&line, *setting);
	add_words(&line, &known->words);
	buf_puts(&line.quoted, is_top(known->directory) ? "" : ")");
	text = finish_line(&line, LONGEST_COMMAND);
	if (!known->words.len || (text && strstr(text, REDACTED)))
		string_replace(&text, NULL);
	return text;
}

static void begin_repro(struct line *line, const struct test *test)
{
	struct buf option = {0};

	buf_puts(&option, "--test=");
	safe_line(&option, test->name, SIZE_MAX);
	add_word(line, "culprit");
	add_word(line, "repro");
	add_word(line, option.data);
	buf_release(&option);
}

static char *repro_command(const struct run *run, const struct test *test,
			   const struct strvec *settings)
{
	const struct suite *suite = &run->suites.items[test->suite];
	struct line line = {run->facts.revision.root, suite->directory};
	struct strvec words = {0};
	char *text;

	begin_repro(&line, test);
	if (suite->framework) {
		add_word(&line, "--framework");
		add_word(&line, suite->framework);
	}
	if (suite->shares_process && string_equals(suite->framework, "ctest"))
		add_word(&line, "--share-process");
	if (!is_top(suite->directory)) {
		add_word(&line, "--dir");
		add_word(&line, suite->directory);
	}
	VEC_EACH (setting, settings) {
		if (!travels(*setting) || !strchr(*setting, '='))
			continue;
		add_word(&line, "--env");
		add_setting(&line, *setting);
	}
	add_conditions(&words, run, test);
	strvec_push(&words, "--");
	VEC_EACH (word, &words)
		add_word(&line, *word);
	add_words(&line, &suite->command);
	strvec_release(&words);
	text = finish_line(&line, LONGEST_COMMAND);
	if (text)
		return text;
	begin_repro(&line, test);
	buf_puts(&line.quoted, " --from culprit-out");
	buf_release(&line.plain);
	return buf_detach(&line.quoted);
}

/* A fork starts from the run's seed, and the project's own command from another. */
static bool may_need_seed(const struct test *test, const struct reproduction *known)
{
	const struct attempt *first = test_first_attempt(test);

	EACH_ATTEMPT (attempt, test)
		if (known->seed && first && first->conditions.start != START_COLD &&
		    attempt->conditions.tree == TREE_CHANGE && attempt->ending == ENDING_PASSED &&
		    attempt->conditions.start == START_COLD && attempt->purpose == PURPOSE_CONFIRM)
			return true;
	return false;
}

/* Says what the failure needs that the project's own command lacks. NULL for nothing. */
static char *addition_of(const struct run *run, const struct test *test,
			 const struct reproduction *known)
{
	const struct judgement *judgement = test->judgement;
	const struct attempt *first = test_first_attempt(test);
	struct strvec parts = {0};
	struct buf text = {0};

	if (judgement->after.len)
		strvec_push(&parts, "in the order that it needs");
	if ((judgement->method.switches | run->facts.method.switches) & SWITCH_NO_CACHE)
		strvec_push(&parts, "with empty caches");
	if (sanitizer_of(run, judgement))
		strvec_pushf(&parts, "under %s", tool_names[sanitizer_of(run, judgement)]);
	else if (first && !ending_is_failure(first->seen))
		strvec_push(&parts, "with a check of the GPU after it");
	if (repeats(judgement))
		strvec_push(&parts, "until it fails");
	else if (!parts.len && may_need_seed(test, known))
		strvec_push(&parts, "with the run's random numbers");
	if (known->whole)
		buf_puts(&text, parts.len ? "Or run just this test " : "Or run just this test");
	else if (parts.len)
		buf_puts(&text, "If that passes, run it ");
	for (size_t at = 0; at < parts.len; at++)
		buf_printf(&text, "%s%s", list_separator(at, parts.len), parts.items[at]);
	strvec_release(&parts);
	return text.data;
}

struct commands reproduce_commands(const struct run *run, const struct test *test)
{
	const struct suite *suite = &run->suites.items[test->suite];
	const struct reproduction *known = best_reproduction(test);
	struct commands commands = {0};
	struct strvec settings = {0};

	if (run->facts.imported || !suite->command.len)
		return commands;
	if (settings_of_failure(test, &settings)) {
		commands.own = own_command(run, known, &settings);
		commands.addition = commands.own ? addition_of(run, test, known) : NULL;
		if (known->seed)
			strvec_push_unique(&settings, known->seed);
	} else {
		env_apply(&settings, &run->facts.seeds);
		VEC_EACH (setting, &suite->env)
			if (!secret_name(*setting))
				env_apply(&settings, &(struct strvec){setting, 1, 0});
	}
	if (!commands.own || commands.addition)
		commands.repro = repro_command(run, test, &settings);
	strvec_release(&settings);
	return commands;
}

char *search_command(const struct run *run, const struct test *test)
{
	const struct suite *suite = &run->suites.items[test->suite];
	const struct blame *blame = run_blame(run, test);
	struct line line = {run->facts.revision.root, suite->directory};
	struct strvec words = {0}, settings = {0};
	char *text;

	if (!blame || !blame->out_of_time || !run->facts.revision.base || !suite->command.len)
		return NULL;
	if (!is_top(suite->directory)) {
		buf_puts(&line.quoted, "(cd");
		add_word(&line, suite->directory);
		buf_puts(&line.quoted, " &&");
	}
	settings_of_failure(test, &settings);
	VEC_EACH (setting, &settings)
		if (travels(*setting) && !string_starts(*setting, "CULPRIT_"))
			add_setting(&line, *setting);
	strvec_push_each(&words, "culprit", "run", "--budget", "8h", "--base",
			 run->facts.revision.base);
	/* It needs the tests before it, and a step outside the tests has no name to choose by. */
	if (test->scope == SCOPE_TEST && !test->judgement->after.len)
		strvec_pushf(&words, "--filter=%s", test->name);
	VEC_EACH (word, &words)
		add_word(&line, *word);
	if (blame->build) {
		char *build = without_root(blame->build, line.root, NULL);

		add_word(&line, "--build");
		add_word(&line, build);
		free(build);
	}
	add_word(&line, "--");
	add_words(&line, &suite->command);
	buf_puts(&line.quoted, is_top(suite->directory) ? "" : ")");
	text = finish_line(&line, LONGEST_COMMAND);
	if (!text || strstr(text, REDACTED))
		string_replace(&text, xstrdup("culprit run --budget 8h"));
	strvec_release(&settings);
	strvec_release(&words);
	return text;
}

const char *commands_best(const struct commands *commands)
{
	return commands->repro ? commands->repro : commands->own;
}

void commands_release(struct commands *commands)
{
	free(commands->own);
	free(commands->repro);
	free(commands->addition);
}
