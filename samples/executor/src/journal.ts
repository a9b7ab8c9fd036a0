import { appendFileSync } from "node:fs";

/** The ledger: one line for each thing that happens to an order. */
export function record(event: string, detail: object): void {
  const row = { time: new Date().toISOString(), event, ...detail };
  appendFileSync("ledgers/orders.jsonl", JSON.stringify(row) + "\n");
}
