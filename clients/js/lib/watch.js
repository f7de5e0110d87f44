/** @typedef {import("./exchange.js").Progress} Progress */

/** Stops one attempt if the caller aborts, its callback throws, or no byte moves for too long. */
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
   * @param {AbortSignal} [callers]
   * @param {number} [patience] in milliseconds
   */
  constructor(callers, patience) {
    this.#callers = callers;
    this.#patience = patience;
    this.signal = this.#controller.signal;
    /**
     * Rejects once it is stopped. Node can leave a read pending for ever after an abort.
     * @type {Promise<never>}
     */
    this.stopped = new Promise((_, reject) => this.signal.addEventListener("abort", reject));
    /** @type {string | undefined} Says so, if silence stopped it. */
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

  /** Throws what the caller's own code gave, if that stopped it. */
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
