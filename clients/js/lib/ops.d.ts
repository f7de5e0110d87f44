// Written by scripts/generate, from the rows under core/ops. Change those, not this.

import { Expression, Operand } from "./expression.js";
import { Dtype, Tensor } from "./tensor.js";
import { RunOptions } from "./execute.js";

export type ValuesIndices = { values: Expression; indices: Expression; get(options?: RunOptions): Promise<{ values: Tensor; indices: Tensor }> };

export type HistBinEdges = { hist: Expression; bin_edges: Expression; get(options?: RunOptions): Promise<{ hist: Tensor; bin_edges: Tensor }> };

export type ValuesInverseCounts = { values: Expression; inverse: Expression; counts: Expression; get(options?: RunOptions): Promise<{ values: Tensor; inverse: Tensor; counts: Tensor }> };

export type SignLogabsdet = { sign: Expression; logabsdet: Expression; get(options?: RunOptions): Promise<{ sign: Tensor; logabsdet: Tensor }> };

export type QR = { Q: Expression; R: Expression; get(options?: RunOptions): Promise<{ Q: Tensor; R: Tensor }> };

export type USVh = { U: Expression; S: Expression; Vh: Expression; get(options?: RunOptions): Promise<{ U: Tensor; S: Tensor; Vh: Tensor }> };

export type EigenvaluesEigenvectors = { eigenvalues: Expression; eigenvectors: Expression; get(options?: RunOptions): Promise<{ eigenvalues: Tensor; eigenvectors: Tensor }> };

export type SolutionResidualsRankSingularValues = { solution: Expression; residuals: Expression; rank: Expression; singular_values: Expression; get(options?: RunOptions): Promise<{ solution: Tensor; residuals: Tensor; rank: Tensor; singular_values: Tensor }> };

