// Written by scripts/generate, from the rows under core/ops. Change those, not this.
/* eslint-disable max-len */

import { Expression } from "./expression.js";

export class InPlaceMethods extends Expression {
  index_copy_(...args) { return this._change({ op: "index_copy_", params: { dim: "int", index: "tensor", source: "tensor" } }, args); }
  index_add_(...args) { return this._change({ op: "index_add_", params: { dim: "int", index: "tensor", source: "tensor", alpha: "number" } }, args); }
  index_fill_(...args) { return this._change({ op: "index_fill_", params: { dim: "int", index: "tensor", value: "tensor" } }, args); }
  put_(...args) { return this._change({ op: "put_", params: { index: "tensor", source: "tensor", accumulate: "bool" } }, args); }
  index_put_(...args) { return this._change({ op: "index_put_", params: { indices: "indices", values: "tensor", accumulate: "bool" } }, args); }
  scatter_(...args) { return this._change({ op: "scatter_", params: { dim: "int", index: "tensor", source: "tensor" } }, args); }
  scatter_add_(...args) { return this._change({ op: "scatter_add_", params: { dim: "int", index: "tensor", source: "tensor" } }, args); }
  cumsum_(...args) { return this._change({ op: "cumsum_", params: { dim: "int", dtype: "dtype" } }, args); }
  renorm_(...args) { return this._change({ op: "renorm_", params: { p: "number", dim: "int", maxnorm: "number" } }, args); }
  normalize_(...args) { return this._change({ op: "normalize_", params: { p: "number", dim: "ints", eps: "number" } }, args); }
  add_(...args) { return this._change({ op: "add_", params: { other: "tensor", alpha: "number" } }, args); }
  sub_(...args) { return this._change({ op: "sub_", params: { other: "tensor", alpha: "number" } }, args); }
  mul_(...args) { return this._change({ op: "mul_", params: { other: "tensor" } }, args); }
  div_(...args) { return this._change({ op: "div_", params: { other: "tensor", rounding_mode: "choice" } }, args); }
  fmod_(...args) { return this._change({ op: "fmod_", params: { other: "tensor" } }, args); }
  remainder_(...args) { return this._change({ op: "remainder_", params: { other: "tensor" } }, args); }
  pow_(...args) { return this._change({ op: "pow_", params: { other: "tensor" } }, args); }
  minimum_(...args) { return this._change({ op: "minimum_", params: { other: "tensor" } }, args); }
  maximum_(...args) { return this._change({ op: "maximum_", params: { other: "tensor" } }, args); }
  bitwise_and_(...args) { return this._change({ op: "bitwise_and_", params: { other: "tensor" } }, args); }
  bitwise_or_(...args) { return this._change({ op: "bitwise_or_", params: { other: "tensor" } }, args); }
  bitwise_xor_(...args) { return this._change({ op: "bitwise_xor_", params: { other: "tensor" } }, args); }
  bitwise_left_shift_(...args) { return this._change({ op: "bitwise_left_shift_", params: { other: "tensor" } }, args); }
  bitwise_right_shift_(...args) { return this._change({ op: "bitwise_right_shift_", params: { other: "tensor" } }, args); }
  eq_(...args) { return this._change({ op: "eq_", params: { other: "tensor" } }, args); }
  ne_(...args) { return this._change({ op: "ne_", params: { other: "tensor" } }, args); }
  lt_(...args) { return this._change({ op: "lt_", params: { other: "tensor" } }, args); }
  le_(...args) { return this._change({ op: "le_", params: { other: "tensor" } }, args); }
  gt_(...args) { return this._change({ op: "gt_", params: { other: "tensor" } }, args); }
  ge_(...args) { return this._change({ op: "ge_", params: { other: "tensor" } }, args); }
  logical_and_(...args) { return this._change({ op: "logical_and_", params: { other: "tensor" } }, args); }
  logical_or_(...args) { return this._change({ op: "logical_or_", params: { other: "tensor" } }, args); }
  logical_xor_(...args) { return this._change({ op: "logical_xor_", params: { other: "tensor" } }, args); }
  masked_fill_(...args) { return this._change({ op: "masked_fill_", params: { mask: "tensor", value: "tensor" } }, args); }
  clamp_(...args) { return this._change({ op: "clamp_", params: { min: "tensor", max: "tensor" } }, args); }
  nan_to_num_(...args) { return this._change({ op: "nan_to_num_", params: { nan: "number", posinf: "number", neginf: "number" } }, args); }
  abs_(...args) { return this._change({ op: "abs_", params: {} }, args); }
  neg_(...args) { return this._change({ op: "neg_", params: {} }, args); }
  sign_(...args) { return this._change({ op: "sign_", params: {} }, args); }
  sqrt_(...args) { return this._change({ op: "sqrt_", params: {} }, args); }
  rsqrt_(...args) { return this._change({ op: "rsqrt_", params: {} }, args); }
  reciprocal_(...args) { return this._change({ op: "reciprocal_", params: {} }, args); }
  square_(...args) { return this._change({ op: "square_", params: {} }, args); }
  exp_(...args) { return this._change({ op: "exp_", params: {} }, args); }
  expm1_(...args) { return this._change({ op: "expm1_", params: {} }, args); }
  log_(...args) { return this._change({ op: "log_", params: {} }, args); }
  log1p_(...args) { return this._change({ op: "log1p_", params: {} }, args); }
  log2_(...args) { return this._change({ op: "log2_", params: {} }, args); }
  log10_(...args) { return this._change({ op: "log10_", params: {} }, args); }
  sin_(...args) { return this._change({ op: "sin_", params: {} }, args); }
  cos_(...args) { return this._change({ op: "cos_", params: {} }, args); }
  tanh_(...args) { return this._change({ op: "tanh_", params: {} }, args); }
  erf_(...args) { return this._change({ op: "erf_", params: {} }, args); }
  sigmoid_(...args) { return this._change({ op: "sigmoid_", params: {} }, args); }
  relu_(...args) { return this._change({ op: "relu_", params: {} }, args); }
  gelu_(...args) { return this._change({ op: "gelu_", params: { approximate: "choice" } }, args); }
  floor_(...args) { return this._change({ op: "floor_", params: {} }, args); }
  ceil_(...args) { return this._change({ op: "ceil_", params: {} }, args); }
  trunc_(...args) { return this._change({ op: "trunc_", params: {} }, args); }
  round_(...args) { return this._change({ op: "round_", params: { decimals: "int" } }, args); }
  logical_not_(...args) { return this._change({ op: "logical_not_", params: {} }, args); }
  bitwise_not_(...args) { return this._change({ op: "bitwise_not_", params: {} }, args); }
  fill_(...args) { return this._change({ op: "fill_", params: { value: "tensor" } }, args); }
  zero_(...args) { return this._change({ op: "zero_", params: {} }, args); }
  tril_(...args) { return this._change({ op: "tril_", params: { diagonal: "int" } }, args); }
  triu_(...args) { return this._change({ op: "triu_", params: { diagonal: "int" } }, args); }
  slice_put_(...args) { return this._change({ op: "slice_put_", params: { slice: "text", values: "tensor" } }, args); }
  addmm_(...args) { return this._change({ op: "addmm_", params: { mat1: "tensor", mat2: "tensor", beta: "number", alpha: "number" } }, args); }
  append_(...args) { return this._change({ op: "append_", params: { other: "tensor" } }, args); }
  rename(...args) { return this._change({ op: "rename", params: { to: "text" } }, args); }
  delete(...args) { return this._change({ op: "delete", params: {} }, args); }
}
