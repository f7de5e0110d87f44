#include "core/backend/backend.h"

void td_set_source(td_source *source, const td_view *view, const td_view *offsets)
{
    source->view = *view;
    source->offsets.data = NULL;
    if (offsets)
        source->offsets = *offsets;
    td_layout_merge(&source->view.layout, offsets ? &source->offsets.layout : NULL);
}

void td_expression_of_view(const td_view *view, const td_view *offsets, td_expression *expression)
{
    expression->count = td_shape_count(&view->layout.shape);
    expression->row_length = expression->origin = 0;
    expression->instruction_count = expression->source_count = expression->register_count = 1;
    expression->instructions[0] = (td_instruction){TD_FN_LOAD, view->dtype, view->dtype};
    td_set_source(&expression->sources[0], view, offsets);
}
