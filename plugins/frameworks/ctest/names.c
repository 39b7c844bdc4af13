/*
 * gtest_discover_tests names an entry after its parameter as GoogleTest prints it. That may be an
 * address, or an object's bytes with its pointers and padding, which differ in every build.
 */
#include "frameworks/ctest/ctest.h"

enum {
	FEWEST_ADDRESS_DIGITS = 6
};

/* The length of the "16-byte object <01-00 ...>" that starts `text`, or 0. */
static size_t object_length(const char *text)
{
	const char *rest = string_after(text + strspn(text, "0123456789"), "-byte object <");

	if (!rest || !strchr("123456789", *text))
		return 0;
	/* The end of a long parameter is cut off, and three dots stand for it. */
	rest += strspn(rest, "0123456789ABCDEF- .");
	return (size_t)(rest - text) + (*rest == '>');
}

static size_t address_length(const char *text)
{
	const char *digits = string_after(text, "0x");
	size_t count = digits ? strspn(digits, "0123456789abcdef") : 0;

	return digits && (count >= FEWEST_ADDRESS_DIGITS || string_starts(digits + count, "..."))
		       ? count + strlen("0x")
		       : 0;
}

char *ctest_stable_name(const struct ctest_entry *entry)
{
	const char *filter = ctest_gtest_flag(entry, "--gtest_filter=");
	const char *parameter = filter ? strrchr(filter, '/') : NULL;
	struct buf name = {0};
	bool quoted = false;

	if (!parameter)
		return xstrdup(entry->name);
	for (const char *at = entry->name; *at;) {
		size_t varying = quoted ? 0 : MAX(object_length(at), address_length(at));

		if (varying > 0) {
			buf_printf(&name, "#%s", parameter + 1);
			at += varying;
			continue;
		}
		/* A lone quote is a character, as in '"'. */
		if (*at == '"' && (quoted || at[1] != '\''))
			quoted = !quoted;
		else if (quoted && *at == '\\' && at[1])
			buf_putc(&name, *at++);
		buf_putc(&name, *at++);
	}
	return buf_detach(&name);
}
