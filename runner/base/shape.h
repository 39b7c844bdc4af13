/*
 * A struct described by a table of fields, from which it is written as JSON, read, copied and
 * freed. Writing streams into a buffer: building a Jansson tree per record costs more than a
 * quick test does. A field whose value is zero is left out, and an unknown key is ignored, so
 * adding a field does not change a format's version.
 */
#pragma once

#include "base/strvec.h"

#include <jansson.h>

enum field_type {
	FIELD_STRING,  /* char * */
	FIELD_INT,     /* int */
	FIELD_INT64,   /* int64_t */
	FIELD_DOUBLE,  /* double */
	FIELD_BOOL,    /* bool */
	FIELD_ENUM,    /* an enum; detail: its NULL-ended names */
	FIELD_FLAGS,   /* unsigned; detail: the NULL-ended names of its bits */
	FIELD_STRINGS, /* struct strvec */
	FIELD_INTS,    /* struct intvec */
	FIELD_OBJECT,  /* a struct; detail: its shape */
	FIELD_POINTER, /* an owned pointer to a struct; detail: its shape */
	FIELD_LIST,    /* VEC(struct); detail: the item's shape */
};

struct field {
	const char *key;
	enum field_type type;
	size_t offset;
	const void *detail;
};

struct shape {
	size_t size;
	const struct field *fields; /* ends at a NULL key */
};

// clang-format off
#define FIELD(owner, member, type) {#member, FIELD_##type, offsetof(owner, member), NULL}
#define FIELD_OF(owner, member, type, detail) {#member, FIELD_##type, offsetof(owner, member), detail}
#define SHAPE(owner, ...) {sizeof(owner), (const struct field[]){__VA_ARGS__, {0}}}
// clang-format on

/* Appends {"key":value,...}. */
void shape_write(const struct shape *shape, const void *object, struct buf *out);
/* Appends only the members, to an object that the caller opened. */
void shape_write_members(const struct shape *shape, const void *object, struct buf *out);
/* Fills zeroed fields. False for a value of the wrong type; the object is still safe to release. */
bool shape_read(const struct shape *shape, void *object, const json_t *json);
/* Deep-copies the described fields over zeroed ones. */
void shape_copy(const struct shape *shape, void *to, const void *from);
/* Frees and zeroes the described fields. */
void shape_release(const struct shape *shape, void *object);

/* Appends a JSON string. Bytes that are not UTF-8 become visible text, as in \xff. */
void json_put_string(struct buf *out, struct span text);
/* Appends "key": after a comma, unless the object has just been opened. */
void json_put_key(struct buf *out, const char *key);
/* Six decimals at ordinary sizes; null for what JSON cannot hold. */
void json_put_double(struct buf *out, double value);
/* Members of an object; NULL, 0 or false when absent or of another type. */
const char *json_text_at(const json_t *object, const char *key);
int64_t json_int_at(const json_t *object, const char *key);
double json_number_at(const json_t *object, const char *key);
bool json_true_at(const json_t *object, const char *key);
