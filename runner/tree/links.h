/* Whether the symbolic links on the way to a file are the change's doing. */
#pragma once

#include "tree/facts.h"

/* Appends each link that an absolute path leads through, with the links above it resolved. */
void links_list(const char *path, struct strvec *links);
/* The facts about one of those; none if it would be there without the change. */
unsigned link_facts(struct finder *finder, const char *link, const char *path);
