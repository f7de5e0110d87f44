#include "proto/onnx/protobuf.h"

#include <string.h>

enum { WORK_FOR_A_BYTE = 8, LEAST_WORK = 1 << 25, WORK_BETWEEN_CHECKS = 1 << 20 };

td_pb_reader td_pb_reader_for(td_job *job, size_t file_size)
{
    return (td_pb_reader){job, .work_left = WORK_FOR_A_BYTE * (int64_t)file_size + LEAST_WORK};
}

void td_pb_refuse(td_pb_reader *reader, td_status code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    td_status status = td_vfail(&reader->job->error, code, NULL, format, arguments);
    va_end(arguments);
    longjmp(reader->escape, (int)status);
}

void td_pb_try(td_pb_reader *reader, const td_job *job, td_status status)
{
    if (status == TD_OK)
        return;
    reader->job->error = job->error;
    longjmp(reader->escape, (int)status);
}

void *td_pb_alloc(td_pb_reader *reader, td_job *job, size_t count, size_t size)
{
    void *object = td_job_alloc(job, count, size);
    td_pb_try(reader, job, object ? TD_OK : TD_OUT_OF_MEMORY);
    return object;
}

void td_pb_charge(td_pb_reader *reader, size_t work)
{
    int64_t before = reader->work_left;
    if ((reader->work_left -= (int64_t)work) < 0)
        td_pb_refuse(reader, TD_LIMIT_EXCEEDED,
                     "the model's functions expand to many times the size of its file");
    if (before / WORK_BETWEEN_CHECKS != reader->work_left / WORK_BETWEEN_CHECKS)
        td_pb_try(reader, reader->job, td_job_check(reader->job));
}

static td_pb_bytes take_bytes(td_pb_reader *reader, td_pb_bytes *rest, uint64_t size)
{
    if (size > rest->size)
        td_pb_refuse(reader, TD_INVALID_FILE,
                     "the ONNX file is truncated or damaged: a field runs past its end");
    td_pb_bytes taken = {rest->start, size};
    *rest = (td_pb_bytes){rest->start + size, rest->size - size};
    return taken;
}

static uint64_t take_number(td_pb_reader *reader, td_pb_bytes *rest, td_pb_type type)
{
    uint64_t value = 0;
    if (type != TD_PB_VARINT) {
        td_pb_bytes bytes = take_bytes(reader, rest, type == TD_PB_FIXED32 ? 4 : 8);
        memcpy(&value, bytes.start, bytes.size);
        return value;
    }
    for (int shift = 0; shift < 64; shift += 7) {
        uint8_t byte = *take_bytes(reader, rest, 1).start;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    td_pb_refuse(reader, TD_INVALID_FILE,
                 "the file is not ONNX, or is damaged: a number has no end");
}

bool td_pb_next(td_pb_reader *reader, td_pb_bytes *rest, td_pb_field *field)
{
    if (rest->size == 0)
        return false;
    td_pb_charge(reader, 1);
    uint64_t tag = take_number(reader, rest, TD_PB_VARINT);
    *field = (td_pb_field){tag >> 3, tag & 7};
    if (field->number == 0 || (field->type > TD_PB_BYTES && field->type != TD_PB_FIXED32))
        td_pb_refuse(reader, TD_INVALID_FILE,
                     "the file is not ONNX, or is damaged: it has a field that protobuf does not");
    if (field->type == TD_PB_BYTES)
        field->bytes = take_bytes(reader, rest, take_number(reader, rest, TD_PB_VARINT));
    else
        field->value = take_number(reader, rest, field->type);
    return true;
}

bool td_pb_find(td_pb_reader *reader, td_pb_bytes *rest, uint64_t number, td_pb_bytes *bytes)
{
    for (td_pb_field field; td_pb_next(reader, rest, &field);) {
        *bytes = field.bytes;
        if (field.number == number)
            return true;
    }
    return false;
}

void td_pb_index(td_pb_reader *reader, td_pb_bytes message, td_pb_field *fields, size_t count)
{
    memset(fields, 0, count * sizeof *fields);
    for (td_pb_field field; td_pb_next(reader, &message, &field);) {
        if (field.number >= count)
            continue;
        field.repeats = fields[field.number].repeats + 1;
        fields[field.number] = field;
    }
}

const char *td_pb_text(td_pb_reader *reader, td_job *job, td_pb_bytes bytes)
{
    if (bytes.size == 0)
        return "";
    td_pb_charge(reader, bytes.size);
    if (memchr(bytes.start, '\0', bytes.size))
        td_pb_refuse(reader, TD_INVALID_FILE, "the ONNX file has a name with a zero byte");
    return memcpy(td_pb_alloc(reader, job, bytes.size + 1, 1), bytes.start, bytes.size);
}

size_t td_pb_numbers(td_pb_reader *reader, td_pb_bytes message, uint64_t number, td_pb_type type,
                     void *out, size_t size)
{
    size_t count = 0;
    for (td_pb_field field; td_pb_next(reader, &message, &field);) {
        if (field.number != number)
            continue;
        td_pb_charge(reader, field.bytes.size);
        for (bool is_unpacked = field.type == type; is_unpacked || field.bytes.size > 0; count++) {
            uint64_t value = is_unpacked ? field.value : take_number(reader, &field.bytes, type);
            if (out)
                memcpy((char *)out + count * size, &value, size);
            is_unpacked = false;
        }
    }
    return count;
}
