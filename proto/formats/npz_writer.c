/*
 * Writes an npz file as the reply is sent. libzip needs to seek in what it writes, so it would hold
 * a copy of every tensor. Members are stored, each with its checksum after its data, and every size
 * is in zip64's form. PKWARE's APPNOTE.TXT, section 4.3, defines the records.
 */
#include "proto/formats/npz.h"

#include "core/base/checked.h"
#include "proto/formats/npy.h"

#include <string.h>
#include <zlib.h>

#define SUFFIX ".npy"

enum {
    ZIP64_VERSION = 45,
    CHECKSUM_FOLLOWS = 1 << 3,
    NAME_IS_UTF8 = 1 << 11,
    FIRST_DOS_DAY = 1 << 5 | 1,
    ZIP64_FIELD = 1,
    RECORD_ROOM = 1024, /* for those around one member's elements, or for the last three */
};

typedef struct npz_member {
    const td_result *array;
    uint64_t offset;
    uint64_t size;
    uLong checksum;
} npz_member;

typedef struct npz_stream {
    td_reply_source stream; /* first, so that it casts to this struct */
    td_reply_window *window;
    npz_member *members;
    size_t count;

    /* The members are sent, then their directory entries, and then the end. */
    size_t step;
    uint64_t position; /* in the file, after `records` */
    uint64_t directory_offset;
    td_writer records; /* what to send before any more elements */
    size_t records_sent;
    int64_t elements_left; /* bytes, of the last member that was begun */
    char room[RECORD_ROOM];
} npz_stream;

/* Records. */

static void put(td_writer *writer, size_t size, uint64_t value)
{
    td_write_bytes(writer, &value, size);
}

/* What a member's own header and its directory entry have in common. */
static void put_description(td_writer *writer, const npz_member *member, size_t zip64_values)
{
    put(writer, 2, ZIP64_VERSION);
    put(writer, 2, CHECKSUM_FOLLOWS | NAME_IS_UTF8);
    put(writer, 4, 0); /* stored, at midnight */
    put(writer, 2, FIRST_DOS_DAY);
    put(writer, 4, member->checksum);
    put(writer, 8, UINT64_MAX); /* both sizes are in the zip64 field */
    put(writer, 2, strlen(member->array->label) + strlen(SUFFIX));
    put(writer, 2, 4 + 8 * zip64_values);
}

static void put_name_and_sizes(td_writer *writer, const npz_member *member, size_t zip64_values)
{
    td_write_bytes(writer, member->array->label, strlen(member->array->label));
    td_write_bytes(writer, SUFFIX, strlen(SUFFIX));
    put(writer, 2, ZIP64_FIELD);
    put(writer, 2, 8 * zip64_values);
    const uint64_t values[] = {member->size, member->size, member->offset};
    td_write_bytes(writer, values, 8 * zip64_values);
}

static void begin_member(npz_stream *self, npz_member *member)
{
    td_writer *writer = &self->records;
    member->offset = self->position + writer->length;
    td_write_bytes(writer, "PK\3\4", 4);
    put_description(writer, member, 2);
    put_name_and_sizes(writer, member, 2);

    size_t start = writer->length;
    td_npy_write_header(writer, &member->array->tensor);
    self->elements_left = td_tensor_bytes(&member->array->tensor);
    member->size = writer->length - start + (uint64_t)self->elements_left;
    member->checksum = crc32_z(0, (Bytef *)writer->text + start, writer->length - start);
}

static void end_member(td_writer *writer, const npz_member *member)
{
    td_write_bytes(writer, "PK\7\10", 4);
    put(writer, 4, member->checksum);
    put(writer, 8, member->size);
    put(writer, 8, member->size);
}

static void put_directory_entry(td_writer *writer, const npz_member *member)
{
    td_write_bytes(writer, "PK\1\2", 4);
    put(writer, 2, ZIP64_VERSION);
    put_description(writer, member, 3);
    put(writer, 6, 0); /* no comment, the first disk, and no internal attributes */
    put(writer, 4, 0); /* nor external ones */
    put(writer, 4, UINT32_MAX);
    put_name_and_sizes(writer, member, 3);
}

