#include "session/selection.h"

#include "base/secrets.h"
#include "base/text.h"
#include "history/durations.h"
#include "model/shown.h"
#include "model/suggestions.h"
#include "model/test_names.h"
#include "schedule/shards.h"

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

static bool any_matches(const struct strvec *patterns, const char *name)
{
	for (size_t i = 0; patterns && i < patterns->len; i++)
		if (name_is(patterns->items[i], name) ||
		    wildcard_matches(patterns->items[i], real_name(name)))
			return true;
	return false;
}

bool filters_take(const struct session_options *options, const char *name)
{
	return (!options->filters || !options->filters->len ||
		any_matches(options->filters, name)) &&
	       !any_matches(options->excludes, name);
}

/* The earlier run may have known other secrets. Gives false if the listing lacks the test. */
static bool take_failure(const char *name, const struct strvec *listed,
			 const struct strmap *positions, struct strmap *wanted)
{
	int at = strmap_get(positions, name);
	bool found = at >= 0 && (size_t)at < listed->len;

	if (found)
		strmap_set(wanted, listed->items[at], 1);
	for (size_t i = 0; at < 0 && strstr(name, REDACTED) && i < listed->len; i++) {
		if (redaction_fits(name, real_name(listed->items[i]))) {
			strmap_set(wanted, listed->items[i], 1);
			found = true;
		}
	}
	return found;
}

/* `wanted` borrows from `listed`. Gives whether the listing has all that failed. */
static bool find_earlier_failures(const struct session *session, const struct listed_suite *tests,
				  struct strvec *listed, struct strmap *wanted)
{
	struct strmap positions = {0};
	bool all = true;

	VEC_EACH (test, &tests->listing.tests) {
		strvec_push_owned(listed, shown_name(test->name));
		strmap_set(&positions, *VEC_LAST(listed), (int)listed->len - 1);
		strmap_set(&positions, real_name(*VEC_LAST(listed)), (int)listed->len - 1);
	}
	VEC_EACH (run, &session->options->failed_in->runs)
		VEC_EACH (test, &(*run)->tests)
			if ((*test)->status == STATUS_FAILED &&
			    string_equals((*run)->suites.items[(*test)->suite].name,
					  tests->spec->config->name))
				all &= take_failure((*test)->name, listed, &positions, wanted);
	strmap_release(&positions);
	return all;
}

/* Filters and shards then choose among the tests that it starts, so it always runs. */
static bool is_lone_script(const struct session *session, const struct suite_spec *suite)
{
	return suite->takes_over && session->suites.len == 1;
}

static bool is_sharded(const struct session *session, const struct suite_spec *suite)
{
	return session->run->facts.shards &&
	       (suite->started_by ? is_lone_script(session, suite->started_by)
				  : !is_lone_script(session, suite));
}

