/* AMD's GPUs, as the kernel's driver shows them in sysfs. */
#include "base/clock.h"
#include "base/files.h"
#include "device/vendor.h"

#include <unistd.h>

#define NODES "sys/class/kfd/kfd/topology/nodes"

enum {
	LARGEST_FILE = 1 << 16
};

const char *amd_system_root = "/";

struct node {
	long long render_minor, target;
};

/* One child looks once, and then exits. */
static VEC(struct node) nodes; /* the visible ones */

/* Takes over `path`. Gives "" for a file that cannot be read. */
static char *read_text(char *path)
{
	char *whole = path_join(amd_system_root, path), *text;
	struct buf bytes = {0};

	file_read(whole, LARGEST_FILE, &bytes, NULL);
	text = span_dup(span_trim(buf_span(&bytes)));
	buf_release(&bytes);
	free(whole);
	free(path);
	return text;
}

static char *device_text(const struct node *node, const char *file)
{
	return read_text(
		xasprintf("sys/class/drm/renderD%lld/device/%s", node->render_minor, file));
}

/* The number on the line that starts with `key`, or 0. */
static unsigned long long number_after(const char *text, const char *key)
{
	struct span rest = span_of(text), line;

	while (span_split(&rest, '\n', &line))
		if (span_take(&line, key))
			return strtoull(line.data, NULL, 10);
	return 0;
}

static unsigned long long device_number(const struct node *node, const char *file, const char *key)
{
	char *text = device_text(node, file);
	unsigned long long number = number_after(text, key);

	free(text);
	return number;
}

/* Takes over `path`. */
static bool is_accessible(char *path)
{
	char *whole = path_join(amd_system_root, path);
	bool accessible = access(whole, R_OK) == 0;

	free(whole);
	free(path);
	return accessible;
}

static bool installed(const struct strvec *env)
{
	return is_accessible(xstrdup("dev/kfd"));
}

/* The topology lists CPUs too, and GPUs that this container was not given. */
static void list_nodes(struct strvec *uuids)
{
	for (int i = 0; is_accessible(xasprintf(NODES "/%d", i)); i++) {
		char *text = read_text(xasprintf(NODES "/%d/properties", i));
		struct node node = {(long long)number_after(text, "drm_render_minor "),
				    (long long)number_after(text, "gfx_target_version ")};

		if (number_after(text, "simd_count ") &&
		    is_accessible(xasprintf("dev/dri/renderD%lld", node.render_minor))) {
			VEC_PUSH(&nodes, node);
			strvec_pushf(uuids, "GPU-%016llx", number_after(text, "unique_id "));
		}
		free(text);
	}
}

/* Keeps the nodes that `list` shows, and gives the positions that they had. */
static void filter_nodes(const char *list, struct strvec *uuids, struct intvec *positions)
{
	struct node *all = nodes.items;
	struct strvec kept = {0};

	positions->len = 0;
	visible_devices(list, uuids, nodes.len, positions);
	memset(&nodes, 0, sizeof(nodes));
	for (size_t i = 0; all && uuids->items && i < positions->len; i++) {
		VEC_PUSH(&nodes, all[positions->items[i]]);
		strvec_push(&kept, uuids->items[positions->items[i]]);
	}
	strvec_release(uuids);
	*uuids = kept;
	free(all);
}

static void read_state(const struct node *node, struct gpu *gpu)
{
	unsigned long long errors = device_number(node, "ras/umc_err_count", "ue: ");

	gpu->total_mib = (int)(device_number(node, "mem_info_vram_total", "") >> 20);
	gpu->free_mib = gpu->total_mib - (int)(device_number(node, "mem_info_vram_used", "") >> 20);
	if (errors)
		gpu_retire(gpu, xasprintf("uncorrected ECC errors: %llu", errors));
}

static void discover(struct devices *devices, const struct strvec *env)
{
	const char *hip = env_get(env, "HIP_VISIBLE_DEVICES"), *rocm = env_get(env, "ROCM_PATH");
	struct intvec positions = {0};
	struct strvec uuids = {0};

	/* HIP numbers what the runtime below it leaves. */
	list_nodes(&uuids);
	filter_nodes(env_get(env, "ROCR_VISIBLE_DEVICES"), &uuids, &positions);
	filter_nodes(hip && *hip ? hip : env_get(env, "CUDA_VISIBLE_DEVICES"), &uuids, &positions);
	for (size_t i = 0; i < positions.len; i++) {
		const struct node *node = &nodes.items[i];
		struct gpu gpu = {.id = xasprintf("%d", positions.items[i]),
				  .model = device_text(node, "product_name")};

		if (!*gpu.model)
			string_replace(&gpu.model,
				       xasprintf("gfx%lld%llx%llx", node->target / 10000,
						 node->target / 100 % 100, node->target % 100));
		read_state(node, &gpu);
		VEC_PUSH(&devices->gpus, gpu);
	}
	devices->platform.driver = read_text(xstrdup("sys/module/amdgpu/version"));
	devices->platform.toolkit =
		read_text(xasprintf("%s/.info/version", rocm ? rocm : "opt/rocm"));
	VEC_RELEASE(&positions);
	strvec_release(&uuids);
}

static void take_sample(struct devices *devices, double seconds, struct sample *sample)
{
	clock_sleep(seconds);
	for (size_t i = 0; i < nodes.len; i++)
		read_state(&nodes.items[i], &devices->gpus.items[i]);
}

static int busy_percent(size_t gpu)
{
	return (int)device_number(&nodes.items[gpu], "gpu_busy_percent", "");
}

/* Each sample reads the ECC count, and there is no test kernel for these GPUs. */
static char *check(const char *id, const struct strvec *env)
{
	return NULL;
}

static void select_gpus(struct strvec *env, const char *ids)
{
	env_set(env, "HIP_VISIBLE_DEVICES", *ids ? ids : "-1");
	/* Some frameworks refuse to start when the two disagree. */
	if (env_get(env, "CUDA_VISIBLE_DEVICES"))
		env_set(env, "CUDA_VISIBLE_DEVICES", *ids ? ids : "-1");
}

const struct vendor amd_vendor = {
	.stack = "ROCm",
	.copies_environment = true,
	.installed = installed,
	.discover = discover,
	.sample = take_sample,
	.busy_percent = busy_percent,
	.check = check,
	.select = select_gpus,
};
