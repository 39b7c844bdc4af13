/* The folder of a kept build, outside the checkout. One run at a time holds it, by a lock. */
#pragma once

#include "base/error.h"
#include "model/folder_names.h"

/* What a slot holds. */
#define SLOT_TREE TRUNK_COPY
#define SLOT_HOME "home"           /* the tree's HOME and XDG folders, each below its usual path */
#define SLOT_CACHES "caches"       /* what variables name, likewise */
#define SLOT_INSTALLED "installed" /* DESTDIR */
#define SLOT_LAYERS "layers"       /* one over each Python environment */
#define SLOT_HOOKS "hooks"         /* plugins/agents/python/tree_hooks */

struct slot {
	char *path;
	int lock;
};

/* Where they all lie. It is made if need be; NULL if there is no place for it. */
char *slots_folder(const char *root, struct error *err);
/* Blocks. If another run holds it for long, gives one more of that name. `root` is the checkout. */
int slot_claim(struct slot *slot, const char *root, const char *name, struct error *err);
void slot_release(struct slot *slot);
bool slot_is_built(const struct slot *slot);
/* Also removes the slots that have been idle longest. */
void slot_empty(const struct slot *slot);
/* Other runs wait for it about as long as `seconds`, and not at all for 0. */
int slot_mark_built(const struct slot *slot, double seconds, struct error *err);
