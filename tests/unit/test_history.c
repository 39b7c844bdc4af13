#include "support/unit.h"

#include "base/files.h"
#include "history/onset.h"
#include "verdict/judge.h"

#include <sys/stat.h>

struct fixture {
	char *folder, *path;
	struct history *history;
	struct results runs;
	struct trunk_evidence evidence;
	struct history_scope scope;
};

static struct history *open_history(const char *folder, const char *name)
{
	char *path = path_join(folder, name);
	struct history *history;
	struct error err;

	if (history_open(&history, path, true, &err) != 0)
		fail_msg("%s", err.message);
	free(path);
	return history;
}

static int set_up(void **state)
{
	struct fixture *fixture = xcalloc(1, sizeof(*fixture));

	fixture->folder = temporary_folder();
	fixture->path = path_join(fixture->folder, "history.db");
	fixture->history = open_history(fixture->folder, "history.db");
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	history_close(fixture->history);
	results_release(&fixture->runs);
	shape_release(&trunk_evidence_shape, &fixture->evidence);
	tree_remove(fixture->folder);
	free(fixture->folder);
	free(fixture->path);
	free(fixture);
	return 0;
}

static void add_attempt(struct run *run, int test, char letter, bool first)
{
	struct attempt attempt = {.test = test,
				  .purpose = first ? PURPOSE_FIRST : PURPOSE_CONFIRM,
				  .seen = letter == 's' ? ENDING_SKIPPED : ENDING_PASSED,
				  .duration = 2,
				  .gpu_memory_mib = 600};

	if (letter == 'f' || letter == 'g' || letter == 'd') {
		attempt.seen = ENDING_FAILED;
		attempt.cause = xcalloc(1, sizeof(*attempt.cause));
		attempt.cause->kind = KIND_ASSERTION;
		attempt.cause->message = xasprintf("check %c", letter);
		VEC_PUSH(&attempt.cause->marks,
			 (struct failure_mark){.signature = xasprintf("%c", letter)});
	}
	if (letter == 'd' || letter == 'D') {
		attempt.purpose = PURPOSE_DIAGNOSE;
		attempt.conditions.method.switches = SWITCH_NO_CACHE;
	}
	run_add_attempt(run, attempt);
}

/*
 * `tests` is like "a=p b=fpp c= !d=f": a letter an attempt (f and g are two ways to fail, and d and
 * D fail and pass under switches), with ! before a collection error. Commit N's parent is N - 1.
 */
static struct run *make_run(struct fixture *fixture, int commit, const char *tests)
{
	struct run *run = xcalloc(1, sizeof(*run));
	struct span rest = span_of(tests), word, name;

	run->facts.id = xasprintf("run %zu", fixture->runs.runs.len);
	run->facts.revision.commit = xasprintf("%040x", commit);
	run->facts.revision.base = xasprintf("%040x", commit - 1);
	VEC_PUSH(&run->suites, (struct suite){.name = xstrdup("unit"), .listed = 1});
	while (span_split(&rest, ' ', &word)) {
		enum scope scope = span_take(&word, "!") ? SCOPE_COLLECTION : SCOPE_TEST;
		struct test *test;

		span_split(&word, '=', &name);
		test = run_add_test(run, (struct test){.name = span_dup(name), .scope = scope});
		for (size_t i = 0; i < word.len; i++)
			add_attempt(run, test->id, word.data[i], i == 0);
	}
	judge_run(run);
	VEC_PUSH(&fixture->runs.runs, run);
	return run;
}

static void record_in(struct history *history, const struct run *run)
{
	struct error err;

	if (history_record(history, run, &err) != 0)
		fail_msg("%s", err.message);
}

static void record(struct fixture *fixture, int commit, const char *tests)
{
	record_in(fixture->history, make_run(fixture, commit, tests));
}

/* As in a clone of depth 1, only the baseline itself is known. */
static struct history_view *open_view(struct fixture *fixture, const struct run *run)
{
	struct strvec commits = {0};
	struct history_view *view;

