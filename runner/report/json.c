#include "report/json.h"

#include "report/divergence.h"
#include "report/formats.h"
#include "report/gist.h"
#include "report/json_fields.h"
#include "report/place.h"
#include "report/reproduce.h"
#include "report/safe_text.h"

static void put_frame(struct buf *out, const struct frame *frame)
{
	static const char *const languages[] = {
		[FRAME_NATIVE] = "native", [FRAME_PYTHON] = "python", [FRAME_DEVICE] = "device"};

	item_open(out);
	field_word(out, "language", languages[frame->language]);
	field_text(out, "function", frame->function);
	field_text(out, "file", frame->file);
	field_known(out, "line", frame->line);
	field_text(out, "source", frame->source);
	if (frame->own_file && !string_equals(frame->own_file, frame->file))
		field_text(out, "own_file", frame->own_file);
	field_bool(out, "framework", frame->framework);
	buf_putc(out, '}');
}

static void optional_text(struct buf *out, const char *key, const char *raw)
{
	if (raw)
		field_text(out, key, raw);
}

static void optional_int(struct buf *out, const char *key, int value)
{
	if (value > 0)
		field_int(out, key, value);
}

static void optional_flag(struct buf *out, const char *key, bool value)
{
	if (value)
		field_bool(out, key, true);
}

static void put_cause(struct buf *out, const struct cause *cause)
{
	field_raw(out, "cause", cause ? "{" : "null");
	if (!cause)
		return;
	field_word(out, "kind", cause_kind_names[cause->kind]);
	field_text(out, "message", cause->message ? cause->message : "");
	field_text(out, "file", cause->file);
	field_known(out, "line", cause->line);
	field_text(out, "kernel", cause->kernel);
	optional_flag(out, "vague", cause->vague);
	optional_text(out, "detail", cause->display.detail);
	optional_text(out, "type", cause->type);
	optional_text(out, "other_file", cause->other_file);
	optional_int(out, "other_line", cause->other_line);
	optional_text(out, "block", cause->block);
	optional_text(out, "thread", cause->thread);
	optional_text(out, "rank", cause->rank);
	optional_int(out, "other_errors", cause->other_errors);
	field_raw(out, "frames", "[");
	VEC_EACH (frame, &cause->frames)
		put_frame(out, frame);
	buf_puts(out, "]}");
}

static void put_switches(struct buf *out, unsigned switches)
{
	const char *separator = "";

	field_raw(out, "switches", "[");
	for (size_t i = 0; switch_class_names[i]; i++) {
		if (switches & 1U << i) {
			buf_printf(out, "%s\"%s\"", separator, switch_class_names[i]);
			separator = ",";
		}
	}
	buf_putc(out, ']');
}

static void put_test_names(struct buf *out, const char *key, const struct run *run,
			   const struct intvec *tests)
{
	field_raw(out, key, "[");
	for (size_t i = 0; i < tests->len; i++) {
		buf_puts(out, i ? "," : "");
		put_json_text(out, run->tests.items[tests->items[i]]->name);
	}
	buf_putc(out, ']');
}

static void put_log(struct buf *out, const struct attempt *attempt)
{
	field_raw(out, "log", attempt->log ? "{\"file\":\"logs/" : "null");
	if (!attempt->log)
		return;
	buf_put_int(out, attempt->log);
	buf_puts(out, ".log\"");
	field_int(out, "offset", attempt->log_offset);
	field_int(out, "length", attempt->log_length);
	buf_putc(out, '}');
}

void json_put_attempt(struct buf *out, const struct run *run, const struct attempt *attempt)
{
	field_word(out, "side", tree_name(attempt->conditions.tree));
	field_word(out, "purpose", purpose_names[attempt->purpose]);
	field_word(out, "ending", ending_names[attempt->ending]);
	put_switches(out, attempt->conditions.method.switches);
	field_word(out, "tool",
		   attempt->conditions.method.tool ? tool_names[attempt->conditions.method.tool]
						   : NULL);
	field_number(out, "duration", attempt->duration);
	put_cause(out, attempt->cause);
	put_log(out, attempt);
	optional_int(out, "process", attempt->process);
	optional_flag(out, "forked", attempt->conditions.start != START_COLD);
	optional_flag(out, "unfenced", attempt->unfenced);
	optional_flag(out, "displaced", attempt->displaced);
	optional_text(out, "note", attempt->note);
	optional_text(out, "gpu", attempt->details ? attempt->details->gpu : NULL);
	optional_int(out, "gpu_memory_mib", attempt->gpu_memory_mib);
	if (attempt->conditions.after.len)
		put_test_names(out, "after", run, &attempt->conditions.after);
}

static void put_tally(struct buf *out, const char *key, struct tally tally)
{
	field_raw(out, key, "{");
	field_int(out, "failures", tally.failures);
	field_int(out, "runs", tally.runs);
	buf_putc(out, '}');
}

