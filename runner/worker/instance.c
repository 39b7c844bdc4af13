#include "worker/instance.h"

#include "base/files.h"
#include "diagnose/trace_read.h"
#include "exec/protocol.h"
#include "worker/variable_reads.h"

void launch_release(struct launch *launch)
{
	VEC_RELEASE(&launch->gpus);
	VEC_RELEASE(&launch->tests);
	strvec_release(&launch->env);
}

static const struct framework *framework_of(const struct instance *instance)
{
	return instance->target->spec->framework;
}

static struct host *host_of(const struct instance *instance)
{
	return instance->target->host;
}

static void on_event(struct sink *sink, const struct event *event)
{
	struct instance *instance = (struct instance *)sink;

	if (instance->listener.event)
		instance->listener.event(instance->listener.context, event);
}

static void on_readable(void *context, int fd)
{
	struct instance *instance = context;

	framework_of(instance)->readable(instance->decoder, fd);
}

static void on_watch(struct sink *sink, int fd, bool wanted)
{
	struct instance *instance = (struct instance *)sink;

	loop_unwatch(&host_of(instance)->loop, fd);
	if (wanted)
		loop_watch(&host_of(instance)->loop, (struct watcher){fd, on_readable, instance});
}

static void on_output(void *context, struct span bytes)
{
	struct instance *instance = context;

	if (!instance->decoding || !framework_of(instance)->sorts_output)
		instance->listener.output(instance->listener.context, bytes);
	if (instance->decoding && framework_of(instance)->output)
		framework_of(instance)->output(instance->decoder, bytes);
}

static struct intvec ids_at(const json_t *json, const char *key)
{
	const json_t *list = json_object_get(json, key);
	struct intvec ids = {0};

	for (size_t i = 0; i < json_array_size(list); i++)
		VEC_PUSH(&ids, (int)json_integer_value(json_array_get(list, i)));
	return ids;
}

static void note_exit_signs(struct exit_signs *signs, const char *type, const json_t *json, int pid)
{
	if (string_equals(type, "hello"))
		VEC_PUSH(&signs->testers, pid);
	else if (string_equals(type, "exiting"))
		VEC_PUSH(&signs->leaving, pid);
	else if (string_equals(type, "exit_counts"))
		signs->counts = true;
	else if (string_equals(type, "threads"))
		VEC_PUSH(&signs->answers,
			 (struct exit_answer){pid, ids_at(json, "awaited"), ids_at(json, "endless"),
					      xstrdup(json_text_at(json, "stacks"))});
}

static void on_json(struct instance *instance, const struct message *message)
{
	json_t *json = json_loadb(message->bytes.data, message->bytes.len, JSON_ALLOW_NUL, NULL);
	const char *type = json_text_at(json, "event");
	struct event event;

	note_exit_signs(&instance->exit, type, json, message->pid);
	if (protocol_read_event(json, &event)) {
		if (event.type == EVENT_HELLO && framework_of(instance)->fed)
			VEC_PUSH(&instance->agents, message->pid);
		on_event(&instance->sink, &event);
	} else if (type && framework_of(instance)->fed) {
		instance->listener.fed(instance->listener.context, type, json);
	}
	json_decref(json);
}

static void on_message(void *context, const struct message *message)
{
	struct instance *instance = context;

	if (span_starts(message->bytes, "{"))
		on_json(instance, message);
	else if (instance->decoding && framework_of(instance)->message)
		framework_of(instance)->message(instance->decoder, message);
}

struct instance *instance_new(struct target *target, struct instance_listener listener)
{
	struct instance *instance = xcalloc(1, sizeof(*instance));

	*instance = (struct instance){
		.sink = {on_event, on_watch}, .listener = listener, .target = target};
	return instance;
}

static int make_process(struct instance *instance, struct error *err)
{
	return host_new_process(host_of(instance), &instance->process,
				instance->target->tests.launched,
				(struct channel_listener){on_output, on_message, instance}, err);
}

static void set_or_unset(struct strvec *env, const char *name, const char *value)
{
	if (value && *value)
		env_set(env, name, value);
	else
		env_unset(env, name);
}

static void tell_agent(const struct instance *instance, unsigned switches, struct strvec *env)
{
	const struct target *target = instance->target;
	struct buf classes = {0};

	for (int bit = 0; switch_class_names[bit]; bit++)
		if (switches & 1U << bit)
			buf_printf(&classes, "%s%s", classes.len ? "," : "",
				   switch_class_names[bit]);
	env_set(env, "CULPRIT_CHANNEL", instance->process->channel_path);
	env_set(env, "CULPRIT_STAMP", instance->process->deframer.stamp);
	env_set(env, "CULPRIT_CRASH_DIR", instance->tool_dir);
	set_or_unset(env, "CULPRIT_CONTROL",
		     framework_of(instance)->fed ? instance->process->control_path : NULL);
	set_or_unset(env, "CULPRIT_RANKED", target->launcher.words.len ? "1" : NULL);
	set_or_unset(env, "CULPRIT_ON_TRUNK", target->worktree ? "1" : NULL);
	set_or_unset(env, "CULPRIT_SWITCHES", classes.data);
	buf_release(&classes);
}

static void apply_tool(struct host *host, enum tool tool, const char *dir, struct command *command)
{
	/* Looking for the tools takes time, so a plain run does not. */
	if (tool != TOOL_NONE || env_get(&command->env, "CULPRIT_SHIFT"))
		toolbox_apply(host_tools(host), tool, host->scratch.agents, dir, command);
}

int method_apply(struct host *host, struct method method, const char *dir, struct command *command,
		 struct error *err)
{
	if (stacks_apply(host->options.stacks, method.switches, dir, &command->env, err))
		return -1;
	apply_tool(host, method.tool, dir, command);
	return 0;
}

