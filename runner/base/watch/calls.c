#include "base/watch/calls.h"

#include "base/watch/kernel.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define ARCHITECTURE 0 /* no filter is installed */
#endif

enum {
	FIRST_X32_CALL = 0x40000000,
	PROBE = 0x63756c70,
	UNWATCHED_FOLDER = 0x756e7761, /* see culprit_imports.py */
	PROBE_ANSWER = ENOANO,
	MOST_INSTRUCTIONS = 160,
};

// clang-format off
#define CALL(name, ...) {#name, SYS_##name, __VA_ARGS__}
static const struct call_type types[] = {
	CALL(openat, CALL_OPEN, 1, 2, 3),
	CALL(openat2, CALL_OPEN_HOW, 1, 2, 3),
	CALL(newfstatat, CALL_ASK, 1, 2, 4),
	CALL(statx, CALL_ASK, 1, 2, 3),
	CALL(faccessat, CALL_ASK, 1, 2),
	CALL(faccessat2, CALL_ASK, 1, 2),
	CALL(readlinkat, CALL_PEEK, 1, 2),
	CALL(utimensat, CALL_PEEK, 1, 2),
	CALL(getdents64, CALL_LIST, 1),
	CALL(execve, CALL_RUN, 0, 1),
	CALL(execveat, CALL_RUN, 1, 2),
	CALL(truncate, CALL_TRUNCATE, 0, 1),
	CALL(mkdirat, CALL_NEW_ENTRY, 1, 2),
	CALL(mknodat, CALL_NEW_ENTRY, 1, 2),
	CALL(symlinkat, CALL_NEW_ENTRY, 2, 3),
	CALL(unlinkat, CALL_REMOVE, 1, 2),
	CALL(renameat, CALL_RENAME, 1, 2, 0, 3, 4),
	CALL(renameat2, CALL_RENAME, 1, 2, 5, 3, 4),
	CALL(linkat, CALL_LINK, 1, 2, 0, 3, 4),
#ifdef SYS_open
	CALL(open, CALL_OPEN, 0, 1, 2),
	CALL(stat, CALL_ASK, 0, 1),
	CALL(lstat, CALL_ASK, 0, 1),
	CALL(access, CALL_ASK, 0, 1),
	CALL(readlink, CALL_PEEK, 0, 1),
	CALL(getdents, CALL_LIST, 1),
	CALL(creat, CALL_CREATE, 0, 1),
	CALL(mkdir, CALL_NEW_ENTRY, 0, 1),
	CALL(mknod, CALL_NEW_ENTRY, 0, 1),
	CALL(symlink, CALL_NEW_ENTRY, 0, 2),
	CALL(unlink, CALL_REMOVE, 0, 1),
	CALL(rmdir, CALL_REMOVE, 0, 1),
	CALL(rename, CALL_RENAME, 0, 1, 0, 0, 2),
	CALL(link, CALL_LINK, 0, 1, 0, 0, 2),
#endif
	CALL(connect, CALL_CONNECT, 0, 2),
	CALL(sendto, CALL_CONNECT, 0, 5),
	CALL(bind, CALL_BIND, 0, 2),
	CALL(listen, CALL_LISTEN),
	CALL(chroot, CALL_BLINDS),
	CALL(pivot_root, CALL_BLINDS),
	CALL(mount, CALL_BLINDS),
	CALL(setns, CALL_BLINDS),
	CALL(open_by_handle_at, CALL_BLINDS),
	CALL(ptrace, CALL_TRACES),
};
// clang-format on

const struct call_type *call_type_of(const struct call *call)
{
	for (size_t i = 0; call->architecture == ARCHITECTURE && i < COUNT_OF(types); i++)
		if (types[i].number == call->number)
			return &types[i];
	return NULL;
}

uint64_t call_argument(const struct call *call, int position)
{
	return position ? call->arguments[position - 1] : 0;
}

static ssize_t peek(pid_t thread, uint64_t address, char *out, size_t len, bool is_text)
{
	size_t got = 0;

	while (got < len && !(is_text && memchr(out, '\0', got))) {
		size_t skip = (address + got) % sizeof(long),
		       count = MIN(sizeof(long) - skip, len - got);
		long word;

		errno = 0;
		word = ptrace(PTRACE_PEEKDATA, thread, address + got - skip, 0L);
		if (errno)
			return got ? (ssize_t)got : -1;
		memcpy(out + got, (char *)&word + skip, count);
		got += count;
	}
	return (ssize_t)got;
}

ssize_t call_read(const struct call *call, uint64_t address, void *out, size_t len, bool is_text)
{
	/* In two pieces, because one that runs into an unmapped page may be dropped whole. */
	size_t first = MIN(len, 4096 - address % 4096);
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	char *start = (char *)(uintptr_t)address;
	struct iovec pieces[] = {{start, first}, {start + first, len - first}};
	ssize_t got;

	if (!address)
		return 0;
	got = process_vm_readv(call->thread, &(struct iovec){out, len}, 1, pieces,
			       1 + (len > first), 0);
	/* gVisor long lacked that call. */
	return got < 0 && call->traced ? peek(call->thread, address, out, len, is_text) : got;
}

struct program {
	struct sock_filter code[MOST_INSTRUCTIONS];
	unsigned short len;
};

#define EMIT(program, ...) ((program)->code[(program)->len++] = (struct sock_filter)__VA_ARGS__)
#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, count)
#define SKIP_IF(test, value, count) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, count, 0)

