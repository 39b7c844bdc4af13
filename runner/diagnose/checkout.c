#include "diagnose/checkout.h"

#include "base/encoding.h"
#include "base/files.h"
#include "diagnose/frames.h"

#include <ctype.h>
#include <sys/stat.h>

enum {
	LARGEST_SOURCE = 4 << 20,
	MOST_FILES_SEARCHED = 8,
	SHORTEST_CODE = 12
};

/* A log may name any path, so only regular files inside the checkout count. */
static char *below_root(const char *from, const char *path, const char *root)
{
	char *joined = path_join(from, path), *real = realpath(joined, NULL), *found = NULL;
	struct stat status;

	if (real && path_below(real, root) && stat(real, &status) == 0 && S_ISREG(status.st_mode))
		found = xstrdup(path_below(real, root));
	free(joined);
	free(real);
	return found;
}

static void read_own(const char *file, const char *root, struct buf *text)
{
	char *path = below_root(root, file, root), *whole = path ? path_join(root, path) : NULL;

	if (whole)
		text_file_read(whole, LARGEST_SOURCE, text, NULL);
	free(path);
	free(whole);
}

/* Gives `own` back, unless the file that ran is still there and has another size. */
static char *if_it_is_the_original(char *own, const char *path, const struct failure *failure)
{
	char *ran = path_join(failure->cwd, path), *ours = path_join(failure->root, own ? own : "");
	struct stat copy, original;

	if (own && stat(ran, &copy) == 0 && stat(ours, &original) == 0 &&
	    copy.st_size != original.st_size)
		string_replace(&own, NULL);
	free(ran);
	free(ours);
	return own;
}

static char *source_of_installed(const char *module, const char *root)
{
	static const char *const layouts[] = {".", "src", "python"};
	char *own = NULL;

	for (size_t i = 0; !own && i < COUNT_OF(layouts); i++) {
		char *folder = path_join(root, layouts[i]);

		own = below_root(folder, module, root);
		free(folder);
	}
	return own;
}

/* A program may have been built in another folder, or on another machine. */
static char *source_of_moved(const char *path, const char *root)
{
	char *own = NULL;

	for (const char *slash = strchr(path, '/'); slash && !own; slash = strchr(slash + 1, '/'))
		own = below_root(root, slash + 1, root);
	return own;
}

static char *own_file(const char *path, const struct stacks *stacks, const struct failure *failure)
{
	const char *installed = path ? strstr(path, "-packages/") : NULL;
	char *own;

	if (installed)
		return if_it_is_the_original(
			source_of_installed(installed + strlen("-packages/"), failure->root), path,
			failure);
	if (!path || is_framework_path(stacks, path))
		return NULL;
	own = below_root(failure->root, path, failure->root);
	return own ? own
		   : if_it_is_the_original(source_of_moved(path, failure->root), path, failure);
}

static bool holds_file(const char *folder, const char *name)
{
	char *path = path_join(folder, name);
	bool held = file_exists(path) || dir_exists(path);

	free(path);
	return held;
}

/* An environment may lie inside the checkout, and a build outside it. */
static bool is_in_checkout_or_build(const char *path, const char *root)
{
	char *folder = path_parent(path);
	bool found = false;

	while (!found && strlen(folder) > 1 && !holds_file(folder, "conda-meta") &&
	       !holds_file(folder, "pyvenv.cfg")) {
		found = string_equals(folder, root) || holds_file(folder, "CMakeCache.txt") ||
			holds_file(folder, "build.ninja");
		string_replace(&folder, path_parent(folder));
	}
	free(folder);
	return found;
}

bool checkout_owns(const char *path, struct stacks *stacks, const char *root)
{
	const char *installed = strstr(path, "-packages/"), *below = path_below(path, root);
	char *module, *own;
	size_t len;

	stacks_index_paths(stacks);
	if (!installed)
		return !is_framework_path(stacks, below ? below : path) &&
		       is_in_checkout_or_build(path, root);
	installed += strlen("-packages/");
	len = strcspn(installed, "/");
	/* By its package, since an extension or a generated module has no such source. */
	module = xasprintf("%.*s%s", (int)len, installed, installed[len] ? "/__init__.py" : "");
	own = source_of_installed(module, root);
	len = own ? strlen(own) : 0;
	free(module);
	free(own);
	return len > 0;
}

/* Whether the line holds that whole name before a bracket. */
static bool opens_call(struct span line, const char *name)
{
	for (const char *at; *name && (at = span_find(line, name));) {
		bool whole = at == line.data || !(isalnum((unsigned char)at[-1]) || at[-1] == '_');

		line = span_from(line, (size_t)(at - line.data) + strlen(name));
		if (whole && line.len && strchr("(<", line.data[0]))
			return true;
	}
	return false;
}

