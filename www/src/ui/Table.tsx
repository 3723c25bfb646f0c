import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { whole } from "../format.js";
import { Scroller } from "./Scroller.js";

type Key = string | number | boolean | undefined;

export interface Column<Row> {
  name: string;
  /** What it sorts by, and shows unless `show` is given. A column without one cannot be sorted. */
  key?(row: Row): Key;
  show?(row: Row): ComponentChildren;
  isText?: boolean;
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  columns: Column<Row>[];
  isMarked?(row: Row): boolean;
}

const PAGE = 12;
const collator = new Intl.Collator("en", { numeric: true });

/** Sorts by any column, and draws one page, so that its length costs little. */
export function Table<Row>({ label, rows, columns, isMarked }: Props<Row>) {
  const [order, setOrder] = useState<{ by: string; sign: number }>();
  const [wanted, setPage] = useState(0);
  const sorted = useMemo(() => {
    const key = columns.find(({ name }) => name === order?.by)?.key;
    return key && order ? rows.toSorted((a, b) => compare(key(a), key(b), order.sign)) : rows;
  }, [rows, order]);
  const last = Math.max(0, Math.ceil(rows.length / PAGE) - 1);
  const page = Math.min(wanted, last);

  function sortBy(by: string) {
    setOrder({ by, sign: order?.by === by ? -order.sign : 1 });
    setPage(0);
  }
  const direction = order?.sign === 1 ? "ascending" : "descending";

  return (
    <div class="table">
      <Scroller label={label}>
        <table aria-label={label}>
          <thead>
            <tr>
              {columns.map(({ name, key, isText }) => (
                <th
                  key={name}
                  scope="col"
                  class={isText ? "text" : ""}
                  aria-sort={order?.by === name ? direction : undefined}
                >
                  {key ? (
                    <button type="button" onClick={() => sortBy(name)}>
                      {name}
                    </button>
                  ) : (
                    name
                  )}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {sorted.slice(page * PAGE, (page + 1) * PAGE).map((row, at) => (
              <tr key={at} class={isMarked?.(row) ? "marked" : ""}>
                {columns.map(({ name, key, show, isText }) => (
                  <td key={name} class={isText ? "text" : ""}>
                    {show ? show(row) : String(key?.(row) ?? "–")}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      {last > 0 && (
        <div class="actions">
          <button type="button" disabled={page === 0} onClick={() => setPage(page - 1)}>
            Previous
          </button>
          <button type="button" disabled={page === last} onClick={() => setPage(page + 1)}>
            Next
          </button>
          <span class="hint">
            {whole(page * PAGE + 1)} to {whole(Math.min(rows.length, (page + 1) * PAGE))} of{" "}
            {whole(rows.length)}
          </span>
        </div>
      )}
    </div>
  );
}

/** Blanks come last in either direction. */
function compare(a: Key, b: Key, sign: number): number {
  if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
  return (
    sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(String(a), String(b)))
  );
}
