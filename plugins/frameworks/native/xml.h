/*
 * The XML of C++ frameworks. They copy bytes through whether or not they are UTF-8, so this reads
 * bytes, and hands names on exactly as the framework knows them.
 */
#pragma once

#include "base/error.h"
#include "base/strvec.h"

struct xml_reader {
	/* `attributes` holds names and values in turn. Either function may be NULL. */
	void (*open)(void *context, const char *element, const struct strvec *attributes);
	/* `text` is what stands since the last tag, trimmed, up to a limit. */
	void (*close)(void *context, const char *element, struct span text);
	void *context;

	void *parser;
	struct buf text;
};

/* Calls the functions for each tag that is now complete. False once the XML is ill-formed. */
bool xml_feed(struct xml_reader *reader, struct span bytes);
void xml_release(struct xml_reader *reader);
/* Feeds a whole file and releases the reader. False if it is missing or ill-formed. */
bool xml_read_file(struct xml_reader *reader, const char *path);
/* NULL when there is none. */
const char *xml_attribute(const struct strvec *attributes, const char *name);

/* Appends text that is safe in an element or in an attribute. */
void xml_put(struct buf *out, const char *text);
/* Appends name="value" after a space, unless the value is NULL. */
void xml_put_attribute(struct buf *out, const char *name, const char *value);
/* Appends a JUnit element such as <failure>, unless the text is NULL. */
void xml_put_message(struct buf *out, const char *element, const char *text);
/* Writes a result file that the user asked for, and its folder. */
int result_file_write(const char *path, struct span bytes, struct error *err);
