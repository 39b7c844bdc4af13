#include "session/selection.h"

#include "base/secrets.h"
#include "base/text.h"
#include "schedule/shards.h"
#include "session/recall.h"
#include "session/record.h"
#include "session/repeat.h"
#include "session/target.h"

#include <inttypes.h>

/* Starting a test early only matters when it could be the last to finish. */
#define LONG_TEST_SECONDS 1.0
#define LONG_TEST_FACTOR 4
#define RECENT_FAILURE_URGENCY 1e6F

/* The tests that the filters leave, over all shards. */
struct candidates {
	struct intvec listed;
	VEC(char *) names; /* as reports show them; most are the listing's own strings */
	struct test_forecast *forecasts;
	int *shard_of; /* NULL when not sharded */
};

char *selection_name(const char *raw)
{
	struct buf name = {0};

	text_clean_name(&name, span_of(raw));
	secrets_redact(&name);
	return buf_detach(&name);
}

struct test *selection_add_test(struct suite_run *suite, struct test test, int listed)
{
	VEC_PUSH(&suite->session->listed_of, listed);
	return run_add_test(suite->session->run, test);
}

struct needs selection_needs(const struct target *target, int listed)
{
	const struct listed_test *test = &target->listing.tests.items[listed];
	struct test_rule rule = target_rule(target, listed);

	return (struct needs){.group = test->group,
			      .slots = MAX(test->slots, 1),
			      .gpus = (short)MIN(rule.gpus, INT16_MAX),
			      .whole_gpu = rule.whole_gpu};
}

static bool any_matches(const struct strvec *patterns, const char *name)
{
	for (size_t i = 0; patterns && i < patterns->len; i++)
		if (strcmp(patterns->items[i], name) == 0 ||
		    wildcard_matches(patterns->items[i], name))
			return true;
	return false;
}

static void find_earlier_failures(const struct suite_run *suite, struct strmap *names)
{
	VEC_EACH (run, &suite->session->options->failed_in->runs)
		VEC_EACH (test, &(*run)->tests)
			if ((*test)->status == STATUS_FAILED &&
			    string_equals((*run)->suites.items[(*test)->suite].name,
					  suite->config->name))
				strmap_set(names, (*test)->name, 1);
}

static bool lists_all(const struct target *target, const struct strmap *names)
{
	size_t found = 0;

	for (size_t listed = 0; listed < target->listing.tests.len; listed++) {
		char *name = selection_name(target->listing.tests.items[listed].name);

		found += target->occurrences[listed] == 0 && strmap_get(names, name) > 0;
		free(name);
	}
	return found >= names->len;
}

/* `only` may be NULL. */
static bool is_wanted(const struct suite_run *suite, const char *name, const struct strmap *only)
{
	const struct session_options *options = suite->session->options;

	if (options->repeat)
		return suite_is_opaque(suite) || repeats_concern(options->repeat, name);
	return (!options->filters || !options->filters->len ||
		any_matches(options->filters, name)) &&
	       !any_matches(options->excludes, name) && (!only || strmap_get(only, name) > 0);
}

static void drop_candidates(const struct listing *listing, struct candidates *candidates)
{
	for (size_t i = 0; i < candidates->names.len; i++)
		if (candidates->names.items[i] !=
		    listing->tests.items[candidates->listed.items[i]].name)
			free(candidates->names.items[i]);
	VEC_RELEASE(&candidates->listed);
	VEC_RELEASE(&candidates->names);
}

