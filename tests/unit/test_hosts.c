/* Which other hosts a run on trunk may use. Nothing here connects, or asks a name server. */
#include "support/unit.h"

#include "base/files.h"
#include "base/sockets.h"
#include "tree/audit.h"
#include "verdict/inputs.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <unistd.h>

static struct sockaddr *address_of(struct sockaddr_storage *out, const char *text, uint16_t port)
{
	struct sockaddr_in *v4 = (struct sockaddr_in *)out;

	*out = (struct sockaddr_storage){.ss_family = strchr(text, ':') ? AF_INET6 : AF_INET};
	v4->sin_port = htons(port);
	assert_int_equal(inet_pton(out->ss_family, text,
				   out->ss_family == AF_INET
					   ? (void *)&v4->sin_addr
					   : (void *)&((struct sockaddr_in6 *)out)->sin6_addr),
			 1);
	return (struct sockaddr *)out;
}

static void an_address_is_ours_a_neighbours_or_public(void **state)
{
	static const char *const cases[][2] = {
		{"127.0.0.9", "localhost:80"},
		{"::1", "localhost:80"},
		{"203.0.113.7", "localhost:80"},
		{"203.0.113.8", "203.0.113.8:80"},
		{"10.1.2.3", "10.1.2.3:80"},
		{"172.31.0.2", "172.31.0.2:80"},
		{"::ffff:192.168.0.2", "192.168.0.2:80"},
		{"100.64.0.1", "100.64.0.1:80"},
		{"fd12::5", "[fd12::5]:80"},
		{"198.51.100.1", "public"},
		{"2001:db8::cb00:7108", "public"},
	};
	struct sockaddr_storage own, mask, other;
	struct ifaddrs interface = {.ifa_addr = address_of(&own, "203.0.113.7", 0),
				    .ifa_netmask = address_of(&mask, "255.255.255.0", 0)};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char *name = socket_name(address_of(&other, cases[i][0], 80), &interface);

		assert_string_equal(name ? name : "public", cases[i][1]);
		free(name);
	}
}

/* Judges a record in which a unit ran the program, and then reached the server. */
static enum standing standing_after(const char *program, const char *server, bool building)
{
	char *folder = temporary_folder(), *record = path_join(folder, "record");
	char *settings = path_join(folder, "pip.conf");
	struct strvec env = {0}, shared = {0}, none = {0};
	struct project_names project = {0};
	struct inputs inputs = {0};
	enum standing standing;
	struct places places;
	struct audit *audit;
	int fd;

	strvec_push_each(&env, "https_proxy=me:secret@10.0.0.1:3128",
			 "HF_ENDPOINT=http://[fd12::1]/hf", "MODEL_URL=http://10.0.0.9:8000",
			 "no_proxy=10.0.0.9");
	strvec_pushf(&env, "PIP_CONFIG_FILE=%s", settings);
	file_write(settings, span_of("index-url = https://10.0.0.2:8443/simple\n"), NULL);
	strvec_push_each(&shared, "10.0.0.3:5432", "10.7.*:*", "[fd12:0::3]:*");
	places_load(&places, &env, &shared, "/checkout");
	assert_int_equal(audit_new(&audit,
				   &(struct surroundings){"/checkout", "/tree", "0123456789",
							  &places, &project, &none, &none, &none,
							  .building = building},
				   record, NULL),
			 0);
	fd = open(record, O_WRONLY | O_APPEND);
	record_append(fd, &(struct access){ACCESS_RAN, unit_id("a"), .path = program,
					   .file.changed = -2});
	record_append(fd, &(struct access){ACCESS_CONNECTED, unit_id("a"), .path = server});
	close(fd);
	audit_unit(audit, "a", &inputs);
	standing = inputs_judge(&inputs, NULL);
	shape_release(&inputs_shape, &inputs);
	audit_free(audit);
	places_release(&places);
	strvec_release(&shared);
	strvec_release(&env);
	tree_remove(folder);
	free(settings);
	free(record);
	free(folder);
	return standing;
}

static void a_neighbour_must_be_shared_or_a_mirror(void **state)
{
	static const char *const common[] = {"10.0.0.1:3128", "[fd12::1]:80", "10.0.0.2:8443",
					     "10.0.0.3:5432", "10.7.1.1:9",   "[fd12::3]:9",
					     "10.0.0.9:53"};
	static const char *const unknown[] = {"10.0.0.9:8000", "10.0.0.9:443", "10.0.0.1:8000",
					      "10.0.0.3:5433", "[fd12::2]:80"};

	for (size_t i = 0; i < COUNT_OF(common); i++)
		assert_int_equal(standing_after("/a/bin/cat", common[i], false), STANDING_CLEAN);
	for (size_t i = 0; i < COUNT_OF(unknown); i++)
		assert_int_equal(standing_after("/a/bin/cat", unknown[i], false),
				 STANDING_UNOBSERVED);
}

static void only_a_build_that_installs_may_use_a_mirror_that_nothing_names(void **state)
{
	assert_int_equal(standing_after("/a/bin/uv", "10.0.0.9:443", true), STANDING_CLEAN);
	assert_int_equal(standing_after("/a/bin/uv", "10.0.0.9:8000", true), STANDING_UNOBSERVED);
	assert_int_equal(standing_after("/a/bin/uv", "10.0.0.9:443", false), STANDING_UNOBSERVED);
	assert_int_equal(standing_after("/a/bin/cat", "10.0.0.9:443", true), STANDING_UNOBSERVED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_address_is_ours_a_neighbours_or_public),
		cmocka_unit_test(a_neighbour_must_be_shared_or_a_mirror),
		cmocka_unit_test(only_a_build_that_installs_may_use_a_mirror_that_nothing_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
