/* A suite's variables and arguments, and what the job's own files say of where they come from. */
#pragma once

#include "base/command.h"
#include "config/stacks.h"
#include "tree/places.h"

struct setting {
	char *name; /* of a variable or a long option; NULL for another argument */
	const char *value;
	bool is_variable;
	const char *option; /* the short one before an argument that has no name, or NULL */
};

struct settings {
	struct setting *items;
	size_t len, cap;
};

/* Leaves out the program, and what describes the machine or the CI system. Borrows the values. */
void settings_list(const struct command *command, const struct places *places,
		   const struct stacks *stacks, struct settings *settings);
void settings_release(struct settings *settings);

/* Appends the tree's workflows, shell scripts and the like. */
void job_text_read(const struct places *places, const char *tree, struct buf *text);
/* Whether the job's lines give the setting that word themselves. */
bool job_writes_word(const struct strvec *job, const struct setting *setting, const char *word);
/* The command whose output that line of the job gives to the variable, or NULL. */
const char *job_computes_variable(const char *line, const char *name);
/* Keeps the names that one of the tree's files other than the job's has, and so may read. */
void names_keep_read(const struct places *places, const char *tree, struct strvec *names);
