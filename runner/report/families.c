#include "report/families.h"

#include <ctype.h>

enum {
	FEWEST_CASES = 3
};

/* pytest's test[a-b], GoogleTest's Sizes/Sum.Adds/3 and Sum/0.Adds, and CTest's Sum.Adds<int>. */
static char *without_parameters(const char *name)
{
	const char *dot = strchr(name, '.'), *slash = dot ? strchr(dot, '/') : NULL;
	const char *function = strstr(name, "::"), *number = dot;
	const char *open = strpbrk(function ? function : name, "[<");

	if (open && open > name && strchr("]>", name[strlen(name) - 1]))
		return xstrndup(name, (size_t)(open - name));
	if (function || !dot || *name == '/')
		return NULL;
	if (slash && memchr(name, '/', (size_t)(dot - name)))
		return xasprintf("%.*s/*", (int)(slash - name), name);
	while (number > name && isdigit((unsigned char)number[-1]))
		number--;
	if (number < dot && number > name && number[-1] == '/')
		return xasprintf("%.*s*%s", (int)(number - name), name, dot);
	return NULL;
}

/* Other generators, such as PyTorch's, only add to the name of one function. */
static char *family_key(const struct digest *digest, struct member member, bool by_evidence)
{
	const struct test *test = member.test;
	char *stem = without_parameters(test->name);
	struct buf key = {0};

	if (by_evidence)
		buf_printf(&key, "%d %d %s\n", member.run, test->judgement->verdict,
			   test->judgement->evidence ? test->judgement->evidence : "");
	buf_printf(&key, "%s\n", digest_run(digest, member)->suites.items[test->suite].name);
	if (!stem && test->file && test->line > 0)
		buf_printf(&key, "%s:%d", test->file, test->line);
	else
		buf_puts(&key, stem ? stem : test->name);
	free(stem);
	return buf_detach(&key);
}

struct gathering {
	VEC(struct member) cases;
};

static char *shared_name(const struct gathering *gathering)
{
	const char *first = gathering->cases.items->test->name;
	char *stem = without_parameters(first);
	size_t len = strlen(first);

	VEC_EACH (member, &gathering->cases)
		while (strncmp(first, member->test->name, len) != 0)
			len--;
	return stem ? stem : xasprintf("%.*s*", (int)len, first);
}

static void add_families(struct families *families, const struct gathering *gathering)
{
	if (gathering->cases.len >= FEWEST_CASES) {
		VEC_PUSH(families, (struct family){gathering->cases.items[0],
						   shared_name(gathering), gathering->cases.len});
		return;
	}
	VEC_EACH (member, &gathering->cases)
		VEC_PUSH(families, (struct family){*member, xstrdup(member->test->name), 1});
}

struct families families_of(const struct digest *digest, const struct problem *problem,
			    bool by_evidence)
{
	VEC(struct gathering) all = {0};
	struct families families = {0};
	struct strmap positions = {0}, seen = {0};
	struct strvec keys = {0};

	for (size_t i = 0; i <= problem->members.len; i++) {
		struct member member = i ? problem->members.items[i - 1] : problem->shown;
		char *key = family_key(digest, member, by_evidence);
		char *own = xasprintf("%s\n%d %s", key, member.test->occurrence, member.test->name);
		int at = strmap_get(&positions, key);

		strvec_push_owned(&keys, key);
		strvec_push_owned(&keys, own);
		if (at < 0 || !all.items)
			strmap_set(&positions, key,
				   at = (int)VEC_PUSH(&all, (struct gathering){0}));
		if (strmap_get(&seen, own) < 0)
			VEC_PUSH(&all.items[at].cases, member);
		strmap_set(&seen, own, 0);
	}
	VEC_EACH (gathering, &all) {
		add_families(&families, gathering);
		VEC_RELEASE(&gathering->cases);
	}
	VEC_RELEASE(&all);
	strmap_release(&positions);
	strmap_release(&seen);
	strvec_release(&keys);
	return families;
}

void families_release(struct families *families)
{
	VEC_EACH (family, families)
		free(family->name);
	VEC_RELEASE(families);
}
