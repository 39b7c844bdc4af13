#include "exec/deframer.h"

enum {
	FRAME_MARK = 0x1e,
	PID_AT = 1 + STAMP_LENGTH,
	TIME_AT = PID_AT + 8,
	LENGTH_AT = TIME_AT + 14,
	MORE_AT = LENGTH_AT + 4,
	HEADER_LENGTH = MORE_AT + 1,
	LONGEST_PAYLOAD = 4000,
	LONGEST_MESSAGE = 16 << 20,
};

/* Gives -1 for anything but hexadecimal digits. */
static int64_t parse_hex(const char *digits, size_t count)
{
	int64_t value = 0;

	for (size_t i = 0; i < count; i++) {
		int lower = digits[i] | 0x20;

		if (digits[i] >= '0' && digits[i] <= '9')
			value = value * 16 + digits[i] - '0';
		else if (lower >= 'a' && lower <= 'f')
			value = value * 16 + lower - 'a' + 10;
		else
			return -1;
	}
	return value;
}

static size_t partial_bytes(const struct deframer *deframer)
{
	size_t total = 0;

	VEC_EACH (partial, &deframer->partial)
		total += partial->bytes.len + LONGEST_PAYLOAD;
	return total;
}

static void deliver(struct deframer *deframer, struct message message, bool more)
{
	struct partial_message *partial = NULL;
	struct buf whole = {0};

	VEC_EACH (candidate, &deframer->partial)
		if (candidate->pid == message.pid)
			partial = candidate;
	if (partial_bytes(deframer) > 2 * LONGEST_MESSAGE && more)
		return;
	if (!partial && more) {
		VEC_PUSH(&deframer->partial, (struct partial_message){.pid = message.pid});
		partial = VEC_LAST(&deframer->partial);
	}
	if (partial) {
		buf_add(&partial->bytes, message.bytes);
		if (more)
			return;
		whole = partial->bytes;
		*partial = *VEC_LAST(&deframer->partial);
		deframer->partial.len--;
		message.bytes = buf_span(&whole);
	}
	if (deframer->listener.message)
		deframer->listener.message(deframer->listener.context, &message);
	buf_release(&whole);
}

static void emit_output(struct deframer *deframer, struct span *bytes, size_t len)
{
	if (len)
		deframer->listener.output(deframer->listener.context,
					  (struct span){bytes->data, len});
	*bytes = span_from(*bytes, len);
}

/* The length of the frame that starts `bytes`; 0 if there is none; more than there is if cut off.
 */
static size_t frame_length(const struct deframer *deframer, struct span bytes)
{
	int64_t payload;

	if (memcmp(bytes.data + 1, deframer->stamp, MIN(bytes.len - 1, STAMP_LENGTH)) != 0)
		return 0;
	if (bytes.len < HEADER_LENGTH)
		return HEADER_LENGTH;
	payload = parse_hex(bytes.data + LENGTH_AT, MORE_AT - LENGTH_AT);
	if (payload < 0 || payload > LONGEST_PAYLOAD ||
	    parse_hex(bytes.data + PID_AT, TIME_AT - PID_AT) < 0 ||
	    parse_hex(bytes.data + TIME_AT, LENGTH_AT - TIME_AT) < 0)
		return 0;
	return HEADER_LENGTH + (size_t)payload;
}

/* Gives what must wait for more bytes. */
static struct span consume(struct deframer *deframer, struct span bytes)
{
	size_t searched = 0;
	const char *mark;

	while ((mark = memchr(bytes.data + searched, FRAME_MARK, bytes.len - searched))) {
		size_t at = (size_t)(mark - bytes.data);
		size_t len = frame_length(deframer, span_from(bytes, at));

		searched = len ? 0 : at + 1;
		if (len == 0)
			continue;
		emit_output(deframer, &bytes, at);
		if (len > bytes.len)
			return bytes;
		deframer->sent = (double)parse_hex(mark + TIME_AT, LENGTH_AT - TIME_AT) / 1e6;
		deliver(deframer,
			(struct message){
				(int)(parse_hex(mark + PID_AT, TIME_AT - PID_AT) & INT32_MAX),
				{mark + HEADER_LENGTH, len - HEADER_LENGTH}},
			mark[MORE_AT] == '+');
		deframer->sent = 0;
		bytes = span_from(bytes, len);
	}
	emit_output(deframer, &bytes, bytes.len);
	return bytes;
}

void deframer_feed(struct deframer *deframer, struct span bytes)
{
	struct buf *held = &deframer->held;

	if (held->len) {
		buf_add(held, bytes);
		buf_consume(held, held->len - consume(deframer, buf_span(held)).len);
	} else if (bytes.len) {
		buf_add(held, consume(deframer, bytes));
	}
}

void deframer_end(struct deframer *deframer)
{
	struct span rest = buf_span(&deframer->held);

	emit_output(deframer, &rest, rest.len);
	buf_truncate(&deframer->held, 0);
}

void deframer_release(struct deframer *deframer)
{
	VEC_EACH (partial, &deframer->partial)
		buf_release(&partial->bytes);
	VEC_RELEASE(&deframer->partial);
	buf_release(&deframer->held);
}
