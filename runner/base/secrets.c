#include "base/secrets.h"

#include "base/secret_literals.h"
#include "base/text.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

enum {
	/* Shorter values, such as TOKENIZERS_PARALLELISM=false, are settings that occur in any
	 * text. */
	SHORTEST_SECRET = 6,
	SHORTEST_LISTED = 16,
	SHORTEST_PIECE = 4, /* of a secret that was shortened */
};

static struct strvec secrets;

bool secret_name(const char *variable)
{
	static const char *const parts[] = {"TOKEN",  "KEY",        "SECRET",  "PASSWORD",
					    "PASSWD", "PASSPHRASE", "SSHPASS", "WEBHOOK"};
	static const char *const words[] = {"_PASS_",        "_AUTH_",  "_PAT_", "_CREDENTIAL_",
					    "_CREDENTIALS_", "_CREDS_", "_PSW_", "_AUTHORIZATION_"};
	char *name = xasprintf("_%.*s_", (int)strcspn(variable, "="), variable);
	bool secret = string_ends(name + 1, "_PWD_") || string_ends(name + 1, "_PW_");

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		secret |= strcasestr(name, parts[i]) != NULL;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		secret |= strcasestr(name, words[i]) != NULL;
	free(name);
	return secret;
}

bool secret_length(const char *value, const char *root)
{
	size_t len = strlen(value);

	for (const char *at = value; root && root[0] && root[1] && (at = strstr(at, root));
	     at += strlen(root))
		len -= strlen(root) - 1;
	return len >= SHORTEST_UNNAMED_SECRET;
}

bool secret_word_in(const char *value)
{
	size_t len = 0;

	for (; *value && len < SHORTEST_UNNAMED_SECRET; value++)
		len = isalnum((unsigned char)*value) ? len + 1 : 0;
	return len == SHORTEST_UNNAMED_SECRET;
}

/* The ways in which programs write a string out. */
enum escaping {
	AS_REPR,
	AS_REPR_IN_SINGLE_QUOTES,
	AS_BYTES,
	AS_JSON,
	AS_ASCII, /* as in the names of pytest's cases */
	AS_URL,
	AS_URL_PATH,
	AS_FORM,
	AS_SHELL,
	AS_SHLEX,
	ESCAPINGS
};

static void escape(struct buf *out, struct span text, enum escaping escaping)
{
	const char *kept_in_url = escaping == AS_URL_PATH ? "-._~/" : "-._~";

	for (size_t len; text.len; text = span_from(text, len)) {
		unsigned char byte = (unsigned char)text.data[0];
		uint32_t codepoint = 0;

		len = (escaping == AS_JSON || escaping == AS_ASCII) && byte >= 0x80
			      ? utf8_decode(text, &codepoint)
			      : 1;
		len = MAX(len, 1);
		if (escaping == AS_FORM && byte == ' ')
			buf_putc(out, '+');
		else if (escaping == AS_URL || escaping == AS_URL_PATH || escaping == AS_FORM)
			buf_printf(out,
				   isalnum(byte) || strchr(kept_in_url, byte) ? "%c" : "%%%02X",
				   byte);
		else if (escaping == AS_SHELL)
			buf_printf(out, byte == '\'' ? "'\\'%c" : "%c", byte);
		else if (escaping == AS_SHLEX)
			buf_printf(out, byte == '\'' ? "'\"'\"%c" : "%c", byte);
		else if (codepoint)
			buf_printf(out,
				   escaping == AS_ASCII && codepoint < 0x100 ? "\\x%02x"
									     : "\\u%04x",
				   codepoint);
		else if (byte >= 0x80 && escaping == AS_BYTES)
			buf_printf(out, "\\x%02x", byte);
		else if (byte == '\t')
			buf_puts(out, "\\t");
		else if (byte == '\\' || (escaping != AS_REPR && escaping != AS_ASCII &&
					  byte == (escaping == AS_JSON ? '"' : '\'')))
			buf_printf(out, "\\%c", byte);
		else
			buf_putc(out, (char)byte);
	}
}

