/* Asks AMD's HIP runtime, if the program has started it, whether a kernel has faulted. */
#include "agents/fence/fence.h"

#include "agents/common/sticky.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* HIP numbers its errors as CUDA does. */
enum {
	NO_DEVICE = 100,
	INVALID_DEVICE = 101,
	LAUNCH_FAILURE = 719
};

static struct {
	bool bound, started;
	int (*device_count)(int *count);
	int (*primary_state)(int device, unsigned *flags, int *active);
	int (*set_device)(int device);
	int (*synchronize)(void);
} hip;

/* Its name ends with the release, and in a wheel may hold a hash. */
static int find_runtime(struct dl_phdr_info *info, size_t size, void *path)
{
	if (!strstr(info->dlpi_name, "/libamdhip64"))
		return 0;
	snprintf(path, PATH_MAX, "%s", info->dlpi_name);
	return 1;
}

static bool bind_runtime(void)
{
	static unsigned long long looked_at;
	unsigned long long loaded;
	char path[PATH_MAX];
	void *library;

	if (hip.bound || (loaded = libraries_loaded()) == looked_at)
		return hip.bound;
	looked_at = loaded;
	if (!dl_iterate_phdr(find_runtime, path))
		return false;
	library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	hip.bound =
		library && (*(void **)&hip.device_count = dlsym(library, "hipGetDeviceCount")) &&
		(*(void **)&hip.primary_state = dlsym(library, "hipDevicePrimaryCtxGetState")) &&
		(*(void **)&hip.set_device = dlsym(library, "hipSetDevice")) &&
		(*(void **)&hip.synchronize = dlsym(library, "hipDeviceSynchronize"));
	dlerror();
	return hip.bound;
}

static bool holds_kernel_driver(void)
{
	DIR *descriptors = opendir("/proc/self/fd");
	bool found = false;

	if (!descriptors)
		return false;
	for (const struct dirent *fd; !found && (fd = readdir(descriptors));) {
		char path[PATH_MAX];
		ssize_t len = readlinkat(dirfd(descriptors), fd->d_name, path, sizeof(path));

		found = len >= 4 && memcmp(path + len - 4, "/kfd", 4) == 0;
	}
	closedir(descriptors);
	return found;
}

/* Any call would start it, so the sign is the device file that it opens as it starts. */
bool hip_started(void)
{
	if (!hip.started && bind_runtime() && holds_kernel_driver())
		hip.started = true;
	return hip.started;
}

static void *check_devices(void *error)
{
	int count = 0, result = hip.device_count(&count), lasting;

	for (int device = 0; device < count && !result_is_sticky(result); device++) {
		unsigned flags;
		int active = 0;

		if (hip.primary_state(device, &flags, &active) == 0 && active &&
		    hip.set_device(device) == 0)
			result = hip.synchronize();
	}
	/* After a fault every call fails, for some faults with a code that is harmless elsewhere.
	 */
	lasting = result_is_sticky(result) ? result : hip.device_count(&count);
	if (lasting != 0 && lasting != NO_DEVICE && lasting != INVALID_DEVICE)
		*(int *)error = result_is_sticky(lasting) ? lasting : LAUNCH_FAILURE;
	return NULL;
}

/* The current device and the last error belong to the thread, and the test's must not change. */
int hip_check(void)
{
	pthread_t thread;
	int error = 0;

	if (hip_started() && pthread_create(&thread, NULL, check_devices, &error) == 0)
		pthread_join(thread, NULL);
	return error;
}
