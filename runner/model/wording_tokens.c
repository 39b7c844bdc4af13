/* Cuts a message into words, numbers and lists of numbers. */
#include "model/wording.h"

#include "base/strmap.h"

#include <ctype.h>
#include <math.h>

enum {
	DEEPEST = 16,
	LONGEST_NUMBER = 40
};

struct cutter {
	struct wording *wording;
	const char *taken; /* the end of the last token */
	char brackets[DEEPEST];
	int depth;
	bool in_diff;     /* on a line of a diff, where a list has a line for each number */
	double list_size; /* how many numbers the last token holds */
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_word_byte(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

static bool is_one_of(char c, const char *bytes)
{
	return c && strchr(bytes, c);
}

static char byte_at(struct span text, size_t at)
{
	return (char)(at < text.len ? text.data[at] : '\0');
}

/* Words may hold dots, dashes and slashes, so that a path, host or version is one of them. */
static size_t word_length(struct span text)
{
	size_t len = 0, at = 0;
	bool digits_only = true;

	if (!is_word_byte(text.data[0]) && text.data[0] != '/' && !span_starts(text, "./") &&
	    !(is_one_of(text.data[0], "-+") && is_digit(byte_at(text, 1))))
		return 0;
	for (; at < text.len; at++) {
		if (is_word_byte(text.data[at]))
			len = at + 1;
		else if (!is_one_of(text.data[at], at && digits_only ? ".-+" : ".-+/@~"))
			break;
		digits_only &= is_digit(text.data[at]);
	}
	return len;
}

/* A suffix such as the "ms" of 80ms becomes a word of its own. */
static size_t read_number(struct span word, struct token *token)
{
	char copy[LONGEST_NUMBER + 1] = {0}, *end;
	const char *dot, *exponent;
	struct span suffix;

	if (word.len > LONGEST_NUMBER || !is_digit(byte_at(word, is_one_of(word.data[0], "-+"))))
		return 0;
	memcpy(copy, word.data, word.len);
	token->value = strtod(copy, &end);
	suffix = span_of(end);
	if (strpbrk(copy, "xX") || !isfinite(token->value) ||
	    (*end && !word_is(suffix, "f u l ul ll ns us ms s b kb mb gb kib mib gib")))
		return 0;
	*end = '\0';
	dot = strchr(copy, '.');
	exponent = strpbrk(copy, "eE");
	token->is_number = true;
	token->is_whole = !dot && !exponent;
	token->step = pow(10, (exponent ? strtod(exponent + 1, NULL) : 0) -
				      (dot ? (double)strspn(dot + 1, "0123456789") : 0));
	return strlen(copy);
}

static bool holds_only(struct span text, const char *bytes)
{
	for (size_t i = 0; i < text.len; i++)
		if (!is_one_of(text.data[i], bytes))
			return false;
	return true;
}

/* The length of a list, its layout and where it was abbreviated all vary with its values. */
static bool extend_list(struct cutter *cutter, const struct token *token)
{
	struct token *list = cutter->wording->len ? VEC_LAST(cutter->wording) : NULL;
	bool stands_for_number = word_is(token->text, "nan inf") ||
				 (is_digit(token->text.data[0]) && span_find(token->text, "..."));

	if (!list || !list->is_number || !(token->is_number || stands_for_number) ||
	    !(cutter->in_diff ||
	      (is_one_of(token->bracket, "[{") && is_one_of(list->bracket, "[{"))) ||
	    !holds_only(token->before, cutter->in_diff ? " ,.[]\n+-?^" : " ,.[]\n"))
		return false;
	list->is_list = true;
	list->is_whole &= token->is_whole || !token->is_number;
	list->text.len = (size_t)(token->text.data - list->text.data) + token->text.len;
	list->hash = hash_bytes(hash_bytes(list->hash, span_of(",")), token->text);
	list->value = fabs(list->value);
	if (token->is_number)
		list->value += (fabs(token->value) - list->value) / ++cutter->list_size;
	return true;
}

static size_t add_token(struct cutter *cutter, struct span rest, size_t len)
{
	struct token token = {
		.text = {rest.data, len},
		.before = {cutter->taken, (size_t)(rest.data - cutter->taken)},
		.bracket = (char)(cutter->depth ? cutter->brackets[cutter->depth - 1] : '\0'),
	};
	size_t digits = read_number(token.text, &token);

	token.text.len = len = digits ? digits : len;
	token.hash = hash_bytes(HASH_START, token.text);
	/* NumPy writes 1.0 as "1.", which may also end a sentence. */
	if (token.bracket && byte_at(rest, len) == '.' && byte_at(rest, len + 1) != '.')
		token.is_whole = false;
	if (!extend_list(cutter, &token)) {
		VEC_PUSH(cutter->wording, token);
		cutter->list_size = 1;
	}
	cutter->taken = rest.data + len;
	return len;
}

static void cut_line(struct cutter *cutter, struct span line)
{
	while (line.len) {
		size_t len = word_length(line);

		if (len)
			len = add_token(cutter, line, len);
		else if (is_one_of(line.data[0], "([{") && cutter->depth < DEEPEST)
			cutter->brackets[cutter->depth++] = line.data[0];
		else if (is_one_of(line.data[0], ")]}") && cutter->depth)
			cutter->depth--;
		line = span_from(line, MAX(len, 1));
	}
}

/*
 * pytest explains each part of an expression: " +  where 3 = f(1024)". The value is in the first
 * line already, and an explanation that holds a list or a path may be cut at any byte.
 */
static struct span without_explanation(struct span line, unsigned flags)
{
	struct span rest = span_trim(line);
	const char *equals = span_find(rest, " = ");

	if (!span_take(&rest, "+  ") ||
	    !(span_starts(span_trim(rest), "where ") || span_starts(span_trim(rest), "and ")))
		return line;
	if (flags & WORDING_UNEXPLAINED)
		return span_from(line, line.len);
	/* That one is the agent's own, and whole. */
	if (span_starts(span_trim(rest), "where a child said last: "))
		return line;
	if (span_find(rest, "...") || span_find(rest, "[") || span_find(rest, "/") ||
	    span_find(rest, "{"))
		return span_from(line, line.len);
	return equals ? span_from(line, (size_t)(equals - line.data) + 3) : line;
}

void tokens_cut(struct wording *wording, struct span text, unsigned flags)
{
	struct cutter cutter = {.wording = wording, .taken = text.data};
	struct span line;

	while (span_split(&text, '\n', &line)) {
		struct span kept = without_explanation(line, flags), start = span_trim(kept);

		cutter.in_diff = flags & WORDING_CHECK && kept.data == line.data &&
				 (span_starts(start, "+ ") || span_starts(start, "- ") ||
				  (cutter.in_diff && is_one_of(byte_at(line, 0), " ?")));
		cut_line(&cutter, kept);
		/* An "==" in what is left out must not stand before the next line's numbers. */
		if (kept.len < line.len)
			cutter.taken = line.data + line.len;
		/* Only a list goes on over lines; a shortened value leaves its brackets open. */
		if (!start.len || !is_one_of(start.data[start.len - 1], ",.[]0123456789"))
			cutter.depth = 0;
	}
}
