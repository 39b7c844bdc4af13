/*
 * The programs that a shell or an interpreter has started, and which of them failed, as one that is
 * static or crashes cannot say itself. Shells reap in signal handlers, so nothing here allocates.
 */
#include "agents/fence/children.h"

#include "agents/common/names.h"
#include "agents/fence/fence.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>

enum {
	ROOM = 8 << 20, /* only what is used takes memory, but all counts under `ulimit -v` */
	BUCKETS = 128,
	MOST_FAILURES = 1000,
};

/* Shared with the forks: subshells, and children until they start their program. */
static struct {
	size_t used;
	int failure_count;
	bool keeps_log, any_ended_badly;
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
	traits_init();
}

bool children_are_followed(void)
{
	return family;
}

struct child *children_next(const struct child *child)
{
	if (child && child->earlier)
		return child->earlier;
	for (int at = child ? child->pid % BUCKETS + 1 : 0; at < BUCKETS; at++)
		if (family->latest[at])
			return family->latest[at];
	return NULL;
}

static struct child *running_child(pid_t pid)
{
	struct child *child = family && pid > 0 ? family->latest[pid % BUCKETS] : NULL;

	while (child && child->pid != pid)
		child = child->earlier;
	return child && !child->ended ? child : NULL;
}

static int64_t milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static struct child *new_child(const struct command_line *command, const struct traits *traits)
{
	uint32_t count = traits->count;
	size_t size = sizeof(struct child) + count * sizeof(*traits->hashes) +
		      strlen(command->name) + strlen(command->words) + 2;
	size_t start = __sync_fetch_and_add(&family->used, (size + 7) / 8 * 8);
	struct child *child;
	char *text;

	if (start + size > ROOM)
		return NULL;
	child = (struct child *)((char *)family + start);
	for (; child->trait_count < count; child->trait_count++)
		child->trait_sum += child->traits[child->trait_count] =
			traits->hashes[child->trait_count];
	child->name = text = (char *)(child->traits + count);
	child->words = text = stpcpy(text, command->name) + 1;
	stpcpy(text, command->words);
	child->step = traits_step_of(command->words);
	return child;
}

void children_add(pid_t pid, char *const argv[], char *const env[], enum output output)
{
	struct traits traits;
	struct command_line command;
	struct child *child, **latest;

	if (!family || !argv || !*argv)
		return;
	if (output == OUTPUT_TO_FILE)
		family->keeps_log = true;
	/* As when it tries each folder of PATH. */
	if ((child = running_child(pid)))
		child->step = 0;
	command_line_fill(&command, command_past_passers(argv));
	traits_fill(&traits, argv, env);
	if (!(child = new_child(&command, &traits)))
		return;
	count_fork();
	child->place = own_place;
	child->pid = pid;
	child->leaves_reach = name_is_among(*argv, REMOTE_RUNNERS CONFINERS);
	child->started = milliseconds();
	child->is_output_kept = output != OUTPUT_NOT_KEPT;
	latest = &family->latest[pid % BUCKETS];
	do
		child->earlier = *latest;
	while (!__sync_bool_compare_and_swap(latest, child->earlier, child));
}

int child_status(int wait_status)
{
	return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

struct child *children_note_end(pid_t pid, int status)
{
	struct child *child = running_child(pid);

	if (!family || WIFSTOPPED(status) || WIFCONTINUED(status))
		return NULL;
	if (status)
		family->any_ended_badly = true;
	if (!child)
		return NULL;
	child->ended = milliseconds();
	child->status = child_status(status);
	return child;
}

void children_note_failure(struct child *child)
{
	int at = __sync_fetch_and_add(&family->failure_count, 1);

	if (at < MOST_FAILURES)
		family->failures[at] = child;
}

bool children_keep_log(void)
{
	return family && family->keeps_log;
}

bool children_are_too_many(void)
{
	return family && (family->used > ROOM || family->failure_count > MOST_FAILURES);
}

bool children_any_failed(void)
{
	return family && family->failure_count;
}

bool children_any_ended_badly(void)
{
	return family && family->any_ended_badly;
}

bool children_any_unfinished(void)
{
	/* Python's own helpers stay to the end. */
	for (const struct child *child = NULL; family && (child = children_next(child));)
		if (child->step && !child->ended && !strstr(child->words, POOL_HELPER))
			return true;
	return false;
}

void children_report(bool only_rounds)
{
	for (int at = 0; at < family->failure_count && at < MOST_FAILURES; at++) {
		struct child *failed = family->failures[at];

		if (failed && !failed->is_reported && (!only_rounds || rounds_are_several(failed)))
			rounds_report(failed);
	}
}
