/* Objects and lists of objects, read by their tables of keys. */
#include "config/config_values.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

/* Every VEC has this layout. */
struct any_list {
	char *items;
	size_t len, cap;
};

int reader_fail(const struct reader *reader, const struct node *node, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return error_set(reader->err, ERR_USAGE, "%s:%d: %s", reader->label, node->line, text);
}

int reader_expected(const struct reader *reader, const struct key *key, const struct node *node,
		    const char *expected)
{
	char *found = json_dumps(node->json, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	struct span shown = utf8_head(span_of(found), 60);

	reader_fail(reader, node, "%s\"%s\" is %.*s%s, expected %s", node->key ? "" : "an item of ",
		    key->name, SPAN_ARGS(shown), shown.len < span_of(found).len ? "..." : "",
		    expected);
	free(found);
	return -1;
}

static const struct key *find_key(const struct key_table *table, const char *name)
{
	for (const struct key *key = table->keys; key->name; key++)
		if (strcmp(key->name, name) == 0)
			return key;
	return NULL;
}

static int unknown_key(const struct reader *reader, const struct key_table *table,
		       const struct node *member)
{
	static const char *const about_posting[] = {"api_url", "api-url", "forge", "repo",
						    "token",   "post",    NULL};
	struct strvec names = {0};
	struct buf hint = {0};
	const char *nearest;

	for (const struct key *key = table->keys; key->name; key++)
		strvec_push(&names, key->name);
	nearest = nearest_word(member->key, (const char *const *)names.items);
	if (string_index(about_posting, member->key) >= 0) {
		buf_puts(&hint, "where to post comes only from the command line or the CI system");
	} else if (nearest) {
		buf_printf(&hint, "did you mean \"%s\"?", nearest);
	} else {
		buf_printf(&hint, "%s takes ", table->what);
		strvec_join(&names, ", ", &hint);
	}
	reader_fail(reader, member, "unknown key \"%.200s\"; %s", member->key, hint.data);
	strvec_release(&names);
	buf_release(&hint);
	return -1;
}

int table_read(const struct reader *reader, const struct key_table *table, const struct node *node,
	       void *object)
{
	if (!json_is_object(node->json))
		return reader_fail(reader, node, "%s must be an object, as in { \"key\": ... }",
				   table->what);
	VEC_EACH (member, &node->children) {
		const struct key *key = find_key(table, member->key);

		if (!key)
			return unknown_key(reader, table, member);
		if (key->type->read(reader, key, member, (char *)object + key->offset))
			return -1;
	}
	for (const struct key *key = table->keys; key->name; key++)
		if (key->required && !node_member(node, key->name))
			return reader_fail(reader, node, "%s needs \"%s\"", table->what, key->name);
	return 0;
}

json_t *table_show(const struct key_table *table, const void *object)
{
	json_t *shown = json_object();

	for (const struct key *key = table->keys; key->name; key++) {
		const void *slot = (const char *)object + key->offset;
		json_t *value = key->type->show ? key->type->show(key, slot) : NULL;

		if (value)
			json_object_set_new(shown, key->name, value);
	}
	return shown;
}

void table_release(const struct key_table *table, void *object)
{
	for (const struct key *key = table->keys; key->name; key++)
		if (key->type->release)
			key->type->release(key, (char *)object + key->offset);
}

static struct any_list list_at(const void *slot)
{
	struct any_list list;

	memcpy(&list, slot, sizeof(list));
	return list;
}

static int read_list(const struct reader *reader, const struct key *key, const struct node *node,
		     void *slot)
{
	struct any_list list = {.len = node->children.len, .cap = node->children.len};

	if (!json_is_array(node->json))
		return reader_expected(reader, key, node, "an array of objects");
	list.items = list.len ? xcalloc(list.len, key->items->size) : NULL;
	memcpy(slot, &list, sizeof(list));
	for (size_t i = 0; i < list.len; i++)
		if (table_read(reader, key->items, &node->children.items[i],
			       list.items + i * key->items->size))
			return -1;
	return 0;
}

static json_t *show_list(const struct key *key, const void *slot)
{
	struct any_list list = list_at(slot);
	json_t *shown = list.len ? json_array() : NULL;

	for (size_t i = 0; i < list.len; i++)
		json_array_append_new(shown,
				      table_show(key->items, list.items + i * key->items->size));
	return shown;
}

static void release_list(const struct key *key, void *slot)
{
	struct any_list list = list_at(slot);

	for (size_t i = 0; i < list.len; i++)
		table_release(key->items, list.items + i * key->items->size);
	free(list.items);
}

const struct value_type list_value = {read_list, show_list, release_list};
