import { refuseMissing } from "./strict.js";

/** Each dtype's array and safetensors tag. An array implies the first dtype that uses it. */
export const DTYPES = /** @type {const} */ ({
  uint8: { array: Uint8Array, tag: "U8" },
  uint16: { array: Uint16Array, tag: "U16" },
  uint32: { array: Uint32Array, tag: "U32" },
  uint64: { array: BigUint64Array, tag: "U64" },
  int8: { array: Int8Array, tag: "I8" },
  int16: { array: Int16Array, tag: "I16" },
  int32: { array: Int32Array, tag: "I32" },
  int64: { array: BigInt64Array, tag: "I64" },
  float32: { array: Float32Array, tag: "F32" },
  float64: { array: Float64Array, tag: "F64" },
  bool: { array: Uint8Array, tag: "BOOL" },
  float16: { array: Uint16Array, tag: "F16" },
  bfloat16: { array: Uint16Array, tag: "BF16" },
});

/** @typedef {keyof typeof DTYPES} Dtype */
/** @typedef {InstanceType<(typeof DTYPES)[Dtype]["array"]>} TypedArray */
/** @typedef {number | bigint | boolean} Element */
/** @typedef {Element | TypedArray | readonly any[]} Elements nested to any depth */

/** @type {Record<string, Dtype>} */
const DTYPE_OF_ELEMENT = { number: "float64", bigint: "int64", boolean: "bool" };

/** Finds an array's dtype by its class's name, since a test runner may use several realms. */
function dtypeOfArray(/** @type {any} */ data) {
  const dtypes = /** @type {Dtype[]} */ (Object.keys(DTYPES));
  const name = data?.[Symbol.toStringTag];
  return dtypes.find((dtype) => DTYPES[dtype].array.name === name);
}

/** @type {(value: unknown) => value is TypedArray} */
export const isTypedArray = (value) => ArrayBuffer.isView(value);

/** @type {(value: unknown) => value is TypedArray | any[]} */
export const isList = (value) => Array.isArray(value) || isTypedArray(value);

/** @param {readonly number[]} shape */
const countOf = (shape) => shape.reduce((count, size) => count * size, 1);

/**
 * @param {number} bits
 * @param {number} fractionBits 10 for float16, and 7 for bfloat16
 */
function widen(bits, fractionBits) {
  const topExponent = 0x7fff >> fractionBits;
  const exponent = (bits >> fractionBits) & topExponent;
  const fraction = (bits % 2 ** fractionBits) / 2 ** fractionBits;
  const sign = bits >> 15 ? -1 : 1;
  if (exponent === topExponent) return fraction ? NaN : sign * Infinity;
  const scale = 2 ** (Math.max(exponent, 1) - (topExponent >> 1));
  return sign * (exponent ? 1 + fraction : fraction) * scale;
}

/** @type {(part: any) => boolean} */
const hasBeyondInt64 = (part) =>
  Array.isArray(part) ? part.some(hasBeyondInt64) : part >= 2 ** 63;

/** @param {Element} element */
function toNumber(element) {
  if (typeof element === "bigint" && !Number.isSafeInteger(Number(element)))
    throw new RangeError(`${element} is too large for a number; use toArray()`);
  return Number(element);
}

/**
 * Elements in this process's memory, in row-major order.
 * @template {TypedArray} [Data=TypedArray]
 */
export class Tensor {
  /** @type {Dtype} */
  dtype;
  /** @type {number[]} */
  shape;
  /** @type {Data} */
  data;

  /**
   * Shares `data`. A bool is a byte of a Uint8Array, and a 16-bit float is its bits in a
   * Uint16Array, so those dtypes must be stated.
   * @param {Data} data
   * @param {readonly number[]} [shape]
   * @param {Dtype} [dtype]
   */
  constructor(data, shape, dtype) {
    const implied = dtypeOfArray(data);
    if (!implied) throw new TypeError("data must be a typed array; Tensor.from takes plain ones");
    this.dtype = dtype ?? implied;
    this.shape = [...(shape ?? [data.length])];
    this.data = data;
    if (DTYPES[this.dtype]?.array !== DTYPES[implied].array)
      throw new TypeError(`a ${DTYPES[implied].array.name} cannot hold ${dtype}`);
    if (countOf(this.shape) !== data.length)
      throw new RangeError(`shape [${this.shape}] does not have ${data.length} elements`);
  }

