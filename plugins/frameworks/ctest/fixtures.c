/* In the first pass a fixture's steps are entries like any other. A rerun has to bring them. */
#include "frameworks/ctest/ctest.h"

#include "base/text.h"

enum {
	CLEAN_UP_SECONDS = 300
};

const struct ctest_entry *ctest_failed_set_up(const struct ctest_suite *suite,
					      const struct ctest_entry *entry)
{
	VEC_EACH (index, &suite->fixture_steps) {
		const struct ctest_entry *step = &suite->entries.items[*index];

		if (step->failed && ctest_lists_overlap(ctest_property(step, "FIXTURES_SETUP"),
							ctest_property(entry, "FIXTURES_REQUIRED")))
			return step;
	}
	return NULL;
}

static bool step_has(const struct ctest_entry *step, const char *role, const json_t *fixtures)
{
	return step->argv.len > 0 && !json_is_true(ctest_property(step, "DISABLED")) &&
	       ctest_lists_overlap(ctest_property(step, role), fixtures);
}

/* Adds a chosen step after the chosen ones that it depends on. */
static void add_in_order(const struct ctest_suite *suite, int index, bool *chosen,
			 struct intvec *steps)
{
	if (!chosen[index])
		return;
	chosen[index] = false;
	VEC_EACH (other, &suite->entries.items[index].depends)
		add_in_order(suite, *other, chosen, steps);
	VEC_PUSH(steps, index);
}

/* The steps that play `role` for the fixtures. Adds the fixtures that they need in turn. */
static void choose_steps(const struct ctest_suite *suite, const struct ctest_entry *entry,
			 const char *role, json_t *fixtures, struct intvec *steps)
{
	bool *chosen = xcalloc(suite->entries.len, sizeof(bool));

	for (bool grew = true; grew;) {
		grew = false;
		VEC_EACH (index, &suite->fixture_steps) {
			const struct ctest_entry *step = &suite->entries.items[*index];

			if (chosen[*index] || step == entry || !step_has(step, role, fixtures))
				continue;
			chosen[*index] = grew = true;
			json_array_extend(fixtures, ctest_property(step, "FIXTURES_REQUIRED"));
		}
	}
	VEC_EACH (index, &suite->fixture_steps)
		add_in_order(suite, *index, chosen, steps);
	free(chosen);
}

void ctest_fixture_steps(const struct ctest_suite *suite, const struct ctest_entry *entry,
			 struct intvec *set_ups, struct intvec *clean_ups)
{
	json_t *fixtures = json_array();

	json_array_extend(fixtures, ctest_property(entry, "FIXTURES_REQUIRED"));
	json_array_extend(fixtures, ctest_property(entry, "FIXTURES_CLEANUP"));
	choose_steps(suite, entry, "FIXTURES_SETUP", fixtures, set_ups);
	json_array_extend(fixtures, ctest_property(entry, "FIXTURES_SETUP"));
	choose_steps(suite, entry, "FIXTURES_CLEANUP", fixtures, clean_ups);
	json_decref(fixtures);
}

static void step_command(const struct ctest_suite *suite, int index, const struct command *base,
			 struct command *command)
{
	const struct ctest_entry *step = &suite->entries.items[index];
	struct ctest_claims claims = {0};

	command_copy(command, base);
	ctest_entry_command(suite, step, command);
	if (ctest_resources_fit(suite, step, true, &claims))
		ctest_resources_export(suite, step, &claims, &command->env);
	VEC_RELEASE(&claims);
}

/* Appends all but the words of a line that replaces the shell with the command. */
static void put_exec(struct buf *script, const struct command *base, const struct command *command)
{
	struct strvec changes = {0};

	buf_puts(script, "cd ");
	shell_quote(script, command->cwd);
	buf_puts(script, " && exec /usr/bin/env");
	env_difference(&base->env, &command->env, &changes);
	for (int assigning = 0; assigning <= 1; assigning++)
		VEC_EACH (change, &changes)
			if ((strchr(*change, '=') != NULL) == assigning) {
				buf_puts(script, assigning ? " " : " -u ");
				shell_quote(script, *change);
			}
	strvec_release(&changes);
}

void ctest_prepend_set_ups(const struct ctest_suite *suite, const struct intvec *set_ups,
			   const struct command *base, bool report, struct command *command)
{
	struct buf script = {0};

	if (set_ups->len == 0)
		return;
	VEC_EACH (index, set_ups) {
		struct command step;

		step_command(suite, *index, base, &step);
		buf_putc(&script, '(');
		put_exec(&script, base, &step);
		buf_putc(&script, ' ');
		shell_join(&script, &step.argv);
		buf_puts(&script, "); ");
		/* One frame of docs/contributing/agents.md, with no time and ten bytes. */
		if (report)
			buf_puts(&script, "printf '\\036%s%08x%014x000a.set-up %03d' "
					  "\"$CULPRIT_STAMP\" $$ 0 $?; ");
		command_release(&step);
	}
	put_exec(&script, base, command);
	buf_puts(&script, " \"$@\"");
	strvec_insert(&command->argv, 0, "sh");
	strvec_insert(&command->argv, 0, buf_string(&script));
	strvec_insert(&command->argv, 0, "-c");
	strvec_insert(&command->argv, 0, "/bin/sh");
	strvec_release(&command->env);
	strvec_push_array(&command->env, base->env.items);
	string_replace(&command->cwd, xstrdup(base->cwd));
	buf_release(&script);
}

void ctest_run_clean_ups(const struct ctest_suite *suite, const struct intvec *clean_ups,
			 const struct command *base)
{
	VEC_EACH (index, clean_ups) {
		double timeout = ctest_timeout(suite, &suite->entries.items[*index]);
		struct command_options options = {
			.timeout = timeout > 0 ? MIN(timeout, CLEAN_UP_SECONDS) : CLEAN_UP_SECONDS};
		struct command_result result;
		struct command step;
		struct error ignored;

		/* The first pass has already judged the clean-up itself. */
		step_command(suite, *index, base, &step);
		command_run(&step, &options, NULL, &result, &ignored);
		command_release(&step);
	}
}
