#include "model/judgement.h"

const char *const status_names[] = {"not-run", "passed", "failed", "skipped", NULL};
const char *const verdict_names[] = {"infra",     "unstable",        "uncompared", "new",
				     "new-flaky", "broken-on-trunk", "flaky",      NULL};

bool verdict_blocks(enum verdict verdict)
{
	return verdict == VERDICT_UNCOMPARED || verdict == VERDICT_NEW ||
	       verdict == VERDICT_NEW_FLAKY;
}

void judgement_free(struct judgement *judgement)
{
	if (!judgement)
		return;
	cause_free(judgement->cause);
	free(judgement->evidence);
	strvec_release(&judgement->clues);
	strvec_release(&judgement->polluted_by);
	VEC_RELEASE(&judgement->after);
	free(judgement);
}

bool judgement_counts(const struct judgement *judgement, const struct attempt *attempt)
{
	if (attempt->conditions.tree != TREE_CHANGE || attempt->displaced ||
	    (attempt->ending != ENDING_PASSED && !ending_is_failure(attempt->ending)))
		return false;
	return attempt->purpose == PURPOSE_FIRST ||
	       (judgement && attempt->purpose == judgement->sampled &&
		!(attempt_shortcuts(attempt) & judgement->doubted) &&
		attempt->conditions.after.len == judgement->sampled_after);
}