  /**
   * Numbers become float64, BigInts int64 or else uint64, and booleans bool. Rows may be typed.
   * @param {Elements | Tensor} elements
   * @returns {Tensor}
   */
  static from(elements) {
    if (elements instanceof Tensor) return elements;
    if (typeof elements === "object" && !isList(elements))
      throw new TypeError("a tensor is made of numbers and arrays; of its JSON, take the data");
    if (isTypedArray(elements)) return new Tensor(elements);

    /** @type {number[]} */
    const shape = [];
    /** @type {any} */
    let first = elements;
    for (; Array.isArray(first); first = first.length ? first[0] : 0) shape.push(first.length);
    if (isTypedArray(first)) shape.push(first.length);
    const kind = dtypeOfArray(first) ?? DTYPE_OF_ELEMENT[typeof first] ?? "float64";
    const isUnsigned = typeof first === "bigint" && hasBeyondInt64(elements);
    const dtype = isUnsigned ? "uint64" : kind;
    const data = new DTYPES[dtype].array(countOf(shape));

    let filled = 0;
    /** @type {(part: any, dim: number) => void} */
    const fill = (part, dim) => {
      if (dim === shape.length && DTYPE_OF_ELEMENT[typeof part] === kind) {
        data[filled] = part;
        if (typeof part === "bigint" && data[filled] !== part)
          throw new RangeError(`element ${filled} is ${part}, which is beyond ${dtype}`);
        filled++;
      } else if (dim === shape.length) {
        throw new TypeError(`element ${filled} is ${part} (${typeof part}), in a ${dtype} tensor`);
      } else if (!isList(part) || part.length !== shape[dim]) {
        throw new RangeError(`the rows are ragged, from element ${filled} of shape [${shape}]`);
      } else if (dim === shape.length - 1 && dtypeOfArray(part) === dtype) {
        data.set(/** @type {any} */ (part), filled);
        filled += part.length;
      } else {
        for (const item of part) fill(item, dim + 1);
      }
    };
    fill(elements, 0);
    return new Tensor(data, shape, dtype);
  }

  /**
   * Nested arrays of numbers, of BigInts for 64-bit integers, or of booleans.
   * @returns {any}
   */
  toArray() {
    return this.#nest((index) => this.#at(index), 0, 0);
  }

  /**
   * Nested arrays of numbers, whatever the dtype. Throws rather than round an integer.
   * @returns {any}
   */
  toNumbers() {
    return this.#nest((index) => toNumber(this.#at(index)), 0, 0);
  }

  /**
   * The elements as one row-major list of numbers.
   * @returns {number[]}
   */
  flat() {
    return Array.from({ length: this.data.length }, (_, index) => toNumber(this.#at(index)));
  }

  /** The only element, as a number. Throws rather than round an integer. */
  toNumber() {
    return toNumber(this.item());
  }

  /** The only element. */
  item() {
    if (this.data.length !== 1)
      throw new RangeError(`item() needs one element, but the shape is [${this.shape}]`);
    return this.#at(0);
  }

  /** The first dim's size. `tensor[i]` is an element, or a row that shares the tensor's data. */
  get length() {
    if (this.shape.length === 0) throw new TypeError("a scalar has no length; use its item()");
    return this.shape[0];
  }

  /** @type {(index: number) => Element | Tensor} */
  _row(index) {
    if (!(-this.length <= index && index < this.length))
      throw new RangeError(`index ${index} is outside a tensor of shape [${this.shape}]`);
    const [row, shape] = [index < 0 ? index + this.length : index, this.shape.slice(1)];
    if (shape.length === 0) return this.#at(row);
    const count = countOf(shape);
    return new Tensor(this.data.subarray(row * count, (row + 1) * count), shape, this.dtype);
  }

  /**
   * Converts to the only element in arithmetic and comparisons, and to nested lists as text.
   * @param {string} hint
   */
  [Symbol.toPrimitive](hint) {
    if (hint === "string") return JSON.stringify(this.toJSON().data).replaceAll('"', "");
    const element = this.item();
    return Number.isSafeInteger(Number(element)) ? Number(element) : element;
  }

  /** The tensor's JSON form, which the server also accepts. */
  toJSON() {
    /** @type {(index: number) => unknown} */
    const spell = (index) => {
      const element = this.#at(index);
      if (typeof element === "boolean" || Number.isFinite(element)) return element;
      return Number.isSafeInteger(Number(element)) ? Number(element) : String(element);
    };
    return { dtype: this.dtype, shape: this.shape, data: this.#nest(spell, 0, 0) };
  }

  /** @type {(index: number) => Element} */
  #at(index) {
    const element = this.data[index];
    if (this.dtype === "float16") return widen(Number(element), 10);
    if (this.dtype === "bfloat16") return widen(Number(element), 7);
    return this.dtype === "bool" ? element !== 0 : element;
  }

  /** @type {(read: (index: number) => unknown, dim: number, row: number) => unknown} */
  #nest(read, dim, row) {
    if (dim === this.shape.length) return read(row);
    const length = this.shape[dim];
    return Array.from({ length }, (_, i) => this.#nest(read, dim + 1, row * length + i));
  }
}

refuseMissing(
  Tensor,
  ["mT", "ndim", "size", "T"],
  "cannot be used so on a Tensor; use its shape and data, or its toArray()",
  (tensor, key) => (/^-?\d+$/.test(key) ? tensor._row(Number(key)) : undefined),
);
