/*
 * Staying in the programs that this one starts, although lit, tox or `env -i` gives them another
 * environment. Our variables are put at its end, behind a mark, and our items at the end of two
 * lists. The new program takes them out again before its main, so it sees only what it was given.
 */
#include "agents/fence/fence.h"

#include "agents/common/lasting.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Its value has the first letter of each list that got an item. */
#define MARK "CULPRIT_CARRIED="

enum {
	PRELOAD,
	SANITIZER,
	LISTS,
	ADDED = LISTS + 2 /* entries, with the mark and the end */
};

static struct list {
	const char *start, *item;
} lists[LISTS] = {
	[PRELOAD] = {"LD_PRELOAD="},
	/* AddressSanitizer insists on being the first library, for its allocator. This has none. */
	[SANITIZER] = {"ASAN_OPTIONS=", "verify_asan_link_order=0"},
};

static bool carries, hides;
static char **ours, **first_environ;
static size_t our_count;
static const char *spared;

static bool starts(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* `name` may have a value after it. */
static char **entry_in(char *const env[], const char *name)
{
	size_t len = strcspn(name, "=");

	for (; env && *env; env++)
		if (**env == *name && strncmp(*env, name, len) == 0 && (*env)[len] == '=')
			return (char **)env;
	return NULL;
}

static char *value_in(char *const env[], const char *name)
{
	char **entry = entry_in(env, name);

	return entry ? strchr(*entry, '=') + 1 : NULL;
}

static size_t count_of(char *const env[])
{
	size_t count = 0;

	while (env && env[count])
		count++;
	return count;
}

/* Go, which bypasses libc, reads the kernel's original, and so passes our variables on. */
static bool leave_original(void)
{
	size_t size = count_of(environ) * sizeof(*environ);
	/* Some programs take what follows the end for the kernel's facts. */
	char **copy = lasting_room(size + sizeof(*environ) + sizeof(ElfW(auxv_t)));

	if (copy)
		environ = memcpy(copy, environ, size);
	return copy;
}

/* Since bash has an unsetenv of its own, which does not work yet. */
static void remove_entry(char **entry)
{
	for (; *entry; entry++)
		entry[0] = entry[1];
}

static void take_item_back(const struct list *list)
{
	char **entry = entry_in(environ, list->start);
	char *copy = entry ? lasting_copy(*entry) : NULL;
	char *item = copy ? strstr(copy, list->item) : NULL, *rest;

	if (!item)
		return;
	rest = item + strlen(list->item);
	/* With the separator before it, or else the one after. */
	if (item > copy + strlen(list->start)) {
		item--;
	} else if (!*rest++) {
		remove_entry(entry);
		return;
	}
	memmove(item, rest, strlen(rest) + 1);
	*entry = copy;
}

/* Before anything tells the runner what this program was given. */
__attribute__((constructor(101))) static void take_items_back(void)
{
	const char *letters = value_in(environ, MARK);
	Dl_info self;

	first_environ = environ;
	if (!value_in(environ, "CULPRIT_FENCE") || !dladdr(lists, &self))
		return;
	lists[PRELOAD].item = self.dli_fname;
	/* Another runner takes care of what it starts. */
	carries = strcmp(program_invocation_short_name, "culprit") != 0;
	hides = letters && leave_original();
	for (int at = 0; hides && at < LISTS; at++)
		if (strchr(letters, *lists[at].start))
			take_item_back(&lists[at]);
}

bool carried_was_added(char *const *entry)
{
	char **mark = starts(*entry, "CULPRIT_") ? entry_in(environ, MARK) : NULL;

	return mark && entry >= mark;
}

void carried_spare(const char *start)
{
	spared = start;
}

void carried_init(void)
{
	size_t count = count_of(environ);

	/* After our setenv, main would get an array that the program's own setenv may free. */
	if (environ != first_environ)
		leave_original();
	ours = lasting_room((count + 1) * sizeof(*ours));
	/* Copies, since a program that sets its title writes over the originals. */
	for (size_t at = 0; ours && at < count; at++)
		if (starts(environ[at], "CULPRIT_") && !starts(environ[at], MARK))
			our_count += (ours[our_count] = lasting_copy(environ[at])) != NULL;
	for (size_t at = hides ? count : 0; at--;)
		if (carried_was_added(&environ[at]) && !(spared && starts(environ[at], spared)))
			remove_entry(&environ[at]);
}

void carried_stop(void)
{
	if (lists[PRELOAD].item)
		take_item_back(&lists[PRELOAD]);
	carries = false;
}

const char *carried_get(const char *name)
{
	return value_in(ours ? ours : environ, name);
}

void carried_unset(const char *name)
{
	for (size_t at = our_count; at--;) {
		if (value_in((char *[]){ours[at], NULL}, name)) {
			ours[at] = ours[--our_count];
			ours[our_count] = NULL;
		}
	}
	unsetenv(name);
}

static bool lacks(char *const env[], const struct list *list)
{
	const char *items = value_in(env, list->start);

	return !items || !strstr(items, list->item);
}

size_t carried_room(char *const env[])
{
	size_t size = 0;

	for (const struct list *list = lists; carries && list < lists + LISTS; list++) {
		char **entry = entry_in(env, list->start);

		if (lacks(env, list))
			size += strlen(entry ? *entry : list->start) + strlen(list->item) + 2;
	}
	/* A daemon may outlive the run, and the library with it. */
	if (!carries || (!size && value_in(env, "CULPRIT_FENCE")) ||
	    access(lists[PRELOAD].item, R_OK) != 0)
		return 0;
	return size + sizeof(MARK) + LISTS + (count_of(env) + our_count + ADDED) * sizeof(*env);
}

char **carried_add(char **room, char *const env[])
{
	size_t count = 0;
	char *mark = (char *)(room + count_of(env) + our_count + ADDED);
	char *letters = stpcpy(mark, MARK), *text = letters + LISTS + 1;

	/* An earlier mark is there only if this program starts again before its main. */
	for (size_t at = 0; env && env[at]; at++)
		room[count++] = starts(env[at], MARK) ? mark : env[at];
	if (!entry_in(env, MARK))
		room[count++] = mark;
	for (size_t at = 0; at < our_count; at++)
		if (!entry_in(env, ours[at]))
			room[count++] = ours[at];
	for (const struct list *list = lists; list < lists + LISTS; list++) {
		char **entry = entry_in(env, list->start);

		if (!lacks(env, list))
			continue;
		*letters++ = *list->start;
		room[entry ? (size_t)(entry - env) : count++] = text;
		text = entry ? stpcpy(stpcpy(text, *entry), ":") : stpcpy(text, list->start);
		text = stpcpy(text, list->item) + 1;
	}
	*letters = '\0';
	room[count] = NULL;
	return room;
}

static void put_quoted(FILE *line, const char *word)
{
	fputs(" '", line);
	for (; *word; word++)
		if (*word == '\'')
			fputs("'\\''", line);
		else
			fputc(*word, line);
	fputc('\'', line);
}

/* Changing our own environment for the time of the call would show in other threads. */
char *carried_command(const char *command)
{
	size_t size = command ? carried_room(environ) : 0;
	char **room = size ? malloc(size) : NULL, *text = NULL;
	FILE *line = room ? open_memstream(&text, &size) : NULL;

	if (line) {
		fputs("exec /usr/bin/env", line);
		carried_add(room, environ);
		for (size_t at = 0, count = count_of(environ); room[at]; at++)
			if (at >= count || room[at] != environ[at])
				put_quoted(line, room[at]);
		fputs(" /bin/sh -c", line);
		put_quoted(line, command);
		fputs(" sh", line);
		fclose(line);
	}
	free(room);
	return text;
}
