/* Keeping one comment for each key up to date on a pull request. */
#pragma once

#include "forges/api.h"
#include "forges/marker.h"

/* The marker included. GitHub's message names 65,536 characters, and the others allow more. */
enum {
	COMMENT_MOST_BYTES = 65000
};

struct comment_draft {
	int pr;
	const char *pr_head;
	struct marker marker;
	const char *body; /* valid UTF-8 that begins with the marker */
};

enum comment_result {
	COMMENT_CREATED,
	COMMENT_UPDATED,
	COMMENT_KEPT_NEWER,   /* left alone: it comes from a later run or commit */
	COMMENT_KEPT_SIBLING, /* left alone: it shows the failures of a job that shares our key */
};

int comment_deliver(struct api *api, const struct comment_draft *draft, enum comment_result *result,
		    struct error *err);
