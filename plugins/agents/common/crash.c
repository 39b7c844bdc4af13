#include "agents/common/crash.h"

#include "agents/common/lasting.h"
#include "agents/common/layout.h"
#include "agents/common/stack.h"

#include <limits.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

enum {
	/* The program's own handlers may come to run on it too. */
	SPARE_STACK_SIZE = 256 << 10,
	LEAST_STACK_SIZE = 32 << 10,
	SECONDS_FOR_EACH_STEP = 2,
	SECONDS_FOR_FIRST_THREAD = 10,
	NANOSECONDS_FOR_CHILDREN = 150000000,
	NULL_PAGE_SIZE = 4096,
};

/* The runner's question, before it ends a process that hangs. */
#define RECORD_SIGNAL (SIGRTMIN + 5)

/* SIGTERM is among them because some CI systems send it to every process of a cancelled job. */
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTERM};
static void (*on_terminated)(const char *folder);
static char *folder;
static pid_t watched;
static bool watched_runs_tests;
static bool installed[NSIG];
static char spare_stack[SPARE_STACK_SIZE] RARELY_USED;
static atomic_long recording_thread;
static volatile bool in_step;
static sigjmp_buf step_failed RARELY_USED;
static struct stack stack RARELY_USED;
static char record_path[PATH_MAX + 64] RARELY_USED, record_head[32];

/* Every sanitizer has it. A dlsym that fails would format and translate its message. */
extern void __sanitizer_set_report_path(const char *path)
	__attribute__((weak, visibility("default")));

static void on_signal(int number, siginfo_t *info, void *context);

void crash_set_handler(int number, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};

	sigfillset(&action.sa_mask);
	libc_sigaction(number, &action, NULL);
}

static void install(int number)
{
	installed[number] = true;
	crash_set_handler(number, on_signal);
}

/* Frames count from the interrupted one, whose address is moved on to look like a return. */
static _Unwind_Reason_Code take_frame(struct _Unwind_Context *frame, void *unused)
{
	int interrupted = 0;
	uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);

	if (interrupted || stack.depth)
		// NOLINTNEXTLINE(performance-no-int-to-ptr)
		stack.returns[stack.depth++] = (void *)(address + (interrupted != 0));
	return stack.depth < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* After a call through a null pointer there is no code to unwind from, so go back to the call. */
static void undo_null_call(mcontext_t *registers)
{
#if defined(__x86_64__)
	if ((uintptr_t)registers->gregs[REG_RIP] >= NULL_PAGE_SIZE)
		return;
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	registers->gregs[REG_RIP] = *(greg_t *)registers->gregs[REG_RSP] - 1;
	registers->gregs[REG_RSP] += sizeof(greg_t);
#elif defined(__aarch64__)
	if (registers->pc < NULL_PAGE_SIZE)
		registers->pc = registers->regs[30] - 1;
#endif
}

static void unwind(ucontext_t *context)
{
	if (context)
		undo_null_call(&context->uc_mcontext);
	_Unwind_Backtrace(take_frame, NULL);
}

static void write_record(ucontext_t *context)
{
	stack_record(record_path, record_head, &stack);
}

/*
 * A smashed stack can make a step fault in turn, and it waits for ever if a thread that is stuck
 * holds the loader's lock. Either way it ends with a SIGSEGV, and what it did until then is kept.
 */
static void try_step(void (*step)(ucontext_t *), ucontext_t *context)
{
	struct sigevent expiry = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGSEGV};
	struct itimerspec limit = {.it_value.tv_sec = SECONDS_FOR_EACH_STEP};
	static int timer;
	sigset_t faults, before;

	expiry._sigev_un._tid = (pid_t)recording_thread;
	if (syscall(SYS_timer_create, CLOCK_MONOTONIC, &expiry, &timer) != 0)
		timer = -1;
	sigemptyset(&faults);
	sigaddset(&faults, SIGSEGV);
	sigaddset(&faults, SIGBUS);
	if (sigsetjmp(step_failed, 1) == 0) {
		in_step = true;
		install(SIGSEGV);
		install(SIGBUS);
		pthread_sigmask(SIG_UNBLOCK, &faults, &before);
		syscall(SYS_timer_settime, timer, 0, &limit, NULL);
		step(context);
		pthread_sigmask(SIG_SETMASK, &before, NULL);
	}
	syscall(SYS_timer_delete, timer);
	in_step = false;
}

