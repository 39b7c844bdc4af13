/*
 * A test that needs what an earlier one sets up fails alone on both sides, whatever the change has
 * done to it. So live runs excuse a failure only once trunk has failed in the suite's order too.
 */
#pragma once

#include "verdict/reruns.h"

enum order_proof {
	ORDER_PROVED, /* or nothing ran before the test that could have set it up */
	ORDER_WANTED,
	ORDER_UNPROVABLE,
};

enum order_proof order_proof_of(const struct reruns *reruns);
/* Whether trunk's run in order must leave the test out, to be of use to those after it. */
bool test_spoils_order(const struct test *test);
/* The last run of trunk in order, or NULL. */
const struct attempt *test_replay_on_trunk(const struct test *test);
