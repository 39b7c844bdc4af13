#include "diagnose/frames.h"

#include "base/encoding.h"
#include "base/files.h"
#include "diagnose/inspect_symbols.h"

#include <sys/stat.h>

enum {
	LARGEST_SOURCE = 4 << 20,
	MOST_SOURCE_LINES = 5, /* of Python's frames, and of the others */
	OCCURRENCE_BITS = 31,
	SHORTEST_HASH_NAME = 32
};

static int depth_of(enum frame_language language)
{
	return language == FRAME_DEVICE ? 0 : language == FRAME_NATIVE ? 1 : 2;
}

void frames_add(struct cause *cause, struct frame frame)
{
	size_t at = cause->frames.len, alike = 0;

	while (at && depth_of(cause->frames.items[at - 1].language) > depth_of(frame.language))
		at--;
	while (alike < at && cause->frames.items[at - 1 - alike].language == frame.language)
		alike++;
	if (alike >= (frame.language == FRAME_PYTHON ? MOST_FRAMES : MOST_FRAMES / 2)) {
		shape_release(&frame_shape, &frame);
		return;
	}
	VEC_PUSH(&cause->frames, frame);
	memmove(cause->frames.items + at + 1, cause->frames.items + at,
		(cause->frames.len - 1 - at) * sizeof(frame));
	cause->frames.items[at] = frame;
}

void frames_copy(struct cause *to, const struct cause *from, enum frame_language language)
{
	VEC_EACH (frame, &from->frames) {
		struct frame copy = {0};

		if (frame->language != language)
			continue;
		shape_copy(&frame_shape, &copy, frame);
		frames_add(to, copy);
	}
}

bool frames_have(const struct cause *cause, enum frame_language language)
{
	VEC_EACH (frame, &cause->frames)
		if (frame->language == language)
			return true;
	return false;
}

const struct frame *frames_first_of_user(const struct cause *cause, enum frame_language language)
{
	VEC_EACH (frame, &cause->frames)
		if (frame->language == language && !frame->framework)
			return frame;
	return NULL;
}

const struct frame *frames_first_on_host(const struct cause *cause)
{
	const struct frame *native = frames_first_of_user(cause, FRAME_NATIVE);

	return native ? native : frames_first_of_user(cause, FRAME_PYTHON);
}

void function_bare_name(struct buf *out, const char *function)
{
	struct span rest = span_of(function);
	size_t start = out->len;
	int depth = 0;

	while (rest.len) {
		char c = rest.data[0];

		if (span_take(&rest, "(anonymous namespace)::") || span_take(&rest, "<unnamed>::"))
			continue;
		if (!depth && span_take(&rest, "operator()")) {
			buf_puts(out, "operator()");
			break;
		}
		if (!depth && (c == '(' || span_starts(rest, " (") || span_starts(rest, " [")))
			break;
		depth += (c == '<' || c == '{') - (depth && (c == '>' || c == '}'));
		if (!depth && c == ' ')
			buf_truncate(out, start); /* that was the return type */
		else if (!depth && !strchr(">}*&", c))
			buf_putc(out, c);
		rest = span_from(rest, 1);
	}
	if (out->len == start)
		buf_puts(out, function ? function : "");
}

/* Numba's run to hundreds of characters. */
static void remove_abi_tags(char *name)
{
	char *tag, *end;

	while (name && (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']')))
		memmove(tag, end + 1, strlen(end + 1) + 1);
}

static void demangle(char **name)
{
	if (string_equals(*name, "??") || string_equals(*name, "<unknown function>"))
		string_replace(name, NULL);
	if (string_starts(*name, "_Z")) {
		char *readable = symbol_demangle(*name);

		string_replace(name, name_from(span_of(readable)));
		free(readable);
	}
	remove_abi_tags(*name);
}

static void make_relative(char **path, const char *root)
{
	const char *below = *path && root ? path_below(*path, root) : NULL;

	/* Windows paths get the usual separator, so that their last part is the file's name. */
	for (char *c = *path; c && (c = strchr(c, '\\'));)
		*c = '/';
	if (below && *below)
		string_replace(path, xstrdup(below));
}

bool is_framework_path(const struct stacks *stacks, const char *path)
{
	char padded[1024] = "/";
	size_t len = strnlen(path, sizeof(padded) - 2);

	/* A leading slash lets "/site-packages/" match in a relative path too. */
	memcpy(padded + 1, path, len);

	return sieve_skip(stacks->path_sieve, (struct span){padded, len + 1}) <= len;
}