/* An exception's message is escaped once more when it is shown inside another. */
static void add_forms(struct span secret)
{
	char *plain = span_dup(secret);

	strvec_push_unique(&secrets, plain);
	for (enum escaping escaping = 0; escaping < ESCAPINGS; escaping++) {
		struct buf once = {0}, twice = {0};

		escape(&once, secret, escaping);
		escape(&twice, buf_span(&once), AS_REPR_IN_SINGLE_QUOTES);
		strvec_push_unique(&secrets, once.data);
		strvec_push_unique(&secrets, twice.data);
		buf_release(&once);
		buf_release(&twice);
	}
	free(plain);
}

void secrets_add(const char *value)
{
	struct span rest = span_of(value), line;

	/* Line by line, because logs indent and prefix the lines of a key file. */
	while (span_split(&rest, '\n', &line))
		if (span_trim(line).len >= SHORTEST_SECRET)
			add_forms(span_trim(line));
}

/* The name of a key's file, or of a socket, is no secret, and may be that of the checkout. */
static void add_unless_file(const char *value)
{
	if (access(value, F_OK) != 0 || !strpbrk(value, "/."))
		secrets_add(value);
}

/* What takes a URL apart prints the password decoded. */
static void learn_found(void *context, struct span found)
{
	char *secret = span_dup(found), *to = secret;

	add_unless_file(secret);
	for (const char *from = secret; *from; from++) {
		bool encoded = *from == '%' && isxdigit((unsigned char)from[1]) &&
			       isxdigit((unsigned char)from[2]);

		*to++ = (char)(encoded ? strtol((char[]){from[1], from[2], '\0'}, NULL, 16)
				       : *from);
		from += encoded ? 2 : 0;
	}
	*to = '\0';
	add_unless_file(secret);
	free(secret);
}

static void learn_value(struct span value)
{
	if (value.len && !strchr("-$", value.data[0]) && !span_find(value, "::"))
		learn_found(NULL, value);
}

/* Text that may be a command line, such as a script or the value of PYTEST_ADDOPTS. */
static void learn_text(struct span text, bool has_flags)
{
	struct span word;

	find_url_secrets(text, learn_found, NULL);
	find_assigned_secrets(text, true, learn_found, NULL);
	find_header_secrets(text, learn_found, NULL);
	find_argument_secrets(text, learn_found, NULL);
	find_member_secrets(text, learn_found, NULL);
	while (has_flags && span_split(&text, ' ', &word)) {
		struct span rest = span_trim(text), value;
		char end = (char)(span_take(&rest, "\"")  ? '"'
				  : span_take(&rest, "'") ? '\''
							  : ' ');

		if (takes_secret(word) && span_split(&rest, end, &value)) {
			while (value.len && strchr("\"';", value.data[value.len - 1]))
				value.len--;
			learn_value(value);
		}
	}
}

/* In NAME:PASSWORD, which its user takes apart. A KEY with a colon is more often a cache's. */
static void learn_password(const char *entry)
{
	const char *value = strchr(entry, '='), *colon = strchr(value, ':');

	if (colon && colon[1] != '/' && !memmem(entry, (size_t)(value - entry), "KEY", 3))
		add_unless_file(colon + 1);
}

/* As in API_KEYS=first,second. Shorter parts are more often plain words. */
static void learn_items(struct span list)
{
	struct span item;

	while (span_split(&list, ',', &item))
		if (span_trim(item).len >= SHORTEST_LISTED)
			learn_found(NULL, span_trim(item));
}

/* curl and pip take a proxy without its scheme. */
static void learn_proxy(const char *entry)
{
	const char *suffix = strcasestr(entry, "_proxy="), *value = strchr(entry, '=') + 1;
	char *url;

	if (!suffix || suffix >= value || strstr(value, "://"))
		return;
	url = xasprintf("http://%s", value);
	learn_text(span_of(url), false);
	free(url);
}

