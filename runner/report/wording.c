#include "report/wording.h"

#include "base/text.h"

static bool every_run(const struct results *results, size_t flag_offset)
{
	VEC_EACH (run, &results->runs)
		if (!*(const bool *)((const char *)&(*run)->facts + flag_offset))
			return false;
	return results->runs.len > 0;
}

static bool is_advisory(const struct report *report)
{
	return every_run(report->results, offsetof(struct run_facts, advisory));
}

enum standing report_standing(const struct report *report)
{
	const struct outcome *outcome = report->outcome;

	if (outcome->blocking || outcome->lost)
		return STANDING_BLOCKED;
	/* An advisory run exits as the native runner would, so its status says nothing here. */
	if (outcome->distrust.len || outcome->not_run || outcome->by_verdict[VERDICT_INFRA] ||
	    (outcome->exit_status && !(is_advisory(report) && outcome->exit_status == 1)))
		return STANDING_UNTRUSTED;
	return STANDING_CLEAR;
}

static bool is_lone_shard(const struct results *results)
{
	VEC_EACH (run, &results->runs)
		if ((*run)->facts.shards < 2 ||
		    (*run)->facts.shard != results->runs.items[0]->facts.shard)
			return false;
	return results->runs.len > 0;
}

const char *report_answer(const struct report *report)
{
	bool on_trunk = every_run(report->results, offsetof(struct run_facts, on_trunk));

	switch (report_standing(report)) {
	case STANDING_BLOCKED:
		return on_trunk              ? "Trunk is failing"
		       : is_advisory(report) ? "Should not merge (advisory)"
					     : "Cannot merge";
	case STANDING_UNTRUSTED:
		return on_trunk ? "This run cannot be trusted"
				: "Cannot merge yet, as this run cannot be trusted";
	default:
		return is_lone_shard(report->results) ? "Nothing blocks in this shard"
		       : on_trunk                     ? "Nothing new fails on trunk"
						      : "Can merge";
	}
}

static void put_total(struct buf *out, size_t start, size_t count, const char *one,
		      const char *many)
{
	if (!count)
		return;
	buf_puts(out, out->len > start ? ", " : "");
	put_count(out, count);
	buf_printf(out, " %s", count == 1 || !many ? one : many);
}

void put_urgent_totals(struct buf *out, size_t start, const struct outcome *outcome)
{
	const size_t *failed = outcome->by_verdict;

	put_total(out, start, failed[VERDICT_NEW], "new failure", "new failures");
	put_total(out, start, failed[VERDICT_NEW_FLAKY], "newly flaky", NULL);
	put_total(out, start, failed[VERDICT_UNCOMPARED], "uncompared failure",
		  "uncompared failures");
	put_total(out, start, outcome->lost, "lost test", "lost tests");
	put_total(out, start, failed[VERDICT_INFRA], "machine failure", "machine failures");
	put_total(out, start, outcome->not_run, "not run", NULL);
}

void put_other_totals(struct buf *out, size_t start, const struct outcome *outcome)
{
	const size_t *failed = outcome->by_verdict;

	put_total(out, start, failed[VERDICT_BROKEN_ON_TRUNK], "broken on trunk", NULL);
	put_total(out, start, failed[VERDICT_FLAKY], "flaky", NULL);
	put_total(out, start, failed[VERDICT_UNSTABLE], "quarantined", NULL);
	put_total(out, start, outcome->passed, "passed", NULL);
	put_total(out, start, outcome->skipped, "skipped", NULL);
}

void report_headline(const struct report *report, struct buf *out)
{
	size_t start = out->len;

	put_urgent_totals(out, start, report->outcome);
	put_other_totals(out, start, report->outcome);
	buf_puts(out, out->len > start ? "" : "no tests");
}

