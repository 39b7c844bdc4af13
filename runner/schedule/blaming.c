#include "schedule/blaming.h"

#include "base/secrets.h"
#include "model/shown.h"
#include "schedule/jobs.h"
#include "schedule/trials.h"
#include "verdict/suspects.h"

enum {
	MOST_CAUSES = 10,
	MOST_FOLLOWERS = 20, /* other failures of a cause, that are run without its hunks */
};

/* The failures of one cause. The first is searched for, and the rest are checked against it. */
struct inquiry {
	struct intvec tests;
	size_t answered;
	struct hunk_search search;
	struct intvec positions; /* in the diff, of the search's hunks */
	unsigned char *set;      /* of the trial under way; once they are found, the guilty hunks */
	struct blame blame;      /* of the test whose turn it is */
};

struct blaming {
	const struct diff *diff;
	VEC(struct inquiry) inquiries;
	size_t finished;
	double until;
	double trial_began;    /* negative while there is none */
	int tree;              /* the one in the scratch folder; 0 before the first */
	struct intvec applied; /* to it */
};

static void release_inquiry(struct inquiry *inquiry)
{
	VEC_RELEASE(&inquiry->tests);
	VEC_RELEASE(&inquiry->positions);
	hunk_search_release(&inquiry->search);
	shape_release(&blame_shape, &inquiry->blame);
	free(inquiry->set);
}

void blaming_free(struct blaming *blaming)
{
	if (!blaming)
		return;
	VEC_EACH (inquiry, &blaming->inquiries)
		release_inquiry(inquiry);
	VEC_RELEASE(&blaming->inquiries);
	VEC_RELEASE(&blaming->applied);
	free(blaming);
}

static bool is_open(struct plan *plan, const struct test *test)
{
	const struct planned_suite *suite;
	const struct blame *earlier;

	if (!failure_can_be_blamed(test))
		return false;
	suite = plan_suite_of(plan, test);
	earlier = run_blame(plan->run, test);
	return suite && suite->tests && (plan->options.has_build || suite->spec->framework->fed) &&
	       (!earlier || earlier->out_of_time);
}

static void note_lack_of_time(const struct plan *plan, struct blame *blame)
{
	struct buf build = {0};

	blame->out_of_time = true;
	if (!plan->options.build)
		return;
	buf_puts(&build, plan->options.build);
	secrets_redact(&build);
	blame->build = buf_detach(&build);
}

/* Where history has spared the run a build, only a budget of the user's own pays for one. */
static bool is_out_of_proportion(struct plan *plan)
{
	return plan->options.has_build && plan->options.budget <= 0 &&
	       plan_tree(plan, TREE_TRUNK)->state != READY;
}

static void put_off(struct plan *plan)
{
	VEC_EACH (inquiry, &plan->blaming->inquiries) {
		VEC_PUSH(&plan->run->blames, (struct blame){*inquiry->tests.items});
		note_lack_of_time(plan, VEC_LAST(&plan->run->blames));
		plan->blaming->finished++;
	}
}

bool blaming_may_follow(struct plan *plan)
{
	if (!plan->options.blames || !plan->triage || !plan->failed || plan->stopping ||
	    plan_tree(plan, TREE_TRUNK)->state == UNUSABLE)
		return false;
	VEC_EACH (test, &plan->run->tests)
		if (failure_may_have_cure(*test))
			return true;
	return false;
}

bool blaming_begin(struct plan *plan)
{
	struct causes causes;

	if (plan->blaming || !blaming_may_follow(plan))
		return false;
	plan->blaming = xcalloc(1, sizeof(*plan->blaming));
	*plan->blaming = (struct blaming){.until = trials_deadline(plan), .trial_began = -1};
	causes = trials_gather_causes(plan, is_open, MOST_CAUSES);
	VEC_EACH (members, &causes)
		VEC_PUSH(&plan->blaming->inquiries, (struct inquiry){*members});
	VEC_RELEASE(&causes);
	if (is_out_of_proportion(plan))
		put_off(plan);
	if (blaming_goes_on(plan))
		plan_order_step(plan, (struct order){ORDER_READ_DIFF}, NULL);
	return blaming_goes_on(plan);
}

bool blaming_goes_on(const struct plan *plan)
{
	return plan->blaming && plan->blaming->finished < plan->blaming->inquiries.len;
}

