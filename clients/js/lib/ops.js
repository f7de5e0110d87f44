// Written by scripts/generate, from the rows under core/ops. Change those, not this.
/* eslint-disable max-len */

export class Methods {
  index_select(...args) { return this._call({ op: "index_select", params: { dim: "int", index: "tensor" } }, args); }
  index_copy(...args) { return this._call({ op: "index_copy", params: { dim: "int", index: "tensor", source: "tensor" } }, args); }
  index_add(...args) { return this._call({ op: "index_add", params: { dim: "int", index: "tensor", source: "tensor", alpha: "number" } }, args); }
  index_fill(...args) { return this._call({ op: "index_fill", params: { dim: "int", index: "tensor", value: "tensor" } }, args); }
  take(...args) { return this._call({ op: "take", params: { index: "tensor" } }, args); }
  put(...args) { return this._call({ op: "put", params: { index: "tensor", source: "tensor", accumulate: "bool" } }, args); }
  index(...args) { return this._call({ op: "index", params: { indices: "indices" } }, args); }
  index_put(...args) { return this._call({ op: "index_put", params: { indices: "indices", values: "tensor", accumulate: "bool" } }, args); }
  gather(...args) { return this._call({ op: "gather", params: { dim: "int", index: "tensor" } }, args); }
  take_along_dim(...args) { return this._call({ op: "take_along_dim", params: { index: "tensor", dim: "int" } }, args); }
  scatter(...args) { return this._call({ op: "scatter", params: { dim: "int", index: "tensor", source: "tensor" } }, args); }
  scatter_add(...args) { return this._call({ op: "scatter_add", params: { dim: "int", index: "tensor", source: "tensor" } }, args); }
  masked_select(...args) { return this._call({ op: "masked_select", params: { mask: "tensor" } }, args); }
  scatter_reduce(...args) { return this._call({ op: "scatter_reduce", params: { dim: "int", index: "tensor", source: "tensor", reduce: "choice", include_self: "bool" } }, args); }
  index_reduce(...args) { return this._call({ op: "index_reduce", params: { dim: "int", index: "tensor", source: "tensor", reduce: "choice", include_self: "bool" } }, args); }
  sum(...args) { return this._call({ op: "sum", params: { dim: "ints", keepdim: "bool", dtype: "dtype" } }, args); }
  prod(...args) { return this._call({ op: "prod", params: { dim: "ints", keepdim: "bool", dtype: "dtype" } }, args); }
  sumall(...args) { return this._call({ op: "sumall", params: {} }, args); }
  prodall(...args) { return this._call({ op: "prodall", params: {} }, args); }
  cumsum(...args) { return this._call({ op: "cumsum", params: { dim: "int", dtype: "dtype" } }, args); }
  mean(...args) { return this._call({ op: "mean", params: { dim: "ints", keepdim: "bool", dtype: "dtype" } }, args); }
  nansum(...args) { return this._call({ op: "nansum", params: { dim: "ints", keepdim: "bool", dtype: "dtype" } }, args); }
  nanmean(...args) { return this._call({ op: "nanmean", params: { dim: "ints", keepdim: "bool", dtype: "dtype" } }, args); }
  trace(...args) { return this._call({ op: "trace", params: {} }, args); }
  numel(...args) { return this._call({ op: "numel", params: {} }, args); }
  min(...args) { return this._call({ op: "min", params: { dim: "int", keepdim: "bool" }, results: ["values", "indices"], resultsNeedDim: true }, args); }
  max(...args) { return this._call({ op: "max", params: { dim: "int", keepdim: "bool" }, results: ["values", "indices"], resultsNeedDim: true }, args); }
  minall(...args) { return this._call({ op: "minall", params: {} }, args); }
  maxall(...args) { return this._call({ op: "maxall", params: {} }, args); }
  amin(...args) { return this._call({ op: "amin", params: { dim: "ints", keepdim: "bool" } }, args); }
  amax(...args) { return this._call({ op: "amax", params: { dim: "ints", keepdim: "bool" } }, args); }
  argmin(...args) { return this._call({ op: "argmin", params: { dim: "int", keepdim: "bool" } }, args); }
  argmax(...args) { return this._call({ op: "argmax", params: { dim: "int", keepdim: "bool" } }, args); }
  any(...args) { return this._call({ op: "any", params: { dim: "ints", keepdim: "bool" } }, args); }
  all(...args) { return this._call({ op: "all", params: { dim: "ints", keepdim: "bool" } }, args); }
  count_nonzero(...args) { return this._call({ op: "count_nonzero", params: { dim: "ints" } }, args); }
  var(...args) { return this._call({ op: "var", params: { dim: "ints", correction: "number", keepdim: "bool", unbiased: "bool" } }, args); }
  std(...args) { return this._call({ op: "std", params: { dim: "ints", correction: "number", keepdim: "bool", unbiased: "bool" } }, args); }
  norm(...args) { return this._call({ op: "norm", params: { p: "number", dim: "ints", keepdim: "bool" } }, args); }
  dist(...args) { return this._call({ op: "dist", params: { other: "tensor", p: "number" } }, args); }
  renorm(...args) { return this._call({ op: "renorm", params: { p: "number", dim: "int", maxnorm: "number" } }, args); }
  normalize(...args) { return this._call({ op: "normalize", params: { p: "number", dim: "ints", eps: "number" } }, args); }
  logsumexp(...args) { return this._call({ op: "logsumexp", params: { dim: "ints", keepdim: "bool" } }, args); }
  softmax(...args) { return this._call({ op: "softmax", params: { dim: "int", dtype: "dtype" } }, args); }
  log_softmax(...args) { return this._call({ op: "log_softmax", params: { dim: "int", dtype: "dtype" } }, args); }
  cumprod(...args) { return this._call({ op: "cumprod", params: { dim: "int", dtype: "dtype" } }, args); }
  cummax(...args) { return this._call({ op: "cummax", params: { dim: "int" }, results: ["values", "indices"] }, args); }
  cummin(...args) { return this._call({ op: "cummin", params: { dim: "int" }, results: ["values", "indices"] }, args); }
  diff(...args) { return this._call({ op: "diff", params: { n: "int", dim: "int", prepend: "tensor", append: "tensor" } }, args); }
  histogram(...args) { return this._call({ op: "histogram", params: { bins: "tensor", range: "tensor", weight: "tensor", density: "bool" }, results: ["hist", "bin_edges"] }, args); }
  cov(...args) { return this._call({ op: "cov", params: { correction: "number", fweights: "tensor", aweights: "tensor" } }, args); }
  corrcoef(...args) { return this._call({ op: "corrcoef", params: {} }, args); }
  kthvalue(...args) { return this._call({ op: "kthvalue", params: { k: "int", dim: "int", keepdim: "bool" }, results: ["values", "indices"] }, args); }
  sort(...args) { return this._call({ op: "sort", params: { dim: "int", descending: "bool", stable: "bool" }, results: ["values", "indices"] }, args); }
  argsort(...args) { return this._call({ op: "argsort", params: { dim: "int", descending: "bool", stable: "bool" } }, args); }
  topk(...args) { return this._call({ op: "topk", params: { k: "int", dim: "int", largest: "bool", sorted: "bool", mask: "tensor" }, results: ["values", "indices"] }, args); }
  median(...args) { return this._call({ op: "median", params: { dim: "int", keepdim: "bool" }, results: ["values", "indices"], resultsNeedDim: true }, args); }
  medianall(...args) { return this._call({ op: "medianall", params: {} }, args); }
  nanmedian(...args) { return this._call({ op: "nanmedian", params: { dim: "int", keepdim: "bool" }, results: ["values", "indices"], resultsNeedDim: true }, args); }
  quantile(...args) { return this._call({ op: "quantile", params: { q: "tensor", dim: "int", keepdim: "bool", interpolation: "choice" } }, args); }
  nanquantile(...args) { return this._call({ op: "nanquantile", params: { q: "tensor", dim: "int", keepdim: "bool", interpolation: "choice" } }, args); }
  unique(...args) { return this._call({ op: "unique", params: {}, results: ["values", "inverse", "counts"] }, args); }
  bucketize(...args) { return this._call({ op: "bucketize", params: { boundaries: "tensor", right: "bool" } }, args); }
  lookup(...args) { return this._call({ op: "lookup", params: { other: "tensor", missing: "int" } }, args); }
  mode(...args) { return this._call({ op: "mode", params: { dim: "int", keepdim: "bool" }, results: ["values", "indices"] }, args); }
  isin(...args) { return this._call({ op: "isin", params: { other: "tensor", invert: "bool" } }, args); }
  bincount(...args) { return this._call({ op: "bincount", params: { weights: "tensor", minlength: "int" } }, args); }
  embedding_bag(...args) { return this._call({ op: "embedding_bag", params: { index: "tensor", offsets: "tensor", mode: "choice" } }, args); }
  group_reduce(...args) { return this._call({ op: "group_reduce", params: { index: "tensor", size: "int", reduce: "choice", q: "tensor", correction: "number" } }, args); }
  add(...args) { return this._call({ op: "add", params: { other: "tensor", alpha: "number" } }, args); }
  sub(...args) { return this._call({ op: "sub", params: { other: "tensor", alpha: "number" } }, args); }
  mul(...args) { return this._call({ op: "mul", params: { other: "tensor" } }, args); }
  div(...args) { return this._call({ op: "div", params: { other: "tensor", rounding_mode: "choice" } }, args); }
  floor_divide(...args) { return this._call({ op: "floor_divide", params: { other: "tensor" } }, args); }
  fmod(...args) { return this._call({ op: "fmod", params: { other: "tensor" } }, args); }
  remainder(...args) { return this._call({ op: "remainder", params: { other: "tensor" } }, args); }
  pow(...args) { return this._call({ op: "pow", params: { other: "tensor" } }, args); }
  atan2(...args) { return this._call({ op: "atan2", params: { other: "tensor" } }, args); }
  hypot(...args) { return this._call({ op: "hypot", params: { other: "tensor" } }, args); }
  logaddexp(...args) { return this._call({ op: "logaddexp", params: { other: "tensor" } }, args); }
  lerp(...args) { return this._call({ op: "lerp", params: { other: "tensor", weight: "tensor" } }, args); }
  minimum(...args) { return this._call({ op: "minimum", params: { other: "tensor" } }, args); }
  maximum(...args) { return this._call({ op: "maximum", params: { other: "tensor" } }, args); }
  bitwise_and(...args) { return this._call({ op: "bitwise_and", params: { other: "tensor" } }, args); }
  bitwise_or(...args) { return this._call({ op: "bitwise_or", params: { other: "tensor" } }, args); }
  bitwise_xor(...args) { return this._call({ op: "bitwise_xor", params: { other: "tensor" } }, args); }
  bitwise_left_shift(...args) { return this._call({ op: "bitwise_left_shift", params: { other: "tensor" } }, args); }
  bitwise_right_shift(...args) { return this._call({ op: "bitwise_right_shift", params: { other: "tensor" } }, args); }
  eq(...args) { return this._call({ op: "eq", params: { other: "tensor" } }, args); }
  ne(...args) { return this._call({ op: "ne", params: { other: "tensor" } }, args); }
  lt(...args) { return this._call({ op: "lt", params: { other: "tensor" } }, args); }
  le(...args) { return this._call({ op: "le", params: { other: "tensor" } }, args); }
  gt(...args) { return this._call({ op: "gt", params: { other: "tensor" } }, args); }
  ge(...args) { return this._call({ op: "ge", params: { other: "tensor" } }, args); }
  logical_and(...args) { return this._call({ op: "logical_and", params: { other: "tensor" } }, args); }
  logical_or(...args) { return this._call({ op: "logical_or", params: { other: "tensor" } }, args); }
  logical_xor(...args) { return this._call({ op: "logical_xor", params: { other: "tensor" } }, args); }
  equal(...args) { return this._call({ op: "equal", params: { other: "tensor" } }, args); }
  isclose(...args) { return this._call({ op: "isclose", params: { other: "tensor", rtol: "number", atol: "number", equal_nan: "bool" } }, args); }
  masked_fill(...args) { return this._call({ op: "masked_fill", params: { mask: "tensor", value: "tensor" } }, args); }
  clamp(...args) { return this._call({ op: "clamp", params: { min: "tensor", max: "tensor" } }, args); }
  nan_to_num(...args) { return this._call({ op: "nan_to_num", params: { nan: "number", posinf: "number", neginf: "number" } }, args); }
  abs(...args) { return this._call({ op: "abs", params: {} }, args); }
  neg(...args) { return this._call({ op: "neg", params: {} }, args); }
  sign(...args) { return this._call({ op: "sign", params: {} }, args); }
  sqrt(...args) { return this._call({ op: "sqrt", params: {} }, args); }
  rsqrt(...args) { return this._call({ op: "rsqrt", params: {} }, args); }
  reciprocal(...args) { return this._call({ op: "reciprocal", params: {} }, args); }
  square(...args) { return this._call({ op: "square", params: {} }, args); }
  exp(...args) { return this._call({ op: "exp", params: {} }, args); }
  expm1(...args) { return this._call({ op: "expm1", params: {} }, args); }
  log(...args) { return this._call({ op: "log", params: {} }, args); }
  log1p(...args) { return this._call({ op: "log1p", params: {} }, args); }
  log2(...args) { return this._call({ op: "log2", params: {} }, args); }
  log10(...args) { return this._call({ op: "log10", params: {} }, args); }
  sin(...args) { return this._call({ op: "sin", params: {} }, args); }
  cos(...args) { return this._call({ op: "cos", params: {} }, args); }
  tan(...args) { return this._call({ op: "tan", params: {} }, args); }
  asin(...args) { return this._call({ op: "asin", params: {} }, args); }
  acos(...args) { return this._call({ op: "acos", params: {} }, args); }
  atan(...args) { return this._call({ op: "atan", params: {} }, args); }
  sinh(...args) { return this._call({ op: "sinh", params: {} }, args); }
  cosh(...args) { return this._call({ op: "cosh", params: {} }, args); }
  tanh(...args) { return this._call({ op: "tanh", params: {} }, args); }
  asinh(...args) { return this._call({ op: "asinh", params: {} }, args); }
  acosh(...args) { return this._call({ op: "acosh", params: {} }, args); }
  atanh(...args) { return this._call({ op: "atanh", params: {} }, args); }
  erf(...args) { return this._call({ op: "erf", params: {} }, args); }
  erfc(...args) { return this._call({ op: "erfc", params: {} }, args); }
  lgamma(...args) { return this._call({ op: "lgamma", params: {} }, args); }
  sigmoid(...args) { return this._call({ op: "sigmoid", params: {} }, args); }
  relu(...args) { return this._call({ op: "relu", params: {} }, args); }
  leaky_relu(...args) { return this._call({ op: "leaky_relu", params: { negative_slope: "number" } }, args); }
  elu(...args) { return this._call({ op: "elu", params: { alpha: "number" } }, args); }
  silu(...args) { return this._call({ op: "silu", params: {} }, args); }
  softplus(...args) { return this._call({ op: "softplus", params: { beta: "number", threshold: "number" } }, args); }
  gelu(...args) { return this._call({ op: "gelu", params: { approximate: "choice" } }, args); }
  floor(...args) { return this._call({ op: "floor", params: {} }, args); }
  ceil(...args) { return this._call({ op: "ceil", params: {} }, args); }
  trunc(...args) { return this._call({ op: "trunc", params: {} }, args); }
  round(...args) { return this._call({ op: "round", params: { decimals: "int" } }, args); }
  isnan(...args) { return this._call({ op: "isnan", params: {} }, args); }
  isinf(...args) { return this._call({ op: "isinf", params: {} }, args); }
  isfinite(...args) { return this._call({ op: "isfinite", params: {} }, args); }
  logical_not(...args) { return this._call({ op: "logical_not", params: {} }, args); }
  bitwise_not(...args) { return this._call({ op: "bitwise_not", params: {} }, args); }
  zeros_like(...args) { return this._call({ op: "zeros_like", params: { dtype: "dtype" } }, args); }
  ones_like(...args) { return this._call({ op: "ones_like", params: { dtype: "dtype" } }, args); }
  full_like(...args) { return this._call({ op: "full_like", params: { value: "tensor", dtype: "dtype" } }, args); }
  fill(...args) { return this._call({ op: "fill", params: { value: "tensor" } }, args); }
  zero(...args) { return this._call({ op: "zero", params: {} }, args); }
  tril(...args) { return this._call({ op: "tril", params: { diagonal: "int" } }, args); }
  triu(...args) { return this._call({ op: "triu", params: { diagonal: "int" } }, args); }
  diag(...args) { return this._call({ op: "diag", params: { diagonal: "int" } }, args); }
  diag1d(...args) { return this._call({ op: "diag1d", params: {} }, args); }
  one_hot(...args) { return this._call({ op: "one_hot", params: { num_classes: "int" } }, args); }
  nonzero(...args) { return this._call({ op: "nonzero", params: {} }, args); }
  multinomial(...args) { return this._call({ op: "multinomial", params: { num_samples: "int", replacement: "bool", seed: "number" }, byName: 1 }, args); }
  reshape(...args) { return this._call({ op: "reshape", params: { shape: "ints" }, variadic: true }, args); }
  cast(...args) { return this._call({ op: "cast", params: { dtype: "dtype", exact: "bool" } }, args); }
  clone(...args) { return this._call({ op: "clone", params: {} }, args); }
  slice(...args) { return this._call({ op: "slice", params: { slice: "text" } }, args); }
  slice_put(...args) { return this._call({ op: "slice_put", params: { slice: "text", values: "tensor" } }, args); }
  transpose(...args) { return this._call({ op: "transpose", params: { dim0: "int", dim1: "int" } }, args); }
  t(...args) { return this._call({ op: "t", params: {} }, args); }
  permute(...args) { return this._call({ op: "permute", params: { dims: "ints" }, variadic: true }, args); }
  flip(...args) { return this._call({ op: "flip", params: { dims: "ints" }, variadic: true }, args); }
  narrow(...args) { return this._call({ op: "narrow", params: { dim: "int", start: "int", length: "int" } }, args); }
  diagonal(...args) { return this._call({ op: "diagonal", params: { offset: "int", dim1: "int", dim2: "int" } }, args); }
  unfold(...args) { return this._call({ op: "unfold", params: { dim: "int", size: "int", step: "int" } }, args); }
  squeeze(...args) { return this._call({ op: "squeeze", params: { dim: "ints" } }, args); }
  unsqueeze(...args) { return this._call({ op: "unsqueeze", params: { dim: "int" } }, args); }
  flatten(...args) { return this._call({ op: "flatten", params: { start_dim: "int", end_dim: "int" } }, args); }
  expand(...args) { return this._call({ op: "expand", params: { shape: "ints" }, variadic: true }, args); }
  roll(...args) { return this._call({ op: "roll", params: { shifts: "ints", dims: "ints" } }, args); }
  tile(...args) { return this._call({ op: "tile", params: { dims: "ints" }, variadic: true }, args); }
  repeat(...args) { return this._call({ op: "repeat", params: { repeats: "ints" }, variadic: true }, args); }
  repeat_interleave(...args) { return this._call({ op: "repeat_interleave", params: { repeats: "tensor", dim: "int" } }, args); }
  matmul(...args) { return this._call({ op: "matmul", params: { other: "tensor" } }, args); }
  mm(...args) { return this._call({ op: "mm", params: { other: "tensor" } }, args); }
  mv(...args) { return this._call({ op: "mv", params: { other: "tensor" } }, args); }
  bmm(...args) { return this._call({ op: "bmm", params: { other: "tensor" } }, args); }
  dot(...args) { return this._call({ op: "dot", params: { other: "tensor" } }, args); }
  outer(...args) { return this._call({ op: "outer", params: { other: "tensor" } }, args); }
  kron(...args) { return this._call({ op: "kron", params: { other: "tensor" } }, args); }
  cross(...args) { return this._call({ op: "cross", params: { other: "tensor", dim: "int" } }, args); }
  addmm(...args) { return this._call({ op: "addmm", params: { mat1: "tensor", mat2: "tensor", beta: "number", alpha: "number" } }, args); }
  linear(...args) { return this._call({ op: "linear", params: { weight: "tensor", bias: "tensor" } }, args); }
  match(...args) { return this._call({ op: "match", params: { other: "tensor", gain: "number" } }, args); }
  cdist(...args) { return this._call({ op: "cdist", params: { other: "tensor", p: "number" } }, args); }
  cosine_similarity(...args) { return this._call({ op: "cosine_similarity", params: { other: "tensor", dim: "int", eps: "number" } }, args); }
  tensordot(...args) { return this._call({ op: "tensordot", params: { other: "tensor", dims: "tensor" } }, args); }
  solve(...args) { return this._call({ op: "solve", params: { other: "tensor", left: "bool" } }, args); }
  solve_triangular(...args) { return this._call({ op: "solve_triangular", params: { other: "tensor", upper: "bool", left: "bool", unitriangular: "bool" } }, args); }
  inv(...args) { return this._call({ op: "inv", params: {} }, args); }
  det(...args) { return this._call({ op: "det", params: {} }, args); }
  slogdet(...args) { return this._call({ op: "slogdet", params: {}, results: ["sign", "logabsdet"] }, args); }
  cholesky(...args) { return this._call({ op: "cholesky", params: { upper: "bool" } }, args); }
  qr(...args) { return this._call({ op: "qr", params: { mode: "choice" }, results: ["Q", "R"] }, args); }
  svd(...args) { return this._call({ op: "svd", params: { full_matrices: "bool" }, results: ["U", "S", "Vh"] }, args); }
  svdvals(...args) { return this._call({ op: "svdvals", params: {} }, args); }
  eigh(...args) { return this._call({ op: "eigh", params: { UPLO: "choice" }, results: ["eigenvalues", "eigenvectors"] }, args); }
  eigvalsh(...args) { return this._call({ op: "eigvalsh", params: { UPLO: "choice" } }, args); }
  eig(...args) { return this._call({ op: "eig", params: {}, results: ["eigenvalues", "eigenvectors"] }, args); }
  eigvals(...args) { return this._call({ op: "eigvals", params: {} }, args); }
  lstsq(...args) { return this._call({ op: "lstsq", params: { other: "tensor", rcond: "number", driver: "choice" }, results: ["solution", "residuals", "rank", "singular_values"] }, args); }
  pinv(...args) { return this._call({ op: "pinv", params: { rtol: "number", atol: "number" }, byName: 1 }, args); }
  matrix_rank(...args) { return this._call({ op: "matrix_rank", params: { atol: "number", rtol: "number" }, byName: 1 }, args); }
  matrix_power(...args) { return this._call({ op: "matrix_power", params: { n: "int" } }, args); }
  conv1d(...args) { return this._call({ op: "conv1d", params: { weight: "tensor", bias: "tensor", stride: "ints", padding: "ints", dilation: "ints", groups: "int" } }, args); }
  conv2d(...args) { return this._call({ op: "conv2d", params: { weight: "tensor", bias: "tensor", stride: "ints", padding: "ints", dilation: "ints", groups: "int" } }, args); }
  conv3d(...args) { return this._call({ op: "conv3d", params: { weight: "tensor", bias: "tensor", stride: "ints", padding: "ints", dilation: "ints", groups: "int" } }, args); }
  conv_transpose1d(...args) { return this._call({ op: "conv_transpose1d", params: { weight: "tensor", bias: "tensor", stride: "ints", padding: "ints", output_padding: "ints", groups: "int", dilation: "ints" } }, args); }
  conv_transpose2d(...args) { return this._call({ op: "conv_transpose2d", params: { weight: "tensor", bias: "tensor", stride: "ints", padding: "ints", output_padding: "ints", groups: "int", dilation: "ints" } }, args); }
  conv2(...args) { return this._call({ op: "conv2", params: { other: "tensor", mode: "choice" } }, args); }
  xcorr2(...args) { return this._call({ op: "xcorr2", params: { other: "tensor", mode: "choice" } }, args); }
  max_pool1d(...args) { return this._call({ op: "max_pool1d", params: { kernel_size: "ints", stride: "ints", padding: "ints", dilation: "ints", ceil_mode: "bool" } }, args); }
  max_pool2d(...args) { return this._call({ op: "max_pool2d", params: { kernel_size: "ints", stride: "ints", padding: "ints", dilation: "ints", ceil_mode: "bool" } }, args); }
  avg_pool1d(...args) { return this._call({ op: "avg_pool1d", params: { kernel_size: "ints", stride: "ints", padding: "ints", ceil_mode: "bool", count_include_pad: "bool" } }, args); }
  avg_pool2d(...args) { return this._call({ op: "avg_pool2d", params: { kernel_size: "ints", stride: "ints", padding: "ints", ceil_mode: "bool", count_include_pad: "bool", divisor_override: "int" } }, args); }
  adaptive_avg_pool2d(...args) { return this._call({ op: "adaptive_avg_pool2d", params: { output_size: "ints" }, variadic: true }, args); }
  pad(...args) { return this._call({ op: "pad", params: { pad: "ints", mode: "choice", value: "number" } }, args); }
  interpolate(...args) { return this._call({ op: "interpolate", params: { size: "ints", scale_factor: "tensor", mode: "choice", align_corners: "bool" } }, args); }
  layer_norm(...args) { return this._call({ op: "layer_norm", params: { weight: "tensor", bias: "tensor", eps: "number" }, byName: 3 }, args); }
  rms_norm(...args) { return this._call({ op: "rms_norm", params: { weight: "tensor", eps: "number" }, byName: 2 }, args); }
  group_norm(...args) { return this._call({ op: "group_norm", params: { num_groups: "int", weight: "tensor", bias: "tensor", eps: "number" } }, args); }
  batch_norm(...args) { return this._call({ op: "batch_norm", params: { running_mean: "tensor", running_var: "tensor", weight: "tensor", bias: "tensor", training: "bool", eps: "number" }, byName: 1 }, args); }
  scaled_dot_product_attention(...args) { return this._call({ op: "scaled_dot_product_attention", params: { key: "tensor", value: "tensor", attn_mask: "tensor", dropout_p: "number", is_causal: "bool", scale: "number", enable_gqa: "bool" } }, args); }
}

