#include "base/secret_places.h"

#include <ctype.h>

enum {
	SHORTEST_HEADER = 10,
	SHORTEST_TOKEN = 16, /* in the place of a user's name */
};

/* After --no-auth, the next word is another argument. */
bool takes_secret(struct span word)
{
	static const char *const switches[] = {"--no-",     "--with",     "--skip-", "--use-",
					       "--enable-", "--disable-", "--run-",  "--require-"};

	for (size_t i = 0; i < COUNT_OF(switches); i++)
		if (span_starts(word, switches[i]))
			return false;
	return span_equals(word, "Bearer") ||
	       (span_starts(word, "-") && !span_find(word, "=") && is_secret_flag(word));
}

static struct span up_to(struct span text, const char *stops)
{
	size_t len = 0;

	while (len < text.len && (unsigned char)text.data[len] >= ' ' &&
	       !strchr(stops, text.data[len]))
		len++;
	return (struct span){text.data, len};
}

static bool is_port(struct span text)
{
	text = up_to(text, "/?");
	for (size_t i = 0; i < text.len; i++)
		if (!isdigit((unsigned char)text.data[i]))
			return false;
	return true;
}

/* A password may hold a slash or an @ that nobody encoded. */
static void read_url(struct span url, secret_fn found, void *context)
{
	struct span authority = up_to(url, "/?"), user = up_to(url, ":/?@[");
	const char *at = authority.len ? memrchr(authority.data, '@', authority.len) : NULL;
	struct span password = span_from(url, MIN(user.len + 1, url.len));
	bool has_password = user.len < url.len && url.data[user.len] == ':';

	if (!at && has_password && !is_port(password))
		at = span_find(password, "@");
	if (!at)
		return;
	if (user.len >= SHORTEST_TOKEN)
		found(context, user);
	if (has_password && at > password.data)
		found(context, (struct span){password.data, (size_t)(at - password.data)});
}

void find_url_secrets(struct span text, secret_fn found, void *context)
{
	const char *start;

	while ((start = span_find(text, "://"))) {
		text = span_from(text, (size_t)(start - text.data) + strlen("://"));
		read_url(up_to((struct span){text.data, MIN(text.len, 2048)}, " \"'<>,"), found,
			 context);
	}
}

static struct span value_in(struct span rest, bool in_query)
{
	if (span_take(&rest, "\""))
		return up_to(rest, "\"");
	if (span_take(&rest, "'"))
		return up_to(rest, "'");
	return up_to(rest, in_query ? " \"'&#)" : " \"'`");
}

/* Whoever has a signed URL may use it. */
static bool is_signature(struct span name)
{
	return ends_in_word(name, "sig") || ends_in_word(name, "signature");
}

void find_assigned_secrets(struct span text, bool bare, secret_fn found, void *context)
{
	const char *end = text.data + text.len;

	for (const char *at = text.data; text.len && (at = memchr(at, '=', (size_t)(end - at)));
	     at++) {
		struct span name = {at, 0}, value;
		bool in_query;

		while (name.data > text.data && is_name_byte(name.data[-1]))
			name = (struct span){name.data - 1, name.len + 1};
		in_query = name.data > text.data && (name.data[-1] == '?' || name.data[-1] == '&');
		if (!(bare || in_query || span_starts(name, "-")) ||
		    !(is_secret_flag(name) || (in_query && is_signature(name))))
			continue;
		value = value_in((struct span){at + 1, (size_t)(end - at - 1)}, in_query);
		if (value.len >= (is_password_flag(name) ? 1 : SHORTEST_KEY) &&
		    value.data[0] != '$')
			found(context, value);
		at += value.len;
	}
}

/* Prose says "Bearer authentication", which has neither a digit nor a capital inside. */
static void read_token(struct span text, secret_fn found, void *context)
{
	struct span token = {text.data, 0};
	bool random = false;

	for (; token.len < text.len; token.len++) {
		char c = text.data[token.len];

		if (!is_name_byte(c) && !(c && strchr("+/=~", c)))
			break;
		random |= isdigit((unsigned char)c) || (token.len && isupper((unsigned char)c));
	}
	if (random && token.len >= SHORTEST_HEADER)
		found(context, token);
}

void find_header_secrets(struct span text, secret_fn found, void *context)
{
	struct span rest = text;
	const char *at;

	while ((at = span_find(rest, "Bearer "))) {
		rest = span_from(rest, (size_t)(at - rest.data) + strlen("Bearer "));
		read_token(rest, found, context);
	}
	for (rest = text; (at = span_find(rest, "uthorization"));) {
		rest = span_from(rest, (size_t)(at - rest.data) + strlen("uthorization"));
		while (rest.len && rest.data[0] && strchr("\"':=, \\b", rest.data[0]))
			rest = span_from(rest, 1);
		if (span_take(&rest, "Basic ") || span_take(&rest, "token ") ||
		    span_take(&rest, "Token "))
			read_token(rest, found, context);
	}
}

/* The word after a flag, in a command line or in Python's list of one. */
static struct span argument_in(struct span rest)
{
	if (span_take(&rest, "',") || span_take(&rest, "\",")) {
		span_take(&rest, " ");
		span_take(&rest, "b");
		if (!rest.len || !(is_quote(rest.data[0]) || looks_generated(up_to(rest, " ,("))))
			return span_of("");
	} else if (!span_take(&rest, " ") && !span_take(&rest, "=")) {
		return span_of("");
	}
	rest = value_in(rest, false);
	return !rest.len || strchr("-$<[", rest.data[0]) || span_find(rest, "::") ? span_of("")
										  : rest;
}

static void read_flag(struct span flag, struct span rest, secret_fn found, void *context)
{
	bool is_login = span_equals(flag, "-u") || span_equals(flag, "--user");
	struct span value, user;

	if (!is_login && !takes_secret(flag))
		return;
	value = argument_in(rest);
	if (is_login && !(span_find(value, ":") && span_split(&value, ':', &user)))
		return;
	if (value.len >= SHORTEST_KEY && value.data[0] != '$' &&
	    (is_login || !is_plain_word(value)))
		found(context, value);
}

void find_argument_secrets(struct span text, secret_fn found, void *context)
{
	const char *end = text.data + text.len, *at = text.data;

	while (at < end && (at = memchr(at, '-', (size_t)(end - at)))) {
		const char *start = at;
		struct span name, rest;

		while (start > text.data && is_name_byte(start[-1]))
			start--;
		while (at < end && is_name_byte(*at))
			at++;
		name = (struct span){start, (size_t)(at - start)};
		rest = (struct span){at, (size_t)(end - at)};
		if (*start == '-')
			read_flag(name, rest, found, context);
		else if (span_take(&rest, ": ") && is_secret_flag(name))
			read_token(rest, found, context);
	}
}

void find_member_secrets(struct span text, secret_fn found, void *context)
{
	const char *at;

	while ((at = span_find(text, "\":"))) {
		struct span name = {text.data, (size_t)(at - text.data)}, value;

		text = span_trim(span_from(text, name.len + strlen("\":")));
		if (!is_secret_flag(name) || !span_take(&text, "\""))
			continue;
		for (value = up_to(text, "\""); (at = span_find(value, "\\n"));) {
			found(context, (struct span){value.data, (size_t)(at - value.data)});
			value = span_from(value, (size_t)(at - value.data) + strlen("\\n"));
		}
		found(context, value);
	}
}
