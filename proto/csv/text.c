#include "proto/csv/text.h"

#include "proto/csv/cell.h"
#include "proto/formats/sniff.h"

#include <errno.h>
#include <string.h>

static void free_text(void *text)
{
    td_csv_text *self = text;
    td_byte_queue_free(&self->queue);
    td_byte_queue_free(&self->units);
    if (self->is_utf16)
        iconv_close(self->converter);
}

td_status td_csv_text_init(td_csv_text *self, td_job *job)
{
    *self = (td_csv_text){.queue.job = job, .units.job = job};
    return td_job_defer(job, free_text, self);
}

static td_status fail_utf16(const td_csv_text *self)
{
    return td_fail(&self->queue.job->error, TD_INVALID_FILE,
                   "the CSV file starts as UTF-16, but is truncated or damaged");
}

static td_status convert(td_csv_text *self, const char *bytes, size_t size)
{
    TD_TRY(td_byte_queue_add(&self->units, bytes, size));
    char *from = self->units.front;
    size_t left = self->units.size;
    size_t room = left / 2 * 3;
    TD_TRY(td_byte_queue_reserve(&self->queue, room));
    char *to = self->queue.front + self->queue.size;
    if (iconv(self->converter, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ)
        return fail_utf16(self);
    *to = '\0';
    self->queue.size = (size_t)(to - self->queue.front);
    td_byte_queue_drop(&self->units, self->units.size - left);
    return TD_OK;
}

td_status td_csv_text_feed(td_csv_text *self, const char *bytes, size_t size)
{
    size_t mark = 0; /* a tool that adds one may have kept the file's own as text */
    while (!self->has_begun && td_utf8_mark_length(bytes + mark, size - mark) > 0)
        mark += td_utf8_mark_length(bytes + mark, size - mark);
    if (!self->has_begun && td_has_utf16_mark((const unsigned char *)bytes, size)) {
        self->converter = iconv_open("UTF-8", "UTF-16");
        self->is_utf16 = self->converter != (iconv_t)-1; /* NOLINT(performance-no-int-to-ptr) */
        if (!self->is_utf16)
            return td_fail(&self->queue.job->error, TD_UNSUPPORTED_MEDIA_TYPE,
                           "this system cannot convert UTF-16; save the file as UTF-8");
    }
    self->has_begun = true;
    return self->is_utf16 ? convert(self, bytes, size)
                          : td_byte_queue_add(&self->queue, bytes + mark, size - mark);
}

td_status td_csv_text_end(td_csv_text *self)
{
    td_byte_queue *queue = &self->queue;
    if (self->units.size > 0)
        return fail_utf16(self);
    if (queue->size > 0 && queue->front[queue->size - 1] == '\x1A') /* as Windows' copy appends */
        queue->front[--queue->size] = '\0';
    if (queue->size == 0 || td_csv_is_line_end(queue->front[queue->size - 1]))
        return TD_OK;
    return td_byte_queue_add(queue, "\n", 1);
}
