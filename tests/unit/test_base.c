#include "support/unit.h"

#include "base/command.h"
#include "base/encoding.h"
#include "base/files.h"
#include "base/shape.h"
#include "base/text.h"

#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})

static void assert_gives(void (*convert)(struct buf *, struct span), struct span in,
			 const char *out)
{
	struct buf result = {0};

	convert(&result, in);
	assert_string_equal(buf_string(&result), out);
	buf_release(&result);
}

static void cleaning_leaves_only_text(void **unused)
{
	assert_gives(text_clean, BYTES("\033[1;31mred\033[0m\r\n\033]0;title\aé\0\xff\xed\xa0\x80"),
		     "red\né\\x00\\xff\\xed\\xa0\\x80");
	assert_gives(text_clean_name, BYTES("a\nb\033[0m"), "a\\x0ab\\x1b[0m");
	assert_gives(text_disarm_for_ci, BYTES("  ::error::x\na::b ##[group] ##vso[x]"),
		     "  : :error::x\na::b # #[group] # #vso[x]");
}

static void files_are_read_in_any_usual_encoding(void **unused)
{
	assert_gives(text_decode,
		     BYTES("\xef\xbb\xbf"
			   "café au lait"),
		     "café au lait");
	assert_gives(text_decode, BYTES("\xff\xfe\xe9\0\x3d\xd8\x00\xde"), "é😀");
	assert_gives(text_decode, BYTES("\0t\0e\0x\0t\0\xe9"), "texté");
	assert_gives(text_decode, BYTES("caf\xe9 \x80"), "café €");
	assert_gives(text_decode, BYTES("\x81 caf\xe9"), "\ufffd café");
	assert_gives(text_decode, BYTES("\xff\xfe\x3d\xd8x\0\x00\xdey\0\x3d\xd8"),
		     "\ufffdx\ufffdy");
}

static void a_character_may_be_split_between_pieces(void **unused)
{
	struct span rest = BYTES("\xfe\xff\0a\0b\0c\xd8\x3d\xde\x00\0\xe9");
	struct text_decoder decoder = {0};
	struct buf out = {0};

	for (size_t i = 0; i < rest.len; i++)
		buf_add(&out, text_decoder_feed(&decoder, (struct span){rest.data + i, 1}));
	assert_string_equal(buf_string(&out), "abc😀é");
	text_decoder_release(&decoder);
	buf_release(&out);
}

static void json_strings_and_numbers_are_always_valid(void **unused)
{
	static const double numbers[] = {0, 1, 0.25, 12.000001, 1e-9, -3.5, 1e20};
	struct buf out = {0};

	assert_gives(json_put_string, BYTES("\"\\\n\t\0é\xff"),
		     "\"\\\"\\\\\\n\\u0009\\\\x00é\\\\xff\"");
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		json_t *parsed;

		buf_truncate(&out, 0);
		json_put_double(&out, numbers[i]);
		parsed = json_loads(out.data, JSON_DECODE_ANY, NULL);
		assert_true(json_is_number(parsed) && json_number_value(parsed) == numbers[i]);
		json_decref(parsed);
	}
	buf_release(&out);
}

static void wildcards_take_brackets_literally(void **unused)
{
	assert_true(wildcard_matches("*::test[a-?]*", "t.py::test[a-b]"));
	assert_false(wildcard_matches("test[ab]", "testa"));
	assert_false(wildcard_matches("a*b", "a-b-c"));
}

static void a_quoted_word_survives_the_shell(void **unused)
{
	const char *word = "it's $(exit 1) `x` \"y\" \\ *\n";
	struct command command = {0};
	struct command_result result;
	struct buf script = {0}, output = {0};

	buf_puts(&script, "printf %s ");
	shell_quote(&script, word);
	strvec_push_each(&command.argv, "sh", "-c", script.data);
	assert_int_equal(
		command_run(&command, &(struct command_options){0}, &output, &result, NULL), 0);
	assert_true(command_succeeded(&result));
	assert_string_equal(output.data, word);
	buf_release(&script);
	buf_release(&output);
	command_release(&command);
}

static void a_command_and_its_daemon_end_at_the_deadline(void **unused)
{
	struct command command = {0};
	struct command_result result;
	struct buf output = {0};
	char *daemon;

	strvec_push_each(&command.argv, "sh", "-c", "setsid sleep 100 & printf $!; sleep 100");
	assert_int_equal(command_run(&command, &(struct command_options){.timeout = 1}, &output,
				     &result, NULL),
			 0);
	assert_true(result.timed_out && output.len);
	daemon = xasprintf("/proc/%s", output.data);
	assert_false(file_exists(daemon));
	free(daemon);
	buf_release(&output);
	command_release(&command);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cleaning_leaves_only_text),
		cmocka_unit_test(files_are_read_in_any_usual_encoding),
		cmocka_unit_test(a_character_may_be_split_between_pieces),
		cmocka_unit_test(json_strings_and_numbers_are_always_valid),
		cmocka_unit_test(wildcards_take_brackets_literally),
		cmocka_unit_test(a_quoted_word_survives_the_shell),
		cmocka_unit_test(a_command_and_its_daemon_end_at_the_deadline),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
