/* Reading 64-bit ELF files, which may be cut short: programs, libraries and GPU core dumps. */
#pragma once

#include "base/span.h"

#include <elf.h>

/* Maps a file; the span is empty if it cannot be read. */
struct span elf_map(const char *path);
void elf_unmap(struct span file);
/* False past the last section, or if `file` is not ELF. */
bool elf_section(struct span file, size_t index, Elf64_Shdr *header, struct span *bytes);
/* Empty if there is none. */
struct span elf_section_named(struct span file, const char *name);
/* Whether the name of a library that it needs holds `part`. */
bool elf_needs(struct span file, const char *part);
/* Where in `section` the address of `symbol` is to be put. */
bool elf_find_relocation(struct span file, const char *section, const char *symbol,
			 uint64_t *offset);
/* Whether a section whose name starts with `prefix` holds an object with a `wanted` name. */
bool elf_has_object(struct span file, const char *prefix, bool (*wanted)(const char *name));
/* The function that holds `address`, or NULL. It points into `file`. */
const char *elf_function_at(struct span file, uint64_t address);
