#include "base/shape.h"

#include "base/text.h"

#include <limits.h>
#include <math.h>

/* How every VEC is laid out. */
struct any_list {
	char *items;
	size_t len, cap;
} __attribute__((may_alias));

static const size_t plain_sizes[] = {
	[FIELD_STRING] = sizeof(char *),
	[FIELD_INT] = sizeof(int),
	[FIELD_INT64] = sizeof(int64_t),
	[FIELD_DOUBLE] = sizeof(double),
	[FIELD_BOOL] = sizeof(bool),
	[FIELD_ENUM] = sizeof(int),
	[FIELD_FLAGS] = sizeof(unsigned),
	[FIELD_STRINGS] = sizeof(struct strvec),
	[FIELD_INTS] = sizeof(struct intvec),
	[FIELD_POINTER] = sizeof(void *),
	[FIELD_LIST] = sizeof(struct any_list),
};

void json_put_string(struct buf *out, struct span text)
{
	buf_putc(out, '"');
	while (text.len) {
		uint32_t c = 0;
		size_t plain = 0, len;

		while (plain < text.len) {
			c = (unsigned char)text.data[plain];
			len = c < 0x80 ? 1 : utf8_decode(span_from(text, plain), &c);
			if (len == 0 || c < 0x20 || c == '"' || c == '\\')
				break;
			plain += len;
		}
		buf_append(out, text.data, plain);
		if (plain == text.len)
			break;
		if (c == '"' || c == '\\' || c == '\n')
			buf_printf(out, "\\%c", c == '\n' ? 'n' : (char)c);
		else
			buf_printf(out, c && c < 0x20 ? "\\u%04x" : "\\\\x%02x", c);
		text = span_from(text, plain + 1);
	}
	buf_putc(out, '"');
}

static void put_separator(struct buf *out)
{
	if (out->len && out->data[out->len - 1] != '{' && out->data[out->len - 1] != '[')
		buf_putc(out, ',');
}

void json_put_key(struct buf *out, const char *key)
{
	put_separator(out);
	json_put_string(out, span_of(key));
	buf_putc(out, ':');
}

void json_put_double(struct buf *out, double value)
{
	int64_t millionths;

	if (!isfinite(value)) {
		buf_puts(out, "null");
		return;
	}
	if (value < 1e-3 || value >= 1e9) {
		buf_printf(out, "%.6g", value);
		return;
	}
	millionths = llround(value * 1e6);
	buf_put_int(out, millionths / 1000000);
	buf_put_int(out, millionths % 1000000 + 1000000);
	out->data[out->len - 7] = '.';
	while (out->data[out->len - 1] == '0' && out->data[out->len - 2] != '.')
		buf_truncate(out, out->len - 1);
}

const char *json_text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

int64_t json_int_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

double json_number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

