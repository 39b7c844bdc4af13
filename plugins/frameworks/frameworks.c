#include "frameworks/frameworks.h"

#define ADDRESS(name) &name##_framework,
#define NAME(name) #name,

static const struct framework *const frameworks[] = {EACH_FRAMEWORK(ADDRESS)};
const char *const framework_names[] = {EACH_FRAMEWORK(NAME) NULL};

const struct framework *framework_choose(const char *name, const struct command *command,
					 struct error *err)
{
	struct buf known = {0};

	for (size_t i = 0; i < COUNT_OF(frameworks); i++) {
		const struct framework *framework = frameworks[i];
		bool last = i + 1 == COUNT_OF(frameworks);

		if (name ? string_equals(name, framework->name)
			 : last || framework->recognises(command)) {
			buf_release(&known);
			return framework;
		}
		buf_printf(&known, "%s%s", i ? ", " : "", framework->name);
	}
	error_format(err, ERR_USAGE, "unknown framework '%s'; expected one of %s", name ? name : "",
		     buf_string(&known));
	buf_release(&known);
	return NULL;
}
