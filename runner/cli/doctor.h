/* The checks of `culprit doctor`. Each prints its findings as it goes, since some are slow. */
#pragma once

#include "cli/history_common.h"

enum grade {
	GRADE_OK,
	GRADE_WARNING, /* culprit works, but can tell less */
	GRADE_PROBLEM, /* something that is set up is broken */
	GRADE_COUNT
};

struct doctor {
	struct history_context context;
	struct revision revision;
	const char *topic; /* labels the findings */
	size_t counts[GRADE_COUNT];
};

void doctor_say(struct doctor *doctor, enum grade grade, const char *format, ...) PRINTF_LIKE(3, 4);
/* Says how to mend the last finding, where its own text does not. */
void doctor_advise(const char *advice);

void doctor_check_gpus(struct doctor *doctor);
void doctor_check_tools(struct doctor *doctor);
void doctor_check_configuration(struct doctor *doctor);
/* Fills the revision, which the check of the history needs. */
void doctor_check_repository(struct doctor *doctor);
void doctor_check_history(struct doctor *doctor);
/* Builds trunk and runs a test of `command`, or else of each configured suite. */
void doctor_check_trunk(struct doctor *doctor, const struct strvec *command, const char *filter);
