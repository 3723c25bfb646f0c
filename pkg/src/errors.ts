import type { ApiError, ModelNeeds, Span } from "../generated/stormdrop.js";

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
  /** The names of its dynamic dimensions, which `sizes` must set. */
  readonly dimensions: string[];
  /** Its inputs' shapes, in which a dynamic dimension is its name and any other is null. */
  readonly shapes: ModelNeeds["shapes"];
  /** The files of external data that it names, and that were not given. */
  readonly missingFiles: string[];
  /** It has `past_key_values`, so `context` stands for all its dimensions. */
  readonly isDecoder: boolean;

  constructor(
    message: string,
    dimensions: string[],
    { shapes = [], missingFiles = [], isDecoder = false }: Partial<ModelNeeds> = {},
  ) {
    super(message);
    this.dimensions = dimensions;
    this.shapes = shapes;
    this.missingFiles = missingFiles;
    this.isDecoder = isDecoder;
  }
}

export function errorOf(fault: ApiError): Error {
  switch (fault.kind) {
    case "workload":
      return new WorkloadError(fault.message, fault.span ?? undefined);
    case "model":
      return new ModelError(fault.message, fault.needs.dimensions, fault.needs);
    case "option":
      return new TypeError(fault.message);
    case "other":
      return new Error(fault.message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message || error.name : String(error);
}
