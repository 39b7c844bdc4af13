/* One message of a failure, with what the reruns of its side show to be noise in it. */
#pragma once

#include "model/spread.h"

/* What stood in a token's place in the other runs. */
struct variation {
	struct spread spread;
	bool replaced; /* some run has nothing like it */
	bool preceded; /* some run has more tokens before it */
};

struct statement {
	struct span text;
	unsigned flags;
	struct wording wording;
	struct variation *variations; /* one for each token, and one for the end */
	int runs;
	int forms; /* how many other runs, and this one, used different words */
};

/* It borrows `text`, which `runs` runs gave. */
void statement_init(struct statement *statement, struct span text, unsigned flags, int runs);
/* Takes in what other runs of the same side said at the same place. */
void statement_learn(struct statement *statement, struct span text, int runs);
/* The same for runs that said just what it says. */
void statement_repeat(struct statement *statement, int runs);
void statement_release(struct statement *statement);

/* With `numbers_only`, the words are known to agree. `contrast` is set unless they are the same. */
enum likeness statements_compare(const struct statement *here, const struct statement *trunk,
				 bool numbers_only, struct contrast *contrast);