export class Methods {
  /** The slices along a dim at the given indices. */
  index_select: { (options: { dim: number | bigint; index: Operand }): Expression; (dim: number | bigint, options: { index: Operand }): Expression; (dim: number | bigint, index: Operand): Expression };
  /** Replaces slices along a dim; the last of duplicates wins. */
  index_copy: { (options: { dim: number | bigint; index: Operand; source: Operand }): Expression; (dim: number | bigint, options: { index: Operand; source: Operand }): Expression; (dim: number | bigint, index: Operand, options: { source: Operand }): Expression; (dim: number | bigint, index: Operand, source: Operand): Expression };
  /** Adds alpha × source to slices along a dim, counting duplicates. */
  index_add: { (options: { dim: number | bigint; index: Operand; source: Operand; alpha?: number | bigint }): Expression; (dim: number | bigint, options: { index: Operand; source: Operand; alpha?: number | bigint }): Expression; (dim: number | bigint, index: Operand, options: { source: Operand; alpha?: number | bigint }): Expression; (dim: number | bigint, index: Operand, source: Operand, options?: { alpha?: number | bigint }): Expression; (dim: number | bigint, index: Operand, source: Operand, alpha: number | bigint): Expression };
  /** Fills slices along a dim with one value. */
  index_fill: { (options: { dim: number | bigint; index: Operand; value: Operand }): Expression; (dim: number | bigint, options: { index: Operand; value: Operand }): Expression; (dim: number | bigint, index: Operand, options: { value: Operand }): Expression; (dim: number | bigint, index: Operand, value: Operand): Expression };
  /** Elements of the flattened input, in the shape of the index. */
  take: { (options: { index: Operand }): Expression; (index: Operand): Expression };
  /** Writes or adds to elements of the flattened input. */
  put: { (options: { index: Operand; source: Operand; accumulate?: boolean }): Expression; (index: Operand, options: { source: Operand; accumulate?: boolean }): Expression; (index: Operand, source: Operand, options?: { accumulate?: boolean }): Expression; (index: Operand, source: Operand, accumulate: boolean): Expression };
  /** Indexes leading axes with index tensors, masks or null, as NumPy does. */
  index: { (options: { indices: readonly (Operand | null)[] }): Expression; (indices: readonly (Operand | null)[]): Expression };
  /** Writes or adds to the elements that index would read. */
  index_put: { (options: { indices: readonly (Operand | null)[]; values: Operand; accumulate?: boolean }): Expression; (indices: readonly (Operand | null)[], options: { values: Operand; accumulate?: boolean }): Expression; (indices: readonly (Operand | null)[], values: Operand, options?: { accumulate?: boolean }): Expression; (indices: readonly (Operand | null)[], values: Operand, accumulate: boolean): Expression };
  /** For each element of the index, the element there along a dim. */
  gather: { (options: { dim: number | bigint; index: Operand }): Expression; (dim: number | bigint, options: { index: Operand }): Expression; (dim: number | bigint, index: Operand): Expression };
  /** gather, with input and index broadcast outside the dim. */
  take_along_dim: { (options: { index: Operand; dim?: number | bigint }): Expression; (index: Operand, options?: { dim?: number | bigint }): Expression; (index: Operand, dim: number | bigint): Expression };
  /** Writes to the elements that gather would read. */
  scatter: { (options: { dim: number | bigint; index: Operand; source: Operand }): Expression; (dim: number | bigint, options: { index: Operand; source: Operand }): Expression; (dim: number | bigint, index: Operand, options: { source: Operand }): Expression; (dim: number | bigint, index: Operand, source: Operand): Expression };
  /** Adds to the elements that gather would read, counting duplicates. */
  scatter_add: { (options: { dim: number | bigint; index: Operand; source: Operand }): Expression; (dim: number | bigint, options: { index: Operand; source: Operand }): Expression; (dim: number | bigint, index: Operand, options: { source: Operand }): Expression; (dim: number | bigint, index: Operand, source: Operand): Expression };
  /** A vector of the elements where the mask is true. */
  masked_select: { (options: { mask: Operand }): Expression; (mask: Operand): Expression };
  /** Reduces source into the elements that gather would read. */
  scatter_reduce: { (options: { dim: number | bigint; index: Operand; source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Expression; (dim: number | bigint, options: { index: Operand; source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Expression; (dim: number | bigint, index: Operand, options: { source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Expression; (dim: number | bigint, index: Operand, source: Operand, options: { reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Expression; (dim: number | bigint, index: Operand, source: Operand, reduce: "sum" | "prod" | "mean" | "amax" | "amin", options?: { include_self?: boolean }): Expression; (dim: number | bigint, index: Operand, source: Operand, reduce: "sum" | "prod" | "mean" | "amax" | "amin", include_self: boolean): Expression };
  /** Reduces source into slices along a dim. */
  index_reduce: { (options: { dim: number | bigint; index: Operand; source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Expression; (dim: number | bigint, options: { index: Operand; source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Expression; (dim: number | bigint, index: Operand, options: { source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Expression; (dim: number | bigint, index: Operand, source: Operand, options: { reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Expression; (dim: number | bigint, index: Operand, source: Operand, reduce: "sum" | "prod" | "mean" | "amax" | "amin", options?: { include_self?: boolean }): Expression; (dim: number | bigint, index: Operand, source: Operand, reduce: "sum" | "prod" | "mean" | "amax" | "amin", include_self: boolean): Expression };
  /** The sum; floats add in float64 and round once. */
  sum: { (options?: { dim?: number | readonly number[]; keepdim?: boolean; dtype?: Dtype }): Expression; (dim: number | readonly number[], options?: { keepdim?: boolean; dtype?: Dtype }): Expression; (dim: number | readonly number[], keepdim: boolean, options?: { dtype?: Dtype }): Expression; (dim: number | readonly number[], keepdim: boolean, dtype: Dtype): Expression };
  /** The product; floats multiply in float64 and round once. */
  prod: { (options?: { dim?: number | readonly number[]; keepdim?: boolean; dtype?: Dtype }): Expression; (dim: number | readonly number[], options?: { keepdim?: boolean; dtype?: Dtype }): Expression; (dim: number | readonly number[], keepdim: boolean, options?: { dtype?: Dtype }): Expression; (dim: number | readonly number[], keepdim: boolean, dtype: Dtype): Expression };
  /** The sum of every element, as float64 or a 64-bit integer. */
  sumall: { (): Expression };
  /** The product of every element, as float64 or a 64-bit integer. */
  prodall: { (): Expression };
  /** Running sums along a dim. */
  cumsum: { (options: { dim: number | bigint; dtype?: Dtype }): Expression; (dim: number | bigint, options?: { dtype?: Dtype }): Expression; (dim: number | bigint, dtype: Dtype): Expression };
  /** The arithmetic mean. */
  mean: { (options?: { dim?: number | readonly number[]; keepdim?: boolean; dtype?: Dtype }): Expression; (dim: number | readonly number[], options?: { keepdim?: boolean; dtype?: Dtype }): Expression; (dim: number | readonly number[], keepdim: boolean, options?: { dtype?: Dtype }): Expression; (dim: number | readonly number[], keepdim: boolean, dtype: Dtype): Expression };
  /** The sum, skipping NaN. */
  nansum: { (options?: { dim?: number | readonly number[]; keepdim?: boolean; dtype?: Dtype }): Expression; (dim: number | readonly number[], options?: { keepdim?: boolean; dtype?: Dtype }): Expression; (dim: number | readonly number[], keepdim: boolean, options?: { dtype?: Dtype }): Expression; (dim: number | readonly number[], keepdim: boolean, dtype: Dtype): Expression };
  /** The mean, skipping NaN. */
  nanmean: { (options?: { dim?: number | readonly number[]; keepdim?: boolean; dtype?: Dtype }): Expression; (dim: number | readonly number[], options?: { keepdim?: boolean; dtype?: Dtype }): Expression; (dim: number | readonly number[], keepdim: boolean, options?: { dtype?: Dtype }): Expression; (dim: number | readonly number[], keepdim: boolean, dtype: Dtype): Expression };
  /** The sum of a matrix's main diagonal. */
  trace: { (): Expression };
  /** The number of elements. */
  numel: { (): Expression };
  /** The smallest element; along a dim, with its first index. */
  min: { (options: { dim: number | bigint; keepdim?: boolean }): ValuesIndices; (dim: number | bigint, options?: { keepdim?: boolean }): ValuesIndices; (dim: number | bigint, keepdim: boolean): ValuesIndices; (options?: { keepdim?: boolean }): Expression };
  /** The largest element; along a dim, with its first index. */
  max: { (options: { dim: number | bigint; keepdim?: boolean }): ValuesIndices; (dim: number | bigint, options?: { keepdim?: boolean }): ValuesIndices; (dim: number | bigint, keepdim: boolean): ValuesIndices; (options?: { keepdim?: boolean }): Expression };
  /** The smallest of all elements. */
  minall: { (): Expression };
  /** The largest of all elements. */
  maxall: { (): Expression };
  /** The smallest element over any dims. */
  amin: { (options?: { dim?: number | readonly number[]; keepdim?: boolean }): Expression; (dim: number | readonly number[], options?: { keepdim?: boolean }): Expression; (dim: number | readonly number[], keepdim: boolean): Expression };
  /** The largest element over any dims. */
  amax: { (options?: { dim?: number | readonly number[]; keepdim?: boolean }): Expression; (dim: number | readonly number[], options?: { keepdim?: boolean }): Expression; (dim: number | readonly number[], keepdim: boolean): Expression };
  /** The first index of the smallest element. */
  argmin: { (options?: { dim?: number | bigint; keepdim?: boolean }): Expression; (dim: number | bigint, options?: { keepdim?: boolean }): Expression; (dim: number | bigint, keepdim: boolean): Expression };
  /** The first index of the largest element. */
  argmax: { (options?: { dim?: number | bigint; keepdim?: boolean }): Expression; (dim: number | bigint, options?: { keepdim?: boolean }): Expression; (dim: number | bigint, keepdim: boolean): Expression };
  /** Whether any element is non-zero. */
  any: { (options?: { dim?: number | readonly number[]; keepdim?: boolean }): Expression; (dim: number | readonly number[], options?: { keepdim?: boolean }): Expression; (dim: number | readonly number[], keepdim: boolean): Expression };
  /** Whether every element is non-zero. */
  all: { (options?: { dim?: number | readonly number[]; keepdim?: boolean }): Expression; (dim: number | readonly number[], options?: { keepdim?: boolean }): Expression; (dim: number | readonly number[], keepdim: boolean): Expression };
  /** How many elements are non-zero. */
  count_nonzero: { (options?: { dim?: number | readonly number[] }): Expression; (dim: number | readonly number[]): Expression };
  /** The variance about the mean, divided by n − correction. */
  var: { (options?: { dim?: number | readonly number[]; correction?: number | bigint; keepdim?: boolean; unbiased?: boolean }): Expression; (dim: number | readonly number[], options?: { correction?: number | bigint; keepdim?: boolean; unbiased?: boolean }): Expression; (dim: number | readonly number[], correction: number | bigint, options?: { keepdim?: boolean; unbiased?: boolean }): Expression; (dim: number | readonly number[], correction: number | bigint, keepdim: boolean, options?: { unbiased?: boolean }): Expression; (dim: number | readonly number[], correction: number | bigint, keepdim: boolean, unbiased: boolean): Expression };
  /** The square root of var. */
  std: { (options?: { dim?: number | readonly number[]; correction?: number | bigint; keepdim?: boolean; unbiased?: boolean }): Expression; (dim: number | readonly number[], options?: { correction?: number | bigint; keepdim?: boolean; unbiased?: boolean }): Expression; (dim: number | readonly number[], correction: number | bigint, options?: { keepdim?: boolean; unbiased?: boolean }): Expression; (dim: number | readonly number[], correction: number | bigint, keepdim: boolean, options?: { unbiased?: boolean }): Expression; (dim: number | readonly number[], correction: number | bigint, keepdim: boolean, unbiased: boolean): Expression };
  /** The vector p-norm. */
  norm: { (options?: { p?: number | bigint; dim?: number | readonly number[]; keepdim?: boolean }): Expression; (p: number | bigint, options?: { dim?: number | readonly number[]; keepdim?: boolean }): Expression; (p: number | bigint, dim: number | readonly number[], options?: { keepdim?: boolean }): Expression; (p: number | bigint, dim: number | readonly number[], keepdim: boolean): Expression };
  /** The p-norm of input − other. */
  dist: { (options: { other: Operand; p?: number | bigint }): Expression; (other: Operand, options?: { p?: number | bigint }): Expression; (other: Operand, p: number | bigint): Expression };
  /** Scales down each slice along a dim whose p-norm is over maxnorm. */
  renorm: { (options: { p: number | bigint; dim: number | bigint; maxnorm: number | bigint }): Expression; (p: number | bigint, options: { dim: number | bigint; maxnorm: number | bigint }): Expression; (p: number | bigint, dim: number | bigint, options: { maxnorm: number | bigint }): Expression; (p: number | bigint, dim: number | bigint, maxnorm: number | bigint): Expression };
  /** Divides by the p-norm along a dim, or by eps if that is larger. */
  normalize: { (options?: { p?: number | bigint; dim?: number | readonly number[]; eps?: number | bigint }): Expression; (p: number | bigint, options?: { dim?: number | readonly number[]; eps?: number | bigint }): Expression; (p: number | bigint, dim: number | readonly number[], options?: { eps?: number | bigint }): Expression; (p: number | bigint, dim: number | readonly number[], eps: number | bigint): Expression };
  /** The logarithm of the sum of exponentials, with no overflow. */
  logsumexp: { (options?: { dim?: number | readonly number[]; keepdim?: boolean }): Expression; (dim: number | readonly number[], options?: { keepdim?: boolean }): Expression; (dim: number | readonly number[], keepdim: boolean): Expression };
  /** Exponentials scaled to sum to 1 along a dim. */
  softmax: { (options: { dim: number | bigint; dtype?: Dtype }): Expression; (dim: number | bigint, options?: { dtype?: Dtype }): Expression; (dim: number | bigint, dtype: Dtype): Expression };
  /** The logarithm of softmax. */
  log_softmax: { (options: { dim: number | bigint; dtype?: Dtype }): Expression; (dim: number | bigint, options?: { dtype?: Dtype }): Expression; (dim: number | bigint, dtype: Dtype): Expression };
  /** Running products along a dim. */
  cumprod: { (options: { dim: number | bigint; dtype?: Dtype }): Expression; (dim: number | bigint, options?: { dtype?: Dtype }): Expression; (dim: number | bigint, dtype: Dtype): Expression };
  /** The largest so far along a dim, with its latest index. */
  cummax: { (options: { dim: number | bigint }): ValuesIndices; (dim: number | bigint): ValuesIndices };
  /** The smallest so far along a dim, with its latest index. */
  cummin: { (options: { dim: number | bigint }): ValuesIndices; (dim: number | bigint): ValuesIndices };
  /** Each element less the one before it along a dim, n times over. */
  diff: { (options?: { n?: number | bigint; dim?: number | bigint; prepend?: Operand; append?: Operand }): Expression; (n: number | bigint, options?: { dim?: number | bigint; prepend?: Operand; append?: Operand }): Expression; (n: number | bigint, dim: number | bigint, options?: { prepend?: Operand; append?: Operand }): Expression; (n: number | bigint, dim: number | bigint, prepend: Operand, options?: { append?: Operand }): Expression; (n: number | bigint, dim: number | bigint, prepend: Operand, append: Operand): Expression };
  /** How many elements lie in each bin, leaving out NaN. bins is a count, or edges. */
  histogram: { (options?: { bins?: Operand; range?: Operand; weight?: Operand; density?: boolean }): HistBinEdges; (bins: Operand, options?: { range?: Operand; weight?: Operand; density?: boolean }): HistBinEdges; (bins: Operand, range: Operand, options?: { weight?: Operand; density?: boolean }): HistBinEdges; (bins: Operand, range: Operand, weight: Operand, options?: { density?: boolean }): HistBinEdges; (bins: Operand, range: Operand, weight: Operand, density: boolean): HistBinEdges };
  /** The covariance of each pair of rows, whose columns are observations. */
  cov: { (options?: { correction?: number | bigint; fweights?: Operand; aweights?: Operand }): Expression; (correction: number | bigint, options?: { fweights?: Operand; aweights?: Operand }): Expression; (correction: number | bigint, fweights: Operand, options?: { aweights?: Operand }): Expression; (correction: number | bigint, fweights: Operand, aweights: Operand): Expression };
  /** Pearson's correlation of each pair of rows. */
  corrcoef: { (): Expression };
  /** The k-th smallest element along a dim, from 1, with its index. */
  kthvalue: { (options: { k: number | bigint; dim?: number | bigint; keepdim?: boolean }): ValuesIndices; (k: number | bigint, options?: { dim?: number | bigint; keepdim?: boolean }): ValuesIndices; (k: number | bigint, dim: number | bigint, options?: { keepdim?: boolean }): ValuesIndices; (k: number | bigint, dim: number | bigint, keepdim: boolean): ValuesIndices };
  /** Sorts along a dim; always stable. */
  sort: { (options?: { dim?: number | bigint; descending?: boolean; stable?: boolean }): ValuesIndices; (dim: number | bigint, options?: { descending?: boolean; stable?: boolean }): ValuesIndices; (dim: number | bigint, descending: boolean, options?: { stable?: boolean }): ValuesIndices; (dim: number | bigint, descending: boolean, stable: boolean): ValuesIndices };
  /** The indices that sort gives. */
  argsort: { (options?: { dim?: number | bigint; descending?: boolean; stable?: boolean }): Expression; (dim: number | bigint, options?: { descending?: boolean; stable?: boolean }): Expression; (dim: number | bigint, descending: boolean, options?: { stable?: boolean }): Expression; (dim: number | bigint, descending: boolean, stable: boolean): Expression };
  /** The k largest or smallest along a dim, in order; of those that a mask selects. */
  topk: { (options: { k: number | bigint; dim?: number | bigint; largest?: boolean; sorted?: boolean; mask?: Operand }): ValuesIndices; (k: number | bigint, options?: { dim?: number | bigint; largest?: boolean; sorted?: boolean; mask?: Operand }): ValuesIndices; (k: number | bigint, dim: number | bigint, options?: { largest?: boolean; sorted?: boolean; mask?: Operand }): ValuesIndices; (k: number | bigint, dim: number | bigint, largest: boolean, options?: { sorted?: boolean; mask?: Operand }): ValuesIndices; (k: number | bigint, dim: number | bigint, largest: boolean, sorted: boolean, options?: { mask?: Operand }): ValuesIndices; (k: number | bigint, dim: number | bigint, largest: boolean, sorted: boolean, mask: Operand): ValuesIndices };
  /** The lower middle element; along a dim, with its index. */
  median: { (options: { dim: number | bigint; keepdim?: boolean }): ValuesIndices; (dim: number | bigint, options?: { keepdim?: boolean }): ValuesIndices; (dim: number | bigint, keepdim: boolean): ValuesIndices; (options?: { keepdim?: boolean }): Expression };
  /** The lower middle of all elements. */
  medianall: { (): Expression };
  /** median, skipping NaN. */
  nanmedian: { (options: { dim: number | bigint; keepdim?: boolean }): ValuesIndices; (dim: number | bigint, options?: { keepdim?: boolean }): ValuesIndices; (dim: number | bigint, keepdim: boolean): ValuesIndices; (options?: { keepdim?: boolean }): Expression };
  /** Quantiles along a dim; a vector q adds a first dim. */
  quantile: { (options: { q: Operand; dim?: number | bigint; keepdim?: boolean; interpolation?: "linear" | "lower" | "higher" | "midpoint" | "nearest" }): Expression; (q: Operand, options?: { dim?: number | bigint; keepdim?: boolean; interpolation?: "linear" | "lower" | "higher" | "midpoint" | "nearest" }): Expression; (q: Operand, dim: number | bigint, options?: { keepdim?: boolean; interpolation?: "linear" | "lower" | "higher" | "midpoint" | "nearest" }): Expression; (q: Operand, dim: number | bigint, keepdim: boolean, options?: { interpolation?: "linear" | "lower" | "higher" | "midpoint" | "nearest" }): Expression; (q: Operand, dim: number | bigint, keepdim: boolean, interpolation: "linear" | "lower" | "higher" | "midpoint" | "nearest"): Expression };
  /** quantile, skipping NaN. */
  nanquantile: { (options: { q: Operand; dim?: number | bigint; keepdim?: boolean; interpolation?: "linear" | "lower" | "higher" | "midpoint" | "nearest" }): Expression; (q: Operand, options?: { dim?: number | bigint; keepdim?: boolean; interpolation?: "linear" | "lower" | "higher" | "midpoint" | "nearest" }): Expression; (q: Operand, dim: number | bigint, options?: { keepdim?: boolean; interpolation?: "linear" | "lower" | "higher" | "midpoint" | "nearest" }): Expression; (q: Operand, dim: number | bigint, keepdim: boolean, options?: { interpolation?: "linear" | "lower" | "higher" | "midpoint" | "nearest" }): Expression; (q: Operand, dim: number | bigint, keepdim: boolean, interpolation: "linear" | "lower" | "higher" | "midpoint" | "nearest"): Expression };
  /** The distinct elements in order, where each input went, and their counts. */
  unique: { (): ValuesInverseCounts };
  /** Which of the buckets between ascending boundaries each element is in. */
  bucketize: { (options: { boundaries: Operand; right?: boolean }): Expression; (boundaries: Operand, options?: { right?: boolean }): Expression; (boundaries: Operand, right: boolean): Expression };
  /** Where each id of other first lies in the vector input; or missing. */
  lookup: { (options: { other: Operand; missing?: number | bigint }): Expression; (other: Operand, options?: { missing?: number | bigint }): Expression; (other: Operand, missing: number | bigint): Expression };
  /** The smallest of the commonest elements along a dim, with its last index. */
  mode: { (options?: { dim?: number | bigint; keepdim?: boolean }): ValuesIndices; (dim: number | bigint, options?: { keepdim?: boolean }): ValuesIndices; (dim: number | bigint, keepdim: boolean): ValuesIndices };
  /** Whether each element is among those of other. */
  isin: { (options: { other: Operand; invert?: boolean }): Expression; (other: Operand, options?: { invert?: boolean }): Expression; (other: Operand, invert: boolean): Expression };
  /** How often each integer from 0 up occurs, or the sum of its weights. */
  bincount: { (options?: { weights?: Operand; minlength?: number | bigint }): Expression; (weights: Operand, options?: { minlength?: number | bigint }): Expression; (weights: Operand, minlength: number | bigint): Expression };
  /** Reduces bags of a table's rows, cut by offsets or by a 2-D index. */
  embedding_bag: { (options: { index: Operand; offsets?: Operand; mode?: "sum" | "mean" | "max" }): Expression; (index: Operand, options?: { offsets?: Operand; mode?: "sum" | "mean" | "max" }): Expression; (index: Operand, offsets: Operand, options?: { mode?: "sum" | "mean" | "max" }): Expression; (index: Operand, offsets: Operand, mode: "sum" | "mean" | "max"): Expression };
  /** A statistic of each of size groups of rows, skipping NaN. */
  group_reduce: { (options: { index: Operand; size: number | bigint; reduce: "count" | "sum" | "mean" | "min" | "max" | "quantile" | "var" | "std"; q?: Operand; correction?: number | bigint }): Expression; (index: Operand, options: { size: number | bigint; reduce: "count" | "sum" | "mean" | "min" | "max" | "quantile" | "var" | "std"; q?: Operand; correction?: number | bigint }): Expression; (index: Operand, size: number | bigint, options: { reduce: "count" | "sum" | "mean" | "min" | "max" | "quantile" | "var" | "std"; q?: Operand; correction?: number | bigint }): Expression; (index: Operand, size: number | bigint, reduce: "count" | "sum" | "mean" | "min" | "max" | "quantile" | "var" | "std", options?: { q?: Operand; correction?: number | bigint }): Expression; (index: Operand, size: number | bigint, reduce: "count" | "sum" | "mean" | "min" | "max" | "quantile" | "var" | "std", q: Operand, options?: { correction?: number | bigint }): Expression; (index: Operand, size: number | bigint, reduce: "count" | "sum" | "mean" | "min" | "max" | "quantile" | "var" | "std", q: Operand, correction: number | bigint): Expression };
  /** input + alpha × other. */
  add: { (options: { other: Operand; alpha?: number | bigint }): Expression; (other: Operand, options?: { alpha?: number | bigint }): Expression; (other: Operand, alpha: number | bigint): Expression };
  /** input − alpha × other. */
  sub: { (options: { other: Operand; alpha?: number | bigint }): Expression; (other: Operand, options?: { alpha?: number | bigint }): Expression; (other: Operand, alpha: number | bigint): Expression };
  /** input × other. */
  mul: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** input ÷ other, as a float unless a rounding mode is given. */
  div: { (options: { other: Operand; rounding_mode?: "trunc" | "floor" }): Expression; (other: Operand, options?: { rounding_mode?: "trunc" | "floor" }): Expression; (other: Operand, rounding_mode: "trunc" | "floor"): Expression };
  /** input ÷ other, rounded down. */
  floor_divide: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The exact remainder, with the sign of input. */
  fmod: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The remainder with the sign of other. */
  remainder: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** input to the power of other. */
  pow: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The angle of the point (other, input), from −π to π. */
  atan2: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The square root of input² + other², with no overflow. */
  hypot: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** log(exp(input) + exp(other)), with no overflow. */
  logaddexp: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** input + weight × (other − input). */
  lerp: { (options: { other: Operand; weight: Operand }): Expression; (other: Operand, options: { weight: Operand }): Expression; (other: Operand, weight: Operand): Expression };
  /** The smaller of each pair; NaN wins. */
  minimum: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The larger of each pair; NaN wins. */
  maximum: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The bits set in both. */
  bitwise_and: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The bits set in either. */
  bitwise_or: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The bits set in just one. */
  bitwise_xor: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Shifts left by other; a float is multiplied by 2^other. */
  bitwise_left_shift: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Shifts right by other; a float is divided by 2^other. */
  bitwise_right_shift: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether input = other. */
  eq: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether input ≠ other. */
  ne: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether input < other. */
  lt: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether input ≤ other. */
  le: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether input > other. */
  gt: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether input ≥ other. */
  ge: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether both are non-zero. */
  logical_and: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether either is non-zero. */
  logical_or: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether just one is non-zero. */
  logical_xor: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether two tensors have the same shape and equal elements. */
  equal: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Whether input is within atol + rtol × abs(other) of other. */
  isclose: { (options: { other: Operand; rtol?: number | bigint; atol?: number | bigint; equal_nan?: boolean }): Expression; (other: Operand, options?: { rtol?: number | bigint; atol?: number | bigint; equal_nan?: boolean }): Expression; (other: Operand, rtol: number | bigint, options?: { atol?: number | bigint; equal_nan?: boolean }): Expression; (other: Operand, rtol: number | bigint, atol: number | bigint, options?: { equal_nan?: boolean }): Expression; (other: Operand, rtol: number | bigint, atol: number | bigint, equal_nan: boolean): Expression };
  /** One value where the mask is true, and input elsewhere. */
  masked_fill: { (options: { mask: Operand; value: Operand }): Expression; (mask: Operand, options: { value: Operand }): Expression; (mask: Operand, value: Operand): Expression };
  /** Limits each element to [min, max]. */
  clamp: { (options?: { min?: Operand; max?: Operand }): Expression; (min: Operand, options?: { max?: Operand }): Expression; (min: Operand, max: Operand): Expression };
  /** Replaces NaN and the infinities, by default with the finite extremes. */
  nan_to_num: { (options?: { nan?: number | bigint; posinf?: number | bigint; neginf?: number | bigint }): Expression; (nan: number | bigint, options?: { posinf?: number | bigint; neginf?: number | bigint }): Expression; (nan: number | bigint, posinf: number | bigint, options?: { neginf?: number | bigint }): Expression; (nan: number | bigint, posinf: number | bigint, neginf: number | bigint): Expression };
  /** The absolute value. */
  abs: { (): Expression };
  /** −input. */
  neg: { (): Expression };
  /** −1, 0 or 1; 0 for NaN. */
  sign: { (): Expression };
  /** The square root. */
  sqrt: { (): Expression };
  /** 1 ÷ the square root. */
  rsqrt: { (): Expression };
  /** 1 ÷ input. */
  reciprocal: { (): Expression };
  /** input × input. */
  square: { (): Expression };
  /** e to the power of input. */
  exp: { (): Expression };
  /** exp(input) − 1, accurate near 0. */
  expm1: { (): Expression };
  /** The natural logarithm. */
  log: { (): Expression };
  /** log(1 + input), accurate near 0. */
  log1p: { (): Expression };
  /** The logarithm to base 2. */
  log2: { (): Expression };
  /** The logarithm to base 10. */
  log10: { (): Expression };
  /** The sine, of radians. */
  sin: { (): Expression };
  /** The cosine, of radians. */
  cos: { (): Expression };
  /** The tangent, of radians. */
  tan: { (): Expression };
  /** The inverse sine. */
  asin: { (): Expression };
  /** The inverse cosine. */
  acos: { (): Expression };
  /** The inverse tangent. */
  atan: { (): Expression };
  /** The hyperbolic sine. */
  sinh: { (): Expression };
  /** The hyperbolic cosine. */
  cosh: { (): Expression };
  /** The hyperbolic tangent. */
  tanh: { (): Expression };
  /** The inverse hyperbolic sine. */
  asinh: { (): Expression };
  /** The inverse hyperbolic cosine. */
  acosh: { (): Expression };
  /** The inverse hyperbolic tangent. */
  atanh: { (): Expression };
  /** The error function. */
  erf: { (): Expression };
  /** 1 − erf(input), accurate where that is small. */
  erfc: { (): Expression };
  /** The logarithm of the absolute value of the gamma function. */
  lgamma: { (): Expression };
  /** 1 ÷ (1 + exp(−input)). */
  sigmoid: { (): Expression };
  /** 0 in place of negative elements. */
  relu: { (): Expression };
  /** Negative elements times negative_slope, and the others as they are. */
  leaky_relu: { (options?: { negative_slope?: number | bigint }): Expression; (negative_slope: number | bigint): Expression };
  /** alpha × expm1 of negative elements, and the others as they are. */
  elu: { (options?: { alpha?: number | bigint }): Expression; (alpha: number | bigint): Expression };
  /** input × sigmoid(input). */
  silu: { (): Expression };
  /** log(1 + exp(beta × input)) ÷ beta; or input, where beta × input passes threshold. */
  softplus: { (options?: { beta?: number | bigint; threshold?: number | bigint }): Expression; (beta: number | bigint, options?: { threshold?: number | bigint }): Expression; (beta: number | bigint, threshold: number | bigint): Expression };
  /** input × the normal distribution function of input. */
  gelu: { (options?: { approximate?: "none" | "tanh" }): Expression; (approximate: "none" | "tanh"): Expression };
  /** Rounds down. */
  floor: { (): Expression };
  /** Rounds up. */
  ceil: { (): Expression };
  /** Rounds toward zero. */
  trunc: { (): Expression };
  /** Rounds to the nearest, and halves to even. */
  round: { (options?: { decimals?: number | bigint }): Expression; (decimals: number | bigint): Expression };
  /** Whether each element is NaN. */
  isnan: { (): Expression };
  /** Whether each element is infinite. */
  isinf: { (): Expression };
  /** Whether each element is neither NaN nor infinite. */
  isfinite: { (): Expression };
  /** Whether each element is zero. */
  logical_not: { (): Expression };
  /** Flips every bit. */
  bitwise_not: { (): Expression };
  /** Zeros in the shape of input. */
  zeros_like: { (options?: { dtype?: Dtype }): Expression; (dtype: Dtype): Expression };
  /** Ones in the shape of input. */
  ones_like: { (options?: { dtype?: Dtype }): Expression; (dtype: Dtype): Expression };
  /** One value in the shape of input. */
  full_like: { (options: { value: Operand; dtype?: Dtype }): Expression; (value: Operand, options?: { dtype?: Dtype }): Expression; (value: Operand, dtype: Dtype): Expression };
  /** Sets every element to one value. */
  fill: { (options: { value: Operand }): Expression; (value: Operand): Expression };
  /** Sets every element to zero. */
  zero: { (): Expression };
  /** Zeroes what is above a diagonal of the last two dims. */
  tril: { (options?: { diagonal?: number | bigint }): Expression; (diagonal: number | bigint): Expression };
  /** Zeroes what is below a diagonal of the last two dims. */
  triu: { (options?: { diagonal?: number | bigint }): Expression; (diagonal: number | bigint): Expression };
  /** A diagonal of a matrix, or a matrix with a vector on a diagonal. */
  diag: { (options?: { diagonal?: number | bigint }): Expression; (diagonal: number | bigint): Expression };
  /** A matrix with a vector on its main diagonal. */
  diag1d: { (): Expression };
  /** A last dim of zeros, with a 1 at each element's class. */
  one_hot: { (options?: { num_classes?: number | bigint }): Expression; (num_classes: number | bigint): Expression };
  /** The coordinates of the non-zero elements, one row each. */
  nonzero: { (): Expression };
  /** Classes drawn in proportion to each row's weights. */
  multinomial: { (options: { num_samples: number | bigint; replacement?: boolean; seed?: number | bigint }): Expression; (num_samples: number | bigint, options?: { replacement?: boolean; seed?: number | bigint }): Expression; (num_samples: number | bigint, replacement: boolean, options?: { seed?: number | bigint }): Expression };
  /** The same elements in another shape; one dim may be −1. */
  reshape: { (options: { shape: number | readonly number[] }): Expression; (shape: number | readonly number[]): Expression; (...sizes: number[]): Expression };
  /** Converts to a dtype; with exact, refuses values that it cannot hold. */
  cast: { (options: { dtype: Dtype; exact?: boolean }): Expression; (dtype: Dtype, options?: { exact?: boolean }): Expression; (dtype: Dtype, exact: boolean): Expression };
  /** The input as it is. Storing it copies nothing until one of them changes. */
  clone: { (): Expression };
  /** A part, in NumPy's syntax. */
  slice: { (options: { slice: string }): Expression; (slice: string): Expression };
  /** Replaces a part; a bound outside the tensor is an error. */
  slice_put: { (options: { slice: string; values: Operand }): Expression; (slice: string, options: { values: Operand }): Expression; (slice: string, values: Operand): Expression };
  /** Swaps two dims. */
  transpose: { (options: { dim0: number | bigint; dim1: number | bigint }): Expression; (dim0: number | bigint, options: { dim1: number | bigint }): Expression; (dim0: number | bigint, dim1: number | bigint): Expression };
  /** A matrix's transpose; a vector stays as it is. */
  t: { (): Expression };
  /** Puts the dims in another order. */
  permute: { (options: { dims: number | readonly number[] }): Expression; (dims: number | readonly number[]): Expression; (...sizes: number[]): Expression };
  /** Reverses along dims. */
  flip: { (options: { dims: number | readonly number[] }): Expression; (dims: number | readonly number[]): Expression; (...sizes: number[]): Expression };
  /** length positions along a dim, from start on. */
  narrow: { (options: { dim: number | bigint; start: number | bigint; length: number | bigint }): Expression; (dim: number | bigint, options: { start: number | bigint; length: number | bigint }): Expression; (dim: number | bigint, start: number | bigint, options: { length: number | bigint }): Expression; (dim: number | bigint, start: number | bigint, length: number | bigint): Expression };
  /** The diagonal of two dims, as a last dim. */
  diagonal: { (options?: { offset?: number | bigint; dim1?: number | bigint; dim2?: number | bigint }): Expression; (offset: number | bigint, options?: { dim1?: number | bigint; dim2?: number | bigint }): Expression; (offset: number | bigint, dim1: number | bigint, options?: { dim2?: number | bigint }): Expression; (offset: number | bigint, dim1: number | bigint, dim2: number | bigint): Expression };
  /** Windows that slide along a dim, with their elements in a last dim. */
  unfold: { (options: { dim: number | bigint; size: number | bigint; step: number | bigint }): Expression; (dim: number | bigint, options: { size: number | bigint; step: number | bigint }): Expression; (dim: number | bigint, size: number | bigint, options: { step: number | bigint }): Expression; (dim: number | bigint, size: number | bigint, step: number | bigint): Expression };
  /** Removes dims of size 1. */
  squeeze: { (options?: { dim?: number | readonly number[] }): Expression; (dim: number | readonly number[]): Expression };
  /** Inserts a dim of size 1. */
  unsqueeze: { (options: { dim: number | bigint }): Expression; (dim: number | bigint): Expression };
  /** Merges a range of dims. */
  flatten: { (options?: { start_dim?: number | bigint; end_dim?: number | bigint }): Expression; (start_dim: number | bigint, options?: { end_dim?: number | bigint }): Expression; (start_dim: number | bigint, end_dim: number | bigint): Expression };
  /** Broadcasts to a shape; −1 keeps a dim. */
  expand: { (options: { shape: number | readonly number[] }): Expression; (shape: number | readonly number[]): Expression; (...sizes: number[]): Expression };
  /** Shifts along dims, with what falls off the end put first. */
  roll: { (options: { shifts: number | readonly number[]; dims?: number | readonly number[] }): Expression; (shifts: number | readonly number[], options?: { dims?: number | readonly number[] }): Expression; (shifts: number | readonly number[], dims: number | readonly number[]): Expression };
  /** Repeats the whole input along its last dims. */
  tile: { (options: { dims: number | readonly number[] }): Expression; (dims: number | readonly number[]): Expression; (...sizes: number[]): Expression };
  /** Repeats the whole input along each dim. */
  repeat: { (options: { repeats: number | readonly number[] }): Expression; (repeats: number | readonly number[]): Expression; (...sizes: number[]): Expression };
  /** Repeats each slice along a dim, by one count or by its own. */
  repeat_interleave: { (options: { repeats: Operand; dim?: number | bigint }): Expression; (repeats: Operand, options?: { dim?: number | bigint }): Expression; (repeats: Operand, dim: number | bigint): Expression };
  /** The matrix product; leading dims are batches, and broadcast. */
  matmul: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The product of two matrices. */
  mm: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The product of a matrix and a vector. */
  mv: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The products of two batches of matrices. */
  bmm: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The dot product of two vectors. */
  dot: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** Every element of one vector times every element of another. */
  outer: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The Kronecker product: a block of other for each element of input. */
  kron: { (options: { other: Operand }): Expression; (other: Operand): Expression };
  /** The cross products of vectors of 3 along a dim. */
  cross: { (options: { other: Operand; dim?: number | bigint }): Expression; (other: Operand, options?: { dim?: number | bigint }): Expression; (other: Operand, dim: number | bigint): Expression };
  /** beta × input + alpha × the product of two matrices. */
  addmm: { (options: { mat1: Operand; mat2: Operand; beta?: number | bigint; alpha?: number | bigint }): Expression; (mat1: Operand, options: { mat2: Operand; beta?: number | bigint; alpha?: number | bigint }): Expression; (mat1: Operand, mat2: Operand, options?: { beta?: number | bigint; alpha?: number | bigint }): Expression; (mat1: Operand, mat2: Operand, beta: number | bigint, options?: { alpha?: number | bigint }): Expression; (mat1: Operand, mat2: Operand, beta: number | bigint, alpha: number | bigint): Expression };
  /** input times the transpose of weight, plus bias. */
  linear: { (options: { weight: Operand; bias?: Operand }): Expression; (weight: Operand, options?: { bias?: Operand }): Expression; (weight: Operand, bias: Operand): Expression };
  /** gain × the squared distance from each row of input to each of other. */
  match: { (options: { other: Operand; gain?: number | bigint }): Expression; (other: Operand, options?: { gain?: number | bigint }): Expression; (other: Operand, gain: number | bigint): Expression };
  /** The p-norm distance from each row of input to each of other. */
  cdist: { (options: { other: Operand; p?: number | bigint }): Expression; (other: Operand, options?: { p?: number | bigint }): Expression; (other: Operand, p: number | bigint): Expression };
  /** The cosine of the angle between vectors along a dim. */
  cosine_similarity: { (options: { other: Operand; dim?: number | bigint; eps?: number | bigint }): Expression; (other: Operand, options?: { dim?: number | bigint; eps?: number | bigint }): Expression; (other: Operand, dim: number | bigint, options?: { eps?: number | bigint }): Expression; (other: Operand, dim: number | bigint, eps: number | bigint): Expression };
  /** Sums products over the last dims of input and the first of other, or listed ones. */
  tensordot: { (options: { other: Operand; dims?: Operand }): Expression; (other: Operand, options?: { dims?: Operand }): Expression; (other: Operand, dims: Operand): Expression };
  /** The x for which input × x = other; or x × input, unless left. */
  solve: { (options: { other: Operand; left?: boolean }): Expression; (other: Operand, options?: { left?: boolean }): Expression; (other: Operand, left: boolean): Expression };
  /** solve, from the upper or the lower triangle of input. */
  solve_triangular: { (options: { other: Operand; upper: boolean; left?: boolean; unitriangular?: boolean }): Expression; (other: Operand, options: { upper: boolean; left?: boolean; unitriangular?: boolean }): Expression; (other: Operand, upper: boolean, options?: { left?: boolean; unitriangular?: boolean }): Expression; (other: Operand, upper: boolean, left: boolean, options?: { unitriangular?: boolean }): Expression; (other: Operand, upper: boolean, left: boolean, unitriangular: boolean): Expression };
  /** The inverse. */
  inv: { (): Expression };
  /** The determinant. */
  det: { (): Expression };
  /** The determinant's sign, and the logarithm of its absolute value. */
  slogdet: { (): SignLogabsdet };
  /** The triangular L for which L × Lᵀ = input; with upper, Lᵀ. */
  cholesky: { (options?: { upper?: boolean }): Expression; (upper: boolean): Expression };
  /** Q with orthonormal columns and upper triangular R, for which Q × R = input. */
  qr: { (options?: { mode?: "reduced" | "complete" | "r" }): QR; (mode: "reduced" | "complete" | "r"): QR };
  /** The singular value decomposition, U × diag(S) × Vh = input. */
  svd: { (options?: { full_matrices?: boolean }): USVh; (full_matrices: boolean): USVh };
  /** The singular values, largest first. */
  svdvals: { (): Expression };
  /** A symmetric matrix's eigenvalues, ascending, and its eigenvectors, as columns. */
  eigh: { (options?: { UPLO?: "L" | "U" }): EigenvaluesEigenvectors; (UPLO: "L" | "U"): EigenvaluesEigenvectors };
  /** A symmetric matrix's eigenvalues, ascending. */
  eigvalsh: { (options?: { UPLO?: "L" | "U" }): Expression; (UPLO: "L" | "U"): Expression };
  /** Eigenvalues and eigenvectors, with real and imaginary parts in a last dim. */
  eig: { (): EigenvaluesEigenvectors };
  /** Eigenvalues, with real and imaginary parts in a last dim. */
  eigvals: { (): Expression };
  /** The shortest x that minimises the norm of input × x − other. */
  lstsq: { (options: { other: Operand; rcond?: number | bigint; driver?: "gelsy" | "gelsd" }): SolutionResidualsRankSingularValues; (other: Operand, options?: { rcond?: number | bigint; driver?: "gelsy" | "gelsd" }): SolutionResidualsRankSingularValues; (other: Operand, rcond: number | bigint, options?: { driver?: "gelsy" | "gelsd" }): SolutionResidualsRankSingularValues; (other: Operand, rcond: number | bigint, driver: "gelsy" | "gelsd"): SolutionResidualsRankSingularValues };
  /** The pseudoinverse, without the singular values that the tolerances rule out. */
  pinv: { (options?: { rtol?: number | bigint; atol?: number | bigint }): Expression; (rtol: number | bigint, options?: { atol?: number | bigint }): Expression };
  /** How many singular values pass atol, and rtol × the largest. */
  matrix_rank: { (options?: { atol?: number | bigint; rtol?: number | bigint }): Expression; (atol: number | bigint, options?: { rtol?: number | bigint }): Expression };
  /** A matrix multiplied by itself n times; its inverse, if n is negative. */
  matrix_power: { (options: { n: number | bigint }): Expression; (n: number | bigint): Expression };
  /** Slides weight [filters, channels, w] along input [batch, channels, w]. */
  conv1d: { (options: { weight: Operand; bias?: Operand; stride?: number | readonly number[]; padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, options?: { bias?: Operand; stride?: number | readonly number[]; padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, options?: { stride?: number | readonly number[]; padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], options?: { padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[] | "valid" | "same", options?: { dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[] | "valid" | "same", dilation: number | readonly number[], options?: { groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[] | "valid" | "same", dilation: number | readonly number[], groups: number | bigint): Expression };
  /** Slides weight [filters, channels, h, w] over input [batch, channels, h, w]. */
  conv2d: { (options: { weight: Operand; bias?: Operand; stride?: number | readonly number[]; padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, options?: { bias?: Operand; stride?: number | readonly number[]; padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, options?: { stride?: number | readonly number[]; padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], options?: { padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[] | "valid" | "same", options?: { dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[] | "valid" | "same", dilation: number | readonly number[], options?: { groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[] | "valid" | "same", dilation: number | readonly number[], groups: number | bigint): Expression };
  /** conv2d, with a depth before the height. */
  conv3d: { (options: { weight: Operand; bias?: Operand; stride?: number | readonly number[]; padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, options?: { bias?: Operand; stride?: number | readonly number[]; padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, options?: { stride?: number | readonly number[]; padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], options?: { padding?: number | readonly number[] | "valid" | "same"; dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[] | "valid" | "same", options?: { dilation?: number | readonly number[]; groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[] | "valid" | "same", dilation: number | readonly number[], options?: { groups?: number | bigint }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[] | "valid" | "same", dilation: number | readonly number[], groups: number | bigint): Expression };
  /** Adds up a copy of weight [channels, filters, w] for each element. */
  conv_transpose1d: { (options: { weight: Operand; bias?: Operand; stride?: number | readonly number[]; padding?: number | readonly number[]; output_padding?: number | readonly number[]; groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, options?: { bias?: Operand; stride?: number | readonly number[]; padding?: number | readonly number[]; output_padding?: number | readonly number[]; groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, options?: { stride?: number | readonly number[]; padding?: number | readonly number[]; output_padding?: number | readonly number[]; groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], options?: { padding?: number | readonly number[]; output_padding?: number | readonly number[]; groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[], options?: { output_padding?: number | readonly number[]; groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[], output_padding: number | readonly number[], options?: { groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[], output_padding: number | readonly number[], groups: number | bigint, options?: { dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[], output_padding: number | readonly number[], groups: number | bigint, dilation: number | readonly number[]): Expression };
  /** Adds up a copy of weight [channels, filters, h, w] for each element. */
  conv_transpose2d: { (options: { weight: Operand; bias?: Operand; stride?: number | readonly number[]; padding?: number | readonly number[]; output_padding?: number | readonly number[]; groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, options?: { bias?: Operand; stride?: number | readonly number[]; padding?: number | readonly number[]; output_padding?: number | readonly number[]; groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, options?: { stride?: number | readonly number[]; padding?: number | readonly number[]; output_padding?: number | readonly number[]; groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], options?: { padding?: number | readonly number[]; output_padding?: number | readonly number[]; groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[], options?: { output_padding?: number | readonly number[]; groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[], output_padding: number | readonly number[], options?: { groups?: number | bigint; dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[], output_padding: number | readonly number[], groups: number | bigint, options?: { dilation?: number | readonly number[] }): Expression; (weight: Operand, bias: Operand, stride: number | readonly number[], padding: number | readonly number[], output_padding: number | readonly number[], groups: number | bigint, dilation: number | readonly number[]): Expression };
  /** Convolves a matrix, or planes of them, with the kernel other. */
  conv2: { (options: { other: Operand; mode?: "valid" | "full" }): Expression; (other: Operand, options?: { mode?: "valid" | "full" }): Expression; (other: Operand, mode: "valid" | "full"): Expression };
  /** conv2 with the kernel not flipped: the cross-correlation. */
  xcorr2: { (options: { other: Operand; mode?: "valid" | "full" }): Expression; (other: Operand, options?: { mode?: "valid" | "full" }): Expression; (other: Operand, mode: "valid" | "full"): Expression };
  /** The largest of each window along the last dim. */
  max_pool1d: { (options: { kernel_size: number | readonly number[]; stride?: number | readonly number[]; padding?: number | readonly number[]; dilation?: number | readonly number[]; ceil_mode?: boolean }): Expression; (kernel_size: number | readonly number[], options?: { stride?: number | readonly number[]; padding?: number | readonly number[]; dilation?: number | readonly number[]; ceil_mode?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], options?: { padding?: number | readonly number[]; dilation?: number | readonly number[]; ceil_mode?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], options?: { dilation?: number | readonly number[]; ceil_mode?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], dilation: number | readonly number[], options?: { ceil_mode?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], dilation: number | readonly number[], ceil_mode: boolean): Expression };
  /** The largest of each window over the last two dims. */
  max_pool2d: { (options: { kernel_size: number | readonly number[]; stride?: number | readonly number[]; padding?: number | readonly number[]; dilation?: number | readonly number[]; ceil_mode?: boolean }): Expression; (kernel_size: number | readonly number[], options?: { stride?: number | readonly number[]; padding?: number | readonly number[]; dilation?: number | readonly number[]; ceil_mode?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], options?: { padding?: number | readonly number[]; dilation?: number | readonly number[]; ceil_mode?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], options?: { dilation?: number | readonly number[]; ceil_mode?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], dilation: number | readonly number[], options?: { ceil_mode?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], dilation: number | readonly number[], ceil_mode: boolean): Expression };
  /** The mean of each window along the last dim. */
  avg_pool1d: { (options: { kernel_size: number | readonly number[]; stride?: number | readonly number[]; padding?: number | readonly number[]; ceil_mode?: boolean; count_include_pad?: boolean }): Expression; (kernel_size: number | readonly number[], options?: { stride?: number | readonly number[]; padding?: number | readonly number[]; ceil_mode?: boolean; count_include_pad?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], options?: { padding?: number | readonly number[]; ceil_mode?: boolean; count_include_pad?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], options?: { ceil_mode?: boolean; count_include_pad?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], ceil_mode: boolean, options?: { count_include_pad?: boolean }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], ceil_mode: boolean, count_include_pad: boolean): Expression };
  /** The mean of each window over the last two dims. */
  avg_pool2d: { (options: { kernel_size: number | readonly number[]; stride?: number | readonly number[]; padding?: number | readonly number[]; ceil_mode?: boolean; count_include_pad?: boolean; divisor_override?: number | bigint }): Expression; (kernel_size: number | readonly number[], options?: { stride?: number | readonly number[]; padding?: number | readonly number[]; ceil_mode?: boolean; count_include_pad?: boolean; divisor_override?: number | bigint }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], options?: { padding?: number | readonly number[]; ceil_mode?: boolean; count_include_pad?: boolean; divisor_override?: number | bigint }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], options?: { ceil_mode?: boolean; count_include_pad?: boolean; divisor_override?: number | bigint }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], ceil_mode: boolean, options?: { count_include_pad?: boolean; divisor_override?: number | bigint }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], ceil_mode: boolean, count_include_pad: boolean, options?: { divisor_override?: number | bigint }): Expression; (kernel_size: number | readonly number[], stride: number | readonly number[], padding: number | readonly number[], ceil_mode: boolean, count_include_pad: boolean, divisor_override: number | bigint): Expression };
  /** The means of windows that cut the last two dims into output_size. */
  adaptive_avg_pool2d: { (options: { output_size: number | readonly number[] }): Expression; (output_size: number | readonly number[]): Expression; (...sizes: number[]): Expression };
  /** Adds elements before and after the last dims, last dim first; or removes them. */
  pad: { (options: { pad: number | readonly number[]; mode?: "constant" | "reflect" | "replicate" | "circular"; value?: number | bigint }): Expression; (pad: number | readonly number[], options?: { mode?: "constant" | "reflect" | "replicate" | "circular"; value?: number | bigint }): Expression; (pad: number | readonly number[], mode: "constant" | "reflect" | "replicate" | "circular", options?: { value?: number | bigint }): Expression; (pad: number | readonly number[], mode: "constant" | "reflect" | "replicate" | "circular", value: number | bigint): Expression };
  /** Resamples the dims after the batch and the channels. */
  interpolate: { (options?: { size?: number | readonly number[]; scale_factor?: Operand; mode?: "nearest" | "linear" | "bilinear" | "trilinear"; align_corners?: boolean }): Expression; (size: number | readonly number[], options?: { scale_factor?: Operand; mode?: "nearest" | "linear" | "bilinear" | "trilinear"; align_corners?: boolean }): Expression; (size: number | readonly number[], scale_factor: Operand, options?: { mode?: "nearest" | "linear" | "bilinear" | "trilinear"; align_corners?: boolean }): Expression; (size: number | readonly number[], scale_factor: Operand, mode: "nearest" | "linear" | "bilinear" | "trilinear", options?: { align_corners?: boolean }): Expression; (size: number | readonly number[], scale_factor: Operand, mode: "nearest" | "linear" | "bilinear" | "trilinear", align_corners: boolean): Expression };
  /** Standardises over the last dim, then scales and shifts. */
  layer_norm: { (options?: { weight?: Operand; bias?: Operand; eps?: number | bigint }): Expression };
  /** Divides by the root of the mean square over the last dim, then scales. */
  rms_norm: { (options?: { weight?: Operand; eps?: number | bigint }): Expression };
  /** Standardises over each group of channels, then scales and shifts each channel. */
  group_norm: { (options: { num_groups: number | bigint; weight?: Operand; bias?: Operand; eps?: number | bigint }): Expression; (num_groups: number | bigint, options?: { weight?: Operand; bias?: Operand; eps?: number | bigint }): Expression; (num_groups: number | bigint, weight: Operand, options?: { bias?: Operand; eps?: number | bigint }): Expression; (num_groups: number | bigint, weight: Operand, bias: Operand, options?: { eps?: number | bigint }): Expression; (num_groups: number | bigint, weight: Operand, bias: Operand, eps: number | bigint): Expression };
  /** Standardises each channel by its given mean and variance, then scales and shifts. */
  batch_norm: { (options: { running_mean: Operand; running_var: Operand; weight?: Operand; bias?: Operand; training?: boolean; eps?: number | bigint }): Expression; (running_mean: Operand, options: { running_var: Operand; weight?: Operand; bias?: Operand; training?: boolean; eps?: number | bigint }): Expression; (running_mean: Operand, running_var: Operand, options?: { weight?: Operand; bias?: Operand; training?: boolean; eps?: number | bigint }): Expression; (running_mean: Operand, running_var: Operand, weight: Operand, options?: { bias?: Operand; training?: boolean; eps?: number | bigint }): Expression; (running_mean: Operand, running_var: Operand, weight: Operand, bias: Operand, options?: { training?: boolean; eps?: number | bigint }): Expression; (running_mean: Operand, running_var: Operand, weight: Operand, bias: Operand, training: boolean, options?: { eps?: number | bigint }): Expression };
  /** softmax(input × keyᵀ × scale) × value, over the keys that are not masked. */
  scaled_dot_product_attention: { (options: { key: Operand; value: Operand; attn_mask?: Operand; dropout_p?: number | bigint; is_causal?: boolean; scale?: number | bigint; enable_gqa?: boolean }): Expression; (key: Operand, options: { value: Operand; attn_mask?: Operand; dropout_p?: number | bigint; is_causal?: boolean; scale?: number | bigint; enable_gqa?: boolean }): Expression; (key: Operand, value: Operand, options?: { attn_mask?: Operand; dropout_p?: number | bigint; is_causal?: boolean; scale?: number | bigint; enable_gqa?: boolean }): Expression; (key: Operand, value: Operand, attn_mask: Operand, options?: { dropout_p?: number | bigint; is_causal?: boolean; scale?: number | bigint; enable_gqa?: boolean }): Expression; (key: Operand, value: Operand, attn_mask: Operand, dropout_p: number | bigint, options?: { is_causal?: boolean; scale?: number | bigint; enable_gqa?: boolean }): Expression; (key: Operand, value: Operand, attn_mask: Operand, dropout_p: number | bigint, is_causal: boolean, options?: { scale?: number | bigint; enable_gqa?: boolean }): Expression; (key: Operand, value: Operand, attn_mask: Operand, dropout_p: number | bigint, is_causal: boolean, scale: number | bigint, options?: { enable_gqa?: boolean }): Expression; (key: Operand, value: Operand, attn_mask: Operand, dropout_p: number | bigint, is_causal: boolean, scale: number | bigint, enable_gqa: boolean): Expression };
}

export class Makers {
  /** Where each element would go in a sorted sequence. */
  searchsorted: { (options: { sorted_sequence: Operand; input: Operand; right?: boolean; side?: "left" | "right" }): Expression; (sorted_sequence: Operand, options: { input: Operand; right?: boolean; side?: "left" | "right" }): Expression; (sorted_sequence: Operand, input: Operand, options?: { right?: boolean; side?: "left" | "right" }): Expression; (sorted_sequence: Operand, input: Operand, right: boolean, options?: { side?: "left" | "right" }): Expression; (sorted_sequence: Operand, input: Operand, right: boolean, side: "left" | "right"): Expression };
  /** input where the condition holds, and other elsewhere. */
  where: { (options: { condition: Operand; input: Operand; other: Operand }): Expression; (condition: Operand, options: { input: Operand; other: Operand }): Expression; (condition: Operand, input: Operand, options: { other: Operand }): Expression; (condition: Operand, input: Operand, other: Operand): Expression };
  /** A tensor of zeros. */
  zeros: { (options: { shape: number | readonly number[]; dtype?: Dtype }): Expression; (shape: number | readonly number[], options?: { dtype?: Dtype }): Expression; (shape: number | readonly number[], dtype: Dtype): Expression; (...sizes: number[]): Expression; (...args: [...number[], { dtype?: Dtype }]): Expression };
  /** A tensor of ones. */
  ones: { (options: { shape: number | readonly number[]; dtype?: Dtype }): Expression; (shape: number | readonly number[], options?: { dtype?: Dtype }): Expression; (shape: number | readonly number[], dtype: Dtype): Expression; (...sizes: number[]): Expression; (...args: [...number[], { dtype?: Dtype }]): Expression };
  /** A tensor of one value. */
  full: { (options: { shape: number | readonly number[]; value: Operand; dtype?: Dtype }): Expression; (shape: number | readonly number[], options: { value: Operand; dtype?: Dtype }): Expression; (shape: number | readonly number[], value: Operand, options?: { dtype?: Dtype }): Expression; (shape: number | readonly number[], value: Operand, dtype: Dtype): Expression };
  /** An n × m matrix with ones on its diagonal; m is n by default. */
  eye: { (options: { n: number | bigint; m?: number | bigint; dtype?: Dtype }): Expression; (n: number | bigint, options?: { m?: number | bigint; dtype?: Dtype }): Expression; (n: number | bigint, m: number | bigint, options?: { dtype?: Dtype }): Expression; (n: number | bigint, m: number | bigint, dtype: Dtype): Expression };
  /** From start up to end, without it, in steps. */
  arange: { (options: { start?: number | bigint; end: number | bigint; step?: number | bigint; dtype?: Dtype }): Expression; (start: number | bigint, options: { end: number | bigint; step?: number | bigint; dtype?: Dtype }): Expression; (start: number | bigint, end: number | bigint, options?: { step?: number | bigint; dtype?: Dtype }): Expression; (start: number | bigint, end: number | bigint, step: number | bigint, options?: { dtype?: Dtype }): Expression; (start: number | bigint, end: number | bigint, step: number | bigint, dtype: Dtype): Expression; (end: number | bigint, options?: { step?: number | bigint; dtype?: Dtype }): Expression; (end: number | bigint, step: number | bigint, options?: { dtype?: Dtype }): Expression; (end: number | bigint, step: number | bigint, dtype: Dtype): Expression };
  /** From start up to end, with it, in steps. */
  range: { (options: { start?: number | bigint; end: number | bigint; step?: number | bigint; dtype?: Dtype }): Expression; (start: number | bigint, options: { end: number | bigint; step?: number | bigint; dtype?: Dtype }): Expression; (start: number | bigint, end: number | bigint, options?: { step?: number | bigint; dtype?: Dtype }): Expression; (start: number | bigint, end: number | bigint, step: number | bigint, options?: { dtype?: Dtype }): Expression; (start: number | bigint, end: number | bigint, step: number | bigint, dtype: Dtype): Expression; (end: number | bigint, options?: { step?: number | bigint; dtype?: Dtype }): Expression; (end: number | bigint, step: number | bigint, options?: { dtype?: Dtype }): Expression; (end: number | bigint, step: number | bigint, dtype: Dtype): Expression };
  /** Evenly spaced values from start to end, with both. */
  linspace: { (options: { start: number | bigint; end: number | bigint; steps: number | bigint; dtype?: Dtype }): Expression; (start: number | bigint, options: { end: number | bigint; steps: number | bigint; dtype?: Dtype }): Expression; (start: number | bigint, end: number | bigint, options: { steps: number | bigint; dtype?: Dtype }): Expression; (start: number | bigint, end: number | bigint, steps: number | bigint, options?: { dtype?: Dtype }): Expression; (start: number | bigint, end: number | bigint, steps: number | bigint, dtype: Dtype): Expression };
  /** Uniform floats in [0, 1). */
  rand: { (options: { shape: number | readonly number[]; seed?: number | bigint; dtype?: Dtype }): Expression; (shape: number | readonly number[], options?: { seed?: number | bigint; dtype?: Dtype }): Expression; (...sizes: number[]): Expression; (...args: [...number[], { seed?: number | bigint; dtype?: Dtype }]): Expression };
  /** Standard normal floats. */
  randn: { (options: { shape: number | readonly number[]; seed?: number | bigint; dtype?: Dtype }): Expression; (shape: number | readonly number[], options?: { seed?: number | bigint; dtype?: Dtype }): Expression; (...sizes: number[]): Expression; (...args: [...number[], { seed?: number | bigint; dtype?: Dtype }]): Expression };
  /** Uniform integers in [low, high). */
  randint: { (options: { low?: number | bigint; high: number | bigint; shape: number | readonly number[]; seed?: number | bigint; dtype?: Dtype }): Expression; (low: number | bigint, options: { high: number | bigint; shape: number | readonly number[]; seed?: number | bigint; dtype?: Dtype }): Expression; (low: number | bigint, high: number | bigint, options: { shape: number | readonly number[]; seed?: number | bigint; dtype?: Dtype }): Expression; (low: number | bigint, high: number | bigint, shape: number | readonly number[], options?: { seed?: number | bigint; dtype?: Dtype }): Expression; (high: number | bigint, options: { shape: number | readonly number[]; seed?: number | bigint; dtype?: Dtype }): Expression; (high: number | bigint, shape: number | readonly number[], options?: { seed?: number | bigint; dtype?: Dtype }): Expression };
  /** The integers below n, in a random order. */
  randperm: { (options: { n: number | bigint; seed?: number | bigint; dtype?: Dtype }): Expression; (n: number | bigint, options?: { seed?: number | bigint; dtype?: Dtype }): Expression };
  /** Joins tensors along a dim that they have. */
  cat: { (options: { tensors: readonly Operand[]; dim?: number | bigint }): Expression; (tensors: readonly Operand[], options?: { dim?: number | bigint }): Expression; (tensors: readonly Operand[], dim: number | bigint): Expression };
  /** Joins tensors of one shape along a new dim. */
  stack: { (options: { tensors: readonly Operand[]; dim?: number | bigint }): Expression; (tensors: readonly Operand[], options?: { dim?: number | bigint }): Expression; (tensors: readonly Operand[], dim: number | bigint): Expression };
  /** Sums of products, in Einstein's notation. */
  einsum: { (options: { equation: string; tensors: readonly Operand[] }): Expression; (equation: string, options: { tensors: readonly Operand[] }): Expression; (equation: string, tensors: readonly Operand[]): Expression; (equation: string, ...tensors: Operand[]): Expression };
}

export class InPlaceMethods<Changed> extends Methods {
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
  /** Reduces source into the elements that gather would read. */
  scatter_reduce_: { (options: { dim: number | bigint; index: Operand; source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Changed; (dim: number | bigint, options: { index: Operand; source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Changed; (dim: number | bigint, index: Operand, options: { source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Changed; (dim: number | bigint, index: Operand, source: Operand, options: { reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Changed; (dim: number | bigint, index: Operand, source: Operand, reduce: "sum" | "prod" | "mean" | "amax" | "amin", options?: { include_self?: boolean }): Changed; (dim: number | bigint, index: Operand, source: Operand, reduce: "sum" | "prod" | "mean" | "amax" | "amin", include_self: boolean): Changed };
  /** Reduces source into slices along a dim. */
  index_reduce_: { (options: { dim: number | bigint; index: Operand; source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Changed; (dim: number | bigint, options: { index: Operand; source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Changed; (dim: number | bigint, index: Operand, options: { source: Operand; reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Changed; (dim: number | bigint, index: Operand, source: Operand, options: { reduce: "sum" | "prod" | "mean" | "amax" | "amin"; include_self?: boolean }): Changed; (dim: number | bigint, index: Operand, source: Operand, reduce: "sum" | "prod" | "mean" | "amax" | "amin", options?: { include_self?: boolean }): Changed; (dim: number | bigint, index: Operand, source: Operand, reduce: "sum" | "prod" | "mean" | "amax" | "amin", include_self: boolean): Changed };
  /** Running sums along a dim. */
  cumsum_: { (options: { dim: number | bigint; dtype?: Dtype }): Changed; (dim: number | bigint, options?: { dtype?: Dtype }): Changed; (dim: number | bigint, dtype: Dtype): Changed };
  /** Scales down each slice along a dim whose p-norm is over maxnorm. */
  renorm_: { (options: { p: number | bigint; dim: number | bigint; maxnorm: number | bigint }): Changed; (p: number | bigint, options: { dim: number | bigint; maxnorm: number | bigint }): Changed; (p: number | bigint, dim: number | bigint, options: { maxnorm: number | bigint }): Changed; (p: number | bigint, dim: number | bigint, maxnorm: number | bigint): Changed };
  /** Divides by the p-norm along a dim, or by eps if that is larger. */
  normalize_: { (options?: { p?: number | bigint; dim?: number | readonly number[]; eps?: number | bigint }): Changed; (p: number | bigint, options?: { dim?: number | readonly number[]; eps?: number | bigint }): Changed; (p: number | bigint, dim: number | readonly number[], options?: { eps?: number | bigint }): Changed; (p: number | bigint, dim: number | readonly number[], eps: number | bigint): Changed };
  /** Running products along a dim. */
  cumprod_: { (options: { dim: number | bigint; dtype?: Dtype }): Changed; (dim: number | bigint, options?: { dtype?: Dtype }): Changed; (dim: number | bigint, dtype: Dtype): Changed };
  /** input + alpha × other. */
  add_: { (options: { other: Operand; alpha?: number | bigint }): Changed; (other: Operand, options?: { alpha?: number | bigint }): Changed; (other: Operand, alpha: number | bigint): Changed };
  /** input − alpha × other. */
  sub_: { (options: { other: Operand; alpha?: number | bigint }): Changed; (other: Operand, options?: { alpha?: number | bigint }): Changed; (other: Operand, alpha: number | bigint): Changed };
  /** input × other. */
  mul_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** input ÷ other, as a float unless a rounding mode is given. */
  div_: { (options: { other: Operand; rounding_mode?: "trunc" | "floor" }): Changed; (other: Operand, options?: { rounding_mode?: "trunc" | "floor" }): Changed; (other: Operand, rounding_mode: "trunc" | "floor"): Changed };
  /** input ÷ other, rounded down. */
  floor_divide_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** The exact remainder, with the sign of input. */
  fmod_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** The remainder with the sign of other. */
  remainder_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** input to the power of other. */
  pow_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** The angle of the point (other, input), from −π to π. */
  atan2_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** The square root of input² + other², with no overflow. */
  hypot_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** log(exp(input) + exp(other)), with no overflow. */
  logaddexp_: { (options: { other: Operand }): Changed; (other: Operand): Changed };
  /** input + weight × (other − input). */
  lerp_: { (options: { other: Operand; weight: Operand }): Changed; (other: Operand, options: { weight: Operand }): Changed; (other: Operand, weight: Operand): Changed };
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
  /** The tangent, of radians. */
  tan_: { (): Changed };
  /** The inverse sine. */
  asin_: { (): Changed };
  /** The inverse cosine. */
  acos_: { (): Changed };
  /** The inverse tangent. */
  atan_: { (): Changed };
  /** The hyperbolic sine. */
  sinh_: { (): Changed };
  /** The hyperbolic cosine. */
  cosh_: { (): Changed };
  /** The hyperbolic tangent. */
  tanh_: { (): Changed };
  /** The inverse hyperbolic sine. */
  asinh_: { (): Changed };
  /** The inverse hyperbolic cosine. */
  acosh_: { (): Changed };
  /** The inverse hyperbolic tangent. */
  atanh_: { (): Changed };
  /** The error function. */
  erf_: { (): Changed };
  /** 1 − erf(input), accurate where that is small. */
  erfc_: { (): Changed };
  /** The logarithm of the absolute value of the gamma function. */
  lgamma_: { (): Changed };
  /** 1 ÷ (1 + exp(−input)). */
  sigmoid_: { (): Changed };
  /** 0 in place of negative elements. */
  relu_: { (): Changed };
  /** Negative elements times negative_slope, and the others as they are. */
  leaky_relu_: { (options?: { negative_slope?: number | bigint }): Changed; (negative_slope: number | bigint): Changed };
  /** alpha × expm1 of negative elements, and the others as they are. */
  elu_: { (options?: { alpha?: number | bigint }): Changed; (alpha: number | bigint): Changed };
  /** input × sigmoid(input). */
  silu_: { (): Changed };
  /** log(1 + exp(beta × input)) ÷ beta; or input, where beta × input passes threshold. */
  softplus_: { (options?: { beta?: number | bigint; threshold?: number | bigint }): Changed; (beta: number | bigint, options?: { threshold?: number | bigint }): Changed; (beta: number | bigint, threshold: number | bigint): Changed };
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
}
