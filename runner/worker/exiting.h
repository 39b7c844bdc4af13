/* Follows a process from its last test to its end, and inspects it if it hangs on the way. */
#pragma once

#include "worker/inspection.h"

/* Call it often. With `tests_over` false, only a program that says that it is exiting is watched.
 */
bool exit_hangs(struct exit_watch *watch, struct instance *instance, bool tests_over);

/* A fork server that was told to stop, and to which its forks have left some clean-up. */
struct farewell {
	struct exit_watch watch;
	struct inspection inspection;
	bool hung;
};

struct server;
/* Ends the server if it hangs, and reports that. False once it need not be waited for. */
bool farewell_goes_on(struct server *server);
/* The run is being stopped, so how its clean-up would have ended will not be known. */
void farewell_interrupt(struct server *server);
