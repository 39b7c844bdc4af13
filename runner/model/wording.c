#include "model/wording.h"

#include <ctype.h>
#include <strings.h>

bool word_is(struct span word, const char *words)
{
	while (word.len && *words) {
		size_t len = strcspn(words, " *");

		if ((words[len] == '*' ? word.len >= len : word.len == len) &&
		    strncasecmp(word.data, words, len) == 0)
			return true;
		words += len + strspn(words + len, " *");
	}
	return false;
}

bool word_has(struct span word, const char *words)
{
	size_t start = 0;

	for (size_t i = 0; i <= word.len; i++) {
		bool apart = i == word.len || !isalnum((unsigned char)word.data[i]);

		if (!apart && !(i && isupper((unsigned char)word.data[i]) &&
				islower((unsigned char)word.data[i - 1])))
			continue;
		if (word_is((struct span){word.data + start, i - start}, words))
			return true;
		start = i + apart;
	}
	return false;
}

bool token_starts_line(const struct token *token)
{
	return span_find(token->before, "\n") != NULL;
}

bool wording_speaks_of_codes(struct span text)
{
	return text.len &&
	       word_has(text, "status code errno rc shape shapes size sizes dim dims ndim "
			      "stride strides id ids argmax argmin label");
}

static bool is_quoted(const struct token *token)
{
	return token->before.len && strchr("'\"", token->before.data[token->before.len - 1]);
}

/* A check may be about the order of a list. Any other message may have made one from a set. */
static bool continues_set(const struct token *token, unsigned flags)
{
	bool parted =
		span_find(token->before, ",") || (token_starts_line(token) && is_quoted(token));

	if (token->is_number || token[-1].is_number || token->bracket != token[-1].bracket)
		return false;
	for (size_t i = 0; i < token->before.len; i++)
		if (!strchr(" ,'\"\n", token->before.data[i]))
			return false;
	if (token->bracket == '{')
		return true;
	return parted && !(token->bracket && flags & WORDING_CHECK);
}

static int by_text(const void *a, const void *b)
{
	struct span one = ((const struct token *)a)->text, other = ((const struct token *)b)->text;
	int order = memcmp(one.data, other.data, MIN(one.len, other.len));

	return order ? order : (one.len > other.len) - (one.len < other.len);
}

/* Sorts the words, and leaves the punctuation where it is. */
static void sort_set(struct token *items, size_t count)
{
	struct token *sorted = xcalloc(count, sizeof(*sorted));

	memcpy(sorted, items, count * sizeof(*sorted));
	qsort(sorted, count, sizeof(*sorted), by_text);
	for (size_t i = 0; i < count; i++) {
		sorted[i].before = items[i].before;
		items[i] = sorted[i];
	}
	free(sorted);
}

/* A set's order follows the hash seed, which is the same in all reruns but not in history. */
static void sort_sets(struct wording *wording, unsigned flags)
{
	for (size_t start = 0, end = 1; start < wording->len; start = end++) {
		while (end < wording->len && continues_set(&wording->items[end], flags))
			end++;
		/* Two bare words around a comma are mostly part of a sentence. */
		if (end - start > 2 ||
		    (end - start == 2 && (is_quoted(&wording->items[start]) ||
					  span_find(wording->items[start].before, ":"))))
			sort_set(wording->items + start, end - start);
	}
}

/* pytest shows only the first items of sets, so our own account of them takes the place of its. */
static struct span account_of_sets(struct span text)
{
	const char *ours = span_find(text, " +  where only the left set has ");

	return ours ? span_from(text, (size_t)(ours - text.data)) : text;
}

struct wording wording_read(struct span text, unsigned flags)
{
	struct wording wording = {0};

	tokens_cut(&wording, flags & WORDING_UNEXPLAINED ? text : account_of_sets(text), flags);
	if (!wording.len)
		return wording;
	sort_sets(&wording, flags);
	tokens_mark_ambient(&wording, flags);
	if (wording.len)
		tokens_mark_measures(&wording, flags);
	return wording;
}
