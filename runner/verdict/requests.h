/* Turning the step that the triage has chosen into a request, and knowing which are under way. */
#pragma once

#include "verdict/triage_state.h"

/* Fills in `request` for the failure at that position, and notes it for each failure it serves. */
void requests_make(struct triage *triage, size_t position, const struct assessment *assessment,
		   const struct step *step, struct request *request);
/* How many of the step's attempts are under way, and whether one of those is a cold start. */
int requests_of(const struct triage *triage, const struct step *step, bool *cold);
/* The note of a request that is being answered, or NULL. */
struct sent_request *requests_find(const struct triage *triage, const struct request *request);
