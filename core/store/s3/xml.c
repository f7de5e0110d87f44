#include "core/store/s3/xml.h"

#include <expat.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* The longest text is a key of 1,024 bytes that are all percent-encoded, or a token made of one. */
enum { PATH_BYTES = 256, TEXT_BYTES = 8192 };

typedef struct xml_reader {
    XML_Parser parser;
    td_xml_visitor *visit;
    void *context;
    bool has_stopped; /* expat may make a few more calls */
    char path[PATH_BYTES];
    char text[TEXT_BYTES];
    size_t text_size;
} xml_reader;

static void stop(xml_reader *self)
{
    self->has_stopped = true;
    XML_StopParser(self->parser, XML_FALSE);
}

static void on_start(void *reader, const char *name, const char **attributes)
{
    (void)attributes;
    xml_reader *self = reader;
    size_t used = strlen(self->path), room = PATH_BYTES - used;
    if ((size_t)snprintf(self->path + used, room, "/%s", name) >= room)
        stop(self);
    self->text_size = 0;
}

static void on_text(void *reader, const char *text, int length)
{
    xml_reader *self = reader;
    if (self->text_size + length >= TEXT_BYTES) {
        stop(self);
        return;
    }
    memcpy(self->text + self->text_size, text, length);
    self->text_size += length;
}

static void on_end(void *reader, const char *name)
{
    xml_reader *self = reader;
    if (self->has_stopped)
        return;
    self->text[self->text_size] = '\0';
    self->visit(self->context, self->path, self->text);
    self->path[strlen(self->path) - strlen(name) - 1] = '\0';
    self->text_size = 0;
}

bool td_xml_read(const char *document, size_t size, td_xml_visitor *visit, void *context)
{
    xml_reader self = {XML_ParserCreate(NULL), visit, context};
    if (!self.parser)
        return false;
    XML_SetUserData(self.parser, &self);
    XML_SetElementHandler(self.parser, on_start, on_end);
    XML_SetCharacterDataHandler(self.parser, on_text);
    bool ok = size <= INT_MAX && XML_Parse(self.parser, document, (int)size, true) == XML_STATUS_OK;
    XML_ParserFree(self.parser);
    return ok;
}
