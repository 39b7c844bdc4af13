#include "base/strvec.h"

#include <unistd.h>

void strvec_push_owned(struct strvec *list, char *text)
{
	VEC_RESERVE(list, list->len + 2);
	list->items[list->len++] = text;
	list->items[list->len] = NULL;
}

void strvec_push(struct strvec *list, const char *text)
{
	strvec_push_owned(list, xstrdup(text ? text : ""));
}

void strvec_push_array(struct strvec *list, char *const *array)
{
	for (; array && *array; array++)
		strvec_push(list, *array);
}

void strvec_push_unique(struct strvec *list, const char *text)
{
	if (!strvec_contains(list, text))
		strvec_push(list, text);
}

void strvec_insert(struct strvec *list, size_t at, const char *text)
{
	char *copy;

	strvec_push(list, text);
	copy = *VEC_LAST(list);
	memmove(list->items + at + 1, list->items + at, (list->len - 1 - at) * sizeof(char *));
	list->items[at] = copy;
}

void strvec_remove(struct strvec *list, size_t at)
{
	free(list->items[at]);
	memmove(list->items + at, list->items + at + 1, (list->len - at) * sizeof(char *));
	list->len--;
}

bool strvec_contains(const struct strvec *list, const char *text)
{
	return list->len && string_index((const char *const *)list->items, text) >= 0;
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strvec_sort(struct strvec *list)
{
	if (list->len)
		qsort(list->items, list->len, sizeof(char *), compare_strings);
}

void strvec_join(const struct strvec *list, const char *separator, struct buf *out)
{
	for (size_t i = 0; i < list->len; i++) {
		buf_puts(out, i ? separator : "");
		buf_puts(out, list->items[i]);
	}
}

void strvec_release(struct strvec *list)
{
	VEC_EACH (item, list)
		free(*item);
	VEC_RELEASE(list);
}

/* `entry` is NAME or NAME=VALUE. Gives env->len when the name is absent. */
static size_t env_position(const struct strvec *env, const char *entry)
{
	size_t len = strcspn(entry, "=");
	size_t at = 0;

	while (at < env->len &&
	       (strncmp(env->items[at], entry, len) != 0 || env->items[at][len] != '='))
		at++;
	return at;
}

static void env_put(struct strvec *env, char *entry)
{
	size_t at = env_position(env, entry);

	if (at < env->len)
		string_replace(&env->items[at], entry);
	else
		strvec_push_owned(env, entry);
}

void env_inherit(struct strvec *env)
{
	strvec_push_array(env, environ);
}

const char *env_get(const struct strvec *env, const char *name)
{
	size_t at = env_position(env, name);

	return at < env->len ? env->items[at] + strcspn(name, "=") + 1 : NULL;
}

void env_set(struct strvec *env, const char *name, const char *value)
{
	env_put(env, xasprintf("%s=%s", name, value));
}

void env_unset(struct strvec *env, const char *name)
{
	size_t at;

	while ((at = env_position(env, name)) < env->len)
		strvec_remove(env, at);
}

void env_apply(struct strvec *env, const struct strvec *changes)
{
	VEC_EACH (change, changes) {
		if (strchr(*change, '='))
			env_put(env, xstrdup(*change));
		else
			env_unset(env, *change);
	}
}

void env_difference(const struct strvec *before, const struct strvec *after, struct strvec *changes)
{
	VEC_EACH (entry, before)
		if (!env_get(after, *entry))
			strvec_push_owned(changes, xstrndup(*entry, strcspn(*entry, "=")));
	VEC_EACH (entry, after)
		if (!strvec_contains(before, *entry))
			strvec_push(changes, *entry);
}

void env_add_path(struct strvec *env, const char *name, const char *entry, bool in_front)
{
	const char *old = env_get(env, name);

	if (!old || !*old)
		env_set(env, name, entry);
	else
		env_put(env, xasprintf("%s=%s:%s", name, in_front ? entry : old,
				       in_front ? old : entry));
}

const char *env_lookup(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}
