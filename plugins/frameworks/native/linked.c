/* Recognises a framework from a program's file, without running it. */
#include "frameworks/native/native.h"

#include "base/elf.h"
#include "base/strmap.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
	ANSWERS_KEPT = 4096,
	FEWEST_BYTES_OF_HANDLERS = 4096 /* the streams bring several times as many */
};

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

/*
 * The C++ frameworks all use streams. So a program needs the C++ library, or has that much of it
 * built in. This spares the search of interpreters and of GCC.
 */
static bool may_use_streams(struct span file)
{
	return elf_section_named(file, ".gcc_except_table").len > FEWEST_BYTES_OF_HANDLERS ||
	       elf_needs(file, "c++") || elf_needs(file, "gtest") ||
	       !elf_section_named(file, ".text").len;
}

static bool holds(struct span file, const char *section, const char *text)
{
	/* GPU programs hold gigabytes of kernels, so the whole file is the last resort. */
	bool has_sections = elf_section_named(file, ".text").len > 0;

	return span_starts(file, ELFMAG) &&
	       span_find(has_sections ? elf_section_named(file, section) : file, text) != NULL;
}

static int find_framework(struct span file, const struct mark *unused)
{
	char text[64];

	if (!may_use_streams(file))
		return LINKS_NOTHING;
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		snprintf(text, sizeof(text), "%s%s", marks[i].head, marks[i].tail);
		if (holds(file, marks[i].section, text))
			return (int)marks[i].framework;
	}
	return LINKS_NOTHING;
}

static int find_text(struct span file, const struct mark *mark)
{
	return holds(file, mark->section, mark->head);
}

static int find_text_in_cxx(struct span file, const struct mark *mark)
{
	return may_use_streams(file) && find_text(file, mark);
}

/* A script starts the same compiler hundreds of times, so a file is searched once. */
static int search_once(const char *path, int (*search)(struct span, const struct mark *),
		       const struct mark *mark)
{
	static struct {
		uint64_t question;
		int answer;
	} known[ANSWERS_KEPT];
	uint64_t question = HASH_START;
	struct stat status;
	struct span file;
	size_t slot;

	if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
	    !(status.st_mode & 0111))
		return 0;
	int64_t identity[] = {(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
			      status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
	question = hash_bytes(question, (struct span){(const char *)identity, sizeof(identity)});
	question = hash_bytes(hash_bytes(question, span_of(mark->section)), span_of(mark->head));
	slot = question % ANSWERS_KEPT;
	if (known[slot].question != question) {
		file = elf_map(path);
		known[slot].question = question;
		known[slot].answer = search(file, mark);
		elf_unmap(file);
	}
	return known[slot].answer;
}

enum linked_framework file_links(const char *path)
{
	return (enum linked_framework)search_once(path, find_framework, &(struct mark){0});
}

enum linked_framework command_links(const struct command *command)
{
	char *program = command_find_program(command, NULL);
	enum linked_framework framework = file_links(program);

	free(program);
	return framework;
}

bool command_holds(const struct command *command, const char *section, const char *text, bool cxx)
{
	char *program = command_find_program(command, NULL);
	bool found = search_once(program, cxx ? find_text_in_cxx : find_text,
				 &(struct mark){.section = section, .head = text});

	free(program);
	return found;
}
