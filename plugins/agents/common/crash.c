#include "agents/common/crash.h"

#include "agents/common/stack.h"

#include <dlfcn.h>
#include <limits.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

enum {
	/* The program's own handlers may come to run on it too. */
	SPARE_STACK_SIZE = 256 << 10,
	SECONDS_FOR_FIRST_THREAD = 2,
	NULL_PAGE_SIZE = 4096,
};

static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
static char folder[PATH_MAX];
static pid_t watched;
static bool watched_runs_tests;
static bool installed[NSIG];
static sighandler_t reporters[NSIG];
static atomic_long recording_thread;
static sigjmp_buf unwinder_faulted;
static struct stack stack;

static void on_signal(int number, siginfo_t *info, void *context);

static void set_handler(int number, void (*handler)(int, siginfo_t *, void *))
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};

	sigfillset(&action.sa_mask);
	libc_sigaction(number, &action, NULL);
}

static void install(int number)
{
	installed[number] = true;
	set_handler(number, on_signal);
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

/* A smashed stack can make the unwinder fault in turn; the frames up to there are kept. */
static void unwind(ucontext_t *context)
{
	static mcontext_t registers;
	sigset_t faults;

	registers = context->uc_mcontext;
	if (sigsetjmp(unwinder_faulted, 1) == 0) {
		install(SIGSEGV);
		install(SIGBUS);
		sigemptyset(&faults);
		sigaddset(&faults, SIGSEGV);
		sigaddset(&faults, SIGBUS);
		pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
		undo_null_call(&context->uc_mcontext);
		_Unwind_Backtrace(take_frame, NULL);
		pthread_sigmask(SIG_BLOCK, &faults, NULL);
	}
	context->uc_mcontext = registers;
}

static void record(int number, ucontext_t *context)
{
	static char path[PATH_MAX + 64];
	char head[32];

	/* Of any other process, the runner must first see that the command ended for this signal.
	 */
	if (watched_runs_tests)
		snprintf(path, sizeof(path), "%s/crash.%d", folder, watched);
	else
		snprintf(path, sizeof(path), "%s/signal.%d.%d", folder, number, watched);
	snprintf(head, sizeof(head), "crash 1\nsignal %d\n", number);
	unwind(context);
	stack_record(path, head, &stack);
}

static void record_and_die(int number, siginfo_t *info, void *context, sighandler_t reporter)
{
	long thread = syscall(SYS_gettid), first = 0;
	bool sent_by_another = info->si_code <= 0 && info->si_pid != getpid();

	if (getpid() == watched && !sent_by_another) {
		if (atomic_compare_exchange_strong(&recording_thread, &first, thread))
			record(number, context);
		else if (first == thread)
			siglongjmp(unwinder_faulted, 1);
		else
			sleep(SECONDS_FOR_FIRST_THREAD);
	}
	if (reporter)
		reporter(number);
	/* It arrives as this returns, so a core file shows the original registers and address. */
	libc_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
	if (syscall(SYS_rt_tgsigqueueinfo, getpid(), thread, number, info) != 0)
		raise(number);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	record_and_die(number, info, context, NULL);
}

static void on_signal_first(int number, siginfo_t *info, void *context)
{
	record_and_die(number, info, context, reporters[number]);
}

void crash_go_first(void)
{
	struct sigaction action;

	for (int number = 1; number < NSIG; number++)
		if (installed[number] && libc_sigaction(number, NULL, &action) == 0 &&
		    !(action.sa_flags & SA_SIGINFO)) {
			reporters[number] = action.sa_handler;
			set_handler(number, on_signal_first);
		}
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

void crash_watch(bool runs_tests)
{
	static char spare[SPARE_STACK_SIZE];
	struct sigaction action;
	stack_t current;

	if (!*folder)
		return;
	watched = getpid();
	watched_runs_tests = runs_tests;
	if (sigaltstack(NULL, &current) == 0 && current.ss_flags & SS_DISABLE)
		sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof(spare)}, NULL);
	for (size_t i = 0; i < sizeof(fatal_signals) / sizeof(*fatal_signals); i++)
		if (libc_sigaction(fatal_signals[i], NULL, &action) == 0 &&
		    action.sa_handler == SIG_DFL)
			install(fatal_signals[i]);
}

bool crash_init(const char *wanted)
{
	bool sanitized = dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path") != NULL;

	dlerror();
	if (!wanted || sanitized)
		return false;
	snprintf(folder, sizeof(folder), "%s", wanted);
	return true;
}
