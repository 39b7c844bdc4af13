/* What the plugins for compiled programs share. */
#pragma once

#include "frameworks/frameworks.h"

enum linked_framework {
	LINKS_NOTHING,
	LINKS_GTEST,
	LINKS_CATCH2_V2,
	LINKS_CATCH2_V3,
	LINKS_DOCTEST,
};

/* Which framework an ELF file was built with, from its constants and imports. */
enum linked_framework file_links(const char *path);
/* The same for the program that the command starts. */
enum linked_framework command_links(const struct command *command);
/* Whether that program's ELF section holds the text. With `cxx`, only a C++ program is searched. */
bool command_holds(const struct command *command, const char *section, const char *text, bool cxx);

/* Preloads a library that holds the fence, in place of any other that does. */
void fence_load_from(struct command *command, const char *agents, const char *library);
/* Preloads fence.so; plugins/agents/fence/fence.h lists the modes. */
void fence_preload(struct command *command, const char *agents, const char *mode);
/* Then, for a program that is one test. */
void fence_whole_program(struct command *command);
/* Splits what the fence relayed into the sender's rank and the framework's bytes. */
bool fence_unwrap(const struct message *message, int *rank, struct span *bytes);
/* Such bytes, when a destructor or an exit handler ended the program with a failure. */
#define FENCE_FAILED_AT_EXIT "\001failed at exit"

/* Runs a command that lists tests. A timeout or an interrupt is an error; the status is not. */
int listing_run(const struct suite_setup *setup, const struct command *command, struct buf *output,
		int *wait_status, struct error *err);
/* A timeout of 0 stands for the usual one. */
int listing_run_within(const struct suite_setup *setup, const struct command *command,
		       struct command_options options, struct buf *output, int *wait_status,
		       struct error *err);
/* The error for a suite that gave no list. */
int listing_failed(const struct command *command, int wait_status, struct error *err);
/*
 * Frameworks shard by position, so a change that adds a test moves others between shards. Trunk is
 * therefore listed whole, and asked for tests by name.
 */
bool honours_shard(const struct suite_setup *setup);
/* `words` has a space before and after each. */
bool word_is_among(struct span word, const char *words);
/* Splits at blanks, as a shell would with nothing to expand. `text` may be NULL. */
void split_quoted(const char *text, struct strvec *words);
int refuse_flag(struct error *err, const char *flag, const char *reason);

/* Adds a failed check to the text of a test's END, up to a limit. */
void failure_add(struct buf *text, struct span file, struct span line, struct span message);

/* Emits the START and END of a test that does not run. */
void emit_unrun(struct sink *sink, int rank, int test, enum ending ending, struct span reason);
