/* What is redacted, and what must stay. */
#include "support/unit.h"

#include "base/secrets.h"
#include "model/shown.h"
#include "model/test_names.h"

struct row {
	const char *text, *shown; /* NULL for no change */
};

static void expect_shown(const struct row *rows, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct buf text = {0};

		buf_puts(&text, rows[i].text);
		for (int round = 0; round < 2; round++) {
			secrets_redact(&text);
			assert_string_equal(text.data,
					    rows[i].shown ? rows[i].shown : rows[i].text);
		}
		buf_release(&text);
	}
	secrets_forget();
}

static void short_words_count_only_between_underscores(void **state)
{
	static const char *const secret[] = {
		"DB_PASS",           "PASS=1",  "GH_PAT",      "NPM_AUTH_X", "MYSQL_PWD",
		"AZURE_CREDENTIALS", "SSHPASS", "NEXUS_CREDS", "NEXUS_PSW",  "DB_PW"};
	static const char *const plain[] = {"PATH",   "PWD",       "OLDPWD",      "GIT_AUTHOR_NAME",
					    "BYPASS", "A=_PAT_",   "SSH_ASKPASS", "CREDSTORE",
					    "PSWAP",  "PW_BROWSER"};

	for (size_t i = 0; i < COUNT_OF(secret); i++) {
		assert_true(secret_name(secret[i]));
		assert_false(secret_name(plain[i]));
	}
}

static void urls_and_flags_are_recognised_in_any_text(void **state)
{
	static const struct row rows[] = {
		{"to 'redis://ci:pw@cache:6379/0'", "to 'redis://ci:***@cache:6379/0'"},
		{"redis://:a@b@cache", "redis://:***@cache"},
		{"s3://id:ab/cd+e@bucket", "s3://id:***@bucket"},
		{"https://ghp_0123456789abcdef@host/r", "https://***@host/r"},
		{"http://h/x?a=1&access_token=abcdef&b=2", "http://h/x?a=1&access_token=***&b=2"},
		{"s3/x?sig=abcdef&X-Amz-Signature=abcdef", "s3/x?sig=***&X-Amz-Signature=***"},
		{"run --api-key=abcdef --db-password='a b' -v",
		 "run --api-key=*** --db-password='***' -v"},
		{"{'Authorization': 'Bearer eyJhbGci.x-1'}", "{'Authorization': 'Bearer ***'}"},
		{"authorization: Basic Y2k6cGFzcw==\n", "authorization: Basic ***\n"},
		{"Bearer authentication, Basic LinearLayer2d, Bearer {token}", NULL},
		{"ssh://git@host:22/r http://host:80/@me http://[::1]:8/a@b", NULL},
		{"--max-tokens=100000 --sort-key=id --token=$HF_TOKEN --monkey=abcdef", NULL},
		{"sorted(x, key=len_of_name), use --token to log in", NULL},
		{"up --token abc123 -u ci:hunter --user=a:s3cret -H X-Api-Key: 0123456789 x",
		 "up --token *** -u ci:*** --user=a:*** -H X-Api-Key: *** x"},
		{"Command '['up', '--password', 'a b c 1']'",
		 "Command '['up', '--password', '***']'"},
		{"the --token option, --api-key API_KEY, --no-auth test_1.py, -u 1000:1000", NULL},
		{"python -u test_a.py::test_b --max-tokens 100000 cache-key: missing", NULL},
	};

	expect_shown(rows, COUNT_OF(rows));
}

