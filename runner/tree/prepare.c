/* Checking a tree out and building it, or restoring the build that was kept. */
#include "tree/state.h"
#include "tree/traces.h"
#include "tree/values.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/path_set.h"
#include "base/proctree.h"
#include "base/secrets.h"
#include "base/watch/undo.h"
#include "tree/build_folders.h"
#include "tree/build_options.h"
#include "tree/change.h"
#include "tree/export.h"
#include "tree/extensions.h"
#include "tree/home.h"
#include "tree/hunks.h"
#include "tree/layer.h"
#include "tree/manifest.h"
#include "tree/notes.h"
#include "tree/relocate.h"
#include "tree/slot.h"
#include "verdict/inputs.h"

#include <inttypes.h>

#define BUILD_UNIT "build"

static uint64_t hash_text(uint64_t hash, const char *text)
{
	return hash_bytes(hash_bytes(hash, span_of(text)), (struct span){"", 1});
}

/* Any variable may steer a build, so only those known to differ from job to job are left out. */
static uint64_t hash_variables(const struct strvec *env, const char *build)
{
	struct places places;
	uint64_t sum = 0;

	places_load(&places, env, &(struct strvec){0}, NULL);
	VEC_EACH (entry, env) {
		char *name = xstrndup(*entry, strcspn(*entry, "="));
		char *plain = xasprintf("$%s", name), *braced = xasprintf("${%s", name);
		bool is_named = build && (strstr(build, plain) || strstr(build, braced));

		/* A sum, because the order of the variables means nothing. */
		if ((is_named && !string_ends(name, "PWD")) ||
		    !(secret_name(name) || path_set_has(&places.passing_variables, name)))
			sum += hash_text(HASH_START, *entry);
		free(braced);
		free(plain);
		free(name);
	}
	places_release(&places);
	return sum;
}

/* The commit stands for trunk's own configuration. The change's counts, as trunk may have none. */
static char *slot_name(const struct tree_request *request)
{
	const struct config *config = request->config;
	const char *build = request->build ? request->build : config->build;
	const char *parts[] = {
		CULPRIT_VERSION, request->revision->root, request->build, config->build,
		config->path,    request->variant,        request->leg};
	uint64_t hash = HASH_START;

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		hash = hash_text(hash, parts[i]);
	VEC_EACH (entry, &config->env)
		hash = hash_text(hash, *entry);
	return xasprintf("%.12s-%016" PRIx64, request->revision->base,
			 hash + hash_variables(request->env, build));
}

static int run_build(struct worktree *tree, const struct strvec *env, struct error *err)
{
	struct relocation move = {tree->request.revision->root, tree->path, &tree->places};
	struct command_options options = {.watch = &tree->rules, .unit = BUILD_UNIT};
	struct command command = {.env = *env, .cwd = tree->path};
	struct buf output = {0}, account = {0};
	char *text = relocate_text(&move, tree_build_command(tree));
	struct command_result result;
	int rc;

	strvec_push_each(&command.argv, "/bin/sh", "-c");
	strvec_push_owned(&command.argv, build_folders_divert(tree, env, text));
	free(text);
	rc = command_run(&command, &options, &output, &result, err);
	if (rc == 0 && !command_succeeded(&result)) {
		wait_status_describe(&account, result.wait_status);
		quote_output_end(&account, &output);
		rc = error_set(err, ERR_SYSTEM, "trunk's build failed with %s", account.data);
	}
	buf_release(&account);
	buf_release(&output);
	strvec_release(&command.argv);
	return rc;
}

/* A build that has failed is best explained by the write that it was refused. */
static void take_findings(struct worktree *tree, bool failed, struct error *err)
{
	struct inputs inputs = {0};

	audit_unit(tree->audit, BUILD_UNIT, &inputs);
	if (!inputs.watched)
		input_list_add(&inputs.notable,
			       (struct used_input){"it left no record", INPUT_UNSEEN});
	VEC_EACH (input, &inputs.notable) {
		input->facts |= INPUT_BY_BUILD;
		input_list_add(&tree->survey.objections, *input);
		if (failed && input->facts & INPUT_REFUSED) {
			struct buf why = {0};

			inputs_explain(&(struct inputs){.notable = {input, 1, 1}}, &why);
			error_format_context(err, "on trunk, %s", why.data);
			buf_release(&why);
			failed = false;
		}
	}
	shape_release(&inputs_shape, &inputs);
}

