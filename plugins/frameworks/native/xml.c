#include "frameworks/native/xml.h"

#include "base/files.h"
#include "base/text.h"

#include <expat.h>

enum {
	TEXT_LIMIT = 256 << 10
};

/* Newer expats wait for more input before they look at a split tag again, unless told not to. */
// NOLINTNEXTLINE(readability-redundant-declaration)
extern XML_Bool XML_SetReparseDeferralEnabled(XML_Parser parser, XML_Bool enabled)
	__attribute__((weak));

/* Expat reads the input as Latin-1 and gives UTF-8; this undoes that. */
static void add_bytes(struct buf *out, struct span text)
{
	size_t plain = 0;

	while (plain < text.len && (unsigned char)text.data[plain] < 0x80)
		plain++;
	buf_append(out, text.data, plain);
	for (size_t i = plain; i < text.len; i++) {
		unsigned char byte = (unsigned char)text.data[i];

		if ((byte == 0xc2 || byte == 0xc3) && i + 1 < text.len)
			byte = (unsigned char)(byte << 6 | (text.data[++i] & 0x3f));
		buf_putc(out, (char)byte);
	}
}

static void on_open(void *data, const char *element, const char **pairs)
{
	struct xml_reader *reader = data;
	struct strvec attributes = {0};

	buf_truncate(&reader->text, 0);
	if (!reader->open)
		return;
	for (; *pairs; pairs++) {
		struct buf bytes = {0};

		add_bytes(&bytes, span_of(*pairs));
		strvec_push_owned(&attributes, buf_detach(&bytes));
	}
	reader->open(reader->context, element, &attributes);
	strvec_release(&attributes);
}

static void on_close(void *data, const char *element)
{
	struct xml_reader *reader = data;

	if (reader->close)
		reader->close(reader->context, element, span_trim(buf_span(&reader->text)));
	buf_truncate(&reader->text, 0);
}

static void on_text(void *data, const char *text, int len)
{
	struct xml_reader *reader = data;

	if (reader->text.len < TEXT_LIMIT)
		add_bytes(&reader->text, (struct span){text, (size_t)len});
}

static void on_doctype(void *data, const char *name, const char *system, const char *public,
		       int has_subset)
{
	XML_StopParser(((struct xml_reader *)data)->parser, XML_FALSE);
}

bool xml_feed(struct xml_reader *reader, struct span bytes)
{
	if (!reader->parser) {
		reader->parser = XML_ParserCreate("ISO-8859-1");
		if (!reader->parser)
			return false;
		XML_SetUserData(reader->parser, reader);
		XML_SetElementHandler(reader->parser, on_open, on_close);
		XML_SetCharacterDataHandler(reader->parser, on_text);
		XML_SetStartDoctypeDeclHandler(reader->parser, on_doctype);
		if (XML_SetReparseDeferralEnabled)
			XML_SetReparseDeferralEnabled(reader->parser, XML_FALSE);
	}
	return XML_Parse(reader->parser, bytes.data, (int)bytes.len, XML_FALSE) == XML_STATUS_OK;
}

void xml_release(struct xml_reader *reader)
{
	XML_ParserFree(reader->parser);
	reader->parser = NULL;
	buf_release(&reader->text);
}

bool xml_read_file(struct xml_reader *reader, const char *path)
{
	FILE *file = fopen(path, "re");
	bool well_formed = file != NULL;
	char chunk[65536];

	while (well_formed && !feof(file) && !ferror(file))
		well_formed = xml_feed(reader,
				       (struct span){chunk, fread(chunk, 1, sizeof(chunk), file)});
	well_formed = well_formed && reader->parser &&
		      XML_Parse(reader->parser, "", 0, XML_TRUE) == XML_STATUS_OK;
	if (file)
		fclose(file);
	xml_release(reader);
	return well_formed;
}

const char *xml_attribute(const struct strvec *attributes, const char *name)
{
	for (size_t i = 0; i + 1 < attributes->len; i += 2)
		if (strcmp(attributes->items[i], name) == 0)
			return attributes->items[i + 1];
	return NULL;
}

void xml_put(struct buf *out, const char *text)
{
	struct buf clean = {0};

	text_clean(&clean, span_of(text));
	for (const char *at = buf_string(&clean); *at; at++)
		if (strchr("&<>\"\n\t", *at))
			buf_printf(out, "&#%d;", *at);
		else
			buf_putc(out, *at);
	buf_release(&clean);
}

void xml_put_attribute(struct buf *out, const char *name, const char *value)
{
	if (!value)
		return;
	buf_printf(out, " %s=\"", name);
	xml_put(out, value);
	buf_putc(out, '"');
}

void xml_put_message(struct buf *out, const char *element, const char *text)
{
	if (!text)
		return;
	buf_printf(out, "<%s", element);
	xml_put_attribute(out, "message", text);
	buf_putc(out, '>');
	xml_put(out, text);
	buf_printf(out, "</%s>", element);
}

int result_file_write(const char *path, struct span bytes, struct error *err)
{
	char *folder = path_parent(path);
	int rc = dir_create(folder, err);

	free(folder);
	return rc == 0 ? file_write(path, bytes, err) : rc;
}