export class Makers {
  searchsorted(...args) { return this._call({ op: "searchsorted", params: { sorted_sequence: "tensor", input: "tensor", right: "bool", side: "choice" } }, args); }
  where(...args) { return this._call({ op: "where", params: { condition: "tensor", input: "tensor", other: "tensor" } }, args); }
  zeros(...args) { return this._call({ op: "zeros", params: { shape: "ints", dtype: "dtype" }, variadic: true }, args); }
  ones(...args) { return this._call({ op: "ones", params: { shape: "ints", dtype: "dtype" }, variadic: true }, args); }
  full(...args) { return this._call({ op: "full", params: { shape: "ints", value: "tensor", dtype: "dtype" } }, args); }
  eye(...args) { return this._call({ op: "eye", params: { n: "int", m: "int", dtype: "dtype" } }, args); }
  arange(...args) { return this._call({ op: "arange", params: { start: "number", end: "number", step: "number", dtype: "dtype" }, leading: 2 }, args); }
  range(...args) { return this._call({ op: "range", params: { start: "number", end: "number", step: "number", dtype: "dtype" }, leading: 2 }, args); }
  linspace(...args) { return this._call({ op: "linspace", params: { start: "number", end: "number", steps: "int", dtype: "dtype" } }, args); }
  rand(...args) { return this._call({ op: "rand", params: { shape: "ints", seed: "number", dtype: "dtype" }, variadic: true, byName: 2 }, args); }
  randn(...args) { return this._call({ op: "randn", params: { shape: "ints", seed: "number", dtype: "dtype" }, variadic: true, byName: 2 }, args); }
  randint(...args) { return this._call({ op: "randint", params: { low: "number", high: "number", shape: "ints", seed: "number", dtype: "dtype" }, leading: 3, byName: 2 }, args); }
  randperm(...args) { return this._call({ op: "randperm", params: { n: "int", seed: "number", dtype: "dtype" }, byName: 2 }, args); }
  cat(...args) { return this._call({ op: "cat", params: { tensors: "tensors", dim: "int" } }, args); }
  stack(...args) { return this._call({ op: "stack", params: { tensors: "tensors", dim: "int" } }, args); }
  einsum(...args) { return this._call({ op: "einsum", params: { equation: "text", tensors: "tensors" }, endsInTensors: true }, args); }
}

