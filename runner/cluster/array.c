#include "cluster/array.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cluster/stage.h"
#include "model/folder.h"
#include "report/report.h"

#include <poll.h>

enum {
	MOST_TRIES = 3
};
#define CALL_SECONDS 120.0
#define SHORTEST_CALL_SECONDS 3.0
/* How long squeue may keep failing: a controller that restarts keeps its jobs. */
#define OUTAGE_SECONDS 600.0
/* Slurm's own default between SIGTERM and SIGKILL is 30 seconds. */
#define WIND_DOWN_SECONDS 40.0
#define SHORTEST_PAUSE 0.2
#define LONGEST_PAUSE 10.0

struct task {
	int tries;
	bool finished;
	char *loss; /* set once it is given up */
};

struct array {
	const struct array_plan *plan;
	struct array_end *end;
	struct slurm slurm;
	struct task *tasks;
	enum slurm_state *states;
	struct buf reason; /* why tasks wait */
	double began, answered_at;
	const char *stopped; /* how the tasks that are left came to be cancelled */
};

static bool is_open(const struct task *task)
{
	return !task->finished && !task->loss;
}

static double call_seconds(double until)
{
	double left = until > 0 ? until - clock_now() : CALL_SECONDS;

	return MAX(MIN(left, CALL_SECONDS), SHORTEST_CALL_SECONDS);
}

static int submit(struct array *array, const struct intvec *shards, struct error *err)
{
	const struct array_plan *plan = array->plan;
	char *script = stage_script_path(plan->stage);
	int job, rc = slurm_submit(&array->slurm, script, plan->stage, shards,
				   call_seconds(plan->cancel_at), &job, err);

	free(script);
	if (rc)
		return -1;
	VEC_EACH (shard, shards) {
		array->tasks[*shard - 1].tries++;
		array->states[*shard - 1] = SLURM_WAITING;
	}
	progress_say(plan->progress, "Submitted %zu shard%s as Slurm job %d.", shards->len,
		     plural(shards->len), job);
	return 0;
}

static bool load_shard(const struct array *array, int shard, struct results *results)
{
	char *folder = stage_shard_path(array->plan->stage, shard);
	struct error err;
	bool loaded = folder_load(folder, results, &err) == 0 && results->runs.len;

	free(folder);
	return loaded;
}

static void show_shard(struct array *array, int shard, struct results *results)
{
	const struct array_plan *plan = array->plan;
	struct outcome outcome;
	struct buf headline = {0};

	judge_own_results(results, &outcome);
	VEC_EACH (run, &results->runs)
		VEC_EACH (test, &(*run)->tests)
			EACH_ATTEMPT (attempt, *test)
				progress_attempt(plan->progress, *run, attempt);
	report_headline(&(struct report){results, &outcome}, &headline);
	progress_say(plan->progress, "Shard %d/%d finished: %s.", shard, plan->shards,
		     buf_string(&headline));
	if (plan->fail_fast && outcome.failed && !array->stopped)
		array->stopped = "after a failure in another (--fail-fast)";
	buf_release(&headline);
	outcome_release(&outcome);
}

/* Slurm's own account is not asked for: a task that is cancelled while it waits "exits" with 0. */
static void take_receipt(struct array *array, int shard)
{
	struct results results = {0};
	char *refusal;

	if (!stage_read_receipt(array->plan->stage, shard, &refusal))
		return;
	if (refusal) {
		string_replace(&array->end->refusal, refusal);
		array->stopped = "after a usage error in another";
		array->tasks[shard - 1].loss = xasprintf("was refused: %s", refusal);
	} else if (load_shard(array, shard, &results) && (*VEC_LAST(&results.runs))->ended) {
		array->tasks[shard - 1].finished = true;
		show_shard(array, shard, &results);
	}
	results_release(&results);
}

