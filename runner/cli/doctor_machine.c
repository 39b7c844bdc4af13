#include "cli/doctor.h"

#include "base/files.h"
#include "device/monitor.h"
#include "diagnose/tools.h"
#include "exec/scratch.h"

static void describe_gpu(struct doctor *doctor, const struct gpu *gpu)
{
	const char *model = gpu->model ? gpu->model : "a GPU";

	if (gpu->health != GPU_BAD) {
		doctor_say(doctor, GRADE_OK, "%s (%s), %d of %d MiB free", model, gpu->id,
			   gpu->free_mib, gpu->total_mib);
		return;
	}
	doctor_say(doctor, GRADE_PROBLEM, "%s (%s): %s", model, gpu->id, gpu->problem);
	doctor_advise("have it reset or replaced; until then, leave it out of the visible devices");
}

static void describe_devices(struct doctor *doctor, const struct devices *devices)
{
	const struct platform *platform = &devices->platform;

	if (devices->problem) {
		doctor_say(doctor, GRADE_PROBLEM, "%s", devices->problem);
		doctor_advise("get nvidia-smi or rocm-smi to work here; after a driver update, "
			      "reboot");
	} else if (!devices->vendor) {
		doctor_say(doctor, GRADE_WARNING,
			   "no driver was found; tests run, but nothing is known about GPU faults");
		doctor_advise("install the driver, or start the container with GPUs (--gpus all)");
	} else if (!devices->gpus.len) {
		doctor_say(doctor, GRADE_WARNING, "there is a driver, but no GPU is visible");
		doctor_advise("check CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES, and the "
			      "container's devices");
	} else {
		doctor_say(doctor, GRADE_OK, "driver %s; history knows this machine as %s",
			   platform->driver ? platform->driver : "of unknown version",
			   platform->key);
	}
	VEC_EACH (gpu, &devices->gpus)
		describe_gpu(doctor, gpu);
}

void doctor_check_gpus(struct doctor *doctor)
{
	struct monitor *monitor;
	struct error err;

	doctor->topic = "GPU";
	if (monitor_start(&monitor, &doctor->context.env, &err)) {
		doctor_say(doctor, GRADE_PROBLEM, "%s", err.message);
		return;
	}
	monitor_wait(monitor, true);
	describe_devices(doctor, monitor_devices(monitor));
	monitor_free(monitor);
}

static void check_tool(struct doctor *doctor, const char *path, const char *name, const char *loss,
		       const char *advice)
{
	if (path) {
		doctor_say(doctor, GRADE_OK, "%s: %s", name, path);
		return;
	}
	doctor_say(doctor, GRADE_WARNING, "no %s, so %s", name, loss);
	doctor_advise(advice);
}

static void check_scratch(struct doctor *doctor)
{
	struct scratch scratch = {0};
	struct error err;

	if (scratch_create(&scratch, (struct pulse){0}, &err)) {
		doctor_say(doctor, GRADE_PROBLEM, "%s", err.message);
		doctor_advise("set TMPDIR to a folder that can be written and run from");
	}
	scratch_release(&scratch);
}

void doctor_check_tools(struct doctor *doctor)
{
	char *git = program_find("git", NULL, NULL);
	struct toolbox tools;

	doctor->topic = "tools";
	toolbox_find(&tools, &doctor->context.env);
	check_tool(doctor, tools.cuda_gdb, "cuda-gdb", "a GPU fault gets no line from a core dump",
		   "install the CUDA Toolkit's cuda-gdb package; put it on PATH or set CUDA_HOME");
	check_tool(doctor, tools.sanitizer, "compute-sanitizer", "no rerun can use memcheck",
		   "install the CUDA Toolkit's cuda-sanitizer package; put it on PATH or set "
		   "CUDA_HOME");
	check_tool(doctor, tools.cupti, "CUPTI",
		   "a fault gets no host stack, and --fill cannot work",
		   toolbox_lacks(&tools, TOOL_PROBE));
	check_tool(doctor, tools.debugger, "debugger", "a hang gets no native stack",
		   "install gdb");
	check_tool(doctor, tools.symbolizer, "addr2line", "native frames get no file and line",
		   "install binutils");
	check_tool(doctor, git, "git", "submodules, partial clones and ssh remotes cannot be used",
		   "install git");
	check_scratch(doctor);
	toolbox_release(&tools);
	free(git);
}