/* Records the failures that need no trial, and leaves the others. */
static void take_proved(struct plan *plan, const struct diff *diff, struct inquiry *inquiry)
{
	size_t kept = 0;

	VEC_EACH (id, &inquiry->tests) {
		int proved = suspects_proved(diff, plan->run->tests.items[*id]);

		if (proved < 0) {
			inquiry->tests.items[kept++] = *id;
			continue;
		}
		VEC_PUSH(&plan->run->blames, (struct blame){*id});
		hunk_list_add(&VEC_LAST(&plan->run->blames)->hunks,
			      &diff->edits.items[proved].hunk);
	}
	inquiry->tests.len = kept < inquiry->tests.len ? 0 : MIN(kept, 1 + MOST_FOLLOWERS);
}

void blaming_take_diff(struct plan *plan, const struct diff *diff)
{
	struct blaming *blaming = plan->blaming;

	blaming->diff = diff;
	if (!diff) {
		blaming->finished = blaming->inquiries.len;
		return;
	}
	VEC_EACH (inquiry, &blaming->inquiries) {
		take_proved(plan, diff, inquiry);
		if (inquiry->tests.len && !plan->run->facts.no_reruns)
			suspects_list(diff, plan->run->tests.items[*inquiry->tests.items],
				      &inquiry->search, &inquiry->positions);
		inquiry->set = xcalloc(inquiry->positions.len + 1, 1);
	}
}

static const struct test *test_in_turn(const struct plan *plan, const struct inquiry *inquiry)
{
	return plan->run->tests.items[inquiry->tests.items[inquiry->answered]];
}

/* All of the diff, but for the search's hunks whose byte in the set is `left_out`. */
static struct intvec hunks_to_apply(const struct blaming *blaming, const struct inquiry *inquiry,
				    unsigned char left_out)
{
	struct intvec applied = {0};
	size_t at = 0;

	for (int edit = 0; (size_t)edit < blaming->diff->edits.len; edit++) {
		bool searched = at < inquiry->positions.len && inquiry->positions.items[at] == edit;

		if (!searched || inquiry->set[at] != left_out)
			VEC_PUSH(&applied, edit);
		at += searched;
	}
	return applied;
}

/* Takes over `applied`. */
static void order_tree(struct plan *plan, struct intvec applied)
{
	struct blaming *blaming = plan->blaming;
	struct patched_tree tree = {xstrdup(plan->run->facts.revision.base)};

	VEC_EACH (edit, &applied)
		hunk_list_add(&tree.hunks, &blaming->diff->edits.items[*edit].hunk);
	blaming->tree = (int)run_tree_count(plan->run);
	VEC_PUSH(&plan->run->patched_trees, tree);
	plan_tree(plan, blaming->tree)->state = ASKED;
	plan_order_step(plan,
			(struct order){ORDER_BUILD, .conditions.tree = blaming->tree,
				       .hunks = intvec_copy(&applied)},
			NULL);
	VEC_RELEASE(&blaming->applied);
	blaming->applied = applied;
}

/* Likewise. */
static int tree_with(struct plan *plan, struct intvec applied)
{
	if (plan->blaming->tree && intvec_equal(&applied, &plan->blaming->applied))
		VEC_RELEASE(&applied);
	else
		order_tree(plan, applied);
	return plan->blaming->tree;
}

int blaming_tree_without(struct plan *plan, const struct blame *blame)
{
	if (!blame->trials.len)
		return TREE_TRUNK;
	if (plan->blaming)
		VEC_EACH (inquiry, &plan->blaming->inquiries)
			for (size_t at = 0; at < inquiry->answered; at++)
				if (inquiry->tests.items[at] == blame->test)
					return tree_with(plan,
							 hunks_to_apply(plan->blaming, inquiry, 1));
	return -1;
}

static void start_trial(struct plan *plan, const struct test *test, struct intvec applied)
{
	VEC_PUSH(&plan->jobs, trial_job(plan, test, tree_with(plan, applied)));
	plan->blaming->trial_began = plan->now;
}

