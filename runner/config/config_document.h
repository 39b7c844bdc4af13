/* JSON as people write it, with comments and trailing commas, and the line of every value. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <jansson.h>

enum {
	DOCUMENT_MOST_BYTES = 4 << 20,
	DOCUMENT_MOST_DEPTH = 32
};

struct node {
	json_t *json;
	const char *key; /* NULL for the root and for the items of an array */
	int line;
	VEC(struct node) children;
};

/* Takes any encoding. Errors are ERR_USAGE and begin with "label:line: ". */
int document_parse(struct node *root, struct span bytes, const char *label, struct error *err);
void document_release(struct node *root);
/* NULL when the object has no such member. */
const struct node *node_member(const struct node *object, const char *key);
