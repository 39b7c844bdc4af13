/* A shell script or a Makefile, cut into its statements and blocks. It accepts any text. */
#pragma once

#include "base/strvec.h"

enum block {
	BLOCK_NONE,
	BLOCK_CHOICE, /* if, case */
	BLOCK_LOOP,
	BLOCK_GROUP,    /* braces */
	BLOCK_FUNCTION, /* the text is its name */
	BLOCK_END,
};

/* A pipeline or an assignment, without the keyword before it. */
struct statement {
	char *text;
	enum block block;    /* that it opens or closes */
	bool is_condition;   /* of that block, or of an elif */
	bool is_alternative; /* it follows else, || or the end of a case's arm */
	bool goes_on;        /* with && or || */
};

struct statements {
	struct statement *items;
	size_t len, cap;
};

void statements_read(const char *text, struct statements *statements);
void statements_release(struct statements *statements);
/* Whether the statements after this one run, up to the position given, depends on its result. */
size_t statements_governed_by(const struct statements *statements, size_t at);