bool json_true_at(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static bool is_zero(const struct field *field, const char *value)
{
	static const char zeroes[sizeof(struct any_list)];
	const struct shape *inner = field->detail;

	if (field->type == FIELD_STRINGS || field->type == FIELD_INTS || field->type == FIELD_LIST)
		return ((const struct any_list *)value)->len == 0;
	if (field->type != FIELD_OBJECT)
		return memcmp(value, zeroes, plain_sizes[field->type]) == 0;
	for (const struct field *member = inner->fields; member->key; member++)
		if (!is_zero(member, value + member->offset))
			return false;
	return true;
}

static void write_array(const struct field *field, const void *value, struct buf *out)
{
	const struct any_list *list = value;
	const char *const *names = field->detail;
	const struct shape *inner = field->detail;

	buf_putc(out, '[');
	for (size_t i = 0; field->type == FIELD_FLAGS ? names[i] != NULL : i < list->len; i++) {
		if (field->type == FIELD_FLAGS && !(*(const unsigned *)value & 1U << i))
			continue;
		put_separator(out);
		if (field->type == FIELD_FLAGS)
			json_put_string(out, span_of(names[i]));
		else if (field->type == FIELD_STRINGS)
			json_put_string(out, span_of(((const struct strvec *)value)->items[i]));
		else if (field->type == FIELD_INTS)
			buf_put_int(out, ((const struct intvec *)value)->items[i]);
		else
			shape_write(inner, list->items + i * inner->size, out);
	}
	buf_putc(out, ']');
}

static void write_value(const struct field *field, const void *value, struct buf *out)
{
	const char *const *names = field->detail;

	switch (field->type) {
	case FIELD_STRING:
		json_put_string(out, span_of(*(char *const *)value));
		break;
	case FIELD_INT:
		buf_put_int(out, *(const int *)value);
		break;
	case FIELD_INT64:
		buf_put_int(out, *(const int64_t *)value);
		break;
	case FIELD_DOUBLE:
		json_put_double(out, *(const double *)value);
		break;
	case FIELD_BOOL:
		buf_puts(out, "true");
		break;
	case FIELD_ENUM:
		json_put_string(out, span_of(names[*(const int *)value]));
		break;
	case FIELD_OBJECT:
		shape_write(field->detail, value, out);
		break;
	case FIELD_POINTER:
		shape_write(field->detail, *(void *const *)value, out);
		break;
	default:
		write_array(field, value, out);
	}
}

void shape_write_members(const struct shape *shape, const void *object, struct buf *out)
{
	for (const struct field *field = shape->fields; field->key; field++) {
		const char *value = (const char *)object + field->offset;

		if (is_zero(field, value))
			continue;
		json_put_key(out, field->key);
		write_value(field, value, out);
	}
}

void shape_write(const struct shape *shape, const void *object, struct buf *out)
{
	buf_putc(out, '{');
	shape_write_members(shape, object, out);
	buf_putc(out, '}');
}

static void *list_push_zeroed(struct any_list *list, size_t item_size)
{
	list->items = vec_grow(list->items, &list->cap, list->len + 1, item_size);
	return memset(list->items + item_size * list->len++, 0, item_size);
}

static bool is_int(const json_t *json)
{
	return json_is_integer(json) && json_integer_value(json) >= INT_MIN &&
	       json_integer_value(json) <= INT_MAX;
}

static bool read_item(const struct field *field, void *value, const json_t *json)
{
	const struct shape *inner = field->detail;
	int bit;

	switch (field->type) {
	case FIELD_FLAGS:
		bit = string_index(field->detail, json_string_value(json));
		*(unsigned *)value |= bit >= 0 ? 1U << bit : 0;
		return bit >= 0;
	case FIELD_STRINGS:
		strvec_push(value, json_string_value(json));
		return json_is_string(json);
	case FIELD_INTS:
		VEC_PUSH((struct intvec *)value, (int)json_integer_value(json));
		return is_int(json);
	default:
		return shape_read(inner, list_push_zeroed(value, inner->size), json);
	}
}

static bool read_value(const struct field *field, void *value, const json_t *json)
{
	const struct shape *inner = field->detail;
	int position;

	switch (field->type) {
	case FIELD_STRING:
		*(char **)value = xstrdup(json_string_value(json));
		return json_is_string(json);
	case FIELD_INT:
		*(int *)value = (int)json_integer_value(json);
		return is_int(json);
	case FIELD_INT64:
		*(int64_t *)value = json_integer_value(json);
		return json_is_integer(json);
	case FIELD_DOUBLE:
		*(double *)value = json_number_value(json);
		return json_is_number(json);
	case FIELD_BOOL:
		*(bool *)value = json_is_true(json);
		return json_is_boolean(json);
	case FIELD_ENUM:
		position = string_index(field->detail, json_string_value(json));
		*(int *)value = MAX(position, 0);
		return position >= 0;
	case FIELD_OBJECT:
		return shape_read(inner, value, json);
	case FIELD_POINTER:
		*(void **)value = xcalloc(1, inner->size);
		return shape_read(inner, *(void **)value, json);
	default:
		for (size_t i = 0; i < json_array_size(json); i++)
			if (!read_item(field, value, json_array_get(json, i)))
				return false;
		return json_is_array(json);
	}
}

bool shape_read(const struct shape *shape, void *object, const json_t *json)
{
	for (const struct field *field = shape->fields; field->key; field++) {
		const json_t *member = json_object_get(json, field->key);

		if (member && !json_is_null(member) &&
		    !read_value(field, (char *)object + field->offset, member))
			return false;
	}
	return json_is_object(json);
}

static void copy_value(const struct field *field, void *to, const void *from)
{
	const struct shape *inner = field->detail;
	const struct any_list *list = from;

	switch (field->type) {
	case FIELD_STRING:
		*(char **)to = xstrdup(*(char *const *)from);
		break;
	case FIELD_STRINGS:
		strvec_push_array(to, ((const struct strvec *)from)->items);
		break;
	case FIELD_INTS:
		VEC_EACH (number, (const struct intvec *)from)
			VEC_PUSH((struct intvec *)to, *number);
		break;
	case FIELD_OBJECT:
		shape_copy(inner, to, from);
		break;
	case FIELD_POINTER:
		*(void **)to = xcalloc(1, inner->size);
		shape_copy(inner, *(void **)to, *(void *const *)from);
		break;
	case FIELD_LIST:
		for (size_t i = 0; i < list->len; i++)
			shape_copy(inner, list_push_zeroed(to, inner->size),
				   list->items + i * inner->size);
		break;
	default:
		memcpy(to, from, plain_sizes[field->type]);
	}
}

void shape_copy(const struct shape *shape, void *to, const void *from)
{
	for (const struct field *field = shape->fields; field->key; field++)
		if (!is_zero(field, (const char *)from + field->offset))
			copy_value(field, (char *)to + field->offset,
				   (const char *)from + field->offset);
}

static void release_value(const struct field *field, void *value)
{
	const struct shape *inner = field->detail;
	struct any_list *list = value;

	if (field->type == FIELD_OBJECT) {
		shape_release(inner, value);
		return;
	}
	if (field->type == FIELD_POINTER && *(void **)value)
		shape_release(inner, *(void **)value);
	for (size_t i = 0; field->type == FIELD_LIST && i < list->len; i++)
		shape_release(inner, list->items + i * inner->size);
	if (field->type == FIELD_STRINGS)
		strvec_release(value);
	else if (field->type == FIELD_INTS || field->type == FIELD_LIST)
		free(list->items);
	else if (field->type == FIELD_STRING || field->type == FIELD_POINTER)
		free(*(void **)value);
	memset(value, 0, plain_sizes[field->type]);
}

void shape_release(const struct shape *shape, void *object)
{
	for (const struct field *field = shape->fields; field->key; field++)
		release_value(field, (char *)object + field->offset);
}
