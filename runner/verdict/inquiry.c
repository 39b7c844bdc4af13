#include "verdict/inquiry.h"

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
struct lead {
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
	struct intvec members; /* positions among the leads */
	bool assured;
	enum following following;
};

/* A request that is not yet answered. */
struct flight {
	size_t lead;
	struct request request; /* without its predecessors */
};

struct inquiry {
	const struct run *run;
	struct means means;
	bool stale; /* every lead must be looked at again */
	VEC(struct lead) leads;
	VEC(unsigned char) urgencies; /* by lead: none of its steps is more urgent */
	size_t filed[RESTING + 1];    /* how many leads have each */
	struct numbering numbering;
	VEC(struct group) groups;
	int assured_groups;
	VEC(struct flight) flights;
	unsigned missed_tools;
};

struct inquiry *inquiry_new(const struct run *run)
{
	struct inquiry *inquiry = xcalloc(1, sizeof(*inquiry));

	inquiry->run = run;
	return inquiry;
}

void inquiry_free(struct inquiry *inquiry)
{
	if (!inquiry)
		return;
	VEC_EACH (group, &inquiry->groups)
		VEC_RELEASE(&group->members);
	VEC_RELEASE(&inquiry->groups);
	VEC_RELEASE(&inquiry->leads);
	VEC_RELEASE(&inquiry->urgencies);
	VEC_RELEASE(&inquiry->flights);
	numbering_release(&inquiry->numbering);
	free(inquiry);
}

static void set_urgency(struct inquiry *inquiry, size_t lead, unsigned urgency)
{
	inquiry->filed[inquiry->urgencies.items[lead]]--;
	inquiry->filed[urgency]++;
	inquiry->urgencies.items[lead] = (unsigned char)urgency;
}

void inquiry_add(struct inquiry *inquiry, int test)
{
	const struct run *run = inquiry->run;
	const struct test *failed = run->tests.items[test];
	const struct attempt *first = test_first_attempt(failed);
	struct lead lead = {.test = test};
	struct group *group;

	if (!first || !ending_is_failure(first->ending))
		return;
	lead.group = group_by_first_failure(&inquiry->numbering, run, failed);
	if ((size_t)lead.group == inquiry->groups.len) {
		bool assured = inquiry->assured_groups < ASSURED_CAUSES &&
			       !quarantine_of(run, failed, QUARANTINE_ACTIVE);

		inquiry->assured_groups += assured;
		VEC_PUSH(&inquiry->groups, (struct group){.assured = assured});
	}
	group = &inquiry->groups.items[lead.group];
	lead.position = group->members.len;
	VEC_PUSH(&group->members, (int)inquiry->leads.len);
	VEC_PUSH(&inquiry->leads, lead);
	VEC_PUSH(&inquiry->urgencies, URGENCY_CONFIRM);
	inquiry->filed[URGENCY_CONFIRM]++;
	inquiry->stale |= inquiry->means.first_pass_done;
}

/* The sample of a large group is spread over it, as neighbours tend to be alike. */
static bool is_sampled(const struct inquiry *inquiry, const struct lead *lead)
{
	size_t size = inquiry->groups.items[lead->group].members.len;

	return lead->position < EARLY_SAMPLE ||
	       (inquiry->means.first_pass_done &&
		(size <= SMALL_GROUP || lead->position == size / 2 || lead->position == size - 1));
}

static bool is_given_up(const struct lead *lead)
{
	return lead->spoiled >= MOST_SPOILED || lead->requests >= MOST_REQUESTS;
}

static void study_lead(const struct inquiry *inquiry, const struct lead *lead,
		       enum precedent precedent, struct study *study)
{
	study_init(study, inquiry->run, inquiry->run->tests.items[lead->test], &inquiry->means,
		   precedent);
}

static enum following judge_sample(const struct inquiry *inquiry, const struct group *group)
{
	struct sample sample = {0};
	bool comparing = false, own_evidence = false;

