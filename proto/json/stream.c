#include "proto/json/stream.h"

#include "core/base/pool.h"

#include <string.h>

/* The most leaves that a reply prints up front, which bounds the time and memory to make it. */
enum { MOST_PRINTED = 4096 };

/* The pool prints a large gap in rounds of PIECES pieces. */
enum { PIECES = 8, PIECE_BYTES = 96 << 10, LONGEST_NUMBER = 24, FEWEST_IN_PIECES = 1 << 15 };

typedef struct text_piece {
    td_printer printer;
    size_t size;
    char text[PIECE_BYTES];
} text_piece;

typedef struct td_gap {
    size_t offset; /* in the text */
    td_printer printer;
    const td_tensor *backed; /* if it is printed a window at a time; or NULL */
    struct td_gap *next;
} gap;

typedef struct td_json_stream {
    td_reply_source stream; /* first, so that it casts to this struct */
    const char *text;
    size_t length;
    size_t taken; /* how much of the text has gone into `ready` */
    gap *gap;
    td_reply_window *window;

    /* Bytes to send next: part of the text, a piece, or leaves that did not fit the buffer. */
    const char *ready;
    size_t ready_size;
    char spill[TD_LEAF_ROOM];

    td_pool *pool;
    td_block pieces; /* empty if they would not help, or there was no memory for them */
    int pieces_left;
} td_json_stream;

static void leave_gap(td_draft *draft, const td_printer *printer, const td_tensor *backed)
{
    td_job *job = draft->writer.job;
    gap *left = td_job_alloc(job, 1, sizeof *left);
    if (!left || (backed && td_window_provide(job, backed, &draft->window) != TD_OK)) {
        draft->writer.failed = true;
        return;
    }
    *left = (gap){.offset = draft->writer.length, .printer = *printer, .backed = backed};
    left->printer.count = backed ? 0 : printer->count;
    *(draft->last ? &draft->last->next : &draft->first) = left;
    draft->last = left;
}

void td_draft_data(td_draft *draft, const td_tensor *tensor)
{
    td_writer *writer = td_write_key(&draft->writer, "data");
    td_printer printer = td_printer_of(tensor, draft->wire);
    bool is_backed = !tensor->buffer && !printer.is_empty;
    if (is_backed || printer.count > MOST_PRINTED - draft->printed) {
        leave_gap(draft, &printer, is_backed ? tensor : NULL);
    } else {
        draft->printed += printer.count;
        for (char text[4096]; !td_printer_is_done(&printer);)
            td_write_bytes(writer, text, td_print(&printer, text, sizeof text));
    }
}

void td_draft_tensor(td_draft *draft, const td_tensor *tensor)
{
    td_writer *writer = &draft->writer;
    td_write_open(writer, '{');
    td_write_string(td_write_key(writer, "dtype"), td_dtype_name(tensor->dtype));
    td_write_ints(td_write_key(writer, "shape"), tensor->shape.dims, tensor->shape.rank);
    td_draft_data(draft, tensor);
    td_write_close(writer, '}');
}

static void free_pieces(void *stream)
{
    td_block_free(&((td_json_stream *)stream)->pieces);
}

static td_status provide_pieces(td_json_stream *stream, td_job *job)
{
    int64_t leaves = 0;
    for (const gap *next = stream->gap; next; next = next->next)
        leaves += next->backed ? td_shape_count(&next->backed->shape) : next->printer.count;
    td_error ignored;
    stream->pool = job->pool;
    if (leaves < FEWEST_IN_PIECES || !job->pool || td_pool_threads_for(job->pool, PIECES) < 2)
        return TD_OK;
    TD_TRY(td_job_defer(job, free_pieces, stream));
    (void)!td_block_new(job->budget, PIECES * sizeof(text_piece), &stream->pieces, &ignored);
    return TD_OK;
}

static void print_piece(void *pieces, int64_t number, int thread_index)
{
    (void)thread_index;
    text_piece *own = (text_piece *)pieces + number;
    own->size = td_print(&own->printer, own->text, sizeof own->text);
}

static void print_round(td_json_stream *self, td_printer *printer)
{
    text_piece *pieces = self->pieces.data;
    int64_t leaves =
        (PIECE_BYTES - 2 * TD_LEAF_ROOM) / (LONGEST_NUMBER + 2 * printer->nesting.rank);
    for (int i = 0; i < PIECES; i++)
        pieces[i].printer = td_printer_take(printer, leaves);
    td_job unstoppable; /* the request's deadline may have passed, but its reply has begun */
    td_job_init(&unstoppable, NULL, NULL);
    (void)!td_pool_run(self->pool, &unstoppable, PIECES, print_piece, pieces);
    self->pieces_left = PIECES;
}

/* For a printer that has stopped. Returns false if the window must be filled first. */
static bool move_on(td_json_stream *self)
{
    const td_tensor *tensor = self->gap->backed;
    td_printer *printer = &self->gap->printer;
    if (!tensor || printer->position == td_shape_count(&tensor->shape)) {
        self->gap = self->gap->next;
        return true;
    }
    int64_t size = td_dtype_size(tensor->dtype);
    printer->first = printer->position;
    printer->data = td_window_at(self->window, tensor, printer->first * size);
    if (printer->data)
        printer->count = td_range_end(self->window->range) / size;
    return printer->data != NULL;
}

static size_t read_stream(td_reply_source *stream, char *buffer, size_t capacity)
{
    td_json_stream *self = (td_json_stream *)stream;
    size_t used = 0;
    while (used < capacity) {
        size_t room = capacity - used;
        size_t text_end = self->gap ? self->gap->offset : self->length;
        if (self->ready_size > 0) {
            size_t size = room < self->ready_size ? room : self->ready_size;
            memcpy(buffer + used, self->ready, size);
            self->ready += size;
            self->ready_size -= size;
            used += size;
        } else if (self->pieces_left > 0) {
            const text_piece *next = (text_piece *)self->pieces.data + PIECES - self->pieces_left--;
            self->ready = next->text;
            self->ready_size = next->size;
        } else if (self->taken < text_end) {
            self->ready = self->text + self->taken;
            self->ready_size = text_end - self->taken;
            self->taken = text_end;
        } else if (!self->gap) {
            break;
        } else if (td_printer_is_done(&self->gap->printer)) {
            if (!move_on(self))
                break;
        } else if (self->pieces.data) {
            print_round(self, &self->gap->printer);
        } else if (room >= TD_LEAF_ROOM) {
            used += td_print(&self->gap->printer, buffer + used, room);
        } else {
            self->ready = self->spill;
            self->ready_size = td_print(&self->gap->printer, self->spill, sizeof self->spill);
        }
    }
    return used;
}

td_status td_draft_finish(td_draft *draft, td_reply *reply)
{
    if (!draft->first)
        return td_reply_json(&draft->writer, reply);
    TD_TRY(td_writer_status(&draft->writer));
    td_json_stream *stream = td_job_alloc(draft->writer.job, 1, sizeof *stream);
    if (!stream)
        return TD_OUT_OF_MEMORY;
    *stream = (td_json_stream){.stream = {read_stream},
                               .text = draft->writer.text,
                               .length = draft->writer.length,
                               .gap = draft->first,
                               .window = draft->window};
    *reply = td_reply_stream(TD_FORMAT_JSON, &stream->stream, draft->window);
    return provide_pieces(stream, draft->writer.job);
}