/* `only` may be NULL. */
static bool is_wanted(const struct session *session, const struct listed_suite *tests,
		      const char *name, const struct strmap *only)
{
	const struct session_options *options = session->options;

	if (options->repeat)
		return tests->spec->opaque || repeats_concern(options->repeat, name);
	return is_lone_script(session, tests->spec) ||
	       (filters_take(options, name) && (!only || strmap_get(only, name) > 0));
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

static void filter(const struct session *session, const struct listed_suite *tests,
		   struct candidates *candidates)
{
	const struct session_options *options = session->options;
	const struct strmap *only = NULL;
	struct strvec all_names = {0};
	struct strmap failed = {0};
	bool any_wanted = false;

	/* For a failure outside any test, or inside a program, the whole suite must run. */
	if (options->failed_in && find_earlier_failures(session, tests, &all_names, &failed))
		only = &failed;
	for (size_t listed = 0; listed < tests->listing.tests.len; listed++) {
		const struct listed_test *test = &tests->listing.tests.items[listed];
		char *name = shown_name(test->name);
		bool wanted = is_wanted(session, tests, name, only);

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
		drop_candidates(&tests->listing, candidates);
	strmap_release(&failed);
	strvec_release(&all_names);
}

/* The first pattern without the stars around it, or NULL. */
static char *typed_name(const struct session_options *options)
{
	struct span typed;

	if (!options->filters || !options->filters->len)
		return NULL;
	typed = span_of(options->filters->items[0]);
	typed = span_from(typed, strspn(typed.data, "*"));
	while (typed.len && typed.data[typed.len - 1] == '*')
		typed.len--;
	return span_dup(typed);
}

static void keep_near_names(struct session *session, const struct listing *listing)
{
	char *typed = typed_name(session->options);
	struct suggestions near = {typed};

	if (!typed)
		return;
	/* A name that a pattern matches was left out for another reason. */
	VEC_EACH (test, &listing->tests)
		if (!any_matches(session->options->filters, test->name))
			suggestions_weigh(&near, test->name);
	for (size_t at = 0; at < near.count; at++)
		strvec_push_unique(&session->near_filter, near.nearest[at]);
	free(typed);
}

char *filters_hint(const struct session *session)
{
	char *typed = typed_name(session->options), *hint;
	struct suggestions near = {typed};

	VEC_EACH (name, &session->near_filter)
		suggestions_weigh(&near, *name);
	hint = suggestions_text(&near, "");
	free(typed);
	return hint;
}

/* Never by the history itself, which differs between jobs, and when a job is run again. */
static void plan_shards(const struct session *session, const struct listed_suite *tests,
			struct candidates *candidates)
{
	size_t count = candidates->listed.len;
	double *seconds = xcalloc(count, sizeof(*seconds));
	const char **names = xcalloc(count, sizeof(*names));

	for (size_t i = 0; i < count; i++)
		names[i] = real_name(candidates->names.items[i]);
	for (size_t i = 0; i < count; i++)
		seconds[i] = durations_find(session->options->durations,
					    session->run->suites.items[tests->spec->id].name,
					    candidates->names.items[i]);
	candidates->shard_of = xcalloc(count, sizeof(int));
	shards_plan(names, seconds, count, session->run->facts.shards, candidates->shard_of);
	free(seconds);
	free(names);
}

/* Sums, so that the order of the listing does not matter. */
static int describe_selection(struct session *session, const struct listed_suite *tests,
			      const struct candidates *candidates, struct error *err)
{
	struct suite *described = &session->run->suites.items[tests->spec->id];
	uint64_t names = 0, plan = 0;
	char *list_hash, *plan_hash;
	bool changed;

	for (size_t i = 0; i < candidates->names.len; i++) {
		uint64_t hash = test_name_hash(candidates->names.items[i]);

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
	described->filtered = candidates->names.len < tests->listing.tests.len;
	journal_update_suite(&session->journal, tests->spec->id);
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

static void index_known(const struct session *session, const struct listed_suite *tests,
			struct known_tests *known)
{
	const struct run *run = session->run;

	known->previous = xcalloc(run->tests.len, sizeof(int));
	VEC_EACH (each, &run->tests) {
		const struct test *test = *each;

		if (test->suite != tests->spec->id || test->scope != SCOPE_TEST)
			continue;
		known->previous[test->id] = strmap_get(&known->last, test->name);
		strmap_set(&known->last, test->name, test->id);
	}
}

static struct test *find_or_add(const struct session *session, const struct listed_suite *tests,
				const struct known_tests *known, int listed, char **name,
				struct file_names *files)
{
	struct listed_test *found = &tests->listing.tests.items[listed];
	struct test test = {.suite = tests->spec->id, .occurrence = tests->occurrences[listed]};

	for (int id = strmap_get(&known->last, *name); id >= 0; id = known->previous[id]) {
		if (session->run->tests.items[id]->occurrence == test.occurrence)
			return session->run->tests.items[id];
	}
	if (!string_equals(files->given, found->file)) {
		files->given = found->file;
		string_replace(&files->resolved,
			       executor_file_name(session->executor, tests->spec, found->file));
	}
	found->name_given_away = *name == found->name;
	test.name = *name;
	test.file = xstrdup(files->resolved);
	test.line = found->line;
	*name = NULL;
	return run_add_test(session->run, test);
}

static float urgency_of(const struct listed_test *test, const struct test_forecast *forecast,
			double mean_seconds)
{
	if (forecast->failed_recently)
		return RECENT_FAILURE_URGENCY + (float)forecast->duration;
	if (forecast->duration > MAX(LONG_TEST_SECONDS, LONG_TEST_FACTOR * mean_seconds))
		return (float)forecast->duration;
	return (float)MAX(test->cost, 0);
}

static void add_tests(const struct session *session, const struct listed_suite *tests,
		      struct candidates *candidates, struct selection *selection)
{
	size_t count = tests->listing.tests.len;
	struct queue_item *items = xcalloc(count, sizeof(*items));
	struct known_tests known = {0};
	struct file_names files = {0};
	double mean = 0;

	*selection = (struct selection){xcalloc(count, sizeof(int)), items};
	memset(selection->test_of, -1, count * sizeof(int));
	index_known(session, tests, &known);
	for (size_t i = 0; i < candidates->listed.len; i++)
		mean += candidates->forecasts[i].duration / (double)candidates->listed.len;
	for (size_t i = 0; i < candidates->listed.len; i++) {
		int listed = candidates->listed.items[i];
		const struct listed_test *test = &tests->listing.tests.items[listed];
		const struct test_forecast *forecast = &candidates->forecasts[i];

		if (candidates->shard_of && !test->every_shard &&
		    candidates->shard_of[i] != session->run->facts.shard)
			continue;
		selection->test_of[listed] = find_or_add(session, tests, &known, listed,
							 &candidates->names.items[i], &files)
						     ->id;
		items[listed] = (struct queue_item){listed_needs(tests, listed),
						    (float)forecast->duration,
						    urgency_of(test, forecast, mean),
						    forecast->gpu_memory_mib,
						    QUEUE_PENDING,
						    test->follows};
	}
	strmap_release(&known.last);
	free(known.previous);
	free(files.resolved);
}

/* How many tests an opaque command holds shows only once it has run. */
static void announce(const struct session *session, const struct listed_suite *tests,
		     const struct selection *selection)
{
	size_t count = 0;

	if (!session->options->progress || !session->folder || session->options->repeat ||
	    tests->spec->opaque)
		return;
	for (size_t listed = 0; listed < tests->listing.tests.len; listed++)
		count += selection->test_of[listed] >= 0;
	progress_say(session->options->progress, "Running %zu test%s of %s", count, plural(count),
		     session->run->suites.items[tests->spec->id].name);
}

int selection_make(struct session *session, const struct listed_suite *tests,
		   struct selection *selection, struct error *err)
{
	struct candidates candidates = {0};
	int rc;

	filter(session, tests, &candidates);
	if (!candidates.names.len)
		keep_near_names(session, &tests->listing);
	candidates.forecasts = xcalloc(candidates.listed.len, sizeof(*candidates.forecasts));
	trunk_history_forecast(&session->history, tests,
			       (const char *const *)candidates.names.items, candidates.names.len,
			       candidates.forecasts);
	if (is_sharded(session, tests->spec))
		plan_shards(session, tests, &candidates);
	rc = describe_selection(session, tests, &candidates, err);
	if (rc == 0) {
		add_tests(session, tests, &candidates, selection);
		announce(session, tests, selection);
	}
	drop_candidates(&tests->listing, &candidates);
	free(candidates.forecasts);
	free(candidates.shard_of);
	return rc;
}
