/*
 * The program inside a wrapper that passes no arguments on, such as a script of `cmake -P`. Both
 * files hold strings that end in NUL, each after a letter that says what it is.
 *
 *   CULPRIT_FENCE_PROBE   a digit and a file. Every program adds itself to the file, and any that
 *                         does real work exits at once with that digit.
 *   CULPRIT_FENCE_ORDERS  a file. The program that it names starts again, with the words and the
 *                         changes of variables that it holds. It also names the wrapper's log,
 * since that wrapper's complaint of a failed program is no second failure.
 */
#include "agents/fence/fence.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	CANNOT_RUN = 127
};

/* They start another program, or answer a script's question. */
static const char helpers[] = " sh bash dash zsh ksh cmake env time timeout nice stdbuf taskset "
			      "numactl dirname basename readlink realpath nproc uname mkdir ";

static void put(FILE *file, char letter, const char *text)
{
	fprintf(file, "%c%s%c", letter, text, '\0');
}

static void answer_probe(const char *probe, const char *program)
{
	bool helps = lineage_is_among(helpers);
	FILE *file = fopen(probe + 1, "ae");
	char folder[PATH_MAX];

	if (file && getcwd(folder, sizeof(folder))) {
		put(file, (char)(helps ? 'h' : lineage_started_by_wrappers() ? 'p' : 'x'), program);
		put(file, 'd', folder);
		for (char **word = fence_arguments; *word; word++)
			put(file, 'a', *word);
		for (char **entry = environ; !helps && *entry; entry++)
			if (!carried_was_added(entry))
				put(file, 'e', *entry);
	}
	if (file)
		fclose(file);
	if (!helps)
		_exit(*probe - '0');
}

static void print_to(const char *path)
{
	int fd = path ? open(path, O_WRONLY | O_NONBLOCK) : -1;

	if (fd < 0)
		return;
	fcntl(fd, F_SETFL, O_APPEND);
	dup2(fd, STDOUT_FILENO);
	dup2(fd, STDERR_FILENO);
	close(fd);
}

static void start_again(FILE *orders, const char *program)
{
	char **words = NULL, *item = NULL;
	size_t count = 0, room = 0;

	unsetenv("CULPRIT_FENCE_ORDERS");
	/* A wrapper that copies the output would let the messages about tests overtake it. */
	print_to(getenv("CULPRIT_CHANNEL"));
	for (; getdelim(&item, &room, '\0', orders) > 0; item = NULL, room = 0) {
		if (*item == 'a') {
			// NOLINTNEXTLINE(bugprone-suspicious-realloc-usage)
			if (!(words = realloc(words, (count + 2) * sizeof(*words))))
				break;
			words[count++] = item + 1;
			words[count] = NULL;
		} else if (*item == 'e') {
			putenv(item + 1); /* a bare name unsets */
		}
	}
	if (words)
		execv(program, words);
	perror("culprit: cannot restart the test program");
	_exit(CANNOT_RUN);
}

void wrapped_init(void)
{
	const char *probe = getenv("CULPRIT_FENCE_PROBE"), *path = getenv("CULPRIT_FENCE_ORDERS");
	char program[PATH_MAX] = "", *named = NULL;
	size_t room = 0;
	FILE *orders;

	if ((!probe && !path) || readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return;
	if (probe && *probe)
		answer_probe(probe, program);
	if (!path || !(orders = fopen(path, "re")))
		return;
	if (getdelim(&named, &room, '\0', orders) > 0 && strcmp(named + 1, program) == 0)
		start_again(orders, program);
	if (lineage_is_the_command() && getdelim(&named, &room, '\0', orders) > 0)
		print_to(named + 1);
	free(named);
	fclose(orders);
}