	strvec_push(&commits, run->facts.revision.base);
	fixture->scope.commits = &commits;
	assert_int_equal(history_view_open(&view, fixture->history, run, 0, &fixture->scope, NULL),
			 0);
	fixture->scope.commits = NULL;
	strvec_release(&commits);
	return view;
}

static const struct trunk_evidence *evidence_for(struct fixture *fixture, const struct run *run)
{
	struct history_view *view = open_view(fixture, run);

	assert_int_equal(history_evidence(view, run->tests.items[0], &fixture->evidence, NULL), 0);
	history_view_free(view);
	return &fixture->evidence;
}

static const struct trunk_evidence *evidence_at(struct fixture *fixture, int base, const char *test)
{
	return evidence_for(fixture, make_run(fixture, base + 1, test));
}

static void each_way_of_being_recorded_is_told_apart(void **state)
{
	const struct trunk_evidence *evidence;

	record(*state, 1, "passes=p skips=s fails=ffgpdD");
	assert_int_equal(evidence_at(*state, 1, "skips=f")->recorded, RECORDED_SKIPPED);
	assert_int_equal(evidence_at(*state, 1, "added=f")->recorded, RECORDED_ABSENT);
	assert_int_equal(evidence_at(*state, 2, "passes=f")->recorded, RECORDED_NOTHING);
	evidence = evidence_at(*state, 1, "passes=f");
	assert_int_equal(evidence->recorded, RECORDED_RAN);
	assert_int_equal(evidence->base_attempts, 1);
	assert_int_equal(evidence->failures.len, 0);

	evidence = evidence_at(*state, 1, "fails=f");
	assert_int_equal(evidence->base_attempts, 4);
	assert_int_equal(evidence->failures.len, 2);
	assert_string_equal(evidence->failures.items[0].cause->message, "check f");
	assert_int_equal(evidence->failures.items[0].on_base, 2);
	assert_int_equal(evidence->failures.items[1].on_base, 1);
}

static void an_incomplete_run_proves_no_pass_and_no_absence(void **state)
{
	struct fixture *fixture = *state;
	struct run *filtered = make_run(fixture, 2, "a=p"), *other = make_run(fixture, 3, "a=p");

	record(fixture, 1, "a=p stopped=");
	filtered->suites.items[0].filtered = true;
	record_in(fixture->history, filtered);
	strvec_push_each(&other->suites.items[0].command, "pytest", "-k", "a");
	record_in(fixture->history, other);
	record(fixture, 4, "a=p !test_b.py=f");
	assert_int_equal(evidence_at(fixture, 1, "stopped=f")->recorded, RECORDED_NOTHING);
	for (int commit = 1; commit <= 4; commit++) {
		assert_int_equal(evidence_at(fixture, commit, "b=f")->recorded, RECORDED_NOTHING);
		assert_int_equal(evidence_at(fixture, commit, "a=f")->recorded, RECORDED_RAN);
		assert_int_equal(evidence_at(fixture, commit, "!test_c.py=f")->base_attempts,
				 commit == 4);
	}
}

static void shards_add_up(void **state)
{
	struct fixture *fixture = *state;

	for (int shard = 1; shard <= 3; shard++) {
		struct run *run =
			make_run(fixture, 1, (const char *[]){"a=p", "", "b=f"}[shard - 1]);

		assert_int_equal(evidence_at(fixture, 1, "c=f")->recorded, RECORDED_NOTHING);
		run->facts.shard = shard;
		run->facts.shards = 3;
		record_in(fixture->history, run);
		record_in(fixture->history, run);
	}
	assert_int_equal(evidence_at(fixture, 1, "c=f")->recorded, RECORDED_ABSENT);
	assert_int_equal(evidence_at(fixture, 1, "a=f")->base_attempts, 1);
	assert_int_equal(evidence_at(fixture, 1, "b=f")->failures.items[0].on_base, 1);
}