static char *trace_path(const struct instance *instance)
{
	return path_join(instance->process->dir, "trace");
}

static void apply_own_tool(const struct instance *instance, enum tool tool, struct command *command)
{
	char *trace = tool == TOOL_TRACE ? trace_path(instance) : NULL;

	apply_tool(host_of(instance), tool, instance->tool_dir, command);
	if (trace && dir_create(trace, NULL) == 0)
		env_set(&command->env, "CULPRIT_TRACE", trace);
	free(trace);
}

bool instance_keep_trace(const struct instance *instance, const char *path)
{
	char *trace = trace_path(instance);
	bool kept = trace_exists(trace) && rename(trace, path) == 0;

	free(trace);
	return kept;
}

static int build_command(struct instance *instance, const struct launch *launch,
			 struct command *command, struct error *err)
{
	struct host *host = host_of(instance);
	struct target *target = instance->target;

	command_copy(command, &target->command);
	env_apply(&command->env, &launch->env);
	if (launch->gpus.len)
		devices_select(monitor_devices(host->monitor), &launch->gpus, &command->env);
	tell_agent(instance, launch->method.switches, &command->env);
	env_unset(&command->env, "CULPRIT_DRAW");
	if (launch->draw) {
		char *draw = xasprintf("%d", launch->draw);

		env_set(&command->env, "CULPRIT_DRAW", draw);
		free(draw);
	}
	set_or_unset(&command->env, "CULPRIT_PRELOAD", launch->preloads ? "1" : NULL);
	variables_watch(target, launch->method.switches, instance->tool_dir, &command->env);
	if (dir_create(instance->tool_dir, err) ||
	    (launch->method.switches && stacks_apply(host->options.stacks, launch->method.switches,
						     instance->tool_dir, &command->env, err)) ||
	    framework_of(instance)->start(&instance->decoder, target->tests.plugin,
					  &instance->batch, command, &instance->sink, err))
		return -1;
	instance->decoding = true;
	if (command->argv.len) {
		launcher_prepend(&target->launcher, command);
		apply_own_tool(instance, launch->method.tool, command);
	}
	if (launch->takeover)
		takeover_prepare(launch->takeover, command);
	return 0;
}

int instance_start(struct instance *instance, const struct launch *launch, struct span script,
		   struct error *err)
{
	struct command command = {0};
	struct keeper_job job;
	int rc;

	if (make_process(instance, err))
		return -1;
	VEC_EACH (test, &launch->tests)
		VEC_PUSH(&instance->tests, *test);
	VEC_EACH (test, &launch->tests)
		instance->process->lingers |=
			launch->first_pass &&
			instance->target->tests.listing.tests.items[*test].leaves_daemons;
	instance->tool_dir = path_join(instance->process->dir, "tools");
	instance->batch = (struct batch){.tests = instance->tests.items,
					 .count = instance->tests.len,
					 .first_pass = launch->first_pass,
					 .launched = instance->target->tests.launched,
					 .scratch = instance->process->dir,
					 .excused = launch->excused};
	rc = build_command(instance, launch, &command, err);
	if (rc == 0 && instance->batch.launched)
		rc = file_write(instance->process->control_path, script, err);
	else if (rc == 0 && script.len)
		process_send(instance->process, script);
	job = target_job(instance->target, &command, instance->process);
	job.watch = launch->watch ? launch->watch : job.watch;
	if (rc == 0 && command.argv.len)
		rc = process_start(instance->process, job, err);
	else if (rc == 0)
		process_abandon(instance->process, 0);
	command_release(&command);
	return rc;
}

int instance_fork(struct instance *instance, struct instance *server, int id,
		  const struct strvec *env, enum tool tool, struct error *err)
{
	const struct strvec *usual = &instance->target->command.env;
	struct command under_tool = {0};
	struct strvec changes = {0};
	struct buf line = {0};

	if (make_process(instance, err))
		return -1;
	instance->tool_dir = xstrdup(server->tool_dir);
	process_expect_fork(instance->process, server->process, id);
	strvec_push_array(&changes, env->items);
	if (tool) {
		strvec_push_array(&under_tool.env, usual->items);
		apply_own_tool(instance, tool, &under_tool);
		env_difference(usual, &under_tool.env, &changes);
	}
	protocol_fork(&line, instance->process, &changes);
	command_release(&under_tool);
	strvec_release(&changes);
	process_send(server->process, buf_span(&line));
	buf_release(&line);
	return 0;
}

int instance_crash_status(const struct instance *instance)
{
	int wait_status = instance->process->wait_status;

	if (!instance->decoding || !framework_of(instance)->crash_status)
		return wait_status;
	return framework_of(instance)->crash_status(instance->decoder, wait_status);
}

void instance_finish(struct instance *instance, bool stopped)
{
	if (!instance->decoding)
		return;
	instance->decoding = false;
	if (framework_of(instance)->finish)
		framework_of(instance)->finish(instance->decoder, instance->process->wait_status,
					       stopped);
}

void instance_free(struct instance *instance)
{
	if (!instance)
		return;
	instance->listener.event = NULL;
	instance_finish(instance, true);
	if (instance->process && instance->process->lingers && instance->process->ended)
		VEC_PUSH(&host_of(instance)->lingering,
			 (struct daemons){instance->target->spec, instance->process});
	else
		process_free(instance->process);
	VEC_RELEASE(&instance->tests);
	VEC_RELEASE(&instance->agents);
	exit_signs_release(&instance->exit);
	free(instance->tool_dir);
	free(instance);
}
