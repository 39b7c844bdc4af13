#include "base/watch/watch.h"

#include "base/watch/kernel.h"
#include "base/watch/observer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct watch {
	struct observer observer;
	int keeper_end, child_end; /* of the socket through which the two agree on a mechanism */
	int listener;
};

void watch_rules_release(struct watch_rules *rules)
{
	free(rules->record);
	free(rules->unit_marks);
	free(rules->misses_below);
	free(rules->undo);
	strvec_release(&rules->writable);
	strvec_release(&rules->guarded);
	strvec_release(&rules->lent);
	strvec_release(&rules->copiers);
	*rules = (struct watch_rules){0};
}

struct watch *watch_new(const struct watch_rules *rules, const char *unit)
{
	struct watch *watch = xcalloc(1, sizeof(*watch));
	int ends[2] = {-1, -1};

	socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
	*watch = (struct watch){.keeper_end = ends[0], .child_end = ends[1], .listener = -1};
	observer_start(&watch->observer, rules, unit_id(unit));
	return watch;
}

/* One byte, and perhaps a descriptor. */
struct parcel {
	char byte;
	struct iovec data;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message;
};

static void parcel_init(struct parcel *parcel)
{
	*parcel = (struct parcel){.data = {&parcel->byte, 1}};
	parcel->message = (struct msghdr){.msg_iov = &parcel->data,
					  .msg_iovlen = 1,
					  .msg_control = parcel->control,
					  .msg_controllen = sizeof(parcel->control)};
}

static void send_descriptor(int socket, int fd)
{
	struct parcel parcel;
	struct cmsghdr *header = (struct cmsghdr *)parcel.control;

	parcel_init(&parcel);
	header->cmsg_len = CMSG_LEN(sizeof(fd));
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	if (fd < 0)
		parcel.message.msg_controllen = 0;
	sendmsg(socket, &parcel.message, MSG_NOSIGNAL);
}

static int receive_descriptor(int socket)
{
	struct parcel parcel;
	int fd = -1;

	parcel_init(&parcel);
	if (recvmsg(socket, &parcel.message, MSG_CMSG_CLOEXEC) == 1 &&
	    CMSG_FIRSTHDR(&parcel.message))
		memcpy(&fd, CMSG_DATA((struct cmsghdr *)parcel.control), sizeof(fd));
	return fd;
}

void watch_enter(struct watch *watch)
{
	int listener = filter_install_notifying();
	bool traced = false;

	close(watch->keeper_end);
	send_descriptor(watch->child_end, listener);
	if (listener >= 0)
		close(listener);
	else if (read(watch->child_end, &traced, 1) == 1 && traced)
		traced = filter_install_tracing() == 0;
	if (listener < 0 && !traced)
		observer_note_blind(&watch->observer,
				    "this machine allows neither a seccomp listener nor ptrace");
	else if (!filter_is_heard())
		observer_note_blind(&watch->observer, "another program watches the same calls");
}

void watch_attach(struct watch *watch, pid_t child)
{
	const long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			     PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL;

	close(watch->child_end);
	watch->listener = receive_descriptor(watch->keeper_end);
	if (watch->listener >= 0) {
		ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS,
		      SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
	} else {
		bool traced = ptrace(PTRACE_SEIZE, child, 0L, options) == 0;

		send(watch->keeper_end, &traced, 1, MSG_NOSIGNAL);
	}
	close(watch->keeper_end);
}

void watch_descriptors(const struct watch *watch, struct intvec *fds)
{
	VEC_PUSH(fds, watch->observer.record);
	VEC_PUSH(fds, watch->listener);
}

int watch_fd(const struct watch *watch)
{
	return watch->listener;
}

void watch_serve(struct watch *watch, short poll_events)
{
	struct seccomp_notif notice = {0};
	struct seccomp_notif_resp answer;
	struct call call;
	int error;

	if (!(poll_events & POLLIN)) {
		close(watch->listener); /* nothing is left under the filter */
		watch->listener = -1;
		return;
	}
	if (ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0)
		return;
	call = (struct call){(pid_t)notice.pid, notice.data.arch, notice.data.nr};
	memcpy(call.arguments, notice.data.args, sizeof(call.arguments));
	error = observer_see(&watch->observer, &call);
	answer = (struct seccomp_notif_resp){.id = notice.id,
					     .error = error == CALL_IS_DONE ? 0 : -error,
					     .flags = error ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
	ioctl(watch->listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

bool watch_take_stop(struct watch *watch, pid_t pid, int wait_status)
{
	int event = wait_status >> 16, signal_number = WSTOPSIG(wait_status), error;
	struct call call;

	if (!WIFSTOPPED(wait_status))
		return false;
	if (event == PTRACE_EVENT_SECCOMP && call_from_stop(pid, &call) &&
	    (error = observer_see(&watch->observer, &call)))
		call_fail_at_stop(pid, error == CALL_IS_DONE ? 0 : error);
	/* A process that a signal has stopped stays so until SIGCONT. */
	if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP)
		ptrace(PTRACE_LISTEN, pid, 0L, 0L);
	else
		ptrace(PTRACE_CONT, pid, 0L, event ? 0L : (long)signal_number);
	return true;
}
