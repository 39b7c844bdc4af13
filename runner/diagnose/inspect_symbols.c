#include "diagnose/inspect_symbols.h"

#include "base/elf.h"
#include "base/files.h"
#include "base/strmap.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#define SYMBOLIZER_SECONDS 10.0
/* The end of the name of the file that nvcc hands to the host's compiler. */
#define NVCC_HOST_FILE ".cudafe1.cpp:"

enum {
	LARGEST_ANSWER = 1 << 20
};

struct host_frame {
	char *module;
	uint64_t address; /* of the return, as the module's file counts */
};

/* The frames of one module that the symbolizer is asked about, as positions in the stack. */
struct question {
	const char *module;
	const struct host_frame *frames;
	struct intvec asked;
};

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

/* One run answers for every frame, as reading debug information is slow. False if too slow. */
static bool ask_symbolizer(const char *symbolizer, const struct question *question,
			   struct buf *answers)
{
	const struct command_options options = {.timeout = SYMBOLIZER_SECONDS,
						.discard_stderr = true};
	struct command command = {0};
	struct command_result result = {0};
	struct buf output = {0};
	struct span rest, line;
	size_t begun = 0;

	strvec_push_each(&command.argv, symbolizer, "-a", "-f", "-i", "-C", "-e", question->module);
	VEC_EACH (at, &question->asked)
		strvec_pushf(&command.argv, "%" PRIx64, question->frames[*at].address - 1);
	command_run(&command, &options, &output, &result, NULL);
	for (rest = buf_span(&output); !result.timed_out && span_split(&rest, '\n', &line);) {
		if (span_starts(line, "0x"))
			begun++;
		else if (begun && begun <= question->asked.len)
			buf_printf(&answers[question->asked.items[begun - 1]], "%.*s\n",
				   SPAN_ARGS(line));
	}
	buf_release(&output);
	command_release(&command);
	return !result.timed_out;
}

/* Appends the source file of a frame, or "??". */
static void ask_debugger(const char *debugger, const struct host_frame *frame, struct buf *file)
{
	static const char opening[] = " of \"";
	const struct command_options options = {.timeout = SYMBOLIZER_SECONDS,
						.discard_stderr = true};
	struct command command = {0};
	struct command_result result;
	struct buf output = {0};
	const char *name;

	if (debugger) {
		debugger_command(debugger, &command);
		strvec_push_each(&command.argv, "-se", frame->module, "-ex");
		strvec_pushf(&command.argv, "info line *0x%" PRIx64, frame->address - 1);
		command_run(&command, &options, &output, &result, NULL);
	}
	name = strstr(buf_string(&output), opening);
	name = name ? name + strlen(opening) : "??";
	buf_append(file, name, strcspn(name, "\"\n"));
	buf_release(&output);
	command_release(&command);
}

/*
 * In DWARF 5, addr2line may give a line of a unit's first source file with the name of the unit
 * itself. That shows when the unit is nvcc's, which has no lines of its own.
 */
static void correct_file(const char *debugger, const struct host_frame *frame, struct buf *answer)
{
	struct span rest = buf_span(answer), function, place;
	struct buf corrected = {0};
	const char *end;

	if (!span_split(&rest, '\n', &function) || !span_split(&rest, '\n', &place) ||
	    !(end = span_find(place, NVCC_HOST_FILE)))
		return;
	buf_printf(&corrected, "%.*s\n", SPAN_ARGS(function));
	ask_debugger(debugger, frame, &corrected);
	buf_printf(&corrected, ":%s", end + strlen(NVCC_HOST_FILE));
	buf_release(answer);
	*answer = corrected;
}

/* Where the answer for an address in this build of a module is kept. Address 0 marks a module that
 * is too slow to ask about. */
static char *memo_path(const char *memos, const char *module, uint64_t address)
{
	struct stat file = {0};

	stat(module, &file);
	return xasprintf("%s/symbol-%" PRIx64 "-%jx.%lx-%" PRIx64, memos,
			 hash_bytes(HASH_START, span_of(module)), (uintmax_t)file.st_mtim.tv_sec,
			 file.st_mtim.tv_nsec, address);
}

static bool recall(const char *memos, const char *module, uint64_t address, struct buf *answer)
{
	char *path = memo_path(memos, module, address);
	bool known = file_read(path, LARGEST_ANSWER, answer, NULL) == 0;

	free(path);
	return known;
}

static void remember(const char *memos, const char *module, uint64_t address, struct span answer)
{
	char *path = memo_path(memos, module, address);

	file_write(path, answer, NULL);
	free(path);
}

