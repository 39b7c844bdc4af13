/*
 * Staying in the programs that this one starts, although lit, tox or `env -i` gives them another
 * environment. Our variables are put at its end, behind a mark, and the new program takes them out
 * again before its main, so it sees only what it was given.
 */
#include "agents/fence/fence.h"

#include "agents/common/lasting.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="
#define ASAN "ASAN_OPTIONS="
/* AddressSanitizer insists on being the first library, for its allocator. This one has none. */
#define ANY_ORDER "verify_asan_link_order=0"

enum {
	ADDED = 4 /* entries: the mark, those two and the end */
};

static char mark[] = "CULPRIT_CARRIED=1";

static const char *library; /* NULL when nothing is to be carried */
static char **ours;
static size_t our_count;
static const char *spared;

static bool starts(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* `name` may have a value after it. Of several, this gives the last. */
static const char *value_in(char *const env[], const char *name)
{
	size_t len = strcspn(name, "=");
	const char *value = NULL;

	for (; env && *env; env++)
		if (**env == *name && strncmp(*env, name, len) == 0 && (*env)[len] == '=')
			value = *env + len + 1;
	return value;
}

static size_t count_of(char *const env[])
{
	size_t count = 0;

	while (env && env[count])
		count++;
	return count;
}

bool carried_begin_at(const char *entry)
{
	return strcmp(entry, mark) == 0;
}

void carried_spare(const char *start)
{
	spared = start;
}

static bool may_be_carried(const char *entry)
{
	return (starts(entry, "CULPRIT_") && !(spared && starts(entry, spared))) ||
	       starts(entry, PRELOAD) || strcmp(entry, ASAN ANY_ORDER) == 0;
}

static void hide_any_order(void)
{
	char *options = (char *)value_in(environ, ASAN);
	char *ours_too = options ? strstr(options, ":" ANY_ORDER) : NULL;

	if (ours_too && !ours_too[strlen(":" ANY_ORDER)])
		*ours_too = '\0';
}

/*
 * In place, since bash has an unsetenv of its own, which does not work yet. Go reads on beyond the
 * end, and must find nothing stale there.
 */
static void hide(void)
{
	char **kept = environ;

	while (*kept && !carried_begin_at(*kept))
		kept++;
	if (*kept)
		hide_any_order();
	for (char **entry = kept; *entry; entry++) {
		char *moved = *entry;

		*entry = NULL;
		if (!may_be_carried(moved))
			*kept++ = moved;
	}
}

void carried_init(void)
{
	Dl_info self;

	if (!environ)
		return;
	/* Another runner takes care of what it starts. */
	if (strcmp(program_invocation_short_name, "culprit") != 0 && dladdr(mark, &self) &&
	    (ours = lasting_room((count_of(environ) + 1) * sizeof(*ours))))
		library = self.dli_fname;
	/* Copies, since a program that sets its title writes over the originals. */
	for (char **entry = environ; ours && *entry; entry++)
		if (starts(*entry, "CULPRIT_") && !carried_begin_at(*entry))
			our_count += (ours[our_count] = lasting_copy(*entry)) != NULL;
	hide();
}

void carried_stop(void)
{
	library = NULL;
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

static bool lacks(char *const env[], const char *list, const char *item)
{
	const char *items = value_in(env, list);

	return !items || !strstr(items, item);
}

static size_t joined_size(char *const env[], const char *list, const char *item)
{
	const char *items = value_in(env, list);

	return strlen(list) + (items ? strlen(items) + 1 : 0) + strlen(item) + 1;
}

/* Gives the room after the entry. */
static char *join(char *entry, char *const env[], const char *list, const char *item)
{
	const char *items = value_in(env, list);

	entry = stpcpy(entry, list);
	if (items)
		entry = stpcpy(stpcpy(entry, items), ":");
	return stpcpy(entry, item) + 1;
}

size_t carried_room(char *const env[])
{
	/* A daemon may outlive the run, and the library with it. */
	if (!library ||
	    (!lacks(env, PRELOAD, library) && !lacks(env, ASAN, ANY_ORDER) &&
	     value_in(env, "CULPRIT_FENCE")) ||
	    access(library, R_OK) != 0)
		return 0;
	return (count_of(env) + our_count + ADDED) * sizeof(*env) +
	       joined_size(env, PRELOAD, library) + joined_size(env, ASAN, ANY_ORDER);
}

/* Of several entries, the loader takes the last and AddressSanitizer the first. */
char **carried_add(char **room, char *const env[])
{
	size_t count = count_of(env);
	char *preload = (char *)(room + count + our_count + ADDED);
	char *asan = join(preload, env, PRELOAD, library);

	join(asan, env, ASAN, ANY_ORDER);
	for (size_t at = 0; at < count; at++)
		room[at] = starts(env[at], ASAN) && lacks(env, ASAN, ANY_ORDER) ? asan : env[at];
	room[count++] = mark;
	for (size_t at = 0; at < our_count; at++)
		if (!value_in(env, ours[at]))
			room[count++] = ours[at];
	if (!value_in(env, ASAN))
		room[count++] = asan;
	if (lacks(env, PRELOAD, library))
		room[count++] = preload;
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
