let isMeasuring = false;

/** Two tunings at once would spoil each other's times, and could write to the same log. */
export async function alone<T>(work: () => Promise<T>): Promise<T> {
  if (isMeasuring) throw new Error("this page is already measuring something else; try again when that ends");
  isMeasuring = true;
  try {
    // A page that is not served securely has no locks, and can still replay or use an agent.
    if (!navigator.locks) return await work();
    return await navigator.locks.request("stormdrop.tuning", { ifAvailable: true }, (lock) => {
      if (!lock)
        throw new Error("another tab is tuning on this device; stop it or let it finish, then resume");
      return work();
    });
  } finally {
    isMeasuring = false;
  }
}
