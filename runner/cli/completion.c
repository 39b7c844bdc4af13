#include "cli/completion.h"

#include "cli/commands.h"

#include <ctype.h>

static void add_word(struct buf *words, struct span word)
{
	buf_printf(words, "%s%.*s", words->len ? " " : "", SPAN_ARGS(word));
}

/* In help, a lower-case alternative stands for itself, as in N|auto. */
static void add_literal_alternatives(struct buf *words, const char *placeholder)
{
	struct span rest = span_of(placeholder), alternative;

	while (span_split(&rest, '|', &alternative))
		if (alternative.len && islower((unsigned char)alternative.data[0]) &&
		    !span_find(alternative, " "))
			add_word(words, alternative);
}

enum completion_kind complete_value(const struct cli_option *option, struct buf *words)
{
	if (string_equals(option->value, "FILE"))
		return COMPLETE_FILES;
	if (string_equals(option->value, "DIR"))
		return COMPLETE_FOLDERS;
	for (const char *const *choice = option->choices; choice && *choice; choice++)
		add_word(words, span_of(*choice));
	if (!words->len)
		add_literal_alternatives(words, option->value);
	return words->len ? COMPLETE_WORDS : COMPLETE_NOTHING;
}

enum completion_kind complete_operand(const struct indexed_command *entry, struct buf *words)
{
	VEC_EACH (sub, &entry->subcommands)
		add_word(words, span_of((*sub)->name));
	add_literal_alternatives(words, entry->command->usage);
	if (words->len)
		return COMPLETE_WORDS;
	return string_ends(entry->command->usage, " DIR") ? COMPLETE_FOLDERS : COMPLETE_FILES;
}

static int completion_main(const void *options, const struct operands *operands, struct error *err)
{
	const char *shell = operands->words.len == 1 ? operands->words.items[0] : NULL;
	struct command_index index;

	if (!string_equals(shell, "bash") && !string_equals(shell, "zsh"))
		return error_set(err, ERR_USAGE, "name one shell: bash or zsh");
	command_index_build(&index, operands->root);
	if (string_equals(shell, "bash"))
		print_bash_completion(&index);
	else
		print_zsh_completion(&index);
	command_index_release(&index);
	return 0;
}

const struct cli_command completion_command = {
	.name = "completion",
	.summary = "print a shell's completion script",
	.usage = "bash|zsh",
	.description = "Prints a script that completes commands, options and their values. The "
		       ".deb and cmake --install put both in place; otherwise load one "
		       "from the shell's start-up file, in zsh after compinit.",
	.examples = "source <(culprit completion bash)\n"
		    "source <(culprit completion zsh)",
	.main = completion_main,
};
