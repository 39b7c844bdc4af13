/* What the completion scripts of all shells share. */
#pragma once

#include "cli/manual_index.h"

enum completion_kind {
	COMPLETE_NOTHING,
	COMPLETE_WORDS,
	COMPLETE_FILES,
	COMPLETE_FOLDERS
};

/* Each appends the words, with spaces between, when the kind is COMPLETE_WORDS. */
enum completion_kind complete_value(const struct cli_option *option, struct buf *words);
enum completion_kind complete_operand(const struct indexed_command *entry, struct buf *words);

void print_bash_completion(const struct command_index *index);
void print_zsh_completion(const struct command_index *index);
