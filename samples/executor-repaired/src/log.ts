export function log(level: "info" | "warn" | "error", message: string, detail: object = {}): void {
  process.stderr.write(JSON.stringify({ time: new Date().toISOString(), level, message, ...detail }) + "\n");
}
