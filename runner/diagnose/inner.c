#include "diagnose/inner.h"

#include "base/files.h"
#include "base/text.h"
#include "diagnose/finding.h"

#include <ctype.h>

/* Text that is left out covers nothing, which errs towards blocking. */
enum {
	MOST_TEXT = 16 << 20
};

static bool is_in_word(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

/* Runners join the parts of one name differently in their output and in their files. */
static void put_words(struct buf *out, struct span name)
{
	buf_putc(out, ' ');
	for (size_t i = 0; i < name.len; i++) {
		if (is_in_word(name.data[i]))
			buf_putc(out, name.data[i]);
		else if (out->data[out->len - 1] != ' ')
			buf_putc(out, ' ');
	}
	if (out->data[out->len - 1] != ' ')
		buf_putc(out, ' ');
}

static void add_name(struct buf *names, const char *name)
{
	if (names->len >= MOST_TEXT)
		return;
	put_words(names, span_of(name));
	buf_putc(names, '\n');
}

static void add_text(struct buf *accounts, struct span text)
{
	if (accounts->len < MOST_TEXT)
		text_clean(accounts, utf8_head(text, MOST_TEXT - accounts->len));
	buf_putc(accounts, '\n');
}

void inner_tests_add(struct inner_tests *inner, const char *name, enum ending ending,
		     struct span report, struct span output)
{
	if (ending == ENDING_SKIPPED || (ending == ENDING_PASSED && !report.len)) {
		add_name(ending == ENDING_SKIPPED ? &inner->skipped : &inner->passed, name);
		return;
	}
	add_name(&inner->failed, name);
	add_text(&inner->accounts, report);
	add_text(&inner->accounts, output);
	buf_putc(&inner->accounts, '\0');
}

/* A heading may say more than the name: "ERROR at setup of test_add[a b]". */
static bool is_among(const struct buf *names, const char *heading)
{
	const char *space = heading ? memrchr(heading, ' ', strcspn(heading, "[")) : NULL;
	struct buf words = {0};
	bool found;

	put_words(&words, span_of(space ? space : heading));
	found = words.len > 1 && span_holds(buf_span(names), buf_span(&words));
	buf_release(&words);
	return found;
}

/* "a.py:1" is not in "test_a.py:12". */
static bool contains_whole(struct span text, const char *words)
{
	const char *end = text.data + text.len, *found = span_find(text, words);

	for (; found;
	     found = span_find((struct span){found + 1, (size_t)(end - found - 1)}, words)) {
		const char *after = found + strlen(words);

		if ((found == text.data || !is_in_word(found[-1])) &&
		    (after == end || !is_in_word(*after)))
			return true;
	}
	return false;
}

/* As in "test_ops.py:12", or in Python's form. */
static bool names_place(struct span account, const char *file, int line)
{
	char *plain = xasprintf("%s:%d", path_name(file), line);
	char *quoted = xasprintf("%s\", line %d", path_name(file), line);
	bool found = contains_whole(account, plain) || contains_whole(account, quoted);

	free(plain);
	free(quoted);
	return found;
}

static bool names_any_place(struct span account)
{
	struct span word;

	if (span_find(account, "\", line "))
		return true;
	while (span_split(&account, ':', &word)) {
		size_t end = word.len;

		while (end && isalpha((unsigned char)word.data[end - 1]))
			end--;
		if (end && end < word.len && word.data[end - 1] == '.' && account.len &&
		    isdigit((unsigned char)account.data[0]))
			return true;
	}
	return false;
}

/* Many checks open with the same words. */
static bool may_be_same_place(struct span account, const struct finding *finding)
{
	bool known = false;

	VEC_EACH (frame, &finding->cause.frames) {
		if (frame->framework || !frame->file || !frame->line)
			continue;
		if (names_place(account, frame->file, frame->line))
			return true;
		known = true;
	}
	return !known || !names_any_place(account);
}

static bool is_in_an_account(const struct inner_tests *inner, const struct finding *finding)
{
	struct span rest = finding_message_after_type(finding), line = {0}, account;
	struct span accounts = buf_span(&inner->accounts);

	span_split(&rest, '\n', &line);
	line = line.len ? span_trim(line) : finding_headline(finding);
	while (span_split(&accounts, '\0', &account))
		if (span_holds(account, line) && may_be_same_place(account, finding))
			return true;
	return false;
}

bool inner_tests_cover(const struct inner_tests *inner, const struct finding *finding)
{
	/* A script may run one test twice, so its name does not vouch for the way that it failed.
	 */
	bool is_own_failure =
		finding->from_report || (finding_is_check(finding) && !finding->in_python);

	if (finding->flags & PATTERN_STOPPED)
		return false;
	if (is_in_an_account(inner, finding))
		return true;
	if (finding->is_failed_test)
		return is_among(&inner->failed, finding->test);
	/* An expected failure is written as a skip. */
	return is_among(&inner->skipped, finding->test) ||
	       (!is_own_failure && (is_among(&inner->failed, finding->test) ||
				    is_among(&inner->passed, finding->test)));
}

void inner_tests_release(struct inner_tests *inner)
{
	buf_release(&inner->failed);
	buf_release(&inner->skipped);
	buf_release(&inner->passed);
	buf_release(&inner->accounts);
}
