/*
 * Drives the monitor and the inspecting tools on their own, for tests and for recording fixtures.
 *
 *   device_tool devices                   the GPUs after a health check, as JSON
 *   device_tool beside WHEN COMMAND...    runs COMMAND beside the monitor; WHEN is "checked" to
 * have the GPUs checked after it, "early" during it, or "plain" device_tool under TOOL DIR
 * COMMAND... runs COMMAND under a tool, then reads what it left in DIR device_tool hang SECONDS
 * COMMAND...   inspects COMMAND after that long
 *
 * The probe is taken from $AGENTS. With $NO_DEBUGGER set, the debuggers count as missing.
 */
#include "base/clock.h"
#include "base/keeper.h"
#include "base/proctree.h"
#include "device/vendor.h"
#include "diagnose/inspect.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

static struct strvec env;
static struct toolbox tools;
static struct command command;
static struct error err;

static void print_devices(const struct monitor *monitor)
{
	struct buf json = {0};

	shape_write(&devices_shape, monitor_devices(monitor), &json);
	puts(json.data);
	buf_release(&json);
}

static int start(struct keeper *keeper, char **words)
{
	strvec_push_array(&command.argv, words);
	return keeper_start(keeper, &(struct keeper_job){&command, .output = STDOUT_FILENO}, &err);
}

static void check_all(struct monitor *monitor)
{
	monitor_wait(monitor, false);
	for (size_t i = 0; i < monitor_devices(monitor)->gpus.len; i++)
		monitor_check(monitor, i);
}

static int run_beside(struct monitor *monitor, const char *when, char **words)
{
	struct exit_report report = {0};
	double started = clock_now(), ended;
	struct keeper keeper;

	if (start(&keeper, words) != 0)
		return -1;
	if (string_equals(when, "early"))
		check_all(monitor);
	while (report.pid != keeper.child) {
		struct pollfd sources[] = {{keeper.reports, POLLIN, 0},
					   {monitor_fd(monitor), POLLIN, 0}};

		poll(sources, COUNT_OF(sources), 100);
		monitor_update(monitor);
		if (sources[0].revents && !keeper_read_report(&keeper, &report))
			break;
	}
	ended = clock_now();
	if (string_equals(when, "checked")) {
		check_all(monitor);
		monitor_wait(monitor, true);
	}
	printf("{\"seconds\":%.3f,\"check_seconds\":%.3f,\"peak_mib\":%d}\n", ended - started,
	       clock_now() - ended, monitor_take_peak_mib(monitor, keeper.child));
	keeper_end(&keeper);
	return 0;
}

static int monitor_command(char **words)
{
	double started = clock_now();
	struct monitor *monitor;
	int rc = 0;

	if (monitor_start(&monitor, &env, &err) != 0)
		return -1;
	if (*words) {
		rc = run_beside(monitor, words[0], words + 1);
	} else {
		monitor_wait(monitor, false);
		fprintf(stderr, "known after %.3f s\n", clock_now() - started);
		monitor_wait(monitor, true);
		fprintf(stderr, "checked after %.3f s\n", clock_now() - started);
	}
	print_devices(monitor);
	monitor_free(monitor);
	return rc;
}

static int run_under(const char *tool_name, const char *dir, char **words)
{
	enum tool tool = (enum tool)MAX(string_index(tool_names, tool_name), 0);
	struct command_result result;
	struct buf output = {0};
	int rc;

	if (toolbox_lacks(&tools, tool))
		return error_set(&err, ERR_USAGE, "%s", toolbox_lacks(&tools, tool));
	strvec_push_array(&command.argv, words);
	toolbox_apply(&tools, tool, getenv("AGENTS"), dir, &command);
	rc = command_run(&command, &(struct command_options){0}, &output, &result, &err);
	fputs(buf_string(&output), stdout);
	if (fault_left_traces(&(struct fault_scene){.dir = dir}))
		inspect_fault(&tools, &(struct fault_scene){.dir = dir, .memos = dir});
	buf_truncate(&output, 0);
	wait_status_describe(&output, result.wait_status);
	fprintf(stderr, "%s\n", output.data);
	buf_release(&output);
	return rc;
}

static int run_hanging(const char *seconds, char **words)
{
	struct keeper keeper;

	if (start(&keeper, words) != 0)
		return -1;
	clock_sleep(strtod(seconds, NULL));
	inspect_hang(&tools, keeper.child);
	keeper_end(&keeper);
	return 0;
}

int main(int argc, char **argv)
{
	int rc;

	env_inherit(&env);
	toolbox_find(&tools, &env);
	if (getenv("NO_DEBUGGER")) {
		string_replace(&tools.cuda_gdb, NULL);
		string_replace(&tools.debugger, NULL);
	}
	if ((argc == 2 && string_equals(argv[1], "devices")) ||
	    (argc > 3 && string_equals(argv[1], "beside")))
		rc = monitor_command(argv + 2);
	else if (argc > 4 && string_equals(argv[1], "under"))
		rc = run_under(argv[2], argv[3], argv + 4);
	else if (argc > 3 && string_equals(argv[1], "hang"))
		rc = run_hanging(argv[2], argv + 3);
	else
		rc = error_set(&err, ERR_USAGE, "see the top of device_tool.c for its usage");
	if (rc != 0)
		fprintf(stderr, "%s\n", err.message);
	command_release(&command);
	toolbox_release(&tools);
	strvec_release(&env);
	return rc == 0 ? 0 : (int)err.kind;
}
