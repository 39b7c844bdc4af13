#include "worker/executor.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "exec/strays.h"
#include "worker/interruption.h"
#include "worker/lister.h"
#include "worker/steps.h"
#include "worker/worker.h"

#include <math.h>

#define SYNC_SECONDS 1.0
#define FAREWELL_SECONDS 3.0

struct executor {
	struct host host;
	size_t news_taken;
	VEC(struct target *) targets;
	VEC(struct worker *) workers;
	VEC(struct lister *) listers;
	VEC(struct step_run *) steps; /* a finished build stays, as it holds its tree */
	struct servers servers;
	struct started_suites started;
	int dismissal; /* the order to end the servers, while they do */
	double dismissal_deadline;
	struct intvec health; /* of each GPU, as the plan last heard it */
	bool devices_told;
	bool stirred; /* an order has come since the last tick */
	double synced_at;
};

int executor_new(struct executor **out, const struct host_options *options, struct error *err)
{
	struct executor *executor = xcalloc(1, sizeof(*executor));

	interrupt_watch();
	strays_adopt();
	if (host_init(&executor->host, options, err)) {
		executor_free(executor);
		return -1;
	}
	*out = executor;
	return 0;
}

void executor_free(struct executor *executor)
{
	if (!executor)
		return;
	VEC_EACH (worker, &executor->workers)
		worker_free(*worker);
	VEC_EACH (lister, &executor->listers)
		lister_free(*lister);
	servers_release(&executor->servers);
	VEC_EACH (target, &executor->targets)
		target_free(*target);
	VEC_EACH (step, &executor->steps)
		step_free(*step);
	host_release(&executor->host);
	started_suites_release(&executor->started);
	VEC_RELEASE(&executor->workers);
	VEC_RELEASE(&executor->listers);
	VEC_RELEASE(&executor->targets);
	VEC_RELEASE(&executor->steps);
	VEC_RELEASE(&executor->health);
	free(executor);
}

static struct target *find_target(const struct executor *executor, const struct suite_spec *suite,
				  int tree)
{
	VEC_EACH (target, &executor->targets)
		if ((*target)->spec == suite && (*target)->tree == tree)
			return *target;
	return NULL;
}

/* NULL for the change. */
static struct worktree *worktree_of(const struct executor *executor, int tree)
{
	VEC_EACH (step, &executor->steps)
		if ((*step)->order.type == ORDER_BUILD && (*step)->order.conditions.tree == tree)
			return (*step)->worktree;
	return NULL;
}

static void start_listing(struct executor *executor, const struct order *order)
{
	int tree = order->conditions.tree;
	struct target *target;
	struct error err;

	if (target_new(&target, &executor->host, order->suite, tree, worktree_of(executor, tree),
		       &err)) {
		lister_post_failure(&executor->host, order, &err);
		return;
	}
	target->in_change = find_target(executor, order->suite, TREE_CHANGE);
	VEC_PUSH(&executor->targets, target);
	VEC_PUSH(&executor->listers, lister_start(target, &executor->servers, order));
}

static struct worker *find_worker(const struct executor *executor, int order)
{
	VEC_EACH (worker, &executor->workers)
		if ((*worker)->tracker.order.id == order)
			return *worker;
	return NULL;
}

static void cancel(struct executor *executor, int order)
{
	if (find_worker(executor, order))
		worker_cancel(find_worker(executor, order));
	VEC_EACH (lister, &executor->listers)
		if (lister_order(*lister) == order)
			lister_cancel(*lister);
	VEC_EACH (step, &executor->steps)
		if ((*step)->order.id == order)
			step_cancel(*step);
	if (executor->dismissal == order)
		executor->dismissal_deadline = 0;
}

/* The next is about to take its folder. No test is running, and no other tree has servers left. */
static void drop_patched_tree(struct executor *executor)
{
	servers_release(&executor->servers);
	while (executor->targets.len && (*VEC_LAST(&executor->targets))->tree > TREE_TRUNK)
		target_free(executor->targets.items[--executor->targets.len]);
	if (executor->steps.len &&
	    (*VEC_LAST(&executor->steps))->order.conditions.tree > TREE_TRUNK)
		step_free(executor->steps.items[--executor->steps.len]);
}

