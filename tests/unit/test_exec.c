#include "support/unit.h"

#include "base/files.h"
#include "base/secrets.h"
#include "exec/capture.h"
#include "exec/deframer.h"
#include "exec/launcher.h"

#define STAMP "0123456789abcdef"
#define FRAME(pid, length, more, payload) "\x1e" STAMP pid "000000002625a0" length more payload

static void note_output(void *context, struct span bytes)
{
	buf_add(context, bytes);
}

static void note_message(void *context, const struct message *message)
{
	buf_printf(context, "<%d:%.*s>", message->pid, SPAN_ARGS(message->bytes));
}

static void assert_deframed(const char *stream, const char *expected)
{
	for (size_t piece = 1; piece <= strlen(stream); piece++) {
		struct buf seen = {0};
		struct deframer deframer = {STAMP, {note_output, note_message, &seen}};

		for (struct span rest = span_of(stream); rest.len; rest = span_from(rest, piece))
			deframer_feed(&deframer, (struct span){rest.data, MIN(piece, rest.len)});
		deframer_end(&deframer);
		assert_string_equal(buf_string(&seen), expected);
		deframer_release(&deframer);
		buf_release(&seen);
	}
}

static void messages_keep_their_place_however_the_stream_is_cut(void **unused)
{
	assert_deframed("a" FRAME("00000007", "0002", ".", "hi") "b", "a<7:hi>b");
	assert_deframed(FRAME("00000007", "0001", "+", "x") FRAME("00000008", "0001", ".", "y")
				FRAME("00000007", "0001", ".", "z"),
			"<8:y><7:xz>");
}

static void output_cannot_pass_for_a_message(void **unused)
{
	const char *forged = "\x1e"
			     "fedcba9876543210"
			     "00000007"
			     "000000002625a0"
			     "0002"
			     ".hi\x1e\x1e"
			     "0123";

	assert_deframed(forged, forged);
}

static void a_flood_keeps_its_head_and_tail_without_secrets(void **unused)
{
	char *folder = temporary_folder(), *logs = path_join(folder, "logs");
	struct log_file log;
	struct capture capture = {.log = &log};
	struct excerpt excerpt;
	struct buf written = {0};

	assert_int_equal(dir_create(logs, NULL), 0);
	assert_int_equal(log_open(&log, folder, 1, NULL), 0);
	secrets_add("open-sesame");
	capture_add(&capture, span_of("first open-"));
	capture_sync(&capture);
	capture_add(&capture, span_of("sesame\n"));
	for (int i = 0; i < 500000; i++)
		capture_add(&capture, span_of("the same line over and over\n"));
	capture_add(&capture, span_of("last\n"));
	capture_cut(&capture, &excerpt);
	assert_int_equal(log_flush(&log, NULL), 0);
	assert_int_equal(file_read(log.path, 5 << 20, &written, NULL), 0);
	assert_true(excerpt.truncated);
	assert_int_equal(excerpt.length, written.len);
	assert_true(string_starts(written.data, "first ***\n"));
	assert_true(string_ends(written.data, "over\nlast\n"));
	assert_contains(written.data, "bytes left out]\nthe same");
	secrets_forget();
	buf_release(&written);
	buf_release(&excerpt.text);
	log_close(&log);
	tree_remove(folder);
	free(logs);
	free(folder);
}

static void assert_split(const char *line, const char *launcher_words, const char *inner, int ranks)
{
	struct command command = {0};
	struct launcher launcher;
	struct span rest = span_of(line), word;
	struct buf joined = {0};

	while (span_split(&rest, ' ', &word))
		strvec_push_owned(&command.argv, span_dup(word));
	launcher_split(&command, &launcher);
	strvec_join(&launcher.words, " ", &joined);
	assert_string_equal(buf_string(&joined), launcher_words);
	buf_truncate(&joined, 0);
	strvec_join(&command.argv, " ", &joined);
	assert_true(string_ends(joined.data, inner));
	assert_int_equal(launcher.ranks, ranks);
	buf_release(&joined);
	strvec_release(&launcher.words);
	command_release(&command);
}

static void launchers_are_taken_off_the_command(void **unused)
{
	assert_split("mpirun -np 4 --mca btl sh --oversubscribe true -n 9",
		     "mpirun -np 4 --mca btl sh --oversubscribe", "true -n 9", 4);
	assert_split("mpiexec true", "mpiexec", "true", 0);
	assert_split("mpirun -n 1 true : -n 1 false", "", "mpirun -n 1 true : -n 1 false", 0);
	assert_split("torchrun --standalone --nproc-per-node 2 -m pytest -x",
		     "torchrun --standalone --nproc-per-node 2 --no-python", " -m pytest -x", 2);
	assert_split("py -m torch.distributed.run --nproc_per_node=gpu t.py",
		     "py -m torch.distributed.run --nproc_per_node=gpu --no-python", "py t.py", 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(messages_keep_their_place_however_the_stream_is_cut),
		cmocka_unit_test(output_cannot_pass_for_a_message),
		cmocka_unit_test(a_flood_keeps_its_head_and_tail_without_secrets),
		cmocka_unit_test(launchers_are_taken_off_the_command),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
