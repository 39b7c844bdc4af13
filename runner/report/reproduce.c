#include "report/reproduce.h"

#include "base/secrets.h"
#include "base/text.h"
#include "report/safe_text.h"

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

/* Which devices CI had is a fact about its machine, not about the failure. */
static bool travels(const char *variable)
{
	return strchr(variable, '=') && !secret_name(variable) && !strstr(variable, REDACTED) &&
	       !strstr(variable, "_VISIBLE_DEVICES=");
}

static void add_environment(struct strvec *words, const struct run *run, const struct suite *suite)
{
	struct strvec env = {0};

	env_apply(&env, &run->facts.seeds);
	env_apply(&env, &suite->env);
	VEC_EACH (variable, &env) {
		if (!travels(*variable))
			continue;
		strvec_push(words, "--env");
		strvec_push_owned(
			words, without_root(*variable, run->facts.revision.root, suite->directory));
	}
	strvec_release(&env);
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

static void add_conditions(struct strvec *words, const struct run *run, const struct test *test)
{
	const struct judgement *judgement = test->judgement;
	const struct attempt *first = test_first_attempt(test);
	double timeout = run->suites.items[test->suite].timeout;
	enum tool tool = tool_is_sanitizer(judgement->method.tool) ? judgement->method.tool
								   : run->facts.method.tool;

	VEC_EACH (earlier, &judgement->after)
		strvec_pushf(words, "--after=%s", run->tests.items[*earlier]->name);
	if (timeout > 0 && (judgement->cause->kind == KIND_TIMEOUT ||
			    (first && first->duration > LONG_TEST_SECONDS))) {
		strvec_push(words, "--timeout");
		strvec_pushf(words, "%g", timeout);
	}
	if (judgement->method.switches & SWITCH_NO_CACHE)
		strvec_push(words, "--cold-cache");
	if (tool_is_sanitizer(tool))
		strvec_push_each(words, "--sanitize", tool_names[tool]);
	if (repeats(judgement)) {
		strvec_push(words, "--repeat");
		strvec_pushf(words, "%d", repeats(judgement));
	}
}

static void add_whole_form(struct strvec *words, const struct run *run, const struct test *test)
{
	const struct suite *suite = &run->suites.items[test->suite];

	if (suite->framework)
		strvec_push_each(words, "--framework", suite->framework);
	if (suite->shares_process && string_equals(suite->framework, "ctest"))
		strvec_push(words, "--share-process");
	if (!is_top(suite->directory))
		strvec_push_each(words, "--dir", suite->directory);
	add_environment(words, run, suite);
	if (test->judgement)
		add_conditions(words, run, test);
	strvec_push(words, "--");
	VEC_EACH (word, &suite->command)
		strvec_push_owned(words,
				  without_root(*word, run->facts.revision.root, suite->directory));
}

/* Whether showing the words would change them: a secret, a line end or a stray byte. */
static bool can_be_shown(const struct strvec *words)
{
	struct buf plain = {0}, shown = {0};
	bool same;

	strvec_join(words, " ", &plain);
	safe_line(&shown, plain.data, LONGEST_COMMAND);
	same = string_equals(plain.data, shown.data);
	buf_release(&plain);
	buf_release(&shown);
	return same;
}

/* A # is always in quotes. Parting ## there lets the line into a CI log as it is. */
static void put_words(struct buf *out, const struct strvec *words)
{
	struct buf quoted = {0};

	shell_join(&quoted, words);
	for (const char *c = quoted.data; *c; c++) {
		buf_putc(out, *c);
		buf_puts(out, c[0] == '#' && c[1] == '#' ? "''" : "");
	}
	buf_release(&quoted);
}

void reproduce_command(struct buf *out, const struct run *run, const struct test *test)
{
	struct strvec words = {0};
	struct buf name = {0};
	size_t common;

	if (run->facts.imported || !run->suites.items[test->suite].command.len)
		return;
	safe_line(&name, test->name, SIZE_MAX);
	strvec_push_each(&words, "culprit", "repro");
	strvec_pushf(&words, "--test=%s", buf_string(&name));
	common = words.len;
	add_whole_form(&words, run, test);
	if (!can_be_shown(&words)) {
		while (words.len > common)
			strvec_remove(&words, words.len - 1);
		strvec_push_each(&words, "--from", "culprit-out");
	}
	put_words(out, &words);
	strvec_release(&words);
	buf_release(&name);
}
