#include "agents/common/stack.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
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

static void put_module(int fd, const char *module)
{
	static char path[PATH_MAX];

	if (!*module) {
		ssize_t len = readlink("/proc/self/exe", path, sizeof(path) - 1);

		path[len > 0 ? len : 0] = '\0';
		module = path;
	} else if (*module != '/' && strchr(module, '/') && getcwd(path, sizeof(path))) {
		put(fd, path);
		put(fd, "/");
	}
	put(fd, module);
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
		put_module(fd, place.module);
		put(fd, "\n");
	}
	close(fd);
}
