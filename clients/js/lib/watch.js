/** @typedef {import("./exchange.js").Progress} Progress */

/** A watchdog that aborts an attempt on the caller's abort, a callback's error or inactivity. */
export class Watch {
  #controller = new AbortController();
  #callers;
  #patience;
  /** @type {any} */
  #timer;
  /** @type {unknown[]} */
  #faults = [];
  #onAbort = () => this.#fail(this.#callers?.reason);

  /**
   * @param {AbortSignal} [callers] The caller's abort signal.
   * @param {number} [patience] The inactivity timeout, in milliseconds.
   */
  constructor(callers, patience) {
    this.#callers = callers;
    this.#patience = patience;
    this.signal = this.#controller.signal;
    /**
     * Rejects once the attempt is aborted, since Node can leave a read pending for ever.
     * @type {Promise<never>}
     */
    this.stopped = new Promise((_, reject) => this.signal.addEventListener("abort", reject));
    /** @type {string | undefined} The reason, if the inactivity timeout expired. */
    this.silence = undefined;
    callers?.addEventListener("abort", this.#onAbort);
    this.#wind();
  }

  /**
   * @param {Progress} [report]
   * @returns {Progress}
   */
  relay(report) {
    return (done, total) => {
      if (this.signal.aborted) return;
      this.#wind();
      try {
        report?.(done, total);
      } catch (error) {
        this.#fail(error);
      }
    };
  }

  /** Stops the watchdog. Rethrows the caller's abort reason or callback error, if there was one. */
  end() {
    clearTimeout(this.#timer);
    this.#patience = undefined;
    this.#callers?.removeEventListener("abort", this.#onAbort);
    if (this.#faults.length > 0) throw this.#faults[0];
  }

  /** @param {unknown} fault */
  #fail(fault) {
    this.#faults.push(fault);
    this.#controller.abort();
  }

  #wind() {
    clearTimeout(this.#timer);
    if (!this.#patience) return;
    this.#timer = setTimeout(() => {
      this.silence = "it fell silent";
      this.#controller.abort();
    }, this.#patience);
  }
}