void executor_start(struct executor *executor, struct order order)
{
	struct target *target = find_target(executor, order.suite, order.conditions.tree);

	executor->stirred |= order.type != ORDER_FEED;
	switch (order.type) {
	case ORDER_BUILD:
	case ORDER_READ_DIFF:
	case ORDER_COMPARE_TRACES:
	case ORDER_PRECOMPILE:
	case ORDER_CONCLUDE:
		if (order.type == ORDER_BUILD && order.conditions.tree > TREE_TRUNK)
			drop_patched_tree(executor);
		VEC_PUSH(&executor->steps, step_start(&executor->host, target,
						      worktree_of(executor, TREE_TRUNK), order));
		return;
	case ORDER_RUN:
		VEC_PUSH(&executor->workers,
			 worker_start(target, &executor->servers, &executor->started, order));
		return;
	case ORDER_LIST:
		start_listing(executor, &order);
		break;
	case ORDER_END_SERVERS:
		executor->dismissal = order.id;
		executor->dismissal_deadline = clock_now() + FAREWELL_SECONDS;
		servers_dismiss(&executor->servers, order.reports_entries, order.keeps_preloaders);
		break;
	case ORDER_FEED:
		if (find_worker(executor, order.id))
			worker_feed(find_worker(executor, order.id), &order.tests);
		break;
	case ORDER_ANSWER:
		if (find_worker(executor, order.id))
			worker_answer(find_worker(executor, order.id), &order,
				      target ? buf_span(&target->output) : span_of(""));
		if (target)
			buf_release(&target->output);
		break;
	case ORDER_CANCEL:
		cancel(executor, order.id);
		break;
	case ORDER_CHECK_GPUS:
		VEC_EACH (gpu, &order.gpus)
			monitor_check(executor->host.monitor, (size_t)*gpu);
		break;
	case ORDER_WARM_UP:
		(order.wants_spare ? servers_add : servers_provide)(
			&executor->servers, &(struct server *){NULL},
			&(struct launch){target, order.conditions.method, .may_preload = true},
			START_COLLECTED, NULL);
		break;
	case ORDER_END_DAEMONS:
		host_end_daemons(&executor->host, order.suite);
		break;
	}
	order_release(&order);
}

static void tick_devices(struct executor *executor)
{
	struct monitor *monitor = executor->host.monitor;
	const struct devices *devices = monitor_devices(monitor);
	struct intvec health = {0};

	monitor_update(monitor);
	/* After a signal this gives up on the driver, and does not wait. */
	if (!devices->known && interrupt_signal())
		monitor_wait(monitor, false);
	VEC_EACH (gpu, &devices->gpus)
		VEC_PUSH(&health, (int)gpu->health);
	if (devices->known &&
	    (!executor->devices_told || !intvec_equal(&health, &executor->health)))
		host_post(&executor->host, (struct news){NEWS_GPUS_CHECKED, .devices = devices});
	executor->devices_told = devices->known;
	VEC_RELEASE(&executor->health);
	executor->health = health;
}

static void tick_workers(struct executor *executor)
{
	size_t kept = 0;

	VEC_EACH (worker, &executor->workers) {
		worker_tick(*worker);
		if ((*worker)->state == WORKER_FINISHED)
			worker_free(*worker);
		else
			executor->workers.items[kept++] = *worker;
	}
	executor->workers.len = kept;
}

static void tick_listers(struct executor *executor)
{
	size_t kept = 0;

	VEC_EACH (lister, &executor->listers) {
		/* A listing that the same signal has killed is no failure of the suite's. */
		if (interrupt_signal())
			lister_cancel(*lister);
		if (lister_tick(*lister))
			executor->listers.items[kept++] = *lister;
		else
			lister_free(*lister);
	}
	executor->listers.len = kept;
}

