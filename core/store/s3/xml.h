/* Reads S3's XML answers, with expat. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `path` is like "/Error/Code". `text` is empty for an element that has others inside it. */
typedef void td_xml_visitor(void *context, const char *path, const char *text);

/* Visits each element as it ends. False if the document is malformed, cut short or oversized. */
bool td_xml_read(const char *document, size_t size, td_xml_visitor *visit, void *context);
