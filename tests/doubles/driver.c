/* The driver's double: devices, contexts and launches. See fake_gpu.h. */
#include "driver.h"
#include "fake_gpu.h"
#include "state.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	DEEPEST_STACK = 16
};

/* A device has one context, its primary one. */
struct context {
	int gpu, instance;
	int references, error, held_mib;
	bool pending;  /* a kernel was launched and nobody has waited for it */
	bool implicit; /* retained on the program's behalf, as the runtime does */
};

static struct context devices[MOST_GPUS];
static int device_count;
static pid_t initialised_in;
static tracer *subscriber;
static __thread struct context *stack[DEEPEST_STACK];
static __thread int depth;

#define TRY(call)                                                                                  \
	do {                                                                                       \
		int status_ = (call);                                                              \
		if (status_)                                                                       \
			return status_;                                                            \
	} while (0)

static int driver_status(void)
{
	return initialised_in == getpid() ? 0 : NOT_INITIALIZED;
}

static int device_status(int ordinal)
{
	TRY(driver_status());
	return ordinal >= 0 && ordinal < device_count ? 0 : INVALID_DEVICE;
}

static struct context *current(void)
{
	return depth ? stack[depth - 1] : NULL;
}

static bool is_set(const char *variable)
{
	const char *value = getenv(variable);

	return value && strcmp(value, "1") == 0;
}

static int fastest_first(struct context *order)
{
	const char *wanted = getenv("CUDA_DEVICE_ORDER");
	bool by_bus = wanted && strcmp(wanted, "PCI_BUS_ID") == 0;
	int count = 0;

	for (int slow = 0; slow < 2; slow++)
		for (int gpu = 0; gpu < state_gpu_count(); gpu++) {
			int instance = state_has(gpu, "mig") ? 0 : WHOLE_GPU;
			char model[96] = "";

			state_read(gpu, "model", model, sizeof(model));
			if ((!by_bus && strstr(model, "Slow")) == slow)
				order[count++] = (struct context){.gpu = gpu, .instance = instance};
		}
	return count;
}

static bool find_device(const char *word, const struct context *order, int count,
			struct context *found)
{
	for (int i = 0; i < count; i++) {
		char text[64];

		*found = order[i];
		snprintf(text, sizeof(text), "%d", i);
		if (strcmp(text, word) == 0)
			return true;
		for (int m = WHOLE_GPU; m < state_number(order[i].gpu, "mig", 0); m++) {
			state_uuid(order[i].gpu, m, text, sizeof(text));
			found->instance = m == WHOLE_GPU ? order[i].instance : m;
			if (strncmp(text, word, strlen(word)) == 0)
				return true;
		}
	}
	return false;
}

static void enumerate(void)
{
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");
	struct context order[MOST_GPUS];
	char list[1024], *rest = list, *word;
	int count;

	if (!visible) {
		device_count = fastest_first(devices);
		return;
	}
	count = fastest_first(order);
	snprintf(list, sizeof(list), "%s", visible);
	while (device_count < MOST_GPUS && (word = strsep(&rest, ",")) && *word &&
	       find_device(word, order, count, &devices[device_count]))
		device_count++;
}

static void load_injection(void)
{
	const char *path = getenv("CUDA_INJECTION64_PATH");
	void *library = path ? dlopen(path, RTLD_NOW) : NULL;
	int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;

	if (initialize)
		initialize();
}

int cuInit(unsigned flags)
{
	if (initialised_in)
		return driver_status();
	enumerate();
	if (!device_count)
		return NO_DEVICE;
	initialised_in = getpid();
	load_injection();
	return 0;
}

int cuDeviceGetCount(int *count)
{
	TRY(driver_status());
	*count = device_count;
	return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
	TRY(device_status(ordinal));
	*device = ordinal;
	return 0;
}

int cuDeviceGetUuid_v2(unsigned char uuid[16], int device)
{
	char text[64];
	const char *at = text + strlen("GPU-");

	TRY(device_status(device));
	state_uuid(devices[device].gpu, devices[device].instance, text, sizeof(text));
	for (int i = 0; i < 16; i++, at += 2) {
		at += *at == '-';
		uuid[i] = (unsigned char)strtol((char[]){at[0], at[1], 0}, NULL, 16);
	}
	return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
	TRY(device_status(device));
	*flags = 0;
	*active = devices[device].references > 0;
	return 0;
}

static int activate(const struct context *context)
{
	struct holder holders[MOST_HOLDERS];
	int gpu = context->gpu, others = 0;

	if (state_has(gpu, "lost"))
		return UNKNOWN_ERROR;
	if (state_has(gpu, "exclusive"))
		for (int i = state_holders(gpu, "held", holders); i-- > 0;)
			others += holders[i].pid != getpid();
	if (others)
		return DEVICE_UNAVAILABLE;
	if (state_sum(gpu, "held") >= state_total_mib(gpu))
		return OUT_OF_MEMORY;
	state_hold(gpu, "held", 0);
	return 0;
}

int cuDevicePrimaryCtxRetain(struct context **context, int device)
{
	TRY(device_status(device));
	if (!devices[device].references)
		TRY(activate(&devices[device]));
	devices[device].references++;
	*context = &devices[device];
	return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
	TRY(device_status(device));
	if (!devices[device].references)
		return INVALID_CONTEXT;
	devices[device].references--;
	return 0;
}

int cuCtxGetCurrent(struct context **context)
{
	TRY(driver_status());
	*context = current();
	return 0;
}

int cuCtxPushCurrent_v2(struct context *context)
{
	TRY(driver_status());
	if (!context || depth == DEEPEST_STACK)
		return INVALID_CONTEXT;
	stack[depth++] = context;
	return 0;
}