	VEC_EACH (member, &group->members) {
		const struct lead *lead = &inquiry->leads.items[*member];
		struct study study;

		if (!is_sampled(inquiry, lead))
			continue;
		study_lead(inquiry, lead, PRECEDENT_NONE, &study);
		comparing |= study_is_comparing(&study) && !is_given_up(lead);
		own_evidence |= study.bisection.owner || study.verdict >= VERDICT_BROKEN_ON_TRUNK;
		sample.size++;
		sample.by_verdict[study.verdict]++;
		study_release(&study);
	}
	if (comparing || !own_evidence)
		return FOLLOW_NOTHING;
	return sample_precedent(&sample) == PRECEDENT_BROKEN ? FOLLOW_BROKEN : FOLLOW_ALONE;
}

/* After news of a sampled member, on which the others' next steps depend. */
static void review_group(struct inquiry *inquiry, struct group *group)
{
	enum following before = group->following;

	if (group->members.len > SMALL_GROUP && inquiry->means.first_pass_done)
		group->following = judge_sample(inquiry, group);
	VEC_EACH (member, &group->members)
		if (group->following != before ||
		    is_sampled(inquiry, &inquiry->leads.items[*member]))
			set_urgency(inquiry, (size_t)*member, URGENCY_CONFIRM);
}

/* Whether the diagnosis of its group's first member holds for this one too. */
static bool shares_diagnosis(const struct inquiry *inquiry, const struct lead *lead,
			     const struct study *study)
{
	const struct group *group = &inquiry->groups.items[lead->group];
	const struct cause *cause = study->dossier.first->cause;
	bool says_it_all = !cause->masked && !cause->vague && !cause_is_wrong_result(cause) &&
			   !cause_is_gpu_fault(cause);
	struct study head;
	bool twins, shares;

	if (lead->position == 0 || study->dossier.setting != SETTING_ALONE)
		return false;
	study_lead(inquiry, &inquiry->leads.items[group->members.items[0]], PRECEDENT_NONE, &head);
	twins = failures_are_twins(head.dossier.first->cause, cause);
	if (account_goes_deeper(&head.account))
		shares = twins && verdict_blocks(study->verdict);
	else
		shares = twins || says_it_all;
	study_release(&head);
	return shares;
}

static bool is_flight_of(const struct flight *flight, int test, enum side side,
			 enum purpose purpose, struct method method)
{
	const struct request *request = &flight->request;

	return request->test == test && request->side == side && request->purpose == purpose &&
	       request->method.switches == method.switches && request->method.tool == method.tool;
}

/* How many of the step's attempts are under way, and whether one of those is a cold start. */
static int flights_of(const struct inquiry *inquiry, const struct step *step, bool *cold)
{
	int flights = 0;

	*cold = false;
	VEC_EACH (flight, &inquiry->flights) {
		if (is_flight_of(flight, step->test, step->side, step->purpose, step->method)) {
			flights++;
			*cold |= flight->request.cold;
		}
	}
	return flights;
}

static bool can_start(const struct inquiry *inquiry, const struct lead *lead,
		      const struct step *step)
{
	bool cold;

	if (step->side == SIDE_TRUNK && !inquiry->means.first_pass_done)
		return false;
	if (inquiry->means.budget_spent &&
	    (step->urgency > URGENCY_DIAGNOSE || lead->position > 0 ||
	     !inquiry->groups.items[lead->group].assured))
		return false;
	return flights_of(inquiry, step, &cold) < step->count;
}

/* Each cause gets its turn before a second member of any group, and before quarantined tests. */
static enum urgency urgency_of(const struct inquiry *inquiry, const struct lead *lead,
			       const struct study *study, const struct step *step)
{
	if (study->verdict == VERDICT_UNSTABLE || !is_sampled(inquiry, lead))
		return MAX(step->urgency, URGENCY_DETAIL);
	return lead->position > 0 ? MAX(step->urgency, URGENCY_FIRST_LOOK) : step->urgency;
}

static void launch(struct inquiry *inquiry, size_t lead, const struct study *study,
		   const struct step *step, struct request *request)
{
	struct flight flight = {.lead = lead};
	bool cold_under_way;

	flights_of(inquiry, step, &cold_under_way);
	flight.request = (struct request){
		.test = step->test,
		.side = step->side,
		.purpose = step->purpose,
		.method = step->method,
		.cold = step->cold == COLD_ALL || (step->cold == COLD_ONE && !cold_under_way),
	};
	VEC_PUSH(&inquiry->flights, flight);
	inquiry->leads.items[lead].requests++;
	*request = flight.request;
	if (!step->after)
		run_predecessors(inquiry->run, study->dossier.first, &request->after);
	else
		VEC_EACH (test, step->after)
			VEC_PUSH(&request->after, *test);
}

