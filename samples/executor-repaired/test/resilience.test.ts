import { EventEmitter } from "node:events";
import { expect, it, vi } from "vitest";
import { watchFills } from "../src/fills.js";
import { OrderManager } from "../src/orders.js";
import { Portfolio } from "../src/portfolio.js";
import { Venue } from "../src/venue/client.js";
import { Gateway } from "../src/venue/gateway.js";
import { request } from "../src/venue/http.js";

const sockets = vi.hoisted(() => [] as EventEmitter[]);

vi.mock("../src/journal.js");
vi.mock("ws", () => ({
  default: function () {
    sockets.push(new EventEmitter());
    return sockets.at(-1);
  },
}));

it("waits out a burst of 429s", async () => {
  const statuses = [429, 429, 200];
  vi.stubGlobal("fetch", async () => new Response("{}", { status: statuses.shift(), headers: { "Retry-After": "0" } }));
  expect(await request("GET", "/balance")).toEqual({});
  expect(statuses).toEqual([]);
});

it("reconnects, and counts a replayed fill once", () => {
  vi.useFakeTimers();
  const portfolio = new Portfolio();
  const fill = JSON.stringify({ fillId: "f1", orderId: "o1", market: "BTC-USD", side: "buy", price: 100, size: 2 });
  watchFills(portfolio, new OrderManager(new Gateway(new Venue())));
  sockets[0].emit("message", fill);
  sockets[0].emit("close");
  vi.runAllTimers();
  sockets[1].emit("message", fill);
  expect(portfolio.position("BTC-USD")?.size).toBe(2);
});
