#include "support/unit.h"

#include "base/files.h"
#include "config/ci.h"

#define HEAD "1111111111111111111111111111111111111111"
#define MERGE "2222222222222222222222222222222222222222"
#define ACTIONS                                                                                    \
	"GITHUB_ACTIONS=true,GITHUB_REPOSITORY=o/r,GITHUB_API_URL=https://api.hub.test,"           \
	"GITHUB_SERVER_URL=https://hub.test/,GITHUB_SHA=" MERGE ",GITHUB_RUN_ID=90,"               \
	"GITHUB_RUN_NUMBER=3,GITHUB_WORKFLOW=CI,GITHUB_JOB=gpu,"

static struct strvec environment(const char *variables)
{
	struct span rest = span_of(variables), entry;
	struct strvec env = {0};

	while (span_split(&rest, ',', &entry))
		strvec_push_owned(&env, span_dup(entry));
	return env;
}

static void put(struct buf *out, const char *name, const char *value)
{
	if (value)
		buf_printf(out, " %s=%s", name, value);
}

static void check(const char *variables, const char *event, const char *expected)
{
	char *folder = temporary_folder(), *file = path_join(folder, "event.json");
	struct strvec env = environment(variables);
	struct buf found = {0};
	struct ci ci;

	assert_int_equal(file_write(file, span_of(event), NULL), 0);
	env_set(&env, "GITHUB_EVENT_PATH", file);
	ci_detect(&ci, &env);
	buf_printf(&found, "%s pr=%d", ci.system ? ci.system : "none", ci.pr);
	put(&found, "forge", ci.forge);
	put(&found, "api", ci.api_url);
	put(&found, "repo", ci.repo);
	put(&found, "head", ci.head);
	put(&found, "label", ci.head_label);
	put(&found, "branch", ci.branch);
	put(&found, "into", ci.base_branch);
	put(&found, "base", ci.base_commit);
	put(&found, "job", ci.job);
	put(&found, "url", ci.run_url);
	assert_string_equal(found.data, expected);
	ci_release(&ci);
	buf_release(&found);
	strvec_release(&env);
	tree_remove(folder);
	free(folder);
	free(file);
}

#define HUB "forge=github api=https://api.hub.test repo=o/r "
#define JOB "job=CI / gpu url=https://hub.test/o/r/actions/runs/90"

static void github_events(void **state)
{
	check("CI=true,GITHUB_ACTIONS=,GITLAB_CI=false", NULL, "none pr=0");
	check(ACTIONS "GITHUB_REF=refs/pull/7/merge,GITHUB_BASE_REF=dev",
	      "{\"pull_request\":{\"number\":7,\"head\":{\"sha\":\"" HEAD
	      "\"},\"base\":{\"sha\":\"" MERGE "\"}}}",
	      "github pr=7 " HUB "head=" HEAD " into=dev " JOB);
	check(ACTIONS "GITHUB_REF=refs/pull/7/merge", "not JSON", "github pr=7 " HUB JOB);
	check(ACTIONS "GITHUB_REF=refs/heads/main",
	      "{\"repository\":{\"default_branch\":\"main\"}}",
	      "github pr=0 " HUB "branch=main into=main " JOB);
	check(ACTIONS "GITHUB_REF=refs/heads/pull-request/41", "{}",
	      "github pr=41 " HUB "head=" MERGE " " JOB);
	check(ACTIONS "GITHUB_REF=refs/heads/pull-request/41-fix", "{}",
	      "github pr=0 " HUB "branch=pull-request/41-fix " JOB);
	check(ACTIONS "GITHUB_REF=refs/heads/queue",
	      "{\"merge_group\":{\"base_ref\":\"refs/heads/main\",\"base_sha\":\"" HEAD "\"}}",
	      "github pr=0 " HUB "branch=queue into=main base=" HEAD " " JOB);
}

static void workflow_run_describes_the_finished_run(void **state)
{
	check(ACTIONS "GITHUB_REF=refs/heads/main",
	      "{\"workflow_run\":{\"event\":\"pull_request\",\"name\":\"Tests\",\"head_sha\":"
	      "\"" HEAD
	      "\",\"head_branch\":\"pull-request/5\",\"head_repository\":{\"full_name\":\"f/r\"},"
	      "\"repository\":{\"id\":1},\"html_url\":\"u\","
	      "\"pull_requests\":[{\"number\":9,\"base\":{\"repo\":{\"id\":2}}}]}}",
	      "github pr=0 " HUB "head=" HEAD " label=f:pull-request/5 job=Tests url=u");
	check(ACTIONS "GITHUB_REF=refs/heads/main",
	      "{\"workflow_run\":{\"event\":\"push\",\"head_sha\":\"" HEAD
	      "\",\"head_branch\":\"pull-request/5\"}}",
	      "github pr=5 " HUB "head=" HEAD);
}

