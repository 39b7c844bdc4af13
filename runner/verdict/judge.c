#include "verdict/judge.h"

#include "verdict/clues.h"
#include "verdict/groups.h"
#include "verdict/ladder.h"
#include "verdict/sentences.h"

enum {
	LEAST_AGREEING = 3,
	MOST_EXAMPLES = SMALL_GROUP,
};

struct judge {
	struct run *run;
	struct resources resources; /* as far as the journal shows them */
};

/* A member of a group that was diagnosed. */
struct example {
	const struct test *test;
	bool went_deeper;
};

struct examples {
	struct example items[MOST_EXAMPLES];
	size_t len;
};

static enum status status_of(const struct test *test)
{
	const struct attempt *first = test_first_attempt(test);

	if (first && ending_is_failure(first->ending))
		return STATUS_FAILED;
	if (first && first->ending == ENDING_PASSED)
		return STATUS_PASSED;
	return first && first->ending == ENDING_SKIPPED ? STATUS_SKIPPED : STATUS_NOT_RUN;
}

static void set_judgement(struct test *test, enum status status, struct judgement *judgement)
{
	judgement_free(test->judgement);
	test->judgement = judgement;
	test->status = status;
}

static void strand(struct test *test, const struct health_event *event)
{
	struct judgement *judgement = xcalloc(1, sizeof(*judgement));

	judgement->verdict = VERDICT_INFRA;
	judgement->source = test->status == STATUS_FAILED ? test_first_attempt(test) : NULL;
	judgement->cause = xcalloc(1, sizeof(*judgement->cause));
	judgement->cause->kind = KIND_DEVICE_UNHEALTHY;
	judgement->cause->message = xstrdup(event->problem);
	judgement->evidence = xasprintf("%s failed a health check, and no other GPU could take the "
					"test",
					event->gpu ? event->gpu : "the GPU");
	set_judgement(test, STATUS_FAILED, judgement);
}

static bool was_rerun(const struct test *test, enum purpose purpose)
{
	EACH_ATTEMPT (attempt, test)
		if (attempt->purpose == purpose && attempt->conditions.tree == TREE_CHANGE &&
		    attempt_stands(attempt))
			return true;
	return false;
}

static void add_predecessors(struct judgement *judgement, const struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	const struct intvec *after = &reruns->first->conditions.after;

	if (reruns->setting == SETTING_ORDERED)
		after = reruns->sequence;
	else if (reruns->test->scope != SCOPE_PROCESS)
		return;
	judgement->sampled_after = after->len;
	if (assessment->pollution.owner)
		return;
	if (assessment->pollution.state == POLLUTION_DONE)
		after = &assessment->pollution.tests;
	VEC_EACH (test, after) {
		VEC_PUSH(&judgement->after, *test);
		if (assessment->pollution.state == POLLUTION_DONE)
			strvec_push(&judgement->polluted_by, reruns->run->tests.items[*test]->name);
	}
}

/* Of a script's failed steps, the first may be trunk's too. A cause with a place keeps to it. */
static void lead_with_added_failure(struct cause *cause, const struct assessment *assessment)
{
	struct span added = added_failure_quote(assessment);

	if (added.len && !cause->file && !cause->frames.len && !cause->kernel &&
	    cause_same_root(cause, assessment->trunk_runs.other))
		string_replace(&cause->message,
			       xasprintf("%.*s\nas on %s: %s", SPAN_ARGS(added),
					 trunk_in_words(assessment), cause->message));
}

static struct judgement *judgement_of(const struct assessment *assessment)
{
	const struct reruns *reruns = &assessment->reruns;
	struct judgement *judgement = xcalloc(1, sizeof(*judgement));

	*judgement = (struct judgement){
		.verdict = assessment->verdict,
		.cause = diagnosis_cause(&assessment->diagnosis),
		.source = assessment->diagnosis.source,
		.here = reruns_here(reruns),
		.trunk = assessment_trunk_tally(assessment),
		.evidence = describe_evidence(assessment),
		.method = reruns->run->facts.method,
		.sampled = setting_purposes[reruns->setting],
		.doubted = reruns->shortcuts.doubted[TREE_CHANGE],
	};
	judgement->method.switches |= setting_method(reruns->setting).switches;
	lead_with_added_failure(judgement->cause, assessment);
	add_predecessors(judgement, assessment);
	describe_clues(assessment, &judgement->clues);
	return judgement;
}

/* `covered`: other members of its group stand in for it, so the budget left nothing out. */
static void judge_failure(const struct judge *judge, struct test *test, enum precedent precedent,
			  bool covered, struct examples *examples)
{
	bool diagnosed = was_rerun(test, PURPOSE_DIAGNOSE);
	struct assessment assessment;
	struct test *owner;

	assessment_init(&assessment, judge->run, test, &judge->resources, precedent);
	if (diagnosed || !examples->len)
		ladder_climb(&assessment);
	if (covered)
		assessment.steps.len = 0;
	owner = judge->run->tests.items[assessment.diagnosis.subject->id];
	if (owner != test && owner->status == STATUS_PASSED) {
		set_judgement(owner, STATUS_FAILED, judgement_of(&assessment));
		set_judgement(test, STATUS_PASSED, NULL);
	} else {
		set_judgement(test, STATUS_FAILED, judgement_of(&assessment));
		if (diagnosed && examples->len < MOST_EXAMPLES)
			examples->items[examples->len++] = (struct example){
				test, diagnosis_goes_deeper(&assessment.diagnosis)};
	}
	assessment_release(&assessment);
}