/* Sets the line and source of the `turn`th call of `callee` in the test that starts at its line. */
static void find_call(struct frame *test, const char *callee, int turn, const char *root)
{
	struct buf text = {0};
	struct span rest, line;

	read_own(test->file, root, &text);
	rest = buf_span(&text);
	for (int number = 1, first = test->line; span_split(&rest, '\n', &line); number++) {
		if (number >= first && opens_call(line, callee) && !--turn) {
			test->line = number;
			test->source = name_from(line);
			break;
		}
		if (number > first && (span_starts(line, "}") || span_starts(line, "TEST")))
			break;
	}
	buf_release(&text);
}

static char *unqualified(struct span function)
{
	struct buf name = {0};
	char *whole = span_dup(function);
	const char *colon;

	function_bare_name(&name, whole);
	colon = strrchr(buf_string(&name), ':');
	string_replace(&whole, xstrdup(colon ? colon + 1 : buf_string(&name)));
	buf_release(&name);
	return whole;
}

/* A GoogleTest check has no stack, but in a helper it counts the calls that led there. */
static void add_calling_test(struct cause *cause, const struct failure *failure)
{
	struct span rest = span_of(cause->message), line, caller = {0}, callee = {0};
	int turn = 0;

	if (cause->frames.len != 1 || !failure->test_file || failure->test_line <= 0)
		return;
	while (span_split(&rest, '\n', &line)) {
		const char *in = span_find(line, " call in ");

		if (span_starts(rest, CALLER_NOTICE) && span_take(&line, "In ")) {
			string_replace(&cause->frames.items->function, unqualified(line));
			caller = line;
		} else if (caller.len && in && span_take(&line, CALLER_NOTICE)) {
			callee = caller;
			caller = span_from(line, (size_t)(in - line.data) + strlen(" call in "));
			turn = line_number_from(line);
		}
	}
	if (span_find(caller, "TestBody")) {
		struct frame test = {
			.function = span_dup(caller),
			.file = below_root(failure->cwd, failure->test_file, failure->root),
			.line = failure->test_line};
		char *name = unqualified(callee);

		if (test.file)
			find_call(&test, name, turn, failure->root);
		frames_add(cause, test);
		free(name);
	}
}

void checkout_place(struct cause *cause, const struct stacks *stacks, const struct failure *failure)
{
	if (!failure->root)
		return;
	add_calling_test(cause, failure);
	VEC_EACH (frame, &cause->frames)
		frame->own_file =
			frame > cause->frames.items && string_equals(frame[-1].file, frame->file)
				? xstrdup(frame[-1].own_file)
				: own_file(frame->file, stacks, failure);
	cause->display.file = own_file(cause->file, stacks, failure);
	cause->display.line = cause->display.file ? cause->line : 0;
}

struct matches {
	int count;
	const char *file;
	int line;
	bool in_kernel; /* that one follows the definition of the cause's kernel */
};

static bool defines(struct span line, const char *kernel)
{
	return kernel && (span_find(line, "def ") || span_find(line, "void ")) &&
	       opens_call(line, kernel);
}

static void search_file(struct matches *matches, const char *file, const char *code,
			const char *kernel, const char *root)
{
	struct buf text = {0};
	struct span rest, line;
	bool in_kernel = false;

	read_own(file, root, &text);
	rest = buf_span(&text);
	for (int number = 1; !matches->in_kernel && span_split(&rest, '\n', &line); number++) {
		in_kernel |= defines(line, kernel);
		if (span_find(line, code))
			*matches = (struct matches){matches->count + 1, file, number, in_kernel};
	}
	buf_release(&text);
}

void checkout_find_code(struct cause *cause, struct span code, const struct failure *failure)
{
	struct strvec files = {0};
	struct matches matches = {0};
	char *wanted = span_dup(span_trim(code));
	/* An exception has the place of its frame, and a compiler that of the code. */
	bool is_placed = cause->display.file != NULL;

	/* A generator may have closed a block after the user's snippet. */
	for (size_t len = strlen(wanted); len && strchr(" {}", wanted[len - 1]);)
		wanted[--len] = '\0';
	VEC_EACH (frame, &cause->frames) {
		if (frame->own_file && files.len < MOST_FILES_SEARCHED)
			strvec_push_unique(&files, frame->own_file);
		is_placed &=
			!(frame->line == cause->line && string_equals(frame->file, cause->file));
	}
	VEC_EACH (file, &files)
		if (!is_placed && strlen(wanted) >= SHORTEST_CODE)
			search_file(&matches, *file, wanted, cause->kernel, failure->root);
	if (matches.count == 1 || matches.in_kernel) {
		string_replace(&cause->display.file, xstrdup(matches.file));
		cause->display.line = matches.line;
	}
	strvec_release(&files);
	free(wanted);
}
