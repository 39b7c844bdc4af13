/* Where results go. Only flags and the CI system decide that: a results folder may be a fork's. */
#pragma once

#include "forges/api.h"
#include "forges/publish/publish.h"

/* The strings are borrowed from the options and from the CI system's facts. */
struct target {
	const struct forge *forge;
	const char *api_url, *repo;
	const struct ci *ci; /* empty when the job belongs to another repository or pull request */
	int pr;
	const char *head; /* the commit that the results are meant to be about; may be NULL */
};

/* Leaves NULL or 0 what nothing says. */
struct target target_choose(const struct post_options *options, const struct ci *ci);
/* Close `api` even after a failure, which names what is missing. */
int target_open(const struct target *target, const struct ci *ci, struct api *api,
		struct error *err);
