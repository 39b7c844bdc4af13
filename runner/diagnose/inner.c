#include "diagnose/inner.h"

#include "diagnose/finding.h"

#include <ctype.h>

/* Text that is left out covers nothing, which errs towards blocking. */
enum {
	MOST_TEXT = 4 << 20
};

/* Runners join the parts of one name differently in their output and in their files. */
static void put_words(struct buf *out, struct span name)
{
	buf_putc(out, ' ');
	for (size_t i = 0; i < name.len; i++) {
		unsigned char byte = (unsigned char)name.data[i];

		if (isalnum(byte) || byte == '_' || byte >= 0x80)
			buf_putc(out, (char)byte);
		else if (out->data[out->len - 1] != ' ')
			buf_putc(out, ' ');
	}
	if (out->data[out->len - 1] != ' ')
		buf_putc(out, ' ');
}

static void add_text(struct inner_failures *inner, struct span text)
{
	if (!text.len || inner->text.len >= MOST_TEXT)
		return;
	buf_append(&inner->text, text.data, MIN(text.len, MOST_TEXT - inner->text.len));
	buf_putc(&inner->text, '\n');
}

void inner_failures_add(struct inner_failures *inner, const char *name, struct span report,
			struct span output)
{
	put_words(&inner->names, span_of(name));
	buf_putc(&inner->names, '\n');
	add_text(inner, report);
	add_text(inner, output);
}

static bool contains(const struct buf *text, struct span part)
{
	return part.len && text->len && memmem(text->data, text->len, part.data, part.len);
}

/* A heading may say more than the name: "ERROR at setup of test_add[a b]". */
static bool names_a_test(const struct inner_failures *inner, const char *heading)
{
	struct span name = span_trim((struct span){heading, strcspn(heading, "[")});
	const char *space = name.len ? memrchr(name.data, ' ', name.len) : NULL;
	struct buf words = {0};
	bool found;

	put_words(&words, space ? span_from(name, (size_t)(space - name.data)) : name);
	found = words.len > 1 && contains(&inner->names, buf_span(&words));
	buf_release(&words);
	return found;
}

bool inner_failures_cover(const struct inner_failures *inner, const struct finding *finding)
{
	struct span rest = finding_message_after_type(finding), line = {0};

	if (finding->test && names_a_test(inner, finding->test))
		return true;
	span_split(&rest, '\n', &line);
	return contains(&inner->text, line.len ? span_trim(line) : finding_headline(finding));
}

void inner_failures_release(struct inner_failures *inner)
{
	buf_release(&inner->names);
	buf_release(&inner->text);
}
