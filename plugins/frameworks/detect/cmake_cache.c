#include "frameworks/detect/cmake_cache.h"

#include "base/secrets.h"
#include "base/text.h"

#include <strings.h>

/* What the cache says above a variable that was given with -D, and that nothing has declared. */
#define GIVEN_HELP "//No help, variable specified on the command line."

/* CMake's own that are empty unless they were chosen. */
static const char *const settings[] = {"CMAKE_BUILD_TYPE",
				       "CMAKE_TOOLCHAIN_FILE",
				       "CMAKE_C_FLAGS",
				       "CMAKE_CXX_FLAGS",
				       "CMAKE_CUDA_FLAGS",
				       "CMAKE_HIP_FLAGS",
				       NULL};

char *cmake_cache_value(const struct buf *cache, const char *name)
{
	struct span lines = buf_span(cache), line, type;

	while (span_split(&lines, '\n', &line))
		if (span_take(&line, name) && span_take(&line, ":") &&
		    span_split(&line, '=', &type))
			return span_dup(span_trim(line));
	return span_dup(span_of(""));
}

/* 1, 0, or -1 for what is no constant. */
static int truth_of(struct span word)
{
	static const char *const words[] = {"OFF", "ON", "FALSE", "TRUE", "NO", "YES", "0", "1"};

	for (size_t at = 0; at < COUNT_OF(words); at++)
		if (word.len == strlen(words[at]) &&
		    strncasecmp(word.data, words[at], word.len) == 0)
			return (int)at % 2;
	return word.len ? -1 : 0;
}

/* As truth_of, for the default in option(NAME "help" DEFAULT). */
static int default_of(const char *sources, const char *name)
{
	for (const char *at = sources; (at = strcasestr(at, "option("));) {
		const char *rest, *help_end;

		at += strlen("option(");
		rest = string_after(at + strspn(at, " \t\r\n"), name);
		if (!rest || !strchr(" \t\r\n", *rest) || !(help_end = strchr(rest, '"')) ||
		    !(help_end = strchr(help_end + 1, '"')))
			continue;
		return truth_of(span_trim((struct span){help_end + 1, strcspn(help_end + 1, ")")}));
	}
	return -1;
}

/* A default is left out: trunk must get its own, should a change alter it. */
void cmake_cache_options(const struct project *project, const struct buf *cache,
			 struct strvec *words)
{
	struct span lines = buf_span(cache), line, above = {0};
	char *generator = cmake_cache_value(cache, "CMAKE_GENERATOR");
	struct buf sources = {0};

	if (*generator && !string_equals(generator, "Unix Makefiles"))
		strvec_push_each(words, "-G", generator);
	VEC_EACH (folder, &project->folders)
		project_read(project, *folder, "CMakeLists.txt", &sources);
	for (; span_split(&lines, '\n', &line); above = line) {
		struct span value = span_trim(line), key, type;
		int usual;
		char *name;

		if (span_starts(line, "//") || !span_split(&value, ':', &key) ||
		    !span_split(&value, '=', &type))
			continue;
		name = span_dup(key);
		usual = span_starts(type, "BOOL") ? default_of(buf_string(&sources), name) : -1;
		if (!secret_name(name) &&
		    (span_starts(above, GIVEN_HELP) || (usual >= 0 && usual != truth_of(value)) ||
		     (value.len &&
		      (string_index(settings, name) >= 0 || string_ends(name, "_ARCHITECTURES")))))
			strvec_pushf(words, "-D%s=%.*s", name, SPAN_ARGS(value));
		free(name);
	}
	buf_release(&sources);
	free(generator);
}
