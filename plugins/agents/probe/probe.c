/* Loading CUPTI and passing its callbacks on. */
#include "agents/probe/probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	DRIVER_DOMAIN = 1,
	RESOURCE_DOMAIN = 3,
	MODULE_LOADED = 6,
};

/* CUpti_ResourceData, with its CUpti_ModuleResourceData. */
struct resource {
	void *context, *stream;
	const struct {
		uint32_t id;
		size_t size;
		const void *cubin;
	} * module;
};

typedef void callback(void *user, int domain, uint32_t id, const void *data);

static bool recording, filling, shifting, tracing;

bool call_starts(const struct driver_call *call, const char *prefix)
{
	return strncmp(call->function, prefix, strlen(prefix)) == 0;
}

bool call_is(const struct driver_call *call, const char *name)
{
	const char *rest = call_starts(call, name) ? call->function + strlen(name) : NULL;

	return rest && (!*rest || *rest == '_');
}

void *driver_function(const char *name)
{
	void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);

	return driver ? dlsym(driver, name) : NULL;
}

static void on_call(void *user, int domain, uint32_t id, const void *data)
{
	static __thread bool inside; /* our own driver calls come here too */
	const struct driver_call *call = data;
	const struct resource *resource = data;
	int saved_errno = errno;

	if (tracing && domain == RESOURCE_DOMAIN && id == MODULE_LOADED)
		trace_module(resource->module->cubin, resource->module->size);
	errno = saved_errno;
	if (inside || domain != DRIVER_DOMAIN || !call->function)
		return;
	inside = true;
	if (recording)
		launches_observe(call);
	if (filling)
		fill_observe(call);
	/* After the fill has noted the size, so that it takes a pad for its own padding. */
	if (shifting)
		shift_observe(call);
	if (tracing)
		trace_observe(call);
	inside = false;
	errno = saved_errno;
}

/* A copy that the program has loaded comes first: a second one would be refused by the driver. */
static void *open_cupti(void)
{
	const char *path = getenv("CULPRIT_CUPTI");

	if (dlsym(RTLD_DEFAULT, "cuptiSubscribe"))
		return dlopen(NULL, RTLD_LAZY);
	for (int major = 20; major >= 12; major--) {
		char name[32];
		void *loaded;

		snprintf(name, sizeof(name), "libcupti.so.%d", major);
		if ((loaded = dlopen(name, RTLD_LAZY | RTLD_NOLOAD)))
			return loaded;
	}
	return dlopen(path ? path : "libcupti.so", RTLD_LAZY);
}

static void subscribe(void)
{
	void *cupti = open_cupti(), *subscriber;
	int (*start)(void **, callback *, void *) = cupti ? dlsym(cupti, "cuptiSubscribe") : NULL;
	int (*enable)(uint32_t, void *, int) = cupti ? dlsym(cupti, "cuptiEnableDomain") : NULL;
	int status;

	if (!start || !enable)
		fprintf(stderr, "culprit: the probe is off: libcupti could not be loaded\n");
	else if ((status = start(&subscriber, on_call, NULL)) ||
		 (status = enable(1, subscriber, DRIVER_DOMAIN)) ||
		 (tracing && (status = enable(1, subscriber, RESOURCE_DOMAIN))))
		fprintf(stderr, "culprit: the probe is off: CUPTI gave status %d\n", status);
}

__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
	const char *dir = getenv("CULPRIT_PROBE_DIR"), *pattern = getenv("CULPRIT_FILL");
	const char *blocking = getenv("CUDA_LAUNCH_BLOCKING"), *shift = getenv("CULPRIT_SHIFT");
	const char *trace = getenv("CULPRIT_TRACE");

	/* Unless launches block, the one that reports a fault is not the one that made it. */
	recording = dir && blocking && strcmp(blocking, "1") == 0 && launches_start(dir);
	filling = pattern && fill_start(pattern);
	if (pattern && !filling)
		fprintf(stderr, "culprit: the probe is off: this driver cannot fill memory\n");
	shifting = shift && shift_start(shift);
	tracing = trace && trace_start(trace);
	if (recording || filling || shifting || tracing)
		subscribe();
	return 1;
}