void secrets_learn(const struct strvec *env)
{
	VEC_EACH (entry, env) {
		const char *equals = strchr(*entry, '=');

		if (equals && secret_name(*entry)) {
			add_unless_file(equals + 1);
			learn_password(*entry);
			learn_items(span_of(equals + 1));
		}
		if (equals) {
			learn_text(span_of(equals + 1),
				   span_starts(span_trim(span_of(equals + 1)), "-"));
			learn_proxy(*entry);
		}
	}
}

void secrets_learn_words(const struct strvec *words)
{
	for (size_t i = 0; i < words->len; i++) {
		struct span word = span_of(words->items[i]), value = word, name = {0};

		learn_text(word, true);
		/* A word's value goes on to its end, through spaces and quotes. */
		if (span_split(&value, '=', &name) && !span_find(name, " ") &&
		    (span_starts(name, "-") ? is_secret_flag(name) : secret_name(word.data)))
			learn_value(value);
		if (takes_secret(word) && i + 1 < words->len)
			learn_value(span_of(words->items[i + 1]));
		if (span_starts(word, "-") && i + 1 < words->len) {
			char *pair = xasprintf("%s %s", word.data, words->items[i + 1]);

			find_argument_secrets(span_of(pair), learn_found, NULL);
			free(pair);
		}
	}
}

/* The stretches of one text that are to be hidden. They may overlap. */
struct redaction {
	struct span text;
	VEC(struct span) found;
};

static void hide(void *context, struct span secret)
{
	VEC_PUSH(&((struct redaction *)context)->found, secret);
}

/* Hides the start of a secret at the end of `text`. */
static void hide_head(struct redaction *redaction, struct span text, size_t least)
{
	VEC_EACH (secret, &secrets)
		for (size_t len = MIN(text.len, strlen(*secret)); len >= least; len--)
			if (text.data[text.len - len] == **secret &&
			    memcmp(text.data + text.len - len, *secret, len) == 0)
				hide(redaction, span_from(text, text.len - len));
}

/* Hides the end of a secret at the start of `text`. */
static void hide_tail(struct redaction *redaction, struct span text, size_t least)
{
	VEC_EACH (secret, &secrets) {
		const char *end = *secret + strlen(*secret);

		for (size_t len = MIN(text.len, (size_t)(end - *secret)); len >= least; len--)
			if (*(end - len) == text.data[0] && memcmp(text.data, end - len, len) == 0)
				hide(redaction, (struct span){text.data, len});
	}
}

/* A long message is cut by a line of its own, and in a traceback each line starts with "E". */
static void hide_around_line(struct redaction *redaction, struct span before, struct span after)
{
	while (before.len && strchr("E ", before.data[before.len - 1]))
		before.len--;
	if (!before.len || before.data[--before.len] != '\n')
		return;
	while (span_take(&after, "E ") || span_take(&after, " "))
		;
	hide_head(redaction, before, SHORTEST_PIECE);
	hide_tail(redaction, after, SHORTEST_PIECE);
}

/* pytest writes 'hf_Ab...YZ', and unittest 'hf_Ab[22 chars]YZ'. */
static void hide_shortened(struct redaction *redaction, const char *mark)
{
	struct span text = redaction->text, rest = text;
	const char *found;

	while ((found = span_find(rest, mark))) {
		struct span before = {text.data, (size_t)(found - text.data)};

		rest = span_from(text, before.len + strlen(mark));
		while (span_starts(rest, "."))
			rest = span_from(rest, 1);
		if (*mark == ' ') {
			while (before.len && isdigit((unsigned char)before.data[before.len - 1]))
				before.len--;
			before.len -= before.len > 0;
		}
		hide_head(redaction, before, SHORTEST_PIECE);
		hide_tail(redaction, rest, SHORTEST_PIECE);
		if (span_take(&rest, "\n"))
			hide_around_line(redaction, before, rest);
	}
}

