/*
 * An allocator or the loader may be the caller, and a lock may be held. So this allocates nothing,
 * asks the loader nothing, and makes its own system calls.
 */
#include "agents/common/variables.h"

#include "agents/common/hash.h"
#include "agents/common/layout.h"
#include "agents/common/memo.h"
#include "agents/common/programs.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	MOST_READS = 1024, /* by a caller, and again by its file */
	LINE_BYTES = 512,
	COMMAND_BYTES = 8192
};

static char *(*next_getenv)(const char *name);
static char record_path[PATH_MAX];
static _Atomic uint32_t known_reads[MOST_READS] RARELY_USED;

static char *look_up(const char *name)
{
	size_t len = strlen(name);

	for (char **entry = environ; len && entry && *entry; entry++)
		if (strncmp(*entry, name, len) == 0 && (*entry)[len] == '=')
			return *entry + len + 1;
	return NULL;
}

static bool has_record(void)
{
	const char *folder = *record_path ? NULL : look_up("CULPRIT_VARIABLES_DIR");

	if (!*record_path && !folder)
		folder = look_up("CULPRIT_CRASH_DIR");
	if (folder && strlen(folder) + sizeof("/variables") <= sizeof(record_path))
		stpcpy(stpcpy(record_path, folder), "/variables");
	return *record_path;
}

/* With its NUL, and in one write, as other processes append too. */
static void append(const char *record)
{
	long fd = syscall(SYS_openat, AT_FDCWD, record_path,
			  O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		return;
	syscall(SYS_write, fd, record, strlen(record) + 1);
	syscall(SYS_close, fd);
}

static bool is_new(const char *name, uint64_t reader)
{
	uint64_t whole = hash_bytes(reader, name, strlen(name));
	uint32_t hash = (uint32_t)(whole ^ whole >> 32);

	for (size_t tried = 0; tried < MOST_READS; tried++) {
		uint32_t found = 0;

		if (atomic_compare_exchange_strong(&known_reads[(hash + tried) % MOST_READS],
						   &found, hash | 1))
			return true;
		if (found == (hash | 1))
			break;
	}
	return false;
}

struct mapping {
	uintptr_t start, end;
	char line[LINE_BYTES];
};

static bool holds(const struct mapping *mapping, uintptr_t address)
{
	return mapping->start <= address && address < mapping->end;
}

struct part {
	uintptr_t start, end;
};

/* Empty if the address is not in the program's own file. */
static struct part part_of_program(uintptr_t address)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const ElfW(Phdr) *parts = (const ElfW(Phdr) *)getauxval(AT_PHDR);
	/* Without a base, the loader was run as the program. */
	size_t count = getauxval(AT_BASE) && parts->p_type == PT_PHDR ? getauxval(AT_PHNUM) : 0;

	for (size_t at = 0; at < count; at++) {
		uintptr_t start = (uintptr_t)parts - parts->p_vaddr + parts[at].p_vaddr;

		if (parts[at].p_type == PT_LOAD && address - start < parts[at].p_memsz)
			return (struct part){start, start + parts[at].p_memsz};
	}
	return (struct part){0};
}

/* Most callers are the program itself, and the kernel is slow to list the mappings. */
static bool find_in_program(struct mapping *mapping, uintptr_t address)
{
	struct part part = part_of_program(address);

	*mapping = (struct mapping){part.start, part.end};
	return part.end && readlink("/proc/self/exe", mapping->line, LINE_BYTES - 1) > 0;
}

static void find_mapping(struct mapping *mapping, uintptr_t address)
{
	long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC), got;
	char block[2 * LINE_BYTES], *dash;
	size_t len = 0;

	while (!holds(mapping, address) &&
	       (got = syscall(SYS_read, fd, block, sizeof(block))) > 0) {
		for (long at = 0; at < got && !holds(mapping, address); at++) {
			if (block[at] != '\n') {
				mapping->line[len] = block[at];
				len += len + 1 < LINE_BYTES;
				continue;
			}
			mapping->line[len] = '\0';
			len = 0;
			mapping->start = strtoull(mapping->line, &dash, 16);
			mapping->end = *dash ? strtoull(dash + 1, NULL, 16) : 0;
		}
	}
	syscall(SYS_close, fd);
}

static const char *module_at(uintptr_t address)
{
	static _Thread_local struct mapping last;
	const char *path;

	if (!holds(&last, address) && !find_in_program(&last, address))
		find_mapping(&last, address);
	path = holds(&last, address) ? strchr(last.line, '/') : NULL;
	return path ? path : "";
}

static __attribute__((noinline)) void note_read(const char *name, uintptr_t caller)
{
	char record[2 * LINE_BYTES];
	int saved = errno;
	const char *module = module_at(caller);

	if (is_new(name, hash_bytes(HASH_START, module, strlen(module)))) {
		snprintf(record, sizeof(record), "%d %d read %s=%s", getpgrp(), getpid(), name,
			 module);
		append(record);
	}
	errno = saved;
}

/* An earlier run of this program in a script may have recorded the same. */
static void note_once(const char *name, uintptr_t caller)
{
	uint64_t hash = memo_hash_of_own(record_path);

	hash = hash && part_of_program(caller).end ? hash_text(hash, name) : 0;
	if (memo_has(MEMO_START, hash) || !is_new(name, caller))
		return;
	note_read(name, caller);
	memo_add(MEMO_START, hash);
}

static char *read_variable(const char *name, void *caller)
{
	char *value = next_getenv ? next_getenv(name) : look_up(name);

	if (value && strncmp(name, "CULPRIT_", strlen("CULPRIT_")) != 0 && has_record())
		note_once(name, (uintptr_t)caller);
	return value;
}

__attribute__((visibility("default"))) char *getenv(const char *name)
{
	return read_variable(name, __builtin_return_address(0));
}

/* The loader preloads nothing into a process for which the two differ. */
__attribute__((visibility("default"))) char *secure_getenv(const char *name)
{
	return read_variable(name, __builtin_return_address(0));
}

/* It has copied the environment, so only its script can tell what it reads. */
static void note_interpreter(int argc, char **argv)
{
	char record[COMMAND_BYTES];
	size_t len =
		(size_t)snprintf(record, sizeof(record), "%d %d interpreter ", getpgrp(), getpid());

	if (!getcwd(record + len, sizeof(record) - len))
		record[len] = '\0';
	for (int at = 1; at < argc; at++) {
		len = strlen(record);
		snprintf(record + len, sizeof(record) - len, "\n%s", argv[at]);
	}
	append(record);
}

void variables_init(int argc, char **argv)
{
	next_getenv = (char *(*)(const char *))dlsym(RTLD_NEXT, "getenv");
	if (has_record() && this_program_is_interpreter())
		note_interpreter(argc, argv);
}
