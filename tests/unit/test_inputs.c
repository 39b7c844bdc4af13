/* What counts against a run on trunk, and what such a run may then show. */
#include "support/stage.h"
#include "support/unit.h"

#include "base/digest.h"
#include "base/files.h"
#include "tree/packages.h"
#include "tree/places.h"
#include "tree/shell_flow.h"
#include "tree/shell_text.h"
#include "verdict/inputs.h"

enum {
	ALL_FACTS = (INPUT_ASKED << 1) - 1
};

static void only_what_is_trunks_own_or_shared_outweighs_the_changes_code(void **state)
{
	const unsigned damning = INPUT_EDITED | INPUT_REFUSED | INPUT_DEFINES_ENVIRONMENT |
				 INPUT_NOT_BUILT | INPUT_LACKING;
	uint64_t seed = 1;

	for (int i = 0; i < 10000; i++) {
		unsigned facts = (unsigned)seeded_below(&seed, ALL_FACTS);

		facts &= (unsigned)seeded_below(&seed, ALL_FACTS);
		if (facts & (INPUT_OWN | INPUT_SHARED))
			assert_int_equal(input_standing(facts), STANDING_CLEAN);
		else if (facts & damning)
			assert_int_equal(input_standing(facts), STANDING_TAINTED);
	}
}

static void a_new_file_needs_an_owner_other_than_the_project(void **state)
{
	const unsigned packaged = INPUT_RECENT | INPUT_IN_CHECKOUT | INPUT_PACKAGED;

	assert_int_equal(input_standing(0), STANDING_CLEAN);
	assert_int_equal(input_standing(INPUT_RECENT), STANDING_TAINTED);
	assert_int_equal(input_standing(packaged), STANDING_CLEAN);
	assert_int_equal(input_standing(packaged | INPUT_ALTERED), STANDING_TAINTED);
	assert_int_equal(input_standing(packaged | INPUT_OF_PROJECT), STANDING_TAINTED);
	assert_int_equal(input_standing(packaged | INPUT_OF_PROJECT | INPUT_RECORD),
			 STANDING_CLEAN);
	assert_int_equal(input_standing(INPUT_SUPPLIED | INPUT_OF_PROJECT), STANDING_TAINTED);
	assert_int_equal(input_standing(INPUT_SERVER | INPUT_UNSEEN), STANDING_UNOBSERVED);
}

static void having_noticed_nothing_is_not_clean(void **state)
{
	struct attempt attempt = {.conditions.tree = TREE_TRUNK};

	assert_int_equal(inputs_judge(NULL, NULL), STANDING_UNOBSERVED);
	assert_int_equal(inputs_judge(&(struct inputs){0}, NULL), STANDING_UNOBSERVED);
	assert_int_equal(inputs_judge(&(struct inputs){.watched = true}, NULL), STANDING_CLEAN);
	for (enum ending ending = ENDING_PASSED; ending <= ENDING_GPU_FAULT; ending++) {
		attempt.ending = ending;
		assert_int_equal(attempt_evidence(&attempt),
				 ending == ENDING_PASSED ? ENDING_PASSED : ENDING_UNUSABLE);
	}
}

static struct act at_rates(struct stage *stage, const struct request *request)
{
	if (request->purpose == PURPOSE_FIRST ||
	    stage_chance(stage, stage->rates[request->conditions.tree]))
		return fails(stage->variant ? KIND_ILLEGAL_ACCESS : KIND_ASSERTION, "wrong");
	return passes();
}

static void an_unwatched_trunk_can_blame_but_not_excuse(void **state)
{
	for (int seed = 0; seed < 200; seed++) {
		double rate = seed % 2 ? 1 : 0.5;
		bool trunk_fails = seed % 5;
		struct stage stage;

		stage_init(&stage, 1, at_rates);
		stage_give_gpu(&stage);
		stage.random = (uint64_t)seed;
		stage.variant = seed % 3 == 0;
		stage.unwatched = true;
		stage.rates[TREE_CHANGE] = rate;
		stage.rates[TREE_TRUNK] = trunk_fails ? rate : 0;
		stage_play(&stage);
		assert_true(verdict_blocks(stage_judgement(&stage, 0)->verdict));
		if (rate == 1)
			assert_int_equal(stage_judgement(&stage, 0)->verdict,
					 trunk_fails ? VERDICT_UNCOMPARED : VERDICT_NEW);
		stage_release(&stage);
	}
}