static void a_literal_is_judged_with_the_name_before_it(void **state)
{
	static const struct row rows[] = {
		{"{'X-Api-Key': 'Zq7abc', 'n': 'Zq7abc'}", "{'X-Api-Key': '***', 'n': 'Zq7abc'}"},
		{"{\"apiKey\":\"Zq7abc\",\"password\": \"a b\\\"c d\"}",
		 "{\"apiKey\":\"***\",\"password\": \"***\"}"},
		{"[(b'x-api-key', b'Zq7abc')]", "[(b'x-api-key', b'***')]"},
		{"[(b'authorization', b'Basic Y2k6cGFzcw==')]",
		 "[(b'authorization', b'Basic ***')]"},
		{"Client(api_key='Zq7abc', db_password = 'hunter')",
		 "Client(api_key='***', db_password = '***')"},
		{"'{\\'access_token\\': \\'Zq7abc\\'}'", "'{\\'access_token\\': \\'***\\'}'"},
		{"{'secret_key': 'Zq7a...bc'} {'api_key': 'Zq7cut\nnext",
		 "{'secret_key': '***'} {'api_key': '***\nnext"},
		{"\"private_key\": \"-----BEGIN KEY-----\\nabc\"", "\"private_key\": \"***\""},
		{"token='hf_QwErTyUiOpAsDfGhJkLzXc' pat='0a1b2c3d4e5f0a1b2c3d'",
		 "token='***' pat='***'"},
		{"run(['up','--password','Zq7abc'])", "run(['up','--password','***'])"},
		{"token='float8e4m3fnuz' {'pass': 'FuseConv2dBatchNorm2d', 'auth': 'oauth2'}",
		 NULL},
		{"['--token', Zq7abc9defGhi3 ]", "['--token', *** ]"},
		{"cannot mount {'secret': 'db-creds'}", NULL},
		{"run(['up','--password',read(1)])", NULL},
		{"{'key': 'layer1.weight', 'pad_token': '<pad>', 'sort_key': 'name'}", NULL},
		{"cache_key='conv2d_fp16_3x3' key='0a1b2c3d4e5f' graph_key='0a1b2c3d4e5f'", NULL},
		{"{'token': 'extra_id_10', 'pass': 'Conv2dBatchNormFusion', 'pwd': "
		 "'/0a1b2c3d4e5f'}",
		 NULL},
		{"['password', 'username'] {'api_key': 'missing', 'auth': 'failed with 401'}",
		 NULL},
		{"input('password: ') or die('x'), no such secret: 'DB_PASSWORD'", NULL},
		{"password='${PASSWORD}' max_tokens='1000000' '", NULL},
	};

	expect_shown(rows, COUNT_OF(rows));
}

static void what_a_command_or_variable_holds_is_hidden_elsewhere(void **state)
{
	static const struct row rows[] = {
		{"first1 second third3 four th4 fifth5 six@th seventh",
		 "*** *** *** *** *** *** ***"},
		{"eighth8888 ninth9 tenth0 eleventh project", "*** *** *** *** project"},
		{"twelfth, deploy with thirteenth for release", "***, deploy with *** for release"},
		{"to https://chat.invalid/T0/x", "to ***"},
		{"tests_a cache.invalid /dev/null", NULL},
		{"the-second-of-two-keys", "***"},
		{"fourteenth ci:fifteenth@gate:3128", "*** ci:***@gate:3128"},
	};
	struct strvec words = {0}, env = {0};

	strvec_push_each(&words, "--token", "first1", "sh", "-c", "HF_TOKEN=second t --auth third3",
			 "--password=four th4", "--no-auth", "tests_a", "-u", "ci:twelfth");
	strvec_push_each(&env, "OPTS=-q --api-key fifth5", "URL=db://ci:six%40th@cache.invalid",
			 "DSN=host=db password=seventh", "SSH_AUTH_SOCK=/dev/null");
	strvec_push_each(&env, "HEADERS=Authorization=Bearer eighth8888",
			 "CHAT_WEBHOOK_URL=https://chat.invalid/T0/x",
			 "ACCOUNT={\"id\":\"project\",\"auth\":\"ninth9\",\"pass\":\"\","
			 "\"private_key\": \"tenth0\\neleventh\\n\"}");
	strvec_push_each(&env, "NEXUS_AUTH=deploy:thirteenth", "CACHE_KEY=linux:release");
	strvec_push_each(&env, "HTTP_AUTHORIZATION=fourteenth",
			 "https_proxy=ci:fifteenth@gate:3128");
	strvec_push(&env, "API_KEYS=the-first-of-two-keys,the-second-of-two-keys");
	secrets_learn_words(&words);
	secrets_learn(&env);
	expect_shown(rows, COUNT_OF(rows));
	strvec_release(&words);
	strvec_release(&env);
}

