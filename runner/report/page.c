#include "report/page.h"

#include "base/clock.h"
#include "base/embedded.h"
#include "report/safe_text.h"

#include <inttypes.h>

/* Chosen once, as the head of a page and its script must agree. */
static uint64_t script_nonce(void)
{
	static uint64_t nonce;

	if (!nonce)
		nonce = random_bits() | 1;
	return nonce;
}

/* The parts NAME-*.EXTENSION sort before NAME.EXTENSION. */
static void put_files(FILE *stream, const char *name, const char *extension)
{
	char *stem = xasprintf("web/%s", name);

	for (const struct embedded_file *file = embedded_files; file->path; file++) {
		const char *rest = string_after(file->path, stem);

		if (rest && (*rest == '-' || *rest == '.') && string_ends(rest, extension))
			fputs(file->data, stream);
	}
	free(stem);
}

void page_begin(FILE *stream, const char *name, const char *title)
{
	struct buf safe = {0};

	fprintf(stream,
		"<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"base-uri 'none'; style-src 'unsafe-inline'; script-src 'nonce-%016" PRIx64 "'\">\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>",
		script_nonce());
	safe_line(&safe, title, SIZE_MAX);
	for (const char *c = buf_string(&safe); *c; c++)
		fprintf(stream, *c == '<' || *c == '&' ? "&#%d;" : "%c", *c);
	buf_release(&safe);
	fputs("</title>\n<style>\n", stream);
	put_files(stream, "common", ".css");
	put_files(stream, name, ".css");
	fputs("</style>\n</head>\n<body>\n<p id=\"no-script\">This page needs JavaScript. If the "
	      "CI "
	      "system blocks it, download the file and open it.</p>\n"
	      "<script type=\"application/json\" id=\"data\">",
	      stream);
}

/* Only a < can end the element, and JSON has none outside its strings. */
void page_data(FILE *stream, struct span json)
{
	while (json.len) {
		const char *found = memchr(json.data, '<', json.len);
		size_t plain = found ? (size_t)(found - json.data) : json.len;

		fwrite(json.data, 1, plain, stream);
		fputs(found ? "\\u003c" : "", stream);
		json = span_from(json, plain + (found != NULL));
	}
}

void page_end(FILE *stream, const char *name)
{
	fprintf(stream, "</script>\n<script nonce=\"%016" PRIx64 "\">\n\"use strict\";\n",
		script_nonce());
	put_files(stream, "common", ".js");
	put_files(stream, name, ".js");
	fputs("</script>\n</body>\n</html>\n", stream);
}
