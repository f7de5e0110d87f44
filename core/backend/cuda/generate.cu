/*
 * The source is a few lines over the templates in kernels/. For `exp(x) * 2`, the reader's are:
 *
 *     auto v1 = load<float, (td_form)1, 0, 0>(0, 0, span);
 *     auto v0 = constant<float>(0);
 *     auto v2 = td_each<float, td_exp_f32>(v1);
 *     auto v3 = td_each<float, td_mul_f32>(v2, v0);
 *     return spread(v3);
 */
#include "core/backend/cuda/generate.cuh"

#include "core/backend/cuda/kernels/partial.cuh"

#include <sstream>
#include <type_traits>

static_assert(std::has_unique_object_representations_v<td_kernel_key>);

namespace
{

#define TYPE_NAME(enumerator, suffix, type, name, kind) #type,
#define SUFFIX_NAME(enumerator, suffix, type, name, kind) #suffix,
const char *const TYPES[] = {TD_DTYPES(TYPE_NAME)};
const char *const SUFFIXES[] = {TD_DTYPES(SUFFIX_NAME)};

const char *name_of(td_fn fn)
{
#define CASE(enumerator, name, form)                                                               \
    case enumerator: return #name;
    switch (fn) {
        TD_FUNCTIONS(CASE)
    default: return "";
    }
#undef CASE
}

const struct {
    const char *name;
    int argument_count;
} ENGINES[] = {{"map", 3}, {"reduce", 4}, {"scan", 5}, {"top", 0}};

std::string value(int step)
{
    return "v" + std::to_string(step);
}

std::string cast(const std::string &operand, int from, int to)
{
    if (from == to)
        return operand;
    return std::string("td_each<") + TYPES[to] + ", td_to_" + SUFFIXES[to] + "_" + SUFFIXES[from] +
           ">(" + operand + ")";
}

std::string reduction(const td_kernel_key &key, const td_step_key &step)
{
    auto terms = (td_dtype)key.steps[step.operands[0]].dtype;
    td_fold fold = td_fold_for((td_reducer)step.reducer, terms);
    std::ostringstream call;
    call << "reduce_row<(td_reducer)" << +step.reducer << ", (td_fold)" << fold << ", "
         << key.variant.team_bits << ">(" << value(step.operands[0]) << ", span)";
    return cast(call.str(), td_is_real(fold) ? TD_FLOAT64 : TD_INT64, step.dtype);
}

std::string load(const td_kernel_key &key, const td_step_key &step)
{
    const td_layout_key &source = key.sources[step.operands[0]];
    std::ostringstream call;
    call << "load<" << TYPES[step.dtype] << ", (td_form)" << +source.form << ", " << +source.rank
         << ", " << source.gathers << ">(" << +step.operands[0] << ", " << +source.walked_as
         << ", span)";
    return call.str();
}

std::string function(const td_kernel_key &key, const td_step_key &step)
{
    auto fn = (td_fn)step.fn;
    int named_for = fn == TD_FN_UNKEY ? step.dtype : key.steps[step.operands[0]].dtype;
    std::ostringstream call;
    call << "td_each<" << TYPES[step.dtype] << ", ";
    if (fn == TD_FN_WHERE)
        call << "td_where<" << TYPES[step.dtype] << ">";
    else
        call << "td_" << name_of(fn) << "_" << SUFFIXES[named_for];
    for (int o = 0; o < td_operand_count(fn); o++)
        call << (o == 0 ? ">(" : ", ") << value(step.operands[o]);
    return call.str() + ")";
}

std::string formula(const td_kernel_key &key, int number)
{
    const td_step_key &step = key.steps[number];
    switch (step.fn) {
    case TD_FN_LOAD: return load(key, step);
    case TD_FN_CONSTANT:
        return std::string("constant<") + TYPES[step.dtype] + ">(" + std::to_string(number) + ")";
    case TD_FN_IOTA: return "positions(span)";
    case TD_FN_CAST:
        return cast(value(step.operands[0]), key.steps[step.operands[0]].dtype, step.dtype);
    case TD_FN_REDUCE_ROW: return reduction(key, step);
    default: return function(key, step);
    }
}

/* Loads go first, so that all are in flight together; but none is held through a reduction. */
void write_steps(std::ostream &out, const td_kernel_key &key)
{
    for (bool early : {true, false}) {
        bool has_reduced = false;
        for (int i = 0; i < key.step_count; i++) {
            has_reduced |= key.steps[i].fn == TD_FN_REDUCE_ROW;
            if (early == (key.steps[i].fn == TD_FN_LOAD && !has_reduced))
                out << "        auto " << value(i) << " = " << formula(key, i) << ";\n";
        }
    }
}

} // namespace

std::string td_generate(const td_kernel_key &key)
{
    const td_variant &variant = key.variant;
    const auto &engine = ENGINES[variant.engine];
    std::ostringstream out;
    out << "#include \"core/backend/cuda/kernels/compiled.cuh\"\n"
        << "#include \"core/backend/cuda/kernels/" << engine.name << ".cuh\"\n\n"
        << "struct reader : td_compiled_reader<" << variant.width << ", " << variant.depth << ", "
        << variant.block << ", " << TYPES[key.narrow ? TD_INT32 : TD_INT64] << ", "
        << key.source_count << "> {\n"
        << "    TD_DEVICE auto read(const td_span &span) const\n    {\n";
    write_steps(out, key);
    int last = key.step_count - 1;
    out << "        return spread(" << cast(value(last), key.steps[last].dtype, variant.dtype)
        << ");\n    }\n};\n\n"
        << "using engine = td_compiled_" << engine.name;
    for (int i = 0; i < engine.argument_count; i++)
        out << (i == 0 ? "<" : ", ") << variant.arguments[i];
    out << (engine.argument_count > 0 ? ">" : "") << ";\n\n"
        << "extern \"C\" __global__ void __launch_bounds__(reader::THREADS)\n"
        << "    kernel(const __grid_constant__ engine::work work,\n"
        << "           const __grid_constant__ reader operands, int64_t first_block)\n"
        << "{\n    engine::run(work, operands, first_block);\n}\n";
    return out.str();
}
