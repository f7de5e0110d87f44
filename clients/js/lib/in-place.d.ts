// Written by scripts/generate, from the rows under core/ops. Change those, not this.

import { Expression, Operand } from "./expression.js";
import { Dtype } from "./tensor.js";

export class InPlaceMethods<Changed, Removed> extends Expression {
  /** Replaces slices along a dim; the last of duplicates wins. */
  index_copy_: { (options: { dim: number | bigint; index: Operand; source: Operand }): Changed; (dim: number | bigint, options: { index: Operand; source: Operand }): Changed; (dim: number | bigint, index: Operand, options: { source: Operand }): Changed; (dim: number | bigint, index: Operand, source: Operand): Changed };
  /** Adds alpha × source to slices along a dim, counting duplicates. */
  index_add_: { (options: { dim: number | bigint; index: Operand; source: Operand; alpha?: number | bigint }): Changed; (dim: number | bigint, options: { index: Operand; source: Operand; alpha?: number | bigint }): Changed; (dim: number | bigint, index: Operand, options: { source: Operand; alpha?: number | bigint }): Changed; (dim: number | bigint, index: Operand, source: Operand, options?: { alpha?: number | bigint }): Changed; (dim: number | bigint, index: Operand, source: Operand, alpha: number | bigint): Changed };
  /** Fills slices along a dim with one value. */
  index_fill_: { (options: { dim: number | bigint; index: Operand; value: Operand }): Changed; (dim: number | bigint, options: { index: Operand; value: Operand }): Changed; (dim: number | bigint, index: Operand, options: { value: Operand }): Changed; (dim: number | bigint, index: Operand, value: Operand): Changed };
  /** Writes or adds to elements of the flattened input. */
  put_: { (options: { index: Operand; source: Operand; accumulate?: boolean }): Changed; (index: Operand, options: { source: Operand; accumulate?: boolean }): Changed; (index: Operand, source: Operand, options?: { accumulate?: boolean }): Changed; (index: Operand, source: Operand, accumulate: boolean): Changed };
  /** Writes or adds to the elements that index would read. */
  index_put_: { (options: { indices: readonly (Operand | null)[]; values: Operand; accumulate?: boolean }): Changed; (indices: readonly (Operand | null)[], options: { values: Operand; accumulate?: boolean }): Changed; (indices: readonly (Operand | null)[], values: Operand, options?: { accumulate?: boolean }): Changed; (indices: readonly (Operand | null)[], values: Operand, accumulate: boolean): Changed };
  /** Writes to the elements that gather would read. */
  scatter_: { (options: { dim: number | bigint; index: Operand; source: Operand }): Changed; (dim: number | bigint, options: { index: Operand; source: Operand }): Changed; (dim: number | bigint, index: Operand, options: { source: Operand }): Changed; (dim: number | bigint, index: Operand, source: Operand): Changed };
  /** Adds to the elements that gather would read, counting duplicates. */
  scatter_add_: { (options: { dim: number | bigint; index: Operand; source: Operand }): Changed; (dim: number | bigint, options: { index: Operand; source: Operand }): Changed; (dim: number | bigint, index: Operand, options: { source: Operand }): Changed; (dim: number | bigint, index: Operand, source: Operand): Changed };
  /** Running sums along a dim. */
  cumsum_: { (options: { dim: number | bigint; dtype?: Dtype }): Changed; (dim: number | bigint, options?: { dtype?: Dtype }): Changed; (dim: number | bigint, dtype: Dtype): Changed };
  /** Scales down each slice along a dim whose p-norm is over maxnorm. */
  renorm_: { (options: { p: number | bigint; dim: number | bigint; maxnorm: number | bigint }): Changed; (p: number | bigint, options: { dim: number | bigint; maxnorm: number | bigint }): Changed; (p: number | bigint, dim: number | bigint, options: { maxnorm: number | bigint }): Changed; (p: number | bigint, dim: number | bigint, maxnorm: number | bigint): Changed };
  /** Divides by the p-norm along a dim, or by eps if that is larger. */
  normalize_: { (options?: { p?: number | bigint; dim?: number | readonly number[]; eps?: number | bigint }): Changed; (p: number | bigint, options?: { dim?: number | readonly number[]; eps?: number | bigint }): Changed; (p: number | bigint, dim: number | readonly number[], options?: { eps?: number | bigint }): Changed; (p: number | bigint, dim: number | readonly number[], eps: number | bigint): Changed };
  /** input + alpha × other. */
  add_: { (options: { other: Operand; alpha?: number | bigint }): Changed; (other: Operand, options?: { alpha?: number | bigint }): Changed; (other: Operand, alpha: number | bigint): Changed };
  /** input − alpha × other. */
  sub_: { (options: { other: Operand; alpha?: number | bigint }): Changed; (other: Operand, options?: { alpha?: number | bigint }): Changed; (other: Operand, alpha: number | bigint): Changed };
  /** input × other. */
  mul_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** input ÷ other, as a float unless a rounding mode is given. */
  div_: { (options: { other: Operand; rounding_mode?: "trunc" | "floor" }): Changed; (other: Operand, options?: { rounding_mode?: "trunc" | "floor" }): Changed; (other: Operand, rounding_mode: "trunc" | "floor"): Changed };
  /** The exact remainder, with the sign of input. */
  fmod_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** The remainder with the sign of other. */
  remainder_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** input to the power of other. */
  pow_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** The smaller of each pair; NaN wins. */
  minimum_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** The larger of each pair; NaN wins. */
  maximum_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** The bits set in both. */
  bitwise_and_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** The bits set in either. */
  bitwise_or_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** The bits set in just one. */
  bitwise_xor_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Shifts left by other; a float is multiplied by 2^other. */
  bitwise_left_shift_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Shifts right by other; a float is divided by 2^other. */
  bitwise_right_shift_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Whether input = other. */
  eq_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Whether input ≠ other. */
  ne_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Whether input < other. */
  lt_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Whether input ≤ other. */
  le_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Whether input > other. */
  gt_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Whether input ≥ other. */
  ge_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Whether both are non-zero. */
  logical_and_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Whether either is non-zero. */
  logical_or_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Whether just one is non-zero. */
  logical_xor_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** One value where the mask is true, and input elsewhere. */
  masked_fill_: { (options: { mask: Operand; value: Operand }): Changed; (mask: Operand, options: { value: Operand }): Changed; (mask: Operand, value: Operand): Changed };
  /** Limits each element to [min, max]. */
  clamp_: { (options?: { min?: Operand; max?: Operand }): Changed; (min: Operand, options?: { max?: Operand }): Changed; (min: Operand, max: Operand): Changed };
  /** Replaces NaN and the infinities, by default with the finite extremes. */
  nan_to_num_: { (options?: { nan?: number | bigint; posinf?: number | bigint; neginf?: number | bigint }): Changed; (nan: number | bigint, options?: { posinf?: number | bigint; neginf?: number | bigint }): Changed; (nan: number | bigint, posinf: number | bigint, options?: { neginf?: number | bigint }): Changed; (nan: number | bigint, posinf: number | bigint, neginf: number | bigint): Changed };
  /** The absolute value. */
  abs_: { (): Changed };
  /** −input. */
  neg_: { (): Changed };
  /** −1, 0 or 1; 0 for NaN. */
  sign_: { (): Changed };
  /** The square root. */
  sqrt_: { (): Changed };
  /** 1 ÷ the square root. */
  rsqrt_: { (): Changed };
  /** 1 ÷ input. */
  reciprocal_: { (): Changed };
  /** input × input. */
  square_: { (): Changed };
  /** e to the power of input. */
  exp_: { (): Changed };
  /** exp(input) − 1, accurate near 0. */
  expm1_: { (): Changed };
  /** The natural logarithm. */
  log_: { (): Changed };
  /** log(1 + input), accurate near 0. */
  log1p_: { (): Changed };
  /** The logarithm to base 2. */
  log2_: { (): Changed };
  /** The logarithm to base 10. */
  log10_: { (): Changed };
  /** The sine, of radians. */
  sin_: { (): Changed };
  /** The cosine, of radians. */
  cos_: { (): Changed };
  /** The hyperbolic tangent. */
  tanh_: { (): Changed };
  /** The error function. */
  erf_: { (): Changed };
  /** 1 ÷ (1 + exp(−input)). */
  sigmoid_: { (): Changed };
  /** 0 in place of negative elements. */
  relu_: { (): Changed };
  /** input × the normal distribution function of input. */
  gelu_: { (options?: { approximate?: "none" | "tanh" }): Changed; (approximate: "none" | "tanh"): Changed };
  /** Rounds down. */
  floor_: { (): Changed };
  /** Rounds up. */
  ceil_: { (): Changed };
  /** Rounds toward zero. */
  trunc_: { (): Changed };
  /** Rounds to the nearest, and halves to even. */
  round_: { (options?: { decimals?: number | bigint }): Changed; (decimals: number | bigint): Changed };
  /** Whether each element is zero. */
  logical_not_: { (): Changed };
  /** Flips every bit. */
  bitwise_not_: { (): Changed };
  /** Sets every element to one value. */
  fill_: { (options: { value: Operand }): Changed; (value: Operand): Changed };
  /** Sets every element to zero. */
  zero_: { (): Changed };
  /** Zeroes what is above a diagonal of the last two dims. */
  tril_: { (options?: { diagonal?: number | bigint }): Changed; (diagonal: number | bigint): Changed };
  /** Zeroes what is below a diagonal of the last two dims. */
  triu_: { (options?: { diagonal?: number | bigint }): Changed; (diagonal: number | bigint): Changed };
  /** Replaces a part; a bound outside the tensor is an error. */
  slice_put_: { (options: { slice: string; values: Operand }): Changed; (slice: string, options: { values: Operand }): Changed; (slice: string, values: Operand): Changed };
  /** beta × input + alpha × the product of two matrices. */
  addmm_: { (options: { mat1: Operand; mat2: Operand; beta?: number | bigint; alpha?: number | bigint }): Changed; (mat1: Operand, options: { mat2: Operand; beta?: number | bigint; alpha?: number | bigint }): Changed; (mat1: Operand, mat2: Operand, options?: { beta?: number | bigint; alpha?: number | bigint }): Changed; (mat1: Operand, mat2: Operand, beta: number | bigint, options?: { alpha?: number | bigint }): Changed; (mat1: Operand, mat2: Operand, beta: number | bigint, alpha: number | bigint): Changed };
  /** Grows a tensor along dim 0, at a cost that follows the rows added. */
  append_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** Moves a stored tensor to another name, replacing any tensor there. */
  rename: { (options: { to: string }): Removed; (to: string): Removed };
  /** Removes a stored tensor. */
  delete: { (): Removed };
}
