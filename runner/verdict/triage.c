#include "verdict/triage.h"

#include "verdict/groups.h"
#include "verdict/ladder.h"

enum {
	EARLY_SAMPLE = 3,    /* members of a group that are looked into while it still grows */
	ASSURED_CAUSES = 3,  /* groups whose first reruns happen whatever the budget */
	MOST_SPOILED = 4,    /* attempts of one failure that came to nothing */
	MOST_REQUESTS = 600, /* above what any rule asks for, so that no answer can cause a loop */
	RESTING = URGENCIES,
};

/* A failure that is being followed up. */
struct failure {
	int test;
	int group;
	size_t position; /* in its group */
	int requests, spoiled;
};

/* What the members outside a large group's sample are to do. */
enum following {
	FOLLOW_NOTHING, /* the sample is not yet judged, or it blocks and so speaks for them */
	FOLLOW_BROKEN,  /* show the same failure on trunk */
	FOLLOW_ALONE,   /* each needs the whole comparison */
};

struct group {
	struct intvec members; /* positions among the failures */
	bool assured;
	enum following following;
};

/* A request that is not yet answered. */
struct sent_request {
	size_t failure;
	struct request request; /* without its predecessors */
};

struct triage {
	const struct run *run;
	struct resources resources;
	bool stale; /* every failure must be looked at again */
	VEC(struct failure) failures;
	VEC(unsigned char) urgencies; /* by failure: none of its steps is more urgent */
	size_t filed[RESTING + 1];    /* how many failures have each */
	struct numbering numbering;
	VEC(struct group) groups;
	int assured_groups;
	VEC(struct sent_request) requests;
	unsigned missed_tools;
};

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

void triage_add(struct triage *triage, int test)
{
	const struct run *run = triage->run;
	const struct test *failed = run->tests.items[test];
	const struct attempt *first = test_first_attempt(failed);
	struct failure failure = {.test = test};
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
static bool is_sampled(const struct triage *triage, const struct failure *failure)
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
	assessment_init(assessment, triage->run, triage->run->tests.items[failure->test],
			&triage->resources, precedent);
}

static enum following judge_sample(const struct triage *triage, const struct group *group)
{
	struct sample sample = {0};
	bool comparing = false, own_evidence = false;

	VEC_EACH (member, &group->members) {
		const struct failure *failure = &triage->failures.items[*member];
		struct assessment assessment;

		if (!is_sampled(triage, failure))
			continue;
		assessment_failure(triage, failure, PRECEDENT_NONE, &assessment);
		comparing |= assessment_is_comparing(&assessment) && !is_given_up(failure);
		own_evidence |=
			assessment.pollution.owner || assessment.verdict >= VERDICT_BROKEN_ON_TRUNK;
		sample.size++;
		sample.by_verdict[assessment.verdict]++;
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
		    is_sampled(triage, &triage->failures.items[*member]))
			set_urgency(triage, (size_t)*member, URGENCY_CONFIRM);
}

/* Whether the diagnosis of its group's first member holds for this one too. */
static bool shares_diagnosis(const struct triage *triage, const struct failure *failure,
			     const struct assessment *assessment)
{
	const struct group *group = &triage->groups.items[failure->group];
	const struct cause *cause = assessment->reruns.first->cause;
	bool says_it_all = !cause->masked && !cause->vague && !cause_is_wrong_result(cause) &&
			   !cause_is_gpu_fault(cause);
	struct assessment head;
	bool twins, shares;

	if (failure->position == 0 || assessment->reruns.setting != SETTING_ALONE)
		return false;
	assessment_failure(triage, &triage->failures.items[group->members.items[0]], PRECEDENT_NONE,
			   &head);
	twins = failures_are_twins(head.reruns.first->cause, cause);
	if (diagnosis_goes_deeper(&head.diagnosis))
		shares = twins && verdict_blocks(assessment->verdict);
	else
		shares = twins || says_it_all;
	assessment_release(&head);
	return shares;
}

static bool is_request_for(const struct sent_request *sent, int test, int tree,
			   enum purpose purpose, struct method method)
{
	const struct request *request = &sent->request;

	return request->test == test && request->conditions.tree == tree &&
	       request->purpose == purpose &&
	       request->conditions.method.switches == method.switches &&
	       request->conditions.method.tool == method.tool;
}

/* How many of the step's attempts are under way, and whether one of those is a cold start. */
static int requests_of(const struct triage *triage, const struct step *step, bool *cold)
{
	int requests = 0;

	*cold = false;
	VEC_EACH (sent, &triage->requests) {
		if (is_request_for(sent, step->test, step->tree, step->purpose, step->method)) {
			requests++;
			*cold |= sent->request.conditions.start == START_COLD;
		}
	}
	return requests;
}

