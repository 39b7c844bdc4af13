#include "schedule/entries.h"

#include "schedule/counting.h"

/* Thousands of failed teardowns, each with all the tests before it, would take quadratic room. */
enum {
	MOST_PREDECESSORS_IN_ALL = 100000,
	NEAREST_PREDECESSORS = 32
};

/* A death that one of the tests under way should turn out to own, when each is run alone. */
struct doubtful_entry {
	struct test entry;
	struct attempt attempt;
	struct intvec suspects; /* positions in the listing */
};

static bool tells_nothing_new(const struct cause *cause, const struct test *entry)
{
	const struct attempt *first = test_first_attempt(entry);

	return first && first->cause &&
	       (cause_excused_by(cause, first->cause) ||
		(first->cause->vague && cause_same_root(cause, first->cause)));
}

static void discard(struct test *entry, struct attempt *attempt)
{
	shape_release(&test_shape, entry);
	attempt_release(attempt);
}

/* Every worker meets the same collection error; a different one under the same name is kept. */
static void add_entry(struct plan *plan, struct planned_suite *suite, struct test entry,
		      struct attempt attempt)
{
	VEC_EACH (id, &suite->entries) {
		const struct test *known = plan->run->tests.items[*id];

		if (known->scope != entry.scope || strcmp(known->name, entry.name) != 0)
			continue;
		entry.occurrence++;
		if (entry.scope == SCOPE_COLLECTION || tells_nothing_new(attempt.cause, known)) {
			discard(&entry, &attempt);
			return;
		}
	}
	attempt.test = run_add_test(plan->run, entry)->id;
	VEC_PUSH(&suite->entries, attempt.test);
	suite->entry_predecessors += attempt.conditions.after.len;
	count_attempt(plan, &(struct job){suite}, attempt);
}

static void add_predecessors(const struct task *task, size_t reached, struct intvec *after)
{
	const struct planned_suite *suite = task->job.suite;
	size_t most = suite->entry_predecessors > MOST_PREDECESSORS_IN_ALL ? NEAREST_PREDECESSORS
									   : reached;

	for (size_t at = reached - MIN(reached, most); at < reached; at++)
		if (suite->test_of[task->tests.items[at]] >= 0)
			VEC_PUSH(after, suite->test_of[task->tests.items[at]]);
}

void entries_take(struct plan *plan, struct planned_suite *suite, const struct task *task,
		  struct news *news)
{
	struct doubtful_entry taken = {{.suite = suite->spec->id,
					.name = news->name,
					.scope = news->scope,
					.file = news->file},
				       news->attempt,
				       news->suspects};

	news->name = news->file = NULL;
	news->attempt = (struct attempt){0};
	news->suspects = (struct intvec){0};
	if (task)
		add_predecessors(task, news->reached, &taken.attempt.conditions.after);
	if (taken.suspects.len) {
		VEC_PUSH(&suite->doubtful_entries, xcalloc(1, sizeof(taken)));
		**VEC_LAST(&suite->doubtful_entries) = taken;
	} else {
		add_entry(plan, suite, taken.entry, taken.attempt);
	}
}

static bool is_owned(const struct plan *plan, const struct planned_suite *suite,
		     const struct doubtful_entry *doubtful)
{
	VEC_EACH (listed, &doubtful->suspects) {
		const struct attempt *first =
			test_first_attempt(plan->run->tests.items[suite->test_of[*listed]]);

		if (first && ending_is_failure(first->ending) && first->ending != ENDING_FAILED)
			return true;
	}
	return false;
}

void entries_resolve_doubts(struct plan *plan, struct planned_suite *suite)
{
	VEC_EACH (each, &suite->doubtful_entries) {
		struct doubtful_entry *doubtful = *each;

		if (is_owned(plan, suite, doubtful))
			discard(&doubtful->entry, &doubtful->attempt);
		else
			add_entry(plan, suite, doubtful->entry, doubtful->attempt);
		VEC_RELEASE(&doubtful->suspects);
		free(doubtful);
	}
	VEC_RELEASE(&suite->doubtful_entries);
}

bool entry_can_recur(const struct planned_suite *suite, const struct test *entry)
{
	const struct attempt *first = test_first_attempt(entry);

	return first && !(first->signs & SIGN_STEP) &&
	       (suite->spec->framework->fed || first->conditions.after.len);
}

void entries_release(struct planned_suite *suite)
{
	VEC_EACH (doubtful, &suite->doubtful_entries) {
		discard(&(*doubtful)->entry, &(*doubtful)->attempt);
		VEC_RELEASE(&(*doubtful)->suspects);
		free(*doubtful);
	}
	VEC_RELEASE(&suite->doubtful_entries);
	VEC_RELEASE(&suite->entries);
}
