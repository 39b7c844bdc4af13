#include "model/journal.h"

#include "base/text.h"
#include "model/migration.h"

enum {
	LONGEST_RECORD = 128 << 20,
	MOST_PROCESSES = 4 * MOST_TESTS,
	SPARE_PROCESSES = 100000, /* that ran no test, in one run */
	SPARE_PROCESSES_IN_FILE = 10 * SPARE_PROCESSES,
	MOST_SHARDS = 100000,
	MOST_UNFINISHED_NAMED = 8
};

static bool within(int64_t position, size_t count)
{
	return position >= 0 && (uint64_t)position < count;
}

static bool all_tests_exist(const struct run *run, const struct intvec *tests)
{
	VEC_EACH (test, tests)
		if (!within(*test, run->tests.len))
			return false;
	return true;
}

static void clean_name(char **name)
{
	struct buf clean = {0};

	text_clean_name(&clean, span_of(*name));
	string_replace(name, buf_detach(&clean));
}

static bool read_facts(struct run *run, const json_t *json)
{
	struct run_facts *facts = &run->facts;

	shape_release(&run_facts_shape, facts);
	return shape_read(&run_facts_shape, facts, json) && facts->shards >= 0 &&
	       within(facts->shard, (size_t)facts->shards + 1) && !facts->shard == !facts->shards;
}

static bool read_tree(struct run *run, const json_t *json)
{
	VEC_PUSH(&run->patched_trees, (struct patched_tree){0});
	return shape_read(&patched_tree_shape, VEC_LAST(&run->patched_trees), json);
}

static bool read_suite(struct run *run, const json_t *json)
{
	int64_t position = json_int_at(json, "suite");
	struct suite *suite;
	bool valid;

	if (!within(position, run->suites.len + 1))
		return false;
	if ((size_t)position == run->suites.len)
		VEC_PUSH(&run->suites, (struct suite){0});
	suite = &run->suites.items[position];
	shape_release(&suite_shape, suite);
	valid = shape_read(&suite_shape, suite, json);
	clean_name(&suite->name);
	return valid;
}

static bool read_test(struct run *run, const json_t *json)
{
	struct test test = {0};

	if (!shape_read(&test_shape, &test, json) || !within(test.suite, run->suites.len)) {
		shape_release(&test_shape, &test);
		return false;
	}
	clean_name(&test.name);
	run_add_test(run, test);
	return true;
}

static bool lies_in_logs(const struct attempt *attempt)
{
	if (attempt->details)
		VEC_EACH (file, &attempt->details->files)
			if (!file->name || file->log <= 0 || file->offset < 0 || file->length < 0)
				return false;
	return attempt->log >= 0 && attempt->log_offset >= 0 && attempt->log_length >= 0;
}

static bool read_attempt(struct run *run, const json_t *json)
{
	struct attempt attempt = {0};

	/* A process number is an index, so it may not run far ahead of what the file has shown. */
	if (!shape_read(&attempt_shape, &attempt, json) || !within(attempt.test, run->tests.len) ||
	    !within(attempt.conditions.tree, run_tree_count(run)) ||
	    !within(attempt.process,
		    MIN(4 * run->attempt_count + SPARE_PROCESSES, MOST_PROCESSES)) ||
	    !all_tests_exist(run, &attempt.conditions.after) || !lies_in_logs(&attempt) ||
	    (ending_is_failure(attempt_ending(&attempt)) && !attempt.cause)) {
		attempt_release(&attempt);
		return false;
	}
	run_add_attempt(run, attempt);
	return true;
}

static bool read_evidence(struct run *run, const json_t *json)
{
	int64_t position = json_int_at(json, "test");
	struct test *test;

	if (!within(position, run->tests.len))
		return false;
	test = run->tests.items[position];
	if (!test->evidence)
		test->evidence = xcalloc(1, sizeof(*test->evidence));
	shape_release(&trunk_evidence_shape, test->evidence);
	return shape_read(&trunk_evidence_shape, test->evidence, json);
}

static bool read_note(struct run *run, const json_t *json)
{
	VEC_PUSH(&run->notes, (struct note){0});
	return shape_read(&note_shape, VEC_LAST(&run->notes), json) && VEC_LAST(&run->notes)->text;
}

static bool read_health(struct run *run, const json_t *json)
{
	struct health_event *event;

	VEC_PUSH(&run->health, (struct health_event){0});
	event = VEC_LAST(&run->health);
	return shape_read(&health_event_shape, event, json) && event->problem &&
	       all_tests_exist(run, &event->stranded);
}

static bool read_difference(struct run *run, const json_t *json)
{
	struct difference *difference;
	bool valid;

	VEC_PUSH(&run->differences, (struct difference){0});
	difference = VEC_LAST(&run->differences);
	valid = shape_read(&difference_shape, difference, json);
	clean_name(&difference->suite);
	clean_name(&difference->name);
	return valid;
}

static bool read_blame(struct run *run, const json_t *json)
{
	struct blame *blame;
	bool valid;

	VEC_PUSH(&run->blames, (struct blame){0});
	blame = VEC_LAST(&run->blames);
	valid = shape_read(&blame_shape, blame, json) && within(blame->test, run->tests.len);
	VEC_EACH (hunk, &blame->hunks)
		valid &= hunk->file && hunk->first_line > 0 && hunk->last_line >= hunk->first_line;
	return valid;
}

