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
	REACH_WHOLE,          /* whatever its arguments */
	REACH_NOT_LEFT,       /* by these arguments */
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

/* As execvp would find it. */
static inline size_t read_program(const char *cwd, const char *name, char *const env[],
				  union file_start *start)
{
	const char *search = "/bin:/usr/bin";
	size_t size = 0;

	if (strchr(name, '/'))
		return read_runnable(cwd, strlen(cwd), name, start);
	for (; env && *env; env++)
		search = strncmp(*env, "PATH=", 5) == 0 ? *env + 5 : search;
	for (size_t len; *search && !size; search += len + (search[len] != '\0'))
		size = read_runnable(search, len = strcspn(search, ":"), name, start);
	return size;
}

static inline bool is_script(const union file_start *start, size_t size)
{
	return size > 2 && memcmp(start->bytes, "#!", 2) == 0;
}

/* No agent is in a static or 32-bit program, and Go starts others without libc. */
static inline bool bypasses_libc(const union file_start *start, size_t size)
{
	if (size < sizeof(start->header) || memcmp(start->bytes, ELFMAG, SELFMAG) != 0)
		return false;
	if (start->bytes[EI_CLASS] != ELFCLASS64 || memmem(start, size, GO_NOTE, sizeof(GO_NOTE)))
		return true;
	for (size_t at = 0; at < start->header.e_phnum; at++) {
		size_t offset = start->header.e_phoff + at * sizeof(Elf64_Phdr);

		if (offset <= size - sizeof(Elf64_Phdr) &&
		    memcmp(start->bytes + offset, &(Elf64_Word){PT_INTERP}, sizeof(Elf64_Word)) ==
			    0)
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
	return name_is_among(name,
			     SHELLS "make gmake ninja cmake ctest python perl ruby node bats ") ||
	       (strchr(name, '.') && name_is_among(strrchr(name, '.'), " .sh .bash .py "));
}

/* Its name may start a command line, or follow a flag and `=`. */
static inline bool word_names_script(const char *cwd, const char *word, char *const env[],
				     union file_start *start)
{
	char name[512];
	size_t len;

	word = *word == '-' && strchr(word, '=') ? strchr(word, '=') + 1 : word;
	if ((len = strcspn(word, " ")) >= sizeof(name))
		return false;
	*(char *)mempcpy(name, word, len) = '\0';
	return is_named_like_script(word) || is_named_like_script(name) ||
	       is_script(start, read_runnable(cwd, strlen(cwd), word, start)) ||
	       is_script(start, read_program(cwd, name, env, start));
}

static inline bool command_names_script(const char *cwd, char *const argv[], char *const env[],
					union file_start *start)
{
	for (char *const *word = argv + 1; *word; word++)
		if (word_names_script(cwd, *word, env, start))
			return true;
	return is_named_like_script(*argv);
}

/* `start` is a script's, and becomes that of its interpreter. */
static inline size_t read_interpreter(union file_start *start, size_t size)
{
	char path[NAME_MAX + 1] = "", *name;

	memcpy(path, start->bytes + 2, size - 2 < NAME_MAX ? size - 2 : NAME_MAX);
	name = path + strspn(path, " \t");
	name[strcspn(name, " \t\n")] = '\0';
	return read_runnable("", 0, name, start);
}

/* `cwd` is "" for ours. Allocates nothing. */
static inline enum reach command_reach(const char *cwd, char *const argv[], char *const env[])
{
	union file_start start;
	size_t size;

	if (!argv || !*argv)
		return REACH_WHOLE;
	if (name_is_among(*argv, REMOTE_RUNNERS CONFINERS)) {
		/* Such as the line that su or ssh gives to a shell. */
		for (char *const *word = argv + 1; *word; word++)
			if (strchr(*word, ' '))
				return REACH_ENDS_AT_SCRIPT;
		return command_names_script(cwd, argv, env, &start) ? REACH_ENDS_AT_SCRIPT
								    : REACH_ENDS;
	}
	/* srun mostly starts the ranks of one program. */
	if (!name_is_among(*argv, " srun ")) {
		size = read_program(cwd, *argv, env, &start);
		if (is_script(&start, size))
			return bypasses_libc(&start, read_interpreter(&start, size))
				       ? REACH_ENDS_AT_SCRIPT
				       : REACH_WHOLE;
		if (!bypasses_libc(&start, size))
			return REACH_WHOLE;
	}
	return command_names_script(cwd, argv, env, &start) ? REACH_ENDS_AT_SCRIPT : REACH_NOT_LEFT;
}
