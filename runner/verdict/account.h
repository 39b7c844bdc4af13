/* The most accurate account of a failure, put together from all the attempts that reproduced it. */
#pragma once

#include "verdict/bisection.h"

/* Switches that only change how an error is reported, so they hardly cause one. */
#define SWITCHES_HARMLESS (SWITCH_SERIAL_COMPILE | SWITCH_BETTER_TRACE)

/* How an attempt on the change bears on the first failure. */
enum bearing {
	BEARING_NONE, /* skipped, unusable or otherwise without news */
	BEARING_VANISHED,
	BEARING_SAME,
	BEARING_REVEALS, /* what was behind the first error */
	BEARING_CHANGED, /* another error, perhaps of the switches' own making */
};

struct account {
	const struct dossier *dossier;
	const struct test *subject;   /* the test that is diagnosed */
	bool after_others;            /* its diagnostic runs need their predecessors */
	bool narrowed;                /* some have tried the classes of switches apart */
	const struct attempt *source; /* of the kind, the message and the place */
	const struct attempt *host;   /* of the host's frames */
};

void account_read(struct account *account, const struct dossier *dossier,
		  const struct bisection *bisection);
/* The caller frees it. */
struct cause *account_cause(const struct account *account);
/* Whether diagnosis found out something that comparing plain runs would miss. */
bool account_goes_deeper(const struct account *account);
enum bearing account_bearing(const struct account *account, const struct attempt *attempt);
/* Whether a failed attempt's error is of a kind that explains the first, whatever its switches. */
bool account_trusts(const struct account *account, const struct attempt *attempt);
/* Whether the attempt is one of the subject's diagnostic runs. */
bool account_holds(const struct account *account, const struct attempt *attempt);
/* The diagnostic run that added just these switches to the first run's, and no tool; or NULL. */
const struct attempt *account_with_switches(const struct account *account, unsigned switches);
const struct attempt *account_with_tool(const struct account *account, enum tool tool);
/* The run on trunk by the method of the source, or NULL. */
const struct attempt *account_on_trunk(const struct account *account);

/* Gives `cause` the host frames of `from` in place of its own. */
void cause_take_host_frames(struct cause *cause, const struct cause *from);
bool cause_is_gpu_fault(const struct cause *cause);
bool cause_is_wrong_result(const struct cause *cause);
/* Whether it names a line of device code. */
bool cause_is_located(const struct cause *cause);
bool cause_has_users_host_frame(const struct cause *cause);
