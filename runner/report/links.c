#include "report/links.h"

#include "report/safe_text.h"

#include <ctype.h>

static bool is_commit(const char *text)
{
	return text && *text && text[strspn(text, "0123456789abcdef")] == '\0';
}

/* Names such as <string> are not files, and a browser would resolve "..". */
static bool is_inside_repository(const char *file)
{
	struct span rest = span_of(file), part;

	while (span_split(&rest, '/', &part))
		if (!part.len || span_equals(part, "..") || span_starts(part, "<"))
			return false;
	return file && *file;
}

char *source_link(const struct report *report, const struct run *run, const char *file, int line)
{
	const char *commit = run->facts.revision.commit;
	struct buf url = {0}, path = {0};

	if (!url_is_safe(report->source_url) || !is_commit(commit) || !is_inside_repository(file))
		return NULL;
	buf_printf(&url, "%s/%s/", report->source_url, commit);
	safe_line(&path, file, SIZE_MAX);
	for (const char *c = buf_string(&path); *c; c++) {
		if (isalnum((unsigned char)*c) || strchr("/-._", *c))
			buf_putc(&url, *c);
		else
			buf_printf(&url, "%%%02X", (unsigned char)*c);
	}
	if (line > 0)
		buf_printf(&url, "#L%d", line);
	buf_release(&path);
	if (url_is_safe(url.data))
		return buf_detach(&url);
	buf_release(&url);
	return NULL;
}
