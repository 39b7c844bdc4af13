#include "support/unit.h"

#include "base/embedded.h"
#include "base/files.h"
#include "config/stacks_patterns.h"
#include "diagnose/log_stream.h"

struct fixture {
	struct stacks *stacks;
	struct strvec env;
	char *dir;
};

static int set_up(void **state)
{
	struct fixture *fixture = xcalloc(1, sizeof(*fixture));
	struct error err;

	if (stacks_load(&fixture->stacks, NULL, &err))
		fail_msg("%s", err.message);
	fixture->dir = temporary_folder();
	*state = fixture;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	stacks_free(fixture->stacks);
	strvec_release(&fixture->env);
	tree_remove(fixture->dir);
	free(fixture->dir);
	free(fixture);
	return 0;
}

/* The value of `variable` after applying `classes` to an environment that holds only `given`. */
static const char *after(struct fixture *fixture, unsigned classes, const char *given,
			 const char *variable)
{
	const char *value;

	strvec_release(&fixture->env);
	if (given)
		strvec_push(&fixture->env, given);
	assert_int_equal(stacks_apply(fixture->stacks, classes, fixture->dir, &fixture->env, NULL),
			 0);
	value = env_get(&fixture->env, variable);
	return value ? value : "(unset)";
}

static void switches_merge_with_the_users_values(void **state)
{
	static const struct {
		unsigned classes;
		const char *given, *variable, *expected;
	} cases[] = {
		{SWITCH_SYNC_LAUNCH, "CUDA_LAUNCH_BLOCKING=0", "CUDA_LAUNCH_BLOCKING", "1"},
		{SWITCH_NO_CACHE, NULL, "CUDA_LAUNCH_BLOCKING", "(unset)"},
		{SWITCHES_DIAGNOSTIC, NULL, "PYTORCH_NO_CUDA_MEMORY_CACHING", "(unset)"},
		{SWITCHES_DIAGNOSTIC, NULL, "CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "(unset)"},
		{SWITCH_BETTER_TRACE, "NCCL_DEBUG=INFO", "NCCL_DEBUG", "INFO"},
		{SWITCH_BETTER_TRACE, NULL, "TORCH_DISABLE_ADDR2LINE", "1"},
		{SWITCH_SERIAL_COMPILE, "NVFUSER_DISABLE=fma", "NVFUSER_DISABLE",
		 "fma,parallel_compile"},
		{SWITCH_SERIAL_COMPILE, "NVFUSER_DISABLE=", "NVFUSER_DISABLE", "parallel_compile"},
		{SWITCH_SERIAL_COMPILE, "NVFUSER_DISABLE=a(b,c),", "NVFUSER_DISABLE",
		 "a(b,c),parallel_compile"},
		{SWITCH_SERIAL_COMPILE, "NVFUSER_DISABLE=parallel_compile,fma", "NVFUSER_DISABLE",
		 "parallel_compile,fma"},
		{SWITCH_NO_CACHE, "NVFUSER_ENABLE=kernel_db,id_model", "NVFUSER_ENABLE",
		 "id_model"},
		{SWITCH_NO_CACHE, "NVFUSER_ENABLE=kernel_db", "NVFUSER_ENABLE", "(unset)"},
		{SWITCH_SERIAL_COMPILE, "MAKEFLAGS=k -j8", "MAKEFLAGS", "k -j8 -j1"},
		{SWITCH_SYNC_LAUNCH, "XLA_FLAGS=--a=1", "XLA_FLAGS",
		 "--a=1 --xla_gpu_enable_command_buffer="},
		{SWITCHES_DIAGNOSTIC, "XLA_FLAGS=/etc/flags.txt", "XLA_FLAGS", "/etc/flags.txt"},
		{SWITCH_NO_CACHE, NULL, "XLA_FLAGS", "(unset)"},
		{SWITCH_NO_CACHE, "XLA_FLAGS=--xla_gpu_kernel_cache_file=f", "XLA_FLAGS",
		 "--xla_gpu_kernel_cache_file=f --xla_gpu_kernel_cache_file="},
		{SWITCH_BETTER_TRACE, "TORCH_SYMBOLIZE_MODE=1", "TORCH_DISABLE_ADDR2LINE",
		 "(unset)"},
		{SWITCH_CORE_DUMP, "CUDA_COREDUMP_GENERATION_FLAGS=skip_abort",
		 "CUDA_COREDUMP_GENERATION_FLAGS",
		 "skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_string_equal(
			after(*state, cases[i].classes, cases[i].given, cases[i].variable),
			cases[i].expected);
}

static void caches_move_to_new_private_folders(void **state)
{
	struct fixture *fixture = *state;
	const char *cache =
		after(fixture, SWITCH_NO_CACHE, "TRITON_CACHE_DIR=/mine", "TRITON_CACHE_DIR");

	assert_string_equal(path_below(cache, fixture->dir), "triton");
	assert_true(dir_exists(cache));
	assert_string_equal(path_below(after(fixture, SWITCH_CORE_DUMP, NULL, "CUDA_COREDUMP_FILE"),
				       fixture->dir),
			    "core.%h.%p");
}

static void every_kernel_cache_is_moved(void **state)
{
	static const char *const variables[] = {"FLASHINFER_WORKSPACE_BASE",
						"DG_JIT_CACHE_DIR",
						"VLLM_CACHE_ROOT",
						"TILELANG_CACHE_DIR",
						"CUTE_DSL_CACHE_DIR",
						"CACHEDB",
						"POCL_CACHE_DIR",
						"TI_OFFLINE_CACHE_FILE_PATH",
						"MIOPEN_USER_DB_PATH",
						"TORCHINDUCTOR_CACHE_DIR"};
	struct fixture *fixture = *state;

	for (size_t i = 0; i < COUNT_OF(variables); i++)
		assert_non_null(path_below(after(fixture, SWITCH_NO_CACHE, NULL, variables[i]),
					   fixture->dir));
	assert_null(env_get(&fixture->env, "TORCHINDUCTOR_FORCE_DISABLE_CACHES"));
}

static void downloads_stay_the_users(void **state)
{
	struct fixture *fixture = *state;
	char *home = xasprintf("HOME=%s/home", fixture->dir);
	char *cubin = path_join(fixture->dir, "home/.cache/flashinfer/cubins/gemm");
	char *linked;

	assert_int_equal(dir_create(cubin, NULL), 0);
	linked = path_join(after(fixture, SWITCH_NO_CACHE, home, "FLASHINFER_WORKSPACE_BASE"),
			   ".cache/flashinfer/cubins/gemm");
	assert_true(dir_exists(linked));
	tree_remove(env_get(&fixture->env, "FLASHINFER_WORKSPACE_BASE"));
	assert_true(dir_exists(cubin));
	free(home);
	free(cubin);
	free(linked);
}

static void sharing_a_gpu_changes_no_variable_of_the_users(void **state)
{
	struct fixture *fixture = *state;
	json_t *extra = json_loads("[{\"name\":\"a\",\"switches\":["
				   "{\"classes\":[\"share-gpu\",\"no-memory-pool\"],\"variable\":"
				   "\"POOL\",\"value\":\"off\"},"
				   "{\"classes\":[\"share-gpu\"],\"variable\":\"FLAGS\",\"value\":"
				   "\"-s\",\"merge\":\"space-list\"},"
				   "{\"classes\":[\"share-gpu\"],\"variable\":\"TF_FORCE_GPU_ALLOW_"
				   "GROWTH\",\"value\":\"false\"}]}]",
				   0, NULL);

	stacks_free(fixture->stacks);
	assert_int_equal(stacks_load(&fixture->stacks, extra, NULL), 0);
	json_decref(extra);
	assert_string_equal(after(fixture, SWITCH_SHARE_GPU, "POOL=async", "POOL"), "async");
	assert_string_equal(after(fixture, SWITCH_SHARE_GPU, "FLAGS=-a", "FLAGS"), "-a");
	assert_string_equal(after(fixture, SWITCH_SHARE_GPU, NULL, "POOL"), "off");
	assert_string_equal(env_get(&fixture->env, "TF_FORCE_GPU_ALLOW_GROWTH"), "false");
	assert_null(env_get(&fixture->env, "CUDF_PANDAS_RMM_MODE"));
	assert_string_equal(after(fixture, SWITCH_SHARE_GPU | SWITCH_NO_POOL, "POOL=async", "POOL"),
			    "off");
}

static void assert_dropped(struct fixture *fixture, const char *output, const char *expected)
{
	char *dropped = stacks_drop_rejected(fixture->stacks, span_of(output));

	assert_string_equal(dropped ? dropped : "", expected);
	free(dropped);
}

static void a_rejected_switch_is_dropped_once(void **state)
{
	static const char refusal[] = "Parsing DISABLE failed. Invalid option: 'nvrtc_caching'\n"
				      "Available options: fma, parallel_compile";

	assert_dropped(*state, "Parsing DISABLE failed. Invalid option: 'users_typo'", "");
	assert_dropped(*state, refusal, "NVFUSER_DISABLE=nvrtc_caching");
	assert_dropped(*state, refusal, "");
	assert_string_equal(after(*state, SWITCHES_DIAGNOSTIC, NULL, "NVFUSER_DISABLE"),
			    "parallel_compile");
	assert_dropped(
		*state,
		"F0 parse.cc:2] Unknown flag in XLA_FLAGS: --xla_gpu_enable_command_buffer=\r\n",
		"XLA_FLAGS=--xla_gpu_enable_command_buffer=");
}

static void seeds_are_valid_and_the_users_are_kept(void **state)
{
	struct fixture *fixture = *state;

	strvec_push_each(&fixture->env, "PYTHONHASHSEED=0", "GTEST_RANDOM_SEED=0");
	for (uint64_t random = 0; random < 200; random++) {
		struct strvec seeds = {0};
		int seed;

		stacks_choose_seeds(fixture->stacks, &fixture->env, random, &seeds);
		assert_string_equal(env_get(&seeds, "PYTHONHASHSEED"), "0");
		assert_true(string_to_int(env_get(&seeds, "NVFUSER_TEST_RANDOM_SEED"), &seed));
		assert_true(string_to_int(env_get(&seeds, "GTEST_RANDOM_SEED"), &seed));
		assert_in_range(seed, 1, 99999);
		strvec_release(&seeds);
	}
}

static void known_variables_are_never_secrets_or_local_folders(void **state)
{
	const struct stacks *stacks = ((struct fixture *)*state)->stacks;

	assert_true(stacks_know_variable(stacks, "NVFUSER_DUMP=ptx"));
	assert_true(stacks_know_variable(stacks, "PYTHONHASHSEED"));
	assert_true(stacks_know_variable(stacks, "CUDA_LAUNCH_BLOCKING"));
	assert_true(stacks_know_variable(stacks, "PTXAS_OPTIONS=-O1"));
	assert_false(stacks_know_variable(stacks, "PYTORCH_UPLOAD_TOKEN=x"));
	assert_false(stacks_know_variable(stacks, "TRITON_CACHE_DIR"));
	assert_false(stacks_know_variable(stacks, "HOME"));
	assert_false(stacks_know_variable(stacks, "NCCL_VERSION=2.26"));
}

static void built_in_patterns_compile_and_have_needles(void **state)
{
	struct stacks *stacks = ((struct fixture *)*state)->stacks;
	struct profile all = {0};
	struct error err;

	for (const struct embedded_file *file = embedded_files; file->path; file++) {
		json_t *json = string_starts(file->path, "configs/stacks/")
				       ? json_loads(file->data, 0, NULL)
				       : NULL;

		if (json && profile_add(&all, json, true, &err))
			fail_msg("%s: %s", file->path, err.message);
		json_decref(json);
	}
	profile_release(&all);
	stacks_index(stacks, python_trace_words);
	assert_int_equal(regex_compile(&stacks->prefix, NULL), 0);
	VEC_EACH (position, &stacks->unsieved)
		if (!stacks->all.patterns.items[*position].inside)
			fail_msg("no needle: %s",
				 stacks->all.patterns.items[*position].match.source);
}

static void needles_are_text_that_every_match_holds(void **state)
{
	static const char *const cases[][2] = {
		{"^abc (?:x|y) defgh\\d+", " defgh"},
		{"colou?r", "colo"},
		{"long text|other", ""},
		{"(?i)any case", ""},
		{"a\\.b\\(c[x)]", "a.b(c"},
		{"ab{path}wxyz{2,}", "wxy"},
		{"ab\\x41cdefg", "ab"},
		{"a(?<file>inner text)b", "inner text"},
		{"ab(?:optional)?", "ab"},
		{"ab(?!never this)", "ab"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct buf text = {0};

		regex_required_text(&(struct regex){.source = (char *)cases[i][0]}, &text);
		assert_string_equal(buf_string(&text), cases[i][1]);
		buf_release(&text);
	}
}

static void a_bad_profile_is_refused_by_name(void **state)
{
	static const char *const cases[][2] = {
		{"[{\"name\":\"a\",\"swiches\":[]}]",
		 "stacks[0]: unknown key \"swiches\"; did you mean \"switches\"?"},
		{"[{\"name\":\"a\",\"switches\":[{\"classes\":[\"nocache\"]}]}]",
		 "did you mean \"no-cache\"?"},
		{"[{\"name\":\"a\",\"switches\":[{\"variable\":\"A\"}]}]",
		 "switches[0]: needs \"classes\""},
		{"[{\"name\":\"a\",\"switches\":[{\"value\":1}]}]",
		 "switches[0]: value: expected a string"},
		{"[{\"name\":\"a\",\"switches\":[{\"classes\":[\"core-dump\"],\"variable\":\"A\","
		 "\"value\":\"skip_abort\"}]}]",
		 "hides GPU faults"},
		{"[{\"name\":\"a\",\"patterns\":[{\"kind\":\"race\",\"match\":\"(\"}]}]",
		 "patterns[0]: invalid regular expression"},
		{"[{\"name\":\"a\",\"patterns\":[{\"kind\":\"race\",\"match\":\"(?<kernal>a)\"}]}]",
		 "did you mean <kernel>?"},
		{"[{\"name\":\"a\",\"seeds\":[{\"variable\":\"S\"}]}]", "seeds[0]: needs"},
		{"[{\"name\":\"a\",\"version\":2}]", "version is 2"},
		{"[{\"name\":\"a\",\"switches\":[{\"classes\":[\"no-cache\"],\"variable\":\"A\","
		 "\"value\":\"1\",\"downloads\":\"models\"}]}]",
		 "inside a folder below ${dir}"},
		{"[{}]", "needs a \"name\""},
		{"[3]", "stacks[0]: expected an object"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		json_t *extra = json_loads(cases[i][0], 0, NULL);
		struct stacks *stacks;
		struct error err;

		assert_int_equal(stacks_load(&stacks, extra, &err), -1);
		assert_int_equal(err.kind, ERR_USAGE);
		assert_contains(err.message, cases[i][1]);
		json_decref(extra);
	}
}

#define WITH_STACKS(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_STACKS(switches_merge_with_the_users_values),
		WITH_STACKS(caches_move_to_new_private_folders),
		WITH_STACKS(every_kernel_cache_is_moved),
		WITH_STACKS(downloads_stay_the_users),
		WITH_STACKS(sharing_a_gpu_changes_no_variable_of_the_users),
		WITH_STACKS(a_rejected_switch_is_dropped_once),
		WITH_STACKS(seeds_are_valid_and_the_users_are_kept),
		WITH_STACKS(known_variables_are_never_secrets_or_local_folders),
		WITH_STACKS(built_in_patterns_compile_and_have_needles),
		cmocka_unit_test(needles_are_text_that_every_match_holds),
		cmocka_unit_test(a_bad_profile_is_refused_by_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