static void hashes_are_those_of_a_wheels_record(void **state)
{
	static const char *const cases[][2] = {
		{"", "47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU"},
		{"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq",
		 "JI1qYdIGOLjlwCaTDD5gOaM85Flk_yFn9uzt1BnbBsE"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char *hash = sha256_base64(span_of(cases[i][0]));

		assert_string_equal(hash, cases[i][1]);
		free(hash);
	}
}

/* A new link or mode moves the time of its inode, as a backdated edit does. */
static void a_system_packages_file_is_known_by_its_hash(void **state)
{
	static const char *const cases[][2] = {
		{"", "d41d8cd98f00b204e9800998ecf8427e"},
		{"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq",
		 "8215ef0796a20bcaaae116d3876c664a"},
		{"1234567890123456789012345678901234567890"
		 "1234567890123456789012345678901234567890",
		 "57edf4a22be3c955ac49da2e2107b67a"},
	};
	char *folder = temporary_folder(), *sums = path_join(folder, "a:amd64.md5sums");
	struct package package = {.record = path_join(folder, "a:amd64.list"),
				  .installed_at = 2,
				  .record_state = {.mode = S_IFREG, .modified = 2, .changed = 2}};
	struct owned_file owned = {path_join(folder, "liba.so"), &package};
	struct file_state file = {.mode = S_IFREG, .modified = 1, .changed = 3};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char *line = xasprintf("%s  %s\n", cases[i][1], owned.path + 1);

		file_write(owned.path, span_of(cases[i][0]), NULL);
		assert_true(owned_file_is_altered(&owned, &file, &(struct age){0}));
		file_write(sums, span_of(line), NULL);
		assert_false(owned_file_is_altered(&owned, &file, &(struct age){0}));
		free(line);
	}
	free(owned.path);
	free(package.record);
	free(sums);
	tree_remove(folder);
	free(folder);
}

static void a_script_listens_unless_it_plainly_does_not(void **state)
{
	static const struct {
		const char *text;
		struct listening expected;
	} cases[] = {
		{"set -e\ncd \"$(dirname \"$0\")\"\n./tool --version | tee log\npytest || rc=$?"},
		{"python -c 'import k; print(k.v)' && MODE=a pytest\n./tool || exit 1"},
		{"echo \"version $(tool -V)\"\n# if tool; then\nN=$((1 + 2)) M=$(nproc)"},
		{"if [ -n \"$A\" ] && command -v x >/dev/null 2>&1; then\nMODE=a\nfi"},
		{"if grep -q Debian /etc/os-release; then MODE=a; fi"},
		{"if tool --has-fused; then MODE=a; fi", {true}},
		{"if ! \"$PYTHON\" -c 'import k.fused'\nthen MODE=a; fi", {true}},
		{"if [ -x tool ] &&\n  ./tool; then MODE=a; fi", {true}},
		{"tool \\\n --has-fused && export MODE=a", {true}},
		{"tool && MODE=a", {true}},
		{"tool && pytest --fused || pytest", {true}},
		{"tool\ncase $? in 0) MODE=a;; esac", {true}},
		{"pytest $(tool --flags)", {false, true}},
		{"MODE=`cd build; ./tool`", {false, true}},
		{"MODE=$(\"$TOOL\")", {false, true}},
		{"MODE=$(\ntool\n)", {false, true}},
		{"echo \"MODE=$(tool)\" >settings", {false, true}},
		{"tool | xargs pytest", {false, true}},
		{"MODE := $(shell tool)", {false, true}},
		{"MODE != tool", {false, true}},
	};
	struct places places;

	places_load(&places, &(struct strvec){0}, &(struct strvec){0}, "/");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct listening found = shell_text_listens(cases[i].text, &places.plain_commands);

		if (found.to_status != cases[i].expected.to_status ||
		    found.to_output != cases[i].expected.to_output)
			fail_msg("%s: %d %d", cases[i].text, found.to_status, found.to_output);
	}
	places_release(&places);
}

static bool asks(const char *statement, const void *context)
{
	return text_find_word(statement, "ask");
}