/* Many tests that crash in one library, and all their reruns, share one look at it. */
static void answer_module(const struct toolbox *tools, const char *memos, const char *module,
			  const struct host_frame *frames, size_t count, struct buf *answers)
{
	struct question question = {module, frames};
	struct buf mark = {0};

	for (size_t i = 0; i < count; i++)
		if (string_equals(frames[i].module, module) &&
		    !recall(memos, module, frames[i].address, &answers[i]))
			VEC_PUSH(&question.asked, (int)i);
	if (question.asked.len && !recall(memos, module, 0, &mark) &&
	    !ask_symbolizer(tools->symbolizer, &question, answers))
		remember(memos, module, 0, span_of(""));
	VEC_EACH (at, &question.asked) {
		correct_file(tools->debugger, &frames[*at], &answers[*at]);
		if (answers[*at].len)
			remember(memos, module, frames[*at].address, buf_span(&answers[*at]));
	}
	VEC_RELEASE(&question.asked);
	buf_release(&mark);
}

/* An answer is a function and a place for each inlined call. False if it places none. */
static bool take_answer(struct span answer, uint64_t address, struct cause *cause)
{
	struct span function, place;
	size_t first = cause->frames.len;

	while (span_split(&answer, '\n', &function) && span_split(&answer, '\n', &place)) {
		const char *colon = place.len ? memrchr(place.data, ':', place.len) : NULL;

		if (colon && !span_starts(place, "??") && !span_find(place, ":?"))
			VEC_PUSH(&cause->frames,
				 (struct frame){FRAME_NATIVE, span_dup(function),
						xstrndup(place.data, (size_t)(colon - place.data)),
						(int)strtol(colon + 1, NULL, 10),
						.offset = (int64_t)address});
	}
	return cause->frames.len > first;
}

/* Its file shows it to be no code of the user's, as the folder that it was built in would not. */
static bool is_interpreter(const char *module)
{
	const char *name = path_name(module);

	return string_equals(name, "python") || string_starts(name, "python3") ||
	       string_starts(name, "libpython3") || strstr(module, "/lib-dynload/");
}

static void resolve_frames(const struct toolbox *tools, const char *memos,
			   const struct host_frame *frames, size_t count, struct cause *cause)
{
	struct buf *answers = xcalloc(count + 1, sizeof(*answers));
	struct strvec asked = {0};

	for (size_t i = 0; i < count; i++) {
		const struct host_frame *frame = &frames[i];
		struct span file = elf_map(frame->module);

		if (tools->symbolizer && !strvec_contains(&asked, frame->module) &&
		    !is_interpreter(frame->module) &&
		    elf_section_named(file, ".debug_line").len > 0) {
			strvec_push(&asked, frame->module);
			answer_module(tools, memos, frame->module, frames, count, answers);
		}
		if (!take_answer(buf_span(&answers[i]), frame->address, cause)) {
			const char *symbol = elf_function_at(file, frame->address - 1);

			VEC_PUSH(&cause->frames,
				 (struct frame){FRAME_NATIVE,
						symbol_demangle(symbol ? symbol : "??"),
						.module = xstrdup(frame->module),
						.offset = (int64_t)frame->address});
		}
		elf_unmap(file);
	}
	for (size_t i = 0; i < count; i++)
		buf_release(&answers[i]);
	free(answers);
	strvec_release(&asked);
}

static bool is_instrument(const char *module)
{
	const char *name = path_name(module);

	return string_equals(name, "probe.so") || string_starts(name, "libcupti.so") ||
	       string_starts(name, "libcuda.so");
}

void symbols_read_stack(const struct toolbox *tools, const char *memos, struct span record,
			struct cause *cause)
{
	VEC(struct host_frame) frames = {0};
	struct span line, address;

	while (span_split(&record, '\n', &line)) {
		if (!span_take(&line, "frame ") || !span_split(&line, ' ', &address))
			continue;
		VEC_PUSH(&frames,
			 (struct host_frame){span_dup(line), strtoull(address.data, NULL, 16)});
		if (is_instrument(VEC_LAST(&frames)->module))
			free(frames.items[--frames.len].module);
	}
	resolve_frames(tools, memos, frames.items, frames.len, cause);
	VEC_EACH (frame, &frames)
		free(frame->module);
	VEC_RELEASE(&frames);
}

void symbols_print_stack(const struct toolbox *tools, const char *memos, struct span record)
{
	struct cause cause = {0};

	symbols_read_stack(tools, memos, record, &cause);
	VEC_EACH (frame, &cause.frames) {
		printf("#%-2td 0x%016" PRIx64 " in %s () ", frame - cause.frames.items,
		       frame->offset, frame->function);
		if (frame->file)
			printf("at %s:%d\n", frame->file, frame->line);
		else
			printf("from %s\n", frame->module);
	}
	shape_release(&cause_shape, &cause);
}
