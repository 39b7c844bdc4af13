/*
 * Whether work that follows a step might depend on it: work behind a way out, or under a condition.
 * This errs towards yes. Running the script again with the step passed over would not settle it:
 * later steps may pass for lack of input, or leave a success behind that never happened.
 */
#include "agents/fence/shell.h"

#include <string.h>

/* Unlike keeping count, or telling how it went. */
bool does_work(const struct exits *exits, const char *line)
{
	static const char chores[] = " [ [[ test case for done return continue break true : local "
				     "export unset shift let read wait sleep main printf date cat "
				     "tail head tee ls cp mv rm rmdir mkdir touch kill pushd "
				     "log info warn error fail die fatal abort ";

	for (const char *at = line; at; at = next_command(at)) {
		size_t len = strcspn(at = bare_command(at), " \t");
		const char *value = memchr(at, '=', len), *inner = strstr(at, "$(");

		if (value ? (inner ? inner[2] != '(' : !assigns(at) && !strchr("\"'(", value[1]))
			  : len && *at != '(' && at[len - 1] != ')' && !checks_nothing(at) &&
				    !starts_with_any(at, chores) &&
				    !(starts_with_any(at, exits->quitters) && strpbrk(at, "\"'") &&
				      at != bare_command(line)))
			return true;
	}
	return false;
}

static void follow_functions(struct exits *exits, const char *line)
{
	size_t used = strlen(exits->quitters);

	if (starts_with_any(line, " function "))
		sscanf(line, "function %31[^ ({]", exits->function);
	else if (strncmp(line + strcspn(line, "(=\"'"), "()", 2) == 0)
		sscanf(line, "%31[^ (]", exits->function);
	exits->braces += has_word(line, "{", 1);
	if (*exits->function && runs_any(line, exits->quitters) &&
	    !has_word(exits->quitters, exits->function, strlen(exits->function)))
		snprintf(exits->quitters + used, sizeof(exits->quitters) - used, "%s ",
			 exits->function);
	if (*line == '}' && --exits->braces <= 0)
		*exits->function = '\0';
}

static void open_block(struct exits *exits, const char *line)
{
	const char *first =
		line + (starts_with_any(line, " then else do ") ? strcspn(line, " ") : 0);
	bool is_condition = starts_with_any(first + strspn(first, " "), " if case ");

	exits->conditions += is_condition;
	exits->depth += is_condition || strstr(line, "| while ") ||
			starts_with_any(first + strspn(first, " "), " for while until ");
}

static void close_block(struct exits *exits, const char *line)
{
	bool is_loop = starts_with_any(line, " done ");
	bool held_step = --exits->depth < exits->step_depth;

	/* A loop around the step, or around a call of its function, may have had more rounds. */
	exits->skips |= is_loop && exits->found && (held_step || exits->in_function);
	if (held_step) {
		exits->step_depth = exits->depth;
		exits->in_other_branch = false;
	} else if (!is_loop && exits->conditions) {
		exits->conditions--;
	}
}

/* Of an `if` or a `case` that the step is inside. They would not have run anyway. */
static bool starts_other_branch(const struct exits *exits, const char *line)
{
	size_t len = strcspn(line, " \t");

	return exits->best && exits->depth > 0 && exits->depth == exits->step_depth &&
	       (starts_with_any(line, " else elif ") ||
		(len > 1 && line[len - 1] == ')' && !memchr(line, '(', len)));
}

/* What such a caller does after the step has been read already. */
static bool is_called_above(const char *script, const char *function)
{
	const char *first = strstr(script, function);

	first = first ? first + strlen(function) : "";
	return !strchr("({", first[strspn(first, " ")]);
}

static bool has_work_after_condition(const struct exits *exits, const char *line)
{
	for (const char *at = line; (at = next_command(at));)
		if (at - line > 2 && at[-3] == at[-2] && does_work(exits, at))
			return true;
	return false;
}

static bool may_call_function(const struct reading *reading, const char *command)
{
	size_t len = strcspn(command, " \t");

	return strcspn(command, "/$=") >= len && !starts_with_any(command, PASSERS) &&
	       strncmp(command, reading->name, len) != 0;
}

void follow_exits(struct reading *reading, const char *line)
{
	struct exits *exits = &reading->exits;
	const char *command = bare_command(line);
	bool works = does_work(exits, line);
	int count = works ? words_in(reading, line) + runs_variable(reading, command) : 0;

	follow_functions(exits, line);
	if (starts_with_any(line, " fi esac done "))
		close_block(exits, line);
	exits->in_other_branch |= starts_other_branch(exits, line);
	if (has_word(line, "ERR", 3))
		exits->unseen_errexit = runs_any(line, exits->quitters);
	else if (starts_with_any(line, " source . ") || strncmp(line, "set +e", 6) == 0)
		exits->unseen_errexit = !starts_with_any(line, " set ");
	/* A script that reads the status expects to get that far. */
	exits->found &= !(exits->presumed && (strstr(line, "$?") || strstr(line, "PIPESTATUS")));
	exits->presumed = false;
	if (count > exits->best) {
		exits->best = count;
		exits->step_depth = exits->depth;
		exits->conditions = 0;
		exits->in_function = *exits->function;
		exits->in_other_branch = false;
		exits->skips =
			starts_with_any(line, " while until ") ||
			(exits->in_function && is_called_above(reading->text, exits->function));
		exits->found = exits->presumed = exits->unseen_errexit && !strstr(line, "||") &&
						 !starts_with_any(line, " if elif ") &&
						 !may_call_function(reading, command);
	} else if (exits->best && works && !exits->in_other_branch) {
		exits->has_work_after_exit |= exits->found;
		exits->skips |=
			exits->found || exits->conditions || has_work_after_condition(exits, line);
	}
	open_block(exits, line);
	/* A folder that was there for the step is there for the next. */
	if (exits->best && !exits->in_other_branch &&
	    (works || !starts_with_any(command, " cd pushd popd ")))
		exits->found |= runs_any(line, exits->quitters) ||
				runs_any(line, " return break continue ") ||
				(reading->errexit && starts_with_any(line, " [ [[ test ") &&
				 !strpbrk(line, "&|"));
}
