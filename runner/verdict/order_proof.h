/*
 * A test that needs what an earlier one sets up fails alone on both sides, whatever the change has
 * done to it. So live runs excuse a failure only once trunk has failed in the suite's order too.
 */
#pragma once

#include "verdict/reruns.h"

/*
 * A test in which trunk's process always dies sets up nothing for those after it, so the run in
 * order can do without it. One death may be chance.
 */
enum {
	DEATHS_TO_LEAVE_OUT = 2
};

enum order_proof {
	ORDER_PROVED, /* or nothing ran before the test that could have set it up */
	ORDER_WANTED,
	ORDER_UNPROVABLE,
};

enum order_proof order_proof_of(const struct reruns *reruns);
/*
 * Wrong numbers after other cases of the same test only. Such failures are the commonest, so for
 * them the run in order takes the place of the last run alone.
 */
bool order_is_a_live_run(const struct reruns *reruns);
/* Only a clean run shows that, and a limit of ours does not. */
bool attempt_ends_trunks_process(const struct attempt *attempt);
/* Whether trunk's run in order must leave the test out, to be of use to those after it. */
bool test_spoils_order(const struct test *test);
/* The last run of trunk in order, or NULL. */
const struct attempt *test_replay_on_trunk(const struct test *test);
