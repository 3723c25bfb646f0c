import type { BucketReport } from "stormdrop";
import { ratio, time } from "../format.js";
import { sizesText } from "../size.js";
import { type Column, Table } from "../ui/Table.js";

const columns: Column<BucketReport>[] = [
  { name: "Lengths", show: ({ sizes }) => sizesText(sizes), isText: true },
  { name: "Timed at", show: ({ lengths }) => Object.values(lengths).join(", "), isText: true },
  { name: "Before", show: ({ defaultSeconds }) => (defaultSeconds ? time(defaultSeconds) : "–") },
  { name: "After", show: ({ seconds }) => time(seconds) },
  {
    name: "Gain",
    show: ({ defaultSeconds, seconds }) => (defaultSeconds ? ratio(defaultSeconds / seconds) : "–"),
  },
];

/** The time at one length of each bucket. */
export function Buckets({ buckets }: { buckets: BucketReport[] }) {
  return buckets.length > 0 ? <Table label="Times by length" rows={buckets} columns={columns} /> : null;
}
