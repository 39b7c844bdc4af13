#include "support/unit.h"

#include "base/files.h"
#include "device/health.h"
#include "device/vendor.h"
#include "diagnose/tools.h"

#include <sys/stat.h>

static char *root;

static int make_root(void **state)
{
	root = temporary_folder();
	amd_system_root = root;
	return 0;
}

static int remove_root(void **state)
{
	tree_remove(root);
	free(root);
	return 0;
}

/* Takes over `name`. */
static void put(char *name, const char *text)
{
	char *path = path_join(root, name), *folder = path_parent(path);

	assert_int_equal(dir_create(folder, NULL), 0);
	assert_int_equal(file_write(path, span_of(text), NULL), 0);
	chmod(path, 0755);
	free(folder);
	free(path);
	free(name);
}

/* A CPU, then four GPUs of which a container was not given the second. */
static void put_amd_machine(void)
{
	put(xstrdup("dev/kfd"), "");
	put(xstrdup("opt/rocm/.info/version"), "6.2.0-66\n");
	for (int node = 0; node < 5; node++) {
		char *properties = xasprintf("simd_count %d\ngfx_target_version 90010\n"
					     "drm_render_minor %d\nunique_id %d\n",
					     node ? 440 : 0, 127 + node, 0xa0 + node);

		put(xasprintf("sys/class/kfd/kfd/topology/nodes/%d/properties", node), properties);
		put(xasprintf("sys/class/drm/renderD%d/device/mem_info_vram_total", 127 + node),
		    node == 3 ? "2147483648\n" : "1073741824\n");
		if (node != 2)
			put(xasprintf("dev/dri/renderD%d", 127 + node), "");
		free(properties);
	}
	put(xstrdup("sys/class/drm/renderD131/device/ras/umc_err_count"), "ue: 3\nce: 0\n");
}

static void amd_variables_filter_in_layers(void **state)
{
	struct devices devices = {.vendor = &amd_vendor};
	struct strvec env = {0};

	put_amd_machine();
	strvec_push_each(&env, "ROCR_VISIBLE_DEVICES=GPU-00000000000000a4,0,1",
			 "HIP_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES=2,0");
	assert_true(amd_vendor.installed(&env));
	amd_vendor.discover(&devices, &env);
	devices_name_platform(&devices);
	assert_string_equal(devices.platform.key, "gfx90a, ROCm 6");
	assert_int_equal(devices.gpus.len, 2);
	assert_int_equal(devices.gpus.items[0].total_mib, 2048);
	assert_null(devices.gpus.items[0].problem);
	assert_contains(devices.gpus.items[1].problem, "ECC");

	devices_select(&devices, &(struct intvec){(int[]){0}, 1, 1}, &env);
	assert_string_equal(env_get(&env, "HIP_VISIBLE_DEVICES"), "2");
	assert_string_equal(env_get(&env, "CUDA_VISIBLE_DEVICES"), "2");
	devices_release(&devices);
	strvec_release(&env);
}

static void only_hardware_xids_retire_a_gpu(void **state)
{
	static const int harmless[] = {13, 31, 43, 45, 63, 92, 109, 145},
			 fatal[] = {48, 79, 95, 155};

	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		assert_null(xid_problem((uint64_t)harmless[i]));
	for (size_t i = 0; i < COUNT_OF(fatal); i++) {
		char *problem = xid_problem((uint64_t)fatal[i]);

		assert_non_null(problem);
		free(problem);
	}
}

static void tools_are_found_in_the_toolkit_and_in_pip_packages(void **state)
{
	struct strvec env = {0};
	struct toolbox tools;

	put(xstrdup("cuda [13]/bin/cuda-gdb"), "");
	put(xstrdup("cuda [13]/compute-sanitizer/compute-sanitizer"), "");
	put(xstrdup("venv [1]/bin/python3"), "");
	put(xstrdup("venv [1]/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13"), "");
	strvec_pushf(&env, "CUDA_HOME=%s/cuda [13]", root);
	strvec_pushf(&env, "PATH=%s/venv [1]/bin", root);
	toolbox_find(&tools, &env);
	assert_contains(tools.sanitizer, "cuda [13]/compute-sanitizer/");
	assert_contains(tools.cupti, "site-packages/nvidia/cu13");
	assert_string_equal(tools.debugger, tools.cuda_gdb);
	assert_null(toolbox_lacks(&tools, TOOL_FILL_JUNK));
	toolbox_release(&tools);
	assert_contains(toolbox_lacks(&tools, TOOL_RACECHECK), "install");
	assert_contains(toolbox_lacks(&tools, TOOL_PROBE), "nvidia-cuda-cupti");
	assert_null(toolbox_lacks(&tools, TOOL_NONE));
	strvec_release(&env);
}

static void memcheck_pads_and_excludes_the_core_dump(void **state)
{
	struct command command = {0};
	struct buf line = {0};

	strvec_push_each(&command.argv, "./suite", "--flag");
	strvec_push_each(&command.env, "CUDA_ENABLE_COREDUMP_ON_EXCEPTION=1", "KEPT=1");
	toolbox_apply(&(struct toolbox){.sanitizer = "sanitizer"}, TOOL_MEMCHECK, "agents", "dir",
		      &command);
	strvec_join(&command.argv, " ", &line);
	assert_contains(line.data, "sanitizer --tool memcheck --target-processes all");
	assert_contains(line.data, "--error-exitcode 86 --padding 128 ./suite --flag");
	assert_int_equal(command.env.len, 1);
	buf_release(&line);
	command_release(&command);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(amd_variables_filter_in_layers),
		cmocka_unit_test(only_hardware_xids_retire_a_gpu),
		cmocka_unit_test(tools_are_found_in_the_toolkit_and_in_pip_packages),
		cmocka_unit_test(memcheck_pads_and_excludes_the_core_dump),
	};

	return cmocka_run_group_tests(tests, make_root, remove_root);
}
