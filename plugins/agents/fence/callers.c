/*
 * GoogleTest names only the line of a failed check, which in a helper is the same for every caller.
 * This adds the calls that led there. They are counted rather than located, so that the account
 * needs no debug information and stays the same when code moves.
 */
#include "agents/fence/fence.h"

#include "agents/common/layout.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	DEEPEST = 48,
	KNOWN_CALLS = 257,
	LONGEST_NAME = 200
};

struct call {
	const unsigned char *returns_to;
	uintptr_t module; /* where the object file is loaded */
	const char *path;
	char symbol[LONGEST_NAME]; /* of the calling function; empty in stripped code */
	int number;                /* among that function's calls of the same function, from 1 */
};

/* Gives what the instruction that ends at `after` calls, or 0. */
static uintptr_t target_of(const unsigned char *after)
{
	int32_t bits;

	memcpy(&bits, after - 4, sizeof(bits));
#if defined(__x86_64__)
	return after[-5] == 0xe8 ? (uintptr_t)after + (uintptr_t)(intptr_t)bits : 0;
#elif defined(__aarch64__)
	if ((uintptr_t)after % 4 || (uint32_t)bits >> 26 != 0x25)
		return 0;
	return (uintptr_t)after - 4 + (uintptr_t)(intptr_t)((int32_t)((uint32_t)bits << 6) >> 4);
#else
	return 0;
#endif
}

static void name_call(struct call *call, const ElfW(Sym) * symbol, const char *name)
{
	const unsigned char *start =
		call->returns_to - ((uintptr_t)call->returns_to - call->module - symbol->st_value);
	uintptr_t target = target_of(call->returns_to);

	/* A compiler's copies and cold parts of a function have suffixes. */
	snprintf(call->symbol, sizeof(call->symbol), "%.*s", (int)strcspn(name, "."), name);
	call->number = 1;
	for (const unsigned char *after = start + 4; target && after < call->returns_to; after++)
		call->number += target_of(after) == target;
}

static void search_symbols(struct call *call, const char *file, size_t size)
{
	const ElfW(Ehdr) *header = (const void *)file;
	const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
	uintptr_t offset = (uintptr_t)call->returns_to - 1 - call->module;

	if (header->e_shoff + header->e_shnum * sizeof(*sections) > size)
		return;
	for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
		const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);

		if ((table->sh_type != SHT_SYMTAB && table->sh_type != SHT_DYNSYM) ||
		    table->sh_offset + table->sh_size > size || table->sh_link >= header->e_shnum)
			continue;
		for (size_t i = 0; i < table->sh_size / sizeof(*symbols); i++) {
			size_t name = sections[table->sh_link].sh_offset + symbols[i].st_name;

			if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC &&
			    offset - symbols[i].st_value < symbols[i].st_size && name < size) {
				name_call(call, &symbols[i], file + name);
				return;
			}
		}
	}
}

static int find_module(struct dl_phdr_info *module, size_t size, void *argument)
{
	struct call *call = argument;

	for (const ElfW(Phdr) *segment = module->dlpi_phdr;
	     segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)call->returns_to - 1 - module->dlpi_addr - segment->p_vaddr <
			    segment->p_memsz) {
			call->module = module->dlpi_addr;
			call->path = *module->dlpi_name ? module->dlpi_name : "/proc/self/exe";
			return 1;
		}
	}
	return 0;
}

/* A check in a loop may fail a million times. GoogleTest holds a lock while it reports one. */
static const struct call *look_up(void *address)
{
	static struct call known[KNOWN_CALLS] RARELY_USED;
	struct call *call = &known[(uintptr_t)address % KNOWN_CALLS];
	struct stat status;
	void *file;
	int fd;

	if (call->returns_to == address)
		return call;
	*call = (struct call){address};
	if (!dl_iterate_phdr(find_module, call) ||
	    (fd = (int)syscall(SYS_openat, AT_FDCWD, call->path, O_RDONLY | O_CLOEXEC)) < 0)
		return call;
	if (fstat(fd, &status) == 0 && (size_t)status.st_size >= sizeof(ElfW(Ehdr)) &&
	    (file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)) !=
		    MAP_FAILED) {
		search_symbols(call, file, (size_t)status.st_size);
		munmap(file, (size_t)status.st_size);
	}
	close(fd);
	return call;
}

static bool is_googletests(const char *symbol)
{
	return strncmp(symbol, "_ZN7testing", 11) == 0 || strncmp(symbol, "_ZNK7testing", 12) == 0;
}

static bool is_part_of_test(const char *symbol)
{
	/* What is local to a function, such as a lambda, starts with _ZZ. */
	return strncmp(symbol, "_ZZ", 3) != 0 &&
	       (strstr(symbol, "8TestBodyEv") || strstr(symbol, "5SetUpEv") ||
		strstr(symbol, "8TearDownEv"));
}

/* The bytes that part the stream's fields are left out. */
static void put_name(FILE *out, const char *symbol)
{
	char *(*demangle)(const char *, char *, size_t *, int *) =
		dlsym(RTLD_DEFAULT, "__cxa_demangle");
	int status;
	char *name = demangle ? demangle(symbol, NULL, NULL, &status) : NULL;

	for (const char *at = name ? name : symbol; *at; at++)
		if (!strchr("%=&", *at))
			putc(*at, out);
	free(name);
}

static const char *ordinal_suffix(int number)
{
	static const char *const suffixes[] = {"th", "st", "nd", "rd"};

	return suffixes[number % 10 < 4 && number % 100 / 10 != 1 ? number % 10 : 0];
}

static void put_callers(FILE *out)
{
	void *stack[DEEPEST];
	int depth = backtrace(stack, DEEPEST), at = 0;

	while (at < depth && !strstr(look_up(stack[at++])->symbol, "12AssertHelperaS"))
		;
	for (int first = at; at < depth; at++) {
		const struct call *call = look_up(stack[at]);

		if (!*call->symbol || is_googletests(call->symbol) ||
		    (at == first && is_part_of_test(call->symbol)))
			return;
		if (at == first)
			fputs("%0AIn ", out);
		else
			fprintf(out, "%%0A  from the %d%s call in ", call->number,
				ordinal_suffix(call->number));
		put_name(out, call->symbol);
	}
}

bool callers_write(int fd, const char *bytes, size_t len)
{
	static const char part[] = "event=TestPartResult&";
	char *line = NULL;
	size_t size = 0;
	bool taken;
	FILE *out;

	if (len <= strlen(part) || memcmp(bytes, part, strlen(part)) != 0 ||
	    bytes[len - 1] != '\n' || !fence_in_charge() || !(out = open_memstream(&line, &size)))
		return false;
	/* The message is the last field. */
	fwrite(bytes, 1, len - 1, out);
	put_callers(out);
	putc('\n', out);
	taken = fclose(out) == 0 && gtest_writes(fd, line, size);
	free(line);
	return taken;
}
