#include "report/json_fields.h"

#include "report/safe_text.h"

void put_json_text(struct buf *out, const char *raw)
{
	struct buf safe = {0};

	safe_text(&safe, span_of(raw), SIZE_MAX);
	json_put_string(out, buf_span(&safe));
	buf_release(&safe);
}

void field_raw(struct buf *out, const char *key, const char *text)
{
	json_put_key(out, key);
	buf_puts(out, text);
}

void field_text(struct buf *out, const char *key, const char *raw)
{
	field_raw(out, key, raw ? "" : "null");
	if (raw)
		put_json_text(out, raw);
}

void field_word(struct buf *out, const char *key, const char *word)
{
	field_raw(out, key, word ? "" : "null");
	if (word)
		json_put_string(out, span_of(word));
}

void field_texts(struct buf *out, const char *key, const struct strvec *raw)
{
	field_raw(out, key, "[");
	for (size_t i = 0; i < raw->len; i++) {
		buf_puts(out, i ? "," : "");
		put_json_text(out, raw->items[i]);
	}
	buf_putc(out, ']');
}

void field_int(struct buf *out, const char *key, int64_t value)
{
	json_put_key(out, key);
	buf_put_int(out, value);
}

void field_known(struct buf *out, const char *key, int64_t value)
{
	if (value > 0)
		field_int(out, key, value);
	else
		field_raw(out, key, "null");
}

void field_number(struct buf *out, const char *key, double value)
{
	json_put_key(out, key);
	json_put_double(out, value);
}

void field_bool(struct buf *out, const char *key, bool value)
{
	field_raw(out, key, value ? "true" : "false");
}

void item_open(struct buf *out)
{
	buf_puts(out, out->len && out->data[out->len - 1] == '[' ? "{" : ",{");
}
