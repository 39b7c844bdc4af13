/* Running tests in a tree that has been prepared. */
#include "tree/state.h"
#include "tree/traces.h"
#include "tree/values.h"

#include "base/files.h"
#include "base/text.h"
#include "base/watch/undo.h"
#include "tree/build_folders.h"
#include "tree/layer.h"
#include "tree/relocate.h"
#include "tree/slot.h"

#include <unistd.h>

enum {
	LONGEST_QUOTE = 160
};

int worktree_open(struct worktree **out, const struct tree_request *request, const char *slot,
		  struct error *err)
{
	struct worktree *tree = xcalloc(1, sizeof(*tree));

	if (tree_init(tree, request, slot, err) || survey_read(tree, err) ||
	    tree_start_watching(tree, false, err)) {
		tree_release(tree);
		free(tree);
		return -1;
	}
	kept_outcomes_read(&tree->outcomes, slot);
	*out = tree;
	return 0;
}

/* Tests that have left nothing for a later run cannot spoil it. */
static bool keep_outcomes(struct worktree *tree)
{
	struct strvec kept = {0};
	bool left_any;

	strvec_push_owned(&kept, path_join(tree->slot, SLOT_HOME));
	strvec_push_owned(&kept, path_join(tree->slot, SLOT_CACHES));
	left_any = audit_wrote_in(tree->audit, &kept);
	strvec_release(&kept);
	return !left_any || kept_outcomes_write(&tree->outcomes, tree->slot);
}

void worktree_close(struct worktree *tree)
{
	char *mark, *build_ledger;

	if (!tree)
		return;
	mark = path_join(tree->slot, UNSETTLED_MARK);
	build_ledger = path_join(tree->request.folder, BUILD_LEDGER);
	undo_apply(tree->rules.undo);
	undo_apply(build_ledger);
	/* A kernel that was compiled from the change's source must not serve the next run. */
	if (!tree->doubts_caches && tree_is_clean(tree) && keep_outcomes(tree))
		unlink(mark);
	tree_note_leftovers(tree);
	free(build_ledger);
	free(mark);
	tree_release(tree);
	free(tree);
}

const char *worktree_path(const struct worktree *tree)
{
	return tree->path;
}

const struct config *worktree_config(const struct worktree *tree)
{
	return tree->config;
}

const struct watch_rules *worktree_rules(struct worktree *tree, int64_t suite_began)
{
	tree->suite_began = suite_began;
	return &tree->rules;
}

static const struct suite_config *find_suite(const struct config *config, const char *name)
{
	VEC_EACH (suite, &config->suites)
		if (string_equals(suite->name, name))
			return suite;
	return NULL;
}

static void take_back(struct strvec *env, const struct strvec *changes, const struct strvec *job)
{
	VEC_EACH (change, changes) {
		char *name = xstrndup(*change, strcspn(*change, "="));

		if (env_get(job, name))
			env_set(env, name, env_get(job, name));
		else
			env_unset(env, name);
		free(name);
	}
}

/* A command from the command line stays, as flags win. */
static int configure(const struct worktree *tree, const struct suite_config *suite,
		     struct command *command, const struct suite_config **own, struct error *err)
{
	static const struct suite_config nothing;
	const struct config *change = tree->request.config;
	const struct suite_config *named = find_suite(change, suite->name);
	const struct suite_config *there = find_suite(tree->config, suite->name);

	*own = suite;
	if (tree->config == change)
		return 0;
	if (suite == named && !there)
		return error_set(err, ERR_USAGE, "trunk's " CONFIG_NAME " has no such suite");
	/* With --suite, a given command borrows that suite's settings. */
	if (named && suite->env.items == named->env.items &&
	    suite->junit.items == named->junit.items && suite->rerun == named->rerun)
		*own = there ? there : &nothing;
	take_back(&command->env, &change->env, tree->request.env);
	take_back(&command->env, &suite->env, tree->request.env);
	env_apply(&command->env, &tree->config->env);
	env_apply(&command->env, &(*own)->env);
	if (there && suite == named) {
		strvec_release(&command->argv);
		strvec_push_array(&command->argv, there->command.items);
		string_replace(&command->cwd, path_resolved(there->directory));
	}
	return 0;
}

int worktree_map_suite(struct worktree *tree, const struct suite_config *suite,
		       struct command *command, const struct suite_config **own, struct error *err)
{
	struct relocation move = {tree->request.revision->root, tree->path, &tree->places};
	char *program;

	if (configure(tree, suite, command, own, err))
		return -1;
	values_find_sources(&tree->places, move.from, tree->path, &tree->survey.edited, command,
			    &tree->survey.objections);
	traces_find(tree, command);
	tree_move_environment(tree, command->cwd, &command->env);
	relocate_command(&move, command);
	layer_apply(tree->slot, move.from, &tree->survey.search_paths, command);
	build_folders_follow(tree, command);
	env_set(&command->env, "PWD", command->cwd);
	if (!path_below(command->cwd, tree->slot))
		return error_set(err, ERR_USAGE, "the suite runs in %s, outside the repository",
				 command->cwd);
	if (!(program = command_find_program(command, err)))
		return error_context(err, "in trunk's build");
	free(program);
	return 0;
}

void worktree_inputs(struct worktree *tree, const char *unit, struct inputs *inputs)
{
	inputs->watched = true;
	if (unit)
		audit_unit(tree->audit, unit, inputs);
	VEC_EACH (objection, &tree->survey.objections)
		input_list_add(&inputs->notable, *objection);
}

bool worktree_is_plain(const struct worktree *tree)
{
	return !tree_build_command(tree);
}

const char *worktree_unbuilt_file(const struct worktree *tree)
{
	VEC_EACH (objection, &tree->survey.objections)
		if (objection->facts == INPUT_NOT_BUILT)
			return objection->name;
	return NULL;
}

void worktree_note_variable(struct worktree *tree, const char *unit, const char *name)
{
	audit_object(tree->audit, unit, name, INPUT_DEFINES_ENVIRONMENT);
}

static bool tells_of_lack(const struct places *places, struct span text)
{
	VEC_EACH (phrase, &places->machine_errors)
		if (span_find(text, *phrase))
			return true;
	return false;
}

void worktree_note_lack(const struct worktree *tree, const struct cause *cause,
			struct inputs *inputs)
{
	struct span rest = span_of(cause->message), line;
	bool by_type = tells_of_lack(&tree->places, span_of(cause->type));

	while (span_split(&rest, '\n', &line)) {
		if (by_type || tells_of_lack(&tree->places, line)) {
			char *quote = span_dup(utf8_head(span_trim(line), LONGEST_QUOTE));

			input_list_add(&inputs->notable, (struct used_input){quote, INPUT_LACKING});
			free(quote);
			return;
		}
	}
}

void worktree_note_kill(struct worktree *tree)
{
	tree->doubts_caches = true;
}

void worktree_note_result(struct worktree *tree, const char *test, struct attempt *attempt)
{
	if (!attempt->cause) {
		kept_outcomes_add_pass(&tree->outcomes, test, attempt->started,
				       attempt->started + attempt->duration);
	} else if (!kept_outcomes_add_failure(&tree->outcomes, test)) {
		attempt_details(attempt)->inputs.inherits = true;
		tree->doubts_caches = true;
	} else {
		tree->doubts_caches |= kept_outcomes_passed_in_this_run(&tree->outcomes, test);
	}
}