/* The next try goes on from the journal, unless a node's crash has damaged it. */
static void drop_if_unreadable(const struct array *array, int shard)
{
	char *folder = stage_shard_path(array->plan->stage, shard);
	struct results results = {0};

	if (!load_shard(array, shard, &results))
		tree_remove(folder);
	results_release(&results);
	free(folder);
}

static void handle_loss(struct array *array, int shard, struct intvec *again)
{
	struct task *task = &array->tasks[shard - 1];
	struct buf why = {0};

	stage_explain_loss(array->plan->stage, shard, &why);
	progress_say(array->plan->progress, "Shard %d/%d was lost: %s.", shard, array->plan->shards,
		     why.data);
	if (task->tries < MOST_TRIES) {
		drop_if_unreadable(array, shard);
		VEC_PUSH(again, shard);
	} else {
		task->loss = xasprintf("was lost %d times: %s", task->tries, why.data);
	}
	buf_release(&why);
}

static void resubmit_lost(struct array *array)
{
	struct intvec again = {0};
	struct error err;

	for (int i = 0; i < array->plan->shards; i++)
		if (is_open(&array->tasks[i]) && array->states[i] == SLURM_GONE)
			handle_loss(array, i + 1, &again);
	if (again.len && submit(array, &again, &err)) {
		/* It may have been taken all the same; the next look at the queue will tell. */
		progress_say(array->plan->progress, "%s", err.message);
		VEC_EACH (shard, &again)
			array->tasks[*shard - 1].tries++;
	}
	VEC_RELEASE(&again);
}

static int look_at_queue(struct array *array, double until, struct error *err)
{
	if (slurm_poll(&array->slurm, array->states, array->plan->shards, call_seconds(until),
		       &array->reason, err))
		return -1;
	array->answered_at = clock_now();
	for (int i = 0; i < array->plan->shards; i++)
		if (is_open(&array->tasks[i]) && array->states[i] == SLURM_GONE)
			take_receipt(array, i + 1);
	return 0;
}

static int count_in(const struct array *array, enum slurm_state state)
{
	int count = 0;

	for (int i = 0; i < array->plan->shards; i++)
		count += array->states[i] == state;
	return count;
}

static bool any_open(const struct array *array)
{
	for (int i = 0; i < array->plan->shards; i++)
		if (is_open(&array->tasks[i]))
			return true;
	return false;
}

static void show_progress(const struct array *array)
{
	int waiting = count_in(array, SLURM_WAITING), running = count_in(array, SLURM_RUNNING);
	struct buf text = {0};

	buf_printf(&text, "shards: %d of %d done, %d running", count_in(array, SLURM_GONE),
		   array->plan->shards, running);
	if (waiting)
		buf_printf(&text, ", %d waiting", waiting);
	if (array->reason.len)
		buf_printf(&text, " (%s)", array->reason.data);
	progress_update(array->plan->progress, &(struct progress_state){text.data});
	buf_release(&text);
}

/* Each look costs the controller that a whole cluster shares, so a long job gets fewer. */
static void pause_until_next_look(const struct array *array, double since, double until)
{
	struct pollfd signals = {interrupt_fd(), POLLIN, 0};
	double now = clock_now();
	double wake = now + MIN(MAX((now - since) / 20, SHORTEST_PAUSE), LONGEST_PAUSE);

	wake = until > 0 ? MIN(wake, until) : wake;
	while (!interrupt_signal() && (now = clock_now()) < wake) {
		show_progress(array);
		poll(&signals, 1, (int)(MIN(wake - now, 1) * 1000) + 1);
	}
}

static void follow(struct array *array)
{
	double cancel_at = array->plan->cancel_at;
	struct error err;

	while (any_open(array) && !array->stopped) {
		pause_until_next_look(array, array->began, cancel_at);
		if (interrupt_signal()) {
			array->stopped = "when the run was interrupted";
		} else if (cancel_at > 0 && clock_now() >= cancel_at) {
			array->stopped = "at the deadline";
		} else if (look_at_queue(array, cancel_at, &err) == 0) {
			if (!array->stopped)
				resubmit_lost(array);
		} else if (clock_now() > array->answered_at + OUTAGE_SECONDS) {
			strvec_pushf(&array->end->doubts, "squeue kept failing: %s", err.message);
			array->stopped = "when Slurm stopped answering";
		}
	}
}

