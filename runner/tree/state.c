#include "tree/state.h"

#include "base/files.h"
#include "base/path_set.h"
#include "base/watch/undo.h"
#include "tree/home.h"
#include "tree/notes.h"
#include "tree/relocate.h"
#include "tree/slot.h"

enum {
	CONFIG_LIMIT = 64 << 20
};

// clang-format off
static const struct shape times_shape = SHAPE(struct change_times,
	FIELD(struct change_times, committed, INT64),
	FIELD(struct change_times, arrived, INT64),
	FIELD(struct change_times, tested, INT64));

static const struct shape survey_shape = SHAPE(struct survey,
	FIELD_OF(struct survey, times, OBJECT, &times_shape),
	FIELD(struct survey, edited, STRINGS),
	FIELD_OF(struct survey, project, OBJECT, &project_names_shape),
	FIELD(struct survey, search_paths, STRINGS),
	FIELD_OF(struct survey, objections, LIST, &input_shape));
// clang-format on

/* Where the change has none, it may have removed trunk's. Gives a path in the checkout, or NULL. */
static char *place_of_config(const struct worktree *tree)
{
	const char *root = tree->request.revision->root;
	char *folder = path_absolute("."), *found = xstrdup(tree->request.config->path);

	for (; !found && path_below(folder, root); string_replace(&folder, path_parent(folder))) {
		char *there = xasprintf("%s/%s/" CONFIG_NAME, tree->path, path_below(folder, root));

		found = file_exists(there) ? path_join(folder, CONFIG_NAME) : NULL;
		free(there);
		if (string_equals(folder, root))
			break;
	}
	free(folder);
	return found;
}

/* It is read as if it lay in the checkout, so that its paths move to the tree like any others. */
static int read_own_config(struct worktree *tree, struct error *err)
{
	char *place = place_of_config(tree);
	const char *inside = place ? path_below(place, tree->request.revision->root) : NULL;
	char *path = inside ? path_join(tree->path, inside) : NULL;
	struct buf text = {0};
	int rc = 0;

	tree->config = tree->request.config;
	if (path && file_exists(path)) {
		tree->config = &tree->own_config;
		if (file_read(path, CONFIG_LIMIT, &text, err) ||
		    config_parse(&tree->own_config, buf_span(&text), place, err))
			rc = error_context(err, "on trunk");
	}
	buf_release(&text);
	free(path);
	free(place);
	return rc;
}

int tree_init(struct worktree *tree, const struct tree_request *request, const char *slot,
	      struct error *err)
{
	const char *root = request->revision->root;
	struct strvec env = {0};
	bool may_share;

	*tree = (struct worktree){*request, xstrdup(slot), path_join(slot, SLOT_TREE)};
	if (dir_create(request->folder, err) || read_own_config(tree, err))
		return -1;
	tree->temporary = path_resolved(request->folder);
	string_replace(&tree->temporary, path_join(tree->temporary, "tmp"));
	/* A change cannot declare its own files shared. A file outside the repository is the job's.
	 */
	may_share = tree->config == &tree->own_config ||
		    (tree->config->path && !path_below(tree->config->path, root));
	strvec_push_array(&env, request->env->items);
	env_apply(&env, &tree->config->env);
	env_set(&env, "HOME", home_of_user(request->env));
	places_load(&tree->places, &env, may_share ? &tree->config->shared : &(struct strvec){0},
		    root);
	strvec_release(&env);
	notes_read(root, &tree->notes);
	strvec_push(&tree->own, slot);
	strvec_push_owned(&tree->own, path_resolved(request->scratch));
	strvec_push_array(&tree->caches, tree->places.caches.items);
	return dir_create(tree->temporary, err);
}

void tree_release(struct worktree *tree)
{
	audit_free(tree->audit);
	watch_rules_release(&tree->rules);
	strvec_release(&tree->own);
	strvec_release(&tree->caches);
	strvec_release(&tree->searched);
	strvec_release(&tree->notes);
	kept_outcomes_release(&tree->outcomes);
	shape_release(&survey_shape, &tree->survey);
	places_release(&tree->places);
	config_release(&tree->own_config);
	free(tree->temporary);
	free(tree->path);
	free(tree->slot);
}

const char *tree_build_command(const struct worktree *tree)
{
	return tree->request.build ? tree->request.build : tree->config->build;
}

static bool is_from_build(const struct worktree *tree, const char *path)
{
	char *ledger = path_join(tree->request.folder, BUILD_LEDGER);
	bool found = undo_is_new(ledger, path) || undo_is_marked(ledger, path);

	free(ledger);
	return found;
}

/* What the change's tests made would not be there for this tree alone. */
static bool withholds(void *context, const char *path, const struct file_state *file)
{
	struct worktree *tree = context;
	const struct change_times *times = &tree->survey.times;

	return file->born >= times->arrived && !path_set_has(&tree->rules.guarded, path) &&
	       !path_set_has(&tree->rules.writable, path) &&
	       (file->born >= MAX(times->tested, tree->suite_began) ||
		notes_have_leftover(&tree->notes, LEFTOVER_OF_TESTS, path, file)) &&
	       !is_from_build(tree, path) && audit_would_mind(tree->audit, path, file);
}

