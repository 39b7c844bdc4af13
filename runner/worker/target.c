#include "worker/target.h"

#include "base/files.h"
#include "base/text.h"
#include "worker/altered.h"
#include "worker/script_reads.h"

enum {
	LONGEST_QUOTE = 200
};

static double own_timeout(const struct target *target)
{
	const struct suite_spec *own = &target->own_spec;
	double limits[] = {target->host->options.timeout, own->config->timeout,
			   own->common->timeout};

	for (size_t i = 0; i < COUNT_OF(limits); i++)
		if (limits[i] > 0)
			return limits[i];
	return own->opaque ? 0 : DEFAULT_TIMEOUT_SECONDS;
}

static int move_to_tree(struct target *target, struct error *err)
{
	if (worktree_map_suite(target->worktree, target->spec->config, &target->command,
			       &target->own_spec.config, err))
		return -1;
	target->own_spec.common = worktree_config(target->worktree);
	target->own_spec.timeout = own_timeout(target);
	if (target->spec->started_by) {
		struct script_use use;

		script_reads_before(target->spec, target->host->file_time, &use);
		script_use_judge(&use, target->worktree, &target->listing_inputs);
		script_use_release(&use);
	}
	return 0;
}

int target_new(struct target **out, struct host *host, const struct suite_spec *spec, int tree,
	       struct worktree *worktree, struct error *err)
{
	struct target *target = xcalloc(1, sizeof(*target));

	*target = (struct target){host,
				  spec,
				  tree,
				  .scratch = scratch_new_path(&host->scratch),
				  .before = xcalloc(1, sizeof(*target->before)),
				  .worktree = worktree,
				  .own_spec = *spec};
	command_copy(&target->command, &spec->command);
	if (worktree && move_to_tree(target, err)) {
		target_free(target);
		return -1;
	}
	launcher_split(&target->command, &target->launcher);
	target->tests = (struct listed_suite){worktree ? &target->own_spec : spec,
					      .launched = target->launcher.words.len > 0};
	target->setup = (struct suite_setup){
		.framework = spec->framework,
		.command = &target->command,
		.scratch = target->scratch,
		.agents = host->scratch.agents,
		.root = worktree ? worktree_path(worktree) : host->options.revision->root,
		.foreign_root = tree == TREE_CHANGE ? NULL : host->options.revision->root,
		.junit = &target->own_spec.config->junit,
		.rerun = target->own_spec.config->rerun,
		.share_process = host->options.share_process,
	};
	if (tree == TREE_CHANGE && host->options.finds_leftovers)
		altered_take_inventory(target->before, target->setup.root, target->command.cwd,
				       &target->command.env, ++host->inventories);
	*out = target;
	return 0;
}

void target_free(struct target *target)
{
	if (target->opened && target->spec->framework->close)
		target->spec->framework->close(target->tests.plugin);
	VEC_EACH (process, &target->set_ups)
		process_free(*process);
	VEC_RELEASE(&target->set_ups);
	listing_release(&target->tests.listing);
	command_release(&target->command);
	strvec_release(&target->launcher.words);
	free(target->tests.occurrences);
	shape_release(&inputs_shape, &target->listing_inputs);
	blind_spots_release(&target->collection_errors);
	buf_release(&target->output);
	inventory_release(target->before);
	free(target->before);
	free(target->recipe);
	free(target->scratch);
	free(target);
}

char *target_file_name(const struct target *target, const char *file)
{
	char *joined, *absolute, *name;
	const char *below;

	if (!file || !*file)
		return NULL;
	joined = path_join(target->command.cwd, file);
	absolute = path_absolute(joined);
	below = path_below(absolute, target->setup.root);
	name = xstrdup(below && file_exists(absolute) ? below : file);
	free(joined);
	free(absolute);
	return name;
}

struct cause *target_cause(const struct target *target, struct failure failure)
{
	failure.root = target->setup.root;
	failure.revision = target->host->options.revision;
	failure.cwd = target->command.cwd;
	return failure_cause(target->host->options.stacks, &failure);
}

char *target_quote_cause(const struct target *target, struct span report, struct span output)
{
	struct cause *cause = target_cause(target, (struct failure){.ending = ENDING_FAILED,
								    .report = report,
								    .output = output,
								    .outside_tests = true});
	struct span rest = span_of(cause->message), line = {0};
	char *quote;

	span_split(&rest, '\n', &line);
	quote = xasprintf("`%.*s`", SPAN_ARGS(utf8_head(line, LONGEST_QUOTE)));
	cause_free(cause);
	return quote;
}

struct keeper_job target_job(const struct target *target, const struct command *command,
			     const struct process *process)
{
	const struct watch_rules *rules =
		target->worktree ? worktree_rules(target->worktree, target->spec->began) : NULL;

	return (struct keeper_job){
		.command = command, .watch = rules, .unit = process->channel_path};
}

void target_inputs(const struct target *target, const char *unit, struct inputs *inputs)
{
	worktree_inputs(target->worktree, unit, inputs);
	VEC_EACH (input, &target->listing_inputs.notable)
		input_list_add(&inputs->notable, *input);
}
