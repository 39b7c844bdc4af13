#include "cli/manual_index.h"

static void add_command(struct command_index *index, const struct cli_command *command, char *name)
{
	struct indexed_command entry = {.command = command, .name = name};

	for (const struct cli_option *option = command->options; option && option->name; option++)
		if (option->help)
			VEC_PUSH(&entry.options, option);
	for (const struct cli_command *const *sub = command->subcommands; sub && *sub; sub++)
		if ((*sub)->summary)
			VEC_PUSH(&entry.subcommands, *sub);
	VEC_PUSH(index, entry);
	VEC_EACH (sub, &entry.subcommands)
		add_command(index, *sub, xasprintf("%s %s", name, (*sub)->name));
}

void command_index_build(struct command_index *index, const struct cli_command *root)
{
	*index = (struct command_index){0};
	add_command(index, root, xstrdup(root->name));
}

void command_index_release(struct command_index *index)
{
	VEC_EACH (entry, index) {
		free(entry->name);
		VEC_RELEASE(&entry->options);
		VEC_RELEASE(&entry->subcommands);
	}
	VEC_RELEASE(index);
}
