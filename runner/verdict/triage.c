#include "verdict/triage.h"

#include "verdict/ladder.h"
#include "verdict/parties.h"
#include "verdict/requests.h"
#include "verdict/suite_order.h"

enum {
	EARLY_SAMPLE = 3,    /* members of a group that are looked into while it still grows */
	ASSURED_CAUSES = 3,  /* groups whose first reruns happen whatever the budget */
	MOST_SPOILED = 4,    /* attempts of one failure that came to nothing */
	MOST_REQUESTS = 600, /* above what any rule asks for, so that no answer can cause a loop */
};
/* Each tool starts the suite anew. */
#define SLOW_START_SECONDS 5.0
#define BRIEF_COMMAND_SECONDS 5.0

struct triage *triage_new(const struct run *run)
{
	struct triage *triage = xcalloc(1, sizeof(*triage));

	triage->run = run;
	return triage;
}

void triage_free(struct triage *triage)
{
	if (!triage)
		return;
	VEC_EACH (group, &triage->groups)
		VEC_RELEASE(&group->members);
	VEC_RELEASE(&triage->groups);
	VEC_RELEASE(&triage->failures);
	VEC_RELEASE(&triage->urgencies);
	VEC_RELEASE(&triage->requests);
	numbering_release(&triage->numbering);
	free(triage);
}

static void set_urgency(struct triage *triage, size_t failure, unsigned urgency)
{
	triage->filed[triage->urgencies.items[failure]]--;
	triage->filed[urgency]++;
	triage->urgencies.items[failure] = (unsigned char)urgency;
}

void triage_add(struct triage *triage, int test, struct rerun_cost cost)
{
	const struct run *run = triage->run;
	const struct test *failed = run->tests.items[test];
	const struct attempt *first = test_first_attempt(failed);
	struct failure failure = {.test = test, .cost = cost};
	struct group *group;

	if (!first || !ending_is_failure(first->ending))
		return;
	failure.group = group_by_first_failure(&triage->numbering, run, failed);
	if ((size_t)failure.group == triage->groups.len) {
		bool assured = triage->assured_groups < ASSURED_CAUSES &&
			       !quarantine_of(run, failed, QUARANTINE_ACTIVE);

		triage->assured_groups += assured;
		VEC_PUSH(&triage->groups, (struct group){.assured = assured});
	}
	group = &triage->groups.items[failure.group];
	failure.position = group->members.len;
	VEC_PUSH(&group->members, (int)triage->failures.len);
	VEC_PUSH(&triage->failures, failure);
	VEC_PUSH(&triage->urgencies, URGENCY_CONFIRM);
	triage->filed[URGENCY_CONFIRM]++;
	triage->stale |= triage->resources.first_pass_done;
}

/* The sample of a large group is spread over it, as neighbours tend to be alike. */
bool failure_is_sampled(const struct triage *triage, const struct failure *failure)
{
	size_t size = triage->groups.items[failure->group].members.len;

	return failure->position < EARLY_SAMPLE ||
	       (triage->resources.first_pass_done &&
		(size <= SMALL_GROUP || failure->position == size / 2 ||
		 failure->position == size - 1));
}

static bool is_given_up(const struct failure *failure)
{
	return failure->spoiled >= MOST_SPOILED || failure->requests >= MOST_REQUESTS;
}

static void assessment_failure(const struct triage *triage, const struct failure *failure,
			       enum precedent precedent, struct assessment *assessment)
{
	struct resources resources = triage->resources;

	resources.frugal &= failure->cost.start > SLOW_START_SECONDS;
	assessment_init(assessment, triage->run, triage->run->tests.items[failure->test],
			&resources, precedent);
}

bool failure_assess(const struct triage *triage, const struct failure *failure,
		    struct assessment *assessment)
{
	enum following following = triage->groups.items[failure->group].following;
	bool sampled = failure_is_sampled(triage, failure);

