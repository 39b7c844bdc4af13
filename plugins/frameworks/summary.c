#include "frameworks/summary.h"

/* False for a count of zero. */
static bool put_value(struct buf *out, struct span name, const struct suite_totals *totals)
{
	size_t ran = totals->passed + totals->failed + totals->skipped;
	const struct {
		const char *name;
		size_t value;
	} counts[] = {{"passed", totals->passed},
		      {"failed", totals->failed},
		      {"skipped", totals->skipped},
		      {"total", ran},
		      {"percent", ran ? (200 * (ran - totals->failed) + ran) / (2 * ran) : 0}};

	for (size_t i = 0; i < COUNT_OF(counts); i++) {
		if (span_equals(name, counts[i].name)) {
			buf_printf(out, "%zu", counts[i].value);
			return counts[i].value > 0;
		}
	}
	buf_printf(out, "%.2f", totals->seconds);
	return true;
}

void summary_write(struct buf *out, const struct summary_form *form,
		   const struct suite_totals *totals)
{
	size_t optional_from = 0;
	bool wanted = true;

	for (const char *at = totals->failed && form->failed ? form->failed : form->passed;
	     at && *at; at++) {
		if (*at == '<') {
			optional_from = out->len;
			wanted = true;
		} else if (*at == '>') {
			buf_truncate(out, wanted ? out->len : optional_from);
		} else if (*at == '{' && strchr(at, '}')) {
			wanted &=
				put_value(out, (struct span){at + 1, strcspn(at + 1, "}")}, totals);
			at = strchr(at, '}');
		} else if (*at != ',' || out->len < 2 || out->data[out->len - 1] != ' ') {
			buf_putc(out, *at);
		} else {
			at += at[1] == ' ';
		}
	}
}

int summary_failure_status(const struct summary_form *form, const struct suite_totals *totals)
{
	if (totals->uncollected && form->collection_status)
		return form->collection_status;
	return form->failure_status ? form->failure_status : 1;
}