static void end_trial(struct plan *plan, struct inquiry *inquiry)
{
	struct blaming *blaming = plan->blaming;
	static const struct attempt none;
	const struct attempt *attempt = plan->trials.len ? VEC_LAST(&plan->trials) : &none;
	struct patch_trial trial = {blaming->tree,
				    trial_result_of(test_in_turn(plan, inquiry), attempt),
				    plan->now - blaming->trial_began};

	if (trial.result == TRIAL_UNRESOLVED)
		trial.note = shown_note(
			span_of(attempt->cause ? attempt->cause->message : attempt->note));
	VEC_PUSH(&inquiry->blame.trials, trial);
	if (!inquiry->answered)
		hunk_search_add(&inquiry->search, inquiry->set, trial.result);
	trials_forget(plan);
	blaming->trial_began = -1;
}

static void record(struct plan *plan, struct inquiry *inquiry, bool guilty)
{
	for (size_t at = 0; guilty && at < inquiry->positions.len; at++)
		if (inquiry->set[at])
			hunk_list_add(
				&inquiry->blame.hunks,
				&plan->blaming->diff->edits.items[inquiry->positions.items[at]]
					 .hunk);
	inquiry->blame.test = inquiry->tests.items[inquiry->answered++];
	VEC_PUSH(&plan->run->blames, inquiry->blame);
	inquiry->blame = (struct blame){0};
}

/* The first tree is built from nothing, as trunk's was. Later builds may take next to no time. */
static bool has_time(const struct plan *plan, const struct inquiry *inquiry)
{
	const struct blaming *blaming = plan->blaming;
	double each = trial_seconds(plan, test_in_turn(plan, inquiry));
	int trials =
		hunk_search_least_trials(inquiry->positions.len) - (int)inquiry->search.trials.len;
	double first_build = blaming->tree ? 0 : plan->figures.trunk_build;

	return !plan->stopping && plan->now + first_build + MAX(trials, 1) * each < blaming->until;
}

/* False once the inquiry is over. */
static bool advance_search(struct plan *plan, struct inquiry *inquiry)
{
	enum search_state state = hunk_search_next(&inquiry->search, inquiry->set);

	if (state == SEARCH_WANTS_TRIAL && has_time(plan, inquiry)) {
		start_trial(plan, test_in_turn(plan, inquiry),
			    hunks_to_apply(plan->blaming, inquiry, 0));
		return true;
	}
	if (state == SEARCH_WANTS_TRIAL)
		note_lack_of_time(plan, &inquiry->blame);
	record(plan, inquiry, state == SEARCH_FOUND);
	return state == SEARCH_FOUND;
}

static bool owns_guilty_hunk(const struct blaming *blaming, const struct inquiry *inquiry,
			     const struct test *test)
{
	for (size_t at = 0; at < inquiry->positions.len; at++)
		if (inquiry->set[at] &&
		    edit_is_of_test(&blaming->diff->edits.items[inquiry->positions.items[at]],
				    test))
			return true;
	return false;
}

/* Failures that look alike may have different causes, so each must pass for itself. */
static bool advance_follower(struct plan *plan, struct inquiry *inquiry)
{
	const struct test *test = test_in_turn(plan, inquiry);

	if (inquiry->blame.trials.len)
		record(plan, inquiry, inquiry->blame.trials.items->result == TRIAL_PASSED);
	else if (owns_guilty_hunk(plan->blaming, inquiry, test))
		inquiry->answered++;
	else if (has_time(plan, inquiry))
		start_trial(plan, test, hunks_to_apply(plan->blaming, inquiry, 1));
	else
		return false;
	return true;
}

/* What a trial that was cut short comes to says nothing. */
static void abandon_trial(struct plan *plan)
{
	trials_abandon(plan);
	plan->blaming->trial_began = -1;
}

bool blaming_advance(struct plan *plan)
{
	struct blaming *blaming = plan->blaming;
	struct inquiry *inquiry = &blaming->inquiries.items[blaming->finished];

	if ((blaming->trial_began >= 0 || plan->jobs.len) &&
	    (plan->stopping || plan->now >= blaming->until))
		abandon_trial(plan);
	if (plan->outbox.len || jobs_advance(plan))
		return true;
	if (plan->tasks.len || plan->held.len || plan->jobs.len)
		return false;
	if (blaming->trial_began >= 0)
		end_trial(plan, inquiry);
	if (!inquiry->positions.len || inquiry->answered == inquiry->tests.len ||
	    !(inquiry->answered ? advance_follower(plan, inquiry) : advance_search(plan, inquiry)))
		blaming->finished++;
	return true;
}