/* pytest's diff leaves out what two strings have in common at either end, with no mark. */
static void hide_in_diffs(struct redaction *redaction)
{
	struct span rest = redaction->text, line;

	while (span_split(&rest, '\n', &line)) {
		span_take(&line, "E ");
		line = span_trim(line);
		if (!(span_take(&line, "+ ") || span_take(&line, "- ")) ||
		    line.len < SHORTEST_SECRET)
			continue;
		hide_head(redaction, line, SHORTEST_SECRET);
		hide_tail(redaction, line, SHORTEST_SECRET);
		VEC_EACH (secret, &secrets)
			if (memmem(*secret, strlen(*secret), line.data, line.len))
				hide(redaction, line);
	}
}

static void hide_known(struct redaction *redaction)
{
	VEC_EACH (secret, &secrets) {
		struct span rest = redaction->text;
		const char *found;

		while ((found = span_find(rest, *secret))) {
			hide(redaction, (struct span){found, strlen(*secret)});
			rest = span_from(rest, (size_t)(found - rest.data) + strlen(*secret));
		}
	}
	hide_shortened(redaction, "...");
	hide_shortened(redaction, " chars]");
	hide_in_diffs(redaction);
}

static int by_start(const void *a, const void *b)
{
	const char *one = ((const struct span *)a)->data, *other = ((const struct span *)b)->data;

	return (one > other) - (one < other);
}

void secrets_redact(struct buf *text)
{
	struct redaction redaction = {.text = buf_span(text)};
	const char *shown = text->data;
	struct buf redacted = {0};

	if (secrets.len)
		hide_known(&redaction);
	find_url_secrets(redaction.text, hide, &redaction);
	find_assigned_secrets(redaction.text, false, hide, &redaction);
	find_header_secrets(redaction.text, hide, &redaction);
	find_argument_secrets(redaction.text, hide, &redaction);
	find_literal_secrets(redaction.text, hide, &redaction);
	if (!redaction.found.len)
		return;
	qsort(redaction.found.items, redaction.found.len, sizeof(struct span), by_start);
	VEC_EACH (secret, &redaction.found) {
		if (secret->data >= shown) {
			buf_append(&redacted, shown, (size_t)(secret->data - shown));
			buf_puts(&redacted, REDACTED);
		}
		shown = MAX(shown, secret->data + secret->len);
	}
	buf_append(&redacted, shown, (size_t)(text->data + text->len - shown));
	VEC_RELEASE(&redaction.found);
	buf_release(text);
	*text = redacted;
}

bool redaction_fits(const char *redacted, const char *text)
{
	struct buf pattern = {0};
	bool fits;

	if (!strstr(redacted, REDACTED))
		return false;
	/* Any other star or question mark stands for itself, and so for one byte. */
	for (const char *at = redacted; *at;) {
		const char *after = string_after(at, REDACTED);

		if (after)
			buf_puts(&pattern, "??????*");
		else
			buf_putc(&pattern, (char)(*at == '*' ? '?' : *at));
		at = after ? after : at + 1;
	}
	fits = wildcard_matches(pattern.data, text);
	buf_release(&pattern);
	return fits;
}

char *secrets_restore_path(const char *folder, const char *redacted)
{
	const char *gap = strstr(redacted, REDACTED);

	for (size_t i = 0; gap && i < secrets.len; i++) {
		char *word = xasprintf("%.*s%s%s", (int)(gap - redacted), redacted,
				       secrets.items[i], gap + strlen(REDACTED));
		char *path = xasprintf("%s/%.*s", *word == '/' ? "" : folder,
				       (int)strcspn(word, ":"), word);
		bool found = access(path, F_OK) == 0;

		free(path);
		if (found)
			return word;
		free(word);
	}
	return NULL;
}

void secrets_forget(void)
{
	strvec_release(&secrets);
}
