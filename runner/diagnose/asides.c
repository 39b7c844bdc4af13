#include "diagnose/asides.h"

#include "base/text.h"

enum {
	KEPT_AT_EACH_END = 16,
	MOST_SEEN = 5000, /* of a kind; more are a flood, and tell nothing */
	MOST_QUOTED = 500,
	LONGEST_QUOTED = 32 * 1024
};

bool asides_want(const struct asides *asides, enum aside_kind kind)
{
	return asides->seen[kind] < (kind == ASIDE_QUOTED ? MOST_QUOTED : MOST_SEEN);
}

static void remove_at(struct asides *asides, size_t at)
{
	struct aside *aside = &asides->list.items[at];

	asides->held[aside->kind]--;
	buf_release(&aside->text);
	free(aside->file);
	memmove(aside, aside + 1, (--asides->list.len - at) * sizeof(*aside));
}

static void remove_middle(struct asides *asides, enum aside_kind kind)
{
	size_t at = 0;

	for (size_t passed = 0; asides->list.items[at].kind != kind || passed++ < KEPT_AT_EACH_END;)
		at++;
	remove_at(asides, at);
}

struct aside *asides_add(struct asides *asides, enum aside_kind kind, uint64_t position,
			 struct span text)
{
	if (asides->held[kind] == 2 * (size_t)KEPT_AT_EACH_END)
		remove_middle(asides, kind);
	asides->held[kind]++;
	asides->seen[kind]++;
	VEC_PUSH(&asides->list, (struct aside){.kind = kind, .position = position});
	buf_add(&VEC_LAST(&asides->list)->text, text);
	return VEC_LAST(&asides->list);
}

static bool is_quote(char byte)
{
	return byte == '"' || byte == '\'';
}

/* Just after the quote that opens the string which `inside` is in, or NULL. */
static const char *string_start(struct span line, const char *inside)
{
	const char *start = NULL;

	for (const char *at = line.data; at < inside; at++) {
		if (*at == '\\')
			at++;
		else if (start && *at == start[-1])
			start = NULL;
		else if (!start && is_quote(*at) && (at == line.data || strchr(" :=([{,b", at[-1])))
			start = at + 1;
	}
	return start;
}

static void unescape(struct buf *out, struct span text, char quote)
{
	while (text.len && *text.data != quote) {
		if (span_take(&text, "\\n")) {
			buf_putc(out, '\n');
		} else if (span_take(&text, "\\t")) {
			buf_putc(out, '\t');
		} else if (span_take(&text, "\\x1b") || span_take(&text, "\\u001b")) {
			buf_putc(out, '\x1b');
		} else if (!span_take(&text, "\\r")) {
			size_t at = *text.data == '\\' && text.len > 1 &&
				    (is_quote(text.data[1]) || text.data[1] == '\\');

			buf_putc(out, text.data[at]);
			text = span_from(text, at + 1);
		}
	}
}

void asides_add_escaped(struct asides *asides, uint64_t position, struct span line)
{
	bool may_hold =
		line.len && memchr(line.data, '\\', line.len) && asides_want(asides, ASIDE_QUOTED);
	const char *escape = may_hold ? span_find(line, "\\n") : NULL;
	const char *start = escape ? string_start(line, escape) : NULL;
	struct buf text = {0};

	if (!start)
		return;
	unescape(&text, span_from(line, (size_t)(start - line.data)), start[-1]);
	/* The first error may stand at either end of a child's output. */
	if (text.len > LONGEST_QUOTED)
		asides_add(asides, ASIDE_QUOTED, position,
			   utf8_head(buf_span(&text), LONGEST_QUOTED));
	asides_add(asides, ASIDE_QUOTED, position, utf8_tail(buf_span(&text), LONGEST_QUOTED));
	buf_release(&text);
}

void asides_forgive(struct asides *asides, uint64_t since)
{
	for (size_t at = asides->list.len; at-- && asides->list.items[at].position >= since;)
		remove_at(asides, at);
}

void asides_release(struct asides *asides)
{
	asides_forgive(asides, 0);
	VEC_RELEASE(&asides->list);
}
