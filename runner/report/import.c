#include "report/import.h"

#include "base/files.h"
#include "base/text.h"
#include "diagnose/failure.h"
#include "model/journal.h"
#include "model/junit.h"
#include "report/safe_text.h"

#include <inttypes.h>

enum {
	REASON_BYTES = 2000
};

struct importer {
	const char *path;
	struct stacks *stacks;
	struct run *run;
	struct buf *log;
	struct strmap suites;
	VEC(struct strmap) occurrences; /* by suite: how often each name has been seen */
	uint64_t hash;
	bool too_many;
};

static int suite_position(struct importer *importer, const char *given)
{
	struct buf name = {0};
	int position;

	text_clean_name(&name, span_of(*given ? given : path_name(importer->path)));
	position = strmap_get(&importer->suites, buf_string(&name));
	if (position < 0) {
		position = (int)VEC_PUSH(&importer->run->suites,
					 (struct suite){.name = buf_detach(&name)});
		strmap_set(&importer->suites, VEC_LAST(&importer->run->suites)->name, position);
		VEC_PUSH(&importer->occurrences, (struct strmap){0});
	}
	buf_release(&name);
	return position;
}

static const struct test *add_test(struct importer *importer, const struct junit_case *source)
{
	int suite = suite_position(importer, source->suite);
	struct strmap *seen = &importer->occurrences.items[suite];
	struct buf name = {0};
	struct test *test;

	safe_line(&name, source->id, SIZE_MAX);
	test = run_add_test(importer->run,
			    (struct test){.suite = suite,
					  .name = buf_detach(&name),
					  .file = *source->file ? xstrdup(source->file) : NULL,
					  .line = source->line});
	test->occurrence = strmap_get(seen, test->name) + 1;
	strmap_set(seen, test->name, test->occurrence);
	importer->run->suites.items[suite].listed++;
	return test;
}

static void describe_failure(struct importer *importer, const struct junit_case *source,
			     struct attempt *attempt)
{
	struct buf *log = importer->log;
	size_t start = log->len, report_end;
	struct failure failure = {.ending = ENDING_FAILED};

	safe_text(log, source->report, SIZE_MAX);
	buf_puts(log, log->len > start ? "\n" : "");
	report_end = log->len;
	safe_text(log, source->output, SIZE_MAX);
	buf_puts(log, log->len > report_end ? "\n" : "");
	failure.report = (struct span){log->data + start, report_end - start};
	failure.output = span_from(buf_span(log), report_end);
	attempt->seen = ENDING_FAILED;
	attempt->cause = failure_cause(importer->stacks, &failure);
	attempt->log = 1;
	attempt->log_offset = (int64_t)start;
	attempt->log_length = (int64_t)(log->len - start);
}

static void add_case(void *context, const struct junit_case *source)
{
	struct importer *importer = context;
	struct attempt attempt = {.seen = source->ending, .duration = source->duration};
	char facts[64];

	if (source->ending == ENDING_UNFINISHED) {
		run_add_note(importer->run, NOTE_DISTRUST, "%s", source->name);
		return;
	}
	importer->too_many |= importer->run->tests.len >= MOST_TESTS;
	if (importer->too_many)
		return;
	attempt.test = add_test(importer, source)->id;
	if (source->ending == ENDING_PASSED && source->failed_retries) {
		struct attempt earlier = {.test = attempt.test, .displaced = true};

		earlier.note = xstrdup("passed only when its own runner retried it");
		describe_failure(importer, source, &earlier);
		run_add_attempt(importer->run, earlier);
	} else if (source->ending == ENDING_FAILED) {
		describe_failure(importer, source, &attempt);
	} else if (source->ending == ENDING_SKIPPED && source->report.len) {
		struct buf reason = {0};

		safe_text(&reason, source->report, REASON_BYTES);
		attempt.note = buf_detach(&reason);
	}
	run_add_attempt(importer->run, attempt);
	importer->run->end.duration += source->duration;
	snprintf(facts, sizeof(facts), " %d %g\n", source->ending, source->duration);
	importer->hash =
		hash_bytes(hash_bytes(importer->hash, span_of(source->id)), span_of(facts));
}

int import_junit(const char *path, struct stacks *stacks, struct results *results, struct buf *log,
		 struct error *err)
{
	/* The same file with the same results is the same run. */
	char *absolute = path_absolute(path);
	struct run *run = xcalloc(1, sizeof(*run));
	struct importer importer = {.path = path,
				    .stacks = stacks,
				    .run = run,
				    .log = log,
				    .hash = hash_bytes(HASH_START, span_of(absolute))};
	int rc = junit_read(path, add_case, &importer, err);

	if (rc == 0 && importer.too_many)
		rc = error_set(err, ERR_USAGE, "%s holds more than the limit of %d tests", path,
			       MOST_TESTS);
	run->facts.id = xasprintf("%016" PRIx64, importer.hash);
	run->facts.version = xstrdup(CULPRIT_VERSION);
	run->facts.imported = true;
	run->ended = true;
	run->end.first_pass = run->end.duration;
	VEC_PUSH(&results->runs, run);
	VEC_EACH (seen, &importer.occurrences)
		strmap_release(seen);
	VEC_RELEASE(&importer.occurrences);
	strmap_release(&importer.suites);
	free(absolute);
	return rc;
}
