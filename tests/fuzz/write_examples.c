/* Writes each op's example into the working directory, as an input for fuzz_program. */
#include "core/ops/op.h"

#include <stdio.h>

int main(void)
{
    for (size_t i = 0; i < td_op_count(); i++) {
        const td_op *op = td_op_at(i);
        FILE *file = fopen(op->name, "w");
        if (!file || fprintf(file, "ops/%s\n%s", op->name, op->example) < 0 || fclose(file) != 0) {
            perror(op->name);
            return 1;
        }
    }
    return 0;
}
