/* A failure's message as words and numbers, each with what it stands for. */
#pragma once

#include "base/span.h"

enum meaning {
	MEANING_NAME,    /* says which failure it is, unless it varies between reruns */
	MEANING_CHANCE,  /* probably noise: a name only if reruns show it to be steady */
	MEANING_AMBIENT, /* a date, host, version, device, address or place */
	MEANING_OPERAND, /* one side of a comparison whose error is measured */
	MEANING_DERIVED, /* follows from a measure that is compared by itself */
	/* Measures: */
	MEANING_ERROR, /* worse when larger */
	MEANING_SCORE, /* worse when smaller */
	MEANING_GAP,   /* how far apart the two sides of an inequality are */
	MEANING_DURATION,
};

struct token {
	struct span text;   /* in the message */
	struct span before; /* the spaces and punctuation since the last token */
	enum meaning meaning;
	bool is_number; /* or a list of numbers */
	bool is_list, is_whole;
	char bracket; /* the innermost one that is open, or 0 */
	double value; /* in seconds or bytes if it has a unit; of a list, the mean size */
	double step;  /* the value of its last digit */
	uint64_t hash;
};

struct wording {
	struct token *items;
	size_t len, cap;
};

/* What is known of a message beside its text. */
enum {
	WORDING_CHECK = 1 << 0,       /* of a failed check */
	WORDING_MEASURED = 1 << 1,    /* whose error is known */
	WORDING_CODES = 1 << 2,       /* whose whole numbers are statuses, shapes or the like */
	WORDING_NO_NUMBERS = 1 << 3,  /* its numbers are places in source code */
	WORDING_UNEXPLAINED = 1 << 4, /* leave out the "where" lines that explain an expression */
};

/* The tokens borrow from `text`. Release them with VEC_RELEASE. */
struct wording wording_read(struct span text, unsigned flags);
/* Whether source text or a message speaks of statuses, shapes or other numbers that are names. */
bool wording_speaks_of_codes(struct span text);

/* The steps of wording_read. */
void tokens_cut(struct wording *wording, struct span text, unsigned flags);
void tokens_mark_ambient(struct wording *wording, unsigned flags);
void tokens_mark_measures(struct wording *wording, unsigned flags);

/* Whether a word is one of the space-separated `words`, in any case. "mismatch*" is a prefix. */
bool word_is(struct span word, const char *words);
/* The same for any of its parts, as in max_error or maxError. */
bool word_has(struct span word, const char *words);
bool token_starts_line(const struct token *token);
