/* Asking the runner whether this program is a suite. */
#include "agents/takeover/takeover.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

char takeover_variable[128];
const char *takeover_library = "";

/* A script may set ASAN_OPTIONS anew, and a sanitized program refuses to start behind a preload. */
EXPORT const char *__asan_default_options(void);
EXPORT const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}

static int connect_to_runner(const char *name)
{
	struct sockaddr_un address = {AF_UNIX};
	int len = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s", name);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd >= 0 &&
	    connect(fd, (struct sockaddr *)&address,
		    (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)len)) == 0)
		return fd;
	if (fd >= 0)
		close(fd);
	return -1;
}

static void put(FILE *request, char tag, const char *text)
{
	fprintf(request, "%c%s%c", tag, text, '\0');
}

static bool send_request(int fd, char **argv)
{
	char folder[PATH_MAX], *bytes = NULL;
	size_t len = 0, sent = 0;
	FILE *request = getcwd(folder, sizeof(folder)) ? open_memstream(&bytes, &len) : NULL;

	if (!request)
		return false;
	put(request, 'd', folder);
	for (char **word = argv; *word; word++)
		put(request, 'a', *word);
	for (char **entry = environ; *entry; entry++)
		put(request, 'e', *entry);
	put(request, '.', "");
	fclose(request);
	while (sent < len) {
		ssize_t more = send(fd, bytes + sent, len - sent, MSG_NOSIGNAL);

		if (more < 0 && errno != EINTR)
			break;
		sent += more > 0 ? (size_t)more : 0;
	}
	free(bytes);
	return sent == len;
}

static ssize_t receive(int fd, char *bytes, size_t len)
{
	ssize_t got;

	do
		got = read(fd, bytes, len);
	while (got < 0 && errno == EINTR);
	return got;
}

/* This is Python, and may start a framework inside itself. */
static void become_driver(int fd)
{
	FILE *answer = fdopen(dup(fd), "r");
	char *path = NULL;
	size_t size = 0;

	if (answer && getdelim(&path, &size, ' ', answer) > 0) {
		reads_tag(strtoul(path, NULL, 10));
		if (getdelim(&path, &size, '\0', answer) > 0)
			setenv("PYTHONPATH", path, 1);
	}
	free(path);
	if (answer)
		fclose(answer);
}

/* Returns if the program is to run. The answer is a status, a stream and the text for it. */
static void obey(int fd)
{
	char status, stream, text[4096];
	ssize_t got;
	int output;

	if (receive(fd, &status, 1) <= 0 || receive(fd, &stream, 1) <= 0)
		return;
	if (!stream) {
		become_driver(fd);
		return;
	}
	output = reads_take_output();
	while ((got = read(output, text, sizeof(text))) > 0 &&
	       write(STDOUT_FILENO, text, (size_t)got) >= 0)
		;
	while ((got = receive(fd, text, sizeof(text))) > 0 && write(stream, text, (size_t)got) >= 0)
		;
	_exit((unsigned char)status);
}

/* glibc passes a constructor the arguments of main. */
__attribute__((constructor)) static void ask(int argc, char **argv)
{
	const char *name = getenv("CULPRIT_TAKEOVER");
	int saved = errno, fd;
	Dl_info self;

	exec_init();
	/* Another runner takes care of what it starts. */
	if (!name || argc < 1 || strcmp(program_invocation_short_name, "culprit") == 0 ||
	    !dladdr(takeover_variable, &self) || (fd = connect_to_runner(name)) < 0) {
		errno = saved;
		return;
	}
	snprintf(takeover_variable, sizeof(takeover_variable), "CULPRIT_TAKEOVER=%s", name);
	takeover_library = self.dli_fname;
	reads_init(name, argv);
	if (send_request(fd, argv))
		obey(fd);
	close(fd);
	errno = saved;
}