static int build(struct worktree *tree, const struct strvec *environments, struct error *err)
{
	struct strvec env = {0};
	int rc;

	strvec_push_array(&env, tree->request.env->items);
	env_apply(&env, &tree->config->env);
	git_isolate_environment(&env);
	rc = layer_open(tree->slot, tree->temporary, err);
	/* First, since paths into an environment of the checkout move only once it has a layer. */
	VEC_EACH (environment, environments)
		layer_cover(tree->slot, *environment, &env);
	tree_move_environment(tree, tree->request.revision->root, &env);
	VEC_EACH (entry, &env)
		string_replace(entry, build_folders_divert(tree, &env, *entry));
	env_set(&env, "PWD", tree->path);
	if (rc == 0)
		rc = layer_divert(tree->slot, &env, err);
	if (rc == 0 && tree_build_command(tree)) {
		rc = run_build(tree, &env, err);
		take_findings(tree, rc != 0, err);
	}
	layer_close(tree->slot);
	strvec_release(&env);
	return rc;
}

/* One that is not clean is not kept, nor one that has parts elsewhere: those last for this run. */
static int build_and_keep(struct worktree *tree, const struct slot *slot,
			  const struct strvec *environments, struct error *err)
{
	double began = clock_now();
	struct strvec foundations = {0};
	int rc = tree_start_watching(tree, true, err) || build(tree, environments, err) ? -1 : 0;
	bool keeps = slot->lock >= 0; /* a patched tree's slot is the run's own */

	if (rc == 0 && keeps)
		rc = hunks_note_build(tree, err);
	if (rc == 0 && keeps && !tree->survey.objections.len && !undo_is_needed(tree->rules.undo)) {
		audit_list_foundations(tree->audit, &foundations);
		rc = manifest_write(slot->path, &foundations, err);
	}
	if (rc == 0)
		rc = slot_mark_built(slot, tree_build_command(tree) ? clock_now() - began : 0, err);
	if (rc != 0 && tree->rules.undo)
		undo_apply(tree->rules.undo);
	if (tree->audit)
		tree_note_leftovers(tree);
	audit_free(tree->audit);
	tree->audit = NULL;
	strvec_release(&foundations);
	return rc;
}

static bool sets_variables(const struct config *config)
{
	VEC_EACH (suite, &config->suites)
		if (suite->env.len)
			return true;
	return config->env.len;
}

static void find_objections(struct worktree *tree)
{
	const char *root = tree->request.revision->root;
	const char *config = tree->config->path ? path_below(tree->config->path, root) : NULL;
	struct survey *survey = &tree->survey;
	struct input_list edits = {0};
	struct command build = {0};

	change_find_environment_edits(&tree->places, root, tree->path, &survey->edited,
				      tree->request.env, &edits);
	VEC_EACH (edit, &edits) {
		input_list_add(&survey->objections, *edit);
		free(edit->name);
	}
	VEC_RELEASE(&edits);
	if (tree->request.build)
		strvec_push(&build.argv, tree->request.build);
	values_find_sources(&tree->places, root, tree->path, &survey->edited, &build,
			    &survey->objections);
	command_release(&build);
	if (tree->config != &tree->own_config && config && sets_variables(tree->config) &&
	    strvec_contains(&survey->edited, config))
		input_list_add(&survey->objections,
			       (struct used_input){(char *)config, INPUT_DEFINES_ENVIRONMENT});
	if (!tree_build_command(tree))
		extensions_find_unbuilt(tree);
}

static void find_times(struct worktree *tree)
{
	const struct revision *revision = tree->request.revision;
	const char *head = revision->head ? revision->head : revision->commit;
	struct change_times *times = &tree->survey.times;
	struct strvec notes = {0};

	*times = change_find_times(revision, &tree->survey.edited, &tree->notes);
	times->tested = tree->request.tests_began;
	if (head && !string_equals(head, revision->base))
		note_arrival(&notes, head, times->arrived);
	notes_add(revision->root, &notes);
	strvec_release(&notes);
}

