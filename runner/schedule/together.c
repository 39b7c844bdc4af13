#include "schedule/together.h"

#include "schedule/counting.h"
#include "schedule/slots.h"

/* A process makes its context in its first test, so the time to its start leaves that out. */
#define GPU_START_SECONDS 0.6
/* The hash keeps to 52 bits, which any reader of JSON can hold. */
#define HASH_MASK ((1ULL << 52) - 1)

static uint64_t hash_with(uint64_t hash, int value)
{
	hash = hash_bytes(hash + HASH_START, (struct span){(const char *)&value, sizeof(value)});
	return (hash >> 3 & HASH_MASK) | 1;
}

struct rerun_cost together_cost(const struct plan *plan, const struct planned_suite *suite,
				int test)
{
	struct rerun_cost cost = {suite->pace.startup +
				  (slots_limits(plan).gpus ? GPU_START_SECONDS : 0)};
	int listed = plan_position(plan, test);
	const struct listed_test *entry;
	struct needs needs;

	if (suite->tests && !suite->tests->forkable)
		cost.start += suite->tests->cold_start;
	if (listed == UNLISTED || !suite->tests || suite->tests->launched ||
	    suite->tests->listing.repeat.times)
		return cost;
	entry = &suite->tests->listing.tests.items[listed];
	needs = listed_needs(suite->tests, listed);
	if (!entry->reruns_alone && !entry->is_opaque && !suite->spec->opaque && needs.slots == 1 &&
	    !needs.whole_gpu &&
	    test_first_attempt(plan->run->tests.items[test])->cause->kind != KIND_GPU_OOM)
		cost.company = hash_with(hash_with(hash_with(0, suite->spec->id), needs.group),
					 needs.gpus);
	return cost;
}

bool together_take(struct task *task, int listed, struct attempt *attempt)
{
	for (size_t step = 0; step < task->tests.len; step++) {
		/* They mostly end in order, and may be a whole suite. */
		size_t at = (MAX(task->ended, 1) - 1 + step) % task->tests.len;

		if (task->tests.items[at] != listed || task->members.items[at] < 0)
			continue;
		task->job.request.test = task->members.items[at];
		task->members.items[at] = -1;
		attempt_details(attempt)->sequence = (int64_t)(task->sequence | 1);
		task->sequence = hash_with(task->sequence, task->job.request.test);
		return true;
	}
	return false;
}

void together_end(struct plan *plan, struct task *task)
{
	VEC_EACH (member, &task->members) {
		struct attempt attempt = {.seen = ENDING_UNUSABLE, .started = plan->now};

		if (*member < 0)
			continue;
		task->job.request.test = *member;
		/* A replay would end at the same test again. */
		if ((task->ended && task->job.request.purpose != PURPOSE_REPLAY) ||
		    task->cancelled) {
			triage_withdraw(plan->triage, &task->job.request);
			continue;
		}
		/* Otherwise the same process would be asked for again, without end. */
		attempt.note = xstrdup("its process ended before the test began");
		attempt.signs = task->met_death ? SIGN_BEHIND_DEATH : 0;
		job_describe(&task->job, *member, &attempt);
		count_attempt(plan, &task->job, attempt);
	}
}
