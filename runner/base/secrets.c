#include "base/secrets.h"

/* Shorter values, such as TOKENIZERS_PARALLELISM=false, are settings that occur in any text. */
enum {
	SHORTEST_SECRET = 6
};

static struct strvec secrets;

bool secret_name(const char *variable)
{
	static const char *const words[] = {"TOKEN", "KEY", "SECRET", "PASSWORD"};
	char *name = xstrndup(variable, strcspn(variable, "="));
	bool secret = false;

	for (size_t i = 0; i < COUNT_OF(words); i++)
		secret |= strcasestr(name, words[i]) != NULL;
	free(name);
	return secret;
}

void secrets_add(const char *value)
{
	struct span rest = span_of(value), line;

	/* Line by line, because logs indent and prefix the lines of a key file. */
	while (span_split(&rest, '\n', &line)) {
		char *secret = span_dup(span_trim(line));
		size_t at = 0;

		/* Longest first, so that a secret inside another cannot leave the rest showing. */
		while (at < secrets.len && strlen(secrets.items[at]) > strlen(secret))
			at++;
		if (strlen(secret) >= SHORTEST_SECRET && !strvec_contains(&secrets, secret))
			strvec_insert(&secrets, at, secret);
		free(secret);
	}
}

void secrets_learn(const struct strvec *env)
{
	VEC_EACH (entry, env)
		if (strchr(*entry, '=') && secret_name(*entry))
			secrets_add(strchr(*entry, '=') + 1);
}

void secrets_redact(struct buf *text)
{
	VEC_EACH (secret, &secrets) {
		struct span rest = buf_span(text);
		struct buf redacted = {0};
		const char *found;

		while ((found = span_find(rest, *secret))) {
			buf_append(&redacted, rest.data, (size_t)(found - rest.data));
			buf_puts(&redacted, "***");
			rest = span_from(rest, (size_t)(found - rest.data) + strlen(*secret));
		}
		if (redacted.len) {
			buf_add(&redacted, rest);
			buf_release(text);
			*text = redacted;
		}
	}
}

void secrets_forget(void)
{
	strvec_release(&secrets);
}
