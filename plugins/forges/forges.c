#include "forges/forge.h"

#define ADDRESS(name) &name##_forge,
#define NAME(name) #name,

static const struct forge *const forges[] = {EACH_FORGE(ADDRESS)};
const char *const forge_names[] = {EACH_FORGE(NAME) NULL};

const struct forge *forge_find(const char *name)
{
	int at = string_index(forge_names, name);

	return at < 0 ? NULL : forges[at];
}