static void put_zip64_end(npz_stream *self, uint64_t directory_size)
{
    enum { REST_OF_RECORD = 44 };
    td_writer *writer = &self->records;
    td_write_bytes(writer, "PK\6\6", 4);
    put(writer, 8, REST_OF_RECORD);
    put(writer, 2, ZIP64_VERSION);
    put(writer, 2, ZIP64_VERSION);
    put(writer, 8, 0); /* the first disk */
    const uint64_t values[] = {self->count, self->count, directory_size, self->directory_offset};
    td_write_bytes(writer, values, sizeof values);

    td_write_bytes(writer, "PK\6\7", 4);
    put(writer, 4, 0);
    put(writer, 8, self->position);
    put(writer, 4, 1); /* disks */
}

/* NumPy knows an archive of no arrays by its starting with the last record. */
static void put_end(npz_stream *self)
{
    td_writer *writer = &self->records;
    uint64_t directory_size = self->position - self->directory_offset;
    if (self->count > 0)
        put_zip64_end(self, directory_size);
    td_write_bytes(writer, "PK\5\6", 4);
    put(writer, 4, 0); /* the first disk */
    put(writer, 2, (uint64_t)td_min((int64_t)self->count, UINT16_MAX));
    put(writer, 2, (uint64_t)td_min((int64_t)self->count, UINT16_MAX));
    put(writer, 4, (uint64_t)td_min((int64_t)directory_size, UINT32_MAX));
    put(writer, 4, (uint64_t)td_min((int64_t)self->directory_offset, UINT32_MAX));
    put(writer, 2, 0); /* no comment */
}

/* Sending. */

static void make_records(npz_stream *self)
{
    size_t step = self->step++;
    self->records = (td_writer){.text = self->room, .capacity = sizeof self->room};
    self->records_sent = 0;
    if (step > 0 && step <= self->count)
        end_member(&self->records, &self->members[step - 1]);
    if (step == self->count)
        self->directory_offset = self->position + self->records.length;

    if (step < self->count)
        begin_member(self, &self->members[step]);
    else if (step < 2 * self->count)
        put_directory_entry(&self->records, &self->members[step - self->count]);
    else
        put_end(self);
    self->position += self->records.length + (uint64_t)self->elements_left;
}

/* Returns 0 if the window must be filled first. */
static size_t copy_elements(npz_stream *self, char *buffer, size_t capacity)
{
    npz_member *member = &self->members[self->step - 1];
    const td_tensor *tensor = &member->array->tensor;
    int64_t offset = td_tensor_bytes(tensor) - self->elements_left;
    int64_t count = 0;
    const char *from = td_window_view(self->window, tensor, offset, &count);
    if (!from)
        return 0;
    size_t size = (size_t)td_min(count, (int64_t)capacity);
    member->checksum = crc32_z(member->checksum, memcpy(buffer, from, size), size);
    self->elements_left -= (int64_t)size;
    return size;
}

static size_t read_stream(td_reply_source *stream, char *buffer, size_t capacity)
{
    npz_stream *self = (npz_stream *)stream;
    size_t used = 0;
    while (used < capacity) {
        size_t size = (size_t)td_min((int64_t)(self->records.length - self->records_sent),
                                     (int64_t)(capacity - used));
        if (size > 0) {
            memcpy(buffer + used, self->room + self->records_sent, size);
            self->records_sent += size;
        } else if (self->elements_left > 0) {
            if ((size = copy_elements(self, buffer + used, capacity - used)) == 0)
                break;
        } else if (self->step <= 2 * self->count) {
            make_records(self);
        } else {
            break;
        }
        used += size;
    }
    return used;
}

td_status td_npz_reply(td_job *job, const td_result *arrays, size_t count, td_reply *reply)
{
    npz_stream *self = td_job_alloc(job, 1, sizeof *self);
    npz_member *members = td_job_alloc(job, count, sizeof *members);
    if (!self || !members)
        return TD_OUT_OF_MEMORY;
    *self = (npz_stream){{read_stream}, .members = members, .count = count};
    for (size_t i = 0; i < count; i++) {
        members[i].array = &arrays[i];
        if (!arrays[i].tensor.buffer && td_tensor_bytes(&arrays[i].tensor) > 0)
            TD_TRY(td_window_provide(job, &arrays[i].tensor, &self->window));
    }
    *reply = td_reply_stream(TD_FORMAT_NPZ, &self->stream, self->window);
    return TD_OK;
}
