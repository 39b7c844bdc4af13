#include "base/secret_literals.h"

enum {
	SHORTEST_BARE_TOKEN = 20,
	LONGEST_LITERAL = 8192 /* a private key fits */
};

struct label {
	struct span name;
	bool assigns; /* else it may be a list's earlier item, or prose that ends in a colon */
};

/* Takes any run of `byte` off the end, and gives its length. */
static size_t drop_last(struct span *text, char byte)
{
	size_t len = text->len;

	while (text->len && text->data[text->len - 1] == byte)
		text->len--;
	return len - text->len;
}

/* Reads backwards from a literal. */
static bool read_label(struct span before, struct label *label)
{
	size_t start;
	char joint;
	bool quoted;

	drop_last(&before, 'b');
	drop_last(&before, ' ');
	if (!before.len)
		return false;
	joint = before.data[--before.len];
	if (joint != ':' && joint != '=' && joint != ',')
		return false;
	drop_last(&before, ' ');
	quoted = before.len && is_quote(before.data[before.len - 1]);
	before.len -= quoted;
	drop_last(&before, '\\');
	label->assigns = joint == '=' || (joint == ':' && quoted);
	if ((joint == ',' && !quoted) || !is_secret_flag(before))
		return false;
	for (start = before.len; start && is_name_byte(before.data[start - 1]);)
		start--;
	label->name = span_from(before, start);
	/* Flags have rules of their own. */
	return !span_starts(label->name, "-");
}

/* In a literal that is printed inside another, each quote comes after `escapes` backslashes. */
static struct span read_literal(struct span rest, char quote, size_t escapes)
{
	size_t len = 0, backslashes = 0;

	for (; len < MIN(rest.len, LONGEST_LITERAL) && (unsigned char)rest.data[len] >= ' ';
	     len++) {
		if (rest.data[len] == quote && backslashes % (2 * escapes + 2) == escapes)
			return (struct span){rest.data, len - escapes};
		backslashes = rest.data[len] == '\\' ? backslashes + 1 : 0;
	}
	return (struct span){rest.data, len};
}

/* Failures are compared by their text, so the less the name says, the more the value must. */
static bool is_secret(const struct label *label, struct span value)
{
	/* A placeholder, or what follows a closing quote, as in input("password: "). */
	if (value.len < SHORTEST_KEY || strchr("$<{ ,)]}", value.data[0]))
		return false;
	/* A plain word after "secret" is the name of one. */
	if (label->assigns && is_password_flag(label->name) && !ends_in_word(label->name, "secret"))
		return true;
	if (names_credential(label->name))
		return looks_generated(value) ||
		       (!span_find(value, " ") && !is_plain_word(value)) ||
		       span_starts(value, "-----BEGIN");
	/* Any other key is a map's or a cache's, a pass a compiler's, and a short token a parser's.
	 */
	return !ends_in_word(label->name, "key") && !ends_in_word(label->name, "pass") &&
	       value.data[0] != '/' && value.len >= SHORTEST_BARE_TOKEN && looks_generated(value);
}

static void find_in_quotes(struct span text, char quote, secret_fn found, void *context)
{
	const char *end = text.data + text.len;

	for (const char *at = text.data; (at = memchr(at, quote, (size_t)(end - at))); at++) {
		struct span before = {text.data, (size_t)(at - text.data)}, value;
		size_t escapes = drop_last(&before, '\\');
		struct label label;

		if (!read_label(before, &label))
			continue;
		value = read_literal((struct span){at + 1, (size_t)(end - at - 1)}, quote, escapes);
		if (is_secret(&label, value))
			found(context, value);
	}
}

void find_literal_secrets(struct span text, secret_fn found, void *context)
{
	if (!text.len)
		return;
	find_in_quotes(text, '\'', found, context);
	find_in_quotes(text, '"', found, context);
}
