/*
 * Programs over the whole op table, with each byte of the input making one choice. A program grows
 * a step at a time, and a step that fails is taken back, so that the next has values to work on.
 */
#include "tests/fuzz/support/service.h"

#include <stdio.h>
#include <string.h>

enum { MOST_STEPS = 8 };

#define PICK(self, choices) ((choices)[choose(self, TD_COUNT_OF(choices))])

/* clang-format off */
static const char *const integers[] = {
    "0", "1", "-1", "2", "3", "0", "1", "-1", "2", "3", "-2", "-3", "4", "7", "16", "17", "64",
    "255", "257", "1100", "4097", "70000", "2147483647", "-2147483648", "4294967296",
    "576460752303423488", "9223372036854775807", "-9223372036854775807", "-9223372036854775808"};
static const char *const other_numbers[] = {
    "0.5", "-0.0", "1.5", "-2.5", "0.999", "1e-320", "65520.0", "3e9", "1e19", "1e308", "-1e308",
    "NaN", "Infinity", "-Infinity", "18446744073709551615", "true", "false"};
static const char *const slices[] = {
    "...", "0", "-1", "1:", "::-1", "::2", "None", ":0", ":,0", ":,::-2", "...,None", "1:,1:",
    "...,1:1000:3", "::9223372036854775807", "::-9223372036854775807", "None,...,-1"};
/* clang-format on */

typedef struct author {
    bytes choices;
    char text[16384];
    size_t length;
    int step_count;
    int temporary_count; /* they are named t0, t1 and so on */
} author;

/* Gives 0 once the input is used up. */
static size_t choose(author *self, size_t count)
{
    bytes choice = take(&self->choices, 1);
    return choice.size > 0 ? (uint8_t)*choice.data % count : 0;
}

static TD_PRINTF(2, 3) void add(author *self, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t room = sizeof self->text - self->length;
    self->length += (size_t)vsnprintf(self->text + self->length, room, format, arguments);
    va_end(arguments);
    REQUIRE(self->length < sizeof self->text);
}

/* Arguments. */

static void add_list(author *self, void (*add_item)(author *))
{
    add(self, "[");
    for (size_t left = (choose(self, 5) + 1) % 5; left > 0; left--) {
        add_item(self);
        add(self, "%s", left > 1 ? "," : "");
    }
    add(self, "]");
}

static void add_integer(author *self)
{
    add(self, "%s", PICK(self, integers));
}

static void add_number(author *self)
{
    add(self, "%s", choose(self, 2) ? PICK(self, other_numbers) : PICK(self, integers));
}

static void add_dtype(author *self)
{
    add(self, "\"%s\"", td_dtype_name(choose(self, TD_DTYPE_COUNT)));
}

static void add_stored(author *self)
{
    add(self, "\"%s\"", PICK(self, stored_names));
}

static void add_tensor(author *self)
{
    size_t kind = choose(self, 8);
    if (kind < 3 && self->temporary_count > 0) {
        add(self, "\"t%d\"", self->temporary_count - 1 - (int)choose(self, self->temporary_count));
    } else if (kind < 6) {
        add_stored(self);
    } else if (kind == 6) {
        add_number(self);
    } else {
        add(self, "{\"dtype\":");
        add_dtype(self);
        add(self, ",\"data\":");
        add_list(self, add_number);
        add(self, "}");
    }
}

static void add_index(author *self)
{
    if (choose(self, 4) == 3)
        add(self, "null");
    else
        add_tensor(self);
}

static void add_choice(author *self, const char *const *choices)
{
    size_t count = 1;
    while (choices[count])
        count++;
    add(self, "\"%s\"", choices[choose(self, count)]);
}