/* No command runs while a signal is pending. Taking it lets the next one cut the waiting short. */
static bool take_signal(struct array *array)
{
	int number = interrupt_signal();

	if (!number)
		return false;
	array->end->signal = array->end->signal ? array->end->signal : number;
	interrupt_reset();
	interrupt_watch();
	return true;
}

static int cancel(struct array *array, struct error *err)
{
	int rc;

	take_signal(array);
	do
		rc = slurm_cancel(&array->slurm, call_seconds(array->plan->leave_at), err);
	while (rc && take_signal(array));
	return rc;
}

/* Cancelled tasks stop their tests and close their journals, which is worth waiting for. */
static void wind_down(struct array *array)
{
	double since = clock_now(), until = since + WIND_DOWN_SECONDS;
	struct error err;

	until = array->plan->leave_at > 0 ? MIN(until, array->plan->leave_at) : until;
	array->end->tasks_remain = true;
	progress_say(array->plan->progress, "Cancelling the shards that are left.");
	if (cancel(array, &err)) {
		strvec_push(&array->end->doubts, err.message);
		return;
	}
	while (array->end->tasks_remain && clock_now() < until && !take_signal(array)) {
		pause_until_next_look(array, since, until);
		if (look_at_queue(array, until, &err) == 0)
			array->end->tasks_remain =
				count_in(array, SLURM_GONE) < array->plan->shards;
	}
}

static void account(struct array *array)
{
	int shards = array->plan->shards;

	for (int shard = 1; shard <= shards; shard++) {
		struct task *task = &array->tasks[shard - 1];
		struct results results = {0};

		if (task->loss)
			strvec_pushf(&array->end->doubts, "shard %d/%d %s", shard, shards,
				     task->loss);
		else if (!task->finished)
			strvec_pushf(&array->end->doubts, "shard %d/%d was cancelled %s", shard,
				     shards, array->stopped);
		if (task->finished || load_shard(array, shard, &results))
			strvec_push_owned(&array->end->folders,
					  stage_shard_path(array->plan->stage, shard));
		results_release(&results);
		free(task->loss);
	}
}

static int submit_all(struct array *array, struct error *err)
{
	struct intvec all = {0};
	int rc;

	for (int shard = 1; shard <= array->plan->shards; shard++)
		VEC_PUSH(&all, shard);
	rc = submit(array, &all, err);
	VEC_RELEASE(&all);
	if (rc && interrupt_signal()) {
		array->stopped = "when the run was interrupted";
		return 0;
	}
	/* An answer that was lost may have been a yes. */
	if (rc && err->kind == ERR_SYSTEM)
		slurm_cancel(&array->slurm, SHORTEST_CALL_SECONDS, NULL);
	return rc;
}

int array_run(const struct array_plan *plan, struct array_end *end, struct error *err)
{
	struct array array = {plan, end, .began = clock_now(), .answered_at = clock_now()};
	int rc;

	*end = (struct array_end){0};
	array.tasks = xcalloc((size_t)plan->shards, sizeof(*array.tasks));
	array.states = xcalloc((size_t)plan->shards, sizeof(*array.states));
	interrupt_watch();
	rc = slurm_open(&array.slurm, &plan->request, err) ? -1 : submit_all(&array, err);
	if (rc == 0) {
		follow(&array);
		if (any_open(&array) || count_in(&array, SLURM_GONE) < plan->shards)
			wind_down(&array);
		take_signal(&array);
		account(&array);
	}
	slurm_close(&array.slurm);
	buf_release(&array.reason);
	free(array.tasks);
	free(array.states);
	return rc;
}

void array_end_release(struct array_end *end)
{
	strvec_release(&end->folders);
	strvec_release(&end->doubts);
	string_replace(&end->refusal, NULL);
}
