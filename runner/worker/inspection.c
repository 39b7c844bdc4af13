#include "worker/inspection.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/proctree.h"
#include "diagnose/inspect.h"

#include <time.h>

/* docs/contributing/agents.md says how the agents answer these. */
#define DUMP_SIGNAL (SIGRTMIN + 4)
#define RECORD_SIGNAL (SIGRTMIN + 5)
/* Time for an answer. */
#define ASKING_SECONDS 2.0
#define DUMPING_SECONDS 0.25
#define RECORDING_SECONDS 0.4
#define DEBUGGING_AT_EXIT_SECONDS 5.0
#define LONGEST_READING_SECONDS 30.0

static struct host *host_of(const struct inspection *inspection)
{
	return inspection->instance->target->host;
}

static void enter(struct inspection *inspection, enum inspection_step step, double seconds)
{
	inspection->step = step;
	inspection->until = clock_now() + seconds;
}

static struct fault_scene scene_of(const struct inspection *inspection)
{
	const struct instance *instance = inspection->instance;
	const struct process *process = instance->process;

	/* Forks share a folder with their siblings; any other process has its own. */
	return (struct fault_scene){instance->tool_dir,
				    process->fork_id ? process->pid : 0,
				    instance_crash_status(instance),
				    host_of(inspection)->scratch.path,
				    instance->target->spec->framework->fed,
				    inspection->stopped_at};
}

static int print_hang(void *context)
{
	const struct inspection *inspection = context;

	return !inspect_hang(host_tools(host_of(inspection)), inspection->instance->process->pid);
}

static int print_traces(void *context)
{
	struct fault_scene scene = scene_of(context);

	inspect_fault(host_tools(host_of(context)), &scene);
	return 0;
}

static void start_inspector(struct inspection *inspection, int (*print)(void *))
{
	const struct instance_listener *own = &inspection->instance->listener;
	struct channel_listener listener = {own->output, NULL, own->context};
	struct keeper_job job = {.function = print, .argument = inspection};

	if (host_new_process(host_of(inspection), &inspection->inspector, true, listener, NULL) ==
		    0 &&
	    process_start(inspection->inspector, job, NULL) != 0)
		process_abandon(inspection->inspector, KILLED_WAIT_STATUS);
}

static bool inspector_goes_on(struct inspection *inspection)
{
	if (!inspection->inspector)
		return false;
	if (clock_now() >= inspection->until)
		process_stop(inspection->inspector, 0);
	process_tick(inspection->inspector);
	return !inspection->inspector->ended;
}

void inspection_begin(struct inspection *inspection, struct instance *instance,
		      double debugger_seconds, bool may_interrupt)
{
	bool asked = false;

	*inspection = (struct inspection){instance, .debugger_seconds = debugger_seconds,
					  .may_interrupt = may_interrupt, .stopped_at = time(NULL)};
	if (!instance->process->ended)
		VEC_EACH (pid, &instance->agents)
			asked |= process_ask(*pid, DUMP_SIGNAL);
	enter(inspection, INSPECTION_DUMPING, asked ? DUMPING_SECONDS : 0);
}

void inspection_begin_at_exit(struct inspection *inspection, struct instance *instance)
{
	bool asked = false;

	*inspection = (struct inspection){instance, .debugger_seconds = DEBUGGING_AT_EXIT_SECONDS};
	if (!instance->exit.answers.len)
		VEC_EACH (pid, &instance->agents)
			asked |= process_ask(*pid, EXIT_QUESTION_SIGNAL);
	enter(inspection, INSPECTION_ASKING, asked ? ASKING_SECONDS : 0);
}

/* A fork of the tests' process has inherited its handler. */
static bool dump_a_child(const struct instance *instance)
{
	struct intvec pids = {0};
	bool asked = false;

	VEC_EACH (answer, &instance->exit.answers)
		proctree_descendants(answer->process, &pids);
	VEC_EACH (pid, &pids)
		asked = asked || process_ask(*pid, DUMP_SIGNAL);
	VEC_RELEASE(&pids);
	return asked;
}