int cuCtxPopCurrent_v2(struct context **context)
{
	TRY(driver_status());
	if (!depth)
		return INVALID_CONTEXT;
	if (context)
		*context = current();
	depth--;
	return 0;
}

int cuDevicePrimaryCtxRelease(int) __attribute__((alias("cuDevicePrimaryCtxRelease_v2")));
int cuCtxPushCurrent(struct context *) __attribute__((alias("cuCtxPushCurrent_v2")));
int cuCtxPopCurrent(struct context **) __attribute__((alias("cuCtxPopCurrent_v2")));

static _Noreturn void dump_core(void)
{
	const char *pattern = getenv("CUDA_COREDUMP_FILE");
	char path[PATH_MAX + 32];
	size_t length = 0;
	FILE *file;

	for (const char *at = pattern ? pattern : "core.cuda.%h.%p"; *at && length < PATH_MAX; at++)
		if (at[0] != '%' || !at[1])
			path[length++] = *at;
		else if (*++at == 'p')
			length += (size_t)sprintf(path + length, "%d", getpid());
		else
			length += (size_t)sprintf(path + length, "fake");
	path[length] = '\0';
	if ((file = fopen(path, "w"))) {
		fputs("a fake core dump\n", file);
		fclose(file);
	}
	abort();
}

int fake_context_status(void)
{
	TRY(driver_status());
	if (!current())
		return INVALID_CONTEXT;
	return current()->pending ? 0 : current()->error;
}

int cuCtxSynchronize(void)
{
	struct context *context = current();

	TRY(fake_context_status());
	if (!context->pending)
		return 0;
	if (state_has(context->gpu, "hang"))
		state_hold(context->gpu, "busy", 1);
	while (state_has(context->gpu, "hang"))
		usleep(50000);
	context->pending = false;
	if (context->error == ILLEGAL_ADDRESS)
		state_append(context->gpu, "xids", "31");
	/* The real driver makes no dump while CUPTI has a subscriber. */
	if (context->error && !subscriber && is_set("CUDA_ENABLE_COREDUMP_ON_EXCEPTION"))
		dump_core();
	if (state_has(context->gpu, "lost"))
		context->error = UNKNOWN_ERROR;
	else if (state_number(context->gpu, "ecc", 0))
		context->error = ECC_UNCORRECTABLE;
	return context->error;
}

void fake_set_tracer(tracer *function)
{
	subscriber = function;
}

void fake_notify(int domain, uint32_t id, const void *data)
{
	if (subscriber)
		subscriber(NULL, domain, id, data);
}

int fake_trace(const char *function, const char *symbol, void *parameters, int (*body)(void *))
{
	uint64_t note = 0;
	int result = 0;
	struct traced_call call = {0,         function, parameters, &result, symbol,
				   current(), 0,        &note,      0};

	fake_notify(1, 0, &call);
	result = body(parameters);
	call.leaving = 1;
	fake_notify(1, 0, &call);
	return result;
}

static int launch(void *call)
{
	TRY(fake_context_status());
	if (!current()->error)
		current()->error = ((struct launch_call *)call)->sticky_error;
	current()->pending = true;
	return is_set("CUDA_LAUNCH_BLOCKING") ? cuCtxSynchronize() : 0;
}

int cuModuleLoadData(const void **module, const void *image)
{
	*module = image;
	return fake_context_status();
}

int cuModuleGetFunction(const char **function, const char *module, const char *name)
{
	*function = name;
	return strstr(module, name) ? 0 : NOT_FOUND;
}

/* Other kernels do what the health check's does: store the second argument at the first. */
int cuLaunchKernel(const char *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
		   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
		   void *stream, void **arguments, void **extra)
{
	if (strcmp(function, "culprit_fingerprint") == 0)
		fake_fingerprint(arguments);
	else
		**(unsigned **)arguments[0] = *(unsigned *)arguments[1];
	return fake_trace("cuLaunchKernel", function, &(struct launch_call){0}, launch);
}

int fake_set_device(int ordinal)
{
	struct context *context;

	TRY(cuInit(0));
	TRY(device_status(ordinal));
	if (!devices[ordinal].implicit)
		TRY(cuDevicePrimaryCtxRetain(&context, ordinal));
	devices[ordinal].implicit = true;
	depth += !depth;
	stack[depth - 1] = &devices[ordinal];
	return 0;
}

static int need_context(void)
{
	return current() ? driver_status() : fake_set_device(0);
}

int fake_launch_named(const char *kernel, int sticky_error)
{
	TRY(need_context());
	return fake_trace("cuLaunchKernel", kernel,
			  &(struct launch_call){.sticky_error = sticky_error}, launch);
}

int fake_launch(int sticky_error)
{
	return fake_launch_named("fake_kernel", sticky_error);
}

int fake_spin(int milliseconds)
{
	TRY(fake_launch(0));
	state_hold(current()->gpu, "busy", 1);
	usleep((useconds_t)milliseconds * 1000);
	state_hold(current()->gpu, "busy", 0);
	return cuCtxSynchronize();
}

int fake_alloc(int mib)
{
	struct context *context;
	bool fits;
	int lock;

	TRY(need_context());
	TRY(fake_context_status());
	context = current();
	lock = state_lock();
	fits = state_sum(context->gpu, "held") + mib <= state_total_mib(context->gpu);
	if (fits) {
		context->held_mib += mib;
		state_hold(context->gpu, "held", context->held_mib);
	}
	if (lock >= 0)
		close(lock);
	return fits ? 0 : OUT_OF_MEMORY;
}

int fake_current_gpu(void)
{
	return need_context() ? -1 : current()->gpu;
}

int fake_damage(const char *file, const char *text)
{
	TRY(need_context());
	state_append(current()->gpu, file, text);
	return 0;
}
