#include "tree/finder.h"

#include "base/files.h"

#include <fcntl.h>

static void add_original(struct finder *finder, char *path, bool is_edit)
{
	VEC_PUSH(&finder->originals,
		 (struct original){path, file_state_at(AT_FDCWD, path).size, is_edit});
}

void finder_init(struct finder *finder, const struct surroundings *around)
{
	*finder = (struct finder){*around};
	age_init(&finder->age, around->times);
	VEC_EACH (name, &around->project->products)
		strmap_set(&finder->products, *name, 0);
	VEC_EACH (name, around->edited) {
		char *there = path_join(around->tree, *name);

		strmap_set(&finder->edited, *name, 0);
		add_original(finder, path_join(around->root, *name), file_exists(there));
		free(there);
	}
	/* A build may well copy a third party's program or library into its tree. */
	VEC_EACH (path, &around->project->built) {
		if (around->building)
			break;
		strvec_push_owned(&finder->built_names, product_name(*path));
		strmap_set(&finder->products, *VEC_LAST(&finder->built_names), 0);
	}
}

void finder_release(struct finder *finder)
{
	VEC_EACH (original, &finder->originals)
		free(original->path);
	VEC_RELEASE(&finder->originals);
	packages_release(&finder->packages);
	strmap_release(&finder->edited);
	strmap_release(&finder->products);
	strvec_release(&finder->built_names);
	buf_release(&finder->job);
	age_release(&finder->age);
}