/* Stacks of all threads would not say which of them is in the way, so they are the last resort. */
static void take_answers(struct inspection *inspection)
{
	struct instance *instance = inspection->instance;

	VEC_EACH (answer, &instance->exit.answers) {
		if (!answer->stacks)
			continue;
		instance->listener.output(instance->listener.context, span_of(answer->stacks));
		inspection->step = INSPECTION_OVER;
	}
	if (inspection->step == INSPECTION_OVER)
		return;
	if (dump_a_child(instance))
		enter(inspection, INSPECTION_RECORDING, RECORDING_SECONDS);
	else
		inspection_begin(inspection, instance, inspection->debugger_seconds, false);
	/* An interpreter that could answer is waiting in Python, and its native stack says nothing.
	 */
	if (instance->exit.answers.len) {
		inspection->debugger_seconds = 0;
		inspection->stopped_at = 0;
	}
}

static bool is_python(pid_t pid)
{
	char *link = xasprintf("/proc/%d/exe", pid), *program = path_absolute(link);
	bool found = string_starts(path_name(program), "python");

	free(link);
	free(program);
	return found;
}

static void ask_for_records(struct inspection *inspection)
{
	const struct instance *instance = inspection->instance;
	bool interrupts = inspection->may_interrupt && !instance->agents.len, asked = false;
	struct intvec pids = {0};

	if (!instance->process->ended && instance->process->pid) {
		VEC_PUSH(&pids, instance->process->pid);
		proctree_descendants(instance->process->pid, &pids);
	}
	VEC_EACH (pid, &pids)
		if (interrupts && is_python(*pid))
			asked |= process_ask(*pid, SIGINT);
		else if (inspection->stopped_at)
			asked |= process_ask(*pid, RECORD_SIGNAL);
	VEC_RELEASE(&pids);
	enter(inspection, INSPECTION_RECORDING, asked ? RECORDING_SECONDS : 0);
}

bool inspection_read_traces(struct inspection *inspection, struct instance *instance)
{
	struct fault_scene scene;

	inspection->instance = instance;
	scene = scene_of(inspection);
	if (!fault_left_traces(&scene))
		return false;
	enter(inspection, INSPECTION_READING, LONGEST_READING_SECONDS);
	start_inspector(inspection, print_traces);
	return true;
}

bool inspection_is_over(struct inspection *inspection)
{
	if (inspection->step == INSPECTION_ASKING &&
	    (clock_now() >= inspection->until ||
	     inspection->instance->exit.answers.len >= inspection->instance->agents.len))
		take_answers(inspection);
	/* The debugger comes second: it stops the process, and the lines of the two would mix. */
	if (inspection->step == INSPECTION_DUMPING && clock_now() >= inspection->until) {
		enter(inspection, INSPECTION_DEBUGGING, inspection->debugger_seconds);
		if (inspection->debugger_seconds > 0 && !inspection->instance->process->ended)
			start_inspector(inspection, print_hang);
	}
	if (inspection->step == INSPECTION_DEBUGGING && !inspector_goes_on(inspection)) {
		if (inspection->inspector && inspection->inspector->wait_status == 0)
			inspection->stopped_at = 0;
		inspection_release(inspection);
		ask_for_records(inspection);
	}
	if ((inspection->step == INSPECTION_RECORDING && clock_now() >= inspection->until) ||
	    (inspection->step == INSPECTION_READING && !inspector_goes_on(inspection)))
		inspection_release(inspection);
	return inspection->step == INSPECTION_OVER;
}

void inspection_cut_short(struct inspection *inspection)
{
	inspection->until = inspection->debugger_seconds = 0;
}

void inspection_release(struct inspection *inspection)
{
	process_free(inspection->inspector);
	inspection->inspector = NULL;
	inspection->step = INSPECTION_OVER;
}
