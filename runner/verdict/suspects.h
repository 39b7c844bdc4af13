/* What a judged failure says of the diff before any trial is made. No I/O. */
#pragma once

#include "model/run.h"
#include "verdict/hunk_search.h"

/* Whether it failed here and is not known to fail on trunk. This needs no judgement. */
bool failure_may_have_cure(const struct test *test);
/* Whether its reruns here both passed and failed. Likewise. */
bool failure_comes_and_goes(const struct test *test);
/* Whether it may have a cure, is new, and so steady that one pass means something. */
bool failure_can_be_blamed(const struct test *test);
/* Whether the hunk is of the test itself, and so stays in every trial. */
bool edit_is_of_test(const struct edit *edit, const struct test *test);
/* The position of the hunk that the runs so far prove guilty, or -1. */
int suspects_proved(const struct diff *diff, const struct test *test);
/* Sets the search up, and appends the position in the diff of each of its hunks. */
void suspects_list(const struct diff *diff, const struct test *test, struct hunk_search *search,
		   struct intvec *positions);
enum trial_result trial_result_of(const struct test *test, const struct attempt *attempt);
