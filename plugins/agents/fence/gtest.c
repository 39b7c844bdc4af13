/* Stands in for the socket of GoogleTest's --gtest_stream_result_to. */
#include "agents/fence/fence.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int stream_port;
static int stream = -1;
static bool after_set_up;
static bool in_test; /* in a forked child: it was forked by a test */
static __thread bool verdict_is_next __attribute__((tls_model("initial-exec")));

void gtest_init(const char *port)
{
	stream_port = (int)strtol(port, NULL, 10);
}

/*
 * A wrapper need not pass arguments on, and GoogleTest has no variable that lists its tests or that
 * beats the wrapper's own flags. So the program starts again, with the runner's flags (one a line)
 * after its own.
 */
static void restart_with(char *flags)
{
	size_t count = 0, room = strlen(flags) + 2;
	char **words;

	while (fence_arguments[count])
		count++;
	words = calloc(count + room, sizeof(*words));
	if (words) {
		memcpy(words, fence_arguments, count * sizeof(*words));
		while (flags)
			words[count++] = strsep(&flags, "\n");
		carried_unset("CULPRIT_FENCE_FLAGS");
		execv("/proc/self/exe", words);
	}
	perror("culprit: cannot restart the test program");
	_exit(127);
}

bool gtest_connects(int fd, const struct sockaddr *address)
{
	const struct sockaddr_in *to = (const struct sockaddr_in *)address;
	const char *flags;
	int nothing;

	if (!stream_port || stream >= 0 || !address || address->sa_family != AF_INET ||
	    ntohs(to->sin_port) != stream_port || ntohl(to->sin_addr.s_addr) != INADDR_LOOPBACK)
		return false;
	if ((flags = carried_get("CULPRIT_FENCE_FLAGS"))) {
		close(fd);
		restart_with(strdupa(flags));
	}
	nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
	dup3(nothing, fd, O_CLOEXEC);
	close(nothing);
	stream = fd;
	unsetenv("GTEST_STREAM_RESULT_TO");
	fence_take_charge();
	return true;
}

static bool starts(const char *bytes, size_t len, const char *prefix)
{
	return len >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

static void relay_event(const char *line, size_t len)
{
	static const char set_up_over[] = "event=SetUpEnd\n";

	verdict_is_next = starts(line, len, "event=TestEnd&passed=0");
	in_test = starts(line, len, "event=TestStart&") ||
		  (in_test && !starts(line, len, "event=TestEnd&"));
	/* A fault from a suite's set-up is not its first test's. */
	if (after_set_up && starts(line, len, "event=TestStart&")) {
		after_set_up = false;
		fence_relay_checked(set_up_over, strlen(set_up_over), NULL);
	}
	after_set_up |= starts(line, len, "event=TestCaseStart&");
	if (starts(line, len, "event=TestEnd&") || starts(line, len, "event=TestCaseEnd&"))
		fence_relay_checked(line, len, "event=Fault&code=");
	else
		fence_relay(line, len);
}

/* A child that did not pass waits for the verdict, or without one, for the next event. */
static void follow_child(const char *line, size_t len)
{
	static bool test_is_over;

	if (test_is_over || starts(line, len, "event=TestEnd&passed=1"))
		fence_end_child(!test_is_over);
	verdict_is_next = test_is_over = starts(line, len, "event=TestEnd&");
}

bool gtest_writes(int fd, const char *bytes, size_t len)
{
	/* A test may have closed the descriptor, and a file of its own may have the number now. */
	if (fd != stream || fd < 0 ||
	    !(starts(bytes, len, "event=Test") || starts(bytes, len, "gtest_streaming_protocol")))
		return false;
	if (fence_in_charge())
		relay_event(bytes, len);
	else if (in_test)
		follow_child(bytes, len);
	return true;
}

/*
 * The stream says only "not passed". GoogleTest's own printer is the next listener to be called, on
 * the same thread, so its format string tells a skip from a failure, and no test can forge it.
 */
void gtest_prints(const char *format)
{
	const char *line;
	bool skipped;

	if (!verdict_is_next)
		return;
	verdict_is_next = false;
	skipped = strcmp(format, "[  SKIPPED ] ") == 0;
	if (!skipped && strcmp(format, "[  FAILED  ] ") != 0)
		return;
	if (!fence_in_charge())
		fence_end_child(skipped);
	line = skipped ? "event=Verdict&skipped=1\n" : "event=Verdict&skipped=0\n";
	fence_relay(line, strlen(line));
}