export class InPlaceMethods extends Methods {
  index_copy_(...args) { return this._change({ op: "index_copy_", params: { dim: "int", index: "tensor", source: "tensor" } }, args); }
  index_add_(...args) { return this._change({ op: "index_add_", params: { dim: "int", index: "tensor", source: "tensor", alpha: "number" } }, args); }
  index_fill_(...args) { return this._change({ op: "index_fill_", params: { dim: "int", index: "tensor", value: "tensor" } }, args); }
  put_(...args) { return this._change({ op: "put_", params: { index: "tensor", source: "tensor", accumulate: "bool" } }, args); }
  index_put_(...args) { return this._change({ op: "index_put_", params: { indices: "indices", values: "tensor", accumulate: "bool" } }, args); }
  scatter_(...args) { return this._change({ op: "scatter_", params: { dim: "int", index: "tensor", source: "tensor" } }, args); }
  scatter_add_(...args) { return this._change({ op: "scatter_add_", params: { dim: "int", index: "tensor", source: "tensor" } }, args); }
  scatter_reduce_(...args) { return this._change({ op: "scatter_reduce_", params: { dim: "int", index: "tensor", source: "tensor", reduce: "choice", include_self: "bool" } }, args); }
  index_reduce_(...args) { return this._change({ op: "index_reduce_", params: { dim: "int", index: "tensor", source: "tensor", reduce: "choice", include_self: "bool" } }, args); }
  cumsum_(...args) { return this._change({ op: "cumsum_", params: { dim: "int", dtype: "dtype" } }, args); }
  renorm_(...args) { return this._change({ op: "renorm_", params: { p: "number", dim: "int", maxnorm: "number" } }, args); }
  normalize_(...args) { return this._change({ op: "normalize_", params: { p: "number", dim: "ints", eps: "number" } }, args); }
  cumprod_(...args) { return this._change({ op: "cumprod_", params: { dim: "int", dtype: "dtype" } }, args); }
  add_(...args) { return this._change({ op: "add_", params: { other: "tensor", alpha: "number" } }, args); }
  sub_(...args) { return this._change({ op: "sub_", params: { other: "tensor", alpha: "number" } }, args); }
  mul_(...args) { return this._change({ op: "mul_", params: { other: "tensor" } }, args); }
  div_(...args) { return this._change({ op: "div_", params: { other: "tensor", rounding_mode: "choice" } }, args); }
  floor_divide_(...args) { return this._change({ op: "floor_divide_", params: { other: "tensor" } }, args); }
  fmod_(...args) { return this._change({ op: "fmod_", params: { other: "tensor" } }, args); }
  remainder_(...args) { return this._change({ op: "remainder_", params: { other: "tensor" } }, args); }
  pow_(...args) { return this._change({ op: "pow_", params: { other: "tensor" } }, args); }
  atan2_(...args) { return this._change({ op: "atan2_", params: { other: "tensor" } }, args); }
  hypot_(...args) { return this._change({ op: "hypot_", params: { other: "tensor" } }, args); }
  logaddexp_(...args) { return this._change({ op: "logaddexp_", params: { other: "tensor" } }, args); }
  lerp_(...args) { return this._change({ op: "lerp_", params: { other: "tensor", weight: "tensor" } }, args); }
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
  tan_(...args) { return this._change({ op: "tan_", params: {} }, args); }
  asin_(...args) { return this._change({ op: "asin_", params: {} }, args); }
  acos_(...args) { return this._change({ op: "acos_", params: {} }, args); }
  atan_(...args) { return this._change({ op: "atan_", params: {} }, args); }
  sinh_(...args) { return this._change({ op: "sinh_", params: {} }, args); }
  cosh_(...args) { return this._change({ op: "cosh_", params: {} }, args); }
  tanh_(...args) { return this._change({ op: "tanh_", params: {} }, args); }
  asinh_(...args) { return this._change({ op: "asinh_", params: {} }, args); }
  acosh_(...args) { return this._change({ op: "acosh_", params: {} }, args); }
  atanh_(...args) { return this._change({ op: "atanh_", params: {} }, args); }
  erf_(...args) { return this._change({ op: "erf_", params: {} }, args); }
  erfc_(...args) { return this._change({ op: "erfc_", params: {} }, args); }
  lgamma_(...args) { return this._change({ op: "lgamma_", params: {} }, args); }
  sigmoid_(...args) { return this._change({ op: "sigmoid_", params: {} }, args); }
  relu_(...args) { return this._change({ op: "relu_", params: {} }, args); }
  leaky_relu_(...args) { return this._change({ op: "leaky_relu_", params: { negative_slope: "number" } }, args); }
  elu_(...args) { return this._change({ op: "elu_", params: { alpha: "number" } }, args); }
  silu_(...args) { return this._change({ op: "silu_", params: {} }, args); }
  softplus_(...args) { return this._change({ op: "softplus_", params: { beta: "number", threshold: "number" } }, args); }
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
}
