/*
 * Which of a failure's cheaper reruns count. Tests that share a process can spoil or cure each
 * other, and preloaded libraries may have missed what the suite does before it imports them.
 */
#pragma once

#include "model/run.h"

struct shortcuts {
	unsigned
		doubted[TREE_TRUNK + 1]; /* by side: those that neither count nor are taken again */
	bool awaits_sequence;       /* trunk has just failed, in an order that was not run here */
	int reruns[TREE_TRUNK + 1]; /* unchanged ones, whether or not they count */
};

/* The test's first attempt must have failed. */
void shortcuts_read(struct shortcuts *shortcuts, const struct run *run, const struct test *test);
bool shortcuts_admit(const struct shortcuts *shortcuts, const struct test *test,
		     const struct attempt *attempt);
