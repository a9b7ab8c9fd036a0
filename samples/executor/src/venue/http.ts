import { setTimeout as sleep } from "node:timers/promises";
import { config } from "../config.js";

export async function request(method: string, path: string, body?: object): Promise<any> {
  const response = await fetch(config.restUrl + path, {
    method,
    headers: { Authorization: `Bearer ${config.apiKey}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(5_000),
  });
  if (!response.ok) throw new Error(`${method} ${path}: HTTP ${response.status}`);
  return response.json();
}

export async function withRetry<T>(send: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await send();
    } catch (error) {
      if (attempt === 3) throw error;
      await sleep(250 * attempt);
    }
  }
}
