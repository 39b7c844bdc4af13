#include "model/junit_names.h"

#include <ctype.h>

static void put_dotted(struct buf *id, struct span dotted, const char *separator)
{
	struct span part;

	for (bool first = true; span_split(&dotted, '.', &part); first = false) {
		buf_puts(id, first ? "" : separator);
		buf_add(id, part);
	}
}

/* The length of the module's part of `dotted`, if `file` is that module; otherwise 0. */
static size_t module_from_file(const char *dotted, const char *file)
{
	size_t len;

	if (!string_ends(file, ".py"))
		return 0;
	len = strlen(file) - strlen(".py");
	for (size_t i = 0; i < len; i++)
		if (dotted[i] != (file[i] == '/' ? '.' : file[i]))
			return 0;
	return dotted[len] == '.' || dotted[len] == '\0' ? len : 0;
}

/* pytest's default format has no file, so go by convention: classes start with a capital. */
static size_t module_by_convention(const char *dotted)
{
	struct span rest = span_of(dotted), part;
	size_t len = strcspn(dotted, ".");

	while (span_split(&rest, '.', &part))
		if (part.len && !isupper((unsigned char)part.data[part.data[0] == '_']))
			len = (size_t)(part.data - dotted) + part.len;
	return len;
}

static void put_node_id(struct buf *id, const struct junit_case *test)
{
	/* A collection error has only a name, which is the module's. */
	const char *dotted = *test->classname ? test->classname : test->name;
	size_t module = module_from_file(dotted, test->file);

	if (module) {
		buf_puts(id, test->file);
	} else {
		module = module_by_convention(dotted);
		put_dotted(id, (struct span){dotted, module}, "/");
		buf_puts(id, ".py");
	}
	put_dotted(id, span_of(dotted + module), "::");
	if (*test->classname)
		buf_printf(id, "::%s", test->name);
}

/* CTest repeats the name as the class; Catch2 calls a case without a fixture "BINARY.global". */
static bool name_stands_alone(const struct junit_case *test)
{
	const char *after_class = string_after(test->name, test->classname);

	return string_ends(test->classname, ".global") ||
	       (after_class && (*after_class == '\0' || *after_class == '.'));
}

void junit_name_test(struct buf *id, enum junit_dialect dialect, const struct junit_case *test)
{
	if (!*test->name)
		buf_puts(id, *test->classname ? test->classname
			     : *test->suite   ? test->suite
					      : "(unnamed)");
	else if (dialect == JUNIT_PYTEST)
		put_node_id(id, test);
	else if (dialect == JUNIT_WHOLE_NAMES || !*test->classname ||
		 (dialect == JUNIT_PLAIN && name_stands_alone(test)))
		buf_puts(id, test->name);
	else
		buf_printf(id, "%s.%s", test->classname, test->name);
}
