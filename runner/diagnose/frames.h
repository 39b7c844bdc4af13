/* The frames of a cause: their order, their paths, and which of them are the user's. */
#pragma once

#include "diagnose/finding.h"

/* Takes the frame, and puts it after the others of its language. Too many are dropped. */
void frames_add(struct cause *cause, struct frame frame);
void frames_copy(struct cause *to, const struct cause *from, enum frame_language language);
bool frames_have(const struct cause *cause, enum frame_language language);
/* The innermost frame of the user's in that language, or NULL. */
const struct frame *frames_first_of_user(const struct cause *cause, enum frame_language language);
/* The same among host frames of either language. */
const struct frame *frames_first_on_host(const struct cause *cause);

bool is_framework_path(const struct stacks *stacks, const char *path);
/* Demangles, makes paths relative to the root, and marks the frames of frameworks. */
void frames_settle(struct cause *cause, const struct log_context *context);
/* Where a file has only its name, and `other` knows it as the user's, takes that path. */
void frames_learn_paths(struct cause *cause, const struct cause *other);
/* Folds each Python frame whose file has only its name, unless the test's folder holds it. */
void frames_fold_bare_names(struct cause *cause, const struct log_context *context);
/* Under Python, a native frame is the user's only if its file or library is in the tree. */
void frames_fold_interpreter(struct cause *cause, const struct log_context *context);
/* Whether a native frame is the interpreter's or the system's, and so no package's or project's. */
bool frame_is_of_runtime(const struct stacks *stacks, const struct frame *frame);
/*
 * Whether a native frame is on the stack only when the thread that began an OpenMP region took the
 * work itself, which is a matter of chance. Never, unless Python frames say who began it.
 */
bool frame_is_there_by_chance(const struct cause *cause, const struct frame *frame);
/* Without a place of its own, the cause takes that of the frame that matters most. */
void frames_give_place(struct cause *cause);
/* Looks for the cause's files in the tree, and reads the user's lines that the log left out. */
void frames_consult_tree(struct cause *cause, const struct log_context *context);
/*
 * One bit that tells identical lines of a function apart, at any depth of the user's stack, and
 * that stays when lines shift. 0 if the tree does not hold the lines.
 */
int frames_occurrence(const struct cause *cause, const struct log_context *context);
/* "void ns::kernel<int>(float *)" gives "ns::kernel". */
void function_bare_name(struct buf *out, const char *function);
