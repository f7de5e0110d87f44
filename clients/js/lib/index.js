export { Client, Session } from "./client.js";
export {
  AccessDeniedError,
  AlreadyAppliedError,
  ArrayChangedError,
  ConflictError,
  DeadlineExceededError,
  InvalidRequestError,
  LimitExceededError,
  NotFoundError,
  OutcomeUnknownError,
  PreconditionFailedError,
  StaleExpressionError,
  TensordError,
  UnavailableError,
} from "./errors.js";
export { Expression } from "./expression.js";
export { Program } from "./program.js";
export { Stored } from "./stored.js";
export { Tensor } from "./tensor.js";

/** @typedef {import("./client.js").Descriptor} Descriptor */
/** @typedef {import("./client.js").SessionInfo} SessionInfo */
/** @typedef {import("./execute.js").Profile} Profile */
/** @typedef {import("./execute.js").RunOptions} RunOptions */
/** @typedef {import("./expression.js").Description} Description */
/** @typedef {import("./expression.js").Operand} Operand */
/** @typedef {import("./files.js").FileOptions} FileOptions */
/** @typedef {import("./library.js").ProgramInfo} ProgramInfo */
/** @typedef {import("./tensor.js").Dtype} Dtype */
/** @typedef {import("./transport.js").CallOptions} CallOptions */
/** @typedef {import("./transport.js").WriteOptions} WriteOptions */
