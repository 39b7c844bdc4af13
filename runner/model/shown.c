#include "model/shown.h"

#include "base/secrets.h"
#include "base/text.h"

enum {
	LONGEST_NOTE = 500
};

char *shown_name(const char *raw)
{
	struct buf name = {0};

	text_clean_name(&name, span_of(raw));
	secrets_redact(&name);
	return buf_detach(&name);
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
