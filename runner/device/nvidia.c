/* NVIDIA's GPUs, through NVML. */
#include "base/clock.h"
#include "device/health.h"
#include "device/libraries.h"
#include "device/toolkit.h"
#include "device/vendor.h"

#include <ctype.h>

/* A whole GPU or a MIG instance. */
struct card {
	void *handle; /* NULL when it does not answer */
	void *whole;  /* ECC counts and events belong to the whole GPU */
	int status;   /* why it does not answer */
	char uuid[NVML_TEXT_SIZE], model[NVML_TEXT_SIZE];
};

/* One child asks NVML once, and then exits. */
static struct nvml nvml;
static VEC(struct card) cards; /* whole GPUs in bus order, then the instances */
static size_t whole_count;
static struct intvec visible; /* positions in `cards` */
static void *events;

static void add_card(void *handle, void *whole, int status)
{
	struct card card = {.whole = whole};

	card.status = status ? status : nvml.uuid(handle, card.uuid, sizeof(card.uuid));
	if (card.status) {
		snprintf(card.uuid, sizeof(card.uuid), "%zu", cards.len);
	} else {
		card.handle = handle;
		nvml.name(handle, card.model, sizeof(card.model));
	}
	/* A GPU that a cgroup denies us has no number in CUDA either. */
	if (card.status != NVML_NO_PERMISSION)
		VEC_PUSH(&cards, card);
}

static int take_inventory(void)
{
	unsigned count = 0;
	int status = nvml.init();

	if (status || (status = nvml.count(&count)))
		return status;
	for (unsigned i = 0; i < count; i++) {
		void *handle = NULL;

		status = nvml.device(i, &handle);
		add_card(handle, handle, status);
	}
	whole_count = cards.len;
	for (size_t i = 0; i < whole_count; i++) {
		void *whole = cards.items[i].handle, *instance;

		if (!whole || nvml.most_instances(whole, &count))
			continue;
		for (unsigned m = 0; m < count; m++)
			if (nvml.instance(whole, m, &instance) == 0)
				add_card(instance, whole, 0);
	}
	return 0;
}

/* CUDA numbers the fastest GPU first and picks among MIG instances, in ways that only it knows. */
static bool needs_driver_order(const char *list, const struct strvec *env)
{
	struct span rest = span_of(list), entry;
	bool numbered = !list, mixed = false;

	while (span_split(&rest, ',', &entry))
		numbered |= !entry.len || isdigit((unsigned char)entry.data[0]) ||
			    span_find(entry, "/");
	VEC_EACH (card, &cards)
		mixed |= card->handle && cards.items[0].handle &&
			 !string_equals(card->model, cards.items[0].model);
	if (string_equals(env_get(env, "CUDA_DEVICE_ORDER"), "PCI_BUS_ID"))
		mixed = false;
	return numbered && (mixed || cards.len > whole_count);
}

static bool ask_driver_order(const struct strvec *env)
{
	unsigned char uuid[16];
	struct cuda cuda;
	int device;

	if (!cuda_load(&cuda, env) || cuda.init(0))
		return false;
	for (int i = 0; !cuda.device(&device, i) && !cuda.uuid(uuid, device); i++) {
		struct buf text = {0};

		for (int b = 0; b < 16; b++)
			buf_printf(&text, "%s%02x", b >= 4 && b <= 10 && b % 2 == 0 ? "-" : "",
				   uuid[b]);
		VEC_EACH (card, &cards)
			if (string_ends(card->uuid, text.data))
				VEC_PUSH(&visible, (int)(card - cards.items));
		buf_release(&text);
	}
	return visible.len;
}

static void choose_visible(const struct strvec *env)
{
	const char *list = env_get(env, "CUDA_VISIBLE_DEVICES");
	struct strvec uuids = {0};

	if (needs_driver_order(list, env) && ask_driver_order(env))
		return;
	VEC_EACH (card, &cards)
		strvec_push(&uuids, card->uuid);
	visible_devices(list, &uuids, whole_count, &visible);
	strvec_release(&uuids);
	/* A lost GPU no longer tells its UUID, so a list that finds nothing may well mean it. */
	if (!visible.len && list && string_starts(list, "GPU-"))
		VEC_EACH (card, &cards)
			if (!card->handle)
				VEC_PUSH(&visible, (int)(card - cards.items));
}

static char *status_problem(int status)
{
	if (status == NVML_GPU_IS_LOST)
		return xstrdup("the GPU has fallen off the bus");
	return status == NVML_RESET_REQUIRED ? xstrdup("the GPU needs a reset") : NULL;
}

static char *card_problem(const struct card *card)
{
	uint64_t errors = 0;
	int status = card->status;

	if (card->handle)
		status = nvml.ecc_errors(card->whole, NVML_UNCORRECTED, NVML_SINCE_DRIVER_LOAD,
					 &errors);
	/* The count is of all instances, and an error in another tenant's does not harm ours. */
	if (status == 0 && errors && card->handle == card->whole)
		return xasprintf("%llu uncorrected ECC error%s since the driver was loaded",
				 (unsigned long long)errors, errors == 1 ? "" : "s");
	if (card->handle || status == NVML_GPU_IS_LOST)
		return status_problem(status);
	return xasprintf("the GPU does not answer NVML: %s", nvml.error_text(status));
}

