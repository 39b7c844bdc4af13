/* The list of GPUs, whoever made them. */
#include "device/vendor.h"

static const char *const health_names[] = {"checking", "healthy", "bad", NULL};

// clang-format off
static const struct shape gpu_shape = SHAPE(struct gpu,
	FIELD(struct gpu, id, STRING),
	FIELD(struct gpu, model, STRING),
	FIELD(struct gpu, total_mib, INT),
	FIELD(struct gpu, free_mib, INT),
	FIELD_OF(struct gpu, health, ENUM, health_names),
	FIELD(struct gpu, problem, STRING));

const struct shape devices_shape = SHAPE(struct devices,
	FIELD_OF(struct devices, gpus, LIST, &gpu_shape),
	FIELD_OF(struct devices, platform, OBJECT, &platform_shape),
	FIELD(struct devices, problem, STRING));
// clang-format on

const struct vendor *vendor_find(const struct strvec *env)
{
	static const struct vendor *const vendors[] = {&nvidia_vendor, &amd_vendor};

	for (size_t i = 0; i < COUNT_OF(vendors); i++)
		if (vendors[i]->installed(env))
			return vendors[i];
	return NULL;
}

void gpu_retire(struct gpu *gpu, char *problem)
{
	if (problem && gpu->health != GPU_BAD) {
		gpu->health = GPU_BAD;
		gpu->problem = problem;
	} else {
		free(problem);
	}
}

static void add_major_version(struct buf *key, const char *name, const char *version)
{
	if (version && *version)
		buf_printf(key, ", %s %.*s", name, (int)strcspn(version, "."), version);
}

void devices_name_platform(struct devices *devices)
{
	struct platform *platform = &devices->platform;
	struct strvec models = {0};
	struct buf key = {0};

	VEC_EACH (gpu, &devices->gpus)
		if (gpu->model)
			strvec_push_unique(&models, gpu->model);
		else
			gpu->model = xstrdup("unknown GPU");
	strvec_sort(&models);
	strvec_join(&models, " + ", &key);
	platform->gpu_count = (int)devices->gpus.len;
	if (models.len) {
		platform->gpu = xstrdup(key.data);
		add_major_version(&key, "driver", platform->driver);
		add_major_version(&key, devices->vendor->stack, platform->toolkit);
	} else {
		/* A broken GPU machine must not share the history of those without a GPU. */
		buf_puts(&key, devices->problem || devices->gpus.len ? "unknown GPU" : "cpu");
	}
	platform->key = buf_detach(&key);
	strvec_release(&models);
}

void devices_release(struct devices *devices)
{
	shape_release(&devices_shape, devices);
}

void devices_select(const struct devices *devices, const struct intvec *gpus, struct strvec *env)
{
	struct buf ids = {0};

	VEC_EACH (gpu, gpus)
		buf_printf(&ids, "%s%s", ids.len ? "," : "", devices->gpus.items[*gpu].id);
	if (devices->vendor)
		devices->vendor->select(env, buf_string(&ids));
	buf_release(&ids);
}

static int find_entry(struct span entry, const struct strvec *ids, size_t numbered)
{
	char *word = span_dup(span_trim(entry)), *end;
	long position = strtol(word, &end, 10);
	int found = -1, matches = 0;

	if (end != word) {
		found = (int)position;
		matches = position >= 0 && (size_t)position < numbered;
	} else if (*word) {
		for (size_t i = 0; i < ids->len; i++)
			if (string_starts(ids->items[i], word) && ++matches)
				found = (int)i;
	}
	free(word);
	return matches == 1 ? found : -1;
}

void visible_devices(const char *list, const struct strvec *ids, size_t numbered,
		     struct intvec *visible)
{
	struct span rest = span_of(list), entry;

	for (size_t i = 0; !list && i < numbered; i++)
		VEC_PUSH(visible, (int)i);
	while (span_split(&rest, ',', &entry)) {
		int found = find_entry(entry, ids, numbered);

		VEC_EACH (earlier, visible)
			if (*earlier == found)
				return;
		if (found < 0)
			return;
		VEC_PUSH(visible, found);
	}
}
