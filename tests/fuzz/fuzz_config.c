#include "config/config.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct config config;
	struct error err;

	if (config_parse(&config, (struct span){(const char *)data, size}, CONFIG_NAME, &err) ==
	    0) {
		free(config_describe(&config));
		config_release(&config);
	} else if (!string_starts(err.message, CONFIG_NAME ":")) {
		abort();
	}
	return 0;
}
