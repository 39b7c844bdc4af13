#include "report/digest.h"

#include "report/kinship.h"

enum {
	NOT_RUN_EXAMPLES = 5,
	MOST_PROBLEMS_AT_A_PLACE = 8
};

/* A strmap that owns its keys. */
struct index {
	struct strmap map;
	struct strvec keys;
};

/* The value at `key`, which it takes over; `value` is stored if there is none yet. */
static int index_claim(struct index *index, char *key, int value)
{
	int found = strmap_get(&index->map, key);

	if (found >= 0) {
		free(key);
		return found;
	}
	strvec_push_owned(&index->keys, key);
	strmap_set(&index->map, key, value);
	return value;
}

static void index_release(struct index *index)
{
	strmap_release(&index->map);
	strvec_release(&index->keys);
}

static enum weight weight_of(const struct test *test)
{
	enum verdict verdict = test->judgement->verdict;

	return verdict_blocks(verdict)    ? WEIGHT_BLOCKING
	       : verdict == VERDICT_INFRA ? WEIGHT_INFRA
					  : WEIGHT_EXCUSED;
}

static int certainty(const struct test *test)
{
	enum verdict verdict = test->judgement->verdict;

	return verdict == VERDICT_NEW ? 2 : verdict == VERDICT_NEW_FLAKY;
}

/* A large group is diagnosed through one member, which then has the most to tell. */
static int merit(const struct test *test)
{
	const struct judgement *judgement = test->judgement;
	bool diagnosed = false;

	EACH_ATTEMPT (attempt, test)
		diagnosed |= attempt->purpose == PURPOSE_DIAGNOSE;
	return 8 * certainty(test) + 4 * (judgement->cause->file != NULL) + 2 * diagnosed +
	       (judgement->clues.len > 0);
}

/* A vague cause says too little to join two tests, and all memory faults are worded alike. */
static char *root_key(const struct test *test)
{
	const struct cause *cause = test->judgement->cause;
	const char *parts[] = {cause->marks.len ? cause->marks.items[0].signature : NULL,
			       cause->vague ? test->name : NULL, cause->kernel,
			       cause_is_severe(cause) ? cause->file : NULL};
	struct buf key = {0};

	buf_printf(&key, "%d %d %d", weight_of(test), cause->kind,
		   cause_is_severe(cause) ? cause->line : 0);
	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		buf_putc(&key, '\n');
		buf_puts(&key, parts[i]);
	}
	return buf_detach(&key);
}

/* The problem of an earlier run that has the same root, or else the position of a new one. */
static int problem_for_root(struct digest *digest, struct index *roots, struct member member)
{
	const struct cause *cause = member.test->judgement->cause;
	int fresh = (int)digest->problems.len;
	int found = index_claim(roots, root_key(member.test), fresh);
	const struct problem *problem = found == fresh ? NULL : &digest->problems.items[found];

	if (problem && VEC_LAST(&problem->members)->run != member.run &&
	    cause_same_root(cause, problem->shown.test->judgement->cause))
		return found;
	return fresh;
}

/* The same, or else a problem that differs only as a test's parameters make it. */
static int problem_for(struct digest *digest, struct index *roots, struct member member)
{
	int fresh = (int)digest->problems.len, found = problem_for_root(digest, roots, member);
	char *place = found == fresh ? kinship_place(member.test) : NULL;

	for (int turn = 0; place && turn < MOST_PROBLEMS_AT_A_PLACE; turn++) {
		int at = index_claim(roots,
				     xasprintf("at %d %d %s", weight_of(member.test), turn, place),
				     fresh);

		if (at == fresh ||
		    kinship_holds(member.test, digest->problems.items[at].members.items->test)) {
			found = at;
			break;
		}
	}
	free(place);
	if (found != fresh) {
		/* Its root may have been claimed for a problem that is now not made. */
		strvec_push_owned(&roots->keys, root_key(member.test));
		strmap_set(&roots->map, *VEC_LAST(&roots->keys), found);
	}
	return found;
}

static void add_failure(struct digest *digest, struct index *groups, struct index *roots,
			struct member member)
{
	enum weight weight = weight_of(member.test);
	char *group = xasprintf("%d %d %d", member.run, member.test->judgement->group, weight);
	int position = strmap_get(&groups->map, group);
	struct problem *problem;

	position = index_claim(groups, group,
			       position < 0 ? problem_for(digest, roots, member) : position);
	if ((size_t)position == digest->problems.len)
		VEC_PUSH(&digest->problems, (struct problem){.weight = weight, .shown = member});
	problem = &digest->problems.items[position];
	VEC_PUSH(&problem->members, member);
	if (merit(member.test) > merit(problem->shown.test))
		problem->shown = member;
}

