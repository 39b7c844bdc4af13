/*
 * The programs that a shell or an interpreter has started, and which of them failed. One that is
 * static or crashes cannot say so itself, and in a loop that only changes a variable, nothing but
 * their order tells the rounds apart. Shells reap in signal handlers, so nothing here allocates.
 */
#include "agents/fence/fence.h"

#include "agents/common/hash.h"

#include <ctype.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	ROOM = 64 << 20, /* only what is used takes memory */
	BUCKETS = 256,
	MOST_FAILURES = 200,
	DEEPEST_FORK = 4,
	NUMBER_ROOM = 16,
	SHORTEST_ID = 4, /* in digits; fewer belong to a name, as in fp16 */
};

/* The how-manieth fork it came from, at each depth. Background jobs start in any order, but are
 * forked in the script's. */
struct place {
	uint32_t forks[DEEPEST_FORK];
};

struct child {
	struct child *earlier; /* in its bucket */
	uint64_t hash;         /* of the command; 0 for an attempt that started nothing */
	struct place place;
	pid_t pid;
	int status;
	bool has_ended;
	char text[]; /* the program's name and then the words, each with a NUL */
};

/* Shared with the forks: subshells, and children until they start their program. */
static struct {
	size_t used;
	int failure_count, reported;
	bool keeps_log;
	struct child *latest[BUCKETS];
	struct child *failures[MOST_FAILURES];
} * family;

static struct place own_place;
static int depth;

static void count_fork(void)
{
	if (depth < DEEPEST_FORK)
		__sync_fetch_and_add(&own_place.forks[depth], 1);
}

static void descend(void)
{
	depth++;
}

void children_init(void)
{
	void *shared = mmap(NULL, ROOM, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (shared == MAP_FAILED)
		return;
	family = shared;
	family->used = sizeof(*family);
	pthread_atfork(count_fork, NULL, descend);
}

bool children_are_followed(void)
{
	return family;
}

static struct child *running_child(pid_t pid)
{
	struct child *child = family && pid > 0 ? family->latest[pid % BUCKETS] : NULL;

	while (child && child->pid != pid)
		child = child->earlier;
	return child && !child->has_ended ? child : NULL;
}

/* The runner takes numbers and folders for noise, so commands that differ in no more are rounds. */
static uint64_t hash_of(const char *words)
{
	uint64_t hash = HASH_START;

	for (const char *at = words; *at;) {
		size_t digits = strspn(at, "0123456789"), len = digits ? digits : 1;

		if (*at == '/' && strchr(" =\"", at[-1]))
			len += (size_t)((char *)memrchr(at, '/', strcspn(at, " ")) - at);
		else if (!digits || (digits < SHORTEST_ID &&
				     (isalpha((unsigned char)at[-1]) || at[-1] == '_')))
			hash = hash_bytes(hash, at, len);
		at += len;
	}
	return hash;
}

void children_add(pid_t pid, char *const argv[])
{
	struct command_line command;
	struct child *child;
	size_t size, start;

	if (!family || !argv || !*argv)
		return;
	/* As when it tries each folder of PATH. */
	if ((child = running_child(pid)))
		child->hash = 0;
	command_line_fill(&command, command_past_passers(argv));
	size = (sizeof(*child) + strlen(command.name) + strlen(command.words) + 2 + 7) / 8 * 8;
	if ((start = __sync_fetch_and_add(&family->used, size)) + size > ROOM)
		return;
	count_fork();
	child = (struct child *)((char *)family + start);
	*child = (struct child){NULL, hash_of(command.words), own_place, pid};
	stpcpy(stpcpy(child->text, command.name) + 1, command.words);
	do
		child->earlier = family->latest[pid % BUCKETS];
	while (!__sync_bool_compare_and_swap(&family->latest[pid % BUCKETS], child->earlier,
					     child));
}

static const char *words_of(const struct child *child)
{
	return child->text + strlen(child->text) + 1;
}

struct child *children_note_end(pid_t pid, int status, struct command_line *command)
{
	struct child *child = running_child(pid);

	if (!child || WIFSTOPPED(status) || WIFCONTINUED(status))
		return NULL;
	child->has_ended = true;
	child->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	stpcpy(command->name, child->text);
	stpcpy(command->words, words_of(child));
	return child;
}

void children_note_failure(struct child *child)
{
	int at = __sync_fetch_and_add(&family->failure_count, 1);

	if (at < MOST_FAILURES)
		family->failures[at] = child;
}

void children_note_log(void)
{
	if (family)
		family->keeps_log = true;
}

bool children_keep_log(void)
{
	return family && family->keeps_log;
}

bool children_are_too_many(void)
{
	return family && (family->used > ROOM || family->failure_count > MOST_FAILURES);
}

static bool comes_after(const struct child *one, const struct child *other)
{
	for (int at = 0; at < DEEPEST_FORK; at++)
		if (one->place.forks[at] != other->place.forks[at])
			return one->place.forks[at] > other->place.forks[at];
	return one > other;
}

/* In groups of three digits, which the runner does not take for an id. */
static const char *spell(char text[NUMBER_ROOM], int number)
{
	if (number < 1000)
		snprintf(text, NUMBER_ROOM, "%d", number);
	else
		snprintf(text, NUMBER_ROOM, "%d,%03d", number / 1000, number % 1000);
	return text;
}

/* Where none passes, as among ranks, which one fails before the rest are ended is chance. */
static void report(const struct child *failed)
{
	int count = 0, round = 0;
	bool any_passed = false;
	char rounds[64] = "", first[NUMBER_ROOM], second[NUMBER_ROOM];

	for (int at = 0; at < BUCKETS; at++) {
		for (const struct child *child = family->latest[at]; child;
		     child = child->earlier) {
			if (child->hash != failed->hash)
				continue;
			count++;
			round += !comes_after(child, failed);
			any_passed |= child->has_ended && !child->status;
		}
	}
	if (any_passed)
		snprintf(rounds, sizeof(rounds), " (round %s of %s)", spell(first, round),
			 spell(second, count));
	else if (count > 1)
		snprintf(rounds, sizeof(rounds), " (none of %s rounds passed)",
			 spell(first, count));
	step_report_child(failed->status, failed->text, words_of(failed), rounds);
}

void children_report(void)
{
	for (; family->reported < family->failure_count && family->reported < MOST_FAILURES;
	     family->reported++)
		if (family->failures[family->reported])
			report(family->failures[family->reported]);
}

bool children_any_failed(void)
{
	return family && family->reported < family->failure_count;
}
