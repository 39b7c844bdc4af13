/*
 * Staying in the programs that this one starts, although lit, tox or `env -i` gives them another
 * environment. Our variables are put at its end, behind a mark, and the new program takes them out
 * again before its main, so it sees only what it was given.
 */
#include "agents/fence/fence.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

static char mark[] = "CULPRIT_CARRIED=1";
/* For a program that has its own __asan_default_options. */
static char any_link_order[] = "ASAN_OPTIONS=verify_asan_link_order=0";

static const char *library; /* NULL when nothing is to be carried */
static char **ours;
static size_t our_count;
static const char *spared;

static bool starts(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* `name` may have a value after it. Of several, the loader takes the last. */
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
	       starts(entry, PRELOAD) || strcmp(entry, any_link_order) == 0;
}

/* In place, since bash has an unsetenv of its own, which does not work yet. */
static void hide(void)
{
	char **kept = environ;

	while (*kept && !carried_begin_at(*kept))
		kept++;
	for (char **entry = kept; *entry; entry++)
		if (!may_be_carried(*entry))
			*kept++ = *entry;
	*kept = NULL;
}

void carried_init(void)
{
	Dl_info self;

	/* Another runner takes care of what it starts. */
	if (strcmp(program_invocation_short_name, "culprit") != 0 && dladdr(mark, &self) &&
	    (ours = calloc(count_of(environ) + 1, sizeof(*ours))))
		library = self.dli_fname;
	/* Copies, since a program that sets its title writes over the originals. */
	for (char **entry = environ; ours && *entry; entry++)
		if (starts(*entry, "CULPRIT_") && !carried_begin_at(*entry))
			our_count += (ours[our_count] = strdup(*entry)) != NULL;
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

size_t carried_room(char *const env[])
{
	const char *others = library ? value_in(env, PRELOAD) : NULL;

	/* A daemon may outlive the run, and the library with it. */
	if (!library || (others && strstr(others, library) && value_in(env, "CULPRIT_FENCE")) ||
	    access(library, R_OK) != 0)
		return 0;
	return (count_of(env) + our_count + 4) * sizeof(*env) + sizeof(PRELOAD ":") +
	       strlen(others ? others : "") + strlen(library);
}

char **carried_add(char **room, char *const env[])
{
	const char *others = value_in(env, PRELOAD);
	size_t count = count_of(env);
	char *preload = (char *)(room + count + our_count + 4);

	for (size_t at = 0; at < count; at++)
		room[at] = env[at];
	room[count++] = mark;
	for (size_t at = 0; at < our_count; at++)
		if (!value_in(env, ours[at]))
			room[count++] = ours[at];
	if (!value_in(env, any_link_order))
		room[count++] = any_link_order;
	if (!others || !strstr(others, library)) {
		room[count++] = preload;
		preload = stpcpy(stpcpy(preload, PRELOAD), others ? others : "");
		stpcpy(stpcpy(preload, others && *others ? ":" : ""), library);
	}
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
		for (char **entry = carried_add(room, environ) + count_of(environ); *entry; entry++)
			put_quoted(line, *entry);
		fputs(" /bin/sh -c", line);
		put_quoted(line, command);
		fputs(" sh", line);
		fclose(line);
	}
	free(room);
	return text;
}