static void an_answer_counts_where_it_can_reach_the_suite(void **state)
{
	enum {
		NEVER,
		UNLESS_TESTS, /* are what it names */
		ALWAYS
	};
	static const struct {
		const char *text;
		int reaches;
	} cases[] = {
		{"ask; echo \"$(ask)\"; ask | tee log; MODE=a pytest"},
		{"A=$(ask); echo $A; curl -d \"$A\" x; if [ -n \"$B\" ]; then MODE=a; fi"},
		{"ask | grep -q skip && exit 0\nexport MODE=a; pytest"},
		{"if ask | grep -q src; then\n pytest\nelse\n echo \"it's; done\"\nfi\nMODE=a"},
		{"die() { cat log; exit 1; }\nask || die\nask || rc=1\nMODE=a pytest; exit $rc"},
		{"# ask && MODE=a\nfor f in $(ask); do lint $f; done; export MODE=a"},
		{"ask >$R/log.txt; pytest >>\"$R/log.txt\" 2>&1"},
		{"export MODE=a; ask >> $MODE; pytest 2>&1 | tee -a $MODE"},
		{"log() { echo \"$(date) $*\" >&2; }\nlog \"at $(ask)\"; pytest"},
		{"say() { echo $1 >said; }\nsay \"$(ask)\"; pytest $(cat said)", UNLESS_TESTS},
		{"ask >said; pytest $(cat said) | tee said >said", UNLESS_TESTS},
		{"n=$(ask); if [[ 3 > $n ]]; then MODE=a; fi", ALWAYS},
		{"for f in $(ask); do case $f in *big*) MODE=a;; esac; pytest $f; done",
		 UNLESS_TESTS},
		{"F=$(ask | grep -v slow); [ -z \"$F\" ] && exit 0; pytest $F || rc=1",
		 UNLESS_TESTS},
		{"while read -r f; do pytest $f; done < <(ask)", UNLESS_TESTS},
		{"export MODE=$(ask)", UNLESS_TESTS},
		{"ask && export OTHER=a", ALWAYS},
		{"if true &&\n ask; then :; else unset OTHER; fi", ALWAYS},
		{"if false; then :; elif ask; then MODE=a; fi", ALWAYS},
		{"case \"$(ask)\" in *a*) A=--fused;; *) A=;; esac; pytest $A", ALWAYS},
		{"M=$(ask)\ncase $M in\n a|b)\n A+=(-x)\n;;\nesac\n$RUN \"${A[@]}\"", ALWAYS},
		{"ask && pytest --fused || pytest", ALWAYS},
		{"if ask; then pytest --fused; exit; fi; pytest", ALWAYS},
		{"ask >$T/said; grep -q a $T/said && { echo on; MODE=a; }", ALWAYS},
		{"wants()\n{\n ask | grep -q $1\n}\nfunction on { MODE=a; }\nwants a && on",
		 ALWAYS},
		{"ask\nif [ $? = 0 ]; then on=1; fi; [ $on ] && MODE=a", ALWAYS},
		{"pytest --mode $(ask && echo a || echo b)", ALWAYS},
		{"ifneq ($(shell ask),)\nA := -x\nendif\ntest:\n\t@pytest $(A)", ALWAYS},
	};
	struct command suite = {0};

	strvec_push(&suite.argv, "/bin/pytest");
	strvec_push(&suite.env, "MODE=a");
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		for (int tests = 0; tests < 2; tests++)
			if (shell_flow_reaches_suite(
				    cases[i].text,
				    &(struct flow_query){asks, NULL, tests, &suite}) !=
			    (cases[i].reaches > tests))
				fail_msg("%s: %d", cases[i].text, tests);
	command_release(&suite);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_is_trunks_own_or_shared_outweighs_the_changes_code),
		cmocka_unit_test(a_new_file_needs_an_owner_other_than_the_project),
		cmocka_unit_test(having_noticed_nothing_is_not_clean),
		cmocka_unit_test(an_unwatched_trunk_can_blame_but_not_excuse),
		cmocka_unit_test(hashes_are_those_of_a_wheels_record),
		cmocka_unit_test(a_system_packages_file_is_known_by_its_hash),
		cmocka_unit_test(a_script_listens_unless_it_plainly_does_not),
		cmocka_unit_test(an_answer_counts_where_it_can_reach_the_suite),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
