#include "verdict/requests.h"

#include "verdict/parties.h"
#include "verdict/suite_order.h"

void request_release(struct request *request)
{
	conditions_release(&request->conditions);
	VEC_RELEASE(&request->together);
}

bool request_replays_trunk(const struct request *request)
{
	return request->conditions.tree == TREE_TRUNK && request->purpose == PURPOSE_REPLAY;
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

int requests_of(const struct triage *triage, const struct step *step, bool *cold)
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

struct sent_request *requests_find(const struct triage *triage, const struct request *request)
{
	struct sent_request *answered = NULL;

	VEC_EACH (sent, &triage->requests)
		if (is_request_for(sent, request->test, request->conditions.tree, request->purpose,
				   request->conditions.method) &&
		    (!answered || sent->request.conditions.start == request->conditions.start))
			answered = sent;
	return answered;
}

static void send(struct triage *triage, size_t failure, struct request request, bool together)
{
	VEC_PUSH(&triage->requests, (struct sent_request){failure, together, request});
	triage->failures.items[failure].requests++;
	triage->together += together;
}

static void launch_in_order(struct triage *triage, size_t position, const struct step *step,
			    struct request *request)
{
	const struct failure *failure = &triage->failures.items[position];
	enum start start =
		test_first_attempt(triage->run->tests.items[step->test])->conditions.start;
	struct intvec party;

	/* It may be the only start on trunk that is not a fork of preloaded libraries. */
	*request = (struct request){
		step->test,
		step->purpose,
		{step->tree, .start = start == START_COLD ? START_COLD : START_COLLECTED}};
	if (!failure->cost.company) {
		send(triage, position, *request, false);
		request->conditions.after = suite_order_before(triage, failure);
		request->order_seconds = suite_order_seconds(triage, failure);
		return;
	}
	party = suite_order_party(triage, failure);
	VEC_EACH (member, &party) {
		failure = &triage->failures.items[*member];
		request->test = failure->test;
		send(triage, (size_t)*member, *request, false);
	}
	request->together = suite_order_before(triage, failure);
	VEC_PUSH(&request->together, failure->test);
	request->order_seconds = suite_order_seconds(triage, failure);
	VEC_RELEASE(&party);
}

static void launch_as_asked(struct triage *triage, size_t position,
			    const struct assessment *assessment, const struct step *step,
			    struct request *request)
{
	const struct failure *failure = &triage->failures.items[position];
	struct intvec party = {0};
	bool cold, cold_under_way;

	if (step_may_share(triage, failure, step))
		party = party_gather(triage, failure, assessment, step, &cold);
	if (!party.len) {
		requests_of(triage, step, &cold_under_way);
		cold = step->cold == COLD_ALL || (step->cold == COLD_ONE && !cold_under_way);
	}
	*request =
		(struct request){step->test,
				 step->purpose,
				 {step->tree, step->method, cold ? START_COLD : START_COLLECTED}};
	if (!party.len)
		send(triage, position, *request, false);
	VEC_EACH (member, &party) {
		request->test = triage->failures.items[*member].test;
		send(triage, (size_t)*member, *request, true);
		*member = request->test;
	}
	request->together = party;
	if (step->earns_time)
		request->order_seconds = suite_order_seconds(triage, failure);
	if (!step->after)
		run_predecessors(triage->run, assessment->reruns.first, &request->conditions.after);
	else
		VEC_EACH (test, step->after)
			VEC_PUSH(&request->conditions.after, *test);
}

void requests_make(struct triage *triage, size_t position, const struct assessment *assessment,
		   const struct step *step, struct request *request)
{
	if (step->in_order)
		launch_in_order(triage, position, step, request);
	else
		launch_as_asked(triage, position, assessment, step, request);
}
