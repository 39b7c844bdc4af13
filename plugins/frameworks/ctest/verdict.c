#include "frameworks/ctest/ctest.h"

#include "diagnose/failed_steps.h"

#include <ctype.h>
#include <pcre2.h>

/* Longer output is searched in overlapping windows, to keep the runner small. */
enum {
	WINDOW = 4 << 20,
	OVERLAP = 64 << 10
};

static void put_literal(struct buf *out, char c)
{
	if (ispunct((unsigned char)c))
		buf_putc(out, '\\');
	buf_putc(out, c);
}

/* CMake's expressions have no counts, classes or escapes beyond "this character". */
static void translate(struct buf *out, const char *at)
{
	for (; *at; at++) {
		if (*at == '\\' && at[1]) {
			put_literal(out, *++at);
		} else if (*at == '{' || *at == '}') {
			put_literal(out, *at);
		} else if (*at == '[') {
			const char *first = at + 1 + (at[1] == '^');

			buf_append(out, at, (size_t)(first - at));
			for (at = first; *at && (*at != ']' || at == first); at++)
				if (*at == '-')
					buf_putc(out, '-');
				else
					put_literal(out, *at);
			if (!*at)
				return;
			buf_putc(out, ']');
		} else {
			buf_putc(out, *at);
		}
	}
}

/* As in CTest, an expression that does not compile matches nothing. */
static int search(const char *expression, struct span text, size_t from, uint32_t flags)
{
	struct buf pattern = {0};
	pcre2_match_data *match;
	pcre2_code *code;
	PCRE2_SIZE offset;
	int rc;

	translate(&pattern, expression);
	code = pcre2_compile((PCRE2_SPTR)buf_string(&pattern), pattern.len,
			     PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY, &rc, &offset, NULL);
	buf_release(&pattern);
	if (!code)
		return PCRE2_ERROR_NOMATCH;
	match = pcre2_match_data_create(1, NULL);
	pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
	rc = pcre2_match(code, (PCRE2_SPTR)text.data, text.len, from, flags, match, NULL);
	if (rc == PCRE2_ERROR_JIT_STACKLIMIT)
		rc = pcre2_match(code, (PCRE2_SPTR)text.data, text.len, from, flags | PCRE2_NO_JIT,
				 match, NULL);
	pcre2_match_data_free(match);
	pcre2_code_free(code);
	return rc;
}

static const char *first_match(struct ctest_watch *watch, const json_t *expressions, size_t from,
			       uint32_t flags)
{
	struct span text = {buf_string(&watch->window), watch->window.len};
	json_t *item;
	size_t i;

	json_array_foreach (expressions, i, item) {
		const char *expression = json_string_value(item);
		int rc = search(expression ? expression : "", text, from,
				flags | (watch->cut ? PCRE2_NOTBOL : 0));

		if (rc >= 0)
			return expression;
		watch->unsearchable |= rc != PCRE2_ERROR_NOMATCH;
	}
	return NULL;
}

static void search_window(struct ctest_watch *watch, uint32_t flags)
{
	const struct ctest_entry *entry = watch->entry;

	if (!watch->pass_found)
		watch->pass_found = first_match(
			watch, ctest_property(entry, "PASS_REGULAR_EXPRESSION"), 0, flags);
	if (!watch->fail_found)
		watch->fail_found = first_match(
			watch, ctest_property(entry, "FAIL_REGULAR_EXPRESSION"), 0, flags);
	if (!watch->skip_found)
		watch->skip_found = first_match(
			watch, ctest_property(entry, "SKIP_REGULAR_EXPRESSION"), 0, flags);
}

/* What our agent wrote on the last line is not the test's output. Gives whether there was any. */
static bool drop_notice(struct buf *window)
{
	const char *text = buf_string(window), *newline = memrchr(text, '\n', window->len);
	const char *notice = span_find(
		span_from(buf_span(window), newline ? (size_t)(newline - text) : 0), STEP_NOTICE);

	if (notice)
		buf_truncate(window, (size_t)(notice - text));
	return notice;
}

static void append_without_returns(struct buf *window, struct span bytes)
{
	struct span line;

	while (bytes.len > 0) {
		bool complete = memchr(bytes.data, '\n', bytes.len) != NULL;

		span_split(&bytes, '\n', &line);
		buf_add(window, line);
		if (complete && window->len > 0 && window->data[window->len - 1] == '\r')
			buf_truncate(window, window->len - 1);
		if (complete && !drop_notice(window))
			buf_putc(window, '\n');
	}
}

double ctest_watch_output(struct ctest_watch *watch, struct span bytes)
{
	const json_t *after = ctest_property(watch->entry, "TIMEOUT_AFTER_MATCH");
	size_t from = watch->window.len > OVERLAP ? watch->window.len - OVERLAP : 0;
	double limit = 0;

	append_without_returns(&watch->window, bytes);
	if (!watch->deadline_set && first_match(watch, json_object_get(after, "regex"), from, 0)) {
		watch->deadline_set = true;
		limit = json_number_at(after, "timeout");
	}
	if (watch->window.len > WINDOW) {
		search_window(watch, PCRE2_NOTEOL);
		buf_consume(&watch->window, watch->window.len - OVERLAP);
		watch->cut = true;
	}
	return limit;
}

static bool is_skip(const struct ctest_watch *watch, int exit_status, struct buf *reason)
{
	const json_t *code = ctest_property(watch->entry, "SKIP_RETURN_CODE");

	if (code && json_integer_value(code) == exit_status)
		buf_printf(reason, "SKIP_RETURN_CODE=%d", exit_status);
	else if (watch->skip_found)
		buf_puts(reason, "SKIP_REGULAR_EXPRESSION_MATCHED");
	return reason->len > 0;
}

enum ending ctest_watch_verdict(struct ctest_watch *watch, int exit_status, struct buf *reason)
{
	bool needs_match = ctest_property(watch->entry, "PASS_REGULAR_EXPRESSION") != NULL;
	struct buf *window = &watch->window;
	bool ok;

	if (window->len > 0 && window->data[window->len - 1] != '\n')
		buf_putc(window, '\n');
	search_window(watch, 0);
	if (is_skip(watch, exit_status, reason))
		return ENDING_SKIPPED;
	ok = (needs_match ? watch->pass_found : exit_status == 0) && !watch->fail_found;
	if (watch->unsearchable)
		buf_puts(reason, "a regular expression is too costly to match against this output");
	else if (ok != json_is_true(ctest_property(watch->entry, "WILL_FAIL")))
		return ENDING_PASSED;
	else if (ok)
		buf_puts(reason, "it succeeded, but WILL_FAIL is set");
	else if (watch->fail_found)
		buf_printf(reason, "the output matches FAIL_REGULAR_EXPRESSION %s",
			   watch->fail_found);
	else if (needs_match)
		buf_puts(reason, "the output matches no PASS_REGULAR_EXPRESSION");
	else
		buf_printf(reason, "exit status %d", exit_status);
	return ENDING_FAILED;
}

void ctest_watch_release(struct ctest_watch *watch)
{
	buf_release(&watch->window);
}
