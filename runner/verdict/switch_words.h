/* Which switches a clue may credit, and in which words. */
#pragma once

#include "model/attempt.h"

/* Those of its switches that something read. Older results do not say, and give them all. */
unsigned switches_read(const struct attempt *attempt);
/* With the ones that it may have read unseen, for an attempt whose ending they seem to change. */
unsigned switches_perhaps_read(const struct attempt *attempt);
/* As in "caches off and blocking launches". To be freed. */
NEVER_NULL char *switches_names(unsigned switches);
/* What they would cure, as in "a stale cache entry or a missing synchronisation". Likewise. */
NEVER_NULL char *switches_suspects(unsigned switches);
