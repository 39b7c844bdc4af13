/* A list of owned strings. Zeroed is empty; once it holds anything, a NULL follows, as exec wants.
 */
#pragma once

#include "base/buf.h"

struct strvec {
	char **items;
	size_t len, cap;
};

void strvec_push(struct strvec *list, const char *text);
void strvec_push_owned(struct strvec *list, char *text);
#define strvec_pushf(list, ...) strvec_push_owned((list), xasprintf(__VA_ARGS__))
/* Pushes each of a NULL-ended array, which may itself be NULL. */
void strvec_push_array(struct strvec *list, char *const *array);
#define strvec_push_each(list, ...)                                                                \
	strvec_push_array((list), (char *const *)(const char *const[]){__VA_ARGS__, NULL})
void strvec_push_unique(struct strvec *list, const char *text);
void strvec_insert(struct strvec *list, size_t at, const char *text);
void strvec_remove(struct strvec *list, size_t at);
bool strvec_contains(const struct strvec *list, const char *text);
void strvec_sort(struct strvec *list);
void strvec_join(const struct strvec *list, const char *separator, struct buf *out);
void strvec_release(struct strvec *list);

/* An environment is a strvec of NAME=VALUE. */
void env_inherit(struct strvec *env);
const char *env_get(const struct strvec *env, const char *name);
void env_set(struct strvec *env, const char *name, const char *value);
void env_unset(struct strvec *env, const char *name);
/* Applies each NAME=VALUE of `changes`; a bare NAME unsets. */
void env_apply(struct strvec *env, const struct strvec *changes);
/* Lists what turns `before` into `after`, in the form that env_apply takes. */
void env_difference(const struct strvec *before, const struct strvec *after,
		    struct strvec *changes);
/* Adds `entry` to the front or the back of a colon-separated variable. */
void env_add_path(struct strvec *env, const char *name, const char *entry, bool in_front);
/* getenv, with an empty value counted as unset. */
const char *env_lookup(const char *name);
