#include "device/libraries.h"

#include "base/files.h"

#include <dlfcn.h>

#define NVML_LIBRARY "libnvidia-ml.so.1"

/* The loader reads LD_LIBRARY_PATH only at start-up, and the suite may have its own. */
static char *library_on_path(const char *name, const struct strvec *env)
{
	struct span rest = span_of(env_get(env, "LD_LIBRARY_PATH")), folder;

	while (span_split(&rest, ':', &folder)) {
		char *path = xasprintf("%.*s/%s", SPAN_ARGS(folder), name);

		if (folder.len && file_exists(path))
			return path;
		free(path);
	}
	return NULL;
}

bool nvidia_installed(const struct strvec *env)
{
	char *library = library_on_path(NVML_LIBRARY, env);
	bool installed = library || file_exists("/dev/nvidiactl") ||
			 file_exists("/proc/driver/nvidia/version") ||
			 file_exists("/usr/lib/wsl/lib/" NVML_LIBRARY);

	free(library);
	return installed;
}

static void *library_open(const char *name, const struct strvec *env)
{
	char *path = library_on_path(name, env);
	void *library = dlopen(path ? path : name, RTLD_LAZY);

	free(path);
	return library;
}

static int missing(void)
{
	return ENTRY_POINT_MISSING;
}

static void *entry_point(void *library, const char *name)
{
	void *function = dlsym(library, name);

	return function ? function : (void *)missing;
}

bool nvml_load(struct nvml *nvml, const struct strvec *env)
{
	void *library = library_open(NVML_LIBRARY, env);

	if (!library)
		return false;
	*nvml = (struct nvml){
		.init = entry_point(library, "nvmlInit_v2"),
		.error_text = dlsym(library, "nvmlErrorString"),
		.driver_version = entry_point(library, "nvmlSystemGetDriverVersion"),
		.cuda_version = entry_point(library, "nvmlSystemGetCudaDriverVersion_v2"),
		.count = entry_point(library, "nvmlDeviceGetCount_v2"),
		.device = entry_point(library, "nvmlDeviceGetHandleByIndex_v2"),
		.most_instances = entry_point(library, "nvmlDeviceGetMaxMigDeviceCount"),
		.instance = entry_point(library, "nvmlDeviceGetMigDeviceHandleByIndex"),
		.instance_id = entry_point(library, "nvmlDeviceGetGpuInstanceId"),
		.uuid = entry_point(library, "nvmlDeviceGetUUID"),
		.name = entry_point(library, "nvmlDeviceGetName"),
		.memory = entry_point(library, "nvmlDeviceGetMemoryInfo"),
		.compute_mode = entry_point(library, "nvmlDeviceGetComputeMode"),
		.ecc_errors = entry_point(library, "nvmlDeviceGetTotalEccErrors"),
		.utilization = entry_point(library, "nvmlDeviceGetUtilizationRates"),
		.processes = entry_point(library, "nvmlDeviceGetComputeRunningProcesses_v3"),
		.events_create = entry_point(library, "nvmlEventSetCreate"),
		.events_register = entry_point(library, "nvmlDeviceRegisterEvents"),
		.events_wait = entry_point(library, "nvmlEventSetWait_v2"),
	};
	return nvml->error_text;
}

bool cuda_load(struct cuda *cuda, const struct strvec *env)
{
	void *library = library_open("libcuda.so.1", env);

	if (!library)
		return false;
	/* The suite's debugging aids are not for our calls, and the user's cache is not ours. */
	unsetenv("CUDA_INJECTION64_PATH");
	unsetenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION");
	setenv("CUDA_CACHE_DISABLE", "1", 1);
	*cuda = (struct cuda){
		.init = entry_point(library, "cuInit"),
		.device = entry_point(library, "cuDeviceGet"),
		.uuid = entry_point(library, "cuDeviceGetUuid_v2"),
		.retain = entry_point(library, "cuDevicePrimaryCtxRetain"),
		.push = entry_point(library, "cuCtxPushCurrent_v2"),
		.load = entry_point(library, "cuModuleLoadData"),
		.function = entry_point(library, "cuModuleGetFunction"),
		.allocate = entry_point(library, "cuMemAlloc_v2"),
		.launch = entry_point(library, "cuLaunchKernel"),
		.copy_out = entry_point(library, "cuMemcpyDtoH_v2"),
	};
	return true;
}
