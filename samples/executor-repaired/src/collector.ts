import { appendFileSync, unlinkSync, writeFileSync } from "node:fs";
import WebSocket from "ws";
import { config } from "./config.js";
import { log } from "./log.js";

const lockFile = "data/collector.pid";

function collect(): void {
  const socket = new WebSocket(`${config.streamUrl}/quotes?markets=${config.markets.join(",")}`);
  socket.on("message", (data) => {
    const { market, time, bid, ask, spread, bidSize, askSize } = JSON.parse(data.toString());
    const askSource = ask === undefined ? "derived" : "venue";
    const quote = { market, time, bid, ask: ask ?? bid + spread, askSource, bidSize, askSize };
    appendFileSync("data/quotes.jsonl", JSON.stringify(quote) + "\n");
  });
  socket.on("error", (error) => log("warn", "quote stream failed", { error: String(error) }));
  socket.on("close", () => setTimeout(collect, 1_000));
}

// "wx" throws where the file exists, so a second collector stops here.
writeFileSync(lockFile, String(process.pid), { flag: "wx" });
process.on("exit", () => unlinkSync(lockFile));
collect();
