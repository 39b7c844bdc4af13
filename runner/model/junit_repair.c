#include "model/junit_repair.h"

#include "base/text.h"

#include <ctype.h>

/* A control travels as one of U+FDD0 to U+FDEF, which Unicode reserves for such internal use. */
#define STAND_IN_PREFIX "\xef\xb7"
enum {
	FIRST_STAND_IN = 0x90,
	CONTROLS = 0x20,
	LONGEST_REFERENCE = 12
};

static bool is_legal(uint32_t c)
{
	if (c < CONTROLS)
		return c == '\t' || c == '\n' || c == '\r';
	return c < 0xd800 || (c >= 0xe000 && c < 0xfffe) || (c >= 0x10000 && c <= 0x10ffff);
}

/* The length of the reference such as &#27; or &#x1b; that starts `text`, or 0. */
static size_t reference_decode(struct span text, uint32_t *c)
{
	char digits[LONGEST_REFERENCE + 1] = {0}, *end;
	size_t len = text.len;
	int base;

	if (!span_take(&text, "&#"))
		return 0;
	base = span_take(&text, "x") ? 16 : 10;
	memcpy(digits, text.data, MIN(text.len, LONGEST_REFERENCE));
	*c = (uint32_t)strtoul(digits, &end, base);
	if (!isxdigit((unsigned char)digits[0]) || *end != ';')
		return 0;
	return len - text.len + (size_t)(end - digits) + 1;
}

static size_t plain_length(struct span text)
{
	size_t len = 0;

	while (len < text.len && text.data[len] != '&' && (signed char)text.data[len] >= ' ')
		len++;
	return len;
}

static size_t repair_character(struct buf *out, struct span text)
{
	uint32_t c;
	size_t len = reference_decode(text, &c);

	if (!len)
		len = utf8_decode(text, &c);
	if (!len)
		buf_printf(out, "\\x%02x", (unsigned char)text.data[0]);
	else if (is_legal(c))
		buf_append(out, text.data, len);
	else if (c < CONTROLS)
		buf_printf(out, STAND_IN_PREFIX "%c", (char)(FIRST_STAND_IN + c));
	else
		buf_printf(out, "\\u%04x", c);
	return MAX(len, 1);
}

void junit_repair(struct buf *out, struct span *rest, size_t size)
{
	while (rest->len && out->len < size) {
		size_t len = plain_length((struct span){rest->data, MIN(rest->len, size)});

		buf_append(out, rest->data, len);
		*rest = span_from(*rest, len ? len : repair_character(out, *rest));
	}
}

/* pytest spells out the escape that starts a colour. */
static void add_with_escapes(struct buf *out, struct span text)
{
	static const char spelt[] = "#x1B[";
	const char *found;

	while ((found = span_find(text, spelt))) {
		buf_append(out, text.data, (size_t)(found - text.data));
		buf_puts(out, "\x1b[");
		text = span_from(text, (size_t)(found - text.data) + strlen(spelt));
	}
	buf_add(out, text);
}

void junit_restore(struct buf *out, struct span parsed)
{
	const char *found;

	while ((found = span_find(parsed, STAND_IN_PREFIX))) {
		/* The parser gives whole characters, so a third byte follows. */
		unsigned control = (unsigned char)found[2] - FIRST_STAND_IN;
		size_t before = (size_t)(found - parsed.data);

		buf_append(out, parsed.data, control < CONTROLS ? before : before + 3);
		if (control < CONTROLS)
			buf_putc(out, (char)control);
		parsed = span_from(parsed, before + 3);
	}
	add_with_escapes(out, parsed);
}
