/**
 * @typedef {object} Problem
 * @property {string} detail
 * @property {number} [status]
 * @property {string} [code]
 * @property {string} [param]
 * @property {number} [step]
 */

/** A request that failed. Nothing changed, unless it is an OutcomeUnknown or AlreadyApplied one. */
export class TensordError extends Error {
  /**
   * @param {Problem} problem
   * @param {{ cause?: unknown }} [options]
   */
  constructor(problem, options) {
    super(problem.detail, options);
    this.name = new.target.name;
    /** The HTTP status, if there was a reply. */
    this.status = problem.status;
    /** The error code, such as "index_out_of_range", if tensord sent the reply. */
    this.code = problem.code;
    this.param = problem.param;
    this.step = problem.step;
    /** @type {string | undefined} The op of the step that failed. */
    this.op = undefined;
  }
}

/** A wrong name, parameter, shape, dtype, index or value, or a model that cannot be run. */
export class InvalidRequestError extends TensordError {}
export class AccessDeniedError extends TensordError {}
export class NotFoundError extends TensordError {}
/** The session exists, with other settings. */
export class ConflictError extends TensordError {}
export class PreconditionFailedError extends TensordError {}
/** The request exceeded a configured limit, a quota, the memory or the disk. */
export class LimitExceededError extends TensordError {}
export class DeadlineExceededError extends TensordError {}
/** The server could not be reached, or could not serve, in any of the attempts. */
export class UnavailableError extends TensordError {}
/** A large array changed while its put was being sent, so the request was abandoned. */
export class ArrayChangedError extends TensordError {}
/** The write happened, but its reply was lost and cannot be had again. */
export class AlreadyAppliedError extends TensordError {}

/** The write may have been applied. Repeat it with `idempotencyKey` to settle that. */
export class OutcomeUnknownError extends TensordError {
  /** @type {string | undefined} */
  idempotencyKey;
}

/** @type {Record<string, typeof TensordError>} */
const BY_CODE_OR_STATUS = {
  already_applied: AlreadyAppliedError,
  deadline_exceeded: DeadlineExceededError,
  outcome_unknown: OutcomeUnknownError,
  401: AccessDeniedError,
  403: AccessDeniedError,
  404: NotFoundError,
  408: UnavailableError,
  409: ConflictError,
  412: PreconditionFailedError,
  413: LimitExceededError,
  421: UnavailableError,
  429: UnavailableError,
  507: LimitExceededError,
};

/** @param {Problem & { status: number }} problem */
export function errorFor(problem) {
  const type =
    BY_CODE_OR_STATUS[problem.code ?? ""] ??
    BY_CODE_OR_STATUS[problem.status] ??
    (problem.status >= 500 ? UnavailableError : InvalidRequestError);
  return new type(problem);
}

/** An expression needs a value that has since been overwritten. Nothing was sent. */
export class StaleExpressionError extends Error {
  name = "StaleExpressionError";
}