const char *kind_title(enum cause_kind kind)
{
	static const char *const titles[] = {
		[KIND_ILLEGAL_ACCESS] = "Illegal memory access",
		[KIND_DEVICE_ASSERT] = "Device-side assert",
		[KIND_ILLEGAL_INSTRUCTION] = "Illegal instruction",
		[KIND_LAUNCH_CONFIG] = "Invalid kernel launch",
		[KIND_GPU_OOM] = "Out of GPU memory",
		[KIND_HOST_OOM] = "Out of host memory",
		[KIND_COMPILE_ERROR] = "Compile error",
		[KIND_RACE] = "Data race",
		[KIND_UNINITIALIZED] = "Uninitialised memory",
		[KIND_COLLECTIVE] = "Collective failure",
		[KIND_LIBRARY_ERROR] = "GPU library error",
		[KIND_GPU_ERROR] = "GPU error",
		[KIND_DEVICE_UNHEALTHY] = "Unhealthy GPU",
		[KIND_HOST_CRASH] = "Crash",
		[KIND_NUMERIC_MISMATCH] = "Numeric mismatch",
		[KIND_ASSERTION] = "Failed assertion",
		[KIND_EXCEPTION] = "Exception",
		[KIND_TIMEOUT] = "Timeout",
	};

	return kind < COUNT_OF(titles) && titles[kind] ? titles[kind] : "Failure";
}

const char *cause_words(const struct cause *cause)
{
	return kind_title(cause->vague && cause->kind == KIND_ASSERTION ? KIND_NONE : cause->kind);
}

const char *verdict_words(enum verdict verdict)
{
	static const char *const words[] = {
		[VERDICT_INFRA] = "machine failure", [VERDICT_UNSTABLE] = "quarantined",
		[VERDICT_UNCOMPARED] = "uncompared", [VERDICT_NEW] = "new",
		[VERDICT_NEW_FLAKY] = "newly flaky", [VERDICT_BROKEN_ON_TRUNK] = "broken on trunk",
		[VERDICT_FLAKY] = "flaky",
	};

	return words[verdict];
}

const char *difference_words(enum difference_kind kind)
{
	static const char *const words[] = {
		[DIFFERENCE_FIXED] = "fixed",
		[DIFFERENCE_VANISHED] = "vanished",
		[DIFFERENCE_NOW_SKIPPED] = "now skipped",
		[DIFFERENCE_BECAME_STABLE] = "quarantined but now stable",
	};

	return words[kind];
}

static const char *tool_words(enum tool tool)
{
	switch (tool) {
	case TOOL_PROBE:
		return "the launch probe";
	case TOOL_FILL_JUNK:
		return "junk in fresh memory";
	case TOOL_FILL_NAN:
		return "NaN in fresh memory";
	default:
		return tool_names[tool];
	}
}

void method_describe(struct buf *out, struct method method)
{
	/* In the order of the bits of enum switch_class. */
	static const char *const switches[] = {
		"serial compilation", "caches off",      "blocking launches", "fuller traces",
		"memory pools off",   "poisoned memory", "a shared GPU",      "a GPU core dump"};
	const char *parts[COUNT_OF(switches) + 1];
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(switches); i++)
		if (method.switches & 1U << i)
			parts[count++] = switches[i];
	if (method.tool != TOOL_NONE)
		parts[count++] = tool_words(method.tool);
	for (size_t i = 0; i < count; i++)
		buf_printf(out, "%s%s", list_separator(i, count), parts[i]);
}

const char *attempt_title(const struct attempt *attempt)
{
	static const char *const titles[][2] = {
		[PURPOSE_FIRST] = {"First run", "Run on trunk"},
		[PURPOSE_CONFIRM] = {"Unchanged rerun", "Run on trunk"},
		[PURPOSE_REPLAY] = {"Replay in order", "Replay on trunk"},
		[PURPOSE_COLD_CACHE] = {"Rerun with cold caches", "Cold caches on trunk"},
		[PURPOSE_CLEAN] = {"Rerun without leftovers", "Run on trunk"},
		[PURPOSE_DIAGNOSE] = {"Diagnostic rerun", "Diagnostic run on trunk"},
	};

	if (attempt->conditions.tree > TREE_TRUNK)
		return "Run on a patched tree";
	return titles[attempt->purpose][attempt->conditions.tree];
}

char *place_text(const char *file, int line)
{
	return line > 0 ? xasprintf("%s:%d", file, line) : xstrdup(file);
}

const char *list_separator(size_t index, size_t count)
{
	return index == 0 ? "" : index + 1 == count ? " and " : ", ";
}

void put_count(struct buf *out, size_t count)
{
	if (count < 1000) {
		buf_put_int(out, (int64_t)count);
		return;
	}
	put_count(out, count / 1000);
	buf_printf(out, ",%03zu", count % 1000);
}

void put_counted(struct buf *out, size_t count, const char *noun)
{
	put_count(out, count);
	buf_printf(out, " %s%s", noun, plural(count));
}