	if (is_given_up(failure) || (!sampled && following == FOLLOW_NOTHING))
		return false;
	assessment_failure(triage, failure,
			   !sampled && following == FOLLOW_BROKEN ? PRECEDENT_BROKEN
								  : PRECEDENT_NONE,
			   assessment);
	return true;
}

bool triage_last_needs_trunk(const struct triage *triage)
{
	const struct run *run = triage->run;
	struct assessment assessment;
	bool needs = false;

	assessment_init(&assessment, run, run->tests.items[VEC_LAST(&triage->failures)->test],
			&(struct resources){.trunk = true}, PRECEDENT_NONE);
	VEC_EACH (step, &assessment.steps)
		needs |= step->tree == TREE_TRUNK;
	assessment_release(&assessment);
	return needs;
}

double failure_seconds(const struct triage *triage, const struct failure *failure)
{
	return failure->cost.start +
	       test_first_attempt(triage->run->tests.items[failure->test])->duration;
}

static enum following judge_sample(const struct triage *triage, const struct group *group)
{
	struct sample sample = {0};
	bool comparing = false, own_evidence = false;

	VEC_EACH (member, &group->members) {
		const struct failure *failure = &triage->failures.items[*member];
		struct assessment assessment;
		enum verdict verdict;

		if (!failure_is_sampled(triage, failure))
			continue;
		assessment_failure(triage, failure, PRECEDENT_NONE, &assessment);
		verdict = assessment_likely_verdict(&assessment);
		/* One run in the suite's order serves the sample and the rest. */
		VEC_EACH (step, &assessment.steps)
			comparing |=
				step_compares(step) && !step->in_order && !is_given_up(failure);
		own_evidence |= assessment.pollution.owner || verdict >= VERDICT_BROKEN_ON_TRUNK;
		sample.size++;
		sample.by_verdict[verdict]++;
		assessment_release(&assessment);
	}
	if (comparing || !own_evidence)
		return FOLLOW_NOTHING;
	return sample_precedent(&sample) == PRECEDENT_BROKEN ? FOLLOW_BROKEN : FOLLOW_ALONE;
}

/* After news of a sampled member, on which the others' next steps depend. */
static void review_group(struct triage *triage, struct group *group)
{
	enum following before = group->following;

	if (group->members.len > SMALL_GROUP && triage->resources.first_pass_done)
		group->following = judge_sample(triage, group);
	VEC_EACH (member, &group->members)
		if (group->following != before ||
		    failure_is_sampled(triage, &triage->failures.items[*member]))
			set_urgency(triage, (size_t)*member, URGENCY_CONFIRM);
}

/* Nobody would read it, or the diagnosis of its group's first member holds for it too. */
static bool needs_no_diagnosis(const struct triage *triage, const struct failure *failure,
			       const struct assessment *assessment)
{
	const struct group *group = &triage->groups.items[failure->group];
	const struct cause *cause = assessment->reruns.first->cause;
	const struct trunk_runs *trunk_runs = &assessment->trunk_runs;
	bool says_it_all = !cause->masked && !cause->vague && !cause_is_wrong_result(cause) &&
			   !cause_is_gpu_fault(cause);
	enum verdict verdict = assessment_likely_verdict(assessment);
	struct assessment head;
	bool twins, shares;

	if (verdict == VERDICT_BROKEN_ON_TRUNK && !group->assured && !cause->masked &&
	    !cause->vague && !cause_is_gpu_fault(cause))
		return true;
	if (assessment->resources.frugal && cause_is_wrong_result(cause) &&
	    trunk_runs->base.failures && !trunk_runs->passes && !trunk_runs->unmatched)
		return true;
	if (failure->position == 0 || assessment->reruns.setting != SETTING_ALONE)
		return false;
	assessment_failure(triage, &triage->failures.items[group->members.items[0]], PRECEDENT_NONE,
			   &head);
	twins = failures_are_twins(head.reruns.first->cause, cause);
	if (diagnosis_goes_deeper(&head.diagnosis))
		shares = twins && verdict_blocks(verdict);
	else
		shares = twins || says_it_all;
	assessment_release(&head);
	return shares;
}

