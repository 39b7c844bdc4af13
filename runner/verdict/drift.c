#include "verdict/drift.h"

#include "verdict/inputs.h"

enum {
	MOST_NAMED = 4
};

static const struct strvec *drift_of(const struct reruns *reruns)
{
	return &reruns->run->suites.items[reruns->test->suite].drift;
}

bool drift_is_known(const struct reruns *reruns)
{
	return drift_of(reruns)->len > 0;
}

static bool passed_when_recorded(const struct trunk_evidence *evidence)
{
	if (!evidence || evidence->recorded != RECORDED_RAN)
		return false;
	VEC_EACH (failure, &evidence->failures)
		if (failure->on_base > 0)
			return false;
	return true;
}

static bool was_used(const char *entry, const struct inputs *inputs)
{
	size_t len = strcspn(entry, " ") + 1;

	VEC_EACH (package, &inputs->packages)
		if (strncmp(*package, entry, len) == 0)
			return true;
	return string_starts(entry, DRIVER_NAME " ");
}

/* With `used`, only those that the failure was seen to use. Gives their number. */
static size_t put_changes(const struct strvec *drift, const struct inputs *used, struct buf *out)
{
	size_t count = 0;

	VEC_EACH (entry, drift) {
		struct span now = {*entry, strlen(*entry)}, name, then;

		if ((used && !was_used(*entry, used)) || !span_split(&now, ' ', &name) ||
		    !span_split(&now, ' ', &then) || ++count > MOST_NAMED)
			continue;
		buf_printf(out, "%s`%.*s` %sfrom %.*s to %.*s", count == 1 ? "; since then " : ", ",
			   SPAN_ARGS(name), count == 1 ? "went " : "", SPAN_ARGS(then),
			   SPAN_ARGS(now));
	}
	if (count > MOST_NAMED)
		buf_printf(out, ", and %zu more changed", count - MOST_NAMED);
	return count;
}

void drift_describe(const struct reruns *reruns, struct buf *out)
{
	if (!passed_when_recorded(reruns->test->evidence))
		return;
	EACH_ATTEMPT (attempt, reruns->test) {
		if (!reruns_holds(reruns, attempt, TREE_TRUNK, SETTING_ALONE) ||
		    !ending_is_failure(attempt_evidence(attempt)))
			continue;
		buf_puts(out, "; trunk passed when it was recorded");
		/* The use of a system's library, or of a package that has gone, is not on record.
		 */
		if (!put_changes(drift_of(reruns), &attempt->details->inputs, out))
			put_changes(drift_of(reruns), NULL, out);
		return;
	}
}