static bool can_start(const struct triage *triage, const struct failure *failure,
		      const struct step *step)
{
	bool cold;

	if (step->tree == TREE_TRUNK &&
	    (!triage->resources.first_pass_done || triage->resources.trunk_preparing))
		return false;
	if (triage->resources.budget_spent &&
	    (step->urgency > URGENCY_DIAGNOSE || failure->position > 0 ||
	     !triage->groups.items[failure->group].assured))
		return false;
	return requests_of(triage, step, &cold) < step->count;
}

/* Each cause gets its turn before a second member of any group, and before quarantined tests. */
static enum urgency urgency_of(const struct triage *triage, const struct failure *failure,
			       const struct assessment *assessment, const struct step *step)
{
	if (assessment->verdict == VERDICT_UNSTABLE || !is_sampled(triage, failure))
		return MAX(step->urgency, URGENCY_DETAIL);
	return failure->position > 0 ? MAX(step->urgency, URGENCY_FIRST_LOOK) : step->urgency;
}

static void launch(struct triage *triage, size_t failure, const struct assessment *assessment,
		   const struct step *step, struct request *request)
{
	struct sent_request sent = {.failure = failure};
	bool cold_under_way;

	requests_of(triage, step, &cold_under_way);
	sent.request = (struct request){
		.test = step->test,
		.purpose = step->purpose,
		.conditions = {step->tree, step->method, START_COLLECTED},
	};
	if (step->cold == COLD_ALL || (step->cold == COLD_ONE && !cold_under_way))
		sent.request.conditions.start = START_COLD;
	VEC_PUSH(&triage->requests, sent);
	triage->failures.items[failure].requests++;
	*request = sent.request;
	if (!step->after)
		run_predecessors(triage->run, assessment->reruns.first, &request->conditions.after);
	else
		VEC_EACH (test, step->after)
			VEC_PUSH(&request->conditions.after, *test);
}

/* Starts the failure's best step unless another's may be more urgent, and files it anew. */
static bool try_failure(struct triage *triage, size_t position, struct request *request)
{
	const struct failure *failure = &triage->failures.items[position];
	enum following following = triage->groups.items[failure->group].following;
	bool sampled = is_sampled(triage, failure), started;
	const struct step *best = NULL;
	enum urgency urgency = URGENCIES;
	struct assessment assessment;

	if (is_given_up(failure) || (!sampled && following == FOLLOW_NOTHING)) {
		set_urgency(triage, position, RESTING);
		return false;
	}
	assessment_failure(triage, failure,
			   !sampled && following == FOLLOW_BROKEN ? PRECEDENT_BROKEN
								  : PRECEDENT_NONE,
			   &assessment);
	if (sampled && !shares_diagnosis(triage, failure, &assessment))
		ladder_climb(&assessment);
	triage->missed_tools |= assessment.missed_tools;
	VEC_EACH (step, &assessment.steps) {
		if (urgency_of(triage, failure, &assessment, step) < urgency &&
		    can_start(triage, failure, step)) {
			urgency = urgency_of(triage, failure, &assessment, step);
			best = step;
		}
	}
	started = best && (urgency <= triage->urgencies.items[position] ||
			   triage->filed[RESTING] + 1 == triage->failures.len);
	if (started)
		launch(triage, position, &assessment, best, request);
	set_urgency(triage, position, urgency);
	assessment_release(&assessment);
	return started;
}

static void take_resources(struct triage *triage, const struct resources *resources)
{
	const struct resources *old = &triage->resources;

	if (!triage->stale && old->first_pass_done == resources->first_pass_done &&
	    old->budget_spent == resources->budget_spent && old->trunk == resources->trunk &&
	    old->trunk_preparing == resources->trunk_preparing && old->gpu == resources->gpu &&
	    old->tools == resources->tools && (old->workers > 1) == (resources->workers > 1))
		return;
	triage->resources = *resources;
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

static bool last_attempt_stands(const struct test *test)
{
	bool stands = false;

	EACH_ATTEMPT (attempt, test)
		stands = attempt_stands(attempt);
	return stands;
}

void triage_done(struct triage *triage, const struct request *request)
{
	struct sent_request *answered = NULL;
	struct failure *failure;

	VEC_EACH (sent, &triage->requests)
		if (is_request_for(sent, request->test, request->conditions.tree, request->purpose,
				   request->conditions.method) &&
		    (!answered || sent->request.conditions.start == request->conditions.start))
			answered = sent;
	if (!answered)
		return;
	failure = &triage->failures.items[answered->failure];
	failure->spoiled += !last_attempt_stands(triage->run->tests.items[request->test]);
	set_urgency(triage, answered->failure, URGENCY_CONFIRM);
	*answered = *VEC_LAST(&triage->requests);
	triage->requests.len--;
	if (is_sampled(triage, failure))
		review_group(triage, &triage->groups.items[failure->group]);
}

unsigned triage_missed_tools(const struct triage *triage)
{
	return triage->missed_tools;
}
