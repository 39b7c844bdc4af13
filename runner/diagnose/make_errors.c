#include "diagnose/make_errors.h"

#include "base/files.h"
#include "diagnose/failed_steps.h"
#include "diagnose/finding.h"
#include "model/wording.h"

enum {
	LARGEST_MAKEFILE = 4 << 20
};

/* The call of make that ends a command line. */
struct make_call {
	struct span goal; /* the last; empty if there is no such call, or more than one */
	char *folder;
};

static void enter(struct make_call *call, struct span folder)
{
	char *name = span_dup(folder);

	string_replace(&call->folder, *name == '/' ? xstrdup(name) : path_join(call->folder, name));
	free(name);
}

static struct make_call read_call(struct span command, const char *cwd)
{
	struct make_call call = {.folder = xstrdup(cwd)};
	struct span word, before = {0};
	bool in_call = false;
	int calls = 0;

	while (span_split(&command, ' ', &word)) {
		if (!word.len)
			continue;
		if (word_is(word, "make gmake")) {
			in_call = ++calls == 1;
			call.goal.len = 0;
		} else if (span_equals(before, in_call ? "-C" : "cd")) {
			enter(&call, word);
		} else if (span_find(word, "&&") || span_find(word, ";") || span_find(word, "\n")) {
			in_call = false;
			call.goal.len = 0;
		} else if (in_call && !span_starts(word, "-") && !span_find(word, "=") &&
			   !(word_is(before, "-j -l") && line_number_from(word)) &&
			   !span_equals(before, "-f")) {
			call.goal = word;
		}
		before = word;
	}
	return call;
}

/* A recipe goes on past these. */
static bool is_within_recipe(struct span line)
{
	line = span_trim(line);
	return !line.len || span_starts(line, "#") || span_starts(line, "if") ||
	       span_starts(line, "else") || span_starts(line, "endif");
}

/* A variable of several lines is several commands under one number. */
static bool uses_lines(struct span makefile, struct span command)
{
	struct span line, name;

	while (span_split(&makefile, '\n', &line))
		if (span_take(&line, "define ") && span_split(&line, ' ', &name) &&
		    span_find(command, "$") && span_holds(command, span_trim(name)))
			return true;
	return false;
}

/* make numbers a recipe's commands from its first line on, however many lines each takes. */
static bool is_last_command(struct span makefile, int failed)
{
	int last = 0; /* the number of the latest command of this recipe */
	bool continued = false;
	struct span rest = makefile, line, rule = {0}, command = {0};

	for (int number = 1; span_split(&rest, '\n', &line); number++) {
		if (!continued && span_starts(line, "\t")) {
			last = last ? last + 1 : number;
			command = line;
		} else if (!continued && !is_within_recipe(line)) {
			if (number > failed)
				break;
			last = 0;
			rule = line;
		}
		continued = line.len && line.data[line.len - 1] == '\\';
	}
	/* A target with two colons may have further recipes. */
	return last == failed && !span_find(rule, "::") && !uses_lines(makefile, command);
}

static bool ends_recipe(struct span place, const char *cwd)
{
	struct span name = {0};
	struct buf text = {0};
	char *file, *path;
	bool ends;

	span_split(&place, ':', &name);
	file = span_dup(name);
	path = path_join(cwd, file);
	ends = file_read(path, LARGEST_MAKEFILE, &text, NULL) == 0 &&
	       is_last_command(buf_span(&text), line_number_from(place));
	buf_release(&text);
	free(path);
	free(file);
	return ends;
}

/* As in "make[1]: *** [Makefile:3: unit] Error 1". An error that make ignores has no stars. */
static struct span target_left_early(struct span line, const struct make_call *call)
{
	struct span program, place, target;

	if (!span_split(&line, ':', &program) || !span_starts(line, " *** ["))
		return (struct span){0};
	line = span_from(line, strlen(" *** ["));
	if (!span_split(&line, ' ', &place) || !span_split(&line, ']', &target) ||
	    (!span_find(program, "[") && target.len == call->goal.len &&
	     span_holds(target, call->goal) && ends_recipe(place, call->folder)))
		return (struct span){0};
	return target;
}

/*
 * Only what make says last, right after a step, or before it waits for its other jobs: a test may
 * print a failed build of its own.
 */
struct span make_stopped_at(struct span output, struct span command, const char *cwd)
{
	struct make_call call = read_call(command, cwd);
	struct span line, target = {0};
	bool is_final = false;

	while (!(target.len && is_final) && span_split(&output, '\n', &line)) {
		if (span_starts(line, "make") || span_starts(line, "gmake")) {
			target = target.len ? target : target_left_early(line, &call);
			is_final |= call.goal.len && span_find(line, "make: *** Waiting");
		} else if (line.len) {
			is_final = span_find(line, STEP_NOTICE);
			target.len = 0;
		}
	}
	free(call.folder);
	return target;
}