static void tick_steps(struct executor *executor)
{
	size_t kept = 0;

	VEC_EACH (step, &executor->steps) {
		step_tick(*step);
		if ((*step)->done && (*step)->order.type != ORDER_BUILD)
			step_free(*step);
		else
			executor->steps.items[kept++] = *step;
	}
	executor->steps.len = kept;
}

static void tick_servers(struct executor *executor)
{
	bool awaited = false;

	servers_tick(&executor->servers);
	if (executor->dismissal && executor->dismissal_deadline > 0)
		VEC_EACH (server, &executor->servers)
			awaited |= farewell_goes_on(*server);
	if (!executor->dismissal || awaited ||
	    (servers_are_leaving(&executor->servers) && clock_now() < executor->dismissal_deadline))
		return;
	if (executor->host.stop_by > 0)
		VEC_EACH (server, &executor->servers)
			farewell_interrupt(*server);
	servers_end_dismissal(&executor->servers);
	host_post_done(&executor->host, executor->dismissal, TREE_CHANGE, NULL);
	executor->dismissal = 0;
}

void executor_wait(struct executor *executor, double until)
{
	struct host *host = &executor->host;
	int wakers[] = {interrupt_signal() ? -1 : interrupt_fd(), monitor_fd(host->monitor)};

	until += host->options.began;
	VEC_EACH (worker, &executor->workers)
		until = fmin(until, worker_next_deadline(*worker));
	if (host->news.len || executor->stirred)
		until = 0;
	executor->stirred = false;
	loop_wait(&host->loop, until - clock_now(), wakers, COUNT_OF(wakers));
	tick_devices(executor);
	tick_workers(executor);
	tick_listers(executor);
	tick_steps(executor);
	tick_servers(executor);
}

void executor_hurry(struct executor *executor, double seconds)
{
	struct host *host = &executor->host;

	if (host->stop_by > 0 && host->stop_by <= clock_now() + seconds)
		return;
	host->stop_by = clock_now() + seconds;
	host->kill_by = host->stop_by - MIN(seconds / 4, 1);
	host->debug_until = clock_now() + MIN(seconds * 0.4, LONGEST_LAST_LOOK_SECONDS);
}

void executor_tell_interruptions(struct executor *executor, struct run *run)
{
	interruptions_tell(&executor->host, run);
}

bool executor_take(struct executor *executor, struct news *news)
{
	struct mailbox *mailbox = &executor->host.news;

	if (executor->news_taken == mailbox->len) {
		executor->news_taken = mailbox->len = 0;
		return false;
	}
	*news = mailbox->items[executor->news_taken];
	mailbox->items[executor->news_taken++] = (struct news){0};
	return true;
}

int executor_flush(struct executor *executor, struct error *err)
{
	if (clock_now() > executor->synced_at + SYNC_SECONDS) {
		executor->synced_at = clock_now();
		VEC_EACH (worker, &executor->workers)
			capture_sync(&(*worker)->tracker.capture);
	}
	VEC_EACH (log, &executor->host.logs)
		if (log_flush(*log, err))
			return -1;
	return 0;
}

const struct toolbox *executor_tools(struct executor *executor)
{
	return host_tools(&executor->host);
}

char *executor_file_name(const struct executor *executor, const struct suite_spec *suite,
			 const char *file)
{
	return target_file_name(find_target(executor, suite, TREE_CHANGE), file);
}

int executor_plain_command(struct executor *executor, const struct suite_spec *suite,
			   const struct intvec *tests, struct method method, const char *cache_dir,
			   struct command *out, struct error *err)
{
	const struct target *target = find_target(executor, suite, TREE_CHANGE);

	command_copy(out, &target->command);
	if (suite->framework->plain_command && tests->len)
		suite->framework->plain_command(target->tests.plugin, &target->tests.listing, tests,
						out);
	launcher_prepend(&target->launcher, out);
	return method_apply(&executor->host, method, cache_dir, out, err);
}