static void escaped_and_shortened_secrets_are_hidden(void **state)
{
	static const struct row rows[] = {
		{"{'p': 'Le\\\\ft\\'\"R\xc3\xa9'}", "{'p': '***'}"},
		{"b'Le\\\\ft\\'\"R\\xc3\\xa9'", "b'***'"},
		{"\"Le\\\\ft'\\\"R\\u00e9\"", "\"***\""},
		{"p=Le%5Cft%27%22R%C3%A9", "p=***"},
		{"t[a b/c'd\\xe9] a+b%2Fc%27d%C3%A9 a%20b/c%27d%C3%A9 'a b/c'\"'\"'d\xc3\xa9'",
		 "t[***] *** *** '***'"},
		{"E   x hf_HeadQ\nE   ...\nE   DfTail y", "E   x ***\nE   ...\nE   *** y"},
		{"assert 'hf_HeadQ...DfTail' == 'x'", "assert '***...***' == 'x'"},
		{"'Bearer hf_He[22 chars]Tail' != 'x'", "'Bearer ***[22 chars]***' != 'x'"},
		{"E   - other\nE   + AsDfTail\n  + QwErTyUi\n",
		 "E   - other\nE   + ***\n  + ***\n"},
		{"hf_Head and Tail, loading...", NULL},
	};

	secrets_add("Le\\ft'\"R\xc3\xa9");
	secrets_add("a b/c'd\xc3\xa9");
	secrets_add("hf_HeadQwErTyUiOpAsDfTail");
	expect_shown(rows, COUNT_OF(rows));
}

static void names_that_differ_are_shown_differently(void **state)
{
	static const struct row rows[] = {{"t[secret-a]", "t[***]"},
					  {"t[secret-b]", "t[***] (2)"},
					  {"t[secret-a]", "t[***]"}};

	secrets_add("secret-a");
	secrets_add("secret-b");
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		char *shown = shown_name(rows[i].text);

		assert_string_equal(shown, rows[i].shown);
		assert_string_equal(real_name(shown), rows[i].text);
		free(shown);
	}
	secrets_forget();
}

static void a_redacted_name_finds_only_its_one_counterpart(void **state)
{
	struct lone_names hidden = {0}, plain = {0};

	lone_names_add(&hidden, "test_***.py::a", 1);
	lone_names_add(&plain, "test_postgres.py::a", 2);
	lone_names_add(&plain, "test_db.py::a", 3);
	assert_int_equal(test_names_find("test_***.py::a", &hidden, &plain), 2);
	assert_int_equal(test_names_find("test_postgres.py::a", &plain, &hidden), 1);
	lone_names_add(&plain, "test_mariadb.py::a", 4);
	assert_int_equal(test_names_find("test_***.py::a", &hidden, &plain), NAME_UNCERTAIN);
	assert_int_equal(test_names_find("test_mariadb.py::a", &plain, &hidden), NAME_UNCERTAIN);
	lone_names_release(&hidden);
	lone_names_release(&plain);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_words_count_only_between_underscores),
		cmocka_unit_test(urls_and_flags_are_recognised_in_any_text),
		cmocka_unit_test(a_literal_is_judged_with_the_name_before_it),
		cmocka_unit_test(what_a_command_or_variable_holds_is_hidden_elsewhere),
		cmocka_unit_test(escaped_and_shortened_secrets_are_hidden),
		cmocka_unit_test(names_that_differ_are_shown_differently),
		cmocka_unit_test(a_redacted_name_finds_only_its_one_counterpart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
