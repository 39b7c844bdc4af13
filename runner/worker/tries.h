/*
 * A command may ask for each test to be tried several times, as `ctest --repeat` does. A try is a
 * process of its own, and the news of all tries come to one attempt for each test.
 */
#pragma once

#include "schedule/news.h"
#include "worker/host.h"

struct tries {
	int made;
	struct mailbox latest;   /* the results of the try under way */
	struct mailbox failures; /* of the earlier ones: each test's first */
};

/* Takes over the news if it must wait for the last try. */
bool tries_hold(struct tries *tries, struct repeat repeat, struct news news);
/* A try has ended. Gives whether to make another, and then gets ready for it. */
bool tries_go_on(struct tries *tries, struct repeat repeat);
/* Moves out the last try's results. An earlier failure stands in for a pass, and is forgiven. */
void tries_conclude(struct tries *tries, struct mailbox *results);
void tries_release(struct tries *tries);