static bool is_framework_function(const struct stacks *stacks, const char *function)
{
	struct buf name = {0};
	bool found = false;

	function_bare_name(&name, function);
	VEC_EACH (start, &stacks->all.framework_functions)
		found |= **start == *buf_string(&name) && string_starts(buf_string(&name), *start);
	buf_release(&name);
	return found;
}

/* Compilers name their generated files after a hash of the contents. */
static bool is_generated(const char *path)
{
	return strspn(path_name(path), "abcdefghijklmnopqrstuvwxyz0123456789") >=
	       SHORTEST_HASH_NAME;
}

static bool is_framework(const struct stacks *stacks, const struct frame *frame)
{
	const char *path = frame->file ? frame->file : frame->module;

	if (!frame->file && !frame->function)
		return true;
	return (path && (is_framework_path(stacks, path) || is_generated(path))) ||
	       (frame->language != FRAME_PYTHON && frame->function &&
		is_framework_function(stacks, frame->function));
}

void frames_settle(struct cause *cause, const struct log_context *context)
{
	VEC_EACH (frame, &cause->frames) {
		demangle(&frame->function);
		make_relative(&frame->file, context->root);
		make_relative(&frame->module, context->root);
		frame->framework = is_framework(context->stacks, frame);
		/* nvcc calls its launch stub from a host function with the kernel's name and line.
		 */
		if (frame > cause->frames.items &&
		    span_find(span_of(frame[-1].function), "__device_stub_"))
			frame->framework = true;
	}
	/* The outermost device frame is the kernel; the others are functions that it called. */
	VEC_EACH (frame, &cause->frames)
		if (frame->language == FRAME_DEVICE && frame->function)
			string_replace(&cause->kernel, xstrdup(frame->function));
	demangle(&cause->kernel);
	make_relative(&cause->file, context->root);
	make_relative(&cause->other_file, context->root);
}

static int worth_as_place(const struct frame *frame)
{
	if (!frame->file)
		return 0;
	return 1 + !frame->framework + 2 * (frame->language == FRAME_DEVICE);
}

void frames_give_place(struct cause *cause)
{
	const struct frame *best = NULL;

	VEC_EACH (frame, &cause->frames)
		if (worth_as_place(frame) > (best ? worth_as_place(best) : 0))
			best = frame;
	if (!best)
		return;
	/* A debugger gives the exact line with the file's name alone, perhaps a toolkit header's.
	 */
	if (best->language == FRAME_DEVICE && cause->file && !strchr(cause->file, '/') &&
	    !cause->other_file) {
		if (strcmp(path_name(best->file), cause->file) != 0)
			cause->line = best->line;
		string_replace(&cause->file, xstrdup(best->file));
	} else if (!cause->file) {
		cause->file = xstrdup(best->file);
		cause->line = best->line;
	}
}

/* The real path of a regular file in the tree. A log may name any path, so no other is opened. */
static char *find_in_tree(const char *path, const char *from, const char *root)
{
	char *joined = path_join(from, path), *real = realpath(joined, NULL);
	struct stat status;

	free(joined);
	if (real &&
	    !(path_below(real, root) && stat(real, &status) == 0 && S_ISREG(status.st_mode)))
		string_replace(&real, NULL);
	return real;
}

static bool is_bare_name(const char *file)
{
	return file && !strchr(file, '/');
}

void frames_learn_paths(struct cause *cause, const struct cause *other)
{
	VEC_EACH (frame, &cause->frames)
		VEC_EACH (known, &other->frames)
			if (is_bare_name(frame->file) && known->file && !known->framework &&
			    string_equals(path_name(known->file), frame->file)) {
				string_replace(&frame->file, xstrdup(known->file));
				frame->framework = false;
			}
}

static bool is_in_tree(const char *path, const struct log_context *context)
{
	char *real = path && context->root ? find_in_tree(path, context->cwd, context->root) : NULL;
	bool found;

	if (!real && path && context->root)
		real = find_in_tree(path, context->root, context->root);
	found = real != NULL;
	free(real);
	return found;
}

void frames_fold_bare_names(struct cause *cause, const struct log_context *context)
{
	VEC_EACH (frame, &cause->frames)
		if (frame->language == FRAME_PYTHON && is_bare_name(frame->file))
			frame->framework = !is_in_tree(frame->file, context);
}

void frames_fold_interpreter(struct cause *cause, const struct log_context *context)
{
	VEC_EACH (frame, &cause->frames)
		if (frame->language == FRAME_NATIVE && !frame->framework)
			frame->framework =
				!is_in_tree(frame->file ? frame->file : frame->module, context);
}

