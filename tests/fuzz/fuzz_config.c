/* Any bytes are a configuration, or an error that names the file. */
#include "config/config.h"
#include "config/stacks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void load_profiles(const json_t *profiles)
{
	struct strvec env = {0}, seeds = {0};
	struct stacks *stacks;

	if (!json_array_size(profiles) || stacks_load(&stacks, profiles, NULL))
		return;
	stacks_choose_seeds(stacks, &env, 1, &seeds);
	free(stacks_drop_rejected(stacks, span_of("Parsing X failed. Invalid option: 'x'")));
	strvec_release(&seeds);
	stacks_free(stacks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct config config;
	struct error err;

	if (config_parse(&config, (struct span){(const char *)data, size}, CONFIG_NAME, &err) ==
	    0) {
		free(config_describe(&config));
		load_profiles(config.stacks);
		config_release(&config);
	} else if (!string_starts(err.message, CONFIG_NAME ":")) {
		abort();
	}
	return 0;
}
