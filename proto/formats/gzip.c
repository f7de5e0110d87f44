#include "proto/formats/gzip.h"

#include "proto/formats/byte_queue.h"

#include <zlib.h>

enum {
    BATCH_BYTES = 256 << 10, /* enough to be worth a visit to a worker */
    PIECE_BYTES = 64 << 10,
    GZIP_OR_ZLIB = 32, /* added to the window's bits */
};

struct td_gzip {
    td_job *job;
    td_sink *sink;
    void *context;
    td_byte_queue input;
    z_stream stream;
    bool is_whole; /* a member has just ended */
    unsigned char piece[PIECE_BYTES];
};

/* zlib allocates twice in a stream's life, so the job's arena can pay. */
static void *allocate(void *job, unsigned count, unsigned size)
{
    return td_job_alloc(job, count, size);
}

static void leave_to_job(void *job, void *memory)
{
    (void)job, (void)memory;
}

static void free_input(void *gzip)
{
    td_byte_queue_free(&((td_gzip *)gzip)->input);
}

td_status td_gzip_new(td_job *job, td_sink *sink, void *context, td_gzip **gzip)
{
    td_gzip *self = td_job_alloc(job, 1, sizeof *self);
    if (!self)
        return TD_OUT_OF_MEMORY;
    self->job = self->input.job = job;
    self->sink = sink;
    self->context = context;
    self->stream = (z_stream){.zalloc = allocate, .zfree = leave_to_job, .opaque = job};
    if (inflateInit2(&self->stream, MAX_WBITS + GZIP_OR_ZLIB) != Z_OK)
        return TD_OUT_OF_MEMORY;
    *gzip = self;
    return td_job_defer(job, free_input, self);
}

td_status td_gzip_feed(td_gzip *self, const void *bytes, size_t size)
{
    return td_byte_queue_add(&self->input, bytes, size);
}

bool td_gzip_must_flush(const td_gzip *self)
{
    return self->input.size >= BATCH_BYTES;
}

double td_gzip_ratio(const td_gzip *gzip)
{
    return (double)gzip->stream.total_out / (double)(gzip->stream.total_in + 1);
}

/* A file may be several members, as bgzip and `cat a.gz b.gz` make. */
static td_status inflate_piece(td_gzip *self)
{
    z_stream *stream = &self->stream;
    if (self->is_whole)
        inflateReset(stream);
    stream->next_in = (unsigned char *)self->input.front;
    stream->avail_in = self->input.size < BATCH_BYTES ? (unsigned)self->input.size : BATCH_BYTES;
    stream->next_out = self->piece;
    stream->avail_out = PIECE_BYTES;

    int result = inflate(stream, Z_NO_FLUSH);
    if (result == Z_MEM_ERROR)
        return TD_OUT_OF_MEMORY;
    if (result != Z_OK && result != Z_STREAM_END)
        return td_fail(&self->job->error, TD_INVALID_FILE, "the body is not valid gzip: %s",
                       stream->msg ? stream->msg : zError(result));
    self->is_whole = result == Z_STREAM_END;
    td_byte_queue_drop(&self->input, (size_t)((char *)stream->next_in - self->input.front));
    return self->sink(self->context, self->piece, PIECE_BYTES - stream->avail_out);
}

/* What zlib holds back when the input runs out comes with the next input, at last the checksum. */
td_status td_gzip_flush(td_gzip *self)
{
    if (self->job->nonblocking && self->input.size > 0)
        return td_fail(&self->job->error, TD_WOULD_BLOCK, "the body takes a while to inflate");
    while (self->input.size > 0) {
        TD_TRY(td_job_check(self->job));
        TD_TRY(inflate_piece(self));
    }
    return TD_OK;
}

td_status td_gzip_end(td_gzip *self)
{
    TD_TRY(td_gzip_flush(self));
    if (self->is_whole)
        return TD_OK;
    return td_fail(&self->job->error, TD_INVALID_FILE, "the gzip stream is truncated");
}
