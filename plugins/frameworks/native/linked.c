/* Recognises a framework from a program's file, without running it. */
#include "frameworks/native/native.h"

#include "base/elf.h"

#include <sys/stat.h>

/* Each text is in two halves, so that culprit's own file does not hold it. */
static const struct mark {
	enum linked_framework framework;
	const char *section, *head, *tail;
} marks[] = {
	/* Linked as a shared library. */
	{LINKS_GTEST, ".dynstr", "_ZN7testing8UnitTest", "3RunEv"},
	{LINKS_GTEST, ".dynstr", "_ZN7testing8internal23MakeAnd", "RegisterTestInfo"},
	{LINKS_GTEST, ".dynstr", "libgtest_main", ".so"},
	/* Built in. Only printed texts will do: one that is copied may be compiled into the code.
	 */
	{LINKS_GTEST, ".rodata", "This program contains tests", " written using "},
	{LINKS_CATCH2_V3, ".rodata", " is a Catch", "2 v"},
	{LINKS_CATCH2_V2, ".rodata", " is a Catch", " v"},
	{LINKS_DOCTEST, ".rodata", "doctest version", " is \""},
	{LINKS_CATCH2_V3, ".dynstr", "_ZN5Catch7AutoRegC1ENS_6Detail", "10unique_ptr"},
	{LINKS_CATCH2_V2, ".dynstr", "_ZN5Catch7AutoRegC1EPNS_", "12ITestInvoker"},
	{LINKS_DOCTEST, ".dynstr", "_ZN7doctest6detail", "7regTest"},
};

static enum linked_framework find_mark(struct span file)
{
	/* GPU programs hold gigabytes of kernels, so the whole file is the last resort. */
	bool has_sections = elf_section_named(file, ".text").len > 0;

	if (!span_starts(file, ELFMAG))
		return LINKS_NOTHING;
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		struct span place = has_sections ? elf_section_named(file, marks[i].section) : file;
		char *text = xasprintf("%s%s", marks[i].head, marks[i].tail);
		bool found = span_find(place, text) != NULL;

		free(text);
		if (found)
			return marks[i].framework;
	}
	return LINKS_NOTHING;
}

enum linked_framework file_links(const char *path)
{
	enum linked_framework framework;
	struct stat status;
	struct span file;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
		return LINKS_NOTHING;
	file = elf_map(path);
	framework = find_mark(file);
	elf_unmap(file);
	return framework;
}

enum linked_framework command_links(const struct command *command)
{
	char *program = command_find_program(command, NULL);
	enum linked_framework framework = program ? file_links(program) : LINKS_NOTHING;

	free(program);
	return framework;
}
