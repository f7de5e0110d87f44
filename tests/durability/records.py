"""Reads rows as docs/store-format-1.md specifies them, and notes each form that it meets."""

import struct

ITEM_SIZES = {
    "bool": 1,
    "uint8": 1,
    "uint16": 2,
    "uint32": 4,
    "uint64": 8,
    "int8": 1,
    "int16": 2,
    "int32": 4,
    "int64": 8,
    "float16": 2,
    "bfloat16": 2,
    "float32": 4,
    "float64": 8,
}
OPERAND_COUNTS = {
    "iota": 0,
    "cast": 1,
    "where": 3,
    **dict.fromkeys(["eq", "ne", "lt", "le", "minimum", "maximum"], 2),
    **dict.fromkeys(["add", "sub", "mul", "div", "floor_div", "fmod", "remainder"], 2),
    **dict.fromkeys(["neg", "abs", "sign"], 1),
    **dict.fromkeys(["and", "or", "xor"], 2),
    **dict.fromkeys(["sqrt", "floor", "ceil", "round", "trunc", "is_nan"], 1),
    **dict.fromkeys(["shift_left", "shift_right"], 2),
}
INPUT_COUNTS = {
    **dict.fromkeys(["stored", "value", "constant", "blank", "map"], 0),
    "gather": 2,
    "assign": 2,
    "scatter": 3,
}

# A code is a position in one of these.
CODES = {
    "dtype": list(ITEM_SIZES),
    "function": list(OPERAND_COUNTS),
    "node": list(INPUT_COUNTS),
    "mode": ["set", "add", "max"],
    "record's payload": ["inline", "blob"],
    "checkpoint's payload": ["inline", "blob"],
}
EVERY_FORM = {(kind, name) for kind, names in CODES.items() for name in names} | {
    ("effect", name) for name in ("write", "deletion", "append")
}


def read_number(take):
    """A zigzag varint, as both formats write one."""
    zigzag = shift = 0
    while True:
        (group,) = take(1)
        zigzag |= (group & 0x7F) << shift
        shift += 7
        if group < 0x80:
            return zigzag >> 1 ^ -(zigzag & 1)


class Reader:
    def __init__(self, body, forms):
        self.rest = memoryview(body)[8:]  # after the seal
        self.forms = forms

    def take(self, size):
        taken, self.rest = self.rest[:size], self.rest[size:]
        assert len(taken) == size
        return bytes(taken)

    def number(self):
        return read_number(self.take)

    def code(self, kind):
        name = CODES[kind][self.number()]
        self.forms.add((kind, name))
        return name

    def name(self):
        return self.take(bytes(self.rest).index(0) + 1)

    def shape(self):
        return [self.number() for _ in range(self.number())]

    def layout(self):
        return [self.number() for _ in self.shape()], self.number()

    def payload(self, kind, size):
        if self.code(kind) == "inline":
            self.take(size)
        else:
            assert struct.unpack("<3Q", self.take(24))[1] == size

    def node(self, counts):
        """`counts` has the elements of each node before this one, and gets this one's."""
        tag, item_size, count = self.code("node"), ITEM_SIZES[self.code("dtype")], self.number()
        input_count = INPUT_COUNTS[tag]
        if tag == "stored":
            self.name()
        elif tag == "value":
            self.payload("record's payload", count * item_size)
        elif tag == "constant":
            self.take(item_size)
        elif tag == "map":
            input_count = OPERAND_COUNTS[self.code("function")]
        elif tag in ("assign", "scatter"):
            self.layout()
            if tag == "scatter":
                self.code("mode")
        inputs = [(counts[self.number()], self.layout()) for _ in range(input_count)]
        if tag == "assign" and count > inputs[0][0]:
            self.forms.add(("effect", "append"))
        counts.append(count)

    def record(self):
        counts = []
        for _ in range(self.number()):
            self.node(counts)
        for _ in range(self.number()):
            self.name(), counts[self.number()], self.shape()
            self.forms.add(("effect", "write"))
        for _ in range(self.number()):
            self.name()
            self.forms.add(("effect", "deletion"))

    def inline_batch(self):
        assert self.number() == 0
        while self.rest:
            self.record()

    def tensor(self):
        self.name()
        size = ITEM_SIZES[self.code("dtype")]
        for dim in self.shape():
            size *= dim
        self.payload("checkpoint's payload", size)
        assert not self.rest


def forms_in(store):
    forms = set()
    for (body,) in store.sql("SELECT body FROM tensord_batches"):
        Reader(body, forms).inline_batch()
    for (body,) in store.sql("SELECT body FROM tensord_tensors"):
        Reader(body, forms).tensor()
    return forms
