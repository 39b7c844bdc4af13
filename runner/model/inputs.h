/* What a run outside the change's tree was seen to use. verdict/inputs.h says what that means. */
#pragma once

#include "base/shape.h"

enum input_fact {
	INPUT_OWN = 1 << 0,         /* of the tree, or made by its runs */
	INPUT_SHARED = 1 << 1,      /* by trunk's configuration */
	INPUT_SERVER = 1 << 2,      /* the facts are of the process that listens, and of its code */
	INPUT_SYSTEM = 1 << 3,      /* of the kernel, the system's services or the driver */
	INPUT_SCAFFOLDING = 1 << 4, /* an interpreter, its library or its environment's own files */
	INPUT_RECORD = 1 << 5,   /* says what is installed or has run, or is one of git's objects */
	INPUT_SUPPLIED = 1 << 6, /* a toolchain, a download or the settings of a tool */
	INPUT_PACKAGED = 1 << 7, /* a package manager's records own it */
	INPUT_ALTERED = 1 << 8,  /* since that package was installed */
	INPUT_OF_PROJECT = 1 << 9, /* by its name, its package or the place that it was built in */
	INPUT_EDITED = 1 << 10,    /* a file that the change edits, or a copy of one */
	INPUT_AS_ON_TRUNK = 1 << 11,
	INPUT_IN_CHECKOUT = 1 << 12,
	INPUT_IN_CACHE = 1 << 13, /* one of the change's */
	INPUT_RECENT = 1 << 14,   /* written or started since the change was checked out */
	INPUT_UNSEEN = 1 << 15,   /* what it does, or who is behind it, cannot be watched */
	INPUT_REFUSED = 1 << 16,  /* a write to it */
	INPUT_BY_BUILD = 1 << 17,
	/* These are not things that were opened. */
	INPUT_DEFINES_ENVIRONMENT = 1 << 18, /* and the change edits it */
	INPUT_NOT_BUILT = 1 << 19, /* an extension or its source, while the tree has no build */
	INPUT_LACKING = 1 << 20,   /* an error of the failure that tells what the machine lacks */
	INPUT_OF_SCRIPT = 1 << 21, /* used by the script that chose the suite's arguments */
	INPUT_UNPROVEN = 1 << 22,  /* new in a download cache, with no sign of being a download */
	INPUT_OF_JOB = 1 << 23,    /* a variable or an argument seems to be computed from it */
	INPUT_ASKED = 1 << 24,     /* only whether it exists */
	INPUT_GONE = 1 << 25,      /* it is missing from a folder that lost an entry, or is that */
	INPUT_BUILD_OPTION = 1 << 26, /* what defines the environment is an option that differs */
	INPUT_LAST_FACT = INPUT_BUILD_OPTION
};

struct used_input {
	char *name; /* a path, relative where it is in the checkout; an address; or a phrase */
	unsigned facts;
	char *via; /* the tree's own file or server, through which it came second-hand */
};
extern const struct shape input_shape;

struct input_list {
	struct used_input *items;
	size_t len, cap;
};

enum {
	MOST_NOTABLE = 3
};
/* Appends a copy, unless the list has one of that name or is long enough. */
void input_list_add(struct input_list *list, struct used_input input);

struct inputs {
	bool watched;
	bool inherits;             /* a failure that was seen only among what an earlier job left */
	struct input_list notable; /* the first few that count against the run */
	struct strvec packages;    /* "NAME VERSION" of those that a failure used */
};
extern const struct shape inputs_shape;
