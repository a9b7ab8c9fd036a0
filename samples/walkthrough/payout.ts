import { Custodian } from "@acme/custody";

const custodian = new Custodian();

async function sendProfit(amount: number) {
  return await custodian.withdraw("USD", amount);
}

export async function payOut(amount: number) {
  try {
    await sendProfit(amount);
  } catch {
    await sendProfit(amount);
  }
}
