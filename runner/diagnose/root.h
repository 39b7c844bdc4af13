/* Choosing the root among a log's findings, and completing it from the others. */
#pragma once

#include "diagnose/findings.h"

/*
 * The finding that best explains the failure, or NULL if none shows one. `failed` says that there
 * was one, so that stray error words count too.
 */
struct finding *root_choose(const struct findings *findings, bool failed);
/* The best of those findings that `accepts` allows; the earliest of equals. */
struct finding *root_best(const struct findings *findings, bool (*accepts)(const struct finding *));
/* Gives the root what it lacks and the others have: the kernel, the frames, the rank. */
void root_complete(struct finding *root, const struct findings *findings);
