#include "diagnose/inspect_symbols.h"

#include "diagnose/inspect_elf.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>

#define SYMBOLIZER_SECONDS 10.0

char *symbol_demangle(const char *name)
{
	static char *(*demangle)(const char *, char *, size_t *, int *);
	char *readable = NULL;
	int status;

	if (!demangle) {
		void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

		demangle = library ? dlsym(library, "__cxa_demangle") : NULL;
	}
	/* Without the prefix, a kernel called "f" would become "float". */
	if (demangle && string_starts(name, "_Z"))
		readable = demangle(name, NULL, NULL, &status);
	return readable ? readable : xstrndup(name, strlen(name));
}

/* One run answers for every frame of the module, as reading its debug information is slow. */
static void ask_symbolizer(const char *symbolizer, const char *module,
			   const struct host_frame *frames, size_t count, struct buf *answers)
{
	const struct command_options options = {.timeout = SYMBOLIZER_SECONDS,
						.discard_stderr = true};
	struct command command = {0};
	struct command_result result;
	struct buf output = {0};
	struct span rest, line;
	size_t at = 0, next = 0;

	strvec_push_each(&command.argv, symbolizer, "-a", "-f", "-i", "-C", "-e", module);
	for (size_t i = 0; i < count; i++)
		if (string_equals(frames[i].module, module))
			strvec_pushf(&command.argv, "%" PRIx64, frames[i].address - 1);
	command_run(&command, &options, &output, &result, NULL);
	for (rest = buf_span(&output); span_split(&rest, '\n', &line);) {
		if (span_starts(line, "0x")) {
			while (next < count && !string_equals(frames[next].module, module))
				next++;
			at = next++;
		} else if (at < count) {
			buf_printf(&answers[at], "%.*s\n", SPAN_ARGS(line));
		}
	}
	buf_release(&output);
	command_release(&command);
}

/* An answer is a function and a place for each inlined call. False if it places none. */
static bool print_answer(struct span answer, uint64_t address, int *number)
{
	struct span function, place;
	int first = *number;

	while (span_split(&answer, '\n', &function) && span_split(&answer, '\n', &place)) {
		const char *remark = span_find(place, " (discriminator");

		if (remark)
			place.len = (size_t)(remark - place.data);
		if (place.len && !span_starts(place, "??") && !span_find(place, ":?"))
			printf("#%-2d 0x%016" PRIx64 " in %.*s () at %.*s\n", (*number)++, address,
			       SPAN_ARGS(function), SPAN_ARGS(place));
	}
	return *number > first;
}

void symbols_print_stack(const struct toolbox *tools, const struct host_frame *frames, size_t count)
{
	struct buf *answers = xcalloc(count + 1, sizeof(*answers));
	struct strvec asked = {0};
	int number = 0;

	for (size_t i = 0; i < count; i++) {
		const struct host_frame *frame = &frames[i];
		struct span file = elf_map(frame->module);

		if (tools->symbolizer && !strvec_contains(&asked, frame->module) &&
		    elf_has_section(file, ".debug_line")) {
			strvec_push(&asked, frame->module);
			ask_symbolizer(tools->symbolizer, frame->module, frames, count, answers);
		}
		if (!print_answer(buf_span(&answers[i]), frame->address, &number)) {
			const char *symbol = elf_function_at(file, frame->address - 1);
			char *name = symbol_demangle(symbol ? symbol : "??");

			printf("#%-2d 0x%016" PRIx64 " in %s () from %s\n", number++,
			       frame->address, name, frame->module);
			free(name);
		}
		elf_unmap(file);
	}
	for (size_t i = 0; i < count; i++)
		buf_release(&answers[i]);
	free(answers);
	strvec_release(&asked);
}
