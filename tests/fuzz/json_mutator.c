/*
 * Nearly every change of a byte makes JSON invalid, and then only Jansson is tested. Three times in
 * four this changes a value or a whole line instead. The input is one JSON document a line.
 */
#include "base/shape.h"

#include <limits.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed);

/* A value, and the object or array that holds it. */
struct place {
	json_t *parent, *value;
	const char *key;
	size_t index;
};

struct places {
	VEC(struct place) all;
};

static size_t pick(unsigned *seed, size_t count)
{
	return (size_t)rand_r(seed) % count;
}

static void collect(json_t *parent, struct places *places)
{
	const char *key;
	json_t *value;
	size_t index;

	json_object_foreach (parent, key, value) {
		VEC_PUSH(&places->all, (struct place){parent, value, key});
		collect(value, places);
	}
	json_array_foreach (parent, index, value) {
		VEC_PUSH(&places->all, (struct place){parent, value, NULL, index});
		collect(value, places);
	}
}

static json_t *changed_string(const json_t *value)
{
	char text[1024];
	size_t len = MIN(json_string_length(value), sizeof(text) / 2);

	memcpy(text, json_string_value(value), len);
	return json_stringn(text, LLVMFuzzerMutate((uint8_t *)text, len, sizeof(text)));
}

/* NULL removes the value. */
static json_t *changed_value(const json_t *value, unsigned *seed)
{
	static const json_int_t wholes[] = {-1, 64, 99999, INT_MAX, INT_MIN, LLONG_MAX, LLONG_MIN};
	static const double reals[] = {0, -1, 1e-320, 0.5, 1e10, 1e19, 1e308, -1e308};

	if (json_is_string(value))
		return changed_string(value);
	if (json_is_real(value))
		return json_real(reals[pick(seed, COUNT_OF(reals))]);
	if (json_is_integer(value))
		return json_integer(pick(seed, 2) ? (json_int_t)pick(seed, 5)
						  : wholes[pick(seed, COUNT_OF(wholes))]);
	return json_is_boolean(value) ? json_boolean(json_is_false(value)) : NULL;
}

static void put(const struct place *place, json_t *value)
{
	if (place->key && value)
		json_object_set_new(place->parent, place->key, value);
	else if (place->key)
		json_object_del(place->parent, place->key);
	else if (value)
		json_array_set_new(place->parent, place->index, value);
	else
		json_array_remove(place->parent, place->index);
}

/* Another value of the same key suits the place, as the name of an ending does. */
static const struct place *pick_alike(const struct places *places, const struct place *place,
				      unsigned *seed)
{
	size_t start = pick(seed, places->all.len);

	for (size_t i = 0; i < places->all.len; i++) {
		const struct place *other = &places->all.items[(start + i) % places->all.len];

		if (other != place && string_equals(other->key, place->key))
			return other;
	}
	return place;
}

static void mutate(const struct places *places, unsigned *seed)
{
	const struct place *place = &places->all.items[pick(seed, places->all.len)];
	const struct place *other = &places->all.items[pick(seed, places->all.len)];
	size_t way = pick(seed, 8);

	if (way == 0)
		put(place, NULL);
	else if (way == 1)
		put(place, json_deep_copy(pick_alike(places, place, seed)->value));
	else if (way == 2 && place->key && other->key)
		json_object_set_new(place->parent, other->key, json_deep_copy(other->value));
	else if (way <= 4 && json_is_array(place->parent))
		json_array_insert_new(place->parent, pick(seed, json_array_size(place->parent)) + 1,
				      json_deep_copy(place->value));
	else
		put(place, changed_value(place->value, seed));
}

static json_t *read_lines(struct span rest)
{
	json_t *lines = json_array();
	struct span line;

	while (span_split(&rest, '\n', &line))
		json_array_append_new(lines, json_loadb(line.data, line.len, 0, NULL));
	return lines;
}

static void write_lines(const json_t *lines, struct buf *out)
{
	for (size_t i = 0; i < json_array_size(lines); i++) {
		char *line = json_dumps(json_array_get(lines, i), JSON_COMPACT);

		if (line)
			buf_printf(out, "%s\n", line);
		free(line);
	}
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
	json_t *lines = pick(&seed, 4) ? read_lines((struct span){(char *)data, size}) : NULL;
	struct places places = {0};
	struct buf out = {0};

	collect(lines, &places);
	if (places.all.len) {
		mutate(&places, &seed);
		write_lines(lines, &out);
	}
	if (out.len && out.len <= limit)
		memcpy(data, out.data, size = out.len);
	else
		size = LLVMFuzzerMutate(data, size, limit);
	VEC_RELEASE(&places.all);
	buf_release(&out);
	json_decref(lines);
	return size;
}
