#include "model/run.h"

#include "base/secrets.h"
#include "base/text.h"
#include "model/shown.h"

#include <stdarg.h>
#include <stdio.h>

const char *const scope_names[] = {"test", "collection", "process", NULL};
static const char *const fate_names[] = {"passed", "failed", "dropped", NULL};
static const char *const level_names[] = {"info", "warning", "distrust", NULL};

enum {
	BLOCK_LENGTH = 16 /* small, as a merge may hold thousands of runs with one test */
};

// clang-format off
const struct shape platform_shape = SHAPE(struct platform,
	FIELD(struct platform, key, STRING),
	FIELD(struct platform, gpu, STRING),
	FIELD(struct platform, gpu_count, INT),
	FIELD(struct platform, driver, STRING),
	FIELD(struct platform, toolkit, STRING));

const struct shape run_facts_shape = SHAPE(struct run_facts,
	FIELD(struct run_facts, id, STRING),
	FIELD(struct run_facts, version, STRING),
	FIELD(struct run_facts, started_at, INT64),
	FIELD_OF(struct run_facts, revision, OBJECT, &revision_shape),
	FIELD_OF(struct run_facts, platform, OBJECT, &platform_shape),
	FIELD(struct run_facts, variant, STRING),
	FIELD(struct run_facts, leg, STRING),
	FIELD(struct run_facts, job, STRING),
	FIELD(struct run_facts, url, STRING),
	FIELD(struct run_facts, seeds, STRINGS),
	FIELD_OF(struct run_facts, method, OBJECT, &method_shape),
	FIELD(struct run_facts, shard, INT),
	FIELD(struct run_facts, shards, INT),
	FIELD(struct run_facts, on_trunk, BOOL),
	FIELD(struct run_facts, advisory, BOOL),
	FIELD(struct run_facts, merged, BOOL),
	FIELD(struct run_facts, copied, BOOL),
	FIELD(struct run_facts, imported, BOOL),
	FIELD(struct run_facts, handpicked, BOOL),
	FIELD(struct run_facts, no_reruns, BOOL),
	FIELD(struct run_facts, excuses_alone, BOOL),
	FIELD(struct run_facts, trunk_problem, STRING),
	FIELD_OF(struct run_facts, quarantine, LIST, &quarantine_entry_shape),
	FIELD(struct run_facts, max_lost, STRING),
	FIELD(struct run_facts, edits, STRING),
	FIELD(struct run_facts, variables, STRINGS),
	FIELD(struct run_facts, configuration, STRING));

const struct shape patched_tree_shape = SHAPE(struct patched_tree,
	FIELD(struct patched_tree, commit, STRING),
	FIELD_OF(struct patched_tree, hunks, LIST, &hunk_shape));

const struct shape suite_shape = SHAPE(struct suite,
	FIELD(struct suite, name, STRING),
	FIELD(struct suite, framework, STRING),
	FIELD(struct suite, command, STRINGS),
	FIELD(struct suite, directory, STRING),
	FIELD(struct suite, env, STRINGS),
	FIELD(struct suite, timeout, DOUBLE),
	FIELD(struct suite, listed, INT),
	FIELD(struct suite, list_hash, STRING),
	FIELD(struct suite, plan_hash, STRING),
	FIELD(struct suite, selectors, STRING),
	FIELD(struct suite, filtered, BOOL),
	FIELD(struct suite, reruns_whole, BOOL),
	FIELD(struct suite, shares_process, BOOL),
	FIELD(struct suite, used_gpu_on_trunk, BOOL),
	FIELD(struct suite, versions, STRINGS),
	FIELD(struct suite, drift, STRINGS),
	FIELD_OF(struct suite, shortfall, OBJECT, &shortfall_shape),
	FIELD_OF(struct suite, older_shortfall, OBJECT, &shortfall_shape),
	FIELD_OF(struct suite, fate, ENUM, fate_names),
	FIELD(struct suite, started_by, STRING),
	FIELD(struct suite, unfollowed, STRINGS));

const struct shape test_shape = SHAPE(struct test,
	FIELD(struct test, suite, INT),
	FIELD(struct test, name, STRING),
	FIELD(struct test, occurrence, INT),
	FIELD_OF(struct test, scope, ENUM, scope_names),
	FIELD(struct test, file, STRING),
	FIELD(struct test, line, INT),
	FIELD(struct test, matches, STRING));

const struct shape note_shape = SHAPE(struct note,
	FIELD_OF(struct note, level, ENUM, level_names),
	FIELD(struct note, text, STRING),
	FIELD(struct note, passing, BOOL));

const struct shape health_event_shape = SHAPE(struct health_event,
	FIELD(struct health_event, gpu, STRING),
	FIELD(struct health_event, problem, STRING),
	FIELD(struct health_event, at, DOUBLE),
	FIELD(struct health_event, stranded, INTS));