/* Its next rerun may well take the whole time limit again, which the other failures need. */
static bool last_rerun_hung(const struct assessment *assessment)
{
	bool hung = false;

	EACH_ATTEMPT (attempt, assessment->reruns.test)
		if (attempt->purpose != PURPOSE_DIAGNOSE &&
		    attempt->conditions.tree == TREE_CHANGE && attempt->seen != ENDING_UNUSABLE)
			hung = attempt->signs & SIGN_CUT_SHORT;
	return hung;
}

/* A whole command is too dear to be run for less than a verdict. */
static bool is_assured(const struct triage *triage, const struct failure *failure,
		       const struct assessment *assessment, const struct step *step)
{
	return (step->urgency == URGENCY_CONFIRM || step->urgency == URGENCY_DIAGNOSE) &&
	       failure->position == 0 && triage->groups.items[failure->group].assured &&
	       !last_rerun_hung(assessment) &&
	       (!assessment->reruns.opaque ||
		failure_seconds(triage, failure) < BRIEF_COMMAND_SECONDS);
}

/* The one rerun of a whole command is of no use without the run on trunk that it needs. */
static bool can_finish(const struct triage *triage, const struct failure *failure,
		       const struct assessment *assessment, const struct step *step)
{
	double seconds = failure_seconds(triage, failure), left = triage->resources.seconds_left;
	int runs = 1;

	if (step->earns_time)
		return suite_order_fits(triage, failure);
	if (triage->resources.budget_spent)
		return false;
	if (!step->after || step->after == assessment->reruns.sequence)
		seconds += test_replay_cost(triage->run, assessment->reruns.test);
	VEC_EACH (other, &assessment->steps)
		if (assessment->reruns.opaque && other->purpose == PURPOSE_CONFIRM &&
		    other->tree != step->tree)
			runs = 2;
	return left <= 0 || runs * seconds <= left;
}

static bool can_start(struct triage *triage, const struct failure *failure,
		      const struct assessment *assessment, const struct step *step)
{
	bool cold;

	if (step->tree == TREE_TRUNK &&
	    (!triage->resources.first_pass_done || triage->resources.trunk_preparing))
		return false;
	/* Those that are done wait for the rest, or the next process would have fewer. */
	if ((triage->together && step_may_share(triage, failure, step)) ||
	    requests_of(triage, step, &cold) >= step->count)
		return false;
	if (is_assured(triage, failure, assessment, step) ||
	    can_finish(triage, failure, assessment, step))
		return true;
	triage->omissions.for_time |= step->urgency != URGENCY_SPARE;
	return false;
}

/* Every failure is run once on each side before any is run twice, or diagnosed at leisure. */
static enum urgency urgency_of(const struct triage *triage, const struct failure *failure,
			       const struct assessment *assessment, const struct step *step)
{
	if (assessment->verdict == VERDICT_UNSTABLE || last_rerun_hung(assessment))
		return MAX(step->urgency, URGENCY_DETAIL);
	if (step->urgency == URGENCY_DIAGNOSE && !is_assured(triage, failure, assessment, step))
		return URGENCY_LOCATE;
	return failure_is_sampled(triage, failure) ? step->urgency
						   : MAX(step->urgency, URGENCY_LOCATE);
}

