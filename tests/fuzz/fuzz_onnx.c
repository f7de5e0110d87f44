/* An ONNX model. If it can be stored, it is called with small arguments that suit its signature. */
#include "tests/fuzz/support/service.h"

#include "proto/api/problem.h"

#include <cJSON.h>
#include <stdio.h>
#include <string.h>

#define MODEL SESSION "/programs/model"

enum { MOST_ELEMENTS = 4096 };

/* Running out of time or memory is the caller's doing too, though the status is a 5xx. */
static td_status request(td_status (*server)(bytes, bytes, bytes *), const char *start, bytes body,
                         bytes *reply)
{
    char head[256];
    (void)snprintf(head, sizeof head, "%s\nContent-Length: %zu", start, body.size);
    td_status status = server(text_bytes(head), body, reply);
    REQUIRE(status == TD_OK || status == TD_DEADLINE_EXCEEDED || status == TD_OUT_OF_MEMORY ||
            td_problem_type_of(status)->http_status < 500);
    return status;
}

/* Zeros and ones suit every dtype, and are mostly in range as indices. */
static cJSON *argument_for(const cJSON *type, int free_size)
{
    const cJSON *dtype = cJSON_GetObjectItem(type, "dtype"), *dim = NULL;
    cJSON *argument = cJSON_CreateObject(), *shape = cJSON_AddArrayToObject(argument, "shape");
    cJSON *data = cJSON_AddArrayToObject(argument, "data");
    cJSON_AddStringToObject(argument, "dtype",
                            cJSON_IsString(dtype) ? dtype->valuestring : "float32");
    double count = 1;
    cJSON_ArrayForEach(dim, cJSON_GetObjectItem(type, "shape"))
    {
        double size = cJSON_IsNumber(dim) ? dim->valuedouble : free_size;
        cJSON_AddItemToArray(shape, cJSON_CreateNumber(size));
        count *= size;
    }
    for (int i = 0; count <= MOST_ELEMENTS && i < count; i++)
        cJSON_AddItemToArray(data, cJSON_CreateNumber(i % 3 != 1));
    return argument;
}

static void call_model(const cJSON *description, int free_size)
{
    cJSON *body = cJSON_CreateObject(), *inputs = cJSON_AddObjectToObject(body, "inputs");
    const cJSON *type = NULL;
    cJSON_ArrayForEach(type, cJSON_GetObjectItem(description, "parameters"))
    {
        cJSON_AddItemToObject(inputs, type->string, argument_for(type, free_size));
    }
    char *text = cJSON_PrintUnformatted(body);
    REQUIRE(text);
    request(serve_next, "POST " MODEL, text_bytes(text), NULL);
    cJSON_free(text);
    cJSON_Delete(body);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes reply;
    if (request(serve, "PUT " MODEL "\nContent-Type: application/x-onnx",
                (bytes){(const char *)data, size}, &reply) == TD_OK) {
        cJSON *description = cJSON_Parse(reply.data);
        call_model(description, (int)(size % 4));
        cJSON_Delete(description);
    }
    free_bytes(reply);
    return 0;
}