static void set_rules(struct worktree *tree, const char *name)
{
	struct watch_rules *rules = &tree->rules;
	const struct places *places = &tree->places;

	*rules = (struct watch_rules){
		.record = xasprintf("%s/%s.record", tree->request.folder, name),
		.undo = xasprintf("%s/%s" LEDGER_SUFFIX, tree->request.folder, name),
		.unit_marks = xasprintf("%s/*/channel", tree->request.scratch),
		.misses_below = xstrdup(tree->request.revision->root),
		.changed_since = tree->survey.times.arrived,
		.withholds = withholds,
		.context = tree};
	strvec_push_array(&rules->copiers, places->copiers.items);
	strvec_push_array(&rules->lent, places->downloads.items);
	strvec_push_array(&rules->guarded, places->downloads.items);
	strvec_push_array(&rules->guarded, places->environments.items);
	strvec_push_array(&rules->guarded, places->caches.items);
	strvec_push(&rules->guarded, tree->request.revision->root);
	/* Bytecode is the same whoever writes it. */
	strvec_push_each(&rules->writable, "*/__pycache__", "!*/__pycache__/*",
			 "*/__pycache__/*.pyc*");
	if (places->bytecode)
		strvec_push(&rules->writable, places->bytecode);
	strvec_push_array(&rules->writable, places->devices.items);
	/* For a program that names such a cache by a fixed path. */
	VEC_EACH (cache, &places->downloads)
		if (**cache != '!')
			strvec_pushf(&rules->writable, "%s/*.lock*", *cache);
	strvec_push_array(&rules->writable, places->package_stores.items);
	strvec_push_array(&rules->writable, places->shared.items);
	strvec_push_array(&rules->writable, tree->own.items);
}

int tree_start_watching(struct worktree *tree, bool building, struct error *err)
{
	struct surroundings around = {.root = tree->request.revision->root,
				      .tree = tree->path,
				      .commit = tree->request.revision->base,
				      .places = &tree->places,
				      .project = &tree->survey.project,
				      .edited = &tree->survey.edited,
				      .own = &tree->own,
				      .caches = &tree->caches,
				      .searched = &tree->searched,
				      .notes = &tree->notes,
				      .scratch = tree->request.scratch,
				      .times = tree->survey.times,
				      .building = building};

	set_rules(tree, building ? "build" : "tests");
	tree->rules.only_new_files = building;
	return dir_create(tree->rules.undo, err)
		       ? -1
		       : audit_new(&tree->audit, &around, tree->rules.record, err);
}

bool tree_is_clean(struct worktree *tree)
{
	return !audit_found_any(tree->audit) && !tree->survey.objections.len;
}

void tree_note_leftovers(struct worktree *tree)
{
	struct strvec notes = {0};
	char *scratch = path_resolved(tree->request.scratch);
	/* A patched tree lies in the run's own folder, and holds parts of the change. */
	bool is_trunk = !path_below(tree->slot, scratch);

	audit_note_leftovers(tree->audit, is_trunk && tree_is_clean(tree), &notes);
	notes_add(tree->request.revision->root, &notes);
	strvec_release(&notes);
	free(scratch);
}

/* A new file there would be found by the change. A folder that holds the checkout is too wide. */
static void guard_search_paths(struct worktree *tree, const struct strvec *env)
{
	static const char *const names[] = {"PATH", "LD_LIBRARY_PATH", "PYTHONPATH",
					    "CMAKE_PREFIX_PATH"};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		struct span rest = span_of(env_get(env, names[i])), entry;

		while (span_split(&rest, ':', &entry)) {
			char *path = span_dup(entry);

			string_replace(&path, *path == '/' ? path_resolved(path) : NULL);
			if (path)
				strvec_push_unique(&tree->searched, path);
			if (path && !path_below(tree->request.revision->root, path) &&
			    !path_below(tree->temporary, path))
				strvec_push_unique(&tree->rules.guarded, path);
			free(path);
		}
	}
}

/* Otherwise a build that fetches the package of $GITHUB_SHA would fetch the change's. */
static void name_own_commit(const struct revision *revision, struct strvec *env)
{
	VEC_EACH (entry, env) {
		const char *value = strchr(*entry, '=');

		if (value && (string_equals(value + 1, revision->commit) ||
			      string_equals(value + 1, revision->head)))
			string_replace(entry, xasprintf("%.*s=%s", (int)(value - *entry), *entry,
							revision->base));
	}
	env_set(env, "CULPRIT_TRUNK_COMMIT", revision->base);
}

void tree_move_environment(struct worktree *tree, const char *cwd, struct strvec *env)
{
	const char *root = tree->request.revision->root;
	struct home home = {tree->slot, root, tree->temporary, &tree->places, tree->request.stacks};

	guard_search_paths(tree, env);
	name_own_commit(tree->request.revision, env);
	relocate_environment(&(struct relocation){root, tree->path, &tree->places}, cwd, env);
	home_move_in(&home, env, &tree->caches);
	VEC_EACH (cache, &tree->caches)
		strvec_push_unique(&tree->rules.guarded, *cache);
}

int survey_write(const struct worktree *tree, struct error *err)
{
	char *path = path_join(tree->request.folder, "survey.json");
	struct buf text = {0};
	int rc;

	shape_write(&survey_shape, &tree->survey, &text);
	rc = file_write(path, buf_span(&text), err);
	buf_release(&text);
	free(path);
	return rc;
}

int survey_read(struct worktree *tree, struct error *err)
{
	char *path = path_join(tree->request.folder, "survey.json");
	json_t *json = json_load_file(path, 0, NULL);
	int rc = json && shape_read(&survey_shape, &tree->survey, json)
			 ? 0
			 : error_set(err, ERR_SYSTEM, "cannot read %s", path);

	json_decref(json);
	free(path);
	return rc;
}
