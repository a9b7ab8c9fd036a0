import { appendFileSync } from "node:fs";

/** The ledger: one line for each thing that happens to an order. */
export function record(event: string, detail: object): void {
  const row = { time: new Date().toISOString(), event, ...detail };
  appendFileSync("ledgers/orders.jsonl", JSON.stringify(row) + "\n");
}

/** The audit log: everything that is said to the venue, and all that it answers. */
export function audit(entry: object): void {
  appendFileSync("data/venue-audit.jsonl", JSON.stringify({ time: new Date().toISOString(), ...entry }) + "\n");
}
