#include "proto/json/writer.h"

#include "core/base/name.h"
#include "proto/json/number_text.h"
#include "proto/json/token.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_CAPACITY = 512 };

static bool grow(td_writer *writer, size_t needed)
{
    size_t capacity = needed < FIRST_CAPACITY ? FIRST_CAPACITY : 2 * needed;
    char *text = writer->job ? td_job_alloc(writer->job, capacity, 1) : NULL;
    if (!text)
        return false;
    if (writer->length > 0)
        memcpy(text, writer->text, writer->length);
    writer->text = text;
    writer->capacity = capacity;
    return true;
}

static inline bool has_room(td_writer *writer, size_t size)
{
    if (!writer->failed && size > writer->capacity - writer->length)
        writer->failed = !grow(writer, writer->length + size);
    return !writer->failed;
}

static inline void put(td_writer *writer, char c)
{
    if (has_room(writer, 1))
        writer->text[writer->length++] = c;
}

void td_write_bytes(td_writer *writer, const void *bytes, size_t size)
{
    if (size == 0 || !has_room(writer, size))
        return;
    memcpy(writer->text + writer->length, bytes, size);
    writer->length += size;
}

td_status td_writer_status(const td_writer *writer)
{
    return writer->failed ? TD_OUT_OF_MEMORY : TD_OK;
}

/* Starts a key or a value. The last character written tells whether a comma is due. */
static inline void begin_item(td_writer *writer)
{
    char last = writer->length > 0 ? writer->text[writer->length - 1] : '[';
    if (last != '[' && last != '{' && last != ':')
        put(writer, ',');
}

static void write_item(td_writer *writer, const char *text, size_t size)
{
    begin_item(writer);
    td_write_bytes(writer, text, size);
}

void td_write_open(td_writer *writer, char bracket)
{
    begin_item(writer);
    put(writer, bracket);
}

void td_write_close(td_writer *writer, char bracket)
{
    put(writer, bracket);
}

void td_write_json(td_writer *writer, const char *json)
{
    write_item(writer, json, strlen(json));
}

static void write_escaped(td_writer *writer, const char *text, const char *end)
{
    const char *run = text;
    for (; text < end; text++) {
        unsigned char c = (unsigned char)*text;
        if (c >= ' ' && c != '"' && c != '\\')
            continue;
        char escape[8];
        int size = snprintf(escape, sizeof escape, c < ' ' ? "\\u%04x" : "\\%c", c);
        td_write_bytes(writer, run, (size_t)(text - run));
        td_write_bytes(writer, escape, (size_t)size);
        run = text + 1;
    }
    td_write_bytes(writer, run, (size_t)(end - run));
}

void td_write_text(td_writer *writer, const char *text, size_t length)
{
    static const char replacement[] = "\xEF\xBF\xBD";
    size_t done = 0;
    while (done < length && td_is_plain(text[done]))
        done++;
    begin_item(writer);
    put(writer, '"');
    td_write_bytes(writer, text, done);
    while (done < length) {
        size_t valid = td_utf8_prefix(text + done, length - done);
        write_escaped(writer, text + done, text + done + valid);
        done += valid;
        if (done++ < length)
            td_write_bytes(writer, replacement, sizeof replacement - 1);
    }
    put(writer, '"');
}

void td_write_string(td_writer *writer, const char *text)
{
    if (text)
        td_write_text(writer, text, strlen(text));
    else
        td_write_json(writer, "null");
}

td_writer *td_write_key(td_writer *writer, const char *key)
{
    td_write_string(writer, key);
    put(writer, ':');
    return writer;
}

void td_write_strings(td_writer *writer, const char *const *texts, size_t most)
{
    td_write_open(writer, '[');
    for (size_t i = 0; i < most && texts[i]; i++)
        td_write_string(writer, texts[i]);
    td_write_close(writer, ']');
}

void td_write_int(td_writer *writer, int64_t value)
{
    char text[TD_NUMBER_ROOM];
    write_item(writer, text, (size_t)(td_i64_to_text(value, text) - text));
}

void td_write_ints(td_writer *writer, const int64_t *values, int count)
{
    td_write_open(writer, '[');
    for (int i = 0; i < count; i++)
        td_write_int(writer, values[i]);
    td_write_close(writer, ']');
}

void td_write_bool(td_writer *writer, bool value)
{
    td_write_json(writer, value ? "true" : "false");
}

void td_write_number(td_writer *writer, double value)
{
    char text[TD_NUMBER_ROOM];
    if (fabs(value) < 0x1p53 && value == trunc(value))
        td_write_int(writer, (int64_t)value);
    else
        write_item(writer, text, (size_t)(td_f64_to_text(value, text) - text));
}