static void only_the_same_kind_of_run_is_evidence(void **state)
{
	struct fixture *fixture = *state;
	struct run *runs[3];

	for (size_t i = 0; i < COUNT_OF(runs); i++)
		runs[i] = make_run(fixture, 1, "a=ff");
	runs[0]->facts.variant = xstrdup("debug");
	runs[1]->facts.platform.key = xstrdup("H100");
	runs[2]->facts.method.tool = TOOL_MEMCHECK;
	for (size_t i = 0; i < COUNT_OF(runs); i++)
		record_in(fixture->history, runs[i]);
	assert_int_equal(evidence_at(fixture, 1, "a=f")->recorded, RECORDED_NOTHING);
	for (size_t i = 0; i < COUNT_OF(runs); i++) {
		string_replace(&runs[i]->facts.revision.base, xasprintf("%040x", 1));
		assert_int_equal(evidence_for(fixture, runs[i])->base_attempts, 2);
	}
}

static void ancestors_give_flake_rates_but_not_breakages(void **state)
{
	static const char *const past[] = {"a=fp", "a=fpp", "a=ffff", "a=ffff",
					   "a=s",  "a=p",   "a=p"};
	struct fixture *fixture = *state;
	const struct trunk_evidence *evidence;

	for (size_t i = 0; i < COUNT_OF(past); i++)
		record(fixture, (int)i + 1, past[i]);
	fixture->scope.window = 5;
	evidence = evidence_at(fixture, 7, "a=f");
	assert_string_equal(evidence->timeline, "iffspp");
	assert_int_equal(evidence->ancestor_attempts, 4);
	assert_int_equal(evidence->failures.items[0].on_ancestors, 1);
	assert_int_equal(evidence->failures.items[0].on_base, 0);
}

static void differences_are_listed(void **state)
{
	struct fixture *fixture = *state;
	struct run *run = make_run(fixture, 13, "fixed=p flaky=p off=s same=p calm=p");
	struct history_view *view;
	struct buf found = {0};

	for (int commit = 1; commit <= 12; commit++)
		record(fixture, commit, "fixed=ff flaky=fp off=p same=p calm=p gone=p");
	VEC_PUSH(&run->facts.quarantine, (struct quarantine_entry){.test = xstrdup("*l*")});
	view = open_view(fixture, run);
	history_add_differences(view, run);
	VEC_EACH (difference, &run->differences)
		buf_printf(&found, "%s %d, ", difference->name, difference->kind);
	assert_string_equal(found.data, "fixed 0, off 2, calm 3, gone 1, ");
	history_view_free(view);
	buf_release(&found);
}

static struct run *in_leg(struct run *run, const char *leg)
{
	run->facts.leg = xstrdup(leg);
	return run;
}

static void a_leg_uses_records_without_one_until_it_has_its_own(void **state)
{
	struct fixture *fixture = *state;

	record(fixture, 1, "a=fp");
	record(fixture, 2, "a=fp");
	record_in(fixture->history, in_leg(make_run(fixture, 2, "a=ff"), "CL"));
	record_in(fixture->history, in_leg(make_run(fixture, 2, "a=p"), "CPU"));
	assert_string_equal(
		evidence_for(fixture, in_leg(make_run(fixture, 3, "a=f"), "CL"))->timeline, "f");
	assert_string_equal(
		evidence_for(fixture, in_leg(make_run(fixture, 3, "a=f"), "CPU"))->timeline, "p");
	assert_string_equal(
		evidence_for(fixture, in_leg(make_run(fixture, 3, "a=f"), "HIP"))->timeline, "ii");
	assert_string_equal(
		evidence_for(fixture, in_leg(make_run(fixture, 2, "a=f"), "CL"))->timeline, "i");
}

static void an_unsteady_name_is_not_called_absent(void **state)
{
	struct fixture *fixture = *state;
	struct run *filtered = make_run(fixture, 3, "a=p");

	record(fixture, 1, "scan[A100]=ff sum[0x7f0000001230]=ff");
	assert_int_equal(evidence_at(fixture, 1, "scan[T4]=f")->recorded, RECORDED_NOTHING);
	assert_int_equal(evidence_at(fixture, 1, "scan[T4]=f scan[A100]=f")->recorded,
			 RECORDED_ABSENT);
	assert_int_equal(evidence_at(fixture, 1, "sum[0x7f0000004560]=f")->base_attempts, 2);
	filtered->suites.items[0].selectors = xstrdup("of a filter in a variable");
	record_in(fixture->history, filtered);
	assert_int_equal(evidence_at(fixture, 3, "b=f")->recorded, RECORDED_NOTHING);
}

