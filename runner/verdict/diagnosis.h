/* The most accurate diagnosis of a failure, put together from all the attempts that reproduced it.
 */
#pragma once

#include "verdict/pollution.h"

/* Switches that only change how an error is reported, so they hardly cause one. */
#define SWITCHES_HARMLESS (SWITCH_SERIAL_COMPILE | SWITCH_BETTER_TRACE)

/* How an attempt on the change bears on the first failure. */
enum effect {
	EFFECT_NONE, /* skipped, unusable or otherwise without news */
	EFFECT_VANISHED,
	EFFECT_SAME,
	EFFECT_REVEALS, /* what was behind the first error */
	EFFECT_CHANGED, /* another error, perhaps of the switches' own making */
};

struct diagnosis {
	const struct reruns *reruns;
	const struct test *subject;   /* the test that is diagnosed */
	bool after_others;            /* its diagnostic runs need their predecessors */
	bool narrowed;                /* some have tried the classes of switches apart */
	const struct attempt *source; /* of the kind, the message and the place */
	const struct attempt *host;   /* of the host's frames */
};

void diagnosis_read(struct diagnosis *diagnosis, const struct reruns *reruns,
		    const struct pollution *pollution);
/* The caller frees it. */
struct cause *diagnosis_cause(const struct diagnosis *diagnosis);
/* Whether diagnosis found out something that comparing plain runs would miss. */
bool diagnosis_goes_deeper(const struct diagnosis *diagnosis);
enum effect diagnosis_effect(const struct diagnosis *diagnosis, const struct attempt *attempt);
/* Whether a failed attempt's error is of a kind that explains the first, whatever its switches. */
bool diagnosis_trusts(const struct diagnosis *diagnosis, const struct attempt *attempt);
/* Whether the attempt is one of the subject's diagnostic runs. */
bool diagnosis_holds(const struct diagnosis *diagnosis, const struct attempt *attempt);
/* The diagnostic run that added just these switches to the first run's, and no tool; or NULL. */
const struct attempt *diagnosis_with_switches(const struct diagnosis *diagnosis, unsigned switches);
const struct attempt *diagnosis_with_tool(const struct diagnosis *diagnosis, enum tool tool);
/* The run on trunk by the method of the source, or NULL. */
const struct attempt *diagnosis_on_trunk(const struct diagnosis *diagnosis);

/* Gives `cause` the host frames of `from` in place of its own. */
void cause_take_host_frames(struct cause *cause, const struct cause *from);
bool cause_is_gpu_fault(const struct cause *cause);
bool cause_is_wrong_result(const struct cause *cause);
/* Whether it names a line of device code. */
bool cause_is_located(const struct cause *cause);
bool cause_has_users_host_frame(const struct cause *cause);
