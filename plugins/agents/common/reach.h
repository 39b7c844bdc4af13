/* Whether a command may run steps where no agent can follow. The runner's plugins use this too. */
#pragma once

#include "agents/common/names.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The type and the owner of a note near the start of each Go program. */
#define GO_NOTE "\4\0\0\0Go\0"

enum reach {
	REACH_WHOLE,
	REACH_ENDS,           /* at a program that may or may not run a script */
	REACH_ENDS_AT_SCRIPT, /* which its words name */
};

union file_start {
	Elf64_Ehdr header;
	char bytes[4096];
};

/* 0 unless the file can be run. It bypasses the hooks, since the script did not ask for it. */
static inline size_t read_runnable(const char *folder, size_t len, const char *name,
				   union file_start *start)
{
	char *path = start->bytes;
	long fd, got;

	len = *name == '/' ? 0 : len;
	if (len + strlen(name) + 2 > sizeof(*start))
		return 0;
	stpcpy(stpcpy(mempcpy(path, folder, len), len ? "/" : ""), name);
	if (syscall(SYS_faccessat, AT_FDCWD, path, X_OK) != 0 ||
	    (fd = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
		return 0;
	got = syscall(SYS_pread64, fd, start, sizeof(*start), 0L);
	syscall(SYS_close, fd);
	return got > 0 ? (size_t)got : 0;
}

/* No agent is in a static or 32-bit program, and Go starts others without libc. */
static inline bool program_bypasses_libc(const char *cwd, const char *name, char *const env[])
{
	union file_start start;
	const char *search = "/bin:/usr/bin";
	size_t size = 0;

	for (; env && *env; env++)
		search = strncmp(*env, "PATH=", 5) == 0 ? *env + 5 : search;
	if (strchr(name, '/'))
		size = read_runnable(cwd, strlen(cwd), name, &start);
	else
		for (size_t len; *search && !size; search += len + (search[len] != '\0'))
			size = read_runnable(search, len = strcspn(search, ":"), name, &start);
	if (size < sizeof(start.header) || memcmp(start.bytes, ELFMAG, SELFMAG) != 0)
		return false;
	if (start.bytes[EI_CLASS] != ELFCLASS64 || memmem(&start, size, GO_NOTE, sizeof(GO_NOTE)))
		return true;
	for (size_t at = 0; at < start.header.e_phnum; at++) {
		size_t offset = start.header.e_phoff + at * sizeof(Elf64_Phdr);

		if (offset <= size - sizeof(Elf64_Phdr) &&
		    memcmp(start.bytes + offset, &(Elf64_Word){PT_INTERP}, sizeof(Elf64_Word)) == 0)
			return false;
	}
	return true;
}

/* A version, as in python3.12, is no part of the name. */
static inline bool is_named_like_script(const char *word)
{
	char name[NAME_MAX + 1];
	size_t len = strnlen(word = basename(word), NAME_MAX);

	while (len && strchr("0123456789.", word[len - 1]))
		len--;
	*(char *)mempcpy(name, word, len) = '\0';
	return name_is_among(name, SHELLS "make gmake ninja cmake ctest python perl ") ||
	       (strchr(name, '.') && name_is_among(strrchr(name, '.'), " .sh .py "));
}

static inline bool command_names_script(const char *cwd, char *const argv[])
{
	union file_start start;

	for (char *const *word = argv; *word; word++)
		if (is_named_like_script(*word) ||
		    (word > argv && read_runnable(cwd, strlen(cwd), *word, &start) > 2 &&
		     memcmp(start.bytes, "#!", 2) == 0))
			return true;
	return false;
}

/* `cwd` is "" for ours. Allocates nothing. */
static inline enum reach command_reach(const char *cwd, char *const argv[], char *const env[])
{
	bool may_name_script = false;

	if (!argv || !*argv)
		return REACH_WHOLE;
	if (name_is_among(*argv, REMOTE_RUNNERS CONFINERS))
		return command_names_script(cwd, argv) ? REACH_ENDS_AT_SCRIPT : REACH_ENDS;
	/* Most commands are spared the reading of any file. */
	for (char *const *word = argv; *word && !may_name_script; word++)
		may_name_script =
			(word > argv && strchr(*word, '/')) || is_named_like_script(*word);
	/* srun mostly starts the ranks of one program. */
	if (may_name_script &&
	    (name_is_among(*argv, " srun ") || program_bypasses_libc(cwd, *argv, env)) &&
	    command_names_script(cwd, argv))
		return REACH_ENDS_AT_SCRIPT;
	return REACH_WHOLE;
}
