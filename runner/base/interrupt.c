#include "base/interrupt.h"

#include "base/alloc.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

static const int watched[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t first_signal;
static int wakeup = -1;

static void on_signal(int number)
{
	int saved = errno;

	if (!first_signal)
		first_signal = number;
	eventfd_write(wakeup, 1);
	errno = saved;
}

void interrupt_watch(void)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, old;

	if (wakeup < 0)
		wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	for (size_t i = 0; i < COUNT_OF(watched); i++) {
		sigaction(watched[i], NULL, &old);
		/* nohup asked for SIGHUP to be ignored. */
		if (watched[i] != SIGHUP || old.sa_handler != SIG_IGN)
			sigaction(watched[i], &action, NULL);
	}
}

int interrupt_signal(void)
{
	return first_signal;
}

int interrupt_fd(void)
{
	return wakeup;
}

void interrupt_reset(void)
{
	for (size_t i = 0; i < COUNT_OF(watched); i++)
		signal(watched[i], SIG_DFL);
	first_signal = 0;
	wakeup = -1;
}
