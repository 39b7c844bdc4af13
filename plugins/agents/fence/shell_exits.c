/* Follows a script's functions and blocks, for an `exit` between the step and later work. */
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

static void follow_blocks(struct exits *exits, const char *line)
{
	const char *first =
		line + (starts_with_any(line, " then else do ") ? strcspn(line, " ") : 0);
	size_t len = strcspn(line, " \t");
	bool is_steps = exits->best && exits->depth == exits->step_depth;

	exits->cases += starts_with_any(line, " case ") - starts_with_any(line, " esac ");
	if (is_steps && exits->depth > 0 && !exits->is_condition)
		exits->in_other_branch |= starts_with_any(line, " else elif ") ||
					  (exits->cases && len > 1 && line[len - 1] == ')' &&
					   !memchr(line, '(', len));
	if (starts_with_any(first + strspn(first, " "), " if case for while until ") ||
	    strstr(line, "| while ")) {
		exits->depth++;
	} else if (starts_with_any(line, " fi esac done ")) {
		exits->depth--;
		if (!is_steps)
			return;
		exits->step_depth--;
		exits->skips |= exits->found && starts_with_any(line, " done ");
		exits->is_settled |= exits->is_condition;
		exits->is_condition = exits->in_other_branch = false;
	}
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
	follow_blocks(exits, line);
	if (has_word(line, "ERR", 3))
		exits->unseen_errexit = runs_any(line, exits->quitters);
	else if (starts_with_any(line, " source . ") || strncmp(line, "set +e", 6) == 0)
		exits->unseen_errexit = !starts_with_any(line, " set ");
	exits->found &= !(exits->presumed && (strstr(line, "$?") || strstr(line, "PIPESTATUS")));
	exits->presumed = false;
	if (count > exits->best) {
		exits->best = count;
		exits->step_depth = exits->depth;
		exits->is_condition = starts_with_any(line, " if elif while until ");
		exits->is_settled = exits->in_other_branch = exits->skips = false;
		exits->found = exits->presumed = exits->unseen_errexit && !exits->is_condition &&
						 !strstr(line, "||") &&
						 !may_call_function(reading, command);
	} else if (!exits->in_other_branch) {
		exits->skips |= exits->found && works;
	}
	/* A folder that was there for the step is there for the next. */
	if (exits->best && !exits->is_settled && !exits->in_other_branch &&
	    (works || !starts_with_any(command, " cd pushd popd ")))
		exits->found |= runs_any(line, exits->quitters) || runs_any(line, " return ");
}
