#include "forges/forge.h"

#define ADDRESS(name) &name##_forge,
#define NAME(name) #name,

static const struct forge *const forges[] = {EACH_FORGE(ADDRESS)};
const char *const forge_names[] = {EACH_FORGE(NAME) NULL};

const struct forge *forge_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(forges); i++)
		if (string_equals(forges[i]->name, name))
			return forges[i];
	return NULL;
}