/* Starts the failure's best step unless another's may be more urgent, and files it anew. */
static bool try_failure(struct triage *triage, size_t position, struct request *request)
{
	const struct failure *failure = &triage->failures.items[position];
	const struct step *best = NULL;
	enum urgency urgency = URGENCIES;
	struct assessment assessment;
	bool started;

	if (!failure_assess(triage, failure, &assessment)) {
		set_urgency(triage, position, RESTING);
		return false;
	}
	if (failure_is_sampled(triage, failure) && !last_rerun_hung(&assessment) &&
	    !needs_no_diagnosis(triage, failure, &assessment))
		ladder_climb(&assessment);
	triage->omissions.tools |= assessment.omissions.tools;
	triage->omissions.spared_tools |= assessment.omissions.spared_tools;
	VEC_EACH (step, &assessment.steps) {
		enum urgency own = urgency_of(triage, failure, &assessment, step);
		/* The sides take turns, so that each one's next process has time to start. */
		bool has_turn = best && own == urgency && step->count > best->count &&
				step->may_share && best->may_share && failure->cost.company;

		if ((own < urgency || has_turn) && can_start(triage, failure, &assessment, step)) {
			urgency = own;
			best = step;
		}
	}
	started = best && (urgency <= triage->urgencies.items[position] ||
			   triage->filed[RESTING] + 1 == triage->failures.len);
	if (started)
		requests_make(triage, position, &assessment, best, request);
	set_urgency(triage, position, urgency);
	assessment_release(&assessment);
	return started;
}

static void take_resources(struct triage *triage, const struct resources *resources)
{
	const struct resources *old = &triage->resources;
	bool same =
		old->first_pass_done == resources->first_pass_done &&
		old->budget_spent == resources->budget_spent && old->trunk == resources->trunk &&
		old->trunk_preparing == resources->trunk_preparing && old->gpu == resources->gpu &&
		old->searches_wait == resources->searches_wait && old->tools == resources->tools &&
		(old->workers > 1) == (resources->workers > 1);

	triage->resources = *resources;
	if (same && !triage->stale)
		return;
	triage->stale = false;
	VEC_EACH (group, &triage->groups)
		review_group(triage, group);
	for (size_t failure = 0; failure < triage->failures.len; failure++)
		set_urgency(triage, failure, URGENCY_CONFIRM);
}

/* Among equals the earliest goes first, so a short budget finishes some rather than starts all. */
bool triage_next(struct triage *triage, const struct resources *resources, struct request *request)
{
	const unsigned char *urgencies = triage->urgencies.items;
	size_t count = triage->urgencies.len;

	take_resources(triage, resources);
	for (int urgency = 0; urgency < URGENCIES; urgency++) {
		const unsigned char *next = urgencies;

		while (triage->filed[urgency] &&
		       (next = memchr(next, urgency, count - (size_t)(next - urgencies))))
			if (try_failure(triage, (size_t)(next - urgencies), request))
				return true;
	}
	return false;
}

bool triage_tool_yields(const struct triage *triage, const struct request *request)
{
	struct assessment assessment;
	bool yields;

	if (!request->conditions.method.tool)
		return false;
	assessment_init(&assessment, triage->run, triage->run->tests.items[request->test],
			&triage->resources, PRECEDENT_NONE);
	yields = ladder_tools_yield(&assessment);
	assessment_release(&assessment);
	return yields;
}

static bool last_attempt_stands(const struct test *test)
{
	bool stands = false;

	EACH_ATTEMPT (attempt, test)
		stands = attempt_stands(attempt);
	return stands;
}

static void forget_request(struct triage *triage, const struct request *request, bool made)
{
	struct sent_request *answered = requests_find(triage, request);
	struct failure *failure;

	if (!answered)
		return;
	failure = &triage->failures.items[answered->failure];
	failure->spoiled += made && !last_attempt_stands(triage->run->tests.items[request->test]);
	set_urgency(triage, answered->failure, URGENCY_CONFIRM);
	triage->together -= answered->together;
	triage->stale |= answered->together && !triage->together;
	*answered = *VEC_LAST(&triage->requests);
	triage->requests.len--;
	if (failure_is_sampled(triage, failure))
		review_group(triage, &triage->groups.items[failure->group]);
}

void triage_done(struct triage *triage, const struct request *request)
{
	forget_request(triage, request, true);
}

void triage_withdraw(struct triage *triage, const struct request *request)
{
	forget_request(triage, request, false);
}

struct omissions triage_omissions(const struct triage *triage)
{
	return triage->omissions;
}