static void add_argument(author *self, const td_param *param)
{
    add(self, ",\"%s\":", param->name);
    switch (param->type) {
    case TD_PARAM_TENSOR: add_tensor(self); break;
    case TD_PARAM_TENSORS: add_list(self, add_tensor); break;
    case TD_PARAM_INDICES: add_list(self, add_index); break;
    case TD_PARAM_NUMBER: add_number(self); break;
    case TD_PARAM_INT: add_integer(self); break;
    case TD_PARAM_INTS: add_list(self, add_integer); break;
    case TD_PARAM_BOOL: add(self, "%s", choose(self, 2) ? "true" : "false"); break;
    case TD_PARAM_DTYPE: add_dtype(self); break;
    case TD_PARAM_CHOICE: add_choice(self, param->choices); break;
    case TD_PARAM_TEXT:
        add(self, "\"%s\"",
            strcmp(param->name, "slice") == 0 ? PICK(self, slices) : PICK(self, stored_names));
        break;
    }
}

/* Steps. */

/* How many results an op gives may depend on its arguments, so this is a guess. */
static void add_targets(author *self, const td_op *op)
{
    size_t most = 1;
    while (op->results && op->results[most])
        most++;
    bool stores = choose(self, 16) == 15;
    add(self, ",\"%s\":[", stores ? "out" : "as");
    for (size_t left = most > 1 ? most - choose(self, most) : 1; left > 0; left--) {
        if (stores)
            add_stored(self);
        else
            add(self, "\"t%d\"", self->temporary_count++);
        add(self, "%s", left > 1 ? "," : "]");
    }
}

static void add_call(author *self)
{
    add(self,
        "%s{\"op\":\"call\",\"program\":\"%s\",\"inputs\":{\"x\":", self->step_count++ ? "," : "",
        choose(self, 4) < 3 ? "score" : "keep");
    add_tensor(self);
    add(self, "}%s,\"as\":[\"t%d\"]}", choose(self, 2) ? ",\"session\":\"s\"" : "",
        self->temporary_count++);
}

static void add_step(author *self)
{
    enum { FIRST_CALL_FORM = 248 };
    size_t number = choose(self, 256);
    size_t form = choose(self, 256);
    if (form >= FIRST_CALL_FORM) {
        add_call(self);
        return;
    }
    const td_op *op = td_op_at((number + form / 8 * 256) % td_op_count());
    bool suffixed = (op->traits & (TD_IN_PLACE | TD_ONLY_IN_PLACE)) == TD_IN_PLACE && form % 8 > 5;
    add(self, "%s{\"op\":\"%s%s\"", self->step_count++ ? "," : "", op->name, suffixed ? "_" : "");
    for (int i = 0; i < td_op_param_count(op); i++) {
        const td_param *param = &op->params[i];
        if (!param->default_json || strcmp(param->name, "seed") == 0 || choose(self, 2))
            add_argument(self, param);
    }
    if (!suffixed && !(op->traits & (TD_ONLY_IN_PLACE | TD_REMOVES_INPUT)))
        add_targets(self, op);
    add(self, "}");
}

/* Runs the steps so far, and returns up to `count` temporaries, newest first. */
static td_status run(author *self, int count, bytes *reply)
{
    size_t length = self->length;
    add(self, "],\"return\":[");
    for (int i = 0; i < count && i < self->temporary_count; i++)
        add(self, "%s\"t%d\"", i > 0 ? "," : "", self->temporary_count - 1 - i);
    add(self, "]}");
    bytes program = {self->text, self->length};
    self->length = length;
    return post(text_bytes("run"), program, reply);
}

/* Returning every temporary prevents fusion and reuse of buffers, which must change no bit. */
static void check_fusion(author *self)
{
    bytes fused;
    bytes apart;
    td_status statuses[] = {run(self, 1, &fused), run(self, self->temporary_count, &apart)};
    if (statuses[0] == TD_OK && statuses[1] == TD_OK)
        REQUIRE(strncmp(fused.data, apart.data, strcspn(fused.data, "}")) == 0);
    free_bytes(fused);
    free_bytes(apart);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    author self = {.choices = {(const char *)data, size}};
    add(&self, "{\"steps\":[");
    for (int tries = 0; tries < MOST_STEPS && self.choices.size > 0; tries++) {
        size_t length = self.length;
        int temporary_count = self.temporary_count;
        add_step(&self);
        if (run(&self, 1, NULL) != TD_OK) {
            self.length = length;
            self.temporary_count = temporary_count;
            self.step_count--;
        }
    }
    if (self.temporary_count > 1)
        check_fusion(&self);
    return 0;
}
