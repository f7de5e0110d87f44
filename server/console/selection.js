/**
 * The part of a tensor that a slice picks. It is seen as a matrix: the last dim gives the columns,
 * and all the others the rows, in row-major order.
 */

/**
 * @typedef {object} Axis What is picked along one dim of the tensor.
 * @property {number} start
 * @property {number} step
 * @property {number} size
 * @property {boolean} [isIndex] A single index, which leaves the dim out of the shape.
 */

/** @typedef {[first: number, end: number]} Span */

/** @param {number[]} sizes */
const product = (sizes) => sizes.reduce((a, b) => a * b, 1);

/** @type {(item: string, length: number) => Axis} */
function axisOf(item, length) {
  const [from, to, by] = item.split(":").map((field) => (field.trim() ? Number(field) : undefined));
  const wrap = (/** @type {number} */ index) => (index < 0 ? index + length : index);
  if (!item.includes(":")) return { start: wrap(Number(from)), step: 1, size: 1, isIndex: true };

  const step = by ?? 1;
  const [lowest, highest] = step > 0 ? [0, length] : [-1, length - 1];
  const clip = (/** @type {number} */ bound) => Math.max(lowest, Math.min(wrap(bound), highest));
  const start = from === undefined ? (step > 0 ? lowest : highest) : clip(from);
  const stop = to === undefined ? (step > 0 ? highest : lowest) : clip(to);
  const size = Math.max(Math.ceil((stop - start) / step), 0);
  return { start, step: size > 1 ? step : 1, size };
}

/** @param {Axis} axis */
function textOf({ start, step, size, isIndex }) {
  if (isIndex) return String(start);
  if (size === 0) return "0:0";
  const stop = start + (size - 1) * step + Math.sign(step);
  return `${start}:${stop < 0 ? "" : stop}${step === 1 ? "" : `:${step}`}`;
}

/** @type {(axis: Axis, span: Span) => Axis} */
const narrowed = (axis, [first, end]) => ({
  ...axis,
  start: axis.start + first * axis.step,
  size: end - first,
});

/** @type {(position: number, sizes: number[]) => number[]} */
export function unravel(position, sizes) {
  return sizes.map((size, dim) => Math.floor(position / product(sizes.slice(dim + 1))) % size);
}

export class Selection {
  /** @param {Axis[]} axes One for each dim of the tensor. */
  constructor(axes) {
    this.axes = axes;
    this.kept = axes.filter((axis) => !axis.isIndex);
    this.shape = this.kept.map((axis) => axis.size);
    this.count = product(this.shape);
    this.rows = product(this.shape.slice(0, -1));
    this.columns = this.shape[this.shape.length - 1] ?? 1;
    /** In NumPy's notation. */
    this.text = axes.map(textOf).join(", ") || "...";
  }

  /**
   * @param {string} slice which the server has accepted; `None` picks nothing, and is ignored
   * @param {number[]} shape
   */
  static parse(slice, shape) {
    const items = slice.split(",").map((item) => item.trim());
    const named = items.filter((item) => !["", "None"].includes(item));
    if (!named.includes("...")) named.push("...");
    const skipped = Array(Math.max(shape.length - named.length + 1, 0)).fill(":");
    named.splice(named.indexOf("..."), 1, ...skipped);
    return new Selection(shape.map((length, dim) => axisOf(named[dim], length)));
  }

  /** Where a column is along the tensor's own dim. */
  columnIndex(/** @type {number} */ column) {
    const { start, step } = this.kept[this.kept.length - 1] ?? { start: 0, step: 1 };
    return start + column * step;
  }

  /** Where a row is along the tensor's own dims. */
  rowIndices(/** @type {number} */ row) {
    const places = unravel(row, this.shape.slice(0, -1));
    return places.map((place, dim) => this.kept[dim].start + place * this.kept[dim].step);
  }

  /** The tensor's own index of one element. */
  indexAt(/** @type {number} */ row, /** @type {number} */ column) {
    const indices = [...this.rowIndices(row), this.columnIndex(column)];
    return this.axes.map((axis) => (axis.isIndex ? axis.start : indices.shift())).join(", ");
  }

  /** Whether one stride leads from each row to the next, in a tensor of this shape. */
  hasEvenRows(/** @type {number[]} */ shape) {
    const last = this.kept[this.kept.length - 1];
    const leading = this.axes.flatMap((axis, dim) => {
      const stride = axis.step * product(shape.slice(dim + 1));
      return axis.size > 1 && axis !== last ? [{ stride, extent: stride * axis.size }] : [];
    });
    return leading.every(({ extent }, i) => i === 0 || extent === leading[i - 1].stride);
  }

  /** @param {(Span | undefined)[]} spans One for each dim of the shape; the default is all. */
  within(spans) {
    const axes = this.axes.map((axis) => {
      const span = spans[this.kept.indexOf(axis)];
      return span ? narrowed(axis, span) : axis;
    });
    return new Selection(axes);
  }

  /** The smallest selection that holds a rectangle of the matrix. */
  around(/** @type {Span} */ rows, /** @type {Span} */ columns) {
    const sizes = this.shape.slice(0, -1);
    const [first, last] = [unravel(rows[0], sizes), unravel(rows[1] - 1, sizes)];
    const parting = first.findIndex((place, dim) => place !== last[dim]);
    /** @type {(Span | undefined)[]} */
    const spans = sizes.map((_, dim) =>
      parting >= 0 && dim > parting ? undefined : [first[dim], last[dim] + 1],
    );
    return this.within([...spans, columns]);
  }

  /**
   * Disjoint parts that cover it, of at most `most` elements each.
   * @param {number} most
   * @returns {Selection[]}
   */
  pieces(most) {
    if (this.count <= most) return [this];
    const dim = this.shape.findIndex((size) => size > 1);
    const size = this.shape[dim];
    const stride = Math.max(Math.floor(most / (this.count / size)), 1);
    return Array.from({ length: Math.ceil(size / stride) }).flatMap((_, i) => {
      const spans = Array(dim).concat([[i * stride, Math.min((i + 1) * stride, size)]]);
      return this.within(spans).pieces(most);
    });
  }
}
