/* RESOURCE_GROUPS, and the devices of --resource-spec-file. */
#include "frameworks/ctest/ctest.h"

#include "base/encoding.h"

#include <ctype.h>

enum {
	FILE_LIMIT = 16 << 20,
	SEARCH_LIMIT = 100000
};

static bool add_devices(struct ctest_suite *suite, const char *type, const json_t *devices)
{
	json_t *device;
	size_t i;

	json_array_foreach (devices, i, device) {
		const json_t *slots = json_object_get(device, "slots");

		if (!json_text_at(device, "id") || (slots && !json_is_integer(slots)))
			return false;
		VEC_PUSH(&suite->resources,
			 (struct ctest_resource){xstrdup(type), xstrdup(json_text_at(device, "id")),
						 .slots = slots ? (int)json_integer_value(slots)
								: 1});
	}
	return json_is_array(devices);
}

static bool read_devices(struct ctest_suite *suite, const json_t *root)
{
	json_t *local = json_object_get(root, "local"), *devices;
	const char *type;

	if (json_int_at(json_object_get(root, "version"), "major") != 1 || !json_is_array(local) ||
	    json_array_size(local) > 1)
		return false;
	json_object_foreach (json_array_get(local, 0), type, devices)
		if (islower((unsigned char)*type) || *type == '_')
			if (!add_devices(suite, type, devices))
				return false;
	return true;
}

int ctest_resources_read(struct ctest_suite *suite, const char *path, struct error *err)
{
	struct buf text = {0};
	json_error_t problem;
	json_t *root = NULL;
	int rc = text_file_read(path, FILE_LIMIT, &text, err);

	suite->has_resources = true;
	if (rc != 0)
		err->kind = ERR_USAGE;
	else if (!(root = json_loadb(buf_string(&text), text.len, 0, &problem)))
		rc = error_set(err, ERR_USAGE, "%s:%d: %s", path, problem.line, problem.text);
	else if (!read_devices(suite, root))
		rc = error_set(err, ERR_USAGE, "%s is not a CTest resource file of version 1",
			       path);
	json_decref(root);
	buf_release(&text);
	return rc;
}

struct search {
	const struct ctest_suite *suite;
	struct ctest_claims *claims;
	int *free_slots;
	int steps;
};

/* The emptiest device that has not been tried, so that tests spread out; -1 at the end. */
static int next_device(const struct search *search, const struct ctest_claim *claim, int below)
{
	const int *free_slots = search->free_slots;
	int best = -1;

	for (int i = 0; i < (int)search->suite->resources.len; i++)
		if (free_slots[i] >= claim->slots && free_slots[i] < below &&
		    string_equals(search->suite->resources.items[i].type, claim->type) &&
		    (best < 0 || free_slots[i] > free_slots[best]))
			best = i;
	return best;
}

static bool place_from(struct search *search, size_t at)
{
	struct ctest_claim *claim;
	int device, below = INT32_MAX;

	if (at == search->claims->len)
		return true;
	claim = &search->claims->items[at];
	while (search->steps++ < SEARCH_LIMIT &&
	       (device = next_device(search, claim, below)) >= 0) {
		below = search->free_slots[device];
		claim->resource = device;
		search->free_slots[device] -= claim->slots;
		if (place_from(search, at + 1))
			return true;
		search->free_slots[device] = below;
	}
	return false;
}

static int largest_first(const void *a, const void *b)
{
	const struct ctest_claim *first = a, *second = b;

	return first->slots != second->slots ? second->slots - first->slots
					     : first->group - second->group;
}

bool ctest_resources_fit(const struct ctest_suite *suite, const struct ctest_entry *entry,
			 bool of_all, struct ctest_claims *claims)
{
	struct search search = {.suite = suite, .claims = claims};
	json_t *group, *need;
	size_t i, j;
	bool fits;

	claims->len = 0;
	if (!suite->has_resources)
		return true;
	json_array_foreach (ctest_property(entry, "RESOURCE_GROUPS"), i, group)
		json_array_foreach (json_object_get(group, "requirements"), j, need)
			VEC_PUSH(claims,
				 (struct ctest_claim){(int)i, -1, (int)json_int_at(need, "slots"),
						      json_text_at(need, ".type")});
	if (claims->len == 0)
		return true;
	qsort(claims->items, claims->len, sizeof(*claims->items), largest_first);
	search.free_slots = xcalloc(suite->resources.len + 1, sizeof(int));
	for (i = 0; i < suite->resources.len; i++)
		search.free_slots[i] = suite->resources.items[i].slots -
				       (of_all ? 0 : suite->resources.items[i].used);
	fits = place_from(&search, 0);
	claims->len = fits ? claims->len : 0;
	free(search.free_slots);
	return fits;
}

void ctest_resources_use(struct ctest_suite *suite, const struct ctest_claims *claims, int sign)
{
	VEC_EACH (claim, claims)
		suite->resources.items[claim->resource].used += sign * claim->slots;
}

static void export_type(const struct ctest_suite *suite, const struct ctest_claims *claims,
			int group, const char *type, struct strvec *env)
{
	char *name = xasprintf("CTEST_RESOURCE_GROUP_%d_%s", group, type);
	struct buf value = {0};

	for (char *at = name; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	VEC_EACH (claim, claims)
		if (claim->group == group && string_equals(claim->type, type))
			buf_printf(&value, "%sid:%s,slots:%d", value.len ? ";" : "",
				   suite->resources.items[claim->resource].id, claim->slots);
	env_set(env, name, buf_string(&value));
	buf_release(&value);
	free(name);
}

static void export_group(const struct ctest_suite *suite, const struct ctest_claims *claims,
			 int group, struct strvec *env)
{
	char *name = xasprintf("CTEST_RESOURCE_GROUP_%d", group);
	struct strvec types = {0};
	struct buf value = {0};

	VEC_EACH (claim, claims)
		if (claim->group == group)
			strvec_push_unique(&types, claim->type);
	strvec_sort(&types);
	VEC_EACH (type, &types)
		export_type(suite, claims, group, *type, env);
	strvec_join(&types, ",", &value);
	env_set(env, name, buf_string(&value));
	strvec_release(&types);
	buf_release(&value);
	free(name);
}

void ctest_resources_export(const struct ctest_suite *suite, const struct ctest_entry *entry,
			    const struct ctest_claims *claims, struct strvec *env)
{
	int groups = (int)json_array_size(ctest_property(entry, "RESOURCE_GROUPS"));
	char count[16];

	env_unset(env, "CTEST_RESOURCE_GROUP_COUNT");
	if (!suite->has_resources)
		return;
	snprintf(count, sizeof(count), "%d", groups);
	env_set(env, "CTEST_RESOURCE_GROUP_COUNT", count);
	for (int group = 0; group < groups; group++)
		export_group(suite, claims, group, env);
}

void ctest_resources_release(struct ctest_suite *suite)
{
	VEC_EACH (resource, &suite->resources) {
		free(resource->type);
		free(resource->id);
	}
	VEC_RELEASE(&suite->resources);
}
