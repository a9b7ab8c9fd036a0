import { setTimeout as sleep } from "node:timers/promises";
import { config } from "../config.js";
import { audit } from "../journal.js";

export async function request(method: string, path: string, body?: object): Promise<any> {
  for (let attempt = 0; attempt < 5; attempt++) {
    audit({ method, path, body });
    const response = await fetch(config.restUrl + path, {
      method,
      headers: { Authorization: `Bearer ${config.apiKey}`, "Content-Type": "application/json" },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(5_000),
    });
    const text = await response.text();
    audit({ method, path, status: response.status, text });
    if (response.status === 429) {
      const retryAfter = response.headers.get("Retry-After");
      await sleep(retryAfter ? Number(retryAfter) * 1_000 : 250 * 2 ** attempt);
      continue;
    }
    if (!response.ok) throw new Error(`${method} ${path}: HTTP ${response.status}`);
    return JSON.parse(text);
  }
  throw new Error(`${method} ${path}: still rate limited`);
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