const struct shape run_end_shape = SHAPE(struct run_end,
	FIELD(struct run_end, duration, DOUBLE),
	FIELD(struct run_end, first_pass, DOUBLE),
	FIELD(struct run_end, verdicts, DOUBLE),
	FIELD(struct run_end, trunk_build, DOUBLE),
	FIELD(struct run_end, workers, INT),
	FIELD(struct run_end, signal, INT),
	FIELD(struct run_end, budget_needed, INT),
	FIELD(struct run_end, budget_spent, BOOL));

static const struct shape run_shape = SHAPE(struct run,
	FIELD_OF(struct run, facts, OBJECT, &run_facts_shape),
	FIELD_OF(struct run, patched_trees, LIST, &patched_tree_shape),
	FIELD_OF(struct run, suites, LIST, &suite_shape),
	FIELD_OF(struct run, notes, LIST, &note_shape),
	FIELD_OF(struct run, health, LIST, &health_event_shape),
	FIELD_OF(struct run, blames, LIST, &blame_shape),
	FIELD_OF(struct run, divergences, LIST, &divergence_shape),
	FIELD_OF(struct run, differences, LIST, &difference_shape));
// clang-format on

/* A million tests would spend a tenth of their memory on malloc's own records. */
/* Whoever reads the journal later does not have the real name. */
static char *match_quarantine(const struct run *run, const char *name)
{
	struct buf matches = {0};

	buf_putc(&matches, '\n');
	VEC_EACH (entry, &run->facts.quarantine)
		if (entry->test && wildcard_matches(entry->test, name))
			buf_printf(&matches, "%s\n", entry->test);
	return buf_detach(&matches);
}

bool test_is_covered(const struct run *run, const struct test *test,
		     const struct quarantine_entry *entry)
{
	const char *suite = run->suites.items[test->suite].name;
	char *line;
	bool found;

	if (!test->matches || !entry->test)
		return quarantine_covers(entry, real_name(suite), test->name);
	line = xasprintf("\n%s\n", entry->test);
	found = strstr(test->matches, line) &&
		(!entry->suite || wildcard_matches(entry->suite, real_name(suite)));
	free(line);
	return found;
}

struct test *run_add_test(struct run *run, struct test test)
{
	struct test *stored;

	if (run->tests.len % BLOCK_LENGTH == 0)
		VEC_PUSH(&run->test_blocks, xcalloc(BLOCK_LENGTH, sizeof(test)));
	stored = *VEC_LAST(&run->test_blocks) + run->tests.len % BLOCK_LENGTH;
	*stored = test;
	stored->id = (int)run->tests.len;
	if (test.name && !test.matches && real_name(test.name) != test.name)
		stored->matches = match_quarantine(run, real_name(test.name));
	if (run->tests.len)
		string_share(&stored->file, (*VEC_LAST(&run->tests))->file);
	VEC_PUSH(&run->tests, stored);
	return stored;
}

static double started_in(const struct run *run, int test, int process)
{
	EACH_ATTEMPT (attempt, run->tests.items[test])
		if (attempt->process == process)
			return attempt->started;
	return 0;
}

/* A failure is journalled late when its GPU is checked first, so the order is that of the starts.
 */
static void note_first_attempt(struct run *run, struct attempt *attempt)
{
	const struct attempt *before;
	struct intvec *order;
	size_t at;

	while (run->first_attempts.len <= (size_t)attempt->process)
		VEC_PUSH(&run->first_attempts, (struct intvec){0});
	order = &run->first_attempts.items[attempt->process];
	at = VEC_PUSH(order, attempt->test);
	for (; at && started_in(run, order->items[at - 1], attempt->process) > attempt->started;
	     at--)
		order->items[at] = order->items[at - 1];
	order->items[at] = attempt->test;
	before = at ? test_first_attempt(run->tests.items[order->items[at - 1]]) : NULL;
	attempt->follows_pass = before && (before->follows_pass || before->ending == ENDING_PASSED);
}

struct attempt *run_attempt(const struct run *run, size_t position)
{
	return run->attempt_blocks.items[position / BLOCK_LENGTH] + position % BLOCK_LENGTH;
}

const struct test *run_opaque_entry(const struct run *run, int suite)
{
	if (string_equals(run->suites.items[suite].framework, "command"))
		VEC_EACH (test, &run->tests)
			if ((*test)->suite == suite && (*test)->scope == SCOPE_TEST)
				return *test;
	return NULL;
}

size_t run_tree_count(const struct run *run)
{
	return TREE_TRUNK + 1 + run->patched_trees.len;
}

const struct blame *run_blame(const struct run *run, const struct test *test)
{
	if (test->judgement && test->judgement->verdict == VERDICT_NEW)
		for (size_t at = run->blames.len; at-- > 0;)
			if (run->blames.items[at].test == test->id)
				return &run->blames.items[at];
	return NULL;
}