/* Starts the lead's best step unless another's may be more urgent, and files it anew. */
static bool try_lead(struct inquiry *inquiry, size_t position, struct request *request)
{
	const struct lead *lead = &inquiry->leads.items[position];
	enum following following = inquiry->groups.items[lead->group].following;
	bool sampled = is_sampled(inquiry, lead), started;
	const struct step *best = NULL;
	enum urgency urgency = URGENCIES;
	struct study study;

	if (is_given_up(lead) || (!sampled && following == FOLLOW_NOTHING)) {
		set_urgency(inquiry, position, RESTING);
		return false;
	}
	study_lead(inquiry, lead,
		   !sampled && following == FOLLOW_BROKEN ? PRECEDENT_BROKEN : PRECEDENT_NONE,
		   &study);
	if (sampled && !shares_diagnosis(inquiry, lead, &study))
		ladder_climb(&study);
	inquiry->missed_tools |= study.missed_tools;
	VEC_EACH (step, &study.steps) {
		if (urgency_of(inquiry, lead, &study, step) < urgency &&
		    can_start(inquiry, lead, step)) {
			urgency = urgency_of(inquiry, lead, &study, step);
			best = step;
		}
	}
	started = best && (urgency <= inquiry->urgencies.items[position] ||
			   inquiry->filed[RESTING] + 1 == inquiry->leads.len);
	if (started)
		launch(inquiry, position, &study, best, request);
	set_urgency(inquiry, position, urgency);
	study_release(&study);
	return started;
}

static void take_means(struct inquiry *inquiry, const struct means *means)
{
	const struct means *old = &inquiry->means;

	if (!inquiry->stale && old->first_pass_done == means->first_pass_done &&
	    old->budget_spent == means->budget_spent && old->trunk == means->trunk &&
	    old->gpu == means->gpu && old->tools == means->tools &&
	    (old->workers > 1) == (means->workers > 1))
		return;
	inquiry->means = *means;
	inquiry->stale = false;
	VEC_EACH (group, &inquiry->groups)
		review_group(inquiry, group);
	for (size_t lead = 0; lead < inquiry->leads.len; lead++)
		set_urgency(inquiry, lead, URGENCY_CONFIRM);
}

/* Among equals the earliest goes first, so a short budget finishes some rather than starts all. */
bool inquiry_next(struct inquiry *inquiry, const struct means *means, struct request *request)
{
	const unsigned char *urgencies = inquiry->urgencies.items;
	size_t count = inquiry->urgencies.len;

	take_means(inquiry, means);
	for (int urgency = 0; urgency < URGENCIES; urgency++) {
		const unsigned char *next = urgencies;

		while (inquiry->filed[urgency] &&
		       (next = memchr(next, urgency, count - (size_t)(next - urgencies))))
			if (try_lead(inquiry, (size_t)(next - urgencies), request))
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

void inquiry_done(struct inquiry *inquiry, const struct request *request)
{
	struct flight *landed = NULL;
	struct lead *lead;

	VEC_EACH (flight, &inquiry->flights)
		if (is_flight_of(flight, request->test, request->side, request->purpose,
				 request->method) &&
		    (!landed || flight->request.cold == request->cold))
			landed = flight;
	if (!landed)
		return;
	lead = &inquiry->leads.items[landed->lead];
	lead->spoiled += !last_attempt_stands(inquiry->run->tests.items[request->test]);
	set_urgency(inquiry, landed->lead, URGENCY_CONFIRM);
	*landed = *VEC_LAST(&inquiry->flights);
	inquiry->flights.len--;
	if (is_sampled(inquiry, lead))
		review_group(inquiry, &inquiry->groups.items[lead->group]);
}

unsigned inquiry_missed_tools(const struct inquiry *inquiry)
{
	return inquiry->missed_tools;
}
