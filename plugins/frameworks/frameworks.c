#include "frameworks/frameworks.h"

#include "exec/launcher.h"
#include "frameworks/described/described.h"
#include "frameworks/python.h"

#define ADDRESS(name) &name##_framework,
#define NAME(name) #name,

static const struct framework *const built_in[] = {EACH_FRAMEWORK(ADDRESS)};
const char *const framework_names[] = {EACH_FRAMEWORK(NAME) "command", NULL};

static const struct framework *choose_described(const struct descriptions *descriptions,
						const char *name, const struct command *command)
{
	if (descriptions)
		VEC_EACH (description, descriptions)
			if (name ? strcmp(name, description->name) == 0
				 : described_recognises(description, command))
				return described_framework(description);
	return NULL;
}

static void complain(const struct descriptions *own, const char *name, struct error *err)
{
	struct buf known = {0};

	if (own)
		VEC_EACH (description, own)
			buf_printf(&known, "%s, ", description->name);
	for (size_t i = 0; i < COUNT_OF(built_in); i++)
		buf_printf(&known, "%s, ", built_in[i]->name);
	VEC_EACH (description, descriptions_shipped())
		buf_printf(&known, "%s, ", description->name);
	error_format(err, ERR_USAGE, "unknown framework '%s'; expected one of %s%s", name,
		     buf_string(&known), command_framework.name);
	buf_release(&known);
}

const struct framework *framework_choose(const struct descriptions *own, const char *name,
					 const struct command *command, struct error *err)
{
	const struct framework *chosen = choose_described(own, name, command);

	for (size_t i = 0; !chosen && i < COUNT_OF(built_in); i++)
		if (name ? strcmp(name, built_in[i]->name) == 0 : built_in[i]->recognises(command))
			chosen = built_in[i];
	if (!chosen)
		chosen = choose_described(descriptions_shipped(), name, command);
	if (!chosen && (!name || strcmp(name, command_framework.name) == 0))
		chosen = &command_framework;
	if (!chosen)
		complain(own, name, err);
	return chosen;
}

int framework_deciding_words(const struct descriptions *own, const struct command *command)
{
	const struct descriptions *lists[] = {descriptions_shipped(), own};
	int words = 1;

	if (launcher_is_program(command->argv.items[0]) ||
	    python_is_program(command->argv.items[0]))
		return 0;
	for (size_t i = 0; i < COUNT_OF(lists) && lists[i]; i++)
		VEC_EACH (description, lists[i]) {
			int needed = described_deciding_words(description, command);

			words = words && needed ? MAX(words, needed) : 0;
		}
	return words;
}
