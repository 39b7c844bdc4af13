#include "diagnose/gpu_dump.h"

#include "base/elf.h"

/* From the toolkit's cudacoredump.h. Entries have only ever grown at their ends. */
enum {
	SECTION_RELOCATED_IMAGE = 7, /* each counted from SHT_LOUSER */
	SECTION_GRIDS = 12,
	SECTION_WARPS = 14,
	GRID_ENTRY_POINT_AT = 24,
	WARP_ERROR_ADDRESS_AT = 0,
};

static const char *device_function_at(struct span dump, uint64_t address)
{
	const char *name = NULL;
	struct span image;
	Elf64_Shdr header;

	for (size_t i = 0; !name && elf_section(dump, i, &header, &image); i++)
		if (header.sh_type == SHT_LOUSER + SECTION_RELOCATED_IMAGE)
			name = elf_function_at(image, address);
	return name;
}

/* The function that holds the addresses in one column of some tables; NULL if they disagree. */
static const char *sole_function(struct span dump, unsigned type, size_t column)
{
	uint64_t address, previous = 0;
	const char *sole = NULL;
	struct span table;
	Elf64_Shdr header;

	for (size_t i = 0; elf_section(dump, i, &header, &table); i++) {
		if (header.sh_type != SHT_LOUSER + type || header.sh_entsize < sizeof(address) ||
		    header.sh_entsize > table.len)
			continue;
		for (size_t at = column; at + sizeof(address) <= table.len;
		     at += header.sh_entsize) {
			const char *name;

			memcpy(&address, table.data + at, sizeof(address));
			name = address && address != previous ? device_function_at(dump, address)
							      : NULL;
			if (name && sole && !string_equals(name, sole))
				return NULL;
			sole = name ? name : sole;
			previous = address;
		}
	}
	return sole;
}

const char *gpu_dump_kernel(struct span dump)
{
	const char *kernel = sole_function(dump, SECTION_GRIDS, GRID_ENTRY_POINT_AT);

	/* Several kernels were running: the fault's own address tells them apart. */
	return kernel ? kernel : sole_function(dump, SECTION_WARPS, WARP_ERROR_ADDRESS_AT);
}