static bool same_diagnosis(const struct cause *a, const struct cause *b)
{
	if (cause_is_located(a))
		return a->kind == b->kind && a->line == b->line && string_equals(a->file, b->file);
	return cause_same_root(a, b) && (!a->kernel || string_equals(a->kernel, b->kernel));
}

/* A twin's diagnosis holds for the test; so does one on which several other members agree. */
static const struct example *find_example(const struct examples *examples, const struct test *test)
{
	bool agree = examples->len >= LEAST_AGREEING;

	for (size_t i = 0; i < examples->len; i++) {
		const struct test *example = examples->items[i].test;

		if (failures_are_twins(test_first_attempt(example)->cause,
				       test_first_attempt(test)->cause))
			return &examples->items[i];
		agree = agree && same_diagnosis(example->judgement->cause,
						examples->items[0].test->judgement->cause);
	}
	return agree ? &examples->items[0] : NULL;
}

static void share_diagnosis(const struct examples *examples, struct test *test)
{
	struct judgement *judgement = test->judgement;
	const struct example *example = find_example(examples, test);
	struct cause *cause;

	if (!example || !example->went_deeper || !verdict_blocks(judgement->verdict))
		return;
	cause = cause_copy(example->test->judgement->cause);
	cause_take_host_frames(cause, judgement->cause);
	cause_free(judgement->cause);
	judgement->cause = cause;
	strvec_pushf(&judgement->clues,
		     "the cause is that found for `%s`, which first failed alike",
		     example->test->name);
}

/* The members that were rerun go first, as the others may lean on them. */
static void judge_group(const struct judge *judge, const struct intvec *members)
{
	struct test **tests = judge->run->tests.items;
	struct sample sample = {0};
	struct examples examples = {0};
	enum precedent precedent = PRECEDENT_NONE;

	VEC_EACH (id, members) {
		if (!was_rerun(tests[*id], PURPOSE_CONFIRM))
			continue;
		judge_failure(judge, tests[*id], PRECEDENT_NONE, false, &examples);
		sample.size++;
		if (tests[*id]->judgement)
			sample.by_verdict[tests[*id]->judgement->verdict]++;
	}
	if (members->len > SMALL_GROUP)
		precedent = sample_precedent(&sample);
	VEC_EACH (id, members) {
		const struct judgement *own = tests[*id]->judgement;

		/* Those that follow the sample are rerun too, when trunk runs them together. */
		if (!was_rerun(tests[*id], PURPOSE_CONFIRM) ||
		    (precedent == PRECEDENT_BROKEN && own && own->verdict == VERDICT_UNCOMPARED &&
		     own->here.runs < FIRST_LOOK && !was_rerun(tests[*id], PURPOSE_DIAGNOSE)))
			judge_failure(judge, tests[*id], precedent, precedent == PRECEDENT_NEW,
				      &examples);
	}
	VEC_EACH (id, members)
		if (tests[*id]->judgement && !was_rerun(tests[*id], PURPOSE_DIAGNOSE))
			share_diagnosis(&examples, tests[*id]);
}

static void judge_failures(struct run *run)
{
	struct judge judge = {
		.run = run,
		.resources = {.trunk = run->end.trunk_build > 0 && !run->facts.trunk_problem,
			      .gpu = run->facts.platform.gpu != NULL,
			      .tools = ~0U,
			      .workers = 1},
	};
	struct numbering numbering = {0};
	VEC(struct intvec) groups = {0};

	VEC_EACH (test, &run->tests) {
		size_t group;

		if ((*test)->status != STATUS_FAILED || (*test)->judgement)
			continue;
		group = (size_t)group_by_first_failure(&numbering, run, *test);
		if (!groups.items || group == groups.len)
			VEC_PUSH(&groups, (struct intvec){0});
		VEC_PUSH(&groups.items[group], (*test)->id);
	}
	VEC_EACH (members, &groups) {
		judge_group(&judge, members);
		VEC_RELEASE(members);
	}
	VEC_RELEASE(&groups);
	numbering_release(&numbering);
}

void judge_run(struct run *run)
{
	struct numbering causes = {0};

	VEC_EACH (test, &run->tests)
		set_judgement(*test, status_of(*test), NULL);
	VEC_EACH (event, &run->health) {
		VEC_EACH (id, &event->stranded) {
			struct test *test = run->tests.items[*id];

			/* A resumed run may have got to it after all. */
			if (test->status == STATUS_FAILED || test->status == STATUS_NOT_RUN)
				strand(test, event);
		}
	}
	judge_failures(run);
	VEC_EACH (test, &run->tests)
		if ((*test)->judgement)
			(*test)->judgement->group =
				group_by_cause(&causes, (*test)->judgement->cause);
	numbering_release(&causes);
}