const struct divergence *run_divergence(const struct run *run, const struct test *test)
{
	VEC_EACH (divergence, &run->divergences)
		if (divergence->test == test->id && test->judgement &&
		    (divergence->reference == REFERENCE_PASSING_RUN ||
		     test->judgement->verdict == VERDICT_NEW))
			return divergence;
	return NULL;
}

struct attempt *run_add_attempt(struct run *run, struct attempt attempt)
{
	struct attempt **end = &run->tests.items[attempt.test]->attempts;
	size_t position = run->attempt_count++;

	/* This spares a stressed test's list a walk for each attempt. */
	if (position && run_attempt(run, position - 1)->test == attempt.test)
		end = &run_attempt(run, position - 1)->next;
	while (*end)
		end = &(*end)->next;
	if (position % BLOCK_LENGTH == 0)
		VEC_PUSH(&run->attempt_blocks, xcalloc(BLOCK_LENGTH, sizeof(attempt)));
	attempt.ending = attempt_ending(&attempt);
	*end = run_attempt(run, position);
	**end = attempt;
	if (attempt.purpose == PURPOSE_FIRST && attempt.process > 0 &&
	    !attempt.conditions.after.len && run->tests.items[attempt.test]->scope == SCOPE_TEST)
		note_first_attempt(run, *end);
	return *end;
}

static void add_note(struct run *run, struct note note, const char *format, va_list args)
{
	char raw[4096];
	struct buf text = {0};

	vsnprintf(raw, sizeof(raw), format, args);
	buf_puts(&text, raw);
	secrets_redact(&text);
	VEC_EACH (known, &run->notes) {
		if (known->level == note.level && string_equals(known->text, text.data)) {
			buf_release(&text);
			return;
		}
	}
	note.text = buf_detach(&text);
	VEC_PUSH(&run->notes, note);
}

void run_add_note(struct run *run, enum note_level level, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_note(run, (struct note){.level = level}, format, args);
	va_end(args);
}

void run_add_passing_note(struct run *run, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_note(run, (struct note){.level = NOTE_DISTRUST, .passing = true}, format, args);
	va_end(args);
}

void run_add_passing_warning(struct run *run, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_note(run, (struct note){.level = NOTE_WARNING, .passing = true}, format, args);
	va_end(args);
}

const struct attempt *test_first_attempt(const struct test *test)
{
	EACH_ATTEMPT (attempt, test)
		if (attempt->purpose == PURPOSE_FIRST && !attempt->displaced &&
		    attempt->ending != ENDING_UNFINISHED)
			return attempt;
	return NULL;
}

void run_predecessors(const struct run *run, const struct attempt *attempt, struct intvec *tests)
{
	const struct intvec *order = &attempt->conditions.after;

	if (!order->len && attempt->purpose == PURPOSE_FIRST && attempt->process > 0 &&
	    (size_t)attempt->process < run->first_attempts.len)
		order = &run->first_attempts.items[attempt->process];
	for (size_t i = 0; i < order->len && order->items[i] != attempt->test; i++)
		VEC_PUSH(tests, order->items[i]);
}

void run_reopen(struct run *run)
{
	size_t kept = 0;

	VEC_EACH (note, &run->notes) {
		if (note->passing)
			shape_release(&note_shape, note);
		else
			run->notes.items[kept++] = *note;
	}
	run->notes.len = kept;
	run->facts.merged = run->facts.copied = false;
	run->ended = false;
	run->end = (struct run_end){0};
}

static void test_release(struct test *test)
{
	for (struct attempt *attempt = test->attempts; attempt; attempt = attempt->next)
		attempt_release(attempt);
	if (test->evidence)
		shape_release(&trunk_evidence_shape, test->evidence);
	free(test->evidence);
	judgement_free(test->judgement);
	shape_release(&test_shape, test);
}

void run_free(struct run *run)
{
	if (!run)
		return;
	VEC_EACH (test, &run->tests) {
		if (test != VEC_LAST(&run->tests) && test[1]->file == (*test)->file)
			(*test)->file = NULL;
		test_release(*test);
	}
	VEC_RELEASE(&run->tests);
	VEC_EACH (block, &run->test_blocks)
		free(*block);
	VEC_RELEASE(&run->test_blocks);
	VEC_EACH (block, &run->attempt_blocks)
		free(*block);
	VEC_RELEASE(&run->attempt_blocks);
	VEC_EACH (order, &run->first_attempts)
		VEC_RELEASE(order);
	VEC_RELEASE(&run->first_attempts);
	shape_release(&run_shape, run);
	free(run);
}

void results_release(struct results *results)
{
	VEC_EACH (run, &results->runs)
		run_free(*run);
	VEC_RELEASE(&results->runs);
}