static bool read_divergence(struct run *run, const json_t *json)
{
	struct divergence *divergence;

	VEC_PUSH(&run->divergences, (struct divergence){0});
	divergence = VEC_LAST(&run->divergences);
	return shape_read(&divergence_shape, divergence, json) &&
	       within(divergence->test, run->tests.len) && divergence->launch > 0 &&
	       divergence->launches >= 0;
}

static bool read_end(struct run *run, const json_t *json)
{
	run->ended = true;
	run->end = (struct run_end){0};
	return shape_read(&run_end_shape, &run->end, json) && within(run->end.signal, 65);
}

static const struct {
	const char *type;
	bool (*read)(struct run *run, const json_t *json);
} readers[] = {
	{"attempt", read_attempt},       {"test", read_test}, {"run", read_facts},
	{"facts", read_facts},           {"tree", read_tree}, {"suite", read_suite},
	{"evidence", read_evidence},     {"note", read_note}, {"health", read_health},
	{"difference", read_difference}, {"end", read_end},   {"blame", read_blame},
	{"divergence", read_divergence},
};

/* `format` is that of the records so far. */
static int read_record(json_t *json, struct results *results, struct run **run, int64_t *format,
		       struct error *err)
{
	const char *type;

	if (*run && *format < 2)
		migrate_from_format_1(json, *run);
	type = json_text_at(json, "record");
	if (string_equals(type, "run")) {
		*format = json_int_at(json, "format");
		if (*format > JOURNAL_VERSION)
			return error_set(err, ERR_USAGE,
					 "a newer culprit wrote this journal (format %lld; this "
					 "one reads %d)",
					 (long long)*format, JOURNAL_VERSION);
		if (*run && json_true_at(json, "resumes")) {
			run_reopen(*run);
			return 0;
		}
		*run = xcalloc(1, sizeof(**run));
		VEC_PUSH(&results->runs, *run);
	}
	if (!type || !*run)
		return error_set(err, ERR_USAGE, "not a record of a culprit journal");
	for (size_t i = 0; i < COUNT_OF(readers); i++)
		if (strcmp(type, readers[i].type) == 0 && !readers[i].read(*run, json))
			return error_set(err, ERR_USAGE, "a damaged %s record", readers[i].type);
	(*run)->facts.excuses_alone |= *format < 2;
	if ((*run)->tests.len > MOST_TESTS)
		return error_set(err, ERR_USAGE, "a run has more than the limit of %d tests",
				 MOST_TESTS);
	if ((*run)->facts.shards > MOST_SHARDS)
		return error_set(err, ERR_USAGE, "a run has more than the limit of %d shards",
				 MOST_SHARDS);
	return 0;
}

/* `started` is emptied. A run that ended has said itself what was running. */
static void name_unfinished(struct run *run, struct intvec *started)
{
	size_t named = 0;

	VEC_EACH (test, started)
		if (run && !run->ended && within(*test, run->tests.len) &&
		    !run->tests.items[*test]->attempts && named++ < MOST_UNFINISHED_NAMED)
			run_add_passing_note(run, "`%s` was still running when the run was killed",
					     run->tests.items[*test]->name);
	started->len = 0;
}

/* False at the end of the file, also when that comes in mid-line. */
static bool read_line(FILE *stream, struct buf *line)
{
	char piece[4096];

	buf_truncate(line, 0);
	while (line->len <= LONGEST_RECORD && fgets(piece, sizeof(piece), stream)) {
		buf_puts(line, piece);
		if (line->len && line->data[line->len - 1] == '\n')
			return true;
	}
	return line->len > LONGEST_RECORD;
}

int journal_read(FILE *stream, const char *label, struct results *results, struct error *err)
{
	struct run *run = NULL;
	struct buf line = {0};
	struct intvec started = {0};
	size_t processes = 0; /* of the runs before `run` */
	int64_t format = 0;
	int rc = 0;

	for (size_t number = 1; rc == 0 && read_line(stream, &line); number++) {
		const struct run *before = run;
		const char *start =
			string_after(buf_string(&line), "{\"record\":\"start\",\"test\":");
		json_t *json;

		if (line.len > LONGEST_RECORD) {
			rc = error_set(err, ERR_USAGE,
				       "%s:%zu: a record is longer than the limit of %d MB", label,
				       number, LONGEST_RECORD >> 20);
			break;
		}
		/* There is one for each test, and all that matters of it needs no parser. */
		if (start) {
			VEC_PUSH(&started, (int)strtol(start, NULL, 10));
			continue;
		}
		json = json_loadb(line.data, line.len, 0, NULL);
		if (string_equals(json_text_at(json, "record"), "run"))
			name_unfinished(run, &started);
		if (read_record(json, results, &run, &format, err))
			rc = error_context(err, "%s:%zu", label, number);
		json_decref(json);
		/* Otherwise each short run of a small file could claim its spare ones in full. */
		processes += before && before != run ? before->first_attempts.len : 0;
		if (rc == 0 && processes > 4 * number + SPARE_PROCESSES_IN_FILE)
			rc = error_set(err, ERR_USAGE, "%s:%zu: far more processes than attempts",
				       label, number);
	}
	if (rc == 0 && ferror(stream))
		rc = error_errno(err, "cannot read %s", label);
	name_unfinished(run, &started);
	VEC_RELEASE(&started);
	buf_release(&line);
	return rc;
}
