/*
 * Each process writes steps.PID.RANK. Its numbers are hexadecimal, and its lines are:
 *
 *   module N               the file module.PID.N has been loaded
 *   function HANDLE NAME   the handle is that kernel of the latest module with one; without a
 *                          name, its next call will say
 *   call HANDLE NAME DIMENSIONS (SIZE VALUE)...
 *   region SLOT ALLOCATION START OFFSET SIZE ON_HOST BEFORE AFTER    AFTER only if it was written
 *   indirect               the regions hold addresses, or are not all that the step was given
 *   step STACK KIND        ends the step that the lines above belong to
 */
#include "diagnose/trace_read.h"

#include "base/elf.h"
#include "base/files.h"
#include "base/strmap.h"
#include "diagnose/cubin.h"

#include <inttypes.h>

enum {
	LARGEST_TRACE = 1 << 30
};

/* What a handle stands for. Nothing is looked up until it is launched. */
struct binding {
	char *handle, *name;
	size_t modules; /* that had been loaded */
	struct kernel *kernel;
};

struct reading {
	const char *dir;
	const struct hunk_list *guilty;
	struct trace *trace;
	int process;
	VEC(struct span) modules;
	VEC(struct binding) bindings;
	struct strmap binding_of; /* by handle */
	struct step step;
};

struct placing {
	const struct hunk_list *guilty;
	struct kernel *kernel;
};

static uint64_t take_number(struct span *line)
{
	struct span word;

	return span_split(line, ' ', &word) ? strtoull(word.data, NULL, 16) : 0;
}

static double take_double(struct span *line)
{
	uint64_t bits = take_number(line);
	double value;

	memcpy(&value, &bits, sizeof(value));
	return value;
}

static struct fingerprint take_fingerprint(struct span *line)
{
	struct fingerprint print = {take_number(line)};

	print.wild = take_number(line);
	print.square = take_double(line);
	for (int at = 0; at < PROJECTIONS; at++)
		print.projections[at] = take_double(line);
	return print;
}

static void read_region(struct reading *reading, struct span line)
{
	struct region region = {(unsigned)take_number(&line)};

	region.allocation = (unsigned)take_number(&line);
	region.start = take_number(&line);
	region.offset = take_number(&line);
	region.size = take_number(&line);
	region.on_host = take_number(&line);
	region.before = take_fingerprint(&line);
	region.written = line.len;
	region.after = region.written ? take_fingerprint(&line) : region.before;
	VEC_PUSH(&reading->step.regions, region);
}

/* By its name and its folder's alone, since an installed copy may have been compiled. */
static bool is_copy_of(const char *compiled, const char *own)
{
	const char *folder = memrchr(own, '/', (size_t)MAX(path_name(own) - own - 1, 0));
	const char *tail = folder ? folder + 1 : own;
	size_t before = strlen(compiled) - strlen(tail);

	return string_ends(compiled, tail) && (!before || compiled[before - 1] == '/');
}

static void take_line(void *context, const char *file, int line)
{
	const struct placing *placing = context;
	struct kernel *kernel = placing->kernel;
	bool edited = false;

	if (placing->guilty)
		VEC_EACH (hunk, placing->guilty)
			edited |= hunk->first_line <= line && line <= hunk->last_line &&
				  is_copy_of(file, hunk->file);
	if (kernel->file && (kernel->edited || !edited))
		return;
	string_replace(&kernel->file, xstrdup(file));
	kernel->line = line;
	kernel->edited = edited;
}

static struct kernel *find_kernel(struct reading *reading, const struct binding *binding)
{
	struct kernel *kernel = xcalloc(1, sizeof(*kernel));

	kernel->name = xstrdup(binding->name);
	for (size_t at = binding->modules; !kernel->code && at-- > 0;) {
		kernel->code = cubin_code_hash(reading->modules.items[at], kernel->name);
		if (!kernel->code)
			continue;
		kernel->has_variables = cubin_has_variables(reading->modules.items[at]);
		cubin_each_line(reading->modules.items[at], kernel->name, take_line,
				&(struct placing){reading->guilty, kernel});
	}
	VEC_PUSH(&reading->trace->kernels, kernel);
	return kernel;
}

/* Takes the handle and the name from the line. A copy has no handle, and goes by its name. */
static struct binding *take_binding(struct reading *reading, struct span *line, bool anew)
{
	struct span handle = {0}, name = {0};
	bool is_copy;
	struct binding *known;
	int at;

