/* Asks the CUDA driver, if the program has loaded it, whether a context holds a sticky error. */
#include "agents/fence/fence.h"

#include "agents/common/sticky.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

static struct {
	void *library;
	int (*device_count)(int *count);
	int (*device_get)(int *device, int ordinal);
	int (*primary_state)(int device, unsigned *flags, int *active);
	int (*primary_retain)(void **context, int device);
	int (*primary_release)(int device);
	int (*current)(void **context);
	int (*push)(void *context);
	int (*pop)(void **context);
	int (*synchronize)(void);
} driver;

static int sticky(int result)
{
	return result_is_sticky(result) ? result : 0;
}

static bool bind_symbol(void *library, void *slot, const char *name)
{
	char second_version[64];
	void *symbol;

	snprintf(second_version, sizeof(second_version), "%s_v2", name);
	/* cuCtxSynchronize_v2 takes other arguments; the others replace their first versions. */
	symbol = slot == (void *)&driver.synchronize ? NULL : dlsym(library, second_version);
	*(void **)slot = symbol ? symbol : dlsym(library, name);
	return *(void **)slot != NULL;
}

static int may_be_driver(struct dl_phdr_info *info, size_t size, void *unused)
{
	return strstr(info->dlpi_name, "cuda") != NULL;
}

bool cuda_loaded(void)
{
	static unsigned long long looked_at;
	unsigned long long loaded;
	void *library;

	/* A dlopen that fails searches the disk, which costs more than a quick test. */
	if (driver.library || (loaded = libraries_loaded()) == looked_at)
		return driver.library != NULL;
	looked_at = loaded;
	if (!dl_iterate_phdr(may_be_driver, NULL))
		return false;
	library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
	if (library && bind_symbol(library, &driver.device_count, "cuDeviceGetCount") &&
	    bind_symbol(library, &driver.device_get, "cuDeviceGet") &&
	    bind_symbol(library, &driver.primary_state, "cuDevicePrimaryCtxGetState") &&
	    bind_symbol(library, &driver.primary_retain, "cuDevicePrimaryCtxRetain") &&
	    bind_symbol(library, &driver.primary_release, "cuDevicePrimaryCtxRelease") &&
	    bind_symbol(library, &driver.current, "cuCtxGetCurrent") &&
	    bind_symbol(library, &driver.push, "cuCtxPushCurrent") &&
	    bind_symbol(library, &driver.pop, "cuCtxPopCurrent") &&
	    bind_symbol(library, &driver.synchronize, "cuCtxSynchronize"))
		driver.library = library;
	dlerror();
	return driver.library != NULL;
}

/* A kernel launched from another thread leaves this one with no current context. */
static int check_primary(int ordinal, const void *already_checked)
{
	int device, active = 0, result;
	void *context;
	unsigned flags;

	if (driver.device_get(&device, ordinal) != 0)
		return 0;
	result = driver.primary_state(device, &flags, &active);
	if (result != 0 || !active || (result = driver.primary_retain(&context, device)) != 0)
		return sticky(result);
	if (context != already_checked && (result = driver.push(context)) == 0) {
		result = driver.synchronize();
		driver.pop(&context);
	}
	driver.primary_release(device);
	return sticky(result);
}

int cuda_check(void)
{
	void *current = NULL;
	int count = 0, error;

	if (!cuda_loaded())
		return 0;
	/* Before cuInit, and in a forked child, each of these just says "not initialised". */
	error = sticky(driver.current(&current));
	if (!error && current)
		error = sticky(driver.synchronize());
	if (!error)
		error = sticky(driver.device_count(&count));
	for (int ordinal = 0; !error && ordinal < count; ordinal++)
		error = check_primary(ordinal, current);
	return error;
}
