/* The system calls that are watched, and the filter that stops them. */
#pragma once

#include "base/alloc.h"

#include <sys/types.h>

enum call_kind {
	CALL_OPEN,     /* `flags` are open's */
	CALL_OPEN_HOW, /* `flags` points at them */
	CALL_CREATE,
	CALL_ASK,  /* whether a file exists; with AT_EMPTY_PATH in `flags` it is not stopped */
	CALL_PEEK, /* reads a link or sets a file's times */
	CALL_LIST,
	CALL_RUN,
	CALL_TRUNCATE,
	CALL_NEW_ENTRY, /* a folder, a symbolic link or a pipe */
	CALL_REMOVE,
	CALL_RENAME,
	CALL_LINK,
	CALL_CONNECT, /* `path` is the address, and its length follows */
	CALL_BIND,    /* likewise */
	CALL_LISTEN,
	CALL_BLINDS, /* paths mean something else after it, or are not needed */
	CALL_TRACES, /* fails in a process that is itself traced */
};

/* Arguments are counted from 1, and 0 is none. */
struct call_type {
	const char *name;
	int number;
	enum call_kind kind;
	unsigned char folder, path, flags, second_folder, second_path;
};

struct call {
	pid_t thread;
	uint32_t architecture;
	int number;
	uint64_t arguments[6];
	bool traced;
};

/* NULL for a call of another architecture, such as a 32-bit program makes. */
const struct call_type *call_type_of(const struct call *call);
uint64_t call_argument(const struct call *call, int position);
/* Copies from the caller's memory, up to where that or a text ends. Gives the count, or -1. */
ssize_t call_read(const struct call *call, uint64_t address, void *out, size_t len, bool is_text);

/* In the child. These give the listener or 0, and -1 when the kernel refuses. */
int filter_install_notifying(void);
int filter_install_tracing(void);
/* In the child: whether its calls reach the keeper. Another's filter may take them first. */
bool filter_is_heard(void);
/* The error with which the keeper must answer, if this is that question; otherwise 0. */
int call_probe_answer(const struct call *call);

/* For a thread that ptrace has stopped at a call. */
bool call_from_stop(pid_t thread, struct call *call);
void call_fail_at_stop(pid_t thread, int error);
