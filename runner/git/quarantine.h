/* Telling trunk's quarantine entries from those that a change brings along. */
#pragma once

#include "config/config.h"
#include "git/git.h"

struct quarantine_source {
	const struct checkout *checkout;
	const char *base;
	const char *tip; /* stands in for a baseline that the clone lacks; may be NULL */
	bool on_trunk;   /* what the commit removes from the list is then gone at once */
};

/* Appends the configured entries, none of which can come from a change. */
void quarantine_take(const struct config *config, struct quarantine_list *out);
/* As repository_quarantine. */
bool quarantine_read(const struct quarantine_source *source, const struct config *config,
		     struct quarantine_list *out);
