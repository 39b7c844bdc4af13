/* Asking the runner whether this program is a suite. */
#include "agents/takeover/takeover.h"

#include "agents/fence/fence.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* In place of the stream in an answer. */
enum {
	IS_DRIVER = 0,
	IS_NO_FRAMEWORK = '-'
};

static char socket_name[LONGEST_SOCKET_NAME + 1];
const char *takeover_library = "";

static int connect_to_runner(void)
{
	struct sockaddr_un address = {AF_UNIX};
	const char *end = stpcpy(address.sun_path + 1, socket_name);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	/* If the script has closed a standard stream, what we print must not go to the runner. */
	if (fd >= 0 && fd <= STDERR_FILENO) {
		int low = fd;

		fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
		close(low);
	}
	if (fd >= 0 &&
	    connect(fd, (struct sockaddr *)&address, (socklen_t)(end - (char *)&address)) == 0)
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
		if (!carried_was_added(entry))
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

/* It does so for any caller, and hangs up on one that has nothing to say. */
bool ask_to_read_notes(void)
{
	int fd = connect_to_runner();
	char nothing;

	if (fd < 0)
		return false;
	shutdown(fd, SHUT_WR);
	receive(fd, &nothing, 1);
	close(fd);
	return true;
}

/* The output of the suite that stood in for this process, or -1. */
static int take_output(void)
{
	char name[32], path[NOTES_PATH_BYTES];
	int fd;

	snprintf(name, sizeof(name), "output.%d", (int)getpid());
	fd = (int)syscall(SYS_openat, AT_FDCWD, notes_path(path, name), O_RDONLY | O_CLOEXEC);
	unlink(path);
	return fd;
}

/* This is Python, and may start a framework inside itself. */
static void become_driver(int fd)
{
	FILE *answer = fdopen(dup(fd), "r");
	char *path = NULL;
	size_t size = 0;

	carried_spare("CULPRIT_TAKEOVER=");
	if (answer && getdelim(&path, &size, ' ', answer) > 0) {
		reads_tag(path);
		if (getdelim(&path, &size, '\0', answer) > 0)
			setenv("PYTHONPATH", path, 1);
	}
	free(path);
	if (answer)
		fclose(answer);
}

/* Returns if the program is to run. The answer is a status, a stream and the text for it. */
static void obey(int fd, char **argv)
{
	char status, stream, text[4096];
	ssize_t got;
	int output;

	if (receive(fd, &status, 1) <= 0 || receive(fd, &stream, 1) <= 0)
		return;
	if (stream == IS_DRIVER) {
		become_driver(fd);
		return;
	}
	if (stream == IS_NO_FRAMEWORK) {
		familiar_add(argv, status);
		return;
	}
	output = take_output();
	while ((got = read(output, text, sizeof(text))) > 0 &&
	       write(STDOUT_FILENO, text, (size_t)got) >= 0)
		;
	while ((got = receive(fd, text, sizeof(text))) > 0 && write(stream, text, (size_t)got) >= 0)
		;
	_exit((unsigned char)status);
}

static bool join_runner(const char *name)
{
	Dl_info self;

	/* Another runner takes care of what it starts. */
	if (!name || strlen(name) > LONGEST_SOCKET_NAME ||
	    strcmp(program_invocation_short_name, "culprit") == 0 || !dladdr(socket_name, &self))
		return false;
	takeover_library = self.dli_fname;
	stpcpy(socket_name, name);
	return notes_init(socket_name);
}

/* glibc passes a constructor the arguments of main. This one runs before the fence's. */
__attribute__((constructor(102))) static void ask(int argc, char **argv)
{
	int saved = errno, fd;

	if (argc > 0 && join_runner(getenv("CULPRIT_TAKEOVER"))) {
		reads_init(argv);
		if (!familiar_passes(argv) && (fd = connect_to_runner()) >= 0) {
			if (send_request(fd, argv))
				obey(fd, argv);
			close(fd);
		}
		reads_note_loaded();
	}
	errno = saved;
}