	span_split(line, ' ', &handle);
	span_split(line, ' ', &name);
	is_copy = span_equals(handle, "0");
	at = strmap_get_span(&reading->binding_of, is_copy ? name : handle);
	known = (size_t)at < reading->bindings.len ? reading->bindings.items + at : NULL;
	if (!anew && known && span_equals(name, known->name))
		return known;
	VEC_PUSH(&reading->bindings,
		 (struct binding){span_dup(is_copy ? name : handle), span_dup(name),
				  is_copy ? 0 : reading->modules.len});
	strmap_set(&reading->binding_of, VEC_LAST(&reading->bindings)->handle,
		   (int)reading->bindings.len - 1);
	return VEC_LAST(&reading->bindings);
}

static void read_call(struct reading *reading, struct span line)
{
	struct binding *binding = take_binding(reading, &line, false);
	struct kernel_call call = {0};

	if (!binding->kernel)
		binding->kernel = find_kernel(reading, binding);
	call.kernel = binding->kernel;
	for (int at = 0; at < DIMENSIONS; at++)
		call.dimensions[at] = take_number(&line);
	while (line.len) {
		bool is_struct = take_number(&line) > sizeof(uint64_t);

		VEC_PUSH(&call.arguments, (struct argument){take_number(&line), is_struct});
	}
	VEC_PUSH(&reading->step.calls, call);
}

static void end_step(struct reading *reading, struct span line)
{
	struct step *step = &reading->step;

	step->process = reading->process;
	step->stack = take_number(&line);
	for (int kind = 0; step_kind_names[kind]; kind++)
		if (span_equals(line, step_kind_names[kind]))
			step->kind = (enum step_kind)kind;
	VEC_PUSH(&reading->trace->steps, *step);
	*step = (struct step){0};
}

static void map_module(struct reading *reading, struct span line)
{
	char *path = xasprintf("%s/module.%d.%" PRIu64, reading->dir, reading->process,
			       take_number(&line));

	VEC_PUSH(&reading->modules, elf_map(path));
	free(path);
}

static void read_process(struct reading reading, const char *path)
{
	struct buf text = {0};
	struct span rest, line;

	file_read(path, LARGEST_TRACE, &text, NULL);
	for (rest = buf_span(&text); span_split(&rest, '\n', &line);)
		if (span_take(&line, "region "))
			read_region(&reading, line);
		else if (span_take(&line, "call "))
			read_call(&reading, line);
		else if (span_take(&line, "step "))
			end_step(&reading, line);
		else if (span_equals(line, "indirect"))
			reading.step.indirect = true;
		else if (span_take(&line, "function "))
			take_binding(&reading, &line, true);
		else if (span_take(&line, "module "))
			map_module(&reading, line);
	VEC_EACH (module, &reading.modules)
		elf_unmap(*module);
	VEC_EACH (binding, &reading.bindings) {
		free(binding->handle);
		free(binding->name);
	}
	VEC_RELEASE(&reading.modules);
	VEC_RELEASE(&reading.bindings);
	strmap_release(&reading.binding_of);
	step_release(&reading.step);
	buf_release(&text);
}

static int process_of(const char *path)
{
	return (int)strtol(path_name(path) + strlen("steps."), NULL, 10);
}

static int compare_processes(const void *a, const void *b)
{
	const char *left = *(char *const *)a, *right = *(char *const *)b;
	int by_rank = strverscmp(strrchr(left, '.'), strrchr(right, '.'));

	return by_rank ? by_rank : process_of(left) - process_of(right);
}

bool trace_exists(const char *dir)
{
	struct strvec paths = {0};
	bool exists;

	files_matching(dir, "stack.*", &paths);
	exists = paths.len;
	strvec_release(&paths);
	return exists;
}

void trace_read(const char *dir, const struct hunk_list *guilty, struct trace *trace)
{
	struct strvec paths = {0};

	files_matching(dir, "steps.*", &paths);
	if (paths.len)
		qsort((void *)paths.items, paths.len, sizeof(*paths.items), compare_processes);
	VEC_EACH (path, &paths)
		read_process((struct reading){dir, guilty, trace, process_of(*path)}, *path);
	strvec_release(&paths);
}