static void expect_shortfall(struct fixture *fixture, struct run *run, struct shortfall expected)
{
	struct history_view *view = open_view(fixture, run);

	history_add_differences(view, run);
	history_view_free(view);
	assert_memory_equal(&run->suites.items[0].shortfall, &expected, sizeof(expected));
}

static void what_passed_and_is_lost_is_counted(void **state)
{
	struct fixture *fixture = *state;
	struct run *opaque = make_run(fixture, 2, "a=p");

	record(fixture, 1, "a=p b=p c=p broken=ff off=s");
	expect_shortfall(fixture, make_run(fixture, 2, "a=p b=s"), (struct shortfall){3, 2});
	expect_shortfall(fixture, make_run(fixture, 2, "x=p y=p z=p"), (struct shortfall){3, 0});
	expect_shortfall(fixture, make_run(fixture, 2, "x=p y=s z=s"), (struct shortfall){3, 2});
	opaque->suites.items[0].framework = xstrdup("command");
	expect_shortfall(fixture, opaque, (struct shortfall){2, 2});
	/* A script that chooses its shard by a variable has one command for both. */
	record(fixture, 5, "a=p b=p c=p");
	record(fixture, 5, "d=p");
	expect_shortfall(fixture, make_run(fixture, 6, "d=p"), (struct shortfall){1, 0});
}

static void expect_last_tested(struct fixture *fixture, int commit, int known, int expected)
{
	struct strvec commits = {0};
	char *found;

	for (int parent = commit - 1; parent >= commit - known; parent--)
		strvec_pushf(&commits, "%040x", parent);
	found = history_last_tested(fixture->history, make_run(fixture, commit, "a=f"),
				    &(struct trunk_line){&commits, .is_cut = known < commit - 1});
	assert_int_equal(found ? strtol(found, NULL, 16) : 0, expected);
	strvec_release(&commits);
	free(found);
}

static void a_trunk_run_looks_back_to_the_last_whole_run(void **state)
{
	struct fixture *fixture = *state;

	record(fixture, 4, "a=p stopped=");
	expect_last_tested(fixture, 6, 5, 4);
	record(fixture, 2, "a=p");
	expect_last_tested(fixture, 6, 5, 2);
	expect_last_tested(fixture, 6, 1, 2);
	expect_last_tested(fixture, 2, 1, 0);
}

static void forecasts_roll(void **state)
{
	struct fixture *fixture = *state;
	struct run *slower = make_run(fixture, 2, "a=p b=f");
	struct test_forecast forecasts[3];

	record(fixture, 1, "a=p b=p");
	slower->tests.items[0]->attempts->duration = 12;
	record_in(fixture->history, slower);
	assert_int_equal(history_forecast(fixture->history, "unit", (const char *[]){"a", "b", "c"},
					  3, forecasts, NULL),
			 0);
	assert_float_equal(forecasts[0].duration, 5, 0.01);
	assert_int_equal(forecasts[0].gpu_memory_mib, 600);
	assert_true(!forecasts[0].failed_recently && forecasts[1].failed_recently);
	assert_true(forecasts[2].duration == 0);
}

static void merging_renumbers_and_repeats_nothing(void **state)
{
	struct fixture *fixture = *state;
	struct history *other = open_history(fixture->folder, "other.db");
	size_t added;

	record(fixture, 1, "a=ff b=p");
	record_in(other, make_run(fixture, 1, "c=s b=gp a=f"));
	for (size_t expected = 2; expected-- > 0;) {
		assert_int_equal(history_merge(fixture->history, other, &added, NULL), 0);
		assert_int_equal(added, expected);
	}
	assert_int_equal(evidence_at(fixture, 1, "a=f")->failures.items[0].on_base, 3);
	assert_int_equal(evidence_at(fixture, 1, "b=f")->base_attempts, 3);
	assert_string_equal(fixture->evidence.failures.items[0].cause->message, "check g");
	assert_int_equal(evidence_at(fixture, 1, "c=f")->recorded, RECORDED_SKIPPED);
	history_close(other);
}