static void filter(struct suite_run *suite, struct candidates *candidates)
{
	const struct session_options *options = suite->session->options;
	const struct target *target = &suite->sides[TREE_CHANGE];
	const struct strmap *only = NULL;
	struct strmap failed = {0};
	bool any_wanted = false;

	if (options->failed_in)
		find_earlier_failures(suite, &failed);
	/* For a failure outside any test, or inside a program, the whole suite must run. */
	if (options->failed_in && lists_all(target, &failed))
		only = &failed;
	for (size_t listed = 0; listed < target->listing.tests.len; listed++) {
		const struct listed_test *test = &target->listing.tests.items[listed];
		char *name = selection_name(test->name);
		bool wanted = is_wanted(suite, name, only);

		any_wanted |= wanted;
		if (wanted || (test->every_shard && !options->repeat)) {
			VEC_PUSH(&candidates->listed, (int)listed);
			string_share(&name, test->name);
			VEC_PUSH(&candidates->names, name);
		} else {
			free(name);
		}
	}
	/* Fixtures alone are no selection. */
	if (!any_wanted)
		drop_candidates(&target->listing, candidates);
	strmap_release(&failed);
}

static void plan_shards(const struct suite_run *suite, struct candidates *candidates)
{
	size_t count = candidates->listed.len;
	double *seconds = xcalloc(count, sizeof(*seconds));

	for (size_t i = 0; i < count; i++)
		seconds[i] = candidates->forecasts[i].duration;
	candidates->shard_of = xcalloc(count, sizeof(int));
	shards_plan((const char *const *)candidates->names.items, seconds, count,
		    suite->session->run->facts.shards, candidates->shard_of);
	free(seconds);
}

/* Sums, so that the order of the listing does not matter. */
static int describe_selection(struct suite_run *suite, const struct candidates *candidates,
			      struct error *err)
{
	struct suite *described = &suite->session->run->suites.items[suite->id];
	uint64_t names = 0, plan = 0;
	char *list_hash, *plan_hash;
	bool changed;

	for (size_t i = 0; i < candidates->names.len; i++) {
		uint64_t hash = hash_bytes(HASH_START, span_of(candidates->names.items[i]));

		hash ^= hash >> 29;
		names += hash;
		plan += hash * (candidates->shard_of ? (uint64_t)candidates->shard_of[i] : 1);
	}
	list_hash = xasprintf("%016" PRIx64, names);
	plan_hash = xasprintf("%016" PRIx64, plan);
	changed = described->list_hash && (!string_equals(described->list_hash, list_hash) ||
					   !string_equals(described->plan_hash, plan_hash));
	string_replace(&described->list_hash, list_hash);
	string_replace(&described->plan_hash, plan_hash);
	if (changed)
		return error_set(err, ERR_USAGE, "cannot resume: the tests of %s have changed",
				 described->name);
	described->listed = (int)candidates->names.len;
	described->filtered = candidates->names.len < suite->sides[TREE_CHANGE].listing.tests.len;
	journal_update_suite(&suite->session->journal, suite->id);
	return 0;
}

/* The suite's tests that a resumed run already holds, by name; those of one name form a chain. */
struct known_tests {
	struct strmap last;
	int *previous;
};

/* Neighbouring tests share a file, and resolving it takes system calls. */
struct file_names {
	const char *given;
	char *resolved;
};

static void index_known(const struct suite_run *suite, struct known_tests *known)
{
	const struct run *run = suite->session->run;

	known->previous = xcalloc(run->tests.len, sizeof(int));
	VEC_EACH (each, &run->tests) {
		const struct test *test = *each;

		if (test->suite != suite->id || test->scope != SCOPE_TEST)
			continue;
		known->previous[test->id] = strmap_get(&known->last, test->name);
		strmap_set(&known->last, test->name, test->id);
	}
}

static struct test *find_or_add(struct suite_run *suite, const struct known_tests *known,
				int listed, char **name, struct file_names *files)
{
	const struct target *target = &suite->sides[TREE_CHANGE];
	struct listed_test *found = &target->listing.tests.items[listed];
	struct session *session = suite->session;
	struct test test = {.suite = suite->id, .occurrence = target->occurrences[listed]};

	for (int id = strmap_get(&known->last, *name); id >= 0; id = known->previous[id]) {
		if (session->run->tests.items[id]->occurrence == test.occurrence) {
			session->listed_of.items[id] = listed;
			return session->run->tests.items[id];
		}
	}
	if (!string_equals(files->given, found->file)) {
		files->given = found->file;
		string_replace(&files->resolved, target_file_name(target, found->file));
	}
	found->name_given_away = *name == found->name;
	test.name = *name;
	test.file = xstrdup(files->resolved);
	test.line = found->line;
	*name = NULL;
	return selection_add_test(suite, test, listed);
}

