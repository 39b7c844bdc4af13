/* The watcher, through real processes: by notification, by ptrace, and with neither. */
#include "support/unit.h"

#include "base/command.h"
#include "base/files.h"
#include "base/path_set.h"
#include "base/watch/record.h"
#include "base/watch/undo.h"
#include "base/watch/watch.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct scene {
	char *dir;
	struct watch_rules rules;
	struct buf output;
	struct buf seen; /* a line "UNIT KIND PATH" for each access, with . for `dir` */
	int wait_status;
};

static int set_up(void **state)
{
	struct scene *scene = *state = xcalloc(1, sizeof(*scene));

	scene->dir = temporary_folder();
	string_replace(&scene->dir, path_absolute(scene->dir));
	scene->rules.record = path_join(scene->dir, "record");
	return 0;
}

static int tear_down(void **state)
{
	struct scene *scene = *state;

	tree_remove(scene->dir);
	watch_rules_release(&scene->rules);
	buf_release(&scene->output);
	buf_release(&scene->seen);
	free(scene->dir);
	free(scene);
	return 0;
}

static const char *shell(struct scene *scene, const char *script, const struct watch_rules *rules)
{
	struct command command = {.cwd = xstrdup(scene->dir)};
	struct command_options options = {.timeout = 60, .watch = rules, .unit = "first"};
	struct command_result result;

	strvec_push_each(&command.argv, "/bin/bash", "-c", script);
	buf_truncate(&scene->output, 0);
	assert_int_equal(command_run(&command, &options, &scene->output, &result, NULL), 0);
	assert_false(result.timed_out);
	scene->wait_status = result.wait_status;
	command_release(&command);
	return buf_string(&scene->output);
}

static const char *watch(struct scene *scene, const char *script)
{
	static const char *const kinds[] = {"began",  "blind",     "read",    "ran",
					    "missed", "made",      "edited",  "refused",
					    "bound",  "connected", "ensured", "asked"};
	struct record_reader reader;
	struct access access;

	assert_int_equal(record_create(&reader, scene->rules.record), 0);
	shell(scene, script, &scene->rules);
	buf_truncate(&scene->seen, 0);
	while (record_next(&reader, &access)) {
		const char *below = path_below(access.path, scene->dir);

		buf_printf(&scene->seen, "%s %s %s%s\n",
			   access.unit == unit_id("first")    ? "first"
			   : access.unit == unit_id("a.mark") ? "a"
							      : "b",
			   kinds[access.kind], below ? "./" : "", below ? below : access.path);
	}
	assert_true(record_is_whole(&reader));
	record_close(&reader);
	return buf_string(&scene->seen);
}

static void files_are_seen_in_every_descendant_under_their_real_names(void **state)
{
	struct scene *scene = *state;
	const char *seen;

	shell(scene,
	      "mkdir d; echo 1 >d/real; ln -s d/real link; echo 2 >late; echo 3 >held; cp /bin/sh "
	      "sh;"
	      "echo \"#!$PWD/sh\" >script; chmod +x script",
	      NULL);
	scene->rules.misses_below = path_join(scene->dir, "d");
	seen = watch(scene, "env -i /bin/cat link d/no/such other; ./script; cd d;"
			    "test -e ../late; test -r absent;"
			    "(setsid cat ../late &) | cat; cat /proc/self/cwd/../held; exit 7");
	assert_contains(seen, "first read ./d/real\n");
	assert_contains(seen, "first missed ./d/no/such\n");
	assert_contains(seen, "first ran ./script\nfirst ran ./sh\n");
	assert_contains(seen, "first read ./late\n");
	assert_contains(seen, "first asked ./late\n");
	assert_contains(seen, "first asked ./d/absent\n");
	assert_contains(seen, "first read ./held\n");
	assert_null(strstr(seen, "other"));
	assert_null(strstr(seen, "blind"));
	assert_int_equal(WEXITSTATUS(scene->wait_status), 7);
}

static void signals_and_stops_work_as_they_do_unwatched(void **state)
{
	struct scene *scene = *state;

	watch(scene,
	      "sleep 30 & kill -STOP $!; until grep -qi 'state:.t' /proc/$!/status; do :; done;"
	      "kill -CONT $!; kill -TERM $!; wait $!; echo $?; sleep 30 & kill -SEGV $$");
	assert_contains(scene->output.data, "143\n");
	assert_int_equal(WTERMSIG(scene->wait_status), SIGSEGV);
}

static void a_marked_file_starts_a_unit_that_descendants_inherit(void **state)
{
	struct scene *scene = *state;
	const char *seen;

	shell(scene, "touch a.mark b.mark 1 2 3 4", NULL);
	scene->rules.unit_marks = xstrdup("*.mark");
	seen = watch(scene, "cat 1; (: <a.mark; sh -c 'cat 2; true'); (: <b.mark; cat 3); cat 4");
	assert_contains(seen, "first read ./1\n");
	assert_contains(seen, "a read ./2\n");
	assert_contains(seen, "b read ./3\n");
	assert_contains(seen, "first read ./4\n");
}

static void guard(struct scene *scene)
{
	shell(scene,
	      "mkdir -p kept/own else else/d; for f in kept/f else/{f,g,log,d/f}; do echo old >$f; "
	      "done;"
	      "ln -s kept alias; ln -s kept/target dangling",
	      NULL);
	strvec_pushf(&scene->rules.guarded, "%s/kept", scene->dir);
	strvec_pushf(&scene->rules.writable, "%s/kept/own", scene->dir);
	scene->rules.undo = path_join(scene->dir, "undo");
	assert_int_equal(dir_create(scene->rules.undo, NULL), 0);
}