static void read_memory(const struct card *card, struct gpu *gpu)
{
	struct nvml_memory memory = {0};

	if (!card->handle)
		return;
	gpu_retire(gpu, status_problem(nvml.memory(card->handle, &memory)));
	gpu->total_mib = MAX(gpu->total_mib, (int)(memory.total >> 20));
	gpu->free_mib = (int)(memory.free >> 20);
}

static void read_versions(struct platform *platform, const struct strvec *env)
{
	char driver[NVML_TEXT_SIZE];
	int version;

	if (nvml.driver_version(driver, sizeof(driver)) == 0)
		platform->driver = xstrdup(driver);
	platform->toolkit = toolkit_version(env);
	if (!platform->toolkit && nvml.cuda_version(&version) == 0)
		platform->toolkit = cuda_version_text(version);
}

static void discover(struct devices *devices, const struct strvec *env)
{
	int status;

	/* A container without GPUs still shows the host's driver in /proc. */
	if (!nvml_load(&nvml, env))
		return;
	status = take_inventory();
	if (status && status != NVML_DRIVER_NOT_LOADED && status != NVML_GPU_NOT_FOUND)
		devices->problem = xasprintf("NVML cannot start: %s", nvml.error_text(status));
	if (status)
		return;
	choose_visible(env);
	if (visible.len)
		read_versions(&devices->platform, env);
	if (nvml.events_create(&events))
		events = NULL;
	VEC_EACH (at, &visible) {
		const struct card *card = &cards.items[*at];
		struct gpu gpu = {.id = xstrdup(card->uuid),
				  .model = *card->model ? xstrdup(card->model) : NULL};

		gpu_retire(&gpu, card_problem(card));
		read_memory(card, &gpu);
		VEC_PUSH(&devices->gpus, gpu);
		if (events && card->handle)
			nvml.events_register(card->whole, NVML_XID_EVENT, events);
	}
}

static bool concerns(const struct nvml_event *event, const struct card *card)
{
	unsigned own;

	return card->whole == event->device &&
	       (event->gpu_instance == NVML_NO_INSTANCE || card->handle == card->whole ||
		nvml.instance_id(card->handle, &own) || own == event->gpu_instance);
}

static void take_events(struct devices *devices, double seconds)
{
	struct nvml_event event;
	int status = NVML_UNKNOWN;

	/* After the first, only those that are already waiting. */
	while (events && !(status = nvml.events_wait(events, &event, (unsigned)(seconds * 1000)))) {
		seconds = 0;
		for (size_t i = 0; i < visible.len; i++)
			if (concerns(&event, &cards.items[visible.items[i]]))
				gpu_retire(&devices->gpus.items[i], xid_problem(event.data));
	}
	if (status != NVML_TIMEOUT)
		clock_sleep(seconds);
}

static void read_processes(const struct card *card, struct sample *sample)
{
	struct nvml_process processes[512];
	unsigned count = COUNT_OF(processes);

	if (!card->handle || nvml.processes(card->handle, &count, processes))
		return;
	for (unsigned i = 0; i < count; i++)
		if (processes[i].bytes != UINT64_MAX)
			VEC_PUSH(&sample->holdings,
				 (struct holding){(int)processes[i].pid,
						  (int)(processes[i].bytes >> 20)});
}

static void take_sample(struct devices *devices, double seconds, struct sample *sample)
{
	take_events(devices, seconds);
	for (size_t i = 0; i < visible.len; i++) {
		read_memory(&cards.items[visible.items[i]], &devices->gpus.items[i]);
		read_processes(&cards.items[visible.items[i]], sample);
	}
}

static int busy_percent(size_t gpu)
{
	void *handle = cards.items[visible.items[gpu]].handle;
	unsigned rates[2];

	return handle && nvml.utilization(handle, rates) == 0 ? (int)rates[0] : -1;
}

static char *check(const char *id, const struct strvec *env)
{
	int status = nvml_load(&nvml, env) ? take_inventory() : 0;

	if (status)
		return xasprintf("NVML no longer starts: %s", nvml.error_text(status));
	VEC_EACH (card, &cards) {
		char *problem;
		int mode = 0;

		if (!string_equals(card->uuid, id))
			continue;
		problem = card_problem(card);
		nvml.compute_mode(card->whole, &mode);
		/* In exclusive mode our context would take the GPU away from a test. */
		return problem || mode ? problem : kernel_problem(id, env);
	}
	return status_problem(NVML_GPU_IS_LOST);
}

static void select_gpus(struct strvec *env, const char *ids)
{
	env_set(env, "CUDA_VISIBLE_DEVICES", ids);
}

const struct vendor nvidia_vendor = {
	.stack = "CUDA",
	.installed = nvidia_installed,
	.discover = discover,
	.sample = take_sample,
	.busy_percent = busy_percent,
	.check = check,
	.select = select_gpus,
};