static void assert_leg(const char *name, const char *value, const char *others,
		       const char *expected)
{
	struct strvec env = environment(others);
	struct ci ci;

	env_set(&env, name, value);
	ci_detect(&ci, &env);
	assert_string_equal(ci.leg ? ci.leg : "", expected);
	ci_release(&ci);
	strvec_release(&env);
}

static void a_leg_holds_no_number_of_a_shard(void **state)
{
	static const char *const cases[][2] = {
		{"CL", "CL"},
		{"gpu: a100, shard: 2", "gpu: a100"},
		{"shard_id: 0, num_shards: 4, cuda: 12.4, gpus: 2", "cuda: 12.4, gpus: 2"},
		{"os: x, test-group: 3, python: 3.12", "os: x, python: 3.12"},
		{"piece: 1/4, dev: CL", "dev: CL"},
		{"a100-shard2", "a100"},
		{"CL (shard 2 of 4)", "CL"},
		{"shard: 1", ""},
		{"group: unit, split_k: 4, group_size: 128",
		 "group: unit, split_k: 4, group_size: 128"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_leg("CULPRIT_MATRIX", cases[i][0], "", cases[i][1]);
	assert_leg("CI_JOB_NAME", "gpu: [CL, 2, 2]",
		   "GITLAB_CI=true,GPUS=2,SHARD=2,CI_NODE_INDEX=2", "CL, 2");
	assert_leg("CI_JOB_NAME", "gpu 1/3", "GITLAB_CI=true", "");
}

static void gitea_is_told_from_github(void **state)
{
	check(ACTIONS "GITEA_ACTIONS=true", NULL,
	      "gitea pr=0 forge=gitea api=https://api.hub.test repo=o/r " JOB);
	check(ACTIONS "GITEA_ACTIONS=true,FORGEJO_ACTIONS=true", NULL,
	      "gitea pr=0 forge=gitea api=https://api.hub.test repo=o/r job=CI / gpu "
	      "url=https://hub.test/o/r/actions/runs/3");
	check("GITHUB_ACTIONS=true,GITHUB_API_URL=http://t/api/v1/", NULL,
	      "gitea pr=0 forge=gitea api=http://t/api/v1");
}

static void gitlab_pipelines(void **state)
{
	check("GITLAB_CI=true,CI_API_V4_URL=https://l/api/v4,CI_PROJECT_PATH=fork/p,"
	      "CI_MERGE_REQUEST_PROJECT_PATH=g/s/p,CI_MERGE_REQUEST_IID=4,CI_MERGE_REQUEST_ID=99,"
	      "CI_COMMIT_SHA=" HEAD ",CI_MERGE_REQUEST_SOURCE_BRANCH_SHA=,CI_JOB_NAME=gpu 2/3,"
	      "CI_MERGE_REQUEST_TARGET_BRANCH_SHA=,CI_MERGE_REQUEST_DIFF_BASE_SHA=" MERGE
	      ",CI_MERGE_REQUEST_TARGET_BRANCH_NAME=dev,CI_COMMIT_REF_NAME=topic",
	      NULL,
	      "gitlab pr=4 forge=gitlab api=https://l/api/v4 repo=g/s/p head=" HEAD
	      " into=dev base=" MERGE " job=gpu");
	check("GITLAB_CI=true,CI_COMMIT_BRANCH=main,CI_DEFAULT_BRANCH=main,CI_JOB_NAME=t: [a 1/2]",
	      NULL, "gitlab pr=0 forge=gitlab branch=main into=main job=t: [a 1/2]");
}

static void systems_that_name_only_a_repository(void **state)
{
	check("JENKINS_URL=j,CHANGE_URL=https://git.test/sub/o/r/pulls/8,CHANGE_ID=8,"
	      "CHANGE_TARGET=main,BRANCH_NAME=PR-8,JOB_NAME=f/p/"
	      "PR-8,STAGE_NAME=gpu,GIT_COMMIT=" MERGE,
	      NULL,
	      "jenkins pr=8 forge=gitea api=https://git.test/sub/api/v1 repo=o/r into=main "
	      "job=f/p / gpu");
	check("JENKINS_URL=j,CHANGE_URL=https://l.test:8443/g/pull/p/-/merge_requests/2", NULL,
	      "jenkins pr=2 forge=gitlab api=https://l.test:8443/api/v4 repo=g/pull/p");
	check("JENKINS_URL=j,GIT_URL=https://me:pw@github.corp.test/o/r.git,GIT_BRANCH=origin/main",
	      NULL,
	      "jenkins pr=0 forge=github api=https://github.corp.test/api/v3 repo=o/r branch=main");
	check("BUILDKITE=true,BUILDKITE_REPO=git@github.com:o/r.git,BUILDKITE_PULL_REQUEST=false,"
	      "BUILDKITE_COMMIT=HEAD,BUILDKITE_BRANCH=main",
	      NULL, "buildkite pr=0 forge=github api=https://api.github.com repo=o/r branch=main");
	check("BUILDKITE=true,BUILDKITE_REPO=ssh://git@code.test:2222/g/s/"
	      "p.git,BUILDKITE_LABEL=gpu,"
	      "BUILDKITE_PIPELINE_PROVIDER=gitlab_ee,BUILDKITE_PULL_REQUEST=6,BUILDKITE_"
	      "COMMIT=" HEAD,
	      NULL,
	      "buildkite pr=6 forge=gitlab api=https://code.test/api/v4 repo=g/s/p head=" HEAD
	      " job=gpu");
	check("CIRCLECI=true,CIRCLE_PULL_REQUEST=https://github.com/o/r/pull/12,CIRCLE_SHA1=" HEAD,
	      NULL, "circleci pr=12 forge=github api=https://api.github.com repo=o/r head=" HEAD);
	check("CIRCLECI=true,CIRCLE_REPOSITORY_URL=git@elsewhere.test:o/r.git", NULL,
	      "circleci pr=0 repo=o/r");
	check("TF_BUILD=True,BUILD_REPOSITORY_URI=https://github.com/o/r,BUILD_BUILDID=5,"
	      "SYSTEM_PULLREQUEST_PULLREQUESTNUMBER=3,SYSTEM_PULLREQUEST_PULLREQUESTID=9999,"
	      "SYSTEM_PULLREQUEST_SOURCECOMMITID=" HEAD ",SYSTEM_COLLECTIONURI=https://z/c/,"
	      "SYSTEM_PULLREQUEST_TARGETBRANCH=refs/heads/main,SYSTEM_TEAMPROJECT=p",
	      NULL,
	      "azure pr=3 forge=github api=https://api.github.com repo=o/r head=" HEAD
	      " into=main url=https://z/c/p/_build/results?buildId=5");
}

static void a_token_goes_only_to_its_own_kind_of_forge(void **state)
{
	struct strvec env = environment("GITHUB_TOKEN=hub,CULPRIT_TOKEN=,CI_JOB_TOKEN=job");

	assert_string_equal(ci_token(&(struct ci){.forge = "github"}, &env), "hub");
	assert_string_equal(ci_token(&(struct ci){.system = "gitea", .forge = "gitea"}, &env),
			    "hub");
	assert_null(ci_token(&(struct ci){.system = "github", .forge = "gitea"}, &env));
	assert_null(ci_token(&(struct ci){.forge = "gitlab"}, &env));
	assert_null(ci_token(&(struct ci){0}, &env));
	env_set(&env, "CULPRIT_TOKEN", "ours");
	assert_string_equal(ci_token(&(struct ci){.forge = "github"}, &env), "ours");
	strvec_release(&env);
}

static void tokens_and_their_copies_are_removed(void **state)
{
	struct strvec env = environment("CI_JOB_TOKEN=0123456789abcdefgh,GH_TOKEN=bin,PATH=/bin,"
					"CI_REPOSITORY_URL=https://u:0123456789abcdefgh@l/p,"
					"CULPRIT_TOKEN=x,HF_TOKEN=needed");

	ci_remove_tokens(&env);
	assert_int_equal(env.len, 2);
	assert_true(env_get(&env, "PATH") && env_get(&env, "HF_TOKEN"));
	strvec_release(&env);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(github_events),
		cmocka_unit_test(workflow_run_describes_the_finished_run),
		cmocka_unit_test(a_leg_holds_no_number_of_a_shard),
		cmocka_unit_test(gitea_is_told_from_github),
		cmocka_unit_test(gitlab_pipelines),
		cmocka_unit_test(systems_that_name_only_a_repository),
		cmocka_unit_test(a_token_goes_only_to_its_own_kind_of_forge),
		cmocka_unit_test(tokens_and_their_copies_are_removed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
