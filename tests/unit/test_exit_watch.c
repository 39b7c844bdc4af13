/* Whether an exit hangs, from samples of its threads. */
#include "support/unit.h"
#include "worker/exit_watch.h"

#include <math.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	MAIN = 100,
	OTHER
};

/* What the second thread does each second, while the main thread waits for it. */
struct habit {
	enum thread_wait wait;
	bool of_driver, only_at_first;
	double limit, cpu;
	uint64_t waits, transfers;
};

static enum exit_state state_after(int seconds, struct habit habit, struct exit_answer *answer)
{
	struct thread threads[] = {{MAIN, MAIN, .wait = WAIT_WITHIN, .limit = INFINITY},
				   {MAIN, OTHER, habit.of_driver, habit.wait, habit.limit}};
	struct exit_signs signs = {.answers = {answer, answer != NULL}};
	struct exit_watch watch = {0};
	enum exit_state state;

	for (int second = 0; second <= seconds; second++) {
		exit_watch_add(&watch, &(struct threads){threads, 2}, 1000 + second);
		if (second && habit.only_at_first)
			continue;
		threads[1].cpu += habit.cpu;
		threads[1].waits += habit.waits;
		threads[1].transfers += habit.transfers;
	}
	state = exit_watch_state(&watch, &signs);
	exit_watch_release(&watch);
	return state;
}

static void threads_that_nothing_will_wake_hang(void **state)
{
	struct habit late = {WAIT_WITHIN, .limit = INFINITY, .waits = 1, .only_at_first = true};

	assert_int_equal(state_after(1, (struct habit){WAIT_WITHIN, .limit = INFINITY}, NULL),
			 EXIT_GOES_ON);
	assert_int_equal(state_after(4, (struct habit){WAIT_WITHIN, .limit = INFINITY}, NULL),
			 EXIT_BLOCKED);
	assert_int_equal(state_after(4, (struct habit){WAIT_WITHIN, .limit = 1000}, NULL),
			 EXIT_BLOCKED);
	assert_int_equal(state_after(5, late, NULL), EXIT_BLOCKED);
}

static void work_and_waits_that_will_end_are_left_alone(void **state)
{
	const struct habit honest[] = {{WAIT_UNKNOWN, .cpu = 0.2},
				       {WAIT_WITHIN, .limit = 1, .waits = 1, .transfers = 1},
				       {WAIT_OUTSIDE, .limit = INFINITY},
				       {WAIT_WITHIN, .limit = 100}};

	for (size_t i = 0; i < COUNT_OF(honest); i++)
		assert_true(state_after(600, honest[i], NULL) <= EXIT_IN_DOUBT);
}

static void a_loop_hangs_early_only_if_the_agent_says_so(void **state)
{
	struct habit polls = {WAIT_WITHIN, .limit = 1, .waits = 1};
	struct intvec other = {&(int){OTHER}, 1};

	assert_int_equal(state_after(10, polls, NULL), EXIT_IN_DOUBT);
	assert_int_equal(state_after(10, polls, &(struct exit_answer){MAIN, .awaited = other}),
			 EXIT_IN_DOUBT);
	assert_int_equal(state_after(10, polls, &(struct exit_answer){MAIN, .endless = other}),
			 EXIT_CIRCLING);
	assert_int_equal(state_after(130, polls, NULL), EXIT_IDLE);
}

static void the_drivers_threads_hide_no_hang(void **state)
{
	struct habit driver = {WAIT_OUTSIDE, .limit = 0.1, .waits = 10, .transfers = 10,
			       .of_driver = true};

	assert_int_equal(state_after(10, driver, NULL), EXIT_CIRCLING);
}

static void without_the_kernels_word_it_takes_two_minutes(void **state)
{
	assert_true(state_after(100, (struct habit){WAIT_UNKNOWN}, NULL) <= EXIT_IN_DOUBT);
	assert_int_equal(state_after(130, (struct habit){WAIT_UNKNOWN}, NULL), EXIT_IDLE);
}

static struct thread thread_that(void (*waits)(void))
{
	struct thread found = {0};
	pid_t child = fork();

	if (child == 0) {
		close_range(3, ~0U, 0);
		waits();
		_exit(0);
	}
	for (int tries = 0; found.limit == 0 && tries < 6000; tries++) {
		struct threads threads = {0};

		usleep(10000);
		threads_read(child, &threads);
		found = threads.len ? threads.items[0] : found;
		VEC_RELEASE(&threads);
	}
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	return found;
}

static void sleeps(void)
{
	sleep(90);
}

static void reads_its_own_socket(void)
{
	int pair[2];

	socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
	recv(pair[0], pair, 1, 0);
}

static void awaits_a_server(void)
{
	struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);

	if (bind(server, &address, size) == 0 && listen(server, 1) == 0 &&
	    getsockname(server, &address, &size) == 0 && connect(client, &address, size) == 0)
		recv(client, &size, 1, 0);
}

static void real_waits_are_told_apart(void **state)
{
	struct thread sleeper = thread_that(sleeps), reader = thread_that(reads_its_own_socket);

	assert_true(sleeper.wait == WAIT_WITHIN && sleeper.limit == 90);
	assert_true(reader.wait == WAIT_WITHIN && isinf(reader.limit));
	assert_int_equal(thread_that(awaits_a_server).wait, WAIT_OUTSIDE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_that_nothing_will_wake_hang),
		cmocka_unit_test(work_and_waits_that_will_end_are_left_alone),
		cmocka_unit_test(a_loop_hangs_early_only_if_the_agent_says_so),
		cmocka_unit_test(the_drivers_threads_hide_no_hang),
		cmocka_unit_test(without_the_kernels_word_it_takes_two_minutes),
		cmocka_unit_test(real_waits_are_told_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
