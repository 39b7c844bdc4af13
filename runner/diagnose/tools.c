#include "diagnose/tools.h"

#include "base/files.h"
#include "device/toolkit.h"

/* The first file that one of the NULL-ended patterns matches, below the first root that has one. */
static char *find_below(const struct strvec *roots, const char *const *patterns)
{
	struct strvec matches = {0};
	char *found;

	VEC_EACH (root, roots)
		for (const char *const *pattern = patterns; *pattern && !matches.len; pattern++)
			files_matching(*root, *pattern, &matches);
	found = matches.len ? path_absolute(matches.items[0]) : NULL;
	strvec_release(&matches);
	return found;
}

static char *find_program(const char *name, const struct strvec *roots, const struct strvec *env)
{
	struct buf search = {0};
	char *found;

	buf_puts(&search, env_get(env, "PATH") ? env_get(env, "PATH") : "/usr/bin");
	VEC_EACH (root, roots)
		buf_printf(&search, ":%s/bin:%s/compute-sanitizer", *root, *root);
	found = program_find(name, search.data, NULL);
	buf_release(&search);
	return found;
}

static char *find_cupti(const struct strvec *toolkits, const struct strvec *env)
{
	static const char *const in_folder[] = {"libcupti.so*", NULL};
	static const char *const in_prefix[] = {
		"extras/CUPTI/lib64/libcupti.so*",
		"lib*/libcupti.so*",
		"targets/*/lib/libcupti.so*",
		"lib/python3*/*-packages/nvidia/cu*/lib/libcupti.so*",
		"lib/*-linux-gnu/libcupti.so*",
		NULL,
	};
	struct span rest = span_of(env_get(env, "LD_LIBRARY_PATH")), folder;
	struct strvec roots = {0};
	char *found;

	while (span_split(&rest, ':', &folder))
		if (folder.len)
			strvec_push_owned(&roots, span_dup(folder));
	found = find_below(&roots, in_folder);
	strvec_release(&roots);
	if (found)
		return found;
	/* pip's copy was installed for the frameworks under test, so it suits their driver. */
	python_roots(env, &roots);
	strvec_push_array(&roots, toolkits->items);
	strvec_push_each(&roots, "/usr/local", "/usr");
	found = find_below(&roots, in_prefix);
	strvec_release(&roots);
	return found;
}

void toolbox_find(struct toolbox *tools, const struct strvec *env)
{
	struct strvec roots = {0};

	toolkit_roots(env, &roots);
	*tools = (struct toolbox){
		.cuda_gdb = find_program("cuda-gdb", &roots, env),
		.sanitizer = find_program("compute-sanitizer", &roots, env),
		.debugger = find_program("gdb", &roots, env),
		.symbolizer = find_program("addr2line", &roots, env),
		.cupti = find_cupti(&roots, env),
	};
	if (!tools->debugger)
		tools->debugger = xstrdup(tools->cuda_gdb);
	strvec_release(&roots);
}

void toolbox_release(struct toolbox *tools)
{
	free(tools->cuda_gdb);
	free(tools->sanitizer);
	free(tools->debugger);
	free(tools->symbolizer);
	free(tools->cupti);
	*tools = (struct toolbox){0};
}

const char *toolbox_lacks(const struct toolbox *tools, enum tool tool)
{
	if (tool_is_sanitizer(tool) && !tools->sanitizer)
		return "compute-sanitizer was not found: install the CUDA Toolkit's cuda-sanitizer "
		       "package, and put it on PATH or set CUDA_HOME";
	if (instruments[tool].carrier == CARRIER_PROBE && !tools->cupti)
		return "libcupti was not found: install the CUDA Toolkit's cuda-cupti package or "
		       "pip's nvidia-cuda-cupti, or put its folder on LD_LIBRARY_PATH";
	return NULL;
}

static void wrap_in_sanitizer(const char *sanitizer, enum tool tool, struct command *command)
{
	struct span options = span_of(instruments[tool].option), word;
	struct strvec argv = {0};

	strvec_push_each(&argv, sanitizer, "--tool", tool_names[tool]);
	strvec_push_each(&argv, "--target-processes", "all", "--print-limit", "20");
	/* Libraries probe the driver with calls that fail, and a test may never reach the GPU. */
	strvec_push_each(&argv, "--report-api-errors", "no", "--require-cuda-init", "no");
	strvec_push_each(&argv, "--launch-timeout", "0", "--error-exitcode");
	strvec_pushf(&argv, "%d", SANITIZER_EXIT_STATUS);
	while (span_split(&options, ' ', &word))
		strvec_push_owned(&argv, span_dup(word));
	strvec_push_array(&argv, command->argv.items);
	strvec_release(&command->argv);
	command->argv = argv;
	env_unset(&command->env, "CUDA_INJECTION64_PATH");
}

static void inject_probe(const char *cupti, enum tool tool, const char *agents, const char *dir,
			 struct strvec *env)
{
	char *probe = path_join(agents, "probe.so");
	struct strvec options = {0};

	env_set(env, "CUDA_INJECTION64_PATH", probe);
	env_set(env, "CULPRIT_CUPTI", cupti);
	if (tool != TOOL_NONE)
		env_set(env, "CULPRIT_PROBE_DIR", dir);
	strvec_push_each(&options, instruments[tool].option);
	env_apply(env, &options);
	strvec_release(&options);
	free(probe);
}

/* Moving allocations is not worth displacing a core dump, or a tool of the user's. */
static bool can_shift(const struct toolbox *tools, const struct strvec *env)
{
	return tools->cupti && env_get(env, "CULPRIT_SHIFT") &&
	       !env_get(env, "CUDA_INJECTION64_PATH") &&
	       !string_equals(env_get(env, "CUDA_ENABLE_COREDUMP_ON_EXCEPTION"), "1");
}

void toolbox_apply(const struct toolbox *tools, enum tool tool, const char *agents, const char *dir,
		   struct command *command)
{
	if (tool == TOOL_NONE ? !can_shift(tools, &command->env) : !!toolbox_lacks(tools, tool))
		return;
	if (!command->env.len)
		env_inherit(&command->env);
	/* The driver serves one developer tool at a time, and a core dump counts as one. */
	env_unset(&command->env, "CUDA_ENABLE_COREDUMP_ON_EXCEPTION");
	if (tool_is_sanitizer(tool))
		wrap_in_sanitizer(tools->sanitizer, tool, command);
	else
		inject_probe(tools->cupti, tool, agents, dir, &command->env);
}

void debugger_command(const char *debugger, struct command *command)
{
	static const char *const settings[] = {
		"set width 0", "set auto-load python-scripts off", "set filename-display absolute",
		"set print frame-arguments none", /* they are long, and may hold secrets */
	};

	strvec_push_each(&command->argv, debugger, "-batch", "-nx");
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		strvec_push_each(&command->argv, "-iex", settings[i]);
	env_inherit(&command->env);
	env_unset(&command->env, "DEBUGINFOD_URLS");
	env_set(&command->env, "LC_ALL", "C");
}
