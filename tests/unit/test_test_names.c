#include "support/unit.h"

#include "base/span.h"
#include "model/test_names.h"

#define OBJECT(pointer, number)                                                                    \
	"All/Gemm.Runs/16-byte object <" pointer " 00-00 " number " 00-00 00-00 00-00>"

static struct lone_names names_of(const char *list)
{
	struct span rest = span_of(list), word;
	struct lone_names names = {0};

	while (span_split(&rest, '|', &word)) {
		char *name = span_dup(word);

		lone_names_add(&names, name, (int)names.len);
		free(name);
	}
	return names;
}

/* Each side lists what the other lacks, and our first name is the one to find. */
static void a_name_is_absent_only_if_nothing_could_be_it(void **state)
{
	static const struct {
		const char *ours, *theirs;
		int found;
	} cases[] = {
		{"t.py::f[<A at 0x7f12345678a0>]", "t.py::g|t.py::f[<A at 0x7fabcdef0120>]", 1},
		{OBJECT("04-70 5C-1F 3A-56", "02-00") "|" OBJECT("06-70 5C-1F 3A-56", "01-00"),
		 OBJECT("16-30 11-9E 41-55", "01-00") "|" OBJECT("14-30 11-9E 41-55", "02-00"), 1},
		{"f[0x7f12345678a0]|f[0x7f12345678b0]", "f[0x7f99945678a0]|f[0x7f99945678b0]",
		 NAME_UNCERTAIN},
		{"f/<02-00 00-00 CC-55 00-00>|f/<01-00 00-00 CC-55 00-00>",
		 "f/<02-00 00-00 1A-56 00-00>|f/<01-00 00-00 1A-56 00-00>", 0},
		{"f/<02-00 00-00 00-04 00-00>", "f/<02-00 00-00 00-08 00-00>", NAME_UNCERTAIN},
		{"f[0xff00]", "f[0x00ff]", NAME_UNCERTAIN},
		{"a/t.py::T::scan[cpu-skylake]", "a/t.py::T::scan[cpu-haswell]", NAME_UNCERTAIN},
		{"t.py::f[a]b]", "t.py::f[x[]", NAME_UNCERTAIN},
		{"Gpus/Scan.Runs/Tesla_T4", "Gpus/Scan.Runs/NVIDIA_L4", NAME_UNCERTAIN},
		{"m.T.test_sum (device='a')", "m.T.test_sum (device='b')", NAME_UNCERTAIN},
		{"gemm_H100_small", "gemm_A100_small", NAME_UNCERTAIN},
		{"t.py::f[128]", "", NAME_ABSENT},
		{"t.py::f[128]", "t.py::g[128]|u.py::f[64]", NAME_ABSENT},
		{"f[new]|f[0x7f12345678a0]", "f[0x7f99945678a0]", NAME_ABSENT},
		{"v1.2/t.py::f", "v1.2/t.py::g", NAME_ABSENT},
		{"Gpus/Scan.Runs/0", "Gpus/Scan.Stops/0", NAME_ABSENT},
		{"vector<int> pushes", "vector<int> pops", NAME_ABSENT},
		{"conv3d", "conv2d", NAME_ABSENT},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct lone_names ours = names_of(cases[i].ours),
				  theirs = names_of(cases[i].theirs);
		char *name = xstrndup(cases[i].ours, strcspn(cases[i].ours, "|"));

		if (test_names_find(name, &ours, &theirs) != cases[i].found)
			fail_msg("%s among %s", name, cases[i].theirs);
		lone_names_release(&ours);
		lone_names_release(&theirs);
		free(name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_is_absent_only_if_nothing_could_be_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
