/* The regular expressions of the stack profiles: PCRE2, compiled when first used. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* The named groups that mean something; docs/contributing/stacks.md describes them. */
enum group {
	GROUP_MESSAGE,
	GROUP_TYPE,
	GROUP_CHECK,
	GROUP_FILE,
	GROUP_LINE,
	GROUP_KERNEL,
	GROUP_BLOCK,
	GROUP_THREAD,
	GROUP_RANK,
	GROUP_FUNCTION,
	GROUP_MODULE,
	GROUP_OFFSET,
	GROUP_INDEX,
	GROUP_ERROR,
	GROUP_VALUE,
	GROUP_EXPECTED,
	GROUP_CODE,
	GROUP_TEST,
	GROUP_STREAM,
	GROUP_WARNING,
	GROUP_SWITCH,
	GROUP_FAILURES,
	GROUP_SCORE,
	GROUP_MISMATCHES,
	GROUP_SECONDS,
	GROUP_COUNT
};

struct regex {
	char *source;
	struct compiled_regex *compiled;
};

struct regex_list {
	struct regex *items;
	size_t len, cap;
};

struct match {
	struct span whole;
	struct span groups[GROUP_COUNT]; /* the data is NULL for one that took no part */
};

/* Only needed to learn what is wrong with an expression. */
int regex_compile(struct regex *regex, struct error *err);
/* False too when the expression is invalid, or needs too many steps for this text. */
bool regex_match(struct regex *regex, struct span text, struct match *match);
/* False if an expression that starts with ^ can match no text that begins so. */
bool regex_may_begin(struct regex *regex, struct span start);
bool regex_match_any(const struct regex_list *list, struct span text);
/* Puts in the empty `out` the longest text that every match must contain, as far as that is easy to
 * see. */
void regex_required_text(const struct regex *regex, struct buf *out);
/* Frees the compiled form; the source belongs to its profile. */
void regex_forget(struct regex *regex);
