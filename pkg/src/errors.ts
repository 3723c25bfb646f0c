import type { Fault, Span } from "../generated/stormdrop.js";

/** A mistake in a workload's text or sizes. */
export class WorkloadError extends Error {
  override readonly name = "WorkloadError";
  /** The message without its place. */
  readonly reason: string;
  /** Absent where the cause is not in the text, as with an unknown name in `sizes`. */
  readonly span: Span | undefined;

  constructor(reason: string, span?: Span) {
    super(span ? `line ${span.line}, column ${span.column}: ${reason}` : reason);
    this.reason = reason;
    this.span = span;
  }
}

/** A model that cannot be imported. */
export class ModelError extends Error {
  override readonly name = "ModelError";
  /** The names of its dynamic dimensions, which `sizes` must fix. */
  readonly dimensions: string[];

  constructor(message: string, dimensions: string[]) {
    super(message);
    this.dimensions = dimensions;
  }
}

export function errorOf(fault: Fault): Error {
  switch (fault.kind) {
    case "workload":
      return new WorkloadError(fault.message, fault.span ?? undefined);
    case "model":
      return new ModelError(fault.message, fault.dimensions);
    case "option":
      return new TypeError(fault.message);
    case "other":
      return new Error(fault.message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || error.name : String(error);
}