static void a_tampered_history_is_merged_not_at_all(void **state)
{
	static const char *const edits[] = {
		"UPDATE results SET test = 99999999",   "UPDATE results SET attempts = -1",
		"UPDATE causes SET json = '['",         "UPDATE blobs SET data = x'ff'",
		"UPDATE runs SET commit_id = '$(id)'",  "DELETE FROM tests WHERE name = 'a'",
		"UPDATE tests SET id = id + (1 << 30)", "CREATE VIEW extra AS SELECT 1"};
	struct fixture *fixture = *state;

	for (size_t i = 0; i < COUNT_OF(edits); i++) {
		struct history *other = open_history(fixture->folder, (char[]){(char)('a' + i), 0});
		struct error err;
		size_t added;

		record_in(other, make_run(fixture, 1, "a=p b=f"));
		assert_int_equal(sqlite3_exec(other->db, edits[i], NULL, NULL, NULL), SQLITE_OK);
		assert_int_equal(history_merge(fixture->history, other, &added, &err), -1);
		assert_contains(err.message, "is corrupt");
		assert_int_equal(database_value(fixture->history, "SELECT count(*) FROM tests", ""),
				 0);
		history_close(other);
	}
}

static void old_commits_are_pruned_with_what_only_they_used(void **state)
{
	struct fixture *fixture = *state;
	struct history *history = fixture->history;

	record(fixture, 1, "old=g a=p");
	sqlite3_exec(history->db, "UPDATE runs SET recorded_at = 1; UPDATE tests SET seen_at = 1",
		     NULL, NULL, NULL);
	record(fixture, 2000, "a=f");
	assert_int_equal(sqlite3_exec(history->db,
				      "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 "
				      "FROM n WHERE i < 1100) "
				      "INSERT INTO runs SELECT NULL, i, printf('%040x', i), "
				      "parent, suite, variant, "
				      "platform, selection, plan, shard, shards, complete, gpu, i, "
				      "seconds, covered, "
				      "skipped, quarantine, command FROM n, runs WHERE id = 2",
				      NULL, NULL, NULL),
			 SQLITE_OK);
	record(fixture, 2001, "a=p");
	assert_int_equal(database_value(history, "SELECT count(*) FROM runs", ""), 1000);
	assert_int_equal(database_value(history, "SELECT count(*) FROM tests", ""), 1);
	assert_int_equal(database_value(history, "SELECT count(*) FROM causes", ""), 1);
	assert_int_equal(evidence_at(fixture, 1, "a=f")->recorded, RECORDED_NOTHING);
	assert_int_equal(evidence_at(fixture, 2000, "a=f")->failures.items[0].on_base, 1);
}

static void the_oldest_runs_go_when_the_file_is_too_large(void **state)
{
	struct fixture *fixture = *state;
	struct history *history = fixture->history;
	struct stat status;

	record(fixture, 1, "old=g a=p");
	record(fixture, 2, "a=f");
	assert_int_equal(sqlite3_exec(history->db,
				      "UPDATE blobs SET data = zeroblob(200000000) "
				      "WHERE id = (SELECT covered FROM runs WHERE id = 1)",
				      NULL, NULL, NULL),
			 SQLITE_OK);
	record(fixture, 3, "a=p");
	assert_int_equal(stat(fixture->path, &status), 0);
	assert_in_range(status.st_size, 1, 1000000);
	assert_int_equal(evidence_at(fixture, 1, "a=f")->recorded, RECORDED_NOTHING);
	assert_int_equal(evidence_at(fixture, 2, "a=f")->failures.items[0].on_base, 1);
}

