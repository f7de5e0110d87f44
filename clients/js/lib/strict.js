/** Guards that throw where JavaScript would silently give `undefined`, NaN or false. */

const SUBSCRIPT = /^[-\d:.][-\d:., ]*$/;

/** @typedef {(object: any, key: string) => unknown} LookUp Gives what a subscript stands for. */

/**
 * Makes it an error to use a subscript, or one of `names`, that objects of a class do not have.
 * Other names stay `undefined`, since `await` and many libraries probe for theirs.
 * @param {Function} type A class that extends no other.
 * @param {string[]} names
 * @param {string} remedy
 * @param {LookUp} [lookUp]
 */
export function refuseMissing(type, names, remedy, lookUp) {
  // The proxy ends the prototype chain, so it does not slow down members that exist.
  Object.setPrototypeOf(type.prototype, new Proxy({}, refusing(names, remedy, lookUp)));
}

/**
 * @param {string[]} names
 * @param {string} remedy
 * @param {LookUp} [lookUp]
 * @returns {ProxyHandler<object>}
 */
function refusing(names, remedy, lookUp) {
  /** @type {(key: string | symbol) => key is string} */
  const isRefused = (key) =>
    typeof key === "string" && (SUBSCRIPT.test(key) || names.includes(key));
  /** @type {(key: string) => never} */
  const refuse = (key) => {
    throw new TypeError(`${SUBSCRIPT.test(key) ? `[${key}]` : `.${key}`} ${remedy}`);
  };
  return {
    get: (rest, key, object) =>
      isRefused(key) ? lookUp?.(object, key) ?? refuse(key) : Reflect.get(rest, key, object),
    set: (rest, key, value, object) =>
      isRefused(key) ? refuse(key) : Reflect.set(rest, key, value, object),
  };
}

/**
 * Makes it an error to use an object as a number or as text.
 * @template {object} T
 * @param {T} object
 * @param {string} message
 */
export function refuseConversion(object, message) {
  const value = () => {
    throw new TypeError(message);
  };
  return Object.defineProperty(object, Symbol.toPrimitive, { value });
}

/** @type {<T>(promise: Promise<T>) => Promise<T>} */
export const toAwait = (promise) => refuseConversion(promise, "this is a promise; await it first");

/** An expression's properties that are promises. */
export const TYPE_PROPERTIES = ["dtype", "ndim", "shape"];

const ofType = new Proxy(
  toAwait(Object.create(Promise.prototype)),
  refusing([...TYPE_PROPERTIES, "length", "toJSON"], "is not part of a promise; await it first"),
);

/** @type {<T>(promise: Promise<T>) => Promise<T>} For a promise of a dtype, a shape or both. */
export const awaitType = (promise) => Object.setPrototypeOf(promise, ofType);
