/* The calls that name a file. Those with a result give 0, or the error with which the call fails.
 */
#pragma once

#include "base/watch/sight.h"

int see_open(struct sight *sight, uint64_t flags);
int see_question(const struct sight *sight);
int see_peek(const struct sight *sight);
void see_listing(const struct sight *sight);
void see_run(const struct sight *sight);
int see_rename_or_link(const struct sight *sight);
/* Making a folder or a link, removing and truncating. */
int see_entry(const struct sight *sight);
/* Those of the checkout that were open before the watch began, as after `3<file`. */
void see_inherited_files(const struct sight *sight);
