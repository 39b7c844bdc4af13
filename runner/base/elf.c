#include "base/elf.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct span elf_map(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	void *data = MAP_FAILED;
	struct stat status;

	if (fd < 0)
		return (struct span){0};
	if (fstat(fd, &status) == 0)
		data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	return data == MAP_FAILED ? (struct span){0} : (struct span){data, (size_t)status.st_size};
}

void elf_unmap(struct span file)
{
	if (file.data)
		munmap((void *)file.data, file.len);
}

/* Copies, since an image inside a dump need not be aligned. */
static bool read_at(struct span bytes, uint64_t offset, void *out, size_t size)
{
	if (!bytes.data || offset > bytes.len || size > bytes.len - offset)
		return false;
	memcpy(out, bytes.data + offset, size);
	return true;
}

static const char *string_at(struct span table, size_t offset)
{
	return offset < table.len && memchr(table.data + offset, 0, table.len - offset)
		       ? table.data + offset
		       : NULL;
}

bool elf_section(struct span file, size_t index, Elf64_Shdr *header, struct span *bytes)
{
	Elf64_Ehdr elf;

	if (!read_at(file, 0, &elf, sizeof(elf)) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
	    elf.e_ident[EI_CLASS] != ELFCLASS64 || !elf.e_shoff ||
	    !read_at(file, elf.e_shoff, header, sizeof(*header)))
		return false;
	/* A count too large for the file's header is in the first section's. */
	if (index >= (elf.e_shnum ? elf.e_shnum : header->sh_size) ||
	    !read_at(file, elf.e_shoff + index * sizeof(*header), header, sizeof(*header)))
		return false;
	*bytes = (struct span){0};
	if (header->sh_offset <= file.len && header->sh_size <= file.len - header->sh_offset)
		*bytes = (struct span){file.data + header->sh_offset, header->sh_size};
	return true;
}

static struct span section_names(struct span file)
{
	struct span names = {0};
	Elf64_Shdr header;
	Elf64_Ehdr elf;

	if (read_at(file, 0, &elf, sizeof(elf)))
		elf_section(file, elf.e_shstrndx, &header, &names);
	return names;
}

struct span elf_section_named(struct span file, const char *name)
{
	struct span names = section_names(file), bytes;
	Elf64_Shdr header;

	for (size_t i = 0; elf_section(file, i, &header, &bytes); i++)
		if (string_equals(string_at(names, header.sh_name), name))
			return bytes;
	return (struct span){0};
}

bool elf_needs(struct span file, const char *part)
{
	struct span entries = elf_section_named(file, ".dynamic");
	struct span names = elf_section_named(file, ".dynstr");
	Elf64_Dyn entry;

	for (size_t at = 0; read_at(entries, at, &entry, sizeof(entry)); at += sizeof(entry)) {
		const char *name =
			entry.d_tag == DT_NEEDED ? string_at(names, entry.d_un.d_val) : NULL;

		if (name && strstr(name, part))
			return true;
	}
	return false;
}

bool elf_find_relocation(struct span file, const char *section, const char *symbol,
			 uint64_t *offset)
{
	const char *wanted = elf_section_named(file, section).data;
	struct span entries, target, symbols, names;
	Elf64_Shdr header, other;
	Elf64_Sym found;
	Elf64_Rel entry;

	for (size_t i = 0; wanted && elf_section(file, i, &header, &entries); i++) {
		size_t size = header.sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(entry);

		if ((header.sh_type != SHT_REL && header.sh_type != SHT_RELA) ||
		    !elf_section(file, header.sh_info, &other, &target) || target.data != wanted ||
		    !elf_section(file, header.sh_link, &other, &symbols) ||
		    !elf_section(file, other.sh_link, &other, &names))
			continue;
		for (size_t at = 0; read_at(entries, at, &entry, sizeof(entry)); at += size)
			if (read_at(symbols, ELF64_R_SYM(entry.r_info) * sizeof(found), &found,
				    sizeof(found)) &&
			    string_equals(string_at(names, found.st_name), symbol)) {
				*offset = entry.r_offset;
				return true;
			}
	}
	return false;
}

bool elf_has_object(struct span file, const char *prefix, bool (*wanted)(const char *name))
{
	struct span symbols = elf_section_named(file, ".symtab"), bytes;
	struct span names = elf_section_named(file, ".strtab"), sections = section_names(file);
	Elf64_Shdr header;
	Elf64_Sym symbol;

	for (size_t at = 0; read_at(symbols, at, &symbol, sizeof(symbol)); at += sizeof(symbol)) {
		const char *name = string_at(names, symbol.st_name);

		/* Not by its type, for which NVIDIA has numbers of its own. */
		if (name && symbol.st_size && elf_section(file, symbol.st_shndx, &header, &bytes) &&
		    span_starts(span_from(sections, header.sh_name), prefix) && wanted(name))
			return true;
	}
	return false;
}

const char *elf_function_at(struct span file, uint64_t address)
{
	struct span symbols, names;
	Elf64_Shdr header;
	Elf64_Sym symbol;

	for (size_t i = 0; elf_section(file, i, &header, &symbols); i++) {
		if ((header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) ||
		    !elf_section(file, header.sh_link, &header, &names))
			continue;
		for (size_t at = 0; read_at(symbols, at, &symbol, sizeof(symbol));
		     at += sizeof(symbol))
			if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx &&
			    address - symbol.st_value < symbol.st_size)
				return string_at(names, symbol.st_name);
	}
	return NULL;
}
