import WebSocket from "ws";
import { config } from "./config.js";
import { record } from "./journal.js";
import { log } from "./log.js";
import type { OrderManager } from "./orders.js";
import type { Portfolio } from "./portfolio.js";
import type { Fill } from "./types.js";

/** On each connection the venue first sends the last minute's fills again. */
export function watchFills(portfolio: Portfolio, orders: OrderManager): void {
  const socket = new WebSocket(`${config.streamUrl}/fills?replay=60`, { headers: { Authorization: config.apiKey } });
  socket.on("message", (data) => {
    const fill: Fill = JSON.parse(data.toString());
    portfolio.apply(fill);
    orders.onFill(fill);
    record("fill", fill);
  });
  socket.on("error", (error) => log("warn", "fill stream failed", { error: String(error) }));
  socket.on("close", () => setTimeout(() => watchFills(portfolio, orders), 1_000));
}
