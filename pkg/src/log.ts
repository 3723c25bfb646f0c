import type { LogRecord } from "../generated/stormdrop.js";
import { messageOf } from "./errors.js";

/** Where a run keeps its trials. One log may hold any number of workloads and devices. */
export interface Log {
  /** Every record, oldest first. */
  read(): Promise<LogRecord[]>;
  /** Resolves once the record would outlive a crash. The search waits for it. */
  append(record: LogRecord): Promise<void>;
}

/** A log that gives one warning and is then left alone if its storage fails, so that the run goes on. */
export function forgiving(log: Log | undefined, warn: (message: string) => void): Log {
  let working = log;
  function giveUp(action: string, error: unknown) {
    working = undefined;
    warn(
      `the log could not be ${action} (${messageOf(error)}), so this run goes on without saving its trials`,
    );
  }
  return {
    async read() {
      try {
        return (await working?.read()) ?? [];
      } catch (error) {
        giveUp("read", error);
        return [];
      }
    },
    async append(record) {
      try {
        await working?.append(record);
      } catch (error) {
        giveUp("written", error);
      }
    },
  };
}
