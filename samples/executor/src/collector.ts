import { appendFileSync } from "node:fs";
import WebSocket from "ws";
import { config } from "./config.js";

function collect(): void {
  const socket = new WebSocket(`${config.streamUrl}/quotes?markets=${config.markets.join(",")}`);
  socket.on("message", (data) => {
    const { market, time, bid, ask, spread, bidSize, askSize } = JSON.parse(data.toString());
    const quote = { market, time, bid, ask: ask ?? bid + spread, bidSize, askSize };
    appendFileSync("data/quotes.jsonl", JSON.stringify(quote) + "\n");
  });
  socket.on("close", () => console.log("the quote stream closed"));
}

collect();
