#include "support/stage.h"

#include "support/unit.h"

struct cause *cause_of(enum cause_kind kind, const char *message)
{
	struct cause *cause = xcalloc(1, sizeof(*cause));

	cause->kind = kind;
	cause->message = xstrdup(message);
	cause->sticky = kind == KIND_ILLEGAL_ACCESS || kind == KIND_DEVICE_ASSERT;
	VEC_PUSH(&cause->marks, (struct failure_mark){.signature = xstrdup(message)});
	return cause;
}

struct act fails(enum cause_kind kind, const char *message)
{
	return (struct act){cause_of(kind, message),
			    kind == KIND_TIMEOUT ? ENDING_TIMED_OUT : ENDING_FAILED};
}

struct act passes(void)
{
	return (struct act){.ending = ENDING_PASSED};
}

bool comes_after(const struct request *request, int test)
{
	VEC_EACH (earlier, &request->conditions.after)
		if (*earlier == test)
			return true;
	return false;
}

void stage_init(struct stage *stage, int tests, script_fn script)
{
	*stage = (struct stage){
		.run = xcalloc(1, sizeof(*stage->run)),
		.script = script,
		.resources = {.first_pass_done = true, .trunk = true, .workers = 1},
		.budget = -1,
		.random = 1,
	};
	stage->run->facts.revision.base = xstrdup("base");
	VEC_PUSH(&stage->run->suites, (struct suite){.name = xstrdup("unit"),
						     .framework = xstrdup("pytest"),
						     .listed = tests});
	for (int i = 0; i < tests; i++)
		run_add_test(stage->run, (struct test){.name = xasprintf("t%d", i)});
}

void stage_release(struct stage *stage)
{
	run_free(stage->run);
}

void stage_give_gpu(struct stage *stage)
{
	stage->resources.gpu = true;
	stage->resources.tools = ~0U;
	stage->run->facts.platform.gpu = xstrdup("a GPU");
}

/* SplitMix64. */
bool stage_chance(struct stage *stage, double probability)
{
	uint64_t bits = stage->random += 0x9e3779b97f4a7c15ULL;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebULL;
	return (double)((bits ^ (bits >> 31)) >> 11) < probability * 0x1p53;
}

struct trunk_evidence *stage_record(struct stage *stage, int test, int runs, int failures,
				    struct cause *cause)
{
	struct trunk_evidence *evidence = xcalloc(1, sizeof(*evidence));

	evidence->recorded = runs ? RECORDED_RAN : RECORDED_NOTHING;
	evidence->base_attempts = runs;
	if (cause)
		VEC_PUSH(&evidence->failures, (struct recorded_failure){cause, failures, 0});
	stage->run->tests.items[test]->evidence = evidence;
	return evidence;
}

static struct attempt perform(struct stage *stage, const struct request *request)
{
	struct act act = stage->script(stage, request);
	struct attempt attempt = {
		.test = request->test,
		.purpose = request->purpose,
		.conditions = {request->conditions.tree, request->conditions.method,
			       request->conditions.start},
		.seen = act.ending,
		.signs = act.signs,
		.cause = act.cause,
		.unfenced = stage->unfenced,
		.started = stage->reruns * (stage->duration + 1e-6),
		.duration = stage->duration,
	};

	if (stage->preloads && request->conditions.start != START_COLD)
		attempt.conditions.start =
			request->purpose == PURPOSE_FIRST ? START_COLD : START_IMPORTED;
	if (request->conditions.tree != TREE_CHANGE)
		attempt_details(&attempt)->inputs.watched = !stage->unwatched;
	return attempt;
}

void stage_first_pass(struct stage *stage)
{
	struct request request = {.conditions.start = START_COLLECTED};
	int process = 1;

	for (; (size_t)request.test < stage->run->tests.len; request.test++) {
		struct attempt attempt = perform(stage, &request);

		attempt.process = process;
		run_add_attempt(stage->run, attempt);
		VEC_PUSH(&request.conditions.after, request.test);
		if (cause_is_severe(attempt.cause)) {
			process++;
			request.conditions.after.len = 0;
		}
	}
	VEC_RELEASE(&request.conditions.after);
}

static void count(struct stage *stage, struct triage *triage, const struct request *request,
		  struct attempt attempt)
{
	run_add_attempt(stage->run, attempt);
	stage->reruns++;
	stage->by_side[request->conditions.tree]++;
	stage->by_purpose[request->purpose]++;
	triage_done(triage, request);
}

/* A script sees the earlier members of a shared process as predecessors. */
static void answer(struct stage *stage, struct triage *triage, struct request *request)
{
	int64_t sequence = 1;
	struct attempt attempt;

	stage->processes++;
	if (!request->together.len) {
		attempt = perform(stage, request);
		attempt.conditions.after = intvec_copy(&request->conditions.after);
		count(stage, triage, request, attempt);
	}
	VEC_EACH (member, &request->together) {
		request->test = *member;
		attempt = perform(stage, request);
		attempt_details(&attempt)->sequence = sequence;
		count(stage, triage, request, attempt);
		if (attempt.seen == ENDING_ABSENT)
			continue;
		VEC_PUSH(&request->conditions.after, *member);
		sequence = sequence * 1009 % 1000000007 + *member + 1;
	}
	request_release(request);
}

void stage_triage(struct stage *stage)
{
	struct triage *triage = triage_new(stage->run);
	VEC(struct request) running = {0};
	struct request request;

	VEC_EACH (test, &stage->run->tests)
		triage_add(triage, (*test)->id, stage->cost);
	for (;;) {
		stage->resources.budget_spent =
			stage->budget >= 0 && stage->reruns >= stage->budget;
		while ((int)running.len < stage->resources.workers &&
		       triage_next(triage, &stage->resources, &request))
			VEC_PUSH(&running, request);
		if (!running.len)
			break;
		stage->most_at_once = MAX(stage->most_at_once, (int)running.len);
		answer(stage, triage, running.items);
		memmove(running.items, running.items + 1, --running.len * sizeof(request));
	}
	stage->missed_tools = triage_omissions(triage).tools;
	stage->run->ended = true;
	stage->run->end.budget_spent = stage->resources.budget_spent;
	stage->run->end.trunk_build = stage->resources.trunk;
	triage_free(triage);
	VEC_RELEASE(&running);
	judge_run(stage->run);
}

void stage_play(struct stage *stage)
{
	stage_first_pass(stage);
	stage_triage(stage);
}

const struct judgement *stage_judgement(const struct stage *stage, int test)
{
	const struct judgement *judgement = stage->run->tests.items[test]->judgement;

	assert_non_null(judgement);
	return judgement;
}

void assert_clue(const struct stage *stage, int test, const char *part)
{
	struct buf clues = {0};

	strvec_join(&stage_judgement(stage, test)->clues, "\n", &clues);
	assert_contains(buf_string(&clues), part);
	buf_release(&clues);
}
