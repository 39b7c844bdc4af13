/* The kinds of value in culprit.json: how each is read, shown and freed. */
#pragma once

#include "base/strvec.h"
#include "config/config_document.h"

struct reader {
	const char *label; /* the file, for messages */
	const char *dir;   /* what relative paths start from */
	struct error *err;
};

struct key;

struct value_type {
	int (*read)(const struct reader *reader, const struct key *key, const struct node *node,
		    void *slot);
	/* Gives NULL for a value that was not set. May be NULL, like `release`. */
	json_t *(*show)(const struct key *key, const void *slot);
	void (*release)(const struct key *key, void *slot);
};

struct key {
	const char *name;
	const struct value_type *type;
	size_t offset;
	bool required;
	const struct key_table *items; /* for list_value */
};

/* An object in the file and the struct that it fills. */
struct key_table {
	const char *what; /* such as "a suite" */
	size_t size;
	const struct key *keys; /* ends at a NULL name */
};

// clang-format off
#define KEY_AS(name, owner, member, type) {name, &type##_value, offsetof(owner, member), false, NULL}
#define KEY(owner, member, type) KEY_AS(#member, owner, member, type)
#define REQUIRED_KEY(owner, member, type) {#member, &type##_value, offsetof(owner, member), true, NULL}
#define LIST_KEY(owner, member, table) {#member, &list_value, offsetof(owner, member), false, &(table)}
#define KEY_TABLE(what, owner, ...) {what, sizeof(owner), (const struct key[]){__VA_ARGS__, {0}}}
// clang-format on

extern const struct value_type text_value;    /* char * */
extern const struct value_type located_value; /* struct located_text */
extern const struct value_type path_value;    /* char *, made absolute */
extern const struct value_type date_value;    /* char * */
extern const struct value_type texts_value;   /* struct strvec, from one string or an array */
extern const struct value_type command_value; /* struct strvec */
extern const struct value_type env_value;     /* struct strvec, as env_apply takes it */
extern const struct value_type seconds_value; /* double */
extern const struct value_type count_value;   /* int */
extern const struct value_type jobs_value;    /* int */
extern const struct value_type flag_value;    /* bool */
extern const struct value_type negated_value; /* bool, true when the file says false */
extern const struct value_type objects_value; /* json_t *, an array that others interpret */
extern const struct value_type list_value;    /* VEC(struct) */
extern const struct value_type remark_value;  /* a string that is not stored */
extern const struct value_type version_value; /* checked, not stored */

int table_read(const struct reader *reader, const struct key_table *table, const struct node *node,
	       void *object);
json_t *table_show(const struct key_table *table, const void *object);
void table_release(const struct key_table *table, void *object);

/* Gives -1, with an error at the node's line. */
int reader_fail(const struct reader *reader, const struct node *node, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* The same for a value of the wrong kind: "jobs" is "many", expected ... */
int reader_expected(const struct reader *reader, const struct key *key, const struct node *node,
		    const char *expected);
