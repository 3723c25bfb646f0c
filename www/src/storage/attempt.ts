// The browser's storage may be full or turned off, and no work depends on it.

import { messageOf } from "../format.js";

export const failures = Object.assign(new EventTarget(), { latest: undefined as string | undefined });

/** For what the user would miss: a failure is shown. */
export async function attempt<T>(use: () => Promise<T>): Promise<{ value: T } | undefined> {
  try {
    return { value: await use() };
  } catch (error) {
    failures.latest = messageOf(error);
    failures.dispatchEvent(new Event("failure"));
    return undefined;
  }
}

/** For conveniences. */
export function quietly<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}