static int furnish(struct worktree *tree, const struct slot *slot, bool kept, struct error *err)
{
	const struct tree_request *request = &tree->request;
	const char *root = request->revision->root;
	struct survey *survey = &tree->survey;
	struct strvec environments = {0};
	char *mark = path_join(slot->path, UNSETTLED_MARK);
	int rc = change_list_edits(root, tree->path, &survey->edited, err);

	find_times(tree);
	project_names_read(&survey->project, &tree->places, root, &survey->edited, &environments);
	project_names_read(&survey->project, &tree->places, tree->path, &survey->edited, NULL);
	if (rc == 0 &&
	    (layer_prepare(slot->path, root, request->scratch, &survey->project.names, err) ||
	     file_write(mark, span_of(""), err)))
		rc = -1;
	home_furnish(&(struct home){slot->path, root, tree->temporary, &tree->places}, request->env,
		     request->scratch, survey->times);
	if (rc == 0 && !kept)
		rc = build_and_keep(tree, slot, &environments, err);
	if (rc == 0 && !kept && tree_build_command(tree))
		project_names_read(&survey->project, &tree->places, tree->path, &survey->edited,
				   NULL);
	layer_list_search_paths(slot->path, home_of_user(request->env), &survey->search_paths);
	find_objections(tree);
	/* A patched tree is compared only with others of its kind. */
	if (rc == 0 && slot->lock >= 0 && tree_build_command(tree))
		build_options_compare(tree);
	strvec_release(&environments);
	free(mark);
	return rc || traces_prepare(tree, err) ? -1 : survey_write(tree, err);
}

/* A test that trunk is wanted for must not trip over what earlier jobs have left. */
static bool keeps_caches(const struct tree_request *request, const char *slot)
{
	struct kept_outcomes outcomes = {0};
	bool keeps = !file_exists_in(slot, UNSETTLED_MARK);

	kept_outcomes_read(&outcomes, slot);
	VEC_EACH (test, request->failing)
		keeps = keeps && kept_outcomes_vouch_for(&outcomes, *test);
	kept_outcomes_release(&outcomes);
	return keeps;
}

static int fill(const struct tree_request *request, const struct slot *slot, struct error *err)
{
	const struct revision *revision = request->revision;
	char *path = path_join(slot->path, SLOT_TREE);
	bool with_caches = keeps_caches(request, slot->path);
	bool kept = slot_is_built(slot) && manifest_restore(slot->path, with_caches);
	struct worktree tree;
	int rc = 0;

	if (!with_caches)
		kept_outcomes_forget(slot->path);
	if (!kept) {
		slot_empty(slot);
		if (export_commit(revision->root, revision->base, path,
				  &(struct command_options){0}, err))
			rc = error_context(err, "cannot check out trunk at %.12s", revision->base);
	}
	if (rc == 0) {
		rc = tree_init(&tree, request, slot->path, err) ? -1
								: furnish(&tree, slot, kept, err);
		tree_release(&tree);
	}
	free(path);
	return rc;
}

int worktree_prepare(const struct tree_request *request, char **slot_path, struct error *err)
{
	struct slot slot;
	char *name;
	int rc;

	if (!request->revision->base)
		return error_set(err, ERR_USAGE, "there is no merge base to build");
	name = slot_name(request);
	rc = slot_claim(&slot, request->revision->root, name, err);
	free(name);
	if (rc != 0)
		return -1;
	if (fill(request, &slot, err) != 0) {
		tree_remove(slot.path);
		slot_release(&slot);
		return -1;
	}
	*slot_path = slot.path;
	return 0;
}

int worktree_prepare_patched(const struct tree_request *request, struct patch patch,
			     char **slot_path, struct error *err)
{
	struct slot slot = {path_resolved(patch.slot), -1};
	char *path = path_join(slot.path, SLOT_TREE);
	struct worktree tree = {0};
	int rc;

	patch.slot = *slot_path = slot.path;
	patch.builds = request->build || request->config->build;
	rc = export_once(request->revision->root, request->revision->base, path, err) ||
	     patch_apply(&patch, request->revision->root, err) ||
	     tree_init(&tree, request, slot.path, err) || furnish(&tree, &slot, false, err);
	tree_release(&tree);
	free(path);
	return rc ? -1 : 0;
}
