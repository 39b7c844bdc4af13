/* The distinct findings of a log, in bounded memory. */
#pragma once

#include "diagnose/asides.h"
#include "diagnose/finding.h"

struct findings {
	struct log_context context;
	VEC(struct finding *) list;
	bool garbled;               /* tracebacks overlapped */
	bool overflowed;            /* some were dropped */
	size_t seen, stacks, hints; /* counted with their repeats */
	struct asides asides;
	uint64_t length; /* of the log */
};

/* Takes the finding: signs it, and keeps it unless it repeats another. */
void findings_add(struct findings *findings, struct finding *finding);
/* A test that began at `since` has passed, so the errors that `stream` printed were expected. */
void findings_forgive(struct findings *findings, const char *stream, uint64_t since,
		      enum role up_to);
void findings_remove(struct findings *findings, size_t at);
/* Whether so many stray error words were seen that further ones are not worth reading. */
bool findings_full_of_hints(const struct findings *findings);
/* How good a root it would be: 0 for a finding that is no failure. */
int finding_weight(const struct finding *finding);
void findings_release(struct findings *findings);
