#include "report/json.h"

#include "report/json_fields.h"
#include "report/safe_text.h"
#include "report/wording.h"

enum {
	REPORT_VERSION = 1
};

static void put_totals(struct buf *out, const struct outcome *outcome)
{
	field_raw(out, "totals", "{");
	field_int(out, "tests", (int64_t)outcome->tests);
	field_int(out, "passed", (int64_t)outcome->passed);
	field_int(out, "failed", (int64_t)outcome->failed);
	field_int(out, "skipped", (int64_t)outcome->skipped);
	field_int(out, "not_run", (int64_t)outcome->not_run);
	field_int(out, "blocking", (int64_t)outcome->blocking);
	field_raw(out, "verdicts", "{");
	for (size_t i = 0; verdict_names[i]; i++)
		field_int(out, verdict_names[i], (int64_t)outcome->by_verdict[i]);
	buf_puts(out, "}}");
}

static void put_facts(struct buf *out, const struct run_facts *facts)
{
	field_text(out, "id", facts->id);
	field_text(out, "culprit_version", facts->version);
	field_known(out, "started_at", facts->started_at);
	field_text(out, "commit", facts->revision.commit);
	field_text(out, "head", facts->revision.head);
	field_text(out, "trunk", facts->revision.trunk);
	field_text(out, "base", facts->revision.base);
	field_bool(out, "dirty", facts->revision.dirty);
	field_raw(out, "platform", "{");
	field_text(out, "gpu", facts->platform.gpu);
	field_int(out, "gpu_count", facts->platform.gpu_count);
	field_text(out, "driver", facts->platform.driver);
	field_text(out, "toolkit", facts->platform.toolkit);
	buf_putc(out, '}');
	field_text(out, "variant", facts->variant);
	field_text(out, "job", facts->job);
	field_text(out, "url", url_is_safe(facts->url) ? facts->url : NULL);
	field_texts(out, "seeds", &facts->seeds);
	field_known(out, "shard", facts->shard);
	field_known(out, "shards", facts->shards);
	field_bool(out, "on_trunk", facts->on_trunk);
	field_bool(out, "advisory", facts->advisory);
	field_bool(out, "imported", facts->imported);
}

static void put_end(struct buf *out, const struct run *run)
{
	field_bool(out, "ended", run->ended);
	field_known(out, "signal", run->end.signal);
	field_number(out, "duration", run->end.duration);
	field_number(out, "first_pass", run->end.first_pass);
	field_number(out, "trunk_build", run->end.trunk_build);
	field_int(out, "workers", run->end.workers);
	field_bool(out, "budget_spent", run->end.budget_spent);
}

static void put_run(struct buf *out, const struct run *run, const char *label)
{
	item_open(out);
	field_text(out, "label", *label ? label : NULL);
	put_facts(out, &run->facts);
	put_end(out, run);
	field_raw(out, "suites", "[");
	VEC_EACH (suite, &run->suites) {
		item_open(out);
		field_text(out, "name", suite->name);
		field_text(out, "framework", suite->framework);
		field_texts(out, "command", &suite->command);
		field_text(out, "directory", suite->directory);
		field_text(out, "started_by", suite->started_by);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	field_raw(out, "health", "[");
	VEC_EACH (event, &run->health) {
		item_open(out);
		field_text(out, "gpu", event->gpu);
		field_text(out, "problem", event->problem);
		field_number(out, "at", event->at);
		buf_putc(out, '}');
	}
	buf_puts(out, "]}");
}

/* The journal's name for the value of a shape's enum field. */
static const char *enum_name(const struct shape *shape, const char *key, int value)
{
	const struct field *field = shape->fields;

	while (strcmp(field->key, key) != 0)
		field++;
	return ((const char *const *)field->detail)[value];
}

static void put_notes(struct buf *out, const struct results *results)
{
	field_raw(out, "notes", "[");
	for (size_t i = 0; i < results->runs.len; i++) {
		VEC_EACH (note, &results->runs.items[i]->notes) {
			item_open(out);
			field_int(out, "run", (int64_t)i);
			field_word(out, "level", enum_name(&note_shape, "level", note->level));
			field_text(out, "text", note->text);
			buf_putc(out, '}');
		}
	}
	buf_putc(out, ']');
}

static void put_differences(struct buf *out, const struct results *results)
{
	field_raw(out, "differences", "[");
	for (size_t i = 0; i < results->runs.len; i++) {
		VEC_EACH (difference, &results->runs.items[i]->differences) {
			item_open(out);
			field_int(out, "run", (int64_t)i);
			field_word(out, "kind",
				   enum_name(&difference_shape, "kind", difference->kind));
			field_text(out, "suite", difference->suite);
			field_text(out, "name", difference->name);
			buf_putc(out, '}');
		}
	}
	buf_putc(out, ']');
}

void json_put_overview(struct buf *out, const struct digest *digest)
{
	static const char *const standings[] = {[STANDING_CLEAR] = "clear",
						[STANDING_BLOCKED] = "blocked",
						[STANDING_UNTRUSTED] = "untrusted"};
	const struct report *report = digest->report;
	struct buf headline = {0};

	report_headline(report, &headline);
	field_int(out, "version", REPORT_VERSION);
	field_word(out, "result", standings[report_standing(report)]);
	field_int(out, "exit_status", report->outcome->exit_status);
	field_word(out, "headline", headline.data);
	put_totals(out, report->outcome);
	field_texts(out, "distrust", &report->outcome->distrust);
	field_texts(out, "losses", &report->outcome->losses);
	field_raw(out, "runs", "[");
	for (size_t i = 0; i < report->results->runs.len; i++)
		put_run(out, report->results->runs.items[i], digest->platforms.items[i]);
	buf_putc(out, ']');
	put_notes(out, report->results);
	put_differences(out, report->results);
	buf_release(&headline);
}
