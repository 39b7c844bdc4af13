#include "diagnose/make_errors.h"

#include "base/files.h"
#include "diagnose/failed_steps.h"
#include "diagnose/finding.h"

enum {
	LARGEST_MAKEFILE = 4 << 20
};

/* A recipe goes on past these. */
static bool is_within_recipe(struct span line)
{
	line = span_trim(line);
	return !line.len || span_starts(line, "#") || span_starts(line, "if") ||
	       span_starts(line, "else") || span_starts(line, "endif");
}

/* make numbers a recipe's commands from its first line on, however many lines each takes. */
static bool is_last_command(struct span makefile, int failed)
{
	int last = 0; /* the number of the latest command of this recipe */
	bool continued = false;
	struct span line;

	for (int number = 1; span_split(&makefile, '\n', &line); number++) {
		if (!continued && span_starts(line, "\t")) {
			last = last ? last + 1 : number;
		} else if (!continued && !is_within_recipe(line)) {
			if (number > failed)
				break;
			last = 0;
		}
		continued = line.len && line.data[line.len - 1] == '\\';
	}
	return last == failed;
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
static struct span target_left_early(struct span line, const char *goal, const char *cwd)
{
	struct span program, place, target;

	if (!span_split(&line, ':', &program) || !span_starts(line, " *** ["))
		return (struct span){0};
	line = span_from(line, strlen(" *** ["));
	if (!span_split(&line, ' ', &place) || !span_split(&line, ']', &target) ||
	    (!span_find(program, "[") && span_equals(target, goal) && ends_recipe(place, cwd)))
		return (struct span){0};
	return target;
}

/* Only what make says last, or right after a step: a test may print a failed build of its own. */
struct span make_stopped_at(struct span output, const char *goal, const char *cwd)
{
	struct span line, target = {0};
	bool after_step = false;

	while (!(target.len && after_step) && span_split(&output, '\n', &line)) {
		if (span_starts(line, "make") || span_starts(line, "gmake")) {
			target = target.len ? target : target_left_early(line, goal, cwd);
		} else if (line.len) {
			after_step = span_find(line, STEP_NOTICE);
			target.len = 0;
		}
	}
	return target;
}
