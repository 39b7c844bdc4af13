#include "worker/target.h"

#include "base/files.h"

struct target *target_new(struct host *host, const struct suite_spec *spec, int tree,
			  const char *root, struct command command)
{
	struct target *target = xcalloc(1, sizeof(*target));

	*target = (struct target){host, spec, tree, command,
				  .scratch = scratch_new_path(&host->scratch)};
	launcher_split(&target->command, &target->launcher);
	target->tests = (struct listed_suite){spec, .launched = target->launcher.words.len > 0};
	target->setup = (struct suite_setup){
		.command = &target->command,
		.scratch = target->scratch,
		.agents = host->scratch.agents,
		.root = root,
		.foreign_root = tree == TREE_CHANGE ? NULL : host->options.revision->root,
		.junit = &spec->config->junit,
		.rerun = spec->config->rerun,
		.share_process = host->options.share_process,
	};
	return target;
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
	failure.cwd = target->command.cwd;
	return failure_cause(target->host->options.stacks, &failure);
}