static void record(int number, ucontext_t *context)
{
	static mcontext_t registers RARELY_USED;

	if (number == SIGTERM && on_terminated)
		on_terminated(folder);
	/* The runner believes a signal.* only if the command ended for that signal. */
	if (number == SIGTERM || number == RECORD_SIGNAL)
		snprintf(record_path, sizeof(record_path), "%s/stopped.%d", folder, watched);
	else if (watched_runs_tests)
		snprintf(record_path, sizeof(record_path), "%s/crash.%d", folder, watched);
	else
		snprintf(record_path, sizeof(record_path), "%s/signal.%d.%d", folder, number,
			 watched);
	snprintf(record_head, sizeof(record_head), "crash 1\nsignal %d\n", number);
	if (context)
		registers = context->uc_mcontext;
	try_step(unwind, context);
	if (context)
		context->uc_mcontext = registers;
	try_step(write_record, context);
}

void crash_record(int number, void *context)
{
	long thread = syscall(SYS_gettid), first = 0;

	if (getpid() != watched)
		return;
	if (atomic_compare_exchange_strong(&recording_thread, &first, thread))
		record(number, context);
	else if (first != thread)
		sleep(SECONDS_FOR_FIRST_THREAD);
}

static bool is_on_a_small_stack(void)
{
	stack_t current;

	return sigaltstack(NULL, &current) == 0 && current.ss_flags & SS_ONSTACK &&
	       current.ss_size < LEAST_STACK_SIZE;
}

/* They may have got the signal too, and the keeper kills them as soon as this process ends. */
static void let_children_record(void)
{
	siginfo_t child;

	if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0)
		nanosleep(&(struct timespec){.tv_nsec = NANOSECONDS_FOR_CHILDREN}, NULL);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	long thread = syscall(SYS_gettid);
	bool sent_by_another = info->si_code <= 0 && info->si_pid != getpid();
	struct sigaction next = {.sa_handler = SIG_DFL};
	sigset_t none;

	if (in_step && recording_thread == thread)
		siglongjmp(step_failed, 1);
	/* Rust gives each thread such a stack. The signal comes again, on the thread's own. */
	if (is_on_a_small_stack()) {
		next = (struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
		sigfillset(&next.sa_mask);
	} else if (number == RECORD_SIGNAL) {
		crash_record(number, context);
		/* Going on would cut short the wait that it was in. */
		sigemptyset(&none);
		sigsuspend(&none);
		return;
	} else if (number == SIGTERM && getpid() == watched) {
		crash_record(number, context);
		let_children_record();
	} else if (!sent_by_another) {
		crash_record(number, context);
	}
	/* It arrives as this returns, so a core file shows the original registers and address. */
	libc_sigaction(number, &next, NULL);
	if (syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, number, info) != 0)
		raise(number);
}

bool crash_stands_in(int number)
{
	return installed[number];
}

static void use_spare_stack_if_under(size_t size)
{
	stack_t current;

	if (watched && sigaltstack(NULL, &current) == 0 &&
	    (current.ss_flags & SS_DISABLE || current.ss_size < size))
		sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof(spare_stack)}, NULL);
}

void crash_widen_signal_stack(void)
{
	use_spare_stack_if_under(sizeof(spare_stack));
}

sighandler_t crash_disguise(sighandler_t handler)
{
	return (void *)handler == (void *)on_signal ? SIG_DFL : handler;
}

void crash_replace_default(int number)
{
	for (size_t i = 0; watched && i < sizeof(fatal_signals) / sizeof(*fatal_signals); i++)
		if (fatal_signals[i] == number)
			install(number);
}

void crash_when_terminated(void (*record_more)(const char *folder))
{
	on_terminated = record_more;
}

static void install_if_default(int number)
{
	struct sigaction action;

	if (libc_sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
		install(number);
}

void crash_watch(bool runs_tests)
{
	if (!folder)
		return;
	watched = getpid();
	watched_runs_tests = runs_tests;
	use_spare_stack_if_under(0);
	for (size_t i = 0; i < sizeof(fatal_signals) / sizeof(*fatal_signals); i++)
		install_if_default(fatal_signals[i]);
	install_if_default(RECORD_SIGNAL);
}

bool crash_init(const char *wanted)
{
	if (!wanted || __sanitizer_set_report_path)
		return false;
	/* An earlier one stays, as a handler may be reading it. */
	folder = lasting_copy(wanted);
	return folder;
}