static void every_way_of_altering_a_guarded_folder_is_refused(void **state)
{
	struct scene *scene = *state;
	const char *seen;

	guard(scene);
	seen = watch(scene,
		     "echo new >kept/own/f; echo x >kept/f; echo x >>alias/f; echo x >dangling;"
		     "rm kept/f; mv kept/f taken; mv kept/own/f kept/f; mkdir kept/d;"
		     "ln -s f kept/s; ln kept/own/f kept/h; mkfifo kept/p; mkdir -p kept/own");
	assert_contains(scene->output.data, "Read-only file system");
	assert_contains(seen, "first made ./kept/own/f\n");
	assert_contains(seen, "first refused ./kept/target\n");
	assert_int_equal(scene->wait_status, 0);
	assert_string_equal(shell(scene, "ls kept; cat kept/f kept/own/f", NULL),
			    "f\nown\nold\nnew\n");
}

static void writes_elsewhere_are_undone_but_for_logs(void **state)
{
	struct scene *scene = *state;

	guard(scene);
	watch(scene,
	      "set -e; cd else; echo new >f; mv g moved; echo more >>log; rm -r d; mkdir -p a/b;"
	      "echo 1 >a/b/c; mv a z; echo 2 >z/b/c; cat f z/b/c");
	assert_string_equal(scene->output.data, "new\n2\n");
	assert_true(undo_is_needed(scene->rules.undo));
	undo_apply(scene->rules.undo);
	assert_string_equal(shell(scene, "cd else; ls; cat f g d/f log", NULL),
			    "d\nf\ng\nlog\nold\nold\nold\nold\nmore\n");
}

static void a_build_may_only_add_files_elsewhere(void **state)
{
	struct scene *scene = *state;

	guard(scene);
	scene->rules.only_new_files = true;
	watch(scene, "cd else; echo new >f; rm g; echo 1 >t; echo 2 >t; cat t; rm t; echo 3 >>log");
	assert_contains(scene->output.data, "2\n");
	assert_false(undo_is_needed(scene->rules.undo));
	assert_string_equal(shell(scene, "cd else; cat f g", NULL), "old\nold\n");
}

static void a_connection_is_recorded_only_where_something_listens(void **state)
{
	struct scene *scene = *state;
	struct sockaddr_in address = {.sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	char *script, *line;

	assert_int_equal(bind(server, (struct sockaddr *)&address, sizeof(address)), 0);
	getsockname(server, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
	script = xasprintf(": </dev/tcp/127.0.0.1/%d", ntohs(address.sin_port));
	line = xasprintf("first connected localhost:%d\n", ntohs(address.sin_port));
	assert_null(strstr(watch(scene, script), "connected"));
	assert_int_equal(listen(server, 1), 0);
	assert_contains(watch(scene, script), line);
	close(server);
	free(script);
	free(line);
}

static void without_a_mechanism_the_command_runs_and_the_record_says_so(void **state)
{
	struct scene *scene = *state;

	assert_contains(watch(scene, "echo ran"), "first blind this machine allows neither");
	assert_string_equal(scene->output.data, "ran\n");
}

static void a_pattern_covers_what_lies_below_it(void **state)
{
	struct strvec set = {0};

	strvec_push_each(&set, "/dev", "!/dev/shm", "/dev/shm/cuda.*", "*/bin/python*");
	assert_true(path_set_has(&set, "/dev") && path_set_has(&set, "/dev/dri/card0"));
	assert_true(path_set_has(&set, "/dev/shm/cuda.1") && path_set_has(&set, "/a/bin/python3"));
	assert_false(path_set_has(&set, "/device") || path_set_has(&set, "/dev/shm/x"));
	strvec_release(&set);
}

/* Makes a call fail whenever its second argument has one of `bits`, or always. */
static int refuse(int number, uint32_t bits)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)number, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, bits ? 1 : 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	       prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){COUNT_OF(code), code});
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest watched[] = {
		SCENE(files_are_seen_in_every_descendant_under_their_real_names),
		SCENE(signals_and_stops_work_as_they_do_unwatched),
		SCENE(a_marked_file_starts_a_unit_that_descendants_inherit),
		SCENE(every_way_of_altering_a_guarded_folder_is_refused),
		SCENE(writes_elsewhere_are_undone_but_for_logs),
		SCENE(a_build_may_only_add_files_elsewhere),
		SCENE(a_connection_is_recorded_only_where_something_listens),
		cmocka_unit_test(a_pattern_covers_what_lies_below_it),
	};
	const struct CMUnitTest unwatched[] = {
		SCENE(without_a_mechanism_the_command_runs_and_the_record_says_so),
	};
	int failures = cmocka_run_group_tests_name("notified", watched, NULL, NULL);

	failures += refuse(SYS_seccomp, SECCOMP_FILTER_FLAG_NEW_LISTENER);
	failures += cmocka_run_group_tests_name("traced", watched, NULL, NULL);
	failures += refuse(SYS_ptrace, 0);
	failures += cmocka_run_group_tests_name("neither", unwatched, NULL, NULL);
	/* The check for leaks at exit would need ptrace. */
	fflush(NULL);
	_exit(failures > 0);
}