static void a_version_1_file_is_still_read(void **state)
{
	struct fixture *fixture = *state;
	const struct trunk_evidence *evidence;
	struct buf sql = {0};
	sqlite3 *db;

	history_close(fixture->history);
	tree_remove(fixture->path);
	assert_int_equal(file_read(TESTS_DIR "/unit/data/history-v1.sql", 1 << 20, &sql, NULL), 0);
	assert_int_equal(sqlite3_open(fixture->path, &db), SQLITE_OK);
	assert_int_equal(sqlite3_exec(db, sql.data, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(db);
	buf_release(&sql);
	fixture->history = open_history(fixture->folder, "history.db");
	record(fixture, 3, "a=p b=p c=s");
	evidence = evidence_at(fixture, 2, "b=f");
	assert_string_equal(evidence->timeline, "if");
	assert_string_equal(evidence->failures.items[0].cause->message, "check f");
	assert_int_equal(evidence_at(fixture, 2, "c=f")->recorded, RECORDED_SKIPPED);
	assert_int_equal(evidence_at(fixture, 2, "d=f")->recorded, RECORDED_ABSENT);
}

static void sets_survive_encoding(void **state)
{
	for (unsigned one_in = 1; one_in < 3000; one_in *= 3) {
		struct idset set = {0}, copy = {0};
		struct buf bytes = {0};
		unsigned seed = one_in;

		for (int id = 1; id <= 20000; id++)
			if (id == 20000 || (unsigned)rand_r(&seed) % one_in == 0 || id / 700 == 3)
				idset_add(&set, id);
		idset_encode(&set, &bytes);
		assert_true(idset_decode(&copy, buf_span(&bytes), 20000));
		assert_int_equal(copy.len, set.len);
		assert_memory_equal(copy.items, set.items, set.len * sizeof(*set.items));
		assert_false(idset_decode(&copy, buf_span(&bytes), 19999));
		VEC_RELEASE(&set);
		VEC_RELEASE(&copy);
		buf_release(&bytes);
	}
}

/* p is one pass, f six failures, i one failure in six and - no result. */
static struct onset onset_of(const char *letters)
{
	struct showing showings[64];
	size_t count = strlen(letters);

	for (size_t i = 0; i < count; i++) {
		char letter = letters[i];

		showings[i] = (struct showing){.letter = letter, .broken = letter == 'f'};
		showings[i].failures = letter == 'f' ? 6 : letter == 'i';
		showings[i].attempts = showings[i].failures ? 6 : letter == 'p';
	}
	return onset_find(showings, count);
}

static void the_latest_onset_is_found(void **state)
{
	struct onset onset = onset_of("pffpip-f-f");

	assert_true(onset.steady && onset.good == 5 && onset.bad == 7 && onset.fixed == -1);
	assert_int_equal(onset.repeats, 1);
	assert_int_equal(onset_of("pff-pp").fixed, 4);
	assert_int_equal(onset_of("-ff").good, -1);
	assert_int_equal(onset_of("pp-").bad, -1);

	onset = onset_of("pfppppippip");
	assert_true(!onset.steady && onset.bad == 6 && onset.good == 2);
	assert_true(onset.failures == 2 && onset.attempts == 15);
	assert_in_range(onset.repeats, 33, 100);
}

#define WITH_HISTORY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_HISTORY(each_way_of_being_recorded_is_told_apart),
		WITH_HISTORY(an_incomplete_run_proves_no_pass_and_no_absence),
		WITH_HISTORY(shards_add_up),
		WITH_HISTORY(only_the_same_kind_of_run_is_evidence),
		WITH_HISTORY(ancestors_give_flake_rates_but_not_breakages),
		WITH_HISTORY(differences_are_listed),
		WITH_HISTORY(a_leg_uses_records_without_one_until_it_has_its_own),
		WITH_HISTORY(an_unsteady_name_is_not_called_absent),
		WITH_HISTORY(what_passed_and_is_lost_is_counted),
		WITH_HISTORY(a_trunk_run_looks_back_to_the_last_whole_run),
		WITH_HISTORY(forecasts_roll),
		WITH_HISTORY(merging_renumbers_and_repeats_nothing),
		WITH_HISTORY(a_tampered_history_is_merged_not_at_all),
		WITH_HISTORY(old_commits_are_pruned_with_what_only_they_used),
		WITH_HISTORY(the_oldest_runs_go_when_the_file_is_too_large),
		WITH_HISTORY(a_version_1_file_is_still_read),
		cmocka_unit_test(sets_survive_encoding),
		cmocka_unit_test(the_latest_onset_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
