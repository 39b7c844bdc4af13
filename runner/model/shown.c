#include "model/shown.h"

#include "base/secrets.h"
#include "base/strmap.h"
#include "base/text.h"

enum {
	LONGEST_NOTE = 500
};

/* The names that redaction has changed. Like the secrets, they last as long as the process. */
static struct {
	struct strvec shown, real;
	struct strmap positions; /* by shown name */
} redacted;

static char *clean_name(const char *raw)
{
	struct buf name = {0};

	text_clean_name(&name, span_of(raw));
	return buf_detach(&name);
}

/* Gives false if the name is taken by another test. */
static bool remember(const char *shown, const char *real)
{
	int at = strmap_get(&redacted.positions, shown);

	if (at >= 0)
		return string_equals(redacted.real.items[at], real);
	strvec_push(&redacted.shown, shown);
	strvec_push(&redacted.real, real);
	strmap_set(&redacted.positions, *VEC_LAST(&redacted.shown), (int)redacted.shown.len - 1);
	return true;
}

char *shown_name(const char *raw)
{
	struct buf name = {0};
	size_t len;
	char *real;

	text_clean_name(&name, span_of(raw));
	secrets_redact(&name);
	if (!span_find(buf_span(&name), REDACTED))
		return buf_detach(&name);
	len = name.len;
	real = clean_name(raw);
	for (int number = 2; !string_equals(name.data, real) && !remember(name.data, real);
	     number++) {
		buf_truncate(&name, len);
		buf_printf(&name, " (%d)", number);
	}
	free(real);
	return buf_detach(&name);
}

const char *real_name(const char *shown)
{
	int at = strmap_get(&redacted.positions, shown);

	return at >= 0 ? redacted.real.items[at] : shown;
}

bool name_is(const char *given, const char *shown)
{
	return strcmp(given, shown) == 0 || strcmp(given, real_name(shown)) == 0;
}

char *shown_note(struct span text)
{
	struct buf note = {0};

	if (!text.len)
		return NULL;
	text_clean(&note, span_trim(utf8_head(text, 16 * LONGEST_NOTE)));
	secrets_redact(&note);
	buf_truncate(&note, utf8_head(buf_span(&note), LONGEST_NOTE).len);
	return buf_detach(&note);
}
