#include "forges/forge.h"

static const struct forge *const forges[] = {&github_forge, &gitlab_forge, &gitea_forge};

const struct forge *forge_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(forges); i++)
		if (string_equals(forges[i]->name, name))
			return forges[i];
	return NULL;
}

void forge_list_names(struct buf *out)
{
	for (size_t i = 0; i < COUNT_OF(forges); i++)
		buf_printf(out, "%s%s", i ? ", " : "", forges[i]->name);
}