static void put_history(struct buf *out, const struct trunk_evidence *evidence)
{
	bool known = evidence && (evidence->commit || evidence->timeline);

	field_bool(out, "file_edited", evidence && evidence->file_edited);
	field_bool(out, "cause_on_changed_line", evidence && evidence->cause_on_changed_line);
	field_raw(out, "history", known ? "{" : "null");
	if (!known)
		return;
	field_text(out, "commit", evidence->commit);
	field_text(out, "timeline", evidence->timeline);
	buf_putc(out, '}');
}

static void put_place(struct buf *out, struct place place)
{
	field_raw(out, "place", place.file ? "{" : "null");
	if (!place.file)
		return;
	field_text(out, "file", place.file);
	field_known(out, "line", place.line);
	optional_flag(out, "definition", place.is_definition);
	buf_putc(out, '}');
}

static void put_gist(struct buf *out, const struct cause *cause)
{
	struct buf gist = {0};

	cause_gist(&gist, cause);
	buf_truncate(&gist, span_trim_end(buf_span(&gist)).len);
	field_text(out, "gist", buf_string(&gist));
	buf_release(&gist);
}

static void put_blame(struct buf *out, const struct run *run, const struct test *test)
{
	const struct blame *blame = run_blame(run, test);
	char *command = search_command(run, test);

	optional_text(out, "blame_command", command);
	free(command);
	if (!blame)
		return;
	field_int(out, "blame_trials", (int64_t)blame->trials.len);
	if (!blame->hunks.len)
		return;
	field_raw(out, "blame", "[");
	VEC_EACH (hunk, &blame->hunks) {
		item_open(out);
		field_text(out, "file", hunk->file);
		field_int(out, "first_line", hunk->first_line);
		field_int(out, "last_line", hunk->last_line);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
}

static void put_judgement(struct buf *out, const struct run *run, const struct test *test)
{
	const struct judgement *judgement = test->judgement;
	struct commands commands = reproduce_commands(run, test);
	int position = 0, source = -1;

	EACH_ATTEMPT (attempt, test) {
		source = attempt == judgement->source ? position : source;
		position++;
	}
	field_word(out, "verdict", verdict_names[judgement->verdict]);
	field_bool(out, "blocks", verdict_blocks(judgement->verdict));
	put_cause(out, judgement->cause);
	put_gist(out, judgement->cause);
	put_place(out, place_of_failure(test));
	if (source >= 0)
		field_int(out, "cause_attempt", source);
	field_text(out, "evidence", judgement->evidence);
	put_tally(out, "here", judgement->here);
	put_tally(out, "trunk", judgement->trunk);
	field_texts(out, "clues", &judgement->clues);
	put_blame(out, run, test);
	divergence_put_json(out, run, test);
	put_history(out, test->evidence);
	field_text(out, "reproduce", commands_best(&commands));
	field_text(out, "own_command", commands.own);
	commands_release(&commands);
}

void json_put_test(struct buf *out, const struct digest *digest, struct member member)
{
	const struct run *run = digest_run(digest, member);
	const struct test *test = member.test;
	const struct attempt *first = test_first_attempt(test);

	field_text(out, "suite", run->suites.items[test->suite].name);
	field_text(out, "name", test->name);
	field_word(out, "status", status_names[test->status]);
	field_word(out, "scope", scope_names[test->scope]);
	field_int(out, "run", member.run);
	field_number(out, "duration", first ? first->duration : 0);
	optional_text(out, "file", test->file);
	optional_int(out, "line", test->line);
	if (test->judgement) {
		put_judgement(out, run, test);
		field_int(out, "group", digest->groups[member.run][test->id]);
	}
	field_texts(out, "polluted_by",
		    test->judgement ? &test->judgement->polluted_by : &(struct strvec){0});
}

void json_write(const struct digest *digest, FILE *stream)
{
	const struct results *results = digest->report->results;
	const char *opening = "\n{";
	struct buf out = {0};

	buf_putc(&out, '{');
	json_put_overview(&out, digest);
	field_raw(&out, "tests", "[");
	for (int run = 0; (size_t)run < results->runs.len; run++) {
		VEC_EACH (test, &results->runs.items[run]->tests) {
			buf_puts(&out, opening);
			opening = ",\n{";
			json_put_test(&out, digest, (struct member){run, *test});
			field_raw(&out, "attempts", "[");
			EACH_ATTEMPT (attempt, *test) {
				item_open(&out);
				json_put_attempt(&out, results->runs.items[run], attempt);
				buf_putc(&out, '}');
			}
			buf_puts(&out, "]}");
			stream_spill(stream, &out);
		}
	}
	buf_puts(&out, "\n]}\n");
	stream_finish(stream, &out);
}
