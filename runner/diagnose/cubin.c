#include "diagnose/cubin.h"

#include "base/elf.h"
#include "base/files.h"
#include "base/strmap.h"

/* ptxas writes version 2 of DWARF's line tables, with one sequence for each function. */
enum {
	NEWEST_VERSION = 3,
	OP_EXTENDED = 0,
	OP_COPY = 1,
	OP_ADVANCE_LINE = 3,
	OP_SET_FILE = 4,
	OP_FIXED_ADVANCE = 9,
	EXTENDED_END = 1,
	EXTENDED_SET_ADDRESS = 2,
};

struct line_table {
	int line_base, line_range, opcode_base;
	struct span operand_counts;
	struct strvec files;
	struct span program;
};

static struct span section_of(struct span cubin, const char *prefix, const char *kernel)
{
	char *name = xasprintf("%s.%s", prefix, kernel);
	struct span bytes = elf_section_named(cubin, name);

	free(name);
	return bytes;
}

uint64_t cubin_code_hash(struct span cubin, const char *kernel)
{
	struct span text = section_of(cubin, ".text", kernel);
	uint64_t hash = hash_bytes(HASH_START, text);

	/* The compiler's constants, and the module's own. */
	hash = hash_bytes(hash, section_of(cubin, ".nv.constant2", kernel));
	return text.len ? hash_bytes(hash, elf_section_named(cubin, ".nv.constant3")) | 1 : 0;
}

/* A symbol does not say that it is constant, so the toolkit's own are known by their names. */
static bool is_variable(const char *name)
{
	static const char *const constants[] = {"$str",      "$_str",     "__unnamed_",
						"__cudart_", "4cuda3std", "6thrust"};

	for (size_t i = 0; i < COUNT_OF(constants); i++)
		if (strstr(name, constants[i]))
			return false;
	return true;
}

bool cubin_has_variables(struct span cubin)
{
	return elf_has_object(cubin, ".nv.global", is_variable) ||
	       elf_find_relocation(cubin, ".nv.constant4", "malloc", &(uint64_t){0});
}

/* All of these stop at the end of `rest`. */
static struct span take_bytes(struct span *rest, uint64_t count)
{
	struct span taken = {rest->data, MIN(count, rest->len)};

	*rest = span_from(*rest, taken.len);
	return taken;
}

static uint32_t take_fixed(struct span *rest, size_t size)
{
	struct span bytes = take_bytes(rest, size);
	uint32_t value = 0;

	for (size_t at = bytes.len; at-- > 0;)
		value = value << 8 | (unsigned char)bytes.data[at];
	return value;
}

static uint32_t take_leb(struct span *rest, bool is_signed)
{
	uint32_t value = 0, byte = 0x80, shift = 0;

	for (; byte & 0x80; shift += 7) {
		byte = take_fixed(rest, 1);
		value |= shift < 32 ? (byte & 0x7f) << shift : 0;
	}
	return is_signed && byte & 0x40 && shift < 32 ? value | ~0U << shift : value;
}

static void read_files(struct span header, struct strvec *files)
{
	struct strvec folders = {0};
	struct span name;

	while (span_split(&header, '\0', &name) && name.len)
		strvec_push_owned(&folders, span_dup(name));
	while (span_split(&header, '\0', &name) && name.len) {
		uint32_t folder = take_leb(&header, false) - 1;
		char *file = span_dup(name);

		take_leb(&header, false);
		take_leb(&header, false);
		strvec_push_owned(
			files,
			path_join(folder < folders.len ? folders.items[folder] : NULL, file));
		free(file);
	}
	strvec_release(&folders);
}

static bool read_table(struct span unit, struct line_table *table)
{
	uint32_t version = take_fixed(&unit, 2), length = take_fixed(&unit, 4);
	struct span header = take_bytes(&unit, length);

	take_bytes(&header, 2);
	table->line_base = (int)(take_fixed(&header, 1) ^ 0x80) - 0x80;
	table->line_range = (int)take_fixed(&header, 1);
	table->opcode_base = (int)take_fixed(&header, 1);
	if (version > NEWEST_VERSION || !table->line_range || !table->opcode_base)
		return false;
	table->operand_counts = take_bytes(&header, (uint64_t)table->opcode_base - 1);
	read_files(header, &table->files);
	table->program = unit;
	return true;
}

/* `start` is where the kernel's address stands in the program. */
static void run_program(const struct line_table *table, const char *start,
			void (*visit)(void *, const char *, int), void *context)
{
	struct span rest = table->program;
	uint32_t file = 1, line = 1;
	bool inside = false;

	while (rest.len) {
		int op = (int)take_fixed(&rest, 1);

		if (op >= table->opcode_base) {
			line += (uint32_t)(table->line_base +
					   (op - table->opcode_base) % table->line_range);
		} else if (op == OP_EXTENDED) {
			struct span operands = take_bytes(&rest, take_leb(&rest, false));
			uint32_t extended = take_fixed(&operands, 1);

			if (extended == EXTENDED_END && inside)
				return;
			if (extended == EXTENDED_END)
				file = line = 1;
			inside |= extended == EXTENDED_SET_ADDRESS && operands.data == start;
		} else if (op == OP_ADVANCE_LINE) {
			line += take_leb(&rest, true);
		} else if (op == OP_SET_FILE) {
			file = take_leb(&rest, false);
		} else if (op == OP_FIXED_ADVANCE) {
			take_bytes(&rest, 2);
		} else {
			struct span counts = span_from(table->operand_counts, (size_t)op - 1);

			for (uint32_t left = take_fixed(&counts, 1); left > 0; left--)
				take_leb(&rest, false);
		}
		if (inside && (op == OP_COPY || op >= table->opcode_base) &&
		    file - 1 < table->files.len && (int)line > 0)
			visit(context, table->files.items[file - 1], (int)line);
	}
}

void cubin_each_line(struct span cubin, const char *kernel,
		     void (*visit)(void *context, const char *file, int line), void *context)
{
	struct span lines = elf_section_named(cubin, ".debug_line");
	uint64_t offset;
	const char *start;

	if (!elf_find_relocation(cubin, ".debug_line", kernel, &offset) || offset >= lines.len)
		return;
	for (start = lines.data + offset; lines.len;) {
		struct span unit = take_bytes(&lines, take_fixed(&lines, 4));
		struct line_table table = {0};

		if (start >= unit.data && start < unit.data + unit.len && read_table(unit, &table))
			run_program(&table, start, visit, context);
		strvec_release(&table.files);
	}
}