static int compare_problems(const void *left, const void *right)
{
	const struct problem *a = left, *b = right;
	const int differences[] = {
		(int)a->weight - (int)b->weight,
		certainty(b->shown.test) - certainty(a->shown.test),
		cause_is_severe(b->shown.test->judgement->cause) -
			cause_is_severe(a->shown.test->judgement->cause),
		(int)b->members.len - (int)a->members.len,
		a->shown.run - b->shown.run,
		a->shown.test->id - b->shown.test->id,
	};

	for (size_t i = 0; i < COUNT_OF(differences); i++)
		if (differences[i])
			return differences[i];
	return 0;
}

static size_t count_distinct(const struct strvec *labels)
{
	struct strmap seen = {0};
	size_t count;

	VEC_EACH (label, labels)
		strmap_set(&seen, *label, 0);
	count = seen.len;
	strmap_release(&seen);
	return count;
}

enum {
	TRAITS = 5
};

static char *with_trait(const char *label, const struct run_facts *facts, int trait)
{
	const char *gpu = facts->platform.gpu ? facts->platform.gpu
			  : facts->imported   ? "imported"
					      : "no GPU";
	const char *traits[TRAITS][2] = {{"", gpu},
					 {"", facts->variant},
					 {"", facts->job},
					 {"toolkit ", facts->platform.toolkit},
					 {"driver ", facts->platform.driver}};

	if (!traits[trait][1])
		return xstrdup(label);
	return xasprintf("%s%s%s%s", label, *label ? ", " : "", traits[trait][0], traits[trait][1]);
}

/* A trait joins the labels only if it tells more runs apart, which keeps them short. */
static void label_platforms(struct digest *digest)
{
	const struct results *results = digest->report->results;

	digest->platform_count = 1;
	for (size_t i = 0; i < results->runs.len; i++)
		strvec_push(&digest->platforms, "");
	for (int trait = 0; trait < TRAITS; trait++) {
		struct strvec longer = {0};
		size_t count;

		for (size_t i = 0; i < results->runs.len; i++)
			strvec_push_owned(&longer,
					  with_trait(digest->platforms.items[i],
						     &results->runs.items[i]->facts, trait));
		count = count_distinct(&longer);
		if (count > digest->platform_count) {
			strvec_release(&digest->platforms);
			digest->platforms = longer;
			digest->platform_count = count;
		} else {
			strvec_release(&longer);
		}
	}
	for (size_t i = 0; digest->platform_count > 1 && i < digest->platforms.len; i++)
		if (!*digest->platforms.items[i])
			string_replace(&digest->platforms.items[i], xstrdup("default"));
}

static bool has_several_suites(const struct results *results)
{
	const char *first = NULL;

	VEC_EACH (run, &results->runs) {
		VEC_EACH (suite, &(*run)->suites) {
			if (first && !string_equals(first, suite->name))
				return true;
			first = suite->name;
		}
	}
	return false;
}

const struct attempt *displaced_attempt(const struct test *test)
{
	EACH_ATTEMPT (attempt, test)
		if (attempt->displaced && attempt->purpose == PURPOSE_FIRST)
			return attempt;
	return NULL;
}

static void order_problems(struct digest *digest)
{
	const struct results *results = digest->report->results;

	if (digest->problems.len)
		qsort(digest->problems.items, digest->problems.len, sizeof(struct problem),
		      compare_problems);
	digest->groups = xcalloc(results->runs.len + 1, sizeof(*digest->groups));
	for (size_t i = 0; i < results->runs.len; i++)
		digest->groups[i] = xcalloc(results->runs.items[i]->tests.len + 1, sizeof(int));
	for (size_t i = 0; i < digest->problems.len; i++)
		VEC_EACH (member, &digest->problems.items[i].members)
			digest->groups[member->run][member->test->id] = (int)i;
}

void digest_init(struct digest *digest, const struct report *report)
{
	struct index groups = {0}, roots = {0};

	*digest = (struct digest){.report = report,
				  .several_suites = has_several_suites(report->results)};
	label_platforms(digest);
	for (size_t run = 0; run < report->results->runs.len; run++) {
		VEC_EACH (test, &report->results->runs.items[run]->tests) {
			struct member member = {(int)run, *test};

			if ((*test)->judgement)
				add_failure(digest, &groups, &roots, member);
			if ((*test)->status != STATUS_NOT_RUN && displaced_attempt(*test))
				VEC_PUSH(&digest->run_again, member);
			if ((*test)->status == STATUS_NOT_RUN &&
			    digest->not_run.len < NOT_RUN_EXAMPLES)
				VEC_PUSH(&digest->not_run, member);
		}
	}
	order_problems(digest);
	index_release(&groups);
	index_release(&roots);
}

void digest_release(struct digest *digest)
{
	VEC_EACH (problem, &digest->problems)
		VEC_RELEASE(&problem->members);
	VEC_RELEASE(&digest->problems);
	for (int **run = digest->groups; *run; run++)
		free(*run);
	free(digest->groups);
	VEC_RELEASE(&digest->run_again);
	VEC_RELEASE(&digest->not_run);
	strvec_release(&digest->platforms);
}

const struct run *digest_run(const struct digest *digest, struct member member)
{
	return digest->report->results->runs.items[member.run];
}
