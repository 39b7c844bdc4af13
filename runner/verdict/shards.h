/* Whether the shards of merged results add up to the whole. */
#pragma once

#include "model/run.h"

/* Adds a sentence for each shard that is missing, came twice or does not fit the others. */
void shards_check(const struct results *results, struct strvec *problems);
