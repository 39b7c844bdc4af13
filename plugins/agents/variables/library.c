/* variables.so is preloaded into a rerun under switches, and stays for all that the test starts. */
#include "agents/common/variables.h"

/* glibc passes a constructor the arguments of main. */
__attribute__((constructor)) static void library_init(int argc, char **argv)
{
	variables_init(argc, argv);
}

/* AddressSanitizer insists on being the first library, for its allocator. This one has none. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
