#include "frameworks/frameworks.h"

/* The last takes whatever no other recognises. */
static const struct framework *const frameworks[] = {
	&pytest_framework, &unittest_framework, &ctest_framework,   &gtest_framework,
	&catch2_framework, &doctest_framework,  &command_framework,
};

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
