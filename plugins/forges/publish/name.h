/* The name by which a job's comment and status are told from those of other jobs. */
#pragma once

#include "forges/publish/publish.h"

/* Appends clean text on one line, such as "CI / gpu: unit (asan, NVIDIA H200, shard 1 of 4)". */
void publish_name(const struct results *results, const struct post_options *options,
		  const struct ci *ci, bool with_platform, struct buf *out);
