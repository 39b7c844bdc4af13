#include "base/secret_words.h"

#include <strings.h>

#define WORD(text)                                                                                 \
	{                                                                                          \
		text, sizeof(text) - 1                                                             \
	}

enum {
	SHORTEST_WITH_DIGITS = 12, /* the last group of a UUID */
	SHORTEST_WITHOUT_DIGITS = 20,
};

bool ends_in_word(struct span name, const char *word)
{
	size_t at = name.len - strlen(word);

	return name.len >= strlen(word) && strncasecmp(name.data + at, word, strlen(word)) == 0 &&
	       (!at || !isalpha((unsigned char)name.data[at - 1]) ||
		(isupper((unsigned char)name.data[at]) &&
		 islower((unsigned char)name.data[at - 1])));
}

/* Every name in printed data comes here, and its last letter rules out most words. */
static bool ends_in_any(struct span name, const struct span *words, size_t count)
{
	int last = name.len ? tolower((unsigned char)name.data[name.len - 1]) : 0;

	for (size_t i = 0; i < count; i++)
		if (words[i].data[words[i].len - 1] == last && ends_in_word(name, words[i].data))
			return true;
	return false;
}

bool is_password_flag(struct span name)
{
	static const struct span words[] = {WORD("password"), WORD("passwd"), WORD("passphrase"),
					    WORD("secret")};

	return ends_in_any(name, words, COUNT_OF(words));
}

/* Only the last word counts: --max-tokens and --num-key-value-heads are no secrets. */
bool is_secret_flag(struct span name)
{
	static const struct span words[] = {WORD("token"),      WORD("key"),  WORD("apikey"),
					    WORD("authtoken"),  WORD("pass"), WORD("auth"),
					    WORD("pat"),        WORD("pwd"),  WORD("credential"),
					    WORD("credentials")};

	return ends_in_any(name, words, COUNT_OF(words)) || is_password_flag(name);
}

bool names_credential(struct span name)
{
	static const struct span words[] = {WORD("apikey"), WORD("authtoken"), WORD("credential"),
					    WORD("credentials")};
	static const struct span purposes[] = {
		WORD("api"),     WORD("access"),     WORD("secret"),       WORD("private"),
		WORD("auth"),    WORD("account"),    WORD("subscription"), WORD("license"),
		WORD("signing"), WORD("encryption"), WORD("refresh"),      WORD("bearer")};
	size_t noun = ends_in_word(name, "key")     ? strlen("key")
		      : ends_in_word(name, "token") ? strlen("token")
						    : 0;
	struct span before = {name.data, name.len - noun};

	if (before.len && !isalnum((unsigned char)before.data[before.len - 1]))
		before.len--;
	if (noun && ends_in_any(before, purposes, COUNT_OF(purposes)))
		return true;
	return ends_in_any(name, words, COUNT_OF(words)) || is_password_flag(name);
}

bool is_plain_word(struct span word)
{
	bool lower = false, inner_upper = false;

	for (size_t i = 0; i < word.len; i++) {
		unsigned char c = (unsigned char)word.data[i];

		if (!isalpha(c) && !(c && strchr("_-.:,;)", c)))
			return false;
		lower |= islower(c) != 0;
		inner_upper |= i && isupper(c);
	}
	return !(lower && inner_upper);
}

/* Conv2dBatchNormFusion has one number, and few capitals. */
bool looks_generated(struct span value)
{
	for (size_t at = 0; at < value.len; at++) {
		size_t len = 0, numbers = 0, upper = 0, lower = 0;

		for (; at < value.len && isalnum((unsigned char)value.data[at]); at++, len++) {
			unsigned char c = (unsigned char)value.data[at];

			numbers +=
				isdigit(c) && !(len && isdigit((unsigned char)value.data[at - 1]));
			upper += isupper(c) != 0;
			lower += islower(c) != 0;
		}
		if ((len >= SHORTEST_WITH_DIGITS && numbers > 1) ||
		    (len >= SHORTEST_WITHOUT_DIGITS && MIN(upper, lower) * 4 > len))
			return true;
	}
	return false;
}
