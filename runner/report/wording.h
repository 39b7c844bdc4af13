/* The words for the model's values, shared so that all reports say the same. */
#pragma once

#include "report/report.h"

enum standing {
	STANDING_CLEAR,
	STANDING_BLOCKED,
	STANDING_UNTRUSTED,
};

enum standing report_standing(const struct report *report);
/* "Can merge", "Cannot merge" and so on. */
const char *report_answer(const struct report *report);

/* The two halves of the headline, which go on with a list that begins at out->data[start]. */
void put_urgent_totals(struct buf *out, size_t start, const struct outcome *outcome);
void put_other_totals(struct buf *out, size_t start, const struct outcome *outcome);

/* "Illegal memory access". */
const char *kind_title(enum cause_kind kind);
/* The same, or "Failure" for a bare exit status, whose kind is only a guess. */
const char *cause_words(const struct cause *cause);
/* "broken on trunk". */
const char *verdict_words(enum verdict verdict);
/* "fixed", "now skipped". */
const char *difference_words(enum difference_kind kind);
/* "serial compilation, caches off and memcheck"; nothing for an unchanged method. */
void method_describe(struct buf *out, struct method method);
/* "First run", "Rerun on trunk". */
const char *attempt_title(const struct attempt *attempt);
/* "file:line", or the file alone when the line is not known. The caller frees it. */
char *place_text(const char *file, int line);
/* What comes before item `index` of `count` in a sentence: nothing, a comma or "and". */
const char *list_separator(size_t index, size_t count);
/* With commas between the thousands. */
void put_count(struct buf *out, size_t count);
/* "1 test", "5,000 tests". */
void put_counted(struct buf *out, size_t count, const char *noun);