static float urgency_of(const struct suite_run *suite, const struct listed_test *test,
			const struct test_forecast *forecast, double mean_seconds)
{
	if (suite->jobs == 1)
		return 0;
	if (forecast->failed_recently)
		return RECENT_FAILURE_URGENCY + (float)forecast->duration;
	if (forecast->duration > MAX(LONG_TEST_SECONDS, LONG_TEST_FACTOR * mean_seconds))
		return (float)forecast->duration;
	return (float)MAX(test->cost, 0);
}

static void fill_queue(struct suite_run *suite, struct candidates *candidates)
{
	const struct target *target = &suite->sides[TREE_CHANGE];
	size_t count = target->listing.tests.len;
	struct queue_item *items = xcalloc(count, sizeof(*items));
	struct known_tests known = {0};
	struct file_names files = {0};
	double mean = 0;

	index_known(suite, &known);
	for (size_t i = 0; i < candidates->listed.len; i++)
		mean += candidates->forecasts[i].duration / (double)candidates->listed.len;
	for (size_t i = 0; i < candidates->listed.len; i++) {
		int listed = candidates->listed.items[i];
		const struct listed_test *test = &target->listing.tests.items[listed];
		const struct test_forecast *forecast = &candidates->forecasts[i];

		if (candidates->shard_of && !test->every_shard &&
		    candidates->shard_of[i] != suite->session->run->facts.shard)
			continue;
		suite->test_of[listed] =
			find_or_add(suite, &known, listed, &candidates->names.items[i], &files)->id;
		items[listed] = (struct queue_item){selection_needs(target, listed),
						    (float)forecast->duration,
						    urgency_of(suite, test, forecast, mean),
						    forecast->gpu_memory_mib,
						    QUEUE_PENDING,
						    test->follows};
		suite->session->total++;
	}
	queue_init(&suite->queue, items, count);
	strmap_release(&known.last);
	free(known.previous);
	free(files.resolved);
}

/* Tests that are left out, that are known not to run, or that ran before the run was resumed. */
static void settle_without_running(struct suite_run *suite)
{
	struct session *session = suite->session;
	const struct listing *listing = &suite->sides[TREE_CHANGE].listing;

	for (int listed = 0; (size_t)listed < listing->tests.len; listed++) {
		int id = suite->test_of[listed];
		const struct attempt *first =
			id < 0 ? NULL : test_first_attempt(session->run->tests.items[id]);
		const char *skipped = listing->tests.items[listed].skipped;

		session->done += first != NULL;
		if (id < 0 || first)
			record_settled(suite, listed, first ? first->ending : ENDING_UNFINISHED);
		else if (skipped && !session->options->repeat)
			record_commit(&(struct job){.suite = suite},
				      (struct attempt){.test = id,
						       .ending = ENDING_SKIPPED,
						       .note = note_text(span_of(skipped))});
	}
}

int selection_make(struct suite_run *suite, struct error *err)
{
	const struct listing *listing = &suite->sides[TREE_CHANGE].listing;
	size_t count = listing->tests.len;
	struct candidates candidates = {0};
	int rc;

	suite->test_of = xcalloc(count, sizeof(int));
	memset(suite->test_of, -1, count * sizeof(int));
	filter(suite, &candidates);
	candidates.forecasts = xcalloc(candidates.listed.len, sizeof(*candidates.forecasts));
	recall_forecast(suite, (const char *const *)candidates.names.items, candidates.names.len,
			candidates.forecasts);
	if (suite->session->run->facts.shards)
		plan_shards(suite, &candidates);
	rc = describe_selection(suite, &candidates, err);
	if (rc == 0) {
		fill_queue(suite, &candidates);
		settle_without_running(suite);
	}
	drop_candidates(listing, &candidates);
	free(candidates.forecasts);
	free(candidates.shard_of);
	return rc;
}
