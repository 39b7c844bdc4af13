#include "worker/steps.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/proctree.h"
#include "base/text.h"
#include "diagnose/traces.h"
#include "tree/hunks.h"
#include "worker/entry_news.h"

#include <sys/resource.h>

static void build(void *argument, struct errand_answer *answer)
{
	struct step_run *step = argument;
	struct patch patch = {&step->host->diff, &step->order.hunks, step->host->patched_slot};
	struct error err;

	if (step->order.aside)
		setpriority(PRIO_PROCESS, 0, PRIO_MAX);
	if (step->order.conditions.tree == TREE_TRUNK
		    ? worktree_prepare(&step->request, &answer->name, &err)
		    : worktree_prepare_patched(&step->request, patch, &answer->name, &err))
		answer->problem = xstrdup(err.message);
}

static void read_diff(void *argument, struct errand_answer *answer)
{
	const struct step_run *step = argument;
	struct diff diff = {0};
	struct buf text = {0};
	struct error err;

	if (hunks_read(step->host->options.revision, step->trunk, step->host->patched_slot,
		       step->host->file_time, &diff, &err))
		answer->problem = xstrdup(err.message);
	shape_write(&diff_shape, &diff, &text);
	shape_release(&diff_shape, &diff);
	answer->text = buf_detach(&text);
}

static void compare_traces(void *argument, struct errand_answer *answer)
{
	static const enum reference of_tree[] = {REFERENCE_PASSING_RUN, REFERENCE_TRUNK};
	const struct step_run *step = argument;
	const struct target *there = step->target;
	const int *processes = step->order.traces.items;
	struct host *host = step->host;
	struct traced_runs runs = {
		host_trace_path(host, processes[0]),
		{host_trace_path(host, processes[1]), host_trace_path(host, processes[2])},
		there->tree > TREE_TRUNK ? REFERENCE_REVERTED : of_tree[there->tree],
		step->order.guilty,
		(there->worktree ? there->in_change : there)->setup.root,
		there->setup.root,
		host->options.stacks,
		host_tools(host),
		host->scratch.path};
	struct trace_result result;
	struct buf text = {0};

	traces_find_divergence(&runs, &result);
	shape_write(&trace_result_shape, &result, &text);
	shape_release(&trace_result_shape, &result);
	answer->text = buf_detach(&text);
	for (int at = 0; at < 3; at++) {
		char *dir = at ? runs.passing[at - 1] : runs.failing;

		tree_remove(dir);
		free(dir);
	}
}

static bool take_shaped(const struct errand_answer *answer, const struct shape *shape, void *object)
{
	json_t *json = answer->problem ? NULL : json_loads(answer->text, 0, NULL);
	bool read = json && shape_read(shape, object, json);

	json_decref(json);
	return read;
}

static void precompile(void *argument, struct errand_answer *answer)
{
	const struct suite_spec *spec = ((struct step_run *)argument)->order.suite;
	struct command command = {.env = spec->command.env, .cwd = spec->command.cwd};
	struct command_result result;
	struct buf note = {0};
	double began = clock_now();

	strvec_push_each(&command.argv, "sh", "-c", spec->config->precompile);
	if (command_run(&command, &(struct command_options){0}, NULL, &result, NULL) == 0) {
		buf_printf(&note, "%s: precompiling took ", spec->config->name);
		text_duration(&note, clock_now() - began);
		if (!command_succeeded(&result)) {
			buf_puts(&note, ", and ended with ");
			wait_status_describe(&note, result.wait_status);
			buf_puts(&note, ", which is not a test failure");
		}
		answer->text = buf_detach(&note);
	}
	strvec_release(&command.argv);
}

static void conclude(void *argument, struct errand_answer *answer)
{
	const struct step_run *step = argument;
	struct conclusion conclusion = {0};
	struct buf output = {0};
	struct error err;

	/* Whoever sent the signal will not wait long: files are written, but no program is run. */
	if (step->interrupted)
		raise(SIGTERM);
	if (step->order.suite->framework->conclude(step->target->tests.plugin, step->order.results,
						   &conclusion, &err))
		answer->problem = xstrdup(err.message);
	text_clean(&output, buf_span(&conclusion.output));
	buf_release(&conclusion.output);
	answer->text = buf_detach(&output);
	answer->name = xstrdup(conclusion.failed_check);
}

struct step_run *step_start(struct host *host, struct target *target, const struct worktree *trunk,
			    struct order order)
{
	static void (*const works[])(void *, struct errand_answer *) = {
		[ORDER_BUILD] = build,
		[ORDER_READ_DIFF] = read_diff,
		[ORDER_COMPARE_TRACES] = compare_traces,
		[ORDER_PRECOMPILE] = precompile,
		[ORDER_CONCLUDE] = conclude,
	};
	struct step_run *step = xcalloc(1, sizeof(*step));

	*step = (struct step_run){order, host, target, .trunk = trunk,
				  .interrupted = interrupt_signal()};
	if (order.type == ORDER_READ_DIFF)
		host->patched_slot = scratch_new_path(&host->scratch);
	if (order.type == ORDER_BUILD) {
		step->request = host->options.tree;
		step->request.tests_began = host->tests_began;
		step->request.failing = &step->order.failing;
		step->request.scratch = host->scratch.path;
		step->request.folder = step->folder = scratch_new_path(&host->scratch);
	}
	step->errand = errand_start(host, works[order.type], step);
	order_release(&step->order);
	return step;
}

static void post_conclusion(struct step_run *step, struct errand_answer *answer)
{
	if (answer->name) {
		host_post(step->host, entry_of_step(step->target, SCOPE_PROCESS, answer->name,
						    answer->problem, span_of(answer->text)));
		string_replace(&answer->problem, NULL);
	}
	if (answer->text)
		host_post(step->host,
			  (struct news){NEWS_OUTPUT,
					.text = span_dup(span_trim(span_of(answer->text)))});
}

void step_tick(struct step_run *step)
{
	struct errand_answer *answer = &step->errand->answer;
	const struct diff *diff = NULL;
	struct trace_result traced = {0};
	struct error err;

	if (step->done)
		return;
	if (interrupt_signal() && !step->interrupted)
		step_cancel(step);
	if (!errand_tick(step->errand))
		return;
	step->done = true;
	if (step->order.type == ORDER_BUILD && !answer->problem &&
	    worktree_open(&step->worktree, &step->request, answer->name, &err))
		answer->problem = xstrdup(err.message);
	if (step->order.type == ORDER_CONCLUDE)
		post_conclusion(step, answer);
	else if (step->order.type == ORDER_READ_DIFF)
		diff = take_shaped(answer, &diff_shape, &step->host->diff) ? &step->host->diff
									   : NULL;
	else if (step->order.type == ORDER_COMPARE_TRACES)
		take_shaped(answer, &trace_result_shape, &traced);
	else if (answer->text)
		host_post_note(step->host, NOTE_INFO, xstrdup(answer->text));
	host_post(step->host, (struct news){NEWS_ORDER_DONE, step->order.id,
					    .tree = step->order.conditions.tree, .diff = diff,
					    .traced = traced, .problem = xstrdup(answer->problem)});
}

void step_cancel(struct step_run *step)
{
	if (!step->errand->answered)
		process_stop(step->errand->process, host_grace(step->host));
}

void step_free(struct step_run *step)
{
	worktree_close(step->worktree);
	errand_free(step->errand);
	free(step->folder);
	free(step);
}
