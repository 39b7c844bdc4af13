#include "agents/common/stack.h"

#include "agents/common/layout.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An address as its module's file counts, which outlasts the process. */
struct place {
	uintptr_t address;
	const char *module;
};

static int find_module(struct dl_phdr_info *module, size_t size, void *argument)
{
	struct place *place = argument;
	uintptr_t offset = place->address - module->dlpi_addr;

	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

		/* A call that never returns may be the segment's last instruction. */
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset - 1 - segment->p_vaddr < segment->p_memsz) {
			*place = (struct place){offset, module->dlpi_name};
			return 1;
		}
	}
	return 0;
}

/* System calls are made directly, since an agent may stand in for libc's open and write. */
static void put(int fd, const char *text)
{
	syscall(SYS_write, fd, text, strlen(text));
}

static bool row_holds(const char *row, uintptr_t address)
{
	char *end;

	return strtoul(row, &end, 16) <= address && address < strtoul(end + 1, NULL, 16);
}

/* The absolute path of the file that is mapped at `address`, or NULL. */
static const char *mapped_file(uintptr_t address)
{
	static char piece[4096] RARELY_USED, row[PATH_MAX + 128] RARELY_USED;
	int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
	bool found = false;
	size_t len = 0;
	ssize_t got;

	if (fd < 0)
		return NULL;
	while (!found && (got = read(fd, piece, sizeof(piece))) > 0)
		for (ssize_t at = 0; !found && at < got; at++) {
			if (piece[at] == '\n') {
				row[len] = '\0';
				found = row_holds(row, address);
				len = 0;
			} else if (len + 1 < sizeof(row)) {
				row[len++] = piece[at];
			}
		}
	close(fd);
	return found ? strchr(row, '/') : NULL;
}

/* The program has no name, and a relative one is from a folder that may have been left since. */
static void put_module(int fd, const char *module, uintptr_t address)
{
	const char *mapped = *module == '/' ? NULL : mapped_file(address - 1);

	put(fd, mapped ? mapped : module);
}

void stack_record(const char *path, const char *head, const struct stack *stack)
{
	int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
			      0600);

	if (fd < 0)
		return;
	put(fd, head);
	for (int i = 0; i < stack->depth; i++) {
		struct place place = {(uintptr_t)stack->returns[i], NULL};
		char start[32];

		if (!dl_iterate_phdr(find_module, &place))
			continue;
		snprintf(start, sizeof(start), "frame %lx ", (unsigned long)place.address);
		put(fd, start);
		put_module(fd, place.module, (uintptr_t)stack->returns[i]);
		put(fd, "\n");
	}
	close(fd);
}
