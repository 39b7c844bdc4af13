#include "model/run.h"

const char *const scope_names[] = {"test", "collection", "process", NULL};
static const char *const level_names[] = {"info", "warning", "distrust", NULL};

enum {
	BLOCK_BYTES = 1 << 15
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
	FIELD(struct run_facts, job, STRING),
	FIELD(struct run_facts, url, STRING),
	FIELD(struct run_facts, seeds, STRINGS),
	FIELD_OF(struct run_facts, method, OBJECT, &method_shape),
	FIELD(struct run_facts, shard, INT),
	FIELD(struct run_facts, shards, INT),
	FIELD(struct run_facts, on_trunk, BOOL),
	FIELD(struct run_facts, advisory, BOOL),
	FIELD(struct run_facts, merged, BOOL),
	FIELD(struct run_facts, imported, BOOL),
	FIELD(struct run_facts, no_reruns, BOOL),
	FIELD(struct run_facts, trunk_problem, STRING),
	FIELD_OF(struct run_facts, quarantine, LIST, &quarantine_entry_shape),
	FIELD(struct run_facts, configuration, STRING));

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
	FIELD(struct suite, filtered, BOOL),
	FIELD(struct suite, reruns_whole, BOOL),
	FIELD(struct suite, used_gpu_on_trunk, BOOL));

const struct shape test_shape = SHAPE(struct test,
	FIELD(struct test, suite, INT),
	FIELD(struct test, name, STRING),
	FIELD(struct test, occurrence, INT),
	FIELD_OF(struct test, scope, ENUM, scope_names),
	FIELD(struct test, file, STRING),
	FIELD(struct test, line, INT));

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
	FIELD(struct run_end, trunk_build, DOUBLE),
	FIELD(struct run_end, workers, INT),
	FIELD(struct run_end, signal, INT),
	FIELD(struct run_end, budget_spent, BOOL));

static const struct shape run_shape = SHAPE(struct run,
	FIELD_OF(struct run, facts, OBJECT, &run_facts_shape),
	FIELD_OF(struct run, suites, LIST, &suite_shape),
	FIELD_OF(struct run, notes, LIST, &note_shape),
	FIELD_OF(struct run, health, LIST, &health_event_shape),
	FIELD_OF(struct run, differences, LIST, &difference_shape));
// clang-format on

/* A million tests would spend a tenth of their memory on malloc's own records. */
static void *allocate(struct run *run, size_t size)
{
	if (!run->blocks.len || run->block_used + size > BLOCK_BYTES) {
		VEC_PUSH(&run->blocks, xcalloc(1, BLOCK_BYTES));
		run->block_used = 0;
	}
	run->block_used += size;
	return *VEC_LAST(&run->blocks) + run->block_used - size;
}

struct test *run_add_test(struct run *run, struct test test)
{
	struct test *stored = allocate(run, sizeof(*stored));

	*stored = test;
	stored->id = (int)run->tests.len;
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
static void note_first_attempt(struct run *run, const struct attempt *attempt)
{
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
}

struct attempt *run_add_attempt(struct run *run, struct attempt attempt)
{
	struct attempt **end = &run->tests.items[attempt.test]->attempts;

	if (run->latest && run->latest->test == attempt.test)
		end = &run->latest->next;
	while (*end)
		end = &(*end)->next;
	*end = allocate(run, sizeof(**end));
	attempt.order = run->attempt_count++;
	**end = attempt;
	run->latest = *end;
	if (attempt.purpose == PURPOSE_FIRST && attempt.process > 0 && !attempt.after.len &&
	    run->tests.items[attempt.test]->scope == SCOPE_TEST)
		note_first_attempt(run, *end);
	return *end;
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
	const struct intvec *order = &attempt->after;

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
	run->facts.merged = false;
	run->ended = false;
	run->end = (struct run_end){0};
}

static void test_release(struct test *test)
{
	for (struct attempt *attempt = test->attempts; attempt; attempt = attempt->next)
		shape_release(&attempt_shape, attempt);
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
	VEC_EACH (block, &run->blocks)
		free(*block);
	VEC_RELEASE(&run->blocks);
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