static void compile(struct program *program, uint32_t stop)
{
	EMIT(program, LOAD(arch));
	EMIT(program, SKIP_IF(BPF_JEQ, ARCHITECTURE, 1));
	EMIT(program, RETURN(stop));
	EMIT(program, LOAD(nr));
	EMIT(program, SKIP_UNLESS(BPF_JSET, FIRST_X32_CALL, 1));
	EMIT(program, RETURN(stop));
	/* A ring opens files unseen. Its users fall back, as they must in most containers. */
	EMIT(program, SKIP_UNLESS(BPF_JEQ, SYS_io_uring_setup, 1));
	EMIT(program, RETURN(SECCOMP_RET_ERRNO | ENOSYS));
	/* Without an address, this is an ordinary send. */
	EMIT(program, SKIP_UNLESS(BPF_JEQ, SYS_sendto, 4));
	EMIT(program, LOAD(args[5]));
	EMIT(program, SKIP_IF(BPF_JEQ, 0, 1));
	EMIT(program, RETURN(stop));
	EMIT(program, RETURN(SECCOMP_RET_ALLOW));
	for (size_t i = 0; i < COUNT_OF(types); i++) {
		if (types[i].kind == CALL_TRACES && stop != SECCOMP_RET_TRACE)
			continue;
		if (types[i].kind == CALL_ASK && types[i].flags) {
			EMIT(program, SKIP_UNLESS(BPF_JEQ, (uint32_t)types[i].number, 6));
			EMIT(program, LOAD(args[0]));
			EMIT(program, SKIP_IF(BPF_JEQ, UNWATCHED_FOLDER, 3));
			EMIT(program, LOAD(args[types[i].flags - 1]));
			EMIT(program, SKIP_IF(BPF_JSET, AT_EMPTY_PATH, 1));
			EMIT(program, RETURN(stop));
			EMIT(program, RETURN(SECCOMP_RET_ALLOW));
			continue;
		}
		EMIT(program, SKIP_UNLESS(BPF_JEQ, (uint32_t)types[i].number, 1));
		EMIT(program, RETURN(stop));
	}
	EMIT(program, RETURN(SECCOMP_RET_ALLOW));
}

static int install(uint32_t stop, unsigned long flags)
{
	struct program program = {0};

	if (!ARCHITECTURE || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
		return -1;
	compile(&program, stop);
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
			    &(struct sock_fprog){program.len, program.code});
}

int filter_install_notifying(void)
{
	/* This is no sandbox, so it must not turn on the slow guards that older kernels give one.
	 */
	const unsigned long flags =
		SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
	/* Since Linux 5.19 a signal need not interrupt a call that the keeper is looking at. */
	int fd = install(SECCOMP_RET_USER_NOTIF, flags | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);

	/* Before 5.5 a listener cannot let a call go on, and this call is as old as 5.6. */
	if (fd < 0 && syscall(SYS_openat2, -1, NULL, NULL, 0) < 0 && errno != ENOSYS)
		fd = install(SECCOMP_RET_USER_NOTIF, flags);
	return fd;
}

int filter_install_tracing(void)
{
	return install(SECCOMP_RET_TRACE, 0);
}

bool filter_is_heard(void)
{
	static const int asked[] = {SYS_openat, SYS_execve, SYS_connect};

	for (size_t i = 0; i < COUNT_OF(asked); i++)
		if (syscall(asked[i], (long)PROBE, 0L, (long)PROBE) != -1 || errno != PROBE_ANSWER)
			return false;
	return true;
}

int call_probe_answer(const struct call *call)
{
	return call->arguments[0] == PROBE && call->arguments[2] == PROBE ? PROBE_ANSWER : 0;
}

#if ARCHITECTURE
/* The size that comes back tells a 32-bit thread. */
static bool get_registers(pid_t thread, struct user_regs_struct *registers, bool *native)
{
	struct iovec set = {registers, sizeof(*registers)};
	bool got = ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &set) == 0;

	*native = set.iov_len == sizeof(*registers);
	return got;
}

bool call_from_stop(pid_t thread, struct call *call)
{
	struct user_regs_struct r = {0};
	bool native;

	if (!get_registers(thread, &r, &native))
		return false;
#ifdef __x86_64__
	*call = (struct call){.number = (int)r.orig_rax,
			      .arguments = {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}};
#else
	*call = (struct call){.number = (int)r.regs[8]};
	memcpy(call->arguments, r.regs, sizeof(call->arguments));
#endif
	call->thread = thread;
	call->traced = true;
	call->architecture = native ? ARCHITECTURE : 0;
	return true;
}

/* A call whose number is -1 is skipped, and returns what the register holds. */
void call_fail_at_stop(pid_t thread, int error)
{
	struct user_regs_struct r;
	bool native;

	if (!get_registers(thread, &r, &native))
		return;
#ifdef __x86_64__
	r.orig_rax = -1ULL;
	r.rax = -(unsigned long long)error;
#else
	r.regs[0] = -(unsigned long long)error;
	ptrace(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL,
	       &(struct iovec){&(int){-1}, sizeof(int)});
#endif
	ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &(struct iovec){&r, sizeof(r)});
}
#else
bool call_from_stop(pid_t thread, struct call *call)
{
	return false;
}

void call_fail_at_stop(pid_t thread, int error)
{
}
#endif