bool frame_is_of_runtime(const struct stacks *stacks, const struct frame *frame)
{
	const char *module = frame->module;

	/* A library in the tree has a relative path by now. */
	return module && *module == '/' && !strstr(module, "-packages/") &&
	       is_framework_path(stacks, module);
}

bool frame_is_there_by_chance(const struct cause *cause, const struct frame *frame)
{
	bool beyond = false;

	for (const struct frame *inner = cause->frames.items; inner <= frame; inner++) {
		const char *name = inner->function ? inner->function : "";

		beyond |= string_starts(name, "GOMP_") || string_starts(name, "__kmp") ||
			  (inner < frame && strstr(name, "._omp_fn"));
	}
	return beyond && frame->language == FRAME_NATIVE && frames_have(cause, FRAME_PYTHON);
}

/* Turns a path that starts from the test's folder into one that starts from the root. */
static void rebase(char **path, const struct log_context *context)
{
	char *in_root = *path ? find_in_tree(*path, context->root, context->root) : NULL;
	char *in_cwd = *path ? find_in_tree(*path, context->cwd, context->root) : NULL;

	if (in_cwd || in_root)
		string_replace(path, xstrdup(path_below(in_cwd ? in_cwd : in_root, context->root)));
	free(in_root);
	free(in_cwd);
}

/* Reads the frame's file into `text`, and gives its line there; without data if there is none. */
static struct span find_line(struct buf *text, const struct frame *frame, const char *from,
			     const char *root)
{
	char *real = find_in_tree(frame->file, from, root);
	struct span found = {0};

	if (real && text_file_read(real, LARGEST_SOURCE, text, NULL) == 0) {
		struct span rest = buf_span(text), line;

		for (int number = 1; !found.data && span_split(&rest, '\n', &line); number++)
			found = number == frame->line ? line : found;
	}
	free(real);
	return found;
}

static char *read_source_line(const struct frame *frame, const char *root)
{
	struct buf text = {0};
	struct span line = find_line(&text, frame, root, root);
	char *source = line.data ? name_from(line) : NULL;

	buf_release(&text);
	return source;
}

/* Whether `line` starts a function that may hold a line with that indentation. */
static bool starts_function(struct span line, size_t indent)
{
	struct span code = span_trim(line);

	if (span_starts(code, "def ") || span_starts(code, "async def "))
		return (size_t)(code.data - line.data) < indent;
	return span_starts(line, "}") || span_starts(code, "TEST") ||
	       span_starts(code, "TYPED_TEST");
}

/* `line` lies within `text`. */
static int count_twins_above(struct span text, struct span line)
{
	struct span code = span_trim(line), above;
	int twins = 0;

	while (span_split(&text, '\n', &above) && above.data < line.data) {
		struct span other = span_trim(above);

		if (starts_function(above, (size_t)(code.data - line.data)))
			twins = 0;
		else if (other.len == code.len && memcmp(other.data, code.data, code.len) == 0)
			twins++;
	}
	return twins;
}

int frames_occurrence(const struct cause *cause, const struct log_context *context)
{
	unsigned read[2] = {0}, code = 0;

	VEC_EACH (frame, &cause->frames) {
		struct buf text = {0};
		struct span line;

		if (!context->root || frame->framework || !frame->file ||
		    read[frame->language == FRAME_PYTHON] == MOST_SOURCE_LINES ||
		    frame_is_there_by_chance(cause, frame))
			continue;
		line = find_line(&text, frame, context->cwd, context->root);
		if (!line.data && !text.len)
			line = find_line(&text, frame, context->root, context->root);
		if (line.data) {
			code = 7 * code + (unsigned)count_twins_above(buf_span(&text), line);
			read[frame->language == FRAME_PYTHON]++;
		}
		buf_release(&text);
	}
	return read[0] || read[1] ? 1 << code % OCCURRENCE_BITS : 0;
}

void frames_consult_tree(struct cause *cause, const struct log_context *context)
{
	int read[2] = {0};

	if (!context->root)
		return;
	rebase(&cause->file, context);
	rebase(&cause->other_file, context);
	VEC_EACH (frame, &cause->frames) {
		if (frame->framework || !frame->file)
			continue;
		rebase(&frame->file, context);
		if (!frame->source && read[frame->language == FRAME_PYTHON]++ < MOST_SOURCE_LINES)
			frame->source = read_source_line(frame, context->root);
	}
}
