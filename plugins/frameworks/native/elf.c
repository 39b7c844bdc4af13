/* Recognises a framework from a program's file, without running it. */
#include "frameworks/native/native.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

static struct span section_bytes(struct span file, const Elf64_Ehdr *elf, size_t index,
				 Elf64_Shdr *header)
{
	memcpy(header, file.data + elf->e_shoff + index * sizeof(*header), sizeof(*header));
	if (header->sh_offset > file.len || header->sh_size > file.len - header->sh_offset)
		return (struct span){0};
	return (struct span){file.data + header->sh_offset, header->sh_size};
}

/* GPU programs hold gigabytes of kernels, so the whole file is searched only if it must be. */
static struct span section_named(struct span file, const char *name)
{
	struct span names;
	Elf64_Shdr header;
	Elf64_Ehdr elf;

	memcpy(&elf, file.data, sizeof(elf));
	if (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_shstrndx >= elf.e_shnum ||
	    elf.e_shoff > file.len || elf.e_shnum > (file.len - elf.e_shoff) / sizeof(header))
		return file;
	names = section_bytes(file, &elf, elf.e_shstrndx, &header);
	for (size_t i = 0; i < elf.e_shnum; i++) {
		struct span bytes = section_bytes(file, &elf, i, &header), found;

		if (header.sh_name >= names.len)
			continue;
		found = span_from(names, header.sh_name);
		if (span_take(&found, name) && found.len > 0 && *found.data == '\0')
			return bytes;
	}
	return (struct span){0};
}

static enum linked_framework find_mark(struct span file)
{
	if (!span_starts(file, ELFMAG))
		return LINKS_NOTHING;
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		char *text = xasprintf("%s%s", marks[i].head, marks[i].tail);
		bool found = span_find(section_named(file, marks[i].section), text) != NULL;

		free(text);
		if (found)
			return marks[i].framework;
	}
	return LINKS_NOTHING;
}

enum linked_framework file_links(const char *path)
{
	enum linked_framework framework = LINKS_NOTHING;
	struct stat file;
	void *bytes;
	int fd;

	if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || !(file.st_mode & 0111) ||
	    (size_t)file.st_size < sizeof(Elf64_Ehdr) ||
	    (fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return LINKS_NOTHING;
	bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (bytes != MAP_FAILED) {
		framework = find_mark((struct span){bytes, (size_t)file.st_size});
		munmap(bytes, (size_t)file.st_size);
	}
	return framework;
}

enum linked_framework command_links(const struct command *command)
{
	char *program = command_find_program(command, NULL);
	enum linked_framework framework = program ? file_links(program) : LINKS_NOTHING;

	free(program);
	return framework;
}
